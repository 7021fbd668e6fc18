"""Fit trees with scikit-learn or LightGBM, and export them in the layout of `trees`."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass import limits, settings
from rsclass.errors import OptionError
from rsclass.methods.base import Learner
from rsclass.methods.learners import Examples, Scaling

log = logging.getLogger(__name__)

NODE_BYTES = 24
TREE_BYTES = 1_300_000  # some 55,000 nodes, each of which takes time at every pixel
_BOOSTED_DEPTH = 8


@dataclass(frozen=True)
class Tree:
    left: np.ndarray
    right: np.ndarray
    band: np.ndarray
    threshold: np.ndarray
    outcome: np.ndarray
    values: np.ndarray


def fit_tree(examples: Examples, *, depth: int | None, leaf: int, criterion: str) -> Learner:
    tree = _bounded_tree(examples, depth, criterion=criterion, min_samples_leaf=leaf)
    learner = _fit(tree, examples)
    if (leaves := tree.get_n_leaves()) == tree.max_leaf_nodes:
        log.info(f"To bound the model's size, the tree stops at its {leaves:,} most useful leaves.")
    return learner


def fit_adaboost(examples: Examples, *, rounds: int, depth: int | None, rate: float) -> Learner:
    from sklearn.ensemble import AdaBoostClassifier

    # A tree with no errors ends the boosting, so with few pixels the trees must be shallower.
    for levels in [depth] if depth else range(_BOOSTED_DEPTH, 0, -1):
        booster = AdaBoostClassifier(
            _bounded_tree(examples, levels),
            n_estimators=rounds,
            learning_rate=rate,
            random_state=examples.seed,
        )
        learner = _fit(booster, examples)
        if booster.estimator_errors_.all():
            break
    return learner


def fit_boost(
    examples: Examples, *, rounds: int, leaves: int, leaf: int | None, rate: float
) -> Learner:
    try:
        import lightgbm
    except OSError as error:
        raise OptionError(
            "boost needs the OpenMP library, which LightGBM cannot load. Install it: on macOS with "
            "brew install libomp, and on Debian or Ubuntu with apt install libgomp1."
        ) from error

    classes = examples.class_count
    # A leaf of 20 could never hold a class of 8 points by itself.
    leaf = leaf or int(np.clip(np.bincount(examples.classes).min() // 2, 1, 20))
    trees = rounds * (1 if classes == 2 else classes)
    size = trees * min(leaves, len(examples.classes) // leaf) * (2 * NODE_BYTES + 8)
    limits.require_within(size, limits.MODEL_BYTES, "bytes in the model", "Use fewer rounds.")
    options = {
        "objective": "binary" if classes == 2 else "multiclass",
        "num_class": 1 if classes == 2 else classes,
        "num_leaves": leaves,
        "min_data_in_leaf": leaf,
        "min_data_in_bin": 3 if len(examples.classes) > 500 else 1,
        "learning_rate": rate,
        # Without a cap, a rare class's first steps are huge, and boosting can diverge.
        "max_delta_step": 10,
        "seed": examples.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": _boosting_threads(examples.bands),
        "verbosity": -1,
    }
    pixels = lightgbm.Dataset(examples.values, examples.classes, weight=examples.weights)
    booster = lightgbm.train(options, pixels, rounds, keep_training_booster=True)
    gains = booster.feature_importance("gain")
    findings = {"importances": (gains / (gains.sum() or 1)).tolist()}
    return replace(export_boosted(booster, Scaling.none(examples.bands)), findings=findings)


def export_trees(estimator: Any, scaling: Scaling) -> Learner:
    """From a scikit-learn tree, forest, bagging or AdaBoost that was fitted after `scaling`."""
    members = getattr(estimator, "estimators_", [estimator])
    classes = len(estimator.classes_)
    weights = getattr(estimator, "estimator_weights_", None)
    bands = getattr(estimator, "estimators_features_", None)
    trees = []
    for index, member in enumerate(members):
        nodes = member.tree_
        leaf = nodes.children_left < 0
        shares = np.zeros((np.count_nonzero(leaf), classes))
        seen = slice(None) if len(member.classes_) == classes else member.classes_.astype(int)
        shares[:, seen] = nodes.value[leaf, 0]
        outcome = np.zeros(nodes.node_count, np.int32)
        outcome[leaf], values = leaf_outcomes(shares, None if weights is None else weights[index])
        band = np.maximum(nodes.feature, 0)
        band = band if bands is None else bands[index][band]
        threshold = _for_doubles(nodes.threshold)
        trees.append(
            Tree(nodes.children_left, nodes.children_right, band, threshold, outcome, values)
        )
    return Learner("trees", join_trees(trees, scaling))


def export_boosted(booster: Any, scaling: Scaling) -> Learner:
    """From a LightGBM booster with numerical splits."""
    per_round = booster.num_model_per_iteration()
    # The text has the same digits as `dump_model`, and takes a tenth of the time.
    texts = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")[1:]
    trees = [_boosted_tree(text, max(per_round, 2)) for text in texts]
    # With two classes there is one tree a round, for the log-odds of the second.
    targets = np.arange(len(trees), dtype=np.int32) % per_round + (per_round == 1)
    return Learner("trees", {**join_trees(trees, scaling), "targets": targets})


def _boosting_threads(bands: int) -> int:
    """They share out bands. Threads that spin while they wait all but stop on a busy machine."""
    if os.environ.get("OMP_WAIT_POLICY", "").lower() != "passive":
        return 1
    return min(max(bands // 64, 1), settings.current().workers)


def _bounded_tree(examples: Examples, depth: int | None, **options: Any) -> Any:
    """Where classes overlap, a tree grows with its pixels, unless its leaves are limited."""
    from sklearn.tree import DecisionTreeClassifier

    most = TREE_BYTES // (2 * NODE_BYTES)
    is_small = len(examples.classes) <= most or (depth and depth < most.bit_length())
    return DecisionTreeClassifier(
        max_depth=depth,
        max_leaf_nodes=None if is_small else most,
        random_state=examples.seed,
        **options,
    )


def _fit(estimator: Any, examples: Examples) -> Learner:
    # scikit-learn takes values within 1e-7 for equal. Powers of two lift tiny units, exactly.
    span = np.ptp(examples.values, axis=0)
    unit = np.where((span > 0) & (span < 0.01), np.ldexp(1.0, np.frexp(span)[1]), 1)
    scaling = Scaling(np.zeros(examples.bands), unit)
    estimator.fit(scaling(examples.values), examples.classes, sample_weight=examples.weights)
    importances = np.nan_to_num(estimator.feature_importances_).tolist()
    return replace(export_trees(estimator, scaling), findings={"importances": importances})


def leaf_outcomes(shares: np.ndarray, weight: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's outcome, and the table of those that are not one whole vote."""
    classes, best = shares.shape[1], shares.argmax(axis=1)
    if weight is not None:
        chosen, rows = np.unique(best, return_inverse=True)
        return classes + rows, (chosen[:, None] == np.arange(classes)) * weight
    mixed = np.count_nonzero(shares, axis=1) > 1
    values, rows = np.unique(shares[mixed], axis=0, return_inverse=True)
    best[mixed] = classes + rows.ravel()
    return best, values / values.sum(axis=1, keepdims=True)


