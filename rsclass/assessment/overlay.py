"""Lay a reference over one or more maps, and count what they say of the same pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from rsclass.assessment.class_map import ClassMap, count_pairs
from rsclass.grid import grow
from rsclass.labels.base import Labels
from rsclass.labels.patches import join_pieces
from rsclass.labels.raster import RasterLabels
from rsclass.labels.sparse import LabelledSource, LabelledTile
from rsclass.raster.engine import Tiling, sweep
from rsclass.raster.tile import Tile

# A raster that labels more pixels than this, or most of the map, is a map itself: its patches are
# too many and too unequal to be samples. It is counted whole, or in blocks if a test needs groups.
MOST_PATCH_PIXELS = 500_000
_BLOCKS_ACROSS = 16
_MOST_CELLS = 1 << 20  # a larger table of every combination of classes costs more than sorting


@dataclass(frozen=True)
class Overlay:
    """Each row stands for `counts` pixels that are alike. Positions are each file's own."""

    unit: str  # what a group is: "points", "polygons", "patches", "blocks", or "pixels" for none
    mapped: np.ndarray  # (maps, rows)
    reference: np.ndarray
    counts: np.ndarray
    groups: np.ndarray | None = None  # for vectors, the features' numbers
    centres: np.ndarray | None = None  # (2, rows): the mean row and column of the pixels
    contested: int = 0  # pixels left out because polygons of two classes cover them


@dataclass(frozen=True)
class _WindowCounts:
    keys: np.ndarray  # (columns, rows): the group, the reference, then each map
    sums: np.ndarray  # (3, rows): of pixels, of their rows and of their columns
    seams: np.ndarray | None
    contested: int


def overlay_labels(
    maps: Sequence[ClassMap], labels: Labels, *, need_groups: bool = False
) -> Overlay:
    """The maps and the labels share one grid."""
    first, others = maps[0], maps[1:]
    if not isinstance(labels, RasterLabels):
        return _overlay_groups(first, others, labels, labels.kind)
    whole = _overlay_whole(first, labels)
    if whole.counts.sum() <= min(MOST_PATCH_PIXELS, first.grid.height * first.grid.width / 2):
        return _overlay_groups(first, others, labels, "patches")
    return _overlay_blocks(first, others, labels) if need_groups or others else whole


def _overlay_whole(class_map: ClassMap, labels: RasterLabels) -> Overlay:
    shape = len(class_map.legend) + 2, len(labels.legend) + 1
    # Counting is so quick that small windows would cost more to fetch.
    windows = list(filter(labels.touches, Tiling(class_map.grid, 512, 2048).windows))
    total = np.zeros(shape, np.int64)
    for _, counts in sweep(class_map, partial(_count, labels, shape), windows, task="Assessing"):
        total += counts
    mapped, reference = np.nonzero(total[:, :-1])
    return Overlay("pixels", mapped[None], reference, total[mapped, reference])


def _count(labels: RasterLabels, shape: tuple[int, int], tile: Tile) -> np.ndarray:
    return count_pairs(tile.values, labels.positions(tile.window), shape)


def _overlay_blocks(first: ClassMap, others: Sequence[ClassMap], labels: RasterLabels) -> Overlay:
    windows = list(filter(labels.touches, first.windows))
    count = partial(_count_blocks, first, others, labels)
    parts = [part for _, part in sweep(first, count, windows, task="Assessing")]
    keys, (counts,) = _distinct(*(np.hstack(column) for column in zip(*parts, strict=True)))
    return Overlay("blocks", keys[2:], keys[1], counts, keys[0])


def _count_blocks(
    first: ClassMap, others: Sequence[ClassMap], labels: RasterLabels, tile: Tile
) -> tuple[np.ndarray, np.ndarray]:
    """The keys, as a `_WindowCounts` has them, and the pixels of each, (1, rows)."""
    window, side = tile.window, -(-max(first.grid.height, first.grid.width) // _BLOCKS_ACROSS)
    down, across = (np.arange(*span, dtype=np.uint32) // side for span in window.toranges())
    layers = [(down - down[0])[:, None], across - across[0], labels.positions(window)]
    shape = [int(layers[0].max()) + 1, int(layers[1].max()) + 1, len(labels.legend) + 1]
    layers += [tile.values[0], *(other.positions(window) for other in others)]
    shape += [len(class_map.legend) + 2 for class_map in (first, *others)]
    found, counts = _combinations(layers, shape)
    blocks = (found[0] + down[0]) * _BLOCKS_ACROSS + found[1] + across[0]
    labelled = found[2] < len(labels.legend)
    return np.vstack([blocks, found[2:]])[:, labelled], counts[:, labelled]


def _combinations(layers: list[np.ndarray], shape: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Those that occur, (layers, rows), and their counts. A layer's values lie within `shape`."""
    if math.prod(shape) > _MOST_CELLS:
        keys = np.array([layer.ravel() for layer in np.broadcast_arrays(*layers)])
        return _distinct(keys, np.ones((1, keys.shape[1]), np.int64))
    cells = layers[0]
    for layer, size in zip(layers[1:-1], shape[1:-1], strict=True):
        cells = cells * np.uint32(size) + layer
    counts = count_pairs(cells, layers[-1], (math.prod(shape[:-1]), shape[-1])).reshape(shape)
    return np.argwhere(counts).T, counts[counts > 0][None]


def _overlay_groups(
    first: ClassMap, others: Sequence[ClassMap], labels: Labels, unit: str
) -> Overlay:
    windows = [window for window in first.windows if labels.touches(grow(window, 1))]
    gather = partial(_gather, others, unit)
    pieces = [
        piece
        for _, piece in sweep(LabelledSource(first, labels), gather, windows, task="Assessing")
    ]
    keys = np.hstack([np.empty((len(others) + 3, 0), np.int64), *(p.keys for p in pieces)])
    sums = np.hstack([np.empty((3, 0)), *(piece.sums for piece in pieces)])
    if unit == "patches" and keys.size:
        keys[0] = join_pieces(keys[0], [p.seams for p in pieces if p.seams is not None])
    if unit != "points":
        keys, sums = _distinct(keys, sums)
    contested = sum(piece.contested for piece in pieces)
    counts = sums[0].astype(np.int64)
    return Overlay(unit, keys[2:], keys[1], counts, keys[0], sums[1:] / counts, contested)


def _gather(others: Sequence[ClassMap], unit: str, tile: Tile) -> _WindowCounts:
    tile = cast(LabelledTile, tile)
    window, found = tile.window, tile.labelled
    rows, columns = np.divmod(found.pixels, window.width)
    rows, columns = rows + window.row_off, columns + window.col_off
    layers = [tile.values, *(other.positions(window) for other in others)]
    keys = np.array(
        [found.groups, found.classes, *(layer.ravel()[found.pixels] for layer in layers)]
    )
    sums = np.array([np.ones_like(rows), rows, columns])
    if unit != "points":  # each part of a multipoint is a sample of its own
        keys, sums = _distinct(keys, sums)
    return _WindowCounts(keys, sums, tile.seams, found.contested)


def _distinct(keys: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the rows that have the same keys, in ascending order of the keys."""
    if not keys.size:
        return keys.astype(np.int64), sums
    # Classes come in runs, which need no sorting to be merged.
    keys, sums = _merge_runs(keys, sums)
    order = np.lexsort(keys[::-1])
    return _merge_runs(keys[:, order], sums[:, order])


def _merge_runs(keys: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return keys[:, starts].astype(np.int64), np.add.reduceat(sums, starts, axis=1)
