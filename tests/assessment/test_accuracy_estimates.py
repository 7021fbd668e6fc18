"""The estimators against the published formulas, and their intervals against known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest

from rsclass.assessment.crosstab import CrossTab
from rsclass.assessment.design import Design, Strata
from rsclass.assessment.estimates import estimate
from rsclass.legend import Legend

LEGEND = Legend.build((i, None, None) for i in (1, 2, 3))
matrices = st.lists(st.integers(1, 90), min_size=9, max_size=9).map(lambda v: np.reshape(v, (3, 3)))


def crosstab_of(matrix):
    mapped, reference = np.indices(matrix.shape).reshape(2, -1)
    return CrossTab(LEGEND, mapped, reference, matrix.ravel())


def design_of(crosstab, pixels, members):
    strata = Strata(list(map(str, range(len(pixels)))), np.array(pixels), None)
    return Design.of("stratified", crosstab, strata, members, "sample")


@given(matrices)
def test_kappa_and_its_variance_by_the_four_thetas(matrix):
    p = matrix / matrix.sum()
    rows, columns = p.sum(axis=1), p.sum(axis=0)
    t1, t2, t3 = np.trace(p), rows @ columns, np.diag(p) @ (rows + columns)
    t4 = sum(p[i, j] * (rows[j] + columns[i]) ** 2 for i in range(3) for j in range(3))
    variance = (
        t1 * (1 - t1) / (1 - t2) ** 2
        + 2 * (1 - t1) * (2 * t1 * t2 - t3) / (1 - t2) ** 3
        + (1 - t1) ** 2 * (t4 - 4 * t2**2) / (1 - t2) ** 4
    ) / matrix.sum()
    found = estimate(crosstab_of(matrix), None)
    assert (found.kappa, found.kappa_variance) == approx(((t1 - t2) / (1 - t2), variance))
    wilson = binomtest(int(np.trace(matrix)), int(matrix.sum())).proportion_ci(method="wilson")
    assert found.overall.interval == approx(tuple(wilson), abs=1e-4)
    allocation = np.minimum(rows - np.diag(p), columns - np.diag(p)).sum()
    assert found.disagreement == approx((1 - t1 - allocation, allocation))


@given(matrices)
def test_the_equations_of_olofsson(matrix):
    pixels, crosstab = np.array([1000, 30_000, 700_000]), crosstab_of(matrix)
    found = estimate(crosstab, design_of(crosstab, pixels, crosstab.mapped))
    weights, n = pixels / pixels.sum(), matrix.sum(axis=1)
    within = matrix / n[:, None]
    spread = within * (1 - within) / (n - 1)[:, None]
    areas, users = weights @ within, np.diag(within)
    producers = weights * users / areas
    own = weights**2 * np.diag(spread)
    producer_variances = (
        (1 - producers) ** 2 * own + producers**2 * (weights**2 @ spread - own)
    ) / areas**2
    for estimates, values, variances in [
        ([found.overall], [weights @ users], [own.sum()]),
        (found.users, users, np.diag(spread)),
        (found.producers, producers, producer_variances),
        (found.areas, areas, weights**2 @ spread),
    ]:
        assert [item.value for item in estimates] == approx(values)
        assert [item.half_width for item in estimates] == approx(1.96 * np.sqrt(variances))


@pytest.mark.parametrize("strata", ["the map", "another map", "none"])
def test_area_intervals_cover_the_truth_95_times_in_100(strata):
    random, size, trials = np.random.default_rng(1), 200_000, 600
    truth = random.choice(3, size, p=[0.6, 0.3, 0.1])
    mapped, other = (
        np.where(random.random(size) < error, random.integers(3, size=size), truth)
        for error in (0.25, 0.4)
    )
    members = {"the map": mapped, "another map": other, "none": np.zeros(size, int)}[strata]
    pools = [np.flatnonzero(members == stratum) for stratum in np.unique(members)]
    real = [*np.bincount(truth) / size, (mapped == truth).mean()]
    covered, kappas = [], []
    for _ in range(trials):
        rows = np.concatenate([random.choice(p, 600 // len(pools), replace=False) for p in pools])
        crosstab = CrossTab(LEGEND, mapped[rows], truth[rows], np.ones(len(rows), int))
        found = estimate(crosstab, design_of(crosstab, list(map(len, pools)), members[rows]))
        pairs = zip([*found.areas, found.overall], real, strict=True)
        covered.append([item.interval[0] <= value <= item.interval[1] for item, value in pairs])
        kappas.append((found.kappa, found.kappa_variance))
    assert np.mean(covered, axis=0) == approx(0.95, abs=0.025)
    assert np.mean(kappas, axis=0)[1] == approx(np.var(kappas, axis=0)[0], rel=0.2)


def polygons(right, pixels):
    """Each polygon is wholly right or wholly wrong."""
    count = len(right)
    mapped = np.where(right, 0, 1)
    return CrossTab(LEGEND, mapped, np.zeros(count, int), np.full(count, pixels), np.arange(count))


def test_larger_polygons_do_not_narrow_the_interval():
    right = np.arange(50) < 40
    small, large = (estimate(polygons(right, n), None).overall.interval for n in (2, 2000))
    assert small == large == approx((0.8 - 0.11, 0.8 + 0.11), abs=0.02)


def test_thousands_of_polygons_give_the_binomial_interval():
    interval = estimate(polygons(np.arange(40_000) < 32_000, 9), None).overall.interval
    assert np.ptp(interval) / 2 == approx(1.96 * np.sqrt(0.8 * 0.2 / 40_000), rel=0.1)


def test_a_few_perfect_polygons_prove_little_and_one_proves_nothing():
    assert estimate(polygons([True] * 5, 900), None).overall.interval[0] < 0.6
    assert estimate(polygons([True], 900), None).overall.interval is None


def test_one_class_has_no_kappa():
    found = estimate(polygons([True] * 3, 1), None)
    assert (found.kappa, found.users[1].value, found.f1) == (None, None, [1, None, None])
