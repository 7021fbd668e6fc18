"""Accuracies and areas, with the 95% intervals that the reference can support."""

import math
from dataclasses import dataclass

import numpy as np

from rsclass.assessment.crosstab import CrossTab, disagreement, kappa
from rsclass.assessment.design import Design

Z95 = 1.96
RESAMPLES = 2000
_MOST_BUNDLES = 1000


@dataclass(frozen=True)
class IntervalEstimate:
    """A share from 0 to 1, or None where it is undefined."""

    value: float | None
    interval: tuple[float, float] | None = None
    half_width: float | None = None  # only where the design gives it


@dataclass(frozen=True)
class Estimates:
    intervals: str | None  # how they were made: "design", "bootstrap" or "wilson"
    shares: np.ndarray  # the error matrix, summing to 1
    overall: IntervalEstimate
    users: list[IntervalEstimate]
    producers: list[IntervalEstimate]
    areas: list[IntervalEstimate] | None  # as shares of the region that was sampled
    kappa: float | None
    kappa_variance: float | None

    @property
    def f1(self) -> list[float | None]:
        both = self.shares.sum(axis=1)[:-1] + self.shares.sum(axis=0)
        return [2 * float(self.shares[i, i] / n) if n else None for i, n in enumerate(both)]

    @property
    def disagreement(self) -> tuple[float, float]:
        return disagreement(self.shares)


def estimate(
    crosstab: CrossTab, design: Design | None, *, independent: bool = True, seed: int = 0
) -> Estimates:
    """`independent` says whether the samples are, where the crosstab has no groups to tell."""
    size = len(crosstab.legend)
    matrix = crosstab.matrix(None if design is None else design.weights)
    shares = matrix / matrix.sum()
    areas = None
    if design is None:
        intervals, (overall, *by_class) = _counted(crosstab, independent, seed)
    else:
        intervals = "design"
        wholes = [crosstab.on_map, *(crosstab.mapped == i for i in range(size))]
        wholes += [(crosstab.reference == i) & crosstab.on_map for i in range(size)]
        overall, *by_class = (_ratio(design, crosstab.correct & whole, whole) for whole in wholes)
        areas = [_ratio(design, part, np.ones_like(part)) for part in wholes[-size:]]
    users, producers = by_class[:size], by_class[size:]
    agreement = _kappa(crosstab, design, shares)
    return Estimates(intervals, shares, overall, users, producers, areas, *agreement)


def _ratio(design: Design, part: np.ndarray, whole: np.ndarray) -> IntervalEstimate:
    """The ratio estimator of Stehman 2014. With the map's classes as strata, it is Olofsson's."""
    if not (extent := design.total(whole)):
        return IntervalEstimate(None)
    value = min(design.total(part) / extent, 1.0)
    if design.counts[whole].sum() < 2:
        return IntervalEstimate(value)
    half = Z95 * math.sqrt(design.variance((part - value * whole) / extent))
    half = half if half > 1e-12 else 0.0
    return IntervalEstimate(value, (max(value - half, 0.0), min(value + half, 1.0)), half)


def _kappa(
    crosstab: CrossTab, design: Design | None, shares: np.ndarray
) -> tuple[float | None, float | None]:
    """Kappa, and its variance by the delta method."""
    if (found := kappa(shares)) is None:
        return None, None
    value, gradient = found
    if design is None:
        return value, float((shares * gradient**2).sum() / crosstab.samples)
    influence = np.vstack([gradient, np.zeros(len(crosstab.legend))])[
        crosstab.mapped, crosstab.reference
    ]
    return value, design.variance(influence / design.total(crosstab.on_map))


def _counted(
    crosstab: CrossTab, independent: bool, seed: int
) -> tuple[str | None, list[IntervalEstimate]]:
    """Overall, user's and producer's accuracies, as plain shares of the samples."""
    crosstab = crosstab.take(crosstab.on_map)
    right, totals = _sums(crosstab, np.zeros_like(crosstab.counts))[:, 0]
    values = [float(r / n) if n else None for r, n in zip(right, totals, strict=True)]
    if not independent and crosstab.groups is None:
        return None, [IntervalEstimate(value) for value in values]
    if crosstab.groups is None or not crosstab.is_clustered:
        return "wilson", [
            IntervalEstimate(v, _wilson(v, n)) for v, n in zip(values, totals, strict=True)
        ]

    groups = np.unique(crosstab.groups, return_inverse=True)[1]
    count, random = int(groups.max()) + 1, np.random.default_rng(seed)
    # Random bundles of whole groups vary as the groups do, and bound the work.
    bundles = min(count, _MOST_BUNDLES)
    right, totals = _sums(crosstab, (random.permutation(count) % bundles)[groups])
    times = random.multinomial(bundles, np.full(bundles, 1 / bundles), RESAMPLES).astype(float)
    with np.errstate(invalid="ignore"):
        resampled = (times @ right) / (times @ totals)
    witnesses = np.count_nonzero(totals, axis=0)
    return "bootstrap", [
        IntervalEstimate(value, _percentiles(value, draws, seen))
        for value, draws, seen in zip(values, resampled.T, witnesses, strict=True)
    ]


def _sums(crosstab: CrossTab, bundles: np.ndarray) -> np.ndarray:
    """(2, bundles, ratios): the numerators and denominators of the overall accuracy, then of each
    user's, then of each producer's."""
    size = len(crosstab.legend)
    right, rows, columns = np.zeros((3, bundles.max() + 1, size + 1))
    np.add.at(right, (bundles, crosstab.reference), crosstab.counts * crosstab.correct)
    np.add.at(rows, (bundles, crosstab.mapped), crosstab.counts)
    np.add.at(columns, (bundles, crosstab.reference), crosstab.counts)
    return np.array(
        [
            np.column_stack([by_map.sum(axis=1), by_map[:, :size], by_reference[:, :size]])
            for by_map, by_reference in ((right, right), (rows, columns))
        ]
    )


def _percentiles(value: float | None, draws: np.ndarray, groups: int) -> tuple[float, float] | None:
    if groups < 2:
        return None
    low, high = np.nanpercentile(draws, [2.5, 97.5]).tolist()
    # Resampling five perfect polygons always gives 100%, which five polygons cannot prove.
    return (low, high) if high > low else _wilson(value, groups)


def _wilson(share: float | None, count: float) -> tuple[float, float] | None:
    if share is None:
        return None
    slack = Z95**2 / float(count)
    centre = (share + slack / 2) / (1 + slack)
    half = math.sqrt(slack * share * (1 - share) + slack**2 / 4) / (1 + slack)
    return min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share)
