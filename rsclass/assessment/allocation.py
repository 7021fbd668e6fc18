"""How many points a validation sample needs, and how to share them among its strata."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsclass import limits
from rsclass.assessment.design import Strata
from rsclass.assessment.options import (
    EXPECTED_ACCURACY,
    MINIMUM_POINTS,
    STANDARD_ERROR,
    SamplingOptions,
)
from rsclass.errors import OptionError
from rsclass.legend import Legend

MOST_POINTS = 100_000
_FEWEST = 2  # a stratum with fewer points has no variance


@dataclass(frozen=True)
class Plan:
    points: np.ndarray  # per stratum
    standard_error: float  # of the overall accuracy, if the expected accuracies hold


def expected_accuracies(legend: Legend, given: Sequence[str]) -> np.ndarray:
    """Each class's from "0.8" or "forest=0.9", and then that of unclassified, which is 0."""
    expected = np.append(np.full(len(legend), EXPECTED_ACCURACY), 0)
    guessed: set[int | None] = set()
    for text in sorted(map(str, given), key=lambda text: "=" in text):
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not 0 < value < 1:
            raise OptionError(f"--expected-accuracy is like 0.8 or forest=0.9, not '{text}'.")
        position = legend.find(name) if name else None
        if position in guessed:
            raise OptionError(
                f"--expected-accuracy is given twice for {name or 'all classes'}. Give it once."
            )
        guessed.add(position)
        expected[slice(-1) if position is None else position] = value
    return expected


def plan_sample(strata: Strata, expected: np.ndarray, options: SamplingOptions) -> Plan:
    """The size asked for, or the smallest that reaches the standard error under this allocation."""
    assert strata.pixels is not None
    pixels, shares = strata.pixels, strata.sizes / strata.sizes.sum()
    floor = _FEWEST
    if options.design == "stratified" and options.allocation in (None, "minimum"):
        # Half the points stay free to follow area, which the overall figures need.
        affordable = (options.size or MOST_POINTS) // (2 * len(pixels))
        floor = max(options.minimum or min(MINIMUM_POINTS, affordable), _FEWEST)
    floors = np.minimum(floor, pixels)
    weights = np.ones(len(pixels)) if options.allocation == "equal" else shares

    def plan(size: int) -> Plan:
        points = _apportion(size, weights, floors, pixels)
        # Olofsson and others 2014, equation 5. A stratum that is sampled whole adds no doubt.
        variances = shares**2 * expected * (1 - expected) / points * (points < pixels)
        return Plan(points, math.sqrt(variances.sum()))

    fewest, size = int(floors.sum()), options.size
    if size is None:
        target = options.standard_error or STANDARD_ERROR
        sizes = range(fewest, int(pixels.sum()) + 1)
        size = sizes[
            bisect_left(sizes, True, key=lambda n: plan(n).standard_error <= target + 1e-12)
        ]
    elif size < fewest:
        raise OptionError(
            f"{size:,} points are too few for {floor} in each of {len(pixels)} strata. "
            f"Ask for at least {fewest:,}{', or a lower --minimum' if floor > _FEWEST else ''}."
        )
    elif size > pixels.sum():
        raise OptionError(f"The map has only {pixels.sum():,} pixels with data. Ask for fewer.")
    remedy = "Ask for fewer, or for a larger --standard-error."
    limits.require_within(size, MOST_POINTS, "points in the sample", remedy)
    return plan(size)


def _apportion(size: int, weights: np.ndarray, floors: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """Whole numbers that add to `size`, in proportion to `weights` as far as the bounds allow."""
    bends = np.sort(np.concatenate([floors, caps]) / np.tile(weights, 2))
    totals = np.clip(bends[:, None] * weights, floors, caps).sum(axis=1)
    exact = np.clip(np.interp(size, totals, bends) * weights, floors, caps)
    points = np.floor(exact + 1e-9).astype(np.int64)
    points[np.argsort(points - exact, kind="stable")[: size - points.sum()]] += 1
    return points
