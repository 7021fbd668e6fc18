"""Applying tree ensembles. `tree_fitting` makes them.

Trees lie end to end in arrays of nodes, parents first. A pixel goes left where
pixel[band] <= threshold. A leaf has left = -1, and its outcome is a whole vote for that class, or
else (outcome - classes) is a row of the tree's own part of `values`. A row scores every class,
or with `targets` only the tree's one class.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from rsclass.kernels.trees import (
    BATCH,
    FIRST_OUTCOME_SLOT,
    Cells,
    Forest,
    Scratch,
    add_up_trees,
    plan_steps,
)
from rsclass.methods.base import Learner, Prediction, padded, require, score_rows, softmax
from rsclass.methods.ordering import SpectralOrder
from rsclass.samples import rows_by_class

_MOST_OUTCOMES = _MOST_VOTES = 0xFFFF
_MOST_THRESHOLDS = 1 << 24
_SHARED_THRESHOLDS = 127
_CELLS_PER_THRESHOLD = 8
# Sorting a band of the pixels takes as long as it saves on this many inner nodes.
_STEPS_WORTH_A_BAND, _FEWEST_TO_SORT = 1500, 8 * BATCH


@dataclass(frozen=True)
class Trees:
    forest: Forest
    _floors: dict[np.dtype, np.ndarray] = field(default_factory=dict)

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        bands, count = pixels.shape
        is_worth_sorting = len(self.forest.steps) >= _STEPS_WORTH_A_BAND * bands
        if self.forest.boosted or not is_worth_sorting or count < _FEWEST_TO_SORT:
            # Unlike pixels reach most nodes, and looking for the others would cost more.
            plain = self.forest._replace(subtree_steps=np.empty(0, np.uint32))
            return self._predict(plain, pixels, probabilities)
        order = SpectralOrder.of(pixels)
        found = self._predict(self.forest, order.sorted(pixels), probabilities)
        shares = found.probabilities
        return Prediction(
            order.restored(found.winners), None if shares is None else order.restored(shares)
        )

    def _predict(self, forest: Forest, pixels: np.ndarray, probabilities: bool) -> Prediction:
        count, dtype = pixels.shape[1], pixels.dtype
        if dtype not in self._floors:
            self._floors[dtype] = _floors(forest.thresholds, dtype)
        winners = np.empty(padded(count), np.uint16)
        scores = score_rows(forest.classes, count) if probabilities else None
        scratch = Scratch.of(forest, dtype)
        add_up_trees(pixels, forest, self._floors[dtype], scratch, winners, scores)
        if scores is None:
            return Prediction(winners[:count])
        if forest.boosted:
            return Prediction(winners[:count], softmax(scores)[:, :count])
        scores = scores[:, :count]
        scores /= scores.sum(axis=0)
        return Prediction(winners[:count], scores)


def load(learner: Learner, bands: int, classes: int) -> Trees:
    boosted = "targets" in learner.arrays
    starts = learner.array("starts", np.int32, None)
    left = learner.array("left", np.int32, None)
    right, band, outcome = (
        learner.array(name, np.int32, len(left)) for name in ("right", "band", "outcome")
    )
    threshold = learner.array("threshold", np.float64, len(left))
    value_starts = learner.array("value_starts", np.int32, len(starts))
    values = learner.array("values", np.float64, None, 1 if boosted else classes)
    _check_shape(starts, left, right)
    require(band.min() >= 0 and band.max() < bands, "a tree tests a band that it lacks")

    sizes, table_sizes = np.diff(starts), np.diff(value_starts)
    require(
        value_starts[0] == 0 and value_starts[-1] == len(values), "its leaf values are cut short"
    )
    require(0 <= table_sizes.min() <= table_sizes.max() <= _MOST_OUTCOMES, "a tree is too large")
    leaf = left < 0
    known = (outcome >= classes * boosted) & (outcome < classes + table_sizes.repeat(sizes))
    require(known[leaf].all(), "a leaf has no outcome")
    voting = np.logical_or.reduceat(leaf & (outcome < classes), starts[:-1])
    require(voting.sum() <= _MOST_VOTES, "it has too many trees")
    require((np.abs(values) < 1e100).all(), "a leaf's value is absurd")
    if boosted:
        targets = learner.array("targets", np.int32, len(sizes))
        require(targets.min() >= 0 and targets.max() < classes, "a tree scores an unknown class")
    else:
        require((values >= 0).all() and values.any(axis=1).all(), "a leaf has no votes")
        targets = np.full(len(sizes), -1)
        values = np.pad(values, ((0, 0), (0, -classes % 8)))

    thresholds, band_starts, tests = _number_thresholds(band, threshold, ~leaf, bands)
    require(len(thresholds) <= _MOST_THRESHOLDS, "it has too many distinct thresholds")
    step_starts = np.cumsum([0, *np.maximum(sizes // 2, 1)])
    steps, subtree_steps = (np.empty(step_starts[-1], kind) for kind in (np.int64, np.uint32))
    scratch = np.empty(len(left), np.int32), np.empty(FIRST_OUTCOME_SLOT, np.int32)
    plan_steps(starts, left, right, tests, outcome, *scratch, steps, subtree_steps)
    trees = np.column_stack(
        [step_starts[:-1], step_starts[1:], value_starts[:-1], value_starts[1:], voting, targets]
    ).astype(np.int64)
    cells = _cells(np.split(thresholds, band_starts[1:-1]))
    tests_and_steps = thresholds, band_starts, cells, steps, subtree_steps
    return Trees(Forest(classes, boosted, *tests_and_steps, trees, values))


def with_shared_thresholds(learner: Learner) -> Learner:
    """Move each threshold to the nearest of a few for its band, which halves the time to classify.

    It suits random splits, whose exact places mean nothing.
    """
    threshold, band = learner.arrays["threshold"].copy(), learner.arrays["band"]
    inner = np.flatnonzero(learner.arrays["left"] >= 0)
    for _, rows in rows_by_class(band[inner]):
        if len(nodes := inner[rows]) > _SHARED_THRESHOLDS:
            shared = np.quantile(threshold[nodes], np.linspace(0, 1, _SHARED_THRESHOLDS))
            nearest = np.searchsorted((shared[1:] + shared[:-1]) / 2, threshold[nodes])
            threshold[nodes] = shared[nearest]
    return replace(learner, arrays={**learner.arrays, "threshold": threshold})


def _check_shape(starts: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Every node but a root has one parent, earlier in its own tree."""
    sizes = starts[1:].astype(np.int64) - starts[:-1]
    require(len(sizes) and starts[0] == 0 and starts[-1] == len(left), "its trees are cut short")
    require(sizes.min() > 0, "a tree is empty")
    inner = np.flatnonzero(left >= 0)
    children = np.array([left[inner], right[inner]])
    inside = (children > inner) & (children < starts[1:].repeat(sizes)[inner])
    require(inside.all(), "a tree's node points outside it")
    parents = np.bincount(np.append(children, starts[:-1]), minlength=len(left))
    require((parents == 1).all(), "a tree's nodes are tangled")


