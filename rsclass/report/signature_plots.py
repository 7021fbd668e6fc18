"""Pictures of a model's signatures, of the pixels behind them, and of where those lie."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon, Rectangle
from matplotlib.ticker import MaxNLocator

from rsclass.bands import Band, pair_bands
from rsclass.dates import profiles
from rsclass.errors import ModelError
from rsclass.features.source import FeatureSource
from rsclass.legend import Legend
from rsclass.methods.regions import best_plane, box_limits
from rsclass.methods.signatures import Signature
from rsclass.model.model import Model
from rsclass.model.separability import signature_tree
from rsclass.model.signature_names import signature_labels
from rsclass.raster.overview import Overview, read_overview
from rsclass.raster.scene import Scene
from rsclass.raster.survey import survey
from rsclass.raster.tile import Source
from rsclass.report.page import MUTED, plot_style
from rsclass.report.season_plot import draw_season
from rsclass.samples import Samples

_WIDTH = 9.0  # inches
_MOST_KEY_ROWS, _MOST_HISTOGRAMS, _MOST_TICKS, _MOST_LEAVES = 24, 12, 14, 150
_LONGEST_LABEL = 36
_OVERVIEW_SIDE = 900
_DENSITY_PIXELS, _DENSITY_VALUES = 300_000, 1 << 22
_DENSITY = LinearSegmentedColormap.from_list("density", ["#f0f1f2", "#7d858d"])
_NAMED_COMPOSITES = (("red", "green", "blue"), ("nir", "red", "green"), ("swir1", "nir", "red"))
_MOSTLY_LABELLED = 0.2  # of a picture


def signature_figures(
    model: Model,
    samples: Samples | None,
    scene: Scene | None,
    plane: tuple[int, int] | None = None,
) -> dict[str, Figure]:
    """Each figure that the arguments allow, by its title.

    `samples` hold the model's variables. `scene` holds its bands: all, or those in use.
    `plane` is the two variables of the feature space.
    """
    plane = plane or _default_plane(model)
    if scene and len(scene.bands) == len(model.bands):
        scene = scene.take([at for at, band in enumerate(model.bands) if band.used])

    with plot_style():
        course = _through_the_season(model)
        figures = (
            {"Through the season": course} if course else {"Spectral profiles": _profiles(model)}
        )
        if samples is not None:
            figures["Histograms"] = _histograms(samples, model.variables)
        if plane:
            behind = _scene_pixels(model, scene, list(plane)) if scene else np.empty((2, 0))
            figures["Feature space"] = _feature_space(model, plane, behind)
        if 1 < len(model.signatures) <= _MOST_LEAVES:
            figures["Dendrogram"] = _dendrogram(model)
        if scene:
            figures["Composites"] = _training_areas(model, scene, samples)
    return figures


def _scene_pixels(model: Model, scene: Scene, plane: list[int]) -> np.ndarray:
    """A sample of the scene in two of the model's variables."""
    source: Source = scene
    if model.features:
        source = FeatureSource.of(scene, model.features, model.rules.feature_rasters or {})
    size = min(_DENSITY_PIXELS, _DENSITY_VALUES // len(model.variables))
    return survey(source, len(model.variables), size, patches=24, seed=0)[plane]


def _through_the_season(model: Model) -> Figure | None:
    bands = {str(band) for band in model.used_bands if model.season}
    if not (found := profiles([name if name in bands else None for name in model.variables])):
        return None
    means = np.array([signature.mean for signature in model.signatures])
    deviations = np.array([_deviations(signature) for signature in model.signatures])
    colours = [_ink(model.legend[signature.class_index].colour) for signature in model.signatures]
    figure = draw_season(found, means, deviations, colours)
    _key(figure, model.legend)
    return figure


def _profiles(model: Model) -> Figure:
    """Derived features have units of their own, so they get a panel of their own."""
    names, bands = model.variables, {str(band) for band in model.used_bands}
    panels = [
        [i for i, n in enumerate(names) if (n in bands) == is_band] for is_band in (True, False)
    ]
    figure = Figure(figsize=(_WIDTH, 4.4 + 3 * all(panels)))
    means = np.array([signature.mean for signature in model.signatures])
    deviations = np.array([_deviations(signature) for signature in model.signatures])
    grid = figure.subplots(sum(map(bool, panels)), squeeze=False)[:, 0]
    for axes, shown in zip(grid, filter(None, panels), strict=True):
        centre, unit = np.zeros(len(shown)), np.ones(len(shown))
        axes.set_ylabel("Mean ± one deviation" if deviations.any() else "Mean")
        if shown is panels[1]:
            centre = means[:, shown].mean(axis=0)
            unit = np.sqrt(means[:, shown].var(axis=0) + (deviations[:, shown] ** 2).mean(axis=0))
            unit[unit == 0] = 1
            axes.set_ylabel("Derived features, standardised")
        xs, marker = np.arange(len(shown)), "o" if len(shown) <= 30 else ""
        for signature, mean, deviation in zip(model.signatures, means, deviations, strict=True):
            colour = _ink(model.legend[signature.class_index].colour)
            line, reach = (mean[shown] - centre) / unit, deviation[shown] / unit
            axes.fill_between(xs, line - reach, line + reach, color=colour, alpha=0.1, lw=0)
            axes.plot(xs, line, color=colour, marker=marker, ms=3.5, lw=1.6)
        ticks = xs[:: -(-len(shown) // _MOST_TICKS)]
        labels = [_short(names[shown[i]]) for i in ticks]
        crowded = len(labels) * (max(map(len, labels)) + 2) > 85
        axes.set_xticks(ticks, labels, **({"rotation": 35, "ha": "right"} if crowded else {}))
        axes.grid(axis="y")
    _key(figure, model.legend)
    return figure


def _histograms(samples: Samples, names: list[str]) -> Figure:
    shown = _spread(len(names), _MOST_HISTOGRAMS)
    columns = min(len(shown), 3)
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(_WIDTH, max(2.0 * rows + 0.4, 3.6)))
    inks = [_ink(item.colour) for item in samples.legend]
    for place, band in enumerate(shown, 1):
        axes, values = figure.add_subplot(rows, columns, place), samples.values[:, band]
        edges = _bin_edges(values, 48)
        outlines = []
        for position in range(len(inks)):
            counts = np.histogram(values[samples.classes == position], edges)[0]
            heights = np.pad((counts / max(counts.max(), 1)).repeat(2), 1)
            outlines.append(np.column_stack([edges.repeat(2), heights]))
        # One collection draws in a fraction of the time that `stairs` takes for each class.
        colours: Any = {"edgecolors": inks, "facecolors": [(*ink, 0.15) for ink in inks]}
        axes.add_collection(PolyCollection(outlines, closed=False, lw=1.1, **colours))
        axes.autoscale_view()
        axes.set(title=_short(names[band]), yticks=[], ylim=(0, 1.05))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.spines["left"].set_visible(False)
    part = f"; {len(shown)} of {len(names)} bands" if len(shown) < len(names) else ""
    figure.supxlabel(f"Labelled pixels, each class scaled to its peak{part}", size=9, color=MUTED)
    _key(figure, samples.legend)
    return figure


def _feature_space(model: Model, plane: tuple[int, int], scene: np.ndarray) -> Figure:
    figure = Figure(figsize=(_WIDTH, 6.4))
    axes = figure.add_subplot()
    drawn: dict[str, Any] = {}
    if scene.size:
        x, y = scene
        counts, x_edges, y_edges = np.histogram2d(x, y, [_bin_edges(x, 200), _bin_edges(y, 200)])
        counts[counts == 0] = np.nan
        axes.pcolormesh(x_edges, y_edges, counts.T, cmap=_DENSITY, norm=LogNorm(), rasterized=True)
        drawn["the scene's pixels"] = Patch(color="#b4b9be")
    for signature in model.signatures:
        colour = _ink(model.legend[signature.class_index].colour)
        drawn |= _outlines(axes, signature, list(plane), model.parameters.get("box"), colour)
    axes.use_sticky_edges = False
    axes.autoscale()
    axes.set(xlabel=model.variables[plane[0]], ylabel=model.variables[plane[1]])
    _key(figure, model.legend, drawn)
    return figure


def _outlines(
    axes: Axes, signature: Signature, plane: list[int], box: str | None, colour: Any
) -> dict[str, Line2D]:
    """Draw a signature, and return the key's entries for what it turned out to have."""
    drawn = {"mean": Line2D([], [], color=MUTED, marker="o", ls="")}
    centre = signature.mean[plane]
    axes.plot(*centre, "o", color=colour, mec="white", ms=7, zorder=5)
    if (covariance := signature.usable_covariance) is not None:
        variances, directions = np.linalg.eigh(covariance[np.ix_(plane, plane)])
        turn = np.linspace(0, 2 * np.pi, 120)
        circle = np.column_stack([np.cos(turn), np.sin(turn)])
        ellipse = centre + 2 * circle * np.sqrt(variances.clip(0)) @ directions.T
        axes.plot(*ellipse.T, color=colour, lw=2, zorder=4)
        drawn["two deviations"] = Line2D([], [], color=MUTED, lw=2)
    try:
        low, high = box_limits(signature, box or "minmax")[:, plane]
    except ModelError:
        pass  # imported signatures may have no limits
    else:
        axes.add_patch(Rectangle(low, *(high - low), fill=False, ec=colour, ls="--", lw=0.8))
        drawn["box"] = Line2D([], [], color=MUTED, ls="--", lw=0.8)
    for region in signature.regions:
        if sorted(region.bands) == sorted(plane):
            corners = region.vertices[:, :: 1 if region.bands[0] == plane[0] else -1]
            axes.add_patch(Polygon(corners, fill=False, ec=colour, ls=":", lw=1.2))
            drawn["region"] = Line2D([], [], color=MUTED, ls=":", lw=1.2)
    return drawn


def _dendrogram(model: Model) -> Figure:
    from scipy.cluster.hierarchy import dendrogram

    tree, distance = signature_tree(model)
    layout = dendrogram(tree, no_plot=True)
    leaves, labels = layout["leaves"], signature_labels(model)
    figure = Figure(figsize=(_WIDTH, 1.2 + 0.25 * len(leaves)))
    axes = figure.add_subplot()
    for heights, ys in zip(layout["dcoord"], layout["icoord"], strict=True):
        axes.plot(heights, ys, color=MUTED, lw=1.2)
    ys = 5 + 10 * np.arange(len(leaves))  # where scipy puts its leaves
    colours = [model.legend[model.signatures[leaf].class_index].colour for leaf in leaves]
    axes.scatter(0 * ys, ys, 70, colours, edgecolors=MUTED, lw=0.5, zorder=3)
    axes.set_yticks(ys, [_short(labels[leaf]) for leaf in leaves])
    axes.set_xlabel(f"{distance}, by average linkage")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure


def _training_areas(model: Model, scene: Scene, samples: Samples | None) -> Figure:
    bands = [str(band) for band in model.used_bands]
    composites = _composites(model)
    shown = list(dict.fromkeys(name for names in composites for name in names))
    overview = read_overview(scene, [bands.index(name) for name in shown], _OVERVIEW_SIDE)
    pictures = dict(zip(shown, overview.values, strict=True))
    height, width = overview.values.shape[1:]
    columns = len(composites) if width < 1.6 * height else 1
    rows = len(composites) // columns
    tall = min((_WIDTH - 0.3) / columns * height / width, 7) + 0.35
    figure = Figure(figsize=(_WIDTH, rows * tall + 0.7))
    areas = None if samples is None else _painted_areas(overview, samples)
    for place, names in enumerate(composites, 1):
        axes = figure.add_subplot(rows, columns, place)
        channels = [_stretched(pictures[name]) for name in names]
        rgba = np.dstack([*channels, np.isfinite(pictures[names[0]])])
        axes.imshow((255 * rgba).astype(np.uint8), interpolation="none")
        if areas is not None:
            axes.imshow(areas, interpolation="none")
        axes.set_title(", ".join(map(_short, dict.fromkeys(names))), size=9)
        axes.set_axis_off()
    if samples is not None and areas is not None:
        _key(figure, samples.legend, below=True)
    return figure


def _painted_areas(overview: Overview, samples: Samples) -> np.ndarray | None:
    """RGBA: the first scene's labelled pixels in their colours, ringed with white."""
    from scipy.ndimage import binary_dilation, grey_closing, grey_dilation, grey_erosion

    if samples.coordinates is None:
        return None
    in_first = samples.scenes == 0
    pixels = np.array(overview.grid.positions(*samples.coordinates[in_first].T)) // overview.step
    class_indexes = np.zeros(overview.values.shape[1:], np.int64)
    rows, columns = pixels.astype(np.int64).clip(0, np.array(class_indexes.shape)[:, None] - 1)
    class_indexes[rows, columns] = samples.classes[in_first] + 1
    reach = max(class_indexes.shape) // 300
    if not grey_erosion(class_indexes, 3).any():  # points, or areas too small to see
        class_indexes = np.where(
            class_indexes > 0, class_indexes, grey_dilation(class_indexes, 2 * reach + 1)
        )
    elif np.mean(class_indexes > 0) >= _MOSTLY_LABELLED:  # the cap leaves holes in large areas
        class_indexes = np.where(class_indexes > 0, class_indexes, grey_closing(class_indexes, 3))
    colours = np.array([(0, 0, 0, 0), *((*item.rgb, 255) for item in samples.legend)], np.uint8)
    painted = colours[class_indexes]
    if np.mean(class_indexes > 0) < _MOSTLY_LABELLED:
        painted[
            binary_dilation(class_indexes > 0, iterations=max(reach, 1)) & (class_indexes == 0)
        ] = 255
    else:  # so much is labelled that only outlines leave the image in view
        painted[grey_erosion(class_indexes, 3) == grey_dilation(class_indexes, 3), 3] //= 5
    return painted


def _default_plane(model: Model) -> tuple[int, int] | None:
    for signature in model.signatures:
        if signature.regions:
            return signature.regions[0].bands
    if len(model.variables) < 2:
        return None
    if all(signature.covariance is not None for signature in model.signatures):
        return best_plane(model.signatures)
    return len(model.variables) // 3, 2 * len(model.variables) // 3


def _composites(model: Model) -> list[list[str]]:
    """Up to two triples of bands for red, green and blue; by their colours where known."""
    bands = model.used_bands
    if model.season:  # the middle period's or, of a single index, its first, middle and last
        courses = [list(group.values()) for group in profiles([b.name for b in bands], 1).values()]
        middles = [group[len(group) // 2] for group in courses]
        bands = [bands[at] for at in (middles if middles[1:] else [-1, *middles, 0])]
    names = [str(band) for band in bands]
    found = (pair_bands([Band(c) for c in group], bands) for group in _NAMED_COMPOSITES)
    if named := [[names[at or 0] for at in group] for group in found if None not in group]:
        return named[:1] + named[1:][-1:]
    if len(names) <= 3:
        return [(names[::-1] * 3)[:3]]
    # Reflective bands run from blue to the shortwave infrared, on most sensors.
    count = len(names)
    if count > 30:
        triples = (np.array([[0.14, 0.09, 0.04], [0.65, 0.25, 0.14]]) * count).astype(int)
    else:
        triples = np.array([[2, 1, 0], [count - 2, count * 3 // 5, 2] if count > 5 else [3, 2, 1]])
    return [[names[band] for band in triple] for triple in triples]


def _stretched(layer: np.ndarray) -> np.ndarray:
    valid = layer[np.isfinite(layer)]
    low, high = np.percentile(valid, [2, 98]) if valid.size else (0, 1)
    return np.nan_to_num((layer - low) / (high - low or 1)).clip(0, 1)


def _bin_edges(values: np.ndarray, most: int) -> np.ndarray:
    """Whole numbers get bins of a whole width, or else the counts would look like a comb."""
    low, high = np.percentile(values, [0.02, 99.98]).astype(np.float64)
    if low == high or (values % 1 == 0).all():
        width = max(np.ceil((high - low) / most), 1)
        return np.floor(low) - 0.5 + width * np.arange((np.ceil(high) - np.floor(low)) // width + 2)
    return np.linspace(low, high, most + 1)


def _key(
    figure: Figure, legend: Legend, more: dict[str, Any] | None = None, *, below: bool = False
) -> None:
    classes = legend.classes[:_MOST_KEY_ROWS]
    handles = [Patch(facecolor=item.colour, edgecolor=MUTED, lw=0.4) for item in classes]
    labels = [_short(f"{item.id} {item.name}" if item.is_named else item.name) for item in classes]
    if hidden := len(legend) - len(classes):
        more = {f"and {hidden} more": Patch(visible=False), **(more or {})}
    columns = max(110 // (max(map(len, labels)) + 6), 1) if below else 1
    figure.legend(
        [*handles, *(more or {}).values()],
        [*labels, *(more or {})],
        loc="outside lower center" if below else "outside right upper",
        ncols=columns,
        fontsize=9 if len(classes) < 16 else 7,
        labelspacing=0.5 if len(classes) < 16 else 0.3,
    )


def _deviations(signature: Signature) -> np.ndarray:
    covariance = signature.covariance
    return 0 * signature.mean if covariance is None else np.sqrt(np.diag(covariance))


def _ink(colour: str) -> tuple[float, ...]:
    """The colour, darkened if a line of it would not show on white."""
    rgb = np.array(to_rgb(colour))
    return tuple(rgb * min(0.8 / max(rgb @ (0.3, 0.59, 0.11), 0.8), 1))


def _spread(count: int, most: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round()).astype(int).tolist()


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
