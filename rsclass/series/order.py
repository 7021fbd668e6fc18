"""A date whose unnamed bands come in another order than those of the dates before it.

Season may swap two bands' levels, and cloud may blur their patterns. Only another order does both
to the same pixels: each band then has another's values, and follows that band from place to place.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np

from rsclass.inspection.order import likely_orders

_NEIGHBOURS = 3  # earlier dates
_PIXELS, _FEWEST_PIXELS = 256, 30
_NEARER = 4  # times


def find_reordered(dates: Sequence[date], values: np.ndarray, valid: np.ndarray) -> date | None:
    """The first such date in `values` (dates, bands, pixels), given where each is `valid`."""
    for at in range(1, len(dates)):
        costs, likeness = [], []
        for other in range(at - 1, -1, -1):
            if len(both := np.flatnonzero(valid[at] & valid[other])) >= _FEWEST_PIXELS:
                both = both[:: len(both) // _PIXELS + 1]
                ours, theirs = values[other][:, both], values[at][:, both]
                costs.append(np.median(np.abs(ours[:, None] - theirs), axis=2))
                likeness.append(_ranks(ours) @ _ranks(theirs).T)
            if len(costs) == _NEIGHBOURS:
                break
        if costs and _has_better_order(np.min(costs, axis=0), np.max(likeness, axis=0)):
            return dates[at]
    return None


def _has_better_order(costs: np.ndarray, likeness: np.ndarray) -> bool:
    """Both are (the earlier dates' bands, this date's)."""
    given = np.arange(len(costs))
    for order in map(np.array, likely_orders(given.tolist(), costs)):
        moved, taken = given[order != given], order[order != given]
        is_nearer = _NEARER * costs[moved, taken].sum() < costs[moved, moved].sum()
        if is_nearer and likeness[moved, taken].sum() > likeness[moved, moved].sum():
            return True
    return False


def _ranks(pixels: np.ndarray) -> np.ndarray:
    """Centred, and of unit length."""
    ranks = pixels.argsort(axis=1).argsort(axis=1) - (pixels.shape[1] - 1) / 2
    return np.asarray(ranks / np.linalg.norm(ranks[0]))
