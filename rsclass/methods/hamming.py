"""k nearest neighbours among categories. Ties are the rule there, so all tied samples vote."""

from dataclasses import dataclass

import numpy as np

from rsclass.kernels.hamming import LANES, Combinations, vote_by_matches
from rsclass.methods.base import Prediction


@dataclass(frozen=True)
class HammingNeighbours:
    categories: list[np.ndarray]  # each band's values among the samples, ascending
    known: Combinations

    @classmethod
    def of(
        cls, samples: np.ndarray, votes: np.ndarray, k: int, by_distance: bool
    ) -> "HammingNeighbours":
        """From (samples, bands) and their votes, (samples, classes)."""
        categories = [np.unique(band) for band in samples.T]
        codes, members = _distinct_codes(categories, samples.T)
        codes = np.pad(codes, ((0, -len(codes) % LANES), (0, 0)))
        totals = np.zeros((len(codes), votes.shape[1]))
        np.add.at(totals, members, votes)
        sizes = np.bincount(members, minlength=len(codes))
        return cls(categories, Combinations(codes.T.copy(), sizes, totals, k, by_distance))

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        codes, members = _distinct_codes(self.categories, pixels)
        votes = np.zeros((len(codes), self.known.votes.shape[1]))
        vote_by_matches(codes, self.known, np.empty(len(self.known.sizes), np.int32), votes)
        shares = (votes.T / votes.sum(axis=1)).take(members, axis=1) if probabilities else None
        return Prediction(votes.argmax(axis=1).astype(np.uint16)[members], shares)


def _distinct_codes(
    categories: list[np.ndarray], pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels' distinct rows of codes, and each pixel's row. A new category's code is -1."""
    codes = np.empty(pixels.shape[::-1], np.int32)
    for known, band, column in zip(categories, pixels, codes.T, strict=True):
        place = np.searchsorted(known[:-1], band)
        column[:] = np.where(known[place] == band, place, -1)
    rows = codes.view(f"V{4 * len(pixels)}").ravel()
    _, firsts, members = np.unique(rows, return_index=True, return_inverse=True)
    return codes[firsts], members
