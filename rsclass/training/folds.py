"""Folds of whole groups: polygons, patches or spatial blocks."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from rsclass.errors import LabelError, OptionError, listed
from rsclass.labels.patches import components
from rsclass.samples import Samples, rows_by_class

log = logging.getLogger(__name__)

DEFAULT_FOLDS = 5
ALWAYS_TRAINS = -1
_MOST_HELD_OUT = 0.9  # of a class, in one fold
_LEAST_BLOCK_PIXELS = 5
_BLOCKS = 50  # over labels that are a map
_LEAST_COVER = 0.25  # of their bounding box


@dataclass(frozen=True)
class Folds:
    numbers: np.ndarray  # each sample's fold, from 0, or ALWAYS_TRAINS
    groups: np.ndarray  # samples that share one are held out together
    block: float | None = None  # its side, where the groups are blocks

    def __len__(self) -> int:
        return int(self.numbers.max()) + 1

    def take(self, rows: np.ndarray) -> "Folds":
        return replace(self, numbers=self.numbers[rows], groups=self.groups[rows])


def make_folds(
    samples: Samples, count: int, seed: int, block: float | None = None, pixel_size: float = 0
) -> Folds:
    block = block or _natural_block(samples, pixel_size)
    groups = joined_groups(samples) if block is None else blocks(samples, block, pixel_size)
    return Folds(deal_folds(samples.classes, groups, count, seed), groups, block)


def deal_folds(classes: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each pixel's fold, from 0: at most `count` folds, with every class spread over them.

    Where one fold would take all or nearly all of a class, too little is left to learn it from,
    so those pixels get `ALWAYS_TRAINS` instead.
    """
    _, groups = np.unique(groups, return_inverse=True)
    rarest = rarest_class(classes, groups)
    order = np.lexsort((np.random.default_rng(seed).random(len(rarest)), rarest))
    folds = (np.argsort(order) % count)[groups]
    cells = classes.astype(np.int64) * count + folds
    held = np.bincount(cells)[cells] <= _MOST_HELD_OUT * np.bincount(classes)[classes]
    if len(np.unique(classes[held])) < 2:
        raise LabelError(
            "Cross-validation holds out whole polygons, so it needs two classes or more that are "
            "each labelled in two places. Label more places, or cut large ones with --cv-block."
        )
    folds[held] = np.unique(folds[held], return_inverse=True)[1]
    return np.where(held, folds, ALWAYS_TRAINS)


def rarest_class(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each group (numbered from 0), that of its classes which the fewest groups hold."""
    span = int(groups.max()) + 1
    groups_per_class = np.bincount(np.unique(classes.astype(np.int64) * span + groups) // span)
    by_rarity = np.argsort(groups_per_class, kind="stable")
    ranks = np.full(span, len(by_rarity) - 1)
    np.minimum.at(ranks, groups, np.argsort(by_rarity)[classes])
    return by_rarity[ranks]


def warn_unvalidated(samples: Samples, folds: Folds) -> None:
    trains = folds.numbers == ALWAYS_TRAINS
    kept, held = samples.classes[trains], samples.classes[~trains]
    if len(lopsided := np.intersect1d(kept, held)):
        noun, verb = ("Classes", "each lie") if len(lopsided) > 1 else ("Class", "lies")
        log.warning(
            f"{noun} {listed(samples.legend.take(lopsided))} {verb} almost wholly in one place, "
            "which is never held out, so the score counts only the rest. "
            "--cv-block cuts large polygons."
        )
    if len(missing := np.setdiff1d(kept, held)):
        noun, subject = ("Classes", "each") if len(missing) > 1 else ("Class", "it")
        log.warning(
            f"{noun} {listed(samples.legend.take(missing))} cannot be validated: {subject} lies "
            "in too few polygons or blocks to hold one out, and so is learnt but left out of the "
            "score. Label more places."
        )


def joined_groups(samples: Samples) -> np.ndarray:
    """The samples' groups, with those joined that cover the same ground in several scenes."""
    if samples.coordinates is None or not np.ptp(samples.scenes):
        return samples.groups
    spots = samples.groups.max() + 1 + _numbered(samples.coordinates)
    return components(samples.groups, samples.groups, spots)


def blocks(samples: Samples, side: float, pixel_size: float = 0) -> np.ndarray:
    """Squares of `side` map units. A group that fits in one goes whole to that of its centre."""
    if samples.coordinates is None:
        raise OptionError(
            "--cv-block needs coordinates. Give the table the columns x and y, or longitude and "
            "latitude."
        )
    if side < _LEAST_BLOCK_PIXELS * pixel_size:
        raise OptionError(
            f"--cv-block {side:g} would test pixels beside those that were learnt. It is in map "
            f"units, and a pixel is {pixel_size:g}: give {_LEAST_BLOCK_PIXELS * pixel_size:g} "
            "or more."
        )
    offsets = samples.coordinates - samples.coordinates.min(axis=0)
    if side > offsets.max():
        raise OptionError(
            f"--cv-block {side:g} puts all the labels in one block: they span {offsets.max():g} "
            "in the units of their coordinates. Give a smaller size."
        )
    centres, widths = _extents(offsets, joined_groups(samples))
    return _numbered(np.where(widths[:, None] < side, centres, offsets) // side)


def _natural_block(samples: Samples, pixel_size: float) -> float | None:
    """A side for blocks, where the labels are a map whose patches run across it.

    Holding out such a patch takes away most of its class, and the score would say nothing.
    """
    if samples.coordinates is None or not pixel_size:
        return None
    scenes = (samples.coordinates[rows] for _, rows in rows_by_class(samples.scenes))
    area = sum(float((np.ptp(points, axis=0) + pixel_size).prod()) for points in scenes)
    weights = samples.class_weights[samples.classes]
    side = max(round(math.sqrt(area / _BLOCKS) / pixel_size), _LEAST_BLOCK_PIXELS) * pixel_size
    if weights.sum() * pixel_size**2 < _LEAST_COVER * area:
        return None
    is_wide = _extents(samples.coordinates, samples.groups)[1] > side
    return side if np.average(is_wide, weights=weights) > 0.5 else None


def _extents(points: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the centre and the longer side of its group's bounding box."""
    _, groups = np.unique(groups, return_inverse=True)
    low, high = np.full((2, groups.max() + 1, 2), [[[np.inf]], [[-np.inf]]])
    np.minimum.at(low, groups, points)
    np.maximum.at(high, groups, points)
    return (low + high)[groups] / 2, (high - low).max(axis=1)[groups]


def _numbered(points: np.ndarray) -> np.ndarray:
    return np.unique(points, axis=0, return_inverse=True)[1].ravel()
