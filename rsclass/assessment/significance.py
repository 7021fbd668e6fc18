"""Tests of whether two sets of results differ, and their verdicts in plain words.

Each `z` is the textbook's normal approximation, positive where the first side is higher. Each
p-value is two-sided: exact for few observations, and corrected for ties where not. The tests that
every comparison runs are written out, because importing scipy.stats takes longer than they all do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

ALPHA = 0.05
_MOST_EXACT, _MOST_EXACT_TIED = 50, 13  # pairs, as in scipy
_SHUFFLES = 9999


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
    fewer = min(plus, count - plus)
    ways = math.lgamma(count + 1) - math.lgamma(fewer + 1) - math.lgamma(count - fewer + 1)
    rarer = np.arange(fewer, 0, -1)  # each term of the tail follows from the one before
    tail = math.exp(ways - count * math.log(2)) * (
        1 + np.cumprod(rarer / (count - rarer + 1)).sum()
    )
    return Outcome("sign (McNemar)", count, plus, z, min(2 * float(tail), 1.0))


def wilcoxon(differences: ArrayLike) -> Outcome:
    """The signed-rank test on paired differences. Its statistic is the sum of signed ranks."""
    gaps = _rounded(differences)
    gaps = gaps[gaps != 0]
    if (count := len(gaps)) < 2:
        direction = float(np.sign(gaps).sum())
        return Outcome("Wilcoxon signed-rank", count, direction, direction, 1.0)
    sizes = ranks(np.abs(gaps))
    total = float(sizes @ np.sign(gaps))
    z = total / math.sqrt(count * (count + 1) * (2 * count + 1) / 6)
    if count <= (_MOST_EXACT if len(np.unique(sizes)) == count else _MOST_EXACT_TIED):
        chances = np.ones(1)  # of each sum of the positive ranks, doubled so that all are whole
        for step in (2 * sizes).astype(int):
            chances = (np.pad(chances, (0, step)) + np.pad(chances, (step, 0))) / 2
        p = min(2 * float(chances[: round(sizes.sum() - abs(total)) + 1].sum()), 1.0)
    else:
        p = _normal_p(total / math.sqrt(sizes @ sizes))
    return Outcome("Wilcoxon signed-rank", count, total, z, p)


def mann_whitney(first: ArrayLike, second: ArrayLike) -> Outcome:
    """For two independent groups. Its statistic is the first group's sum of ranks."""
    from scipy.stats import mannwhitneyu

    first, second = _rounded(first), _rounded(second)
    m, n = len(first), len(second)
    result = mannwhitneyu(first, second)
    u = float(result.statistic)
    z = (u - m * n / 2) / math.sqrt(m * n * (m + n + 1) / 12)
    p = float(np.nan_to_num(result.pvalue, nan=1.0))
    return Outcome("Mann-Whitney", m + n, u + m * (m + 1) / 2, z, p)


def kruskal_wallis(groups: Sequence[ArrayLike]) -> Outcome:
    """Whether any of several independent groups differs. Its statistic is H."""
    from scipy.special import chdtrc

    rounded = [_rounded(group) for group in groups]
    centred = _centred_ranks(np.concatenate(rounded))
    parts = np.split(centred, np.cumsum([len(group) for group in rounded])[:-1])
    between = sum(part.sum() ** 2 / len(part) for part in parts)
    h = float((len(centred) - 1) * between / (centred @ centred or 1))
    return Outcome("Kruskal-Wallis", len(centred), h, None, float(chdtrc(len(parts) - 1, h)))


def spearman(first: ArrayLike, second: ArrayLike) -> Outcome:
    """Whether two rankings agree. Its statistic is r, or None where there is nothing to rank."""
    first, second = _rounded(first), _rounded(second)
    if (count := len(first)) < 3 or not (np.ptp(first) and np.ptp(second)):
        return Outcome("Spearman", count, None, None, 1.0)
    first, second = _centred_ranks(first), _centred_ranks(second)
    product = first @ second  # of halves, so it is exact
    r = float(product / math.sqrt((first @ first) * (second @ second)))
    # Maps have too few classes for the t approximation.
    if math.factorial(count) <= _SHUFFLES:
        orders = np.array(list(permutations(second)))
    else:
        shuffled = np.random.default_rng(0).permuted(np.tile(second, (_SHUFFLES, 1)), axis=1)
        orders = np.vstack([second, shuffled])
    products = orders @ first
    p = 2 * float(min(np.mean(products <= product), np.mean(products >= product)))
    return Outcome("Spearman", count, r, r * math.sqrt(count - 1), min(p, 1.0))


def z_test(test: str, count: int, difference: float, variance: float) -> Outcome:
    """For an estimated difference. With no variance to judge it by, it shows nothing."""
    z = difference / math.sqrt(variance) if variance > 0 else 0.0
    return Outcome(test, count, difference, z, _normal_p(z))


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


def ranks(values: np.ndarray) -> np.ndarray:
    """From 1. Equal values share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[which]


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    return ranks(values) - (len(values) + 1) / 2


def _normal_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def _rounded(values: ArrayLike) -> np.ndarray:
    """So that 0.3 - 0.2 ties with 0.2 - 0.1."""
    return np.asarray(values, np.float64).round(12)
