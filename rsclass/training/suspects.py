"""Labelled places that are probably mislabelled."""

from typing import Any

import numpy as np

from rsclass.methods.base import Prediction
from rsclass.methods.learners import fit_learner, load_learner
from rsclass.methods.table import METHODS
from rsclass.samples import Samples, rows_by_class
from rsclass.training.folds import Folds
from rsclass.training.validation import Validation, cross_validate

_LEAST_SHARE = 0.75  # of its pixels, taken for one other class
_LEAST_CLASS_ACCURACY = 0.5  # of the rest of its class; below this, the classes are just confused
# A few pixels are often all wrong by chance, so the model must also be sure of them.
_FEW_PIXELS = 5
_LEAST_CONFIDENCE = 0.95
_JUDGE_CAP = 2000


def judge(samples: Samples, folds: Folds, seed: int) -> Validation:
    """A forest's held-out verdicts. A weak method would blame the labels for its own faults."""

    def trial(learnt: Samples, held: Samples) -> Prediction:
        learnt = learnt.in_proportion(seed, _JUDGE_CAP)
        forest = fit_learner(METHODS["forest"], learnt.values, learnt.classes, {}, seed)
        predictor = load_learner(forest, learnt.values.shape[1], len(learnt.legend))
        return predictor.predict(held.pixels, probabilities=True)

    return cross_validate(samples, [trial], folds, task="Checking the labels")[0]


def suspects(verdicts: Validation) -> list[dict[str, Any]]:
    """The groups, as they were drawn, that look like another class, worst first."""
    assert verdicts.probabilities is not None
    held, hits = verdicts.samples.take(verdicts.rows), verdicts.hits
    legend, confidence = held.legend, verdicts.probabilities.max(axis=0)
    class_sizes, class_hits = np.bincount(held.classes), np.bincount(held.classes, hits)
    _, units = np.unique(held.groups * len(legend) + held.classes, return_inverse=True)
    found = []
    for _, rows in rows_by_class(units):
        label, votes = held.classes[rows[0]], np.bincount(verdicts.predicted[rows])
        rival = int(votes.argmax())
        if rival == label or votes[rival] < _LEAST_SHARE * len(rows):
            continue
        others = class_sizes[label] - len(rows)
        recognised = class_hits[label] - hits[rows].sum() >= _LEAST_CLASS_ACCURACY * others
        if recognised and (
            len(rows) >= _FEW_PIXELS or confidence[rows].mean() >= _LEAST_CONFIDENCE
        ):
            x, y = _central_pixel(held, rows)
            found.append(
                {
                    "group": held.group_names[int(held.groups[rows[0]])],
                    "id": legend[label].id,
                    "name": legend[label].name,
                    "looks_like_id": legend[rival].id,
                    "looks_like": legend[rival].name,
                    "share": float(votes[rival] / len(rows)),
                    "samples": len(rows),
                    "x": x,
                    "y": y,
                    "scene": int(held.scenes[rows[0]]),
                }
            )
    return sorted(found, key=lambda item: (-item["share"], -item["samples"]))


def _central_pixel(samples: Samples, rows: np.ndarray) -> list[float] | list[None]:
    """The one nearest the middle, since the middle itself may lie outside the polygon."""
    if samples.coordinates is None:
        return [None, None]
    points = samples.coordinates[rows]
    return points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()].tolist()
