"""Inputs on which a default once gave a far worse map than it should."""

from dataclasses import replace

import numpy as np
import pytest
from support import SAMPLE, read_raster, run_json, write_raster

from rsclass.methods.gaussians import fit_rule
from rsclass.methods.learners import Examples, fit_learner, load_learner
from rsclass.methods.parametric import maxlike
from rsclass.methods.signatures import Signature, regularised
from rsclass.methods.table import METHODS
from rsclass.model.migration import migrate
from rsclass.samples import Moments

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def clouds(counts, bands, gap, seed=0):
    """Pixels (pixels, bands) and their classes, whose means are `gap` deviations apart."""
    classes = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(classes), bands))
    return noise + classes[:, None] * gap / np.sqrt(bands), classes


def recalls(predictor, class_count, bands, gap):
    values, classes = clouds([500] * class_count, bands, gap, seed=1)
    winners = predictor.predict(np.ascontiguousarray(values.T)).winners
    return np.bincount(classes, winners == classes) / 500


def signatures_of(values, classes):
    return [Signature.of(i, Moments.of(values[classes == i])) for i in np.unique(classes)]


def olinda_with(tmp_path, share, value):
    """The scene with its first pixels set to `value`, and how many those are."""
    image = read_raster(SAMPLE / "olinda.tif")[:, :200, :200].astype("uint16", order="C")
    count = round(share * image[0].size)
    image.reshape(len(image), -1)[:, :count] = value
    return write_raster(tmp_path / "image.tif", image), count


@pytest.mark.parametrize(("share", "k"), [(0.03, 10), (0.0005, 10), (0.001, 5)])
def test_bright_pixels_do_not_leave_isodata_one_cluster_for_the_land(tmp_path, share, k):
    image, count = olinda_with(tmp_path, share, 20_000)
    result = run_json("cluster", image, "-o", tmp_path / "map.tif", "-k", k)
    land = read_raster(tmp_path / "map.tif").ravel()[count:]
    assert result["converged"]
    assert k - 2 <= len(np.unique(land)) <= k + 2
    assert np.bincount(land).max() < 0.5 * len(land)


def test_a_nearly_singular_pooled_covariance_is_no_target_for_shrinkage():
    rule = maxlike(regularised(signatures_of(*clouds([21] * 3, 60, 8))))
    assert recalls(rule, 3, 60, 8).min() > 0.85


def test_a_class_with_one_pixel_more_than_bands_survives_beside_a_singular_one():
    rule = maxlike(regularised(signatures_of(*clouds([5, 7, 50], 6, 4))))
    assert recalls(rule, 3, 6, 4).min() > 0.75


def test_a_stored_vote_keeps_the_shrinkage_that_it_was_trained_with():
    values, classes = clouds([20, 42], 40, 6)
    stored = fit_rule(METHODS["maxlike"], Examples(values, classes, 0, {}), {})
    assert recalls(load_learner(stored, 40, 2), 2, 40, 6).min() > 0.75

    # 0.1.0 stored the measured covariances alone, and shrank only the singular ones.
    first, second = signatures_of(values, classes)
    pooled, share = (20 * first.covariance + 42 * second.covariance) / 62, 40 / 59
    first = replace(first, shrunk=(1 - share) * first.covariance + share * pooled)
    arrays = {name: stored.arrays[name] for name in ("means", "covariances", "counts")}
    entries = {name: name for name in arrays}
    learner = {"family": "gaussians", "members": [], "arrays": entries}
    manifest = {"provenance": {}, "legend": {}, "rules": {}, "bands": [], "image_band_count": 40}
    migrate(manifest | {"learner": learner}, arrays)
    arrays = {name: arrays[entry] for name, entry in entries.items()}
    old = load_learner(replace(stored, arrays=arrays), 40, 2)
    np.testing.assert_allclose(old.rule.weights, maxlike([first, second]).weights, atol=1e-8)


def test_adaboost_on_few_pixels_is_more_than_one_tree():
    values, classes = clouds([20] * 3, 20, 4)

    def accuracy(**parameters):
        learner = fit_learner(METHODS["adaboost"], values, classes, parameters, 0)
        return recalls(load_learner(learner, 20, 3), 3, 20, 4).mean()

    assert accuracy() > accuracy(depth="8") + 0.1


@pytest.mark.parametrize("name", ["svm", "knn"])
def test_a_few_saturated_pixels_do_not_squeeze_the_classes_together(name):
    values, classes = clouds([100] * 3, 4, 5)
    values[[0, 150], :3] = 5000
    learner = fit_learner(METHODS[name], values, classes, {}, 0)
    assert recalls(load_learner(learner, 4, 3), 3, 4, 5).mean() > 0.93


@pytest.mark.parametrize("name", ["mlp", "logistic", "perceptron"])
def test_a_stray_pixel_pulls_no_harder_for_being_further_out(name):
    values, classes = clouds([100] * 3, 4, 5)
    found = []
    for stray in (100, 5000):
        values[0] = stray
        learner = fit_learner(METHODS[name], values, classes, {}, 0)
        found.append(recalls(load_learner(learner, 4, 3), 3, 4, 5))
    np.testing.assert_array_equal(*found)
