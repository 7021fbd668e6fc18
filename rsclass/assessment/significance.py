"""Tests of whether two sets of results differ, and their verdicts in plain words.

Each `z` is the textbook's normal approximation, positive where the first side is higher. Each
p-value is two-sided: exact where scipy can make it so, and corrected for ties where not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
_MOST_ENUMERATED = 13  # pairs, whose signs can all be tried


@dataclass(frozen=True)
class Outcome:
    test: str
    count: int  # of the observations that bear on it; ties between pairs do not
    statistic: float | None
    z: float | None
    p: float
    p_adjusted: float | None = None  # for the number of tests made together

    @property
    def decisive_p(self) -> float:
        return self.p if self.p_adjusted is None else self.p_adjusted

    @property
    def significant(self) -> bool:
        return self.decisive_p < ALPHA

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "p_adjusted": self.decisive_p, "significant": self.significant}


def sign_test(plus: int, minus: int) -> Outcome:
    """McNemar's exact test, given the pairs in which only the first, or the second, is right."""
    plus, count = int(plus), int(plus + minus)
    if not count:
        return Outcome("sign (McNemar)", 0, 0, 0.0, 1.0)
    z = (2 * plus - count) / math.sqrt(count)
    return Outcome("sign (McNemar)", count, plus, z, float(stats.binomtest(plus, count).pvalue))


def wilcoxon(differences: ArrayLike) -> Outcome:
    """The signed-rank test on paired differences. Its statistic is the sum of signed ranks."""
    gaps = _rounded(differences)
    gaps = gaps[gaps != 0]
    if (count := len(gaps)) < 2:
        direction = float(np.sign(gaps).sum())
        return Outcome("Wilcoxon signed-rank", count, direction, direction, 1.0)
    ranks = stats.rankdata(np.abs(gaps)) * np.sign(gaps)
    z = float(ranks.sum()) / math.sqrt(count * (count + 1) * (2 * count + 1) / 6)
    if count <= _MOST_ENUMERATED:  # as `stats.wilcoxon` does with ties, in far less time
        result = stats.permutation_test(
            (ranks,), np.sum, permutation_type="samples", vectorized=True
        )
    else:
        result = stats.wilcoxon(gaps)
    return Outcome("Wilcoxon signed-rank", count, float(ranks.sum()), z, float(result.pvalue))


def mann_whitney(first: ArrayLike, second: ArrayLike) -> Outcome:
    """For two independent groups. Its statistic is the first group's sum of ranks."""
    first, second = _rounded(first), _rounded(second)
    m, n = len(first), len(second)
    result = stats.mannwhitneyu(first, second)
    u = float(result.statistic)
    z = (u - m * n / 2) / math.sqrt(m * n * (m + n + 1) / 12)
    p = float(np.nan_to_num(result.pvalue, nan=1.0))
    return Outcome("Mann-Whitney", m + n, u + m * (m + 1) / 2, z, p)


def kruskal_wallis(groups: Sequence[ArrayLike]) -> Outcome:
    """Whether any of several independent groups differs. Its statistic is H."""
    rounded = [_rounded(group) for group in groups]
    pooled = np.concatenate(rounded)
    statistic, p = stats.kruskal(*rounded) if np.ptp(pooled) else (0, 1)
    return Outcome("Kruskal-Wallis", len(pooled), float(statistic), None, float(p))


def spearman(first: ArrayLike, second: ArrayLike) -> Outcome:
    """Whether two rankings agree. Its statistic is r, or None where there is nothing to rank."""
    first, second = _rounded(first), _rounded(second)
    if (count := len(first)) < 3 or not (np.ptp(first) and np.ptp(second)):
        return Outcome("Spearman", count, None, None, 1.0)
    # Maps have too few classes for the t approximation.
    shuffles = stats.PermutationMethod(rng=np.random.default_rng(0))
    result = stats.pearsonr(stats.rankdata(first), stats.rankdata(second), method=shuffles)
    r = float(result.statistic)
    return Outcome("Spearman", count, r, r * math.sqrt(count - 1), float(result.pvalue))


def z_test(test: str, count: int, difference: float, variance: float) -> Outcome:
    """For an estimated difference. With no variance to judge it by, it shows nothing."""
    z = difference / math.sqrt(variance) if variance > 0 else 0.0
    return Outcome(test, count, difference, z, float(2 * stats.norm.sf(abs(z))))


def holm(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes, adjusted so that the chance of any false alarm among them is ALPHA."""
    adjusted, floor = list(outcomes), 0.0
    for rank, index in enumerate(np.argsort([outcome.p for outcome in outcomes])):
        floor = max(floor, min((len(outcomes) - rank) * outcomes[index].p, 1.0))
        adjusted[index] = replace(outcomes[index], p_adjusted=floor)
    return adjusted


def verdict(outcome: Outcome, first: str, second: str) -> str:
    """One sentence on a test of two things' accuracy."""
    if not outcome.count:
        return f"{first} and {second} score the same throughout."
    if not outcome.significant:
        return f"The gap between {first} and {second} could be chance: {evidence(outcome)}."
    better, worse = (first, second) if (outcome.z or 0) > 0 else (second, first)
    return f"{better} is more accurate than {worse}: {evidence(outcome)}."


def evidence(outcome: Outcome) -> str:
    return f"{p_text(outcome.decisive_p)} by the {outcome.test} test"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _rounded(values: ArrayLike) -> np.ndarray:
    """So that 0.3 - 0.2 ties with 0.2 - 0.1."""
    return np.asarray(values, np.float64).round(12)
