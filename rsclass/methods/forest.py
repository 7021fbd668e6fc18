"""Random forests, bagging and extremely randomised trees, grown by our own kernel."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.kernels import growing
from rsclass.kernels.growing import CLASS_SHIFT, FIELD, ROW_SHIFT, Growth, Nodes, Scratch
from rsclass.methods.base import Learner
from rsclass.methods.learners import Examples, Scaling
from rsclass.methods.tree_fitting import NODE_BYTES, Tree, join_trees, leaf_outcomes
from rsclass.methods.trials import run_trials

log = logging.getLogger(__name__)

_TREE_BYTES = 1_300_000  # some 55,000 nodes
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
    growth = Growth(tries, depth or pixels, leaf, criterion == "entropy", splits == "random")
    grower = _Grower.of(examples, growth)

    # Where classes overlap, a tree grows with its pixels. The first shows how many it can take.
    bag = wanted = min(most_drawn or pixels, pixels)
    while (size := _bytes(grower.grow(bag, 0)[0], examples.class_count)) > _TREE_BYTES:
        bag = int(0.9 * bag * _TREE_BYTES / size)
    limits.require_within(
        trees * size, limits.MODEL_BYTES, "bytes in the model", "Grow fewer trees."
    )
    if bag < wanted:
        log.info(f"To bound the model's size, each tree learns from {bag:,} of {pixels:,} pixels.")

    grown: list[Tree] = []
    importances = np.zeros(examples.bands)
    votes = np.zeros((len(grower.tested), examples.class_count), np.uint16)
    for start in range(0, trees, _TREES_AT_ONCE):
        numbers = range(start, min(start + _TREES_AT_ONCE, trees))
        for tree, gains, unseen, verdicts in run_trials(
            partial(grower.tree, bag), numbers, "Growing"
        ):
            grown.append(tree)
            importances += gains / (gains.sum() or 1)
            votes[unseen, verdicts] += 1
    findings: dict[str, object] = {"importances": (importances / (importances.sum() or 1)).tolist()}
    # With few trees, some pixels were in every bag.
    if (voted := votes.any(axis=1)).any():
        wrong = votes.argmax(axis=1) != examples.classes[grower.tested]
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

    examples: Examples
    growth: Growth
    values: np.ndarray  # (bands, pixels)
    ranks: np.ndarray  # of each value among its band's distinct `levels`
    levels: np.ndarray
    class_weights: np.ndarray
    chances: np.ndarray | None  # of each pixel in a draw, where they differ
    tested: np.ndarray  # the pixels of the out-of-bag error

    @classmethod
    def of(cls, examples: Examples, growth: Growth) -> "_Grower":
        values = np.ascontiguousarray(examples.values.T, np.float64)
        bands, pixels = values.shape
        shape = bands, 0 if growth.random_splits else pixels
        ranks, levels = np.empty(shape, np.int32), np.empty(shape)
        for band in range(0 if growth.random_splits else bands):
            distinct, ranks[band] = np.unique(values[band], return_inverse=True)
            levels[band, : len(distinct)] = distinct
        # Full trees hardly feel a weight, so where they draw their pixels, the draw takes it.
        weights, chances = np.ones(examples.class_count), examples.weights
        if chances is not None and growth.random_splits:
            weights[examples.classes], chances = chances, None
        elif chances is not None:
            chances = chances / chances.sum()
        tested = np.arange(0, pixels, -(-pixels // _OUT_OF_BAG_PIXELS))
        return cls(examples, growth, values, ranks, levels, weights, chances, tested)

    def grow(self, bag: int, number: int) -> tuple[Nodes, np.ndarray, np.ndarray]:
        """The nodes, their samples as the kernel packs them, and each band's gain."""
        classes, (bands, pixels) = self.examples.classes, self.values.shape
        random = np.random.default_rng([self.examples.seed, number])
        # Extremely randomised trees see every pixel, unless that is too many.
        if self.growth.random_splits and bag == pixels:
            draws = np.ones(pixels, np.int64)
        else:
            draws = np.bincount(random.choice(pixels, bag, p=self.chances), minlength=pixels)
        rows = np.flatnonzero(draws)
        samples = rows << ROW_SHIFT | classes[rows] << CLASS_SHIFT | draws[rows]
        count, class_count = len(rows), len(self.class_weights)
        scratch = Scratch(
            np.empty((2, count), np.int64),
            np.empty(count),
            np.empty(1 << growing.DIGIT_BITS, np.int64),
            np.zeros(class_count),
            np.zeros(class_count),
            np.empty(class_count, np.int64),
            np.arange(bands),
            random.integers(0, 1 << 63, 1, np.uint64),
        )
        kinds = (float if name == "threshold" else np.int32 for name in Nodes._fields)
        nodes = Nodes(*(np.empty(2 * count, kind) for kind in kinds))
        gains, size = np.zeros(bands), np.zeros(1, np.int64)
        data = self.values, self.ranks, self.levels, self.class_weights
        growing.grow_tree(*data, samples, self.growth, scratch, nodes, gains, size)
        return Nodes(*(array[: size[0]].copy() for array in nodes)), samples, gains

    def tree(self, bag: int, number: int) -> tuple[Tree, np.ndarray, np.ndarray, np.ndarray]:
        """The tree, each band's gain, which of `tested` it never saw, and its classes for them."""
        nodes, samples, gains = self.grow(bag, number)
        is_leaf = nodes.left < 0
        outcome = np.where(is_leaf, nodes.majority, 0)
        mixed = np.flatnonzero(outcome < 0)
        outcome[mixed], table = leaf_outcomes(self._class_totals(nodes, samples, mixed), None)
        right = np.where(is_leaf, -1, nodes.left + 1)

        seen = np.zeros(self.values.shape[1], bool)
        seen[samples >> ROW_SHIFT] = True
        unseen = np.flatnonzero(~seen[self.tested])
        leaves = np.empty(len(unseen), np.int64)
        growing.find_leaves(self.values, self.tested[unseen], nodes, leaves)
        verdicts = np.maximum(nodes.majority, ~nodes.majority)[leaves]
        tree = Tree(nodes.left, right, nodes.band, nodes.threshold, outcome, table)
        return tree, gains, unseen, verdicts

    def _class_totals(self, nodes: Nodes, samples: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        sizes = nodes.stop[leaves] - nodes.start[leaves]
        words = samples[
            np.arange(sizes.sum()) + (nodes.stop[leaves] - sizes.cumsum()).repeat(sizes)
        ]
        totals = np.zeros((len(leaves), len(self.class_weights)))
        cells = np.arange(len(leaves)).repeat(sizes), words >> CLASS_SHIFT & FIELD
        np.add.at(totals, cells, words & FIELD)
        return totals * self.class_weights


def _bytes(nodes: Nodes, classes: int) -> int:
    """A leaf of several classes holds a share for every class."""
    mixed = np.count_nonzero((nodes.left < 0) & (nodes.majority < 0))
    return NODE_BYTES * len(nodes.left) + 8 * classes * int(mixed)
