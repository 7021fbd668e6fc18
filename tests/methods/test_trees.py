"""Forests on many pixels, which are sorted first, against scikit-learn's walk of the same trees."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from rsclass.methods import trees
from rsclass.methods.converting import learner_from
from rsclass.methods.ordering import SpectralOrder


def spectra(count, seed):
    """A band of many values, one of a few, and one that runs past both ends of a byte."""
    random = np.random.default_rng(seed)
    few, past = random.integers(0, 20, count), random.integers(-30, 300, count)
    return np.array([random.random(count) * 250, few + 0.1, past // 15 * 15])


@pytest.fixture(scope="module")
def library():
    values, random = spectra(3000, 0).T, np.random.default_rng(0)
    classes = (values @ [1, 9, 1] + random.normal(0, 60, 3000)).clip(0, 599) // 100
    return RandomForestClassifier(12, min_samples_leaf=2, random_state=0).fit(values, classes)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_sorted_pixels_get_the_librarys_shares(library, dtype, monkeypatch):
    pixels = spectra(20_011, 1)
    pixels[:, 5000:9000] = pixels[:, :1]  # batches of one spectrum
    tree = library.estimators_[0].tree_
    pixels[0, :200] = tree.threshold[tree.feature == 0][np.arange(200) % 50]
    pixels = (pixels.clip(0, 255) if dtype == "uint8" else pixels).astype(dtype)
    orders, order_of = [], SpectralOrder.of
    monkeypatch.setattr(SpectralOrder, "of", lambda given: orders.append(1) or order_of(given))

    ours = trees.load(learner_from(library), 3, 6).predict(pixels, probabilities=True)
    assert orders
    np.testing.assert_allclose(ours.probabilities.T, library.predict_proba(pixels.T), atol=1e-12)
    assert np.array_equal(ours.winners, ours.probabilities.argmax(axis=0))


def test_the_order_is_a_permutation_that_brings_like_pixels_together():
    pixels = spectra(50_000, 2)
    order = SpectralOrder.of(pixels)
    assert np.array_equal(order.restored(order.sorted(pixels)), pixels)
    batches = order.sorted(pixels)[:, : 48 * 1024].reshape(3, 48, 1024)
    assert (batches.std(axis=2).mean(axis=1) < 0.5 * pixels.std(axis=1)).all()
