"""The pictures in the reports of accuracy and compare."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from rsclass.assessment.crosstab import CrossTab
from rsclass.assessment.inputs import Geography
from rsclass.labels.raster import RasterLabels
from rsclass.report.map_figure import key_of_gaps, map_figure, thinned_positions
from rsclass.report.page import ACCENT, INK, MUTED, Plot
from rsclass.report.quicklook import palette
from rsclass.report.tables import Document

_MOST_MARKS = 5000
_MOST_KEYED = 60
_RIGHT, _WRONG, _ORANGE = "#1f5f8b", "#e4401b", "#d98a00"


def map_plots(geography: Geography, crosstab: CrossTab) -> list[Plot]:
    """The map, and the places where the reference agrees and disagrees with it."""
    class_map, legend = geography.class_map, crosstab.legend
    mapped = geography.pairing.of_map(thinned_positions(class_map))
    key = [(item.name, item.colour) for item in legend]
    picture = palette(legend)[mapped]
    amounts = np.bincount(mapped.ravel(), minlength=len(key))[: len(key)]
    amounts += crosstab.matrix().sum(axis=1)[: len(key)] > 0
    shown = sorted(i for i in np.argsort(-amounts, kind="stable")[:_MOST_KEYED] if amounts[i])
    key = [key[i] for i in shown] + key_of_gaps(picture)
    overview = Plot(map_figure([picture], class_map.grid), "The map that was assessed.", key)

    agreement = [("the map is right", _RIGHT), ("the map is wrong", _WRONG)]
    labels, centres = geography.labels, geography.centres
    if isinstance(labels, RasterLabels) and (centres is None or centres.shape[1] > _MOST_MARKS):
        positions = np.append(geography.pairing.reference_positions, -1)
        truth = positions[thinned_positions(labels)]
        verdicts = np.where((truth < 0) | (mapped > len(legend)), 2, mapped != truth)
        agreement[0] = (agreement[0][0], "#cfdbe4")
        figure = map_figure([_painted(verdicts, [c for _, c in agreement])], class_map.grid)
        return [overview, Plot(figure, "Where the map and the reference differ.", agreement)]

    assert centres is not None and crosstab.groups is not None
    picture[..., 3] //= 4
    figure = map_figure([picture], class_map.grid)
    scores, sizes = crosstab.group_scores()
    groups = np.unique(crosstab.groups, return_inverse=True)[1]
    sums = [np.bincount(groups, axis * crosstab.counts * crosstab.on_map) for axis in centres + 0.5]
    rows, columns = (total[total > 0] / sizes for total in sums)
    marks = ((scores >= 0.5, _RIGHT, "o", 14), (scores < 0.5, _WRONG, "X", 42))
    for chosen, colour, marker, size in marks:
        look: Any = {"marker": marker, "edgecolors": "white", "linewidths": 0.4}
        many = len(scores) > _MOST_MARKS
        figure.axes[0].scatter(columns[chosen], rows[chosen], size, colour, rasterized=many, **look)
    caption = "The reference on the map: dots where they agree, and crosses where they do not."
    if crosstab.is_clustered:
        caption += " Each mark is one labelled area, judged by most of its pixels."
    return [overview, Plot(figure, caption, agreement)]


def area_plot(classes: Sequence[Document], key: str) -> Plot:
    figure, axes = _rows_figure([item["name"] for item in classes])
    colours = [item["colour"] for item in classes]
    axes.barh(range(len(classes)), [item[key] for item in classes], 0.62, color=colours, alpha=0.8)
    _whiskers(axes, classes, key, 0, color=INK, marker="", label="95% interval")
    if classes[0]["mapped_area_ha"] is not None:
        mapped = [item["mapped_area_ha"] for item in classes]
        look: Any = {"color": "white", "markeredgecolor": INK, "markersize": 5, "clip_on": False}
        axes.plot(mapped, range(len(classes)), "D", label="area on the map", **look)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.set_xlabel("hectares" if key == "area_ha" else "pixels")
    figure.legend(loc="outside upper right", ncols=2)
    return Plot(figure, "The estimated area of each class, corrected for the map's errors.")


def class_accuracy_plot(classes: Sequence[Document]) -> Plot:
    figure, axes = _rows_figure([item["name"] for item in classes])
    _whiskers(axes, classes, "users_accuracy", -0.15, color=ACCENT, marker="o", label="user's")
    look = {"color": _ORANGE, "marker": "s", "label": "producer's"}
    _whiskers(axes, classes, "producers_accuracy", 0.15, **look)
    axes.set_xlim(0, 1.02)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=2)
    return Plot(figure, "The accuracy of each class, with its 95% interval where it has one.")


def ranking_plot(entries: Sequence[Document]) -> Plot:
    figure, axes = _rows_figure([entry["name"] for entry in entries])
    _whiskers(axes, entries, "overall_accuracy", 0, color=ACCENT, marker="o")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("overall accuracy", color=MUTED)
    return Plot(figure, "Each one's accuracy, with its 95% interval where it has one.")


def _rows_figure(names: Sequence[str]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8.8, 0.9 + 0.36 * len(names)))
    axes = figure.add_subplot()
    labels = [name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}" for name in names]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def _whiskers(axes: Axes, items: Sequence[Document], key: str, shift: float, **look: Any) -> None:
    values = np.array([item[key] for item in items], float)
    ends = np.array([item.get(f"{key}_interval") or [np.nan] * 2 for item in items])
    heights = np.arange(len(items)) + shift
    # A percentile interval need not hold its estimate, so the two are drawn apart.
    spread = {"color": look["color"], "label": None if look["marker"] else look.pop("label")}
    axes.errorbar(
        ends.mean(axis=1), heights, xerr=np.ptp(ends, axis=1) / 2, fmt="none", capsize=2.5, **spread
    )
    axes.plot(values, heights, linestyle="none", markersize=5, **look)


def _painted(positions: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    """As RGBA. The position after the last colour is clear."""
    return np.rint(to_rgba_array([*colours, "none"]) * 255).astype(np.uint8)[positions]
