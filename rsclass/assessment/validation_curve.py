"""Learning curves: would more training polygons help?"""

from typing import Any

import numpy as np

from rsclass.assessment.validation import Validation, cross_validate
from rsclass.methods.folds import Estimate, rarest_class
from rsclass.model.fitting import Recipe
from rsclass.samples import Samples

_SHARES = (1 / 8, 1 / 4, 1 / 2)
_WORTH_HAVING = 0.01  # of accuracy, for twice the labels


def learning_curve(
    recipe: Recipe, folds: np.ndarray, full: Validation | None = None
) -> dict[str, Any]:
    """Validate on the same folds with a share of each class's groups, drawn twice."""
    samples, count = recipe.training.samples, folds.max() + 1
    full = full or cross_validate([recipe], folds)[0]
    usable = [
        np.array(
            [
                _draw(samples, folds != fold, share, end, [recipe.seed, fold])
                for fold in range(count)
            ]
        )
        for share in _SHARES
        for end in (1, -1)
    ]
    runs = cross_validate([recipe] * len(usable), folds, usable=usable, task="Learning curve")
    steps = [
        (np.concatenate(usable[at : at + 2]), (runs[at].hits + runs[at + 1].hits) / 2)
        for at in range(0, len(runs), 2)
    ]
    steps.append((folds != np.arange(count)[:, None], full.hits))

    # Shares that come to the same number of groups make one point.
    by_groups = {
        float(np.mean([len(np.unique(samples.groups[mask])) for mask in masks])): (masks, hits)
        for masks, hits in steps
    }
    points = [
        {
            "groups": groups,
            "samples": float(masks.sum(axis=1).mean()),
            "accuracy": (accuracy := full.estimate(hits)).mean,
            "accuracy_ci95": accuracy.margin(),
        }
        for groups, (masks, hits) in by_groups.items()
    ]
    scores = [hits for _, hits in by_groups.values()]
    gain = full.estimate(scores[-1] - scores[-2]) if len(scores) > 1 else None
    verdict, advice = _verdict(gain, full.accuracy)
    return {"points": points, "verdict": verdict, "advice": advice}


def _draw(
    samples: Samples, offered: np.ndarray, share: float, end: int, seed: list[int]
) -> np.ndarray:
    """Whole groups from one end of a shuffle, and at least one for each class."""
    rows = np.flatnonzero(offered)
    _, groups = np.unique(samples.groups[rows], return_inverse=True)
    classes = samples.classes[rows]
    owners = rarest_class(classes, groups)
    tickets = end * np.random.default_rng(seed).random(len(owners))
    kept = np.zeros(len(owners), bool)
    for position in range(len(samples.legend)):
        own = np.flatnonzero(owners == position)
        if not len(own):  # it only shares blocks with rarer classes
            own = np.unique(groups[classes == position])
        kept[own[np.argsort(tickets[own])[: int(np.ceil(share * len(own)))]]] = True
    drawn = np.zeros(len(samples), bool)
    drawn[rows] = kept[groups]
    return drawn


def _verdict(gain: Estimate | None, accuracy: Estimate) -> tuple[str, str]:
    if gain is None:
        return "unclear", "There are too few places for a learning curve. Label more of each class."
    margin = gain.margin(0.8)  # each side is a one-sided 90% bound
    change = (
        f"going from half of the labelled places to all changed accuracy by "
        f"{100 * gain.mean:+.1f} points"
    )
    if gain.mean > max(margin, _WORTH_HAVING / 2) and accuracy.mean < 1 - _WORTH_HAVING / 2:
        return "helps", f"More samples would probably help: {change}. Label new places."
    if gain.mean + margin < _WORTH_HAVING or accuracy.mean > 1 - _WORTH_HAVING:
        remedy = " Try other bands, features or methods." * (accuracy.mean < 0.95)
        return "level", f"More samples of the same kind would help little: {change}.{remedy}"
    return "unclear", (
        f"It is not clear whether more samples would help: {change}, give or take "
        f"{100 * margin:.1f}. More places would at least make the score more certain."
    )
