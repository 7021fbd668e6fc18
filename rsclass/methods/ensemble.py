"""A weighted vote among fitted methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsclass.kernels.batches import best_rows
from rsclass.methods.base import (
    SCORES_AT_ONCE,
    Learner,
    Prediction,
    Predictor,
    padded,
    predict_in_parts,
    require,
)
from rsclass.methods.gaussians import fit_rule
from rsclass.methods.learners import Examples, load_learner, vote_weights
from rsclass.methods.table import METHODS, Method

_MOST_MEMBERS = 200


@dataclass(frozen=True)
class Ensemble:
    members: list[Predictor]
    weights: np.ndarray
    soft: bool
    classes: int

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        count, step = pixels.shape[1], SCORES_AT_ONCE // self.classes
        if count > step:
            return predict_in_parts(self, pixels, step, probabilities)
        totals, winners = (
            np.zeros((self.classes, padded(count))),
            np.empty(padded(count), np.uint16),
        )
        shares, everyone = totals[:, :count], np.arange(self.classes, dtype=np.uint16)[:, None]
        for member, weight in zip(self.members, self.weights, strict=True):
            found = member.predict(pixels, probabilities=self.soft)
            votes = found.probabilities if self.soft else 1.0 * (found.winners == everyone)
            assert votes is not None
            shares += np.multiply(votes, weight, out=votes)
        best_rows(totals, winners)
        if not probabilities:
            return Prediction(winners[:count])
        return Prediction(winners[:count], np.divide(shares, self.weights.sum(), out=shares))


def fit_vote(examples: Examples, *, members: list[str], weights: str, voting: str) -> Learner:
    amounts = vote_weights(members, weights)
    fitted = []
    for name in members:
        prefix = f"{name}."
        parameters = {
            k.removeprefix(prefix): v
            for k, v in examples.parameters.items()
            if k.startswith(prefix)
        }
        fitted.append(fit_member(METHODS[name], examples, parameters))
    return replace(combine(fitted, amounts, voting), findings={"members": ", ".join(members)})


def fit_member(method: Method, examples: Examples, parameters: Mapping[str, str]) -> Learner:
    """Fit a learner or a signature rule so that it can join an ensemble."""
    if method.kind == "rule":
        return fit_rule(method, examples, method.arguments(parameters))
    return examples.fit(method, parameters)


def combine(members: Sequence[Learner], weights: Sequence[float], voting: str = "soft") -> Learner:
    arrays = {"weights": np.array(weights, np.float64)}
    return Learner("ensemble", arrays, {"voting": voting}, tuple(members))


def load(learner: Learner, bands: int, classes: int) -> Ensemble:
    weights = learner.array("weights", np.float64, len(learner.members))
    require(0 < len(weights) <= _MOST_MEMBERS, "it has no members, or too many")
    require(weights.min() > 0 and weights.max() < 1e9, "a member's weight is out of range")
    members = [load_learner(member, bands, classes) for member in learner.members]
    return Ensemble(members, weights, learner.choice("voting", "hard", "soft") == "soft", classes)
