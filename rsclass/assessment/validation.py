"""Cross-validation that holds out whole groups of pixels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.errors import listed
from rsclass.methods.folds import ALWAYS_TRAINS, Estimate, deal_folds
from rsclass.methods.trials import run_trials
from rsclass.model.fitting import Recipe
from rsclass.model.planning import build_chain, has_probabilities
from rsclass.samples import Samples

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Validation:
    """What became of each sample while its fold was held out."""

    samples: Samples
    class_weights: np.ndarray  # see `TrainingSet`
    rows: np.ndarray  # of the samples that were held out; the arrays below follow it
    folds: np.ndarray
    predicted: np.ndarray  # positions in the legend, whose length means unclassified
    confidence: np.ndarray  # in the class predicted; NaN where the method has none

    @property
    def classes(self) -> np.ndarray:
        return self.samples.classes[self.rows]

    @property
    def groups(self) -> np.ndarray:
        return self.samples.groups[self.rows]

    @property
    def hits(self) -> np.ndarray:
        return (self.predicted == self.classes).astype(float)

    @property
    def weights(self) -> np.ndarray:
        return self.class_weights[self.classes]

    @property
    def accuracy(self) -> Estimate:
        return self.estimate(self.hits)

    def estimate(self, scores: np.ndarray) -> Estimate:
        """The mean of the samples' scores over the labelled pixels that they stand for."""
        return Estimate.of(scores, self.groups, self.weights)

    @property
    def matrix(self) -> np.ndarray:
        """Rows are predictions, with unclassified last; columns are labels."""
        size = len(self.samples.legend)
        cells = self.predicted.astype(np.int64) * size + self.classes
        return np.bincount(cells, minlength=(size + 1) * size).reshape(size + 1, size)

    def to_json(self) -> dict[str, Any]:
        matrix, legend = self.matrix, self.samples.legend
        weighted = matrix * self.class_weights
        classes = [
            {
                "id": item.id,
                "name": item.name,
                "samples": int(labelled := matrix[:, position].sum()),
                "groups": len(np.unique(self.samples.groups[self.samples.classes == position])),
                "users_accuracy": _share(
                    weighted[position, position], weighted[position].sum() if labelled else 0
                ),
                "producers_accuracy": _share(matrix[position, position], labelled),
            }
            for position, item in enumerate(legend)
        ]
        return {
            "folds": len(np.unique(self.folds)),
            "groups": self.accuracy.groups,
            "samples": len(self.rows),
            "overall_accuracy": self.accuracy.mean,
            "overall_accuracy_ci95": self.accuracy.margin(),
            "matrix": matrix[:-1].tolist(),
            "unclassified": matrix[-1].tolist(),
            "classes": classes,
        }


def make_folds(samples: Samples, count: int, seed: int) -> np.ndarray:
    """`deal_folds`, with a word on what could not be done as asked."""
    folds = deal_folds(samples.classes, samples.groups, count, seed)
    if folds.max() + 1 < count:
        log.info(f"There are only enough polygons or blocks for {folds.max() + 1} folds.")
    warn_unvalidated(samples, folds)
    return folds


def warn_unvalidated(samples: Samples, folds: np.ndarray) -> None:
    kept, held = samples.classes[folds == ALWAYS_TRAINS], samples.classes[folds != ALWAYS_TRAINS]
    if len(lopsided := np.intersect1d(kept, held)):
        noun, verb = ("Classes", "each lie") if len(lopsided) > 1 else ("Class", "lies")
        log.warning(
            f"{noun} {listed(samples.legend[position] for position in lopsided)} {verb} almost "
            "wholly in one place, which is never held out, so the score counts only the rest. "
            "--cv-block cuts large polygons."
        )
    if len(missing := np.setdiff1d(kept, held)):
        noun, subject = ("Classes", "each") if len(missing) > 1 else ("Class", "it")
        log.warning(
            f"{noun} {listed(samples.legend[position] for position in missing)} cannot be "
            f"validated: {subject} lies in too few polygons or blocks to hold one out, and so is "
            "learnt but left out of the score. Label more places."
        )


def cross_validate(
    recipes: Sequence[Recipe],
    folds: np.ndarray,
    *,
    usable: Sequence[np.ndarray] | None = None,
    task: str = "Cross-validating",
) -> list[Validation]:
    """Each recipe on the same folds. `usable` gives each recipe, as (folds, samples), the samples
    that it may learn from."""
    training, count = recipes[0].training, folds.max() + 1
    samples, weights = training.samples, training.class_weights
    held = [np.flatnonzero(folds == fold) for fold in range(count)]

    def trial(job: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        which, fold = job
        learnt = (folds != fold) & (True if usable is None else usable[which][fold])
        model = recipes[which].on(np.flatnonzero(learnt)).fit()
        pixels = np.ascontiguousarray(samples.values[held[fold]].T)
        decision = build_chain(model).decide(pixels, probabilities=has_probabilities(model))
        unknown = np.full(len(held[fold]), np.nan)
        return decision.classes, unknown if decision.confidence is None else decision.confidence

    jobs = [(which, fold) for which in range(len(recipes)) for fold in range(count)]
    results, rows = run_trials(trial, jobs, task), np.concatenate(held)
    validations = []
    for start in range(0, len(jobs), count):
        predicted, confidence = map(
            np.concatenate, zip(*results[start : start + count], strict=True)
        )
        validations.append(Validation(samples, weights, rows, folds[rows], predicted, confidence))
    return validations


def best_of(validations: Sequence[Validation]) -> tuple[int, Validation]:
    """The most accurate (the first, in a tie), and the validation of choosing in that way.

    The winner's own score is flattered by the choice, so each fold is scored with the winner
    of the other folds.
    """
    first = validations[0]
    hits = np.array([np.bincount(first.folds, item.hits * item.weights) for item in validations])
    totals = hits.sum(axis=1, keepdims=True)
    winners = (totals - hits).argmax(axis=0)[first.folds], np.arange(len(first.rows))
    predicted = np.array([item.predicted for item in validations])[winners]
    confidence = np.array([item.confidence for item in validations])[winners]
    return int(totals.argmax()), replace(first, predicted=predicted, confidence=confidence)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
