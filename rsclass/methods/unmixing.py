"""Fully constrained linear unmixing: fractions that are never negative, and add up to 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsclass import limits
from rsclass.errors import ModelError, listed
from rsclass.kernels import aligned
from rsclass.kernels.unmixing import Scratch, project, settle
from rsclass.methods.base import padded

MOST_ENDMEMBERS = 32
# Of the thinnest extent of the endmembers' simplex to its widest. Rounding grows as its square.
_LEAST_THICKNESS = 1e-4
# In units of the endmembers' spread. Further out, rounding would show in the fractions.
_FURTHEST = 1e8


@dataclass(frozen=True)
class Unmixer:
    """It works about the endmembers' mean, in units of their spread."""

    centre: np.ndarray
    spread: float
    spectra: np.ndarray  # (endmembers, bands): a centred pixel times these is in those units
    gram: np.ndarray

    @classmethod
    def of(cls, endmembers: np.ndarray, names: Sequence[str]) -> "Unmixer":
        """From (endmembers, bands). Refuses those whose fractions would not be unique."""
        count, bands = endmembers.shape
        remedy = "Drop or merge some with rsclass signatures edit."
        limits.require_within(count, MOST_ENDMEMBERS, "endmembers", remedy)
        if count < 2:
            raise ModelError(
                "Unmixing needs two endmembers or more, and there is one. Add another."
            )
        if count > bands + 1:
            raise ModelError(
                f"{bands} bands can unmix at most {bands + 1} endmembers, not {count}. {remedy}"
            )
        centre = endmembers.mean(axis=0)
        spread = float(np.linalg.norm(endmembers - centre, 2)) or 1.0
        spectra = (endmembers - centre) / spread
        # The fractions' sum is fixed, so a constant changes no solution; it makes G invertible.
        gram = spectra @ spectra.T + 1 / count
        squares, directions = np.linalg.eigh(gram)
        if squares[0] < _LEAST_THICKNESS**2:
            weights = np.abs(directions[:, 0])
            alike = [name for name, w in zip(names, weights, strict=True) if w > weights.max() / 20]
            raise ModelError(
                f"Among the endmembers {listed(alike)}, one is a copy or a blend of the others, "
                f"so their fractions cannot be told apart. {remedy}"
            )
        return cls(centre, spread, np.ascontiguousarray(spectra / spread), gram)

    def unmix(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (bands, pixels): the fractions, (endmembers, pixels), and the root mean square
        residual over the bands, which is NaN for a pixel too extreme to solve."""
        (count, bands), size = self.spectra.shape, pixels.shape[1]
        # Rows a power of two apart would compete for one set of the cache.
        fractions = np.empty((count, padded(size) + 8))
        lengths, costs = np.empty(padded(size)), np.empty(size)
        batch = aligned((bands, 64), np.float64)
        project(np.ascontiguousarray(pixels), self.centre, self.spectra, batch, fractions, lengths)
        settle(self.gram, 200 * count, Scratch.of(count), fractions, costs)
        squares = lengths[:size] + (costs - 1 / count) * self.spread**2
        squares[lengths[:size] > (_FURTHEST * self.spread) ** 2] = np.nan
        return fractions[:, :size], np.sqrt(np.maximum(squares, 0) / bands)
