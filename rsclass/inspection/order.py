"""Does an image fit the training scene decisively better with its bands paired another way?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rsclass.inspection.statistics import SceneStatistics
from rsclass.inspection.units import DECISIVE

_TRIED = 5  # of the orders, whose bands fit best one by one


@dataclass(frozen=True)
class OtherOrder:
    """The image's band for each of the training's."""

    bands: tuple[int, ...]
    is_sure: bool  # that it is this order, and not only another than the given


def other_order(
    training: SceneStatistics, offered: SceneStatistics, given: Sequence[int]
) -> OtherOrder | None:
    """`given` are the bands in use among those `offered`, which may be more."""
    metric = training.by_shape

    def misfit(order: Sequence[int]) -> float:
        return metric.misfit(offered.pixels[list(order)])

    costs = np.array([training.gaps(own[:, None]) for own in offered.quantiles.T]).T ** 2
    orders = sorted(likely_orders(list(given), costs) - {tuple(given)})
    orders.sort(key=lambda order: costs[range(len(order)), order].sum())
    if not (fits := sorted((misfit(order), order) for order in orders[:_TRIED])):
        return None
    own, best = fits[0]
    is_close = own < DECISIVE * metric.usual
    # Season and haze move the bands' levels, but seldom which bands follow which.
    trained, seen = training.rank_correlations, offered.rank_correlations
    before, after = (np.abs(seen[np.ix_(o, o)] - trained).mean() for o in (given, best))
    is_confirmed = is_close or before > 1.2 * after
    if misfit(given) < own * (1.5 if is_confirmed else 2 * DECISIVE):
        return None
    return OtherOrder(best, is_close and all(fit > own for fit, _ in fits[1:]))


def likely_orders(given: list[int], costs: np.ndarray) -> set[tuple[int, ...]]:
    """The usual mix-ups, and the order that gives each band the most like it."""
    count, offered = costs.shape
    orders = [given[::-1], given[2::-1] + given[3:]]
    orders += [list(range(at, at + count)) for at in range(min(offered - count, 12) + 1)]
    for first, second in combinations(given if count <= 13 else [], 2):
        orders.append([{first: second, second: first}.get(band, band) for band in given])
    likest, left = [0] * count, costs.copy()
    for _ in range(count):
        ours, theirs = divmod(int(left.argmin()), offered)
        likest[ours], left[ours], left[:, theirs] = theirs, np.inf, np.inf
    return set(map(tuple, [*orders, likest]))
