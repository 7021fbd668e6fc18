"""Learners from estimators that were fitted elsewhere, read through their public attributes."""

from typing import Any

import numpy as np

from rsclass.errors import ModelError, listed
from rsclass.methods.base import Learner
from rsclass.methods.dense import export_linear, export_network
from rsclass.methods.gaussians import export_bayes
from rsclass.methods.learners import Scaling
from rsclass.methods.svm import export_svm
from rsclass.methods.tree_fitting import export_boosted, export_trees

# By exact name, since a subclass may predict otherwise.
_METHODS = {
    "RandomForestClassifier": "forest",
    "ExtraTreesClassifier": "extra-trees",
    "DecisionTreeClassifier": "tree",
    "BaggingClassifier": "bagging",
    "AdaBoostClassifier": "adaboost",
    "LGBMClassifier": "boost",
    "MLPClassifier": "mlp",
    "LogisticRegression": "logistic",
    "LinearDiscriminantAnalysis": "logistic",
    "Perceptron": "perceptron",
    "SVC": "svm",
    "GaussianNB": "bayes",
}


def method_name(estimator: Any) -> str:
    """The rsclass method that an estimator, or a pipeline's last step, amounts to."""
    kind = type(_steps(estimator)[-1]).__name__
    if kind not in _METHODS:
        raise ModelError(f"A {kind} cannot be converted. These can: {listed(_METHODS)}.")
    return _METHODS[kind]


def learner_from(estimator: Any) -> Learner:
    """Classes keep the order of `estimator.classes_`. A pipeline may hold StandardScalers."""
    method = method_name(estimator)
    *scalers, last = _steps(estimator)
    if not hasattr(last, "classes_"):
        raise ModelError(f"The {type(last).__name__} is not fitted. Call its fit method first.")
    several = getattr(last, "out_activation_", "") == "logistic" and last.n_outputs_ > 1
    _refuse(several or isinstance(last.classes_, list), "predicts several outputs")
    _refuse(len(last.classes_) < 2, "has only one class")
    scaling = _scaling(scalers, last.n_features_in_)

    if method == "boost":
        _check_booster(last)
        return export_boosted(last.booster_, scaling)
    if method == "svm":
        return export_svm(last, scaling, gamma=_gamma(last))
    if method == "mlp":
        return export_network(last, scaling)
    if method == "bayes":
        return export_bayes(last, scaling)
    if method in ("logistic", "perceptron"):
        return export_linear(last, scaling)
    members = getattr(last, "estimators_", [last])
    _refuse(not all(hasattr(member, "tree_") for member in members), "is not made of trees")
    return export_trees(last, scaling)


def _steps(estimator: Any) -> list[Any]:
    steps = getattr(estimator, "steps", [(None, estimator)])
    return [step for _, step in steps if step not in (None, "passthrough")]


def _scaling(scalers: list[Any], bands: int) -> Scaling:
    mean, deviation = np.zeros(bands), np.ones(bands)
    for scaler in scalers:
        kind = type(scaler).__name__
        _refuse(kind != "StandardScaler", f"has a {kind} step, where only StandardScaler is known")
        if scaler.with_mean:
            mean = mean + deviation * scaler.mean_
        if scaler.with_std:
            deviation = deviation * scaler.scale_
    return Scaling(mean, deviation)


def _check_booster(classifier: Any) -> None:
    dump = classifier.booster_.dump_model()
    plain = (
        dump.get("objective", "").startswith("multiclass ")
        or dump.get("objective") == "binary sigmoid:1"
    )
    _refuse(not plain or dump["average_output"], "has an objective or mode other than the default")
    nodes = [tree["tree_structure"] for tree in dump["tree_info"]]
    for node in nodes:
        unusual = node.get("decision_type", "<=") != "<=" or node.get("missing_type") == "Zero"
        _refuse(unusual or "leaf_const" in node, "has categorical, zero-as-missing or linear nodes")
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]


def _gamma(svc: Any) -> float:
    _refuse(svc.kernel not in ("rbf", "linear", "poly"), f"has the kernel {svc.kernel}")
    _refuse(svc.break_ties, "has break_ties=True")
    _refuse(not isinstance(svc.support_vectors_, np.ndarray), "was fitted to a sparse matrix")
    if svc.kernel == "linear":
        return 1.0
    # scikit-learn keeps the value that "scale" came to in private.
    _refuse(svc.gamma == "scale", "has gamma='scale'", "Give its training pixels and labels too.")
    return 1 / svc.n_features_in_ if svc.gamma == "auto" else svc.gamma


def _refuse(condition: object, complaint: str, remedy: str = "Refit it otherwise.") -> None:
    if condition:
        raise ModelError(f"The estimator cannot be converted: it {complaint}. {remedy}")
