"""The report of a change: before, after, and what changed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import rasterio

from rsclass.assessment.transitions import Transitions
from rsclass.grid import Grid
from rsclass.raster.maps import ClassAreas
from rsclass.raster.overview import read_overview
from rsclass.raster.scene import Scene
from rsclass.report import change_tables as tables
from rsclass.report import page
from rsclass.report.area_tables import unit_of
from rsclass.report.map_figure import key_of_gaps, map_figure, thinned_positions
from rsclass.report.quicklook import map_picture, palette
from rsclass.report.tables import MOST_MATRIX_CLASSES, Document

_LONGEST_SIDE = 900
_MOST_KEYS = 24
_METHODS = {
    "maps": "The two maps are compared pixel by pixel, wherever both have a class.",
    "images": "The images are compared by iteratively reweighted multivariate alteration detection "
    "(IR-MAD; Nielsen 2007), which discounts differences of light and calibration. A place is "
    "changed where the magnitude of the difference around it passes the threshold.",
}


class Change(Protocol):
    @property
    def areas(self) -> ClassAreas: ...

    def to_json(self) -> dict[str, Any]: ...


def map_pictures(transitions: Transitions) -> list[np.ndarray]:
    """Both maps as RGBA, with a class in one colour."""
    maps = transitions.before, transitions.after
    return [
        palette(transitions.classes[at] for at in indexes)[thinned_positions(class_map)]
        for class_map, indexes in zip(maps, transitions.class_indexes, strict=True)
    ]


def image_pictures(pair: Scene, gains: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
    """Both images as RGBA under one stretch, the second being normalised."""
    usable = np.flatnonzero(gains).tolist()
    by_colour = {pair.bands[at].colour: at for at in usable}
    unnamed = (usable[:3] if len(usable) < 4 else usable[1:4])[::-1]
    shown = [by_colour[name] for name in ("red", "green", "blue") if name in by_colour]
    shown = shown if len(shown) == 3 else (unnamed * 3)[:3]
    layers = [*shown, *(at + len(gains) for at in shown)]
    before, after = np.split(read_overview(pair, layers, _LONGEST_SIDE).values.T, 2, axis=2)
    valid = np.isfinite(before[..., :1])
    low, high = np.percentile(before[valid[..., 0]], [1, 99], axis=0) if valid.any() else (0, 1)

    def stretched(values: np.ndarray) -> np.ndarray:
        shares = np.nan_to_num((values - low) / (high - low + 1e-12), copy=False).clip(0, 1)
        return np.dstack([(shares * 255).astype(np.uint8), valid * np.uint8(255)]).swapaxes(0, 1)

    return [stretched(before), stretched(after * gains[shown] + offsets[shown])]


def write_change_page(
    path: Path,
    change_map: Path,
    change: Change,
    names: Sequence[str],
    pictures: Sequence[np.ndarray],
    command: str | None,
) -> None:
    """`names` and `pictures` are those of before and after."""
    document = change.to_json()
    of_maps, (amount, share) = document["kind"] == "maps", tables.changed(document)
    largest = sorted(document["classes"], key=lambda row: -row["pixels"])[:_MOST_KEYS]
    key = [row for row in document["classes"] if row["pixels"] and row in largest]
    caption = "The two maps." if of_maps else "The second image is normalised to the first."
    with rasterio.open(change_map) as written:
        grid = Grid(written.height, written.width, written.transform, written.crs)
    picture = map_picture(change_map, change.areas.codes, _LONGEST_SIDE)
    with page.plot_style():
        dates = map_figure(pictures, grid, ["Before", "After"])
        drawn = map_figure([picture], grid)
    dates_key = _key(document["balance"]) + key_of_gaps(*pictures) if of_maps else []
    change_key = _key(key) + key_of_gaps(picture)
    facts = page.Facts([("Before", names[0]), ("After", names[1]), *tables.change_facts(document)])
    summary: list[page.Block] = [
        page.Headlines([("Mapped as changed", amount, f"{share} of what both dates show")]),
        *(_findings(document) if of_maps else []),
        page.Caution(
            f"{tables.caution(document)} draw points from the map with rsclass sample, label them, "
            "and run rsclass accuracy."
        ),
    ]
    sections = [
        page.Section("Summary", summary),
        page.Section("Before and after", [page.Plot(dates, caption, dates_key)]),
        page.Section("Change", [page.Plot(drawn, f"The map {change_map.name}.", change_key)]),
        page.Section("Transitions", _transitions(document) if of_maps else []),
        page.Section("Method", [_METHODS[document["kind"]], facts, *_bands(document)]),
    ]
    page.write_page(path, "Change", sections, subtitle=" to ".join(names), command=command)


def _findings(document: Document) -> list[page.Block]:
    moved = np.array(document["matrix"], float)
    np.fill_diagonal(moved, 0)
    if not moved.any():
        return []
    place = np.unravel_index(moved.argmax(), moved.shape)
    before, after = (document["balance"][at]["name"] for at in place)
    share = moved.max() / moved.sum()
    return [f"The largest change is from “{before}” to “{after}”: {share:.0%} of changed pixels."]


def _transitions(document: Mapping[str, Any]) -> list[page.Block]:
    colours = [row["colour"] for row in document["balance"]]
    balance = tables.balance_rows(document)
    return [
        _matrix(document)
        if len(colours) <= MOST_MATRIX_CLASSES
        else page.HtmlTable(*tables.largest_rows(document), 2, "The largest changes."),
        page.HtmlTable(*balance, caption="Gain and loss.", colours=colours),
    ]


def _matrix(document: Document) -> page.HeatMap:
    headers, rows = tables.matrix_rows(document, unit_of(document)[1])
    moved = np.array(document["matrix"]) * (1 - np.eye(len(rows)))
    shades = (moved / max(moved.max(), 1)).astype(object)
    np.fill_diagonal(shades, None)
    cells = [
        (name, list(zip(texts, row, strict=True)))
        for (name, *texts), row in zip(rows, shades, strict=True)
    ]
    return page.HeatMap(headers, cells, "Rows are the classes before, and columns those after.")


def _bands(document: Mapping[str, Any]) -> list[page.Block]:
    rows = [
        [band["before"], band["after"], f"{band['gain']:.4g}", f"{band['offset']:.4g}"]
        for band in document.get("bands", [])
    ]
    caption = "The bands compared. The gain and offset bring the second image to the first."
    return [page.HtmlTable(["Before", "After", "Gain", "Offset"], rows, 2, caption)] if rows else []


def _key(rows: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    return [(row["name"], row["colour"]) for row in rows]
