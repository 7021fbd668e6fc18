"""Fit and save a model, after any grid search or cross-validation; or compare methods."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from estimators import estimator, fitted
from job import METHOD, MODEL, OPTIONS, option
from labelled import patches, read_labelled

pixels, ids, labels = read_labelled()
classes, ranks = np.unique(ids, return_inverse=True)
methods = OPTIONS.get("-m", [METHOD])


@contextmanager
def in_folds() -> Iterator[dict[str, Any]]:
    from joblib import parallel_config
    from sklearn.model_selection import StratifiedGroupKFold

    folds = StratifiedGroupKFold(int(option("--cv", "5")))
    with parallel_config("threading"):  # processes take longer to start than these fits do
        yield {"cv": list(folds.split(pixels, ranks, patches(labels))), "n_jobs": -1}


def validated(method: str) -> tuple[np.ndarray, Any]:
    """Each pixel's held-out prediction, and for a report the learning curve."""
    from sklearn import model_selection as selection

    model, curve = estimator(method, pixels, ranks), None
    with in_folds() as common:
        if "--report" in OPTIONS:
            shares = {"train_sizes": [1 / 8, 1 / 4, 1 / 2], "shuffle": True, "random_state": 0}
            sizes, _, scores = selection.learning_curve(model, pixels, ranks, **shares, **common)
            curve = sizes, scores.mean(axis=1)
        return selection.cross_val_predict(model, pixels, ranks, **common), curve


def searched(method: str) -> Any:
    from sklearn.model_selection import GridSearchCV

    grid = {"learner__C": [float(setting.removeprefix("c=")) for setting in OPTIONS["--grid"]]}
    with in_folds() as common:
        return GridSearchCV(estimator(method, pixels, ranks), grid, **common).fit(pixels, ranks)


def report(model: Any, predicted: np.ndarray, curve: Any) -> None:
    from job import INPUTS
    from pictures import error_matrix, figure, signature_plots, write_page
    from scene import Scene

    preview = Scene(INPUTS).grid.read()
    preview = model.predict(preview.reshape(len(preview), -1).T).reshape(preview.shape[1:])
    plots = [figure("imshow", preview), figure("plot", *curve), *signature_plots(pixels, ranks)]
    write_page(option("--report"), error_matrix(predicted, ranks), plots)


figure_to_compare: float = len(ids)
if len(methods) > 1:
    from itertools import combinations

    from scipy.stats import wilcoxon

    right = [validated(method)[0] == ranks for method in methods]
    groups = np.unique(patches(labels), return_inverse=True)[1]
    by_group = [np.bincount(groups, hits) / np.bincount(groups) for hits in right]
    print([wilcoxon(*pair).pvalue for pair in combinations(by_group, 2)])
    figure_to_compare = np.mean(right)
elif "--grid" in OPTIONS:
    search = searched(methods[0])
    MODEL.write_bytes(pickle.dumps((search.best_estimator_, classes)))
    figure_to_compare = search.best_score_
else:
    model = fitted(methods[0], pixels, ranks)
    MODEL.write_bytes(pickle.dumps((model, classes)))
    if OPTIONS.keys() & {"--cv", "--report"}:
        predicted, curve = validated(methods[0])
        figure_to_compare = np.mean(predicted == ranks)
        if curve:
            report(model, predicted, curve)
print(figure_to_compare)
