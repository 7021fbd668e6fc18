import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rsclass.methods.learners import fit_learner, load_learner
from rsclass.methods.table import METHODS


def test_many_bands_that_vary_in_few_ways():
    """The search then projects only the leading axes."""
    random = np.random.default_rng(0)
    values = random.normal(size=(900, 6)) @ random.normal(size=(6, 120))
    values = (values + random.normal(0, 0.2, values.shape)) * random.uniform(1, 100, 120)
    x, y, pixels = values[:400], random.integers(3, size=400), values[400:]
    predictor = load_learner(fit_learner(METHODS["knn"], x, y, {}, 0), 120, 3)
    assert predictor.tree.scales.size
    ours = predictor.predict(pixels.T.copy(), probabilities=True).probabilities
    library = make_pipeline(StandardScaler(), KNeighborsClassifier(weights="distance")).fit(x, y)
    np.testing.assert_allclose(ours.T, library.predict_proba(pixels), atol=1e-9)