def _for_doubles(threshold: np.ndarray) -> np.ndarray:
    """The largest doubles that pass scikit-learn's test, float32(x) <= threshold."""
    # Infinite thresholds set missing values apart, and no pixel here is missing.
    threshold = threshold.clip(-1e38, 1e38)
    below = threshold.astype(np.float32)
    below = np.where(below > threshold, np.nextafter(below, -np.inf), below)
    halfway = (below.astype(np.float64) + np.nextafter(below, np.inf)) / 2
    return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))


def _boosted_tree(text: str, classes: int) -> Tree:
    """LightGBM numbers inner nodes from 0, parents first, and leaves from -1 downwards."""
    fields = dict(line.split("=") for line in text.splitlines() if "=" in line)
    names = "left_child", "right_child", "split_feature", "threshold", "leaf_value"
    left, right, band, threshold, values = (np.array(fields[n].split(), float) for n in names)
    inner, leaves = len(band), np.zeros(len(values))
    left, right = (
        np.append(np.where(side < 0, inner - 1 - side, side), leaves - 1) for side in (left, right)
    )
    return Tree(
        left.astype(int),
        right.astype(int),
        np.append(band, leaves).astype(int),
        np.append(threshold.clip(-1e300, 1e300), leaves),
        np.append(np.zeros(inner, int), classes + np.arange(len(values))),
        values[:, None],
    )


def join_trees(trees: Sequence[Tree], scaling: Scaling) -> dict[str, np.ndarray]:
    starts = np.cumsum([0, *(len(tree.left) for tree in trees)])
    arrays = {name: np.concatenate([vars(tree)[name] for tree in trees]) for name in vars(trees[0])}
    inner, shift = arrays["left"] >= 0, starts[:-1].repeat(np.diff(starts))
    for side in ("left", "right"):
        arrays[side] = np.where(inner, arrays[side] + shift, -1)
    band = arrays["band"]
    arrays["threshold"] = inner * (
        arrays["threshold"] * scaling.deviation[band] + scaling.mean[band]
    )
    arrays |= {"starts": starts, "value_starts": np.cumsum([0, *(len(t.values) for t in trees)])}
    return {name: a if a.dtype.kind == "f" else a.astype(np.int32) for name, a in arrays.items()}
