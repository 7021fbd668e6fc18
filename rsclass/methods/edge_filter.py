"""Averages that stop at edges: the edge-avoiding à-trous filter (Dammertz and others 2010)."""

import math
from collections.abc import Sequence

import numpy as np

from rsclass.kernels import aligned
from rsclass.kernels.context import blend, weigh
from rsclass.methods.base import padded

_FAR = 1e15  # the guide of nodata, which is like no pixel
_AROUND = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)])
_BATCH = 256  # pixels, whose weights stay in the first-level cache

Layers = np.ndarray | Sequence[np.ndarray]


def flattened(layers: Layers, shift: int = 0, valid: np.ndarray | None = None) -> np.ndarray:
    """(layers, rows, columns) as the kernels take them: float32 rows that start at `shift`, with
    room at the end. Pixels that are not `valid` become zero."""
    shape, count = layers[0].shape, layers[0].size
    flat = np.empty((len(layers), padded(shift + count) + 32), np.float32)
    flat[:, :shift] = flat[:, shift + count :] = 0
    blank = None if valid is None or valid.all() else ~valid
    for row, layer in zip(flat, layers, strict=True):
        target = row[shift : shift + count].reshape(shape)
        target[:] = layer
        if blank is not None:
            target[blank] = 0
    return flat


def edge_keeping_mean(
    layers: Layers,
    guide: np.ndarray,
    valid: np.ndarray,
    radius: int,
    edge: float,
    *,
    variance: bool = False,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Weighted means of the layers and, if asked, the variances about them, both `flattened`.

    Passes of 3 x 3 weights (1, 2, 1 each way) lie 1, 2, 4, ... pixels apart until they reach
    `radius`. A neighbour whose `guide` is d away weighs exp(-d^2 / 2 edge^2) as much. The result
    is right but for `radius` pixels at the sides.
    """
    diagonal = valid.shape[1] + 1
    guide = flattened(guide)
    guide *= np.float32(math.sqrt(math.log2(math.e) / 2) / edge)
    if not valid.all():
        np.copyto(guide[:, : valid.size], _FAR, where=~valid.ravel())
    # Each pass works in place, and moves the pixels back by its longest step.
    means = flattened(layers, radius * diagonal, valid)
    variances = np.zeros((len(means) * variance, means.shape[1]), np.float32)
    links = np.zeros((len(_AROUND) // 2, guide.shape[1]), np.float32)
    weights = aligned((len(_AROUND) + 1, _BATCH), np.float32)
    reach = 0
    while reach < radius:
        gap, shift = min(reach + 1, radius - reach), (radius - reach) * diagonal
        reach += gap
        steps, start = _AROUND @ (valid.shape[1], 1) * gap, reach * diagonal
        weigh(guide, steps, valid.size - start, links)
        blend(links, steps, start, valid.size - start, shift, weights, means, variances)
    return means, variances if variance else None
