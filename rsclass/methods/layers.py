"""What the methods built on dense layers share: scaled bands, and float32 with a safety net."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from rsclass.kernels.batches import UNSURE
from rsclass.methods.base import Learner, Prediction, recheck, require

M = TypeVar("M")


def scaling_rows(learner: Learner, bands: int) -> np.ndarray:
    """Per band, the mean to subtract and the factor to apply."""
    mean, deviation = (learner.array(name, np.float64, bands) for name in ("mean", "deviation"))
    require((deviation > 1e-100).all(), "a band's deviation is not positive")
    return np.column_stack([mean, 1 / deviation])


@dataclass(frozen=True)
class Rechecked(Generic[M]):
    """Run a model in float32, and again in float64 where that is `UNSURE`."""

    run: Callable[[M, np.ndarray, bool], Prediction]
    exact: M
    quick: M | None = None

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        result = self.run(self.quick or self.exact, pixels, probabilities)
        if self.quick:
            recheck(result, lambda at: self.run(self.exact, pixels.take(at, axis=1), probabilities))
        np.bitwise_and(result.winners, UNSURE - 1, out=result.winners)
        return result
