"""An SVM's margins, from its arrays as their layout is documented."""

from types import SimpleNamespace

import numpy as np
from sklearn.metrics import pairwise_kernels


def pair_margins(learner, x):
    """(pixels, pairs of classes), positive for the first of a pair."""
    svm, kernel = SimpleNamespace(**learner.arrays), learner.settings["kernel"]
    numbers = {"gamma": svm.numbers[0], "coef0": 1, "degree": learner.settings["degree"]}
    scaled = (x - svm.mean) / svm.deviation
    values = pairwise_kernels(scaled, svm.support, kernel, filter_params=True, **numbers)
    members = np.split(np.arange(len(svm.support)), svm.counts.cumsum()[:-1])
    sums = np.array([values[:, own] @ svm.coefficients[:, own].T for own in members])
    first, second = np.triu_indices(len(members), 1)
    return (sums[first, :, second - 1] + sums[second, :, first]).T + svm.intercepts
