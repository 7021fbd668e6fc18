"""Turn margins into probabilities with one factor, which leaves every label as it was."""

from collections.abc import Callable

import numpy as np

from rsclass.methods.base import Predictor
from rsclass.methods.learners import Examples

_MOST_PIXELS = 2000


def fit_platt_slope(
    predictor_for: Callable[[float], Predictor], examples: Examples, bounds: tuple[float, float]
) -> float:
    """The factor within `bounds` whose probabilities have the least log loss on `examples`."""
    from scipy.optimize import minimize_scalar

    examples = examples.take(_some(len(examples.classes), examples.seed))
    pixels = np.ascontiguousarray(examples.values.T)
    # As in Platt's method, no label is certain, or separable classes would get an endless factor.
    doubt = 1 / (len(examples.classes) + 2)

    def loss(log_factor: float) -> float:
        prediction = predictor_for(np.exp(log_factor)).predict(pixels, probabilities=True)
        assert prediction.probabilities is not None
        logs = np.log(np.maximum(prediction.probabilities, 1e-300))
        of_label = logs[examples.classes, np.arange(logs.shape[1])]
        return -float((1 - doubt) * of_label.mean() + doubt * logs.mean())

    best = minimize_scalar(loss, bounds=np.log(bounds), method="bounded", options={"xatol": 0.05})
    return round(float(np.exp(best.x)), 3)


def halves(examples: Examples) -> tuple[Examples, Examples]:
    """Two parts with every class in each, keeping groups whole where a class has several."""
    random = np.random.default_rng(examples.seed)
    share = min(2 * _MOST_PIXELS / len(examples.classes), 1)
    parts: tuple[list[np.ndarray], list[np.ndarray]] = ([], [])
    for class_index in range(examples.class_count):
        rows = random.permutation(np.flatnonzero(examples.classes == class_index))
        rows = rows[: max(round(share * len(rows)), 20)]
        groups = rows if examples.groups is None else examples.groups[rows]
        names, numbers = np.unique(groups, return_inverse=True)
        first = (numbers if len(names) > 1 else np.arange(len(rows))) % 2 == 0
        parts[0].append(rows[first])
        parts[1].append(rows[~first] if len(rows) > 1 else rows)
    return examples.take(np.concatenate(parts[0])), examples.take(np.concatenate(parts[1]))


def _some(count: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(count)[:_MOST_PIXELS])
