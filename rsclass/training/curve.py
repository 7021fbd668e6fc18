"""Learning curves: would more training polygons help?"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rsclass.errors import RsclassError
from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.folds import rarest_class
from rsclass.training.prediction import model_trial
from rsclass.training.spec import ModelSpec
from rsclass.training.validation import ClusteredMean, Validation, cross_validate

_SHARES = (1 / 8, 1 / 4, 1 / 2)
_WORTH_HAVING = 0.01  # of accuracy, for twice the labels


def learning_curve(
    full: Validation, fit: Callable[[Samples], Model], spec: ModelSpec
) -> dict[str, Any]:
    """Validate on the same folds with a share of each class's groups, drawn twice."""
    folds, seed = full.folds, spec.seed
    samples = replace(full.samples, groups=folds.groups)

    def fit_part(share: float, end: int, learnt: Samples) -> Model:
        return fit(learnt.take(_draw(learnt, share, end, seed)))

    points: dict[float, tuple[float, np.ndarray]] = {}  # shares of the same size make one point
    for share in (*_SHARES, 1):
        trials = [model_trial(partial(fit_part, share, end), spec.origin) for end in (1, -1)]
        try:
            runs = [full]
            if share < 1:
                runs = cross_validate(samples, trials, folds, "Learning curve", full.level)
        except RsclassError:
            continue  # too few pixels for the method
        parts = (samples.take(folds.numbers != fold) for fold in range(len(folds)))
        drawn = [part.groups[_draw(part, share, end, seed)] for part in parts for end in (1, -1)]
        groups, pixels = np.mean([(len(np.unique(each)), len(each)) for each in drawn], axis=0)
        points[float(groups)] = float(pixels), np.mean([run.hits for run in runs], axis=0)

    scores = [hits for _, hits in points.values()]
    gain = full.estimate(scores[-1] - scores[-2]) if len(scores) > 1 else None
    verdict, advice = _verdict(gain, full.accuracy)
    rows = [
        {
            "groups": groups,
            "samples": pixels,
            "accuracy": (accuracy := full.estimate(hits)).mean,
            "accuracy_ci95": accuracy.margin(),
        }
        for groups, (pixels, hits) in points.items()
    ]
    return {"points": rows, "verdict": verdict, "advice": advice}


def _draw(samples: Samples, share: float, end: int, seed: int) -> np.ndarray:
    """Whole groups from one end of a shuffle, and at least one for each class."""
    _, groups = np.unique(samples.groups, return_inverse=True)
    rarest = rarest_class(samples.classes, groups)
    priorities = end * np.random.default_rng(seed).random(len(rarest))
    kept = np.zeros(len(rarest), bool)
    for position in range(len(samples.legend)):
        offered = np.flatnonzero(rarest == position)
        if not len(offered):  # it only shares blocks with rarer classes
            offered = np.unique(groups[samples.classes == position])
        kept[offered[np.argsort(priorities[offered])[: math.ceil(share * len(offered))]]] = True
    return kept[groups]


def _verdict(gain: ClusteredMean | None, accuracy: ClusteredMean) -> tuple[str, str]:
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
        remedy = " Try other bands, features or methods." if accuracy.mean < 0.95 else ""
        return "level", f"More samples of the same kind would help little: {change}.{remedy}"
    return "unclear", (
        f"It is not clear whether more samples would help: {change}, give or take "
        f"{100 * margin:.1f}. More places would at least make the score more certain."
    )
