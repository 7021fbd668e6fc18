"""Random forests, bagging and extremely randomised trees, grown by our own kernel."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.kernels.growing import Nodes, grow_tree
from rsclass.kernels.splitting import (
    CLASS_SHIFT,
    DIGIT_BITS,
    FIELD,
    MOST_BINS,
    Growth,
    Pixels,
    Scratch,
)
from rsclass.methods.base import Learner
from rsclass.methods.learners import Examples, Scaling
from rsclass.methods.tree_fitting import NODE_BYTES, TREE_BYTES, Tree, join_trees, leaf_outcomes
from rsclass.methods.trials import run_trials

log = logging.getLogger(__name__)

_OUT_OF_BAG_PIXELS = 10_000
_TREES_AT_ONCE = 200


def fit_forest(
    examples: Examples,
    *,
    trees: int,
    split_bands: int | None,
    splits: str,
    depth: int | None,
    leaf: int,
    criterion: str,
    most_drawn: int | None = None,
) -> Learner:
    pixels = len(examples.classes)
    tries = min(split_bands or math.isqrt(examples.bands), examples.bands)
    entropy, best_splits = criterion == "entropy" or None, splits == "best" or None
    growth = Growth(tries, depth or pixels, leaf, entropy, best_splits)
    grower = _Grower.of(examples, growth)

    # Where classes overlap, a tree grows with its pixels. The first shows how many it can take.
    bag = wanted = min(most_drawn or pixels, pixels)
    while (size := _bytes(grower.grow(bag, 0)[0], examples.class_count)) > TREE_BYTES:
        bag = int(0.9 * bag * TREE_BYTES / size)
    limits.require_within(
        trees * size, limits.MODEL_BYTES, "bytes in the model", "Grow fewer trees."
    )
    if bag < wanted:
        log.info(f"To bound the model's size, each tree learns from {bag:,} of {pixels:,} pixels.")

    grown: list[Tree] = []
    importances = np.zeros(examples.bands)
    # The last column takes the pixels that a tree saw.
    votes = np.zeros((len(grower.tested), examples.class_count + 1), np.uint16)
    for start in range(0, trees, _TREES_AT_ONCE):
        numbers = range(start, min(start + _TREES_AT_ONCE, trees))
        for tree, gains, verdicts in run_trials(partial(grower.tree, bag), numbers, "Growing"):
            grown.append(tree)
            importances += gains / (gains.sum() or 1)
            votes[np.arange(len(votes)), verdicts] += 1
    findings: dict[str, object] = {"importances": (importances / (importances.sum() or 1)).tolist()}
    # With few trees, some pixels were in every bag.
    if (voted := votes[:, :-1].any(axis=1)).any():
        wrong = votes[:, :-1].argmax(axis=1) != examples.classes[grower.tested]
        findings["out_of_bag_error"] = float(wrong[voted].mean())
        findings["out_of_bag_error_is"] = (
            "optimistic, as neighbouring pixels are alike; --cv tests whole polygons"
        )
    return Learner("trees", join_trees(grown, Scaling.none(examples.bands)), findings=findings)


def fit_bagging(examples: Examples, **shape: Any) -> Learner:
    """Bagged trees are a forest that tries every band at each split."""
    return fit_forest(examples, split_bands=examples.bands, splits="best", **shape)


@dataclass(frozen=True)
class _Grower:
    """What the trees of a forest share. Each depends only on the seed and its number."""

    seed: int
    growth: Growth
    pixels: Pixels
    chances: np.ndarray | None  # cumulative, of each pixel in a draw, where they differ
    tested: np.ndarray  # the pixels of the out-of-bag error

    @classmethod
    def of(cls, examples: Examples, growth: Growth) -> "_Grower":
        values = np.ascontiguousarray(examples.values.T, np.float64)
        bands, count = values.shape
        shape = bands, count if growth.best_splits else 0
        ranks, levels = np.empty(shape, np.int32), np.empty(shape)
        for band in range(bands if growth.best_splits else 0):
            distinct, ranks[band] = np.unique(values[band], return_inverse=True)
            levels[band, : len(distinct)] = distinct
        # Full trees hardly feel a weight, so where they draw their pixels, the draw takes it.
        weights, chances = np.ones(examples.class_count), examples.weights
        if chances is not None and not growth.best_splits:
            weights[examples.classes], chances = chances, None
        elif chances is not None:
            chances = chances.cumsum()
            chances /= chances[-1]
        pixels = Pixels(values, ranks, levels, examples.classes, weights)
        tested = np.arange(0, count, -(-count // _OUT_OF_BAG_PIXELS))
        return cls(examples.seed, growth, pixels, chances, tested)

    def grow(self, bag: int, number: int) -> tuple[Nodes, np.ndarray, np.ndarray, np.ndarray]:
        """The nodes, their samples as the kernel packs them, and its gains and verdicts."""
        (bands, count), classes = self.pixels.values.shape, len(self.pixels.class_weights)
        random = np.random.default_rng([self.seed, number])
        # Extremely randomised trees see every pixel, unless that is too many.
        if bag == count and not self.growth.best_splits:
            drawn = np.arange(count)
        elif self.chances is None:
            drawn = random.integers(count, size=bag)
        else:
            drawn = self.chances.searchsorted(np.sort(random.random(bag)), "right")
        scratch = Scratch(
            draws=np.zeros(count, np.int32),
            keys=np.empty((3, bag), np.int64),
            column=np.empty(bag),
            buckets=np.empty(1 << DIGIT_BITS, np.int64),
            histogram=np.empty((classes + 2, MOST_BINS + 8), np.int64),
            edges=np.empty((2, MOST_BINS + 8)),
            totals=np.zeros(classes, np.int64),
            lefts=np.zeros(classes, np.int64),
            present=np.empty(classes, np.int64),
            bands=np.arange(bands),
            state=random.integers(0, 1 << 63, 1, np.uint64),
        )
        kinds = (float if name == "threshold" else np.int32 for name in Nodes._fields)
        nodes = Nodes(*(np.empty(2 * bag, kind) for kind in kinds))
        samples, size = np.empty(bag + 1, np.int64), np.zeros(1, np.int64)
        gains, verdicts = np.zeros(bands), np.empty(len(self.tested), np.int16)
        given = self.pixels, drawn, self.tested, self.growth
        grow_tree(*given, scratch, samples, nodes, size, gains, verdicts)
        return Nodes(*(array[: size[0]].copy() for array in nodes)), samples, gains, verdicts

    def tree(self, bag: int, number: int) -> tuple[Tree, np.ndarray, np.ndarray]:
        """The tree, each band's gain, and its class for each of `tested` that it never saw."""
        nodes, samples, gains, verdicts = self.grow(bag, number)
        is_leaf = nodes.left < 0
        outcome, table = nodes.majority * is_leaf, np.empty((0, len(self.pixels.class_weights)))
        if len(mixed := np.flatnonzero(outcome < 0)):
            outcome[mixed], table = leaf_outcomes(self._class_totals(nodes, samples, mixed), None)
        right = nodes.left + ~is_leaf
        return Tree(nodes.left, right, nodes.band, nodes.threshold, outcome, table), gains, verdicts

    def _class_totals(self, nodes: Nodes, samples: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        sizes = nodes.stop[leaves] - nodes.start[leaves]
        words = samples[
            np.arange(sizes.sum()) + (nodes.stop[leaves] - sizes.cumsum()).repeat(sizes)
        ]
        totals = np.zeros((len(leaves), len(self.pixels.class_weights)))
        cells = np.arange(len(leaves)).repeat(sizes), words >> CLASS_SHIFT & FIELD
        np.add.at(totals, cells, words & FIELD)
        return totals * self.pixels.class_weights


def _bytes(nodes: Nodes, classes: int) -> int:
    """A leaf of several classes holds a share for every class."""
    mixed = np.count_nonzero((nodes.left < 0) & (nodes.majority < 0))
    return NODE_BYTES * len(nodes.left) + 8 * classes * int(mixed)
