"""Fit a multilayer perceptron with our own kernel, by the rules of scikit-learn's."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from rsclass import limits
from rsclass.errors import OptionError
from rsclass.kernels.backpropagation import Descent, Training, run_epoch
from rsclass.kernels.dense import ACTIVATIONS
from rsclass.methods.base import Learner
from rsclass.methods.dense import export_layers
from rsclass.methods.learners import Examples
from rsclass.samples import rows_by_class

_FEWEST_TO_HOLD_OUT = 1000
_LEAST_GAIN = 1e-4  # in accuracy or loss, that renews the patience


def fit_mlp(
    examples: Examples,
    *,
    hidden: list[int],
    activation: str,
    solver: str,
    rate: float | None,
    momentum: float,
    decay: float,
    epochs: int,
    patience: int,
) -> Learner:
    sizes, pixels = [examples.bands, *hidden, examples.class_count], len(examples.classes)
    size = 8 * sum(a * b for a, b in pairwise(sizes))
    limits.require_within(size, limits.MODEL_BYTES, "bytes in the model", "Use fewer hidden units.")
    batch = int(np.clip(pixels // 16, min(pixels, 16), 200))
    rate = rate or {"adam": 0.003, "sgd": 0.03}[solver]
    numbers = float(rate), float(momentum), float(decay)
    descent = Descent(ACTIVATIONS.index(activation), batch, solver == "adam", *numbers)
    # The older generator draws what the library would, so tests can hold the two side by side.
    random = np.random.RandomState(examples.seed)
    training = Training.of(sizes, batch)
    _initialise(training.matrices(), 2 if activation == "logistic" else 6, random)

    scaling = examples.scaling()
    values = np.ascontiguousarray(scaling(examples.clipped))
    weights = np.ones(pixels) if examples.weights is None else examples.weights

    def epoch(rows: np.ndarray, *, learns: bool) -> tuple[float, float]:
        """The mean loss, and the accuracy."""
        totals = np.zeros(2)
        run_epoch(values, examples.classes, weights, rows, descent, learns, training, totals)
        return totals[0] / len(rows), totals[1] / weights[rows].sum()

    held = _held_out(examples.classes, random) if patience else np.arange(0)
    order = np.delete(np.arange(pixels), held)
    best, best_weights, idle, done = -np.inf, training.weights, 0, 0
    while done < epochs and idle <= (patience or epochs):
        random.shuffle(order)
        loss, done = epoch(order, learns=True)[0], done + 1
        if not np.isfinite(loss):
            raise OptionError("The weights of mlp grow without bound. Lower -p rate.")
        score = epoch(held, learns=False)[1] if len(held) else -loss
        idle = idle + 1 if score < best + _LEAST_GAIN else 0
        if score > best:
            best, best_weights = score, training.weights.copy() if len(held) else best_weights

    matrices = training._replace(weights=best_weights).matrices()
    layers = [np.ascontiguousarray(m[:-1].T) for m in matrices], [m[-1] for m in matrices]
    return replace(export_layers(*layers, activation, scaling), findings={"epochs": done})


def _initialise(matrices: list[np.ndarray], factor: int, random: np.random.RandomState) -> None:
    """As Glorot and Bengio 2010. Of two classes, the first keeps a score of zero."""
    if matrices[-1].shape[1] == 2:
        matrices[-1] = matrices[-1][:, 1:]
    for matrix in matrices:
        bound = np.sqrt(factor / (sum(matrix.shape) - 1))
        matrix[:] = random.uniform(-bound, bound, matrix.shape)


def _held_out(classes: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """A tenth of each class. Of few pixels that is too noisy to stop on, and the loss decides."""
    if len(classes) < _FEWEST_TO_HOLD_OUT or np.bincount(classes).min() < 10:
        return np.arange(0)
    parts = (random.permutation(rows) for _, rows in rows_by_class(classes))
    return np.concatenate([rows[: round(len(rows) / 10)] for rows in parts])
