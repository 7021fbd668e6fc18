"""Our SVM solver, against libsvm."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import synthetic_scene
from svm_reference import pair_margins

from rsclass import using
from rsclass.methods.learners import fit_learner
from rsclass.methods.table import METHODS


def scene(classes, bands, count):
    image, truth = synthetic_scene(classes, bands, (100, 80), "float64", noise=25)
    rows = np.random.default_rng(0).permutation(truth.size)[:count]
    return image.reshape(bands, -1).T[rows], truth.ravel()[rows].astype(int) - 1


def fit(x, y, **parameters):
    return fit_learner(METHODS["svm"], x, y, {k: str(v) for k, v in parameters.items()}, 0)


@pytest.mark.parametrize(
    ("shape", "kernel", "c", "gamma", "balance"),
    [
        ((4, 5, 3000), "rbf", 10, 0.2, "no"),
        ((4, 5, 3000), "linear", 1, 1, "no"),
        ((4, 5, 1500), "poly", 1, 0.2, "yes"),
        ((2, 3, 2500), "rbf", 100, 50, "no"),  # more free vectors than a working set holds
        ((30, 1, 400), "rbf", 10, 1, "yes"),
        ((3, 200, 100), "rbf", 10, 0.005, "no"),
    ],
)
def test_margins_are_libsvms(shape, kernel, c, gamma, balance):
    x, y = scene(*shape)
    ours, scaled = fit(x, y, kernel=kernel, c=c, gamma=gamma, balance=balance), StandardScaler()
    weights = "balanced" if balance == "yes" else None
    library = SVC(C=c, kernel=kernel, gamma=gamma, coef0=1, class_weight=weights, tol=1e-5)
    library.set_params(decision_function_shape="ovo").fit(scaled.fit_transform(x), y)
    expected = library.decision_function(scaled.transform(x))
    expected = -expected[:, None] if expected.ndim == 1 else expected
    np.testing.assert_allclose(pair_margins(ours, x), expected, atol=0.02, rtol=0.02)
    assert ours.findings["support_vectors"] == pytest.approx(len(library.support_), rel=0.02)


def test_equal_pixels_of_different_classes_end_the_search():
    x, y = np.repeat([[0.0], [0], [1]], 300, axis=0), np.arange(3).repeat(300)
    margins = pair_margins(fit(x, y), np.array([[0.0], [1]]))
    np.testing.assert_allclose(margins, [[0, 1, 1], [0, -1, -1]], atol=0.002)


def test_the_model_is_the_same_on_any_number_of_threads():
    with using(threads=1):
        alone = fit(*scene(5, 4, 1500)).arrays
    with using(threads=3):
        np.testing.assert_equal(fit(*scene(5, 4, 1500)).arrays, alone)
