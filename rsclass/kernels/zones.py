"""Sums over zones, whose pixels come as runs along the rows of a flattened tile."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel


class Runs(NamedTuple):
    starts: ndarray
    lengths: ndarray
    zones: ndarray


@kernel
def count_classes(runs: Runs, classes: ndarray, weights: ndarray | None, totals: ndarray) -> None:
    """Add each pixel's weight, or 1, to `totals`, (zones, classes)."""
    for run in range(runs.starts.size):
        start, own = np.uint64(runs.starts[run]), totals[runs.zones[run]]
        for pixel in range(start, start + np.uint64(runs.lengths[run])):
            if weights is None:
                own[classes[pixel]] += 1
            else:
                own[classes[pixel]] += weights[pixel]