def _number_thresholds(
    band: np.ndarray, threshold: np.ndarray, inner: np.ndarray, bands: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct thresholds, where each band's start, and each node's number among them."""
    nodes = np.flatnonzero(inner)
    nodes = nodes[np.argsort(band[nodes].astype(np.uint16), kind="stable")]
    tests = np.zeros(len(band), np.int32)
    parts: list[np.ndarray] = []
    starts = [0]
    for of_band in np.split(nodes, np.cumsum(np.bincount(band[nodes], minlength=bands))[:-1]):
        distinct, numbers = np.unique(threshold[of_band], return_inverse=True)
        tests[of_band] = starts[-1] + numbers
        # The first band always has a test, for trees that are one leaf.
        parts.append(np.append(distinct, np.inf) if len(of_band) or not parts else distinct)
        starts.append(starts[-1] + len(parts[-1]))
    return np.concatenate(parts), np.array(starts, np.int64), tests


def _floors(thresholds: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The largest value of the type at or below each threshold, or else its least."""
    if dtype.kind != "f":
        return np.floor(thresholds.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)).astype(dtype)
    least, most = np.finfo(dtype).min, np.finfo(dtype).max
    nearest = thresholds.clip(least, most).astype(dtype)
    return np.nextafter(nearest, least, out=nearest, where=nearest > thresholds)


def _cells(bands: list[np.ndarray]) -> Cells:
    """From each band's thresholds. Rounding keeps their order, so one in an earlier cell than a
    value is below it."""
    scaling, firsts, lengths = [], [], []
    for thresholds in bands:
        finite, count = thresholds[:-1], _CELLS_PER_THRESHOLD * len(thresholds) + 1
        low, high = finite[[0, -1]].clip(-1e30, 1e30) if len(finite) else (0.0, 0.0)
        scaling.append((low, (count - 1) / max(high - low, 1e-30)))
        with np.errstate(over="ignore"):
            cells = ((finite - low) * scaling[-1][1]).clip(0, count - 1).astype(np.int64)
        sizes = np.bincount(cells, minlength=count)
        lengths.append(sizes.max() + 1)
        firsts.append(np.minimum(sizes.cumsum() - sizes, len(finite) - sizes.max()))
    starts = np.cumsum([0, *map(len, firsts)], dtype=np.int64)
    return Cells(
        np.array(scaling), starts, np.concatenate(firsts).astype(np.uint32), np.array(lengths)
    )
