"""A scene thinned to the size of a picture."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rsclass.grid import Grid
from rsclass.raster.engine import plan, sweep
from rsclass.raster.tile import Source, Tile


@dataclass(frozen=True)
class Overview:
    grid: Grid  # of the whole scene
    step: int  # every such row and column is kept
    values: np.ndarray  # (layers, rows, columns), NaN where not valid


def read_overview(source: Source, layers: list[int], longest: int) -> Overview:
    grid = source.grid
    step = -(-max(grid.height, grid.width) // longest)
    values = np.empty((len(layers), -(-grid.height // step), -(-grid.width // step)), np.float32)
    thin = partial(_thinned, layers, step)
    for window, part in sweep(source, thin, plan(source).windows, task="Drawing the scene"):
        top, left = -(-window.row_off // step), -(-window.col_off // step)
        values[:, top : top + part.shape[1], left : left + part.shape[2]] = part
    return Overview(grid, step, values)


def _thinned(layers: list[int], step: int, tile: Tile) -> np.ndarray:
    rows = slice(-tile.window.row_off % step, None, step)
    columns = slice(-tile.window.col_off % step, None, step)
    kept = tile.values[layers, rows, columns].astype(np.float32)
    return np.where(tile.valid[rows, columns], kept, np.nan)
