"""Maximum likelihood with Student's t distributions in place of Gaussians.

A few polygons never show all of a class. Heavy tails let a varied class claim what lies far from
every class, and keep the probabilities modest there, so that a vote can overrule them.
"""

from dataclasses import dataclass

import numpy as np

from rsclass.kernels import aligned
from rsclass.kernels.batches import best_rows
from rsclass.kernels.student import Densities, score_densities
from rsclass.methods.base import Learner, Prediction, padded, require, score_rows, softmax
from rsclass.methods.learners import Examples
from rsclass.methods.projection import class_scatter, shrunk
from rsclass.samples import rows_by_class

_POOLED_SHRINKAGE = 0.02
# Passes of EM that discount a polygon's stray pixels, as a t of this many degrees of freedom does.
_PASSES, _FITTING_FREEDOM = 3, 4


@dataclass(frozen=True)
class Student:
    densities: Densities

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        bands, count = pixels.shape
        winners = np.empty(padded(count), np.uint16)
        scores = score_rows(len(self.densities.means), count)
        batch, centred = aligned((2, bands, 32), np.float64)
        score_densities(pixels, self.densities, batch, centred, scores)
        best_rows(scores, winners)
        return Prediction(winners[:count], softmax(scores)[:, :count] if probabilities else None)


def fit_student(examples: Examples, *, freedom: float, pooling: float) -> Learner:
    scaling = examples.scaling()
    values = scaling(examples.clipped)
    pooled = shrunk(class_scatter(values, examples.classes)[1], _POOLED_SHRINKAGE)
    parts = [
        _fit_class(values[rows], pooled, pooling) for _, rows in rows_by_class(examples.classes)
    ]
    means, whitening = map(np.array, zip(*parts, strict=True))
    counts = np.bincount(examples.classes, examples.weights)
    arrays = {
        "priors": counts / counts.sum(),
        "means": means * scaling.deviation + scaling.mean,
        "whitening": whitening / scaling.deviation,
        "freedom": np.array([freedom], np.float64),
    }
    return Learner("student", arrays)


def load(learner: Learner, bands: int, classes: int) -> Student:
    means = learner.array("means", np.float64, classes, bands)
    whitening = learner.array("whitening", np.float64, classes, bands, bands)
    priors = learner.array("priors", np.float64, classes)
    [freedom] = learner.array("freedom", np.float64, 1).tolist()
    diagonals = whitening.diagonal(axis1=1, axis2=2)
    require(freedom > 1e-3 and min(diagonals.min(), priors.min()) > 0, "a class is empty")
    require(max(np.abs(whitening).max(), np.abs(means).max()) < 1e60, "a class is absurd")
    constants = np.log(priors) + np.log(diagonals).sum(axis=1)
    return Student(Densities(means, whitening / np.sqrt(freedom), constants, (freedom + bands) / 2))


def _fit_class(
    values: np.ndarray, pooled: np.ndarray, pooling: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the inverse of the Cholesky factor of the scale matrix.

    The class takes a share of the pooled shape but keeps its own size, since water is far more
    uniform than a town. With few pixels it takes more, and with one, its size too.
    """
    count, bands = values.shape
    precision, weights = np.linalg.inv(pooled), np.ones(count)
    pooling += (1 - pooling) * min(bands / count, 1)
    for _ in range(_PASSES):
        mean = np.average(values, axis=0, weights=weights)
        residuals = values - mean
        scatter = (residuals.T * weights) @ residuals / weights.sum()
        size = np.sum(precision * scatter) / bands + 1 / count**2 + 1e-3
        scale = (1 - pooling) * scatter + pooling * size * pooled
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(scale)))
        weights = 1 / (_FITTING_FREEDOM + np.square(residuals @ whitening.T).sum(axis=1))
    return mean, whitening
