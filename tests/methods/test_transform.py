"""The features that `auto` computes from a single pixel, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from rsclass.errors import ModelError
from rsclass.methods.learners import Examples, load_learner
from rsclass.training.candidates import Candidate
from rsclass.training.views import View

EVERYTHING = ("ratios", "changes", "quantiles", "parts")


def series(bands=3, periods=12, count=300):
    random = np.random.default_rng(0)
    classes = np.arange(count) % 3
    values = random.normal(200 * classes[:, None], 300, (count, bands * periods)).round()
    profiles = [{at: at * bands + band for at in range(periods)} for band in range(bands)]
    return Examples(values, classes, 0, {}), profiles


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize("count", [0, 1, 33, 300])
def test_a_season_of_two_bands(dtype, count):
    examples, profiles = series(2, 7)
    transform = View("", EVERYTHING).fit(examples, profiles)
    pixels = examples.values[:count].T
    logs = np.arcsinh(pixels / transform.scales[:, None]) - transform.centres[:, None]
    curves = [logs[0::2], logs[1::2], logs[0::2] - logs[1::2]]
    expected = [logs, curves[2], *(np.diff(curve, axis=0) for curve in curves)]
    expected += [np.sort(curve, axis=0) for curve in curves]
    for curve in curves:
        expected.append(np.sort(np.diff(curve, axis=0), axis=0)[[0, 1, 2, 4, 5]])
        expected += [np.sort(curve[:4], axis=0)[[0, 2, 3]], np.sort(curve[4:], axis=0)]
    np.testing.assert_allclose(transform(pixels.astype(dtype)), np.vstack(expected), atol=2e-6)


def test_compression_is_exact_at_any_size():
    transform = View("").fit(Examples(np.array([[-2.0], [2.0]]), np.arange(2), 0, {}), [])
    pixels = np.outer([-1, 1], np.logspace(-6, 18, 500)).reshape(1, -1)
    np.testing.assert_allclose(transform(pixels), np.arcsinh(pixels), rtol=2e-7)


@pytest.mark.parametrize("form", ["rows", "beside", "instead", "whitened", "quantiles"])
def test_a_pixel_is_classified_alike_in_any_batch(form):
    examples, profiles = series()
    del profiles[1][4]  # as when a constant column is left out
    learner = Candidate("student", view=View("", EVERYTHING, form, 4)).fit(examples, profiles)
    predictor = load_learner(learner, 36, 3)
    pixels = np.tile(examples.values.T, 12)
    whole = predictor.predict(pixels, probabilities=True)
    assert np.mean(whole.winners[:300] == examples.classes) > 0.85
    few = predictor.predict(pixels[:, -5:].copy(), probabilities=True)
    np.testing.assert_array_equal(few.probabilities, whole.probabilities[:, -5:])


@pytest.mark.parametrize("name", ["pairs", "windows", "ranks", "kept", "projected"])
def test_a_row_that_does_not_exist_is_refused(name):
    examples, profiles = series()
    learner = Candidate("student", view=View("", EVERYTHING, "beside", 4)).fit(examples, profiles)
    damaged = learner.arrays[name].copy()
    damaged.flat[0] = 10_000
    with pytest.raises(ModelError):
        load_learner(replace(learner, arrays={**learner.arrays, name: damaged}), 36, 3)
