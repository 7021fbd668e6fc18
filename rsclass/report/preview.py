"""A small picture of the map that a model would make."""

import math
from functools import partial

import numpy as np

from rsclass.methods.chain import Chain
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.raster.engine import plan, sweep
from rsclass.raster.tile import Source, Tile

_PREVIEW_SIDE = 1000


def preview(source: Source, model: Model) -> np.ndarray:
    """The map as RGBA. Only the pixels shown are classified, so a slow model costs little."""
    grid = source.grid
    step = math.ceil(max(grid.height, grid.width) / _PREVIEW_SIDE)
    classes = np.empty((math.ceil(grid.height / step), math.ceil(grid.width / step)), np.uint16)
    work = partial(_thinned_classes, build_chain(model), step)
    for window, part in sweep(source, work, plan(source).windows, task="Drawing the map"):
        top, left = math.ceil(window.row_off / step), math.ceil(window.col_off / step)
        classes[top : top + part.shape[0], left : left + part.shape[1]] = part
    colours = [*((*item.rgb, 255) for item in model.legend), (0, 0, 0, 255), (0, 0, 0, 0)]
    return np.array(colours, np.uint8)[classes]


def _thinned_classes(chain: Chain, step: int, tile: Tile) -> np.ndarray:
    rows, columns = (
        slice(-at % step, None, step) for at in (tile.window.row_off, tile.window.col_off)
    )
    valid = tile.valid[rows, columns]
    classes = np.full(valid.shape, chain.class_count + 1, np.uint16)
    if valid.any():
        pixels = np.ascontiguousarray(tile.values[:, rows, columns][:, valid])
        classes[valid] = chain.decide(pixels).classes
    return classes
