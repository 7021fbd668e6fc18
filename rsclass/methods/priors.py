"""Other priors for a fitted learner, by Bayes' rule (Saerens and others 2002)."""

from dataclasses import dataclass

import numpy as np

from rsclass.methods.base import SCORES_AT_ONCE, Prediction, Predictor, predict_in_parts
from rsclass.methods.learners import Examples

ASSUMED = "class_shares"  # a learner's array of the priors that its probabilities assume


def class_shares(examples: Examples, *, balanced: bool = False) -> np.ndarray:
    counts = np.bincount(examples.classes)
    return (
        np.full(len(counts), 1 / len(counts))
        if balanced or examples.balance
        else counts / counts.sum()
    )


@dataclass(frozen=True)
class Reweighted:
    predictor: Predictor
    factors: np.ndarray  # each class's wanted prior, over the one that the learner assumes

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        if pixels.shape[1] > (step := SCORES_AT_ONCE // len(self.factors)):
            return predict_in_parts(self, pixels, step, probabilities)
        found = self.predictor.predict(pixels, probabilities=True)
        scores = found.probabilities * self.factors[:, None]
        shares = scores / scores.sum(axis=0) if probabilities else None
        return Prediction(scores.argmax(axis=0).astype(np.uint16), shares)
