"""A scene thinned to the size of a picture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rsclass.grid import Grid
from rsclass.raster.engine import plan, sweep
from rsclass.raster.tile import Source, Tile

OfPixels = Callable[[np.ndarray], np.ndarray]  # from (bands, pixels) to (layers, pixels)


@dataclass(frozen=True)
class Overview:
    grid: Grid  # of the whole scene
    step: int  # every such row and column is kept
    values: np.ndarray  # (layers, rows, columns), NaN where not valid


def read_overview(source: Source, layers: list[int], longest: int) -> Overview:
    return overview_of(source, partial(_layers, layers), len(layers), longest)


def overview_of(source: Source, function: OfPixels, count: int, longest: int) -> Overview:
    """`count` layers, which `function` makes of the valid pixels that are shown."""
    grid = source.grid
    step = -(-max(grid.height, grid.width) // longest)
    values = np.empty((count, -(-grid.height // step), -(-grid.width // step)), np.float32)
    thin = partial(_thinned, function, count, step)
    for window, part in sweep(source, thin, plan(source).windows, task="Drawing the scene"):
        top, left = -(-window.row_off // step), -(-window.col_off // step)
        values[:, top : top + part.shape[1], left : left + part.shape[2]] = part
    return Overview(grid, step, values)


def _layers(layers: list[int], pixels: np.ndarray) -> np.ndarray:
    return pixels[layers]


def _thinned(function: OfPixels, count: int, step: int, tile: Tile) -> np.ndarray:
    rows = slice(-tile.window.row_off % step, None, step)
    columns = slice(-tile.window.col_off % step, None, step)
    valid = tile.valid[rows, columns]
    part = np.full((count, *valid.shape), np.nan, np.float32)
    if valid.any():
        part[:, valid] = function(tile.values[:, rows, columns][:, valid])
    return part
