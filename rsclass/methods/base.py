"""What all methods share: how a fitted learner is held, and what a prediction is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from rsclass.errors import ModelError
from rsclass.kernels.batches import UNSURE, softmax_in_place

ROUNDING = float(np.finfo(np.float32).eps)
SCORES_AT_ONCE = 1 << 20

_PADDING = 32
_CACHE_WAYS = 8


@dataclass(frozen=True)
class Prediction:
    winners: np.ndarray  # uint16 positions in the legend; the legend's length is "unclassified"
    probabilities: np.ndarray | None = None  # (classes, pixels), float64
    distances: np.ndarray | None = None  # to the winner
    outliers: np.ndarray | None = None  # true where that distance is past the limit asked for


class Predictor(Protocol):
    """It pickles, and is safe to use from any thread."""

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        """`pixels` is (bands, pixels), contiguous, finite, and of a type that kernels take."""
        ...


@dataclass(frozen=True)
class Learner:
    """A fitted learner as plain data. Its `family` names the module that applies it."""

    family: str
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    members: tuple["Learner", ...] = ()
    findings: Mapping[str, Any] = field(default_factory=dict)  # of the fit, for people to read
    # By bands and classes. A model's check and its chain both load it, which can take a second.
    loaded: dict[tuple[int, int], Predictor] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> np.ndarray:
        """An array that a kernel may trust to be finite and of this shape (None: any length)."""
        array = self.arrays.get(name)
        if array is None or array.dtype != dtype or array.ndim != len(shape):
            raise ModelError(f"its array '{name}' is missing or of the wrong type")
        fits = all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=True))
        require(fits, f"its array '{name}' has the wrong shape")
        require(np.isfinite(array).all(), f"its array '{name}' is not finite")
        return np.ascontiguousarray(array)

    def choice(self, name: str, *choices: Any) -> Any:
        require(self.settings.get(name) in choices, f"its setting '{name}' is unknown")
        return self.settings[name]


def require(condition: object, complaint: str) -> None:
    """Refuse a model whose parts do not agree, before a kernel indexes into them."""
    if not condition:
        raise ModelError(complaint)


def recheck(quick: Prediction, exactly: Callable[[np.ndarray], Prediction]) -> None:
    """Replace the `UNSURE` pixels of a prediction with `exactly` of their positions."""
    if len(unsure := np.flatnonzero(quick.winners >= UNSURE)):
        again = exactly(unsure)
        quick.winners[unsure] = again.winners
        if quick.probabilities is not None:
            quick.probabilities[:, unsure] = again.probabilities


def predict_in_parts(
    predictor: Predictor, pixels: np.ndarray, step: int, probabilities: bool
) -> Prediction:
    parts = [
        predictor.predict(
            np.ascontiguousarray(pixels[:, at : at + step]), probabilities=probabilities
        )
        for at in range(0, pixels.shape[1], step)
    ]
    shares = [part.probabilities for part in parts if part.probabilities is not None]
    winners = np.concatenate([part.winners for part in parts])
    return Prediction(winners, np.hstack(shares) if shares else None)


def padded(count: int) -> int:
    """The length of an output row for `count` pixels, so that kernels store whole vectors."""
    return -(-count // _PADDING) * _PADDING


def score_rows(classes: int, count: int) -> np.ndarray:
    """Room for each class's scores. Many rows a power of two apart would compete in the cache."""
    return np.empty((classes, padded(count) | _PADDING * (classes > _CACHE_WAYS)))


def take_padded(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows.take(np.resize(columns, padded(len(columns))), axis=1)


def softmax(scores: np.ndarray) -> np.ndarray:
    """In place, on (classes, padded pixels). The padding may hold anything."""
    softmax_in_place(scores)
    return scores
