"""Which bands set the classes apart, and which repeat each other, by rank statistics.

Effects are measured on pixels. Pixels of one polygon are not independent, so each p-value comes
from the polygons' means instead.
"""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from rsclass.assessment.significance import Outcome, holm, kruskal_wallis, mann_whitney
from rsclass.samples import Samples


def kruskal_wallis_ranking(samples: Samples, names: list[str]) -> list[dict[str, Any]]:
    """The effect is epsilon squared: the share of the ranks' variance that the classes explain."""
    classes = range(len(samples.legend))
    pixels, groups = _by_band(samples, classes)
    statistics = [kruskal_wallis(parts).statistic or 0.0 for parts in pixels]
    effects = [statistic / max(len(samples) - 1, 1) for statistic in statistics]
    rows = _rows(names, statistics, effects, [kruskal_wallis(parts) for parts in groups])
    return sorted(rows, key=lambda row: -row["effect"])


def mann_whitney_ranking(
    samples: Samples, names: list[str], pair: tuple[int, int]
) -> list[dict[str, Any]]:
    """The effect is the chance that a pixel of the first class exceeds one of the second."""
    pixels, groups = _by_band(samples, pair)
    first, second = map(len, pixels[0])
    rank_sums = [mann_whitney(*parts).statistic or 0.0 for parts in pixels]
    statistics = [total - first * (first + 1) / 2 for total in rank_sums]
    effects = [statistic / (first * second) for statistic in statistics]
    rows = _rows(names, statistics, effects, [mann_whitney(*parts) for parts in groups])
    return sorted(rows, key=lambda row: -abs(row["effect"] - 0.5))


def redundant_bands(samples: Samples, names: list[str], least: float) -> list[dict[str, Any]]:
    """The pairs whose Spearman correlation is `least` or more in size, the strongest first."""
    correlations = np.atleast_2d(np.corrcoef(rankdata(samples.values, axis=0), rowvar=False))
    first, second = np.nonzero(np.triu(np.abs(correlations) >= least, 1))
    rows = [
        {"first": names[i], "second": names[j], "spearman": float(correlations[i, j])}
        for i, j in zip(first, second, strict=True)
    ]
    return sorted(rows, key=lambda row: -abs(row["spearman"]))


def _by_band(samples: Samples, classes: Any) -> tuple[list[Any], list[Any]]:
    """For each band, each class's pixels; and the same of its groups' means."""
    pixels, means = [], []
    for position in classes:
        members = samples.classes == position
        values, groups = (
            samples.values[members].T,
            np.unique(samples.groups[members], return_inverse=True)[1],
        )
        pixels.append(values)
        means.append([np.bincount(groups, band) / np.bincount(groups) for band in values])
    return list(zip(*pixels, strict=True)), list(zip(*means, strict=True))


def _rows(
    names: list[str], statistics: list[float], effects: list[float], tests: list[Outcome]
) -> list[dict[str, Any]]:
    return [
        {"band": name, "statistic": statistic, "effect": effect, "groups": test.to_json()}
        for name, statistic, effect, test in zip(
            names, statistics, effects, holm(tests), strict=True
        )
    ]
