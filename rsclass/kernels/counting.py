"""Looking up, cross-tabulating and measuring the classes of finished maps."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel


@kernel
def look_up(values: ndarray, known: ndarray, table: ndarray, missing: int, out: ndarray) -> None:
    for i in range(values.size):
        found = table[values[i]]
        out[i] = found if known[i] else np.uint16(missing)


@kernel
def count_pairs(first: ndarray, second: ndarray, counts: ndarray) -> None:
    """Add each pair to `counts`, (lanes, first's classes, second's classes).

    Lanes are a power of two. With several, a run of one pair does not wait on one counter.
    """
    last = np.uint64(counts.shape[0] - 1)
    for i in range(first.size):
        counts[np.uint64(i) & last, first[i], second[i]] += 1


@kernel
def add_areas(
    positions: ndarray, knots: ndarray, lefts: ndarray, shares: ndarray, totals: ndarray
) -> None:
    """Add each pixel's area to `totals`, (4 lanes, positions). A column's area lies `shares` of
    the way from its row's knot `lefts` to the next."""
    for row in range(positions.shape[0]):
        own, line = positions[row], knots[row]
        for i in range(own.size):
            left = np.uint64(lefts[i])
            area = line[left] + (line[left + np.uint64(1)] - line[left]) * shares[i]
            totals[np.uint64(i & 3), own[i]] += area
