"""A picture of a map with its legend."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.patches import Patch
from rasterio.windows import Window

from rsclass.legend import LandClass
from rsclass.raster.maps import ClassAreas, MapCodes
from rsclass.raster.memory import GDAL_CACHE_BYTES
from rsclass.staging.endings import require_ending

_MOST_LEGEND_ROWS = 30
_MOST_LETTERS = 60
_LONGEST_SIDE, _DPI = 800, 100
# Matplotlib takes a letter from the first that has it: its own, then those that systems come with.
_FONTS = [
    name
    for name in (
        "DejaVu Sans,Noto Sans CJK JP,Noto Sans Devanagari,Noto Sans Thai,Droid Sans Fallback,"
        "Microsoft YaHei,Malgun Gothic,Nirmala UI,Leelawadee UI,Arial Unicode MS,STIXGeneral"
    ).split(",")
    if name in get_font_names()
]


def palette(classes: Iterable[LandClass]) -> np.ndarray:
    """The RGBA of each position: the classes, black for unclassified, and clear for nodata."""
    return np.array([*((*item.rgb, 255) for item in classes), (0, 0, 0, 255), (0,) * 4], np.uint8)


def map_picture(path: Path | str, codes: MapCodes, longest: int = _LONGEST_SIDE) -> np.ndarray:
    """The map as RGBA, thinned to fit."""
    with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES), rasterio.open(path) as dataset:
        step = max(max(dataset.shape) / longest, 1)
        rows, columns = (_spread(side, max(round(side / step), 1)) for side in dataset.shape)
        # Row by row, since one long read would not stop for Ctrl-C.
        lines = (Window(0, row, dataset.width, 1) for row in rows.tolist())
        stored = np.array([dataset.read(1, window=line)[0, columns] for line in lines])
    order = np.argsort(codes.table)
    return palette(codes.legend)[order].take(np.searchsorted(codes.table[order], stored), axis=0)


def draw_quicklook(map_path: Path, areas: ClassAreas, output: Path, title: str) -> None:
    require_ending(output, "PNG")
    picture, (heading, key) = map_picture(map_path, areas.codes), _legend(areas)
    height, width = np.array(picture.shape[:2]) * _LONGEST_SIDE / max(picture.shape[:2]) / _DPI
    figure = Figure(figsize=(width, max(height, 1 / _DPI)), dpi=_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(picture, interpolation="nearest", aspect="auto")
    axes.set_axis_off()
    swatches = [Patch(facecolor=colour, edgecolor="#999999") for colour, _ in key]
    legend = axes.legend(
        swatches,
        [""] * len(key),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        title=heading,
        frameon=False,
    )
    texts = [axes.set_title("", loc="left", size=16), *legend.get_texts()]
    for text, words in zip(texts, [_one_line(title), *(label for _, label in key)], strict=True):
        text.set(text=words, parse_math=False, family=_FONTS)
    with warnings.catch_warnings(action="ignore"):  # of letters that no font has
        figure.savefig(output, format="png", bbox_inches="tight")


def _legend(areas: ClassAreas) -> tuple[str | None, list[tuple[str, str]]]:
    """A heading if rows are left out, and each row's colour, and name with its share of the map."""
    amounts = (areas.pixels if areas.hectares is None else areas.hectares)[:-1]
    entries = [(item.colour, _one_line(item.name)) for item in areas.codes.legend]
    if amounts[-1]:
        entries.append(("#000000", "unclassified"))
    largest = sorted(np.argsort(-amounts[: len(entries)], kind="stable")[:_MOST_LEGEND_ROWS])
    rows = [(entries[i][0], f"{entries[i][1]}  {amounts[i] / amounts.sum():.1%}") for i in largest]
    return f"The {len(rows)} largest classes" if len(rows) < len(entries) else None, rows


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 3] + "..."


def _spread(length: int, count: int) -> np.ndarray:
    """The middles of `count` equal parts."""
    return ((np.arange(count) + 0.5) * length / count).astype(int)
