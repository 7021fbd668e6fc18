"""Our logistic regression, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from support import synthetic_scene

from rsclass.methods.learners import fit_learner, load_learner
from rsclass.methods.table import METHODS


@pytest.mark.parametrize(
    ("classes", "bands", "c", "balance"),
    [(4, 5, 10, "no"), (2, 5, 0.01, "no"), (3, 60, 0.1, "yes"), (20, 1, 1, "yes")],
)
def test_probabilities_are_those_of_the_optimum(classes, bands, c, balance):
    image, truth = synthetic_scene(classes, bands, (30, 60), "float64", noise=40)
    x, y = image.reshape(bands, -1).T, truth.ravel().astype(int) - 1
    x = np.column_stack([x, x[:, 0], np.ones(len(x))])  # a repeated band and a constant one
    learner = fit_learner(METHODS["logistic"], x, y, {"c": str(c), "balance": balance}, 0)
    ours = load_learner(learner, bands + 2, classes).predict(x.T.copy(), probabilities=True)
    weights = "balanced" if balance == "yes" else None
    library = LogisticRegression(C=c, class_weight=weights, tol=1e-10, max_iter=10_000)
    expected = library.fit(scale(x), y).predict_proba(scale(x))
    np.testing.assert_allclose(ours.probabilities.T, expected, atol=0.005)
