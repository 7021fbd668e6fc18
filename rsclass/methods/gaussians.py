"""Learners on the signature kernel: Bayesian networks, and signature rules in an ensemble."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.methods.base import Learner, Prediction, require
from rsclass.methods.learners import Examples, Scaling
from rsclass.methods.parametric import SignatureRule
from rsclass.methods.signatures import Signature, regularised
from rsclass.methods.table import METHODS, Method, method_names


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
    parts = examples.moments()
    signatures = regularised([Signature.of(i, part) for i, part in enumerate(parts)])
    arrays = {
        "means": np.array([part.mean for part in parts]),
        "covariances": np.array([part.covariance for part in parts]),
        "usable": np.array([signature.usable_covariance for signature in signatures]),
        "counts": np.array([part.count for part in parts], np.int64),
    }
    return Learner("gaussians", arrays, {"rule": method.name, **arguments})


def load(learner: Learner, bands: int, classes: int) -> Gaussians:
    means = learner.array("means", np.float64, classes, bands)
    name = learner.choice("rule", "bayes", "bayesnet", *method_names("rule"))
    if METHODS[name].kind == "learner":
        return Gaussians(_network(learner, means))
    covariances = learner.array("covariances", np.float64, classes, bands, bands)
    counts = learner.array("counts", np.int64, classes)
    require(counts.min() > 0, "a count is not positive")
    usable = learner.array("usable", np.float64, classes, bands, bands)
    signatures = [
        Signature(i, means[i], int(counts[i]), covariances[i], shrunk=usable[i])
        for i in range(classes)
    ]
    method = METHODS[name]
    return Gaussians(method.function(signatures, **method.arguments(learner.settings)))


def _network(learner: Learner, means: np.ndarray) -> SignatureRule:
    """Each band depends on the class and at most one other band. In naive Bayes, on none."""
    classes, bands = means.shape
    variances = learner.array("variances", np.float64, classes, bands)
    priors = learner.array("priors", np.float64, classes)
    require(variances.min() > 1e-100 and priors.min() > 0, "a variance or prior is not positive")
    weights, parents = variances**-0.5, None
    if "parents" in learner.arrays:
        parents = learner.array("parents", np.int64, bands)
        require(parents.min() >= 0 and parents.max() < bands, "a band's parent is unknown")
        slopes = learner.array("slopes", np.float64, classes, bands) * (parents != range(bands))
        residuals = np.eye(bands) - slopes[:, :, None] * np.eye(bands)[parents]
        require(np.linalg.det(residuals).all(), "its bands depend on one another in a circle")
        weights, parents = weights[:, :, None] * residuals, np.pad(parents, (0, bands % 2))
    starts = np.arange(classes + 1, dtype=np.int64)
    return replace(
        SignatureRule.around("mahalanobis", means, weights, starts),
        constants=np.log(priors) - np.log(variances).sum(axis=1) / 2,
        parents=parents,
    )
