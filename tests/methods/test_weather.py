"""Another year's weather, as `auto` simulates it."""

import numpy as np
import pytest
from seasons import reference

from rsclass.methods.learners import Examples, load_learner
from rsclass.methods.weather import Weather, filled
from rsclass.training.candidates import Candidate

PIXELS = 4000
CLASSES = np.arange(PIXELS) % 2


def weathered(weather, curves):
    """(pixels, periods, bands), beside a band of no period, which must stay as it is."""
    _, periods, bands = curves.shape
    profiles = [{at: at * bands + band for at in range(periods)} for band in range(bands)]
    values = np.column_stack([curves.reshape(PIXELS, -1), np.arange(PIXELS)])
    found = weather.applied(Examples(values, CLASSES, 0, {}), profiles, np.random.default_rng(0))
    np.testing.assert_array_equal(found[:, -1], np.arange(PIXELS))
    return found[:, :-1].reshape(curves.shape)


def clocks(periods):
    times = np.tile(np.arange(float(periods)), (PIXELS, 1))
    return np.stack([times, 100 - 2 * times], axis=2)


@pytest.mark.parametrize(("periods", "deviation"), [(24, 0.7), (12, 0.7), (6, 0.35)])
def test_jitter_moves_all_of_a_period_s_bands_to_one_nearby_date(periods, deviation):
    moved = weathered(Weather(jitter=0.7), clocks(periods))
    np.testing.assert_allclose(moved[..., 1], 100 - 2 * moved[..., 0])
    assert moved[:, periods // 2, 0].std() == pytest.approx(deviation, rel=0.05)
    assert 0 <= moved[..., 0].min() < moved[..., 0].max() <= periods - 1


def test_a_swap_repeats_a_nearby_period_unblended():
    times = weathered(Weather(swaps=0.3), clocks(12))[:, 6, 0]
    assert set(times) == {4, 5, 6, 7, 8}
    assert np.mean(times != 6) == pytest.approx(0.3, abs=0.03)


def test_gaps_come_in_spells():
    curves = np.random.default_rng(1).random((PIXELS, 24, 1))
    hidden = (weathered(Weather(gaps=0.25), curves) - curves)[..., 0].round(9) != 0
    assert hidden.mean() == pytest.approx(0.25, abs=0.02)
    assert hidden[:, 1:][hidden[:, :-1]].mean() > 0.75


def test_gaps_are_filled_as_in_a_composite():
    random = np.random.default_rng(0)
    curves, clear = random.random((50, 7, 2)), random.random((50, 7)) < 0.5
    clear[np.arange(50), np.arange(50) % 7] = True
    dates = np.where(clear[..., None], curves, np.nan).transpose(1, 2, 0)
    expected = reference(dates, range(7), 7).transpose(2, 0, 1)
    np.testing.assert_allclose(filled(curves, clear), expected)


def test_noise_has_the_bands_covariance_within_classes():
    within = [[4, 3], [3, 9]]
    curves = np.random.default_rng(1).multivariate_normal([0, 0], within, (PIXELS, 3))
    curves += 1000 * CLASSES[:, None, None]
    noise = weathered(Weather(noise=0.5), curves) - curves
    np.testing.assert_allclose(np.cov(noise.reshape(-1, 2).T) / 0.25, within, rtol=0.1)


@pytest.mark.parametrize("periods", [1, 2])
def test_the_shortest_series_stay_within_their_own_values(periods):
    moved = weathered(Weather(jitter=0.7, swaps=0.3, gaps=0.25), clocks(periods))[..., 0]
    assert (moved.min(), moved.max()) == pytest.approx((0, periods - 1), abs=0.01)


def test_a_member_states_the_priors_that_it_learnt():
    classes = np.repeat([0, 1], [640, 10])
    examples = Examples(np.random.default_rng(0).random((650, 1)), classes, 0, {})
    member = Candidate("logistic", "c=0.0001", weather=Weather())
    predictor = load_learner(member.fit(examples, []), 1, 2)
    found = predictor.predict(np.array([[0.5]]), probabilities=True).probabilities[:, 0]
    np.testing.assert_allclose(member.priors(examples), [16 / 17, 1 / 17])
    np.testing.assert_allclose(found, [16 / 17, 1 / 17], atol=0.01)
