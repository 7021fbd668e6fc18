"""What the order of dates adds: changes between periods, and quantiles through the season."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

# For each band of a series, the position of each of its periods, earliest first.
Profiles = Sequence[Mapping[Any, int]]

_QUANTILES = 7
_LEAST_PERIODS = 3  # of a window
_NEIGHBOURS = 2  # a band is compared with this many that follow it


@dataclass(frozen=True)
class SeasonRows:
    """Rows of a `Transform`, which follow its bands."""

    pairs: np.ndarray
    windows: np.ndarray
    ranks: np.ndarray
    quantiles: np.ndarray  # the rows that say nothing of when a value was reached


def season_rows(profiles: Profiles, bands: int, wanted: Collection[str]) -> SeasonRows:
    """`wanted` holds any of "ratios" (between bands, as in NDVI), "changes" (from each period to
    the next), "quantiles" (of the season) and "parts" (the same of its halves and quarters)."""
    pairs: list[tuple[int, int]] = []

    def differences(more: list[tuple[int, int]]) -> list[int]:
        pairs.extend(more)
        return list(range(bands + len(pairs) - len(more), bands + len(pairs)))

    curves = [list(profile.values()) for profile in profiles]
    for (i, first), (j, second) in combinations(enumerate(profiles), 2):
        if "ratios" in wanted and j - i <= _NEIGHBOURS:
            curves.append(differences([(first[at], second[at]) for at in first if at in second]))

    whole = [(curve, _QUANTILES) for curve in curves if "quantiles" in wanted]
    others = []
    for curve in curves:
        if "changes" in wanted:
            others.append((differences([(b, a) for a, b in pairwise(curve)]), 5))
        if "parts" in wanted:
            others += [(part.tolist(), 3) for n in (2, 4) for part in np.array_split(curve, n)]
    whole, others = ([w for w in some if len(w[0]) >= _LEAST_PERIODS] for some in (whole, others))
    ranks = [
        np.unique(np.linspace(0, len(rows) - 1, count).round()) for rows, count in whole + others
    ]
    return SeasonRows(
        np.array(pairs, np.int32).reshape(-1, 2),
        _padded([rows for rows, _ in whole + others]),
        _padded(ranks),
        bands + len(pairs) + np.arange(sum(map(len, ranks[: len(whole)])), dtype=np.int32),
    )


def _padded(lists: Sequence[Any]) -> np.ndarray:
    table = np.full((len(lists), max(map(len, lists), default=1)), -1, np.int32)
    for row, entries in zip(table, lists, strict=True):
        row[: len(entries)] = entries
    return table
