"""A map on a report's page, with its scale bar and its key."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from rsclass.assessment.class_map import ClassMap
from rsclass.grid import Grid
from rsclass.labels.raster import RasterLabels
from rsclass.raster.area import PixelAreas
from rsclass.raster.memory import GDAL_CACHE_BYTES

_LONGEST_SIDE = 1000
_INCHES = {1: 6.6, 2: 4.4}  # a map's longer side, by the number of maps in the row


def thinned_positions(source: ClassMap | RasterLabels) -> np.ndarray:
    """Its classes on a grid the size of a picture."""
    grid = source.grid
    step = -(-max(grid.height, grid.width) // _LONGEST_SIDE)
    height, width = -(-grid.height // step), -(-grid.width // step)
    scale = Affine.scale(grid.width / width, grid.height / height)
    thinned = Grid(height, width, grid.transform @ scale, grid.crs)
    with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
        return replace(source, grid=thinned).positions(thinned.window)


def map_figure(pictures: Sequence[np.ndarray], grid: Grid, titles: Sequence[str] = ()) -> Figure:
    """One or two RGBA pictures of `grid`, side by side. The axes count the grid's pixels."""
    side = _INCHES[len(pictures)] / max(grid.height, grid.width)
    width, height = max(grid.width * side, 2), max(grid.height * side, 1)
    figure = Figure(figsize=(len(pictures) * width, height + (0.6 if titles else 0.3)))
    for place, picture in enumerate(pictures):
        axes = figure.add_subplot(1, len(pictures), place + 1)
        axes.imshow(picture, interpolation="none", extent=(0, grid.width, grid.height, 0))
        axes.set_axis_off()
        axes.set_autoscale_on(False)
        if titles:
            axes.set_title(titles[place], fontsize=9)
    if (areas := PixelAreas.of(grid)) is not None and not isinstance(areas.hectares, np.ndarray):
        _scale_bar(figure.axes[0], grid)
    return figure


def key_of_gaps(*pictures: np.ndarray) -> list[tuple[str, str]]:
    """The key's rows for black and for clear, where the pictures of a class map have them."""
    rows = []
    if any((picture == (0, 0, 0, 255)).all(axis=-1).any() for picture in pictures):
        rows.append(("unclassified", "#000000"))
    if not all(picture[..., 3].all() for picture in pictures):
        rows.append(("no data", "#ffffff"))
    return rows


def _scale_bar(axes: Axes, grid: Grid) -> None:
    """For a projection whose distances are true."""
    assert grid.crs is not None
    pixel = np.hypot(grid.transform.a, grid.transform.d) * grid.crs.linear_units_factor[1]
    power = 10 ** np.floor(np.log10(quarter := grid.width * pixel / 4))
    metres = max(step * power for step in (1, 2, 5) if step * power <= quarter * 1.001)
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    where: Any = {"bbox_to_anchor": (0, 0), "bbox_transform": axes.transAxes, "borderpad": 0.2}
    bar = AnchoredSizeBar(
        axes.transData, metres / pixel, label, "upper left", frameon=False, sep=3, **where
    )
    axes.add_artist(bar)
