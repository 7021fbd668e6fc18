import numpy as np
import pytest
from pytest import approx

from rsclass.assessment.significance import (
    Outcome,
    holm,
    kruskal_wallis,
    mann_whitney,
    sign_test,
    spearman,
    verdict,
    wilcoxon,
)


@pytest.mark.parametrize(("plus", "minus", "z"), [(18, 12, 1.10), (25, 14, 1.76), (12, 18, -1.10)])
def test_sign_test_gives_the_textbook_z(plus, minus, z):
    assert sign_test(plus, minus).z == approx(z, abs=0.005)


def test_sign_test_is_exact():
    assert sign_test(6, 0).p == approx(2 / 2**6)
    assert sign_test(5, 1).p == approx(2 * 7 / 2**6)


def test_wilcoxon_gives_the_textbook_values():
    outcome = wilcoxon([7, 6, 4, 1, 2, 3, -1, 2, -2, 5, 0])
    assert (outcome.count, outcome.statistic) == (10, 44)
    assert outcome.z == approx(2.24, abs=0.005)
    assert outcome.p == approx(0.025, abs=0.001)


def test_rounding_does_not_break_ties():
    assert wilcoxon([0.3 - 0.2, 0.1 - 0.2, 0.1 + 0.2 - 0.3]).statistic == 0


def test_mann_whitney_gives_the_textbook_values():
    first = [55.1, 54.5, 53.2, 53.0, 55.5, 54.9, 55.8, 54.0, 54.2, 55.2]
    second = [56.1, 54.7, 54.4, 55.4, 54.1, 56.0, 55.5, 55.0, 54.3, 57.0]
    outcome = mann_whitney(first, second)
    assert (outcome.statistic, outcome.z) == (86.5, approx(-1.40, abs=0.005))
    assert not outcome.significant


def test_spearman_gives_the_textbook_value():
    outcome = spearman([1, 4, 9, 8, 6, 3, 5, 7, 2, 10], [1, 5, 6, 2, 9, 7, 3, 10, 4, 8])
    assert outcome.statistic == approx(0.4424, abs=5e-5)


def test_four_classes_in_one_order_could_be_chance():
    assert spearman([1, 2, 3, 4], [1, 2, 3, 4]).p == approx(2 / 24)


def test_kruskal_wallis_by_hand():
    outcome = kruskal_wallis([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    assert outcome.statistic == approx(12 / 90 * (36 + 225 + 576) / 3 - 30)
    assert outcome.p == approx(np.exp(-3.6))


@pytest.mark.filterwarnings("error")
def test_data_without_differences_show_none():
    outcomes = [
        sign_test(0, 0),
        wilcoxon([0, 0]),
        wilcoxon([0.5]),
        mann_whitney([1, 1], [1, 1]),
        kruskal_wallis([[1], [1], [1]]),
        spearman([1, 1, 1], [1, 2, 3]),
    ]
    assert [outcome.p for outcome in outcomes] == [1] * 6


def test_holm_steps_down_and_never_falls():
    adjusted = holm([Outcome("t", 9, 0, 1, p) for p in (0.04, 0.01, 0.03, 0.9)])
    assert [outcome.p_adjusted for outcome in adjusted] == approx([0.09, 0.04, 0.09, 0.9])
    assert [outcome.significant for outcome in adjusted] == [False, True, False, False]


def test_verdicts():
    assert verdict(sign_test(2, 30), "a", "b").startswith("b is more accurate than a: p < 0.001")
    assert "could be chance" in verdict(sign_test(18, 12), "a", "b")
    assert "the same" in verdict(sign_test(0, 0), "a", "b")
