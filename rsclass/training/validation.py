"""Cross-validation, with scores whose uncertainty counts groups and not pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rsclass.legend import Legend
from rsclass.methods.base import Prediction
from rsclass.methods.trials import run_trials
from rsclass.samples import Samples
from rsclass.training.folds import ALWAYS_TRAINS, Folds

# Learns from the first samples, and classifies the second.
Trial = Callable[[Samples, Samples], Prediction]


@dataclass(frozen=True)
class ClusteredMean:
    mean: float
    error: float  # the standard error
    groups: int

    @classmethod
    def of(
        cls, scores: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
    ) -> "ClusteredMean":
        """The mean of the pixels' scores, as a ratio over sampled clusters."""
        weights = np.ones(len(scores)) if weights is None else weights
        mean = np.average(scores, weights=weights)
        _, groups = np.unique(groups, return_inverse=True)
        residuals = np.bincount(groups, weights * (scores - mean)) / weights.sum()
        count = len(residuals)
        variance = np.square(residuals).sum() * count / max(count - 1, 1)
        return cls(float(mean), float(np.sqrt(variance)), count)

    def margin(self, confidence: float = 0.95) -> float:
        """Half the width of the interval."""
        return _t_bound(max(self.groups - 1, 1), confidence) * self.error


def _t_bound(freedom: int, confidence: float) -> float:
    """Of Student's t, to six digits. Importing SciPy's would add a third to a plain `train`.

    The angle whose tangent is t / sqrt(freedom) has the density cos ** (freedom - 1).
    """
    edges = np.linspace(0, min(np.pi / 2, 8 / np.sqrt(freedom)), 20_001)
    areas = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1)))
    return float(np.sqrt(freedom) * np.tan(np.interp(confidence * areas[-1], areas, edges)))


@dataclass(frozen=True)
class Validation:
    """What became of each sample while its fold was held out."""

    samples: Samples
    folds: Folds
    rows: np.ndarray  # of the samples that were held out; the arrays below follow it
    predicted: np.ndarray  # positions in the legend, whose length means unclassified
    probabilities: np.ndarray | None = None  # (classes, rows), where the trial gave them
    level: int | None = None  # of the class scheme, if the trial gave coarser classes

    @cached_property
    def _classes(self) -> tuple[Legend, np.ndarray]:
        legend = self.samples.legend
        if self.level is None:
            return legend, self.samples.classes
        legend, parents = legend.at_level(self.level)
        return legend, np.array(parents)[self.samples.classes]

    @property
    def classes(self) -> np.ndarray:
        return self._classes[1][self.rows]

    @property
    def groups(self) -> np.ndarray:
        return self.folds.groups[self.rows]

    @property
    def hits(self) -> np.ndarray:
        return (self.predicted == self.classes).astype(float)

    @property
    def weights(self) -> np.ndarray:
        return self.samples.class_weights[self.samples.classes[self.rows]]

    @cached_property
    def accuracy(self) -> ClusteredMean:
        return self.estimate(self.hits)

    def estimate(self, scores: np.ndarray) -> ClusteredMean:
        """The mean of the samples' scores over the labelled pixels that they stand for."""
        return ClusteredMean.of(scores, self.groups, self.weights)

    def to_json(self) -> dict[str, Any]:
        samples, (legend, labels) = self.samples, self._classes
        # Rows are predictions, with unclassified last; columns are labels.
        matrix, weighted = np.zeros((2, len(legend) + 1, len(legend)))
        np.add.at(matrix, (self.predicted, self.classes), 1)
        np.add.at(weighted, (self.predicted, self.classes), self.weights)
        matrix, tested = matrix.astype(int), matrix.sum(axis=0)
        pixels = np.bincount(labels, samples.class_weights[samples.classes])
        classes = [
            {
                "id": item.id,
                "name": item.name,
                "colour": item.colour,
                "pixels": round(pixels[at]),
                "samples": int(tested[at]),
                "groups": len(np.unique(self.folds.groups[labels == at])),
                "users_accuracy": _share(weighted[at, at], tested[at] and weighted[at].sum()),
                "producers_accuracy": _share(weighted[at, at], weighted[:, at].sum()),
            }
            for at, item in enumerate(legend)
        ]
        unit = "single samples" if self.accuracy.groups == len(self.rows) else samples.unit
        return {
            "held_out": unit if self.folds.block is None else "blocks",
            "block": self.folds.block,
            "folds": len(self.folds),
            "groups": self.accuracy.groups,
            "samples": len(self.rows),
            "capped": bool(samples.class_weights.max() > 1),
            "labelled_pixels": round(pixels.sum()),
            "overall_accuracy": self.accuracy.mean,
            "overall_accuracy_ci95": self.accuracy.margin(),
            "matrix": matrix[:-1].tolist(),
            "unclassified": matrix[-1].tolist(),
            "classes": classes,
        }


def cross_validate(
    samples: Samples,
    trials: Sequence[Trial],
    folds: Folds,
    task: str = "Cross-validating",
    level: int | None = None,
) -> list[Validation]:
    """Each trial on the same folds."""

    def run(job: tuple[Trial, int]) -> Prediction:
        trial, fold = job
        held = folds.numbers == fold
        return trial(samples.take(~held), samples.take(held))

    count = len(folds)
    results = run_trials(run, [(trial, fold) for trial in trials for fold in range(count)], task)
    rows = np.argsort(folds.numbers, kind="stable")[np.sum(folds.numbers == ALWAYS_TRAINS) :]

    def joined(parts: list[Prediction]) -> Validation:
        scores = [part.probabilities for part in parts if part.probabilities is not None]
        winners = np.concatenate([part.winners for part in parts])
        probabilities = np.hstack(scores) if scores else None
        return Validation(samples, folds, rows, winners, probabilities, level)

    return [joined(results[at : at + count]) for at in range(0, len(results), count)]


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
