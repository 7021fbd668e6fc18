"""Our network's training, against scikit-learn's. test_learners compares more shapes."""

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.utils.class_weight import compute_sample_weight
from support import synthetic_scene

from rsclass.errors import OptionError
from rsclass.methods.learners import fit_learner, load_learner
from rsclass.methods.table import METHODS

IMAGE, TRUTH = synthetic_scene(4, 5, (100, 80), "float64", noise=25)
VALUES, CLASSES = IMAGE.reshape(len(IMAGE), -1).T, TRUTH.ravel().astype(int) - 1


def fit(x, y, **parameters):
    return fit_learner(METHODS["mlp"], x, y, {k: str(v) for k, v in parameters.items()}, 0)


def test_weights_and_the_last_epoch_are_the_librarys():
    x, y = VALUES[::17], CLASSES[::17]
    ours = fit(x, y, hidden="16,8", decay=0.5, patience=2, balance="yes")
    options = {"batch_size": len(y) // 16, "learning_rate_init": 0.003, "random_state": 0}
    library = MLPClassifier((16, 8), alpha=0.5, n_iter_no_change=2, max_iter=500, **options)
    library.fit(scale(x), y, sample_weight=compute_sample_weight("balanced", y))
    assert ours.findings["epochs"] == library.n_iter_ < 500
    for level, matrix in enumerate(library.coefs_):
        np.testing.assert_allclose(ours.arrays[f"weights{level}"], matrix.T, atol=1e-8)


def test_a_held_out_tenth_stops_it_at_its_best_epoch():
    x, y = VALUES[::3], CLASSES[::3]
    ours = fit(x, y, patience=10)
    # The last gain came just before its patience began to run out.
    shorter = fit(x, y, patience=10, epochs=ours.findings["epochs"] - 11)
    np.testing.assert_equal(shorter.arrays, ours.arrays)
    library = MLPClassifier((64, 32), early_stopping=True, learning_rate_init=0.003, random_state=0)
    expected = library.fit(scale(x), y).score(scale(VALUES), CLASSES)
    winners = load_learner(ours, 5, 4).predict(VALUES.T.copy()).winners
    assert np.mean(winners == CLASSES) > expected - 0.01


def test_a_rate_that_diverges_is_refused():
    with pytest.raises(OptionError, match="Lower -p rate"):
        fit(VALUES[::17], CLASSES[::17], solver="sgd", rate=10, momentum=1, decay=1000)
