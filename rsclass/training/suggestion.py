"""Where more labels would help most: active learning, a batch at a time.

Uncertain pixels alone make a poor batch, since they crowd onto one boundary and onto mixed pixels.
So uncertainty only weights a draw, and the batch is the pixels that best stand for that draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from rsclass.errors import LabelError
from rsclass.grid import grow
from rsclass.labels.base import Labels
from rsclass.labels.reservoir import Batch, PrioritySampler, Reservoir
from rsclass.methods.chain import Chain
from rsclass.methods.coregistration import inner_pixels
from rsclass.raster.engine import plan, sweep
from rsclass.raster.tile import Source, Tile

_NEIGHBOURS = np.array(np.meshgrid([-1, 0, 1], [-1, 0, 1], indexing="ij")).reshape(2, 9)
_CENTRE = 4
_POOL, _POOL_VALUES = 10_000, 1_000_000  # random pixels to choose from, and times their bands
_DRAWN = 1500
_AXES = 10
_PURE_SHARE = 0.6  # of the draw may be suggested; the rest lie on edges
_LEAST_WEIGHT = 0.01  # a model is often sure of a class that it has never seen
_SPACING = 0.25  # of that of an even grid of the points


@dataclass(frozen=True)
class Suggestions:
    """The most helpful first."""

    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray  # (2, points): the model's first and second choice, as positions
    margins: np.ndarray  # between those two, in probability


def suggest_places(
    source: Source,
    chain: Chain,
    labels: Sequence[Labels],
    known: np.ndarray,
    count: int,
    seed: int,
) -> Suggestions:
    """`known` is (samples, variables): what the model has seen. No place lies in `labels`."""
    size = max(min(_POOL, _POOL_VALUES // known.shape[1]), 4 * count)
    pool, area = _draw_pool(source, labels, PrioritySampler(size, seed))
    centres = pool.values[:, _CENTRE]
    scores = chain.decide(np.ascontiguousarray(centres.T), probabilities=True).probabilities
    assert scores is not None
    classes = np.argsort(-scores, axis=0, kind="stable")[[0, min(1, len(scores) - 1)]]
    margins = np.subtract(*np.take_along_axis(scores, classes, 0))
    weights = (1 - margins) ** 3 + _LEAST_WEIGHT
    # The lowest exponential variates over their weights are a weighted draw without replacement.
    priorities = np.random.default_rng(seed).exponential(size=len(pool)) / weights
    drawn = np.argsort(priorities)[: max(min(_DRAWN, len(pool) // 5), 3 * count)]

    axes = _half_whitening(centres.astype(np.float64))
    patches = pool.values[drawn] @ axes  # (pixels, 9, axes)
    mixture = patches.var(axis=1).sum(axis=1)
    is_pure = mixture <= np.quantile(mixture, _PURE_SHARE)
    pixels = np.column_stack(np.divmod(pool.keys[drawn], source.grid.width))
    spacing = _SPACING * np.sqrt(area / count)
    batch = _representatives(patches[:, _CENTRE], known @ axes, is_pure, pixels, spacing, count)
    rows, columns = pixels[batch].T
    return Suggestions(rows, columns, classes[:, drawn[batch]], margins[drawn[batch]])


def _draw_pool(
    source: Source, labels: Sequence[Labels], sampler: PrioritySampler
) -> tuple[Batch, int]:
    """Random unlabelled pixels with their neighbours, and how many there were to draw from."""
    reservoir, area = Reservoir(sampler), 0
    work = partial(_tile_pool, source.grid.width, labels, sampler)
    windows = plan(source, extra_bytes=32, halo=1).windows
    for _, (batch, offered) in sweep(source, work, windows, halo=1, task="Searching"):
        reservoir.add(batch)
        area += offered
    if not area:
        raise LabelError(
            f"{source} has no patch of 3 x 3 valid pixels left to label. "
            + ("Give -l only the training labels." if labels else "Check the masks.")
        )
    pool = reservoir.select()
    return pool.take(np.argsort(pool.keys)), area


def _tile_pool(
    width: int, labels: Sequence[Labels], sampler: PrioritySampler, tile: Tile
) -> tuple[Batch, int]:
    window = grow(tile.window, -1)
    free = inner_pixels(tile.valid)[1:-1, 1:-1]
    for each in labels:
        if each.touches(window):
            free.flat[each.within(window).pixels] = False
    starts = (window.row_off + np.arange(window.height)) * width + window.col_off
    keys = (starts[:, None] + np.arange(window.width))[free]
    chosen = keys[sampler.select(keys)]
    rows, columns = np.divmod(chosen[:, None], width)
    rows, columns = rows - tile.window.row_off, columns - tile.window.col_off
    values = tile.values[:, rows + _NEIGHBOURS[0], columns + _NEIGHBOURS[1]]
    return Batch(chosen, chosen, values.transpose(1, 2, 0)), len(keys)


def _half_whitening(values: np.ndarray) -> np.ndarray:
    """Principal axes, scaled so that brightness neither rules distances nor drowns in noise."""
    deviations = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    scaled = (values - values.mean(axis=0)) / deviations
    _, spreads, axes = np.linalg.svd(scaled, full_matrices=False)
    spreads = np.maximum(spreads[:_AXES], 1e-3 * spreads[0] or 1)
    return axes[:_AXES].T / np.sqrt(spreads) / deviations[:, None]


def _representatives(
    points: np.ndarray,
    known: np.ndarray,
    offered: np.ndarray,
    pixels: np.ndarray,
    spacing: float,
    count: int,
) -> list[int]:
    """Greedy facility location: each most shortens the points' distances to a labelled one."""
    distances = cdist(points, points).astype(np.float32)
    nearest = KDTree(known).query(points)[0].astype(np.float32)
    gains = np.maximum(nearest - distances, 0).sum(axis=1, dtype=np.float64)
    apart = np.where(offered, np.inf, 0)  # on the ground, from the batch
    batch: list[int] = []
    while len(batch) < min(count, offered.sum()):
        best = int(np.where(apart >= min(spacing, apart.max()), gains, -np.inf).argmax())
        batch.append(best)
        apart = np.minimum(apart, np.hypot(*(pixels - pixels[best]).T))
        served = np.flatnonzero(distances[best] < nearest)
        gains -= np.maximum(nearest[served] - distances[:, served], 0).sum(axis=1)
        nearest[served] = distances[best, served]
        gains += np.maximum(nearest[served] - distances[:, served], 0).sum(axis=1)
    return batch
