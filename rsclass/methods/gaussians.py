"""Learners that run on the signature kernel: naive Bayes, and signature rules in an ensemble."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.methods.base import Learner, Prediction, require
from rsclass.methods.learners import Examples, Scaling
from rsclass.methods.parametric import SignatureRule
from rsclass.methods.signatures import Signature, regularised
from rsclass.methods.table import METHODS, Method, method_names
from rsclass.samples import Moments


@dataclass(frozen=True)
class Gaussians:
    rule: SignatureRule

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        if self.rule.has_probabilities or not probabilities:
            return self.rule.predict(pixels, probabilities=probabilities)
        winners = self.rule.predict(pixels).winners
        return Prediction(winners, 1.0 * (winners == np.arange(len(self.rule.biases))[:, None]))


def fit_bayes(examples: Examples) -> Learner:
    from sklearn.naive_bayes import GaussianNB

    # Scaled, so that the library's floor on variances does not depend on the bands' units.
    scaling = examples.scaling()
    bayes = GaussianNB().fit(scaling(examples.values), examples.classes, examples.weights)
    return export_bayes(bayes, scaling)


def export_bayes(bayes: Any, scaling: Scaling) -> Learner:
    arrays = {
        "means": bayes.theta_ * scaling.deviation + scaling.mean,
        "variances": bayes.var_ * scaling.deviation**2,
        "priors": bayes.class_prior_.astype(np.float64),
    }
    return Learner("gaussians", arrays, {"rule": "bayes"})


def fit_rule(method: Method, examples: Examples, arguments: dict[str, Any]) -> Learner:
    parts = [
        Moments.of(examples.values[examples.classes == i]) for i in range(examples.class_count)
    ]
    signatures = regularised([Signature.of(owner, part) for owner, part in enumerate(parts)])
    arrays = {
        "means": np.array([part.mean for part in parts]),
        "covariances": np.array([part.covariance for part in parts]),
        "usable": np.array([signature.usable_covariance for signature in signatures]),
        "counts": np.array([part.count for part in parts], np.int64),
    }
    return Learner("gaussians", arrays, {"rule": method.name, **arguments})


def load(learner: Learner, bands: int, classes: int) -> Gaussians:
    means = learner.array("means", np.float64, classes, bands)
    name = learner.choice("rule", "bayes", *method_names("rule"))
    if name == "bayes":
        variances = learner.array("variances", np.float64, classes, bands)
        priors = learner.array("priors", np.float64, classes)
        require(
            variances.min() > 1e-100 and priors.min() > 0, "a variance or prior is not positive"
        )
        starts = np.arange(classes + 1, dtype=np.int64)
        rule = SignatureRule.around("mahalanobis", means, variances**-0.5, starts)
        return Gaussians(
            replace(rule, constants=np.log(priors) - np.log(variances).sum(axis=1) / 2)
        )
    covariances = learner.array("covariances", np.float64, classes, bands, bands)
    counts = learner.array("counts", np.int64, classes)
    require(counts.min() > 0, "a count is not positive")
    signatures = [Signature(i, means[i], int(counts[i]), covariances[i]) for i in range(classes)]
    if "usable" in learner.arrays:
        usable = learner.array("usable", np.float64, classes, bands, bands)
        signatures = [replace(s, shrunk=own) for s, own in zip(signatures, usable, strict=True)]
    else:  # 0.1.0 shrank them on loading
        signatures = list(regularised(signatures, only_singular=True))
    method = METHODS[name]
    return Gaussians(method.function(signatures, **method.arguments(learner.settings)))
