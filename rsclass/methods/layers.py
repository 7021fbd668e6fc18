"""What the methods built on dense layers share: packed weights, and float32 with a safety net."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rsclass.methods.base import UNSURE, Learner, Prediction, recheck, require

BLOCK = 6  # rows of a layer that the kernel takes at once


def pack_layer(weights: np.ndarray, biases: np.ndarray | float = 0.0) -> np.ndarray:
    """From (outputs, inputs) to the kernel's (blocks, 1 + inputs, 6)."""
    rows = np.zeros((-(-len(weights) // BLOCK) * BLOCK, 1 + weights.shape[1]))
    rows[: len(weights), 0], rows[: len(weights), 1:] = biases, weights
    return np.ascontiguousarray(rows.reshape(-1, BLOCK, rows.shape[1]).transpose(0, 2, 1))


def scaling_rows(learner: Learner, bands: int) -> np.ndarray:
    """Per band, the mean to subtract and the factor to apply."""
    mean, deviation = (learner.array(name, np.float64, bands) for name in ("mean", "deviation"))
    require((deviation > 1e-100).all(), "a band's deviation is not positive")
    return np.column_stack([mean, 1 / deviation])


class Precision(Protocol):
    def run(self, pixels: np.ndarray, probabilities: bool) -> Prediction:
        """The top bit of a winner says that rounding may have decided it."""
        ...


@dataclass(frozen=True)
class Rechecked:
    """Run in float32, and again in float64 where that is `UNSURE`."""

    exact: Precision
    quick: Precision | None

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        result = (self.quick or self.exact).run(pixels, probabilities)
        if self.quick:
            recheck(result, lambda at: self.exact.run(pixels.take(at, axis=1), probabilities))
        np.bitwise_and(result.winners, UNSURE - 1, out=result.winners)
        return result
