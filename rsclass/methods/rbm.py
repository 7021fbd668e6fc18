"""A restricted Boltzmann machine under a logistic layer, which together are a dense network."""

import numpy as np

from rsclass.methods.base import Learner
from rsclass.methods.dense import export_layers
from rsclass.methods.learners import Examples

_REACH = 2.0  # of the steps, in deviations to either side of a band's mean
_STEEPNESS = 4.0  # the change in a step's log-odds from its own height to the next's


def fit_rbm(
    examples: Examples, *, steps: int, hidden: int, rate: float, epochs: int, c: float
) -> Learner:
    from scipy.special import expit
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import BernoulliRBM

    # Visible units are on or off, so each band becomes soft steps, which are one more layer.
    scaling = examples.scaling()
    slope = _STEEPNESS * steps / (2 * _REACH)
    heights = ((np.arange(steps) + 0.5) / steps * 2 - 1) * _REACH
    coding = slope * np.eye(examples.bands).repeat(steps, axis=0)
    thresholds = -slope * np.tile(heights, examples.bands)
    visible = expit(scaling(examples.values) @ coding.T + thresholds)
    # The library takes its batches in order, and pixels come class by class.
    order = np.random.default_rng(examples.seed).permutation(len(examples.classes))
    rbm = BernoulliRBM(hidden, learning_rate=rate, n_iter=epochs, random_state=examples.seed)
    units = rbm.fit(visible[order]).transform(visible)

    top = LogisticRegression(C=c, max_iter=1000)
    top.fit(units, examples.classes, sample_weight=examples.weights)
    layers = (
        [coding, rbm.components_, top.coef_],
        [thresholds, rbm.intercept_hidden_, top.intercept_],
    )
    return export_layers(*layers, "logistic", scaling)
