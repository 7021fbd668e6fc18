"""Polygons as a mask."""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rsclass.errors import LabelError
from rsclass.grid import Grid, shift
from rsclass.staging import PathLike
from rsclass.vectors.layer import Layer
from rsclass.vectors.placing import place
from rsclass.vectors.reading import read_layers
from rsclass.vectors.shapes import Shapes


@dataclass(frozen=True)
class PolygonRegion:
    """The pixels whose centres lie in any polygon."""

    shapes: Shapes
    grid: Grid
    files: list[str]

    def covers(self, grid: Grid, window: Window) -> np.ndarray:
        """`grid` is the region's own or a crop of it. The window may reach beyond both."""
        offset = grid.offset_on(self.grid)
        if offset is None:
            raise ValueError("A region serves the grid that it was opened on, and crops of it.")
        return self.shapes.covers(shift(window, *offset))


def place_polygons(layer: Layer, grid: Grid) -> Shapes:
    shapes = place([layer], grid)
    if not len(shapes.polygon_features):
        raise LabelError(f"{layer} has no polygons, so it marks no area. Buffer its features.")
    return shapes


def open_region(path: PathLike, grid: Grid) -> PolygonRegion:
    [layer] = read_layers(path)
    return PolygonRegion(place_polygons(layer, grid), grid, layer.files)
