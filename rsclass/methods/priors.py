"""Other priors for a fitted learner, by Bayes' rule (Saerens and others 2002)."""

from dataclasses import dataclass

import numpy as np

from rsclass.methods.base import Prediction, Predictor
from rsclass.methods.learners import Examples

ASSUMED = "class_shares"  # a learner's array of the priors that its probabilities assume
_SCORES_AT_ONCE = 1 << 20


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
        count, step = pixels.shape[1], _SCORES_AT_ONCE // len(self.factors)
        winners = np.empty(count, np.uint16)
        shares = np.empty((len(self.factors), count)) if probabilities else None
        for start in range(0, count, step):
            part = slice(start, start + step)
            found = self.predictor.predict(
                np.ascontiguousarray(pixels[:, part]), probabilities=True
            )
            scores = found.probabilities * self.factors[:, None]
            winners[part] = scores.argmax(axis=0)
            if shares is not None:
                shares[:, part] = scores / scores.sum(axis=0)
        return Prediction(winners, shares)
