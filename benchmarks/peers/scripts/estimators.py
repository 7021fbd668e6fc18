"""Each method as a library's estimator, with rsclass's settings."""

from importlib import import_module
from typing import Any

import numpy as np
from job import LIBRARY


def estimator(method: str, pixels: np.ndarray, ranks: np.ndarray) -> Any:
    counts, bands = np.bincount(ranks), pixels.shape[1]
    match method:
        case "maxlike":
            few = {"solver": "eigen", "shrinkage": 0.01} if counts.min() <= bands else {}
            settings = {"priors": np.full(len(counts), 1 / len(counts)), "tol": 0, **few}
            return _new("discriminant_analysis.QuadraticDiscriminantAnalysis", **settings)
        case "forest" | "bagging" | "extra-trees":
            return _new(
                f"ensemble.{'ExtraTrees' if method == 'extra-trees' else 'RandomForest'}Classifier",
                LIBRARY,
                max_features=None if method == "bagging" else "sqrt",
                n_jobs=-1,
                random_state=0,
            )
        case "boost":
            return import_module("lightgbm").LGBMClassifier(
                min_child_samples=int(np.clip(counts.min() // 2, 1, 20)),
                min_data_in_bin=3 if len(ranks) > 500 else 1,
                max_delta_step=10,
                force_col_wise=True,
                n_jobs=-1,
                random_state=0,
                verbose=-1,
            )
        case "tree":
            return _new("tree.DecisionTreeClassifier", random_state=0)
        case "adaboost":
            tree = _new("tree.DecisionTreeClassifier", max_depth=8)
            return _new(
                "ensemble.AdaBoostClassifier", estimator=tree, n_estimators=100, random_state=0
            )
        case "bayes":
            return _new("naive_bayes.GaussianNB")
        case "vote":
            members = [(m, estimator(m, pixels, ranks)) for m in ("forest", "svm", "maxlike")]
            return _new("ensemble.VotingClassifier", estimators=members)
        case "logistic":
            learner = _new("linear_model.LogisticRegression", C=10, max_iter=1000)
        case "perceptron":
            learner = _new(
                "linear_model.SGDClassifier",
                loss="perceptron",
                penalty=None,
                learning_rate="constant",
                eta0=1,
                average=True,
                max_iter=500,
                random_state=0,
            )
        case "knn":
            learner = _new("neighbors.KNeighborsClassifier", LIBRARY, weights="distance")
        case "svm":
            learner = _new("svm.SVC", LIBRARY, C=10, gamma=1 / bands)
        case "mlp":
            learner = _new(
                "neural_network.MLPClassifier",
                hidden_layer_sizes=(64, 32),
                batch_size=int(np.clip(len(ranks) // 16, 16, 200)),
                learning_rate_init=0.003,
                max_iter=500,
                early_stopping=bool(len(ranks) >= 1000 and counts.min() >= 10),
                n_iter_no_change=30,
                random_state=0,
            )
    steps = [("scale", _new("preprocessing.StandardScaler")), ("learner", learner)]
    return _new("pipeline.Pipeline", steps=steps)


def fitted(method: str, pixels: np.ndarray, ranks: np.ndarray) -> Any:
    """A model that predicts on one thread, and in float32 where it can, which is its fastest."""
    if LIBRARY == "numpy":  # the classes' means and covariances
        classes = [pixels[ranks == rank] for rank in np.unique(ranks)]
        return np.array([c.mean(axis=0) for c in classes]), np.array([np.cov(c.T) for c in classes])
    if LIBRARY == "spectral":
        import spectral

        training = spectral.create_training_classes(pixels[:, None], ranks[:, None] + 1)
        return spectral.GaussianClassifier(training)
    # These take another path at another precision, so they are fitted at ours.
    sensitive = method in ("mlp", "perceptron", "boost")
    model = estimator(method, pixels, ranks)
    model.fit(pixels if sensitive else pixels.astype("f4"), ranks)
    if method == "mlp":
        for arrays in (model[-1].coefs_, model[-1].intercepts_):
            arrays[:] = [array.astype("f4") for array in arrays]
    if method == "perceptron":
        model[-1].coef_ = model[-1].coef_.astype("f4")
    if LIBRARY == "daal4py":
        return import_module("daal4py.mb").convert_model(model.booster_)
    threaded = model.estimators_[0] if method == "vote" else model
    if hasattr(threaded, "n_jobs"):
        threaded.n_jobs = 1
    return model


def _new(name: str, library: str = "sklearn", **settings: Any) -> Any:
    """Import no more than the one estimator needs."""
    module, kind = name.split(".")
    return getattr(import_module(f"{library}.{module}"), kind)(**settings)
