"""A tree-augmented Gaussian Bayesian network (Friedman, Geiger and Goldszmidt 1997).

Within a class, each band is a straight line of one other band, plus Gaussian noise.
"""

import numpy as np

from rsclass.methods.base import Learner
from rsclass.methods.learners import Examples
from rsclass.methods.signatures import Signature, pooled_covariance

_POOLED_PIXELS = 2  # the weight of the pooled covariance, so that a class of two is not a line


def fit_bayesnet(examples: Examples) -> Learner:
    moments = examples.moments()
    counts = np.array([part.count for part in moments])
    pooled = pooled_covariance([Signature.of(i, part) for i, part in enumerate(moments)])
    scatters = np.array([part.scatter for part in moments]) + _POOLED_PIXELS * pooled
    covariances = scatters / (counts - 1 + _POOLED_PIXELS)[:, None, None]
    priors = np.full(len(counts), 1 / len(counts)) if examples.balance else counts / counts.sum()

    variances = np.diagonal(covariances, axis1=1, axis2=2)
    unexplained = (1 - covariances**2 / variances[:, :, None] / variances[:, None]).clip(1e-12)
    parents = _chow_liu_tree(np.tensordot(priors, -np.log(unexplained) / 2, 1))
    bands = np.arange(examples.bands)
    is_child = parents != bands
    arrays = {
        "means": np.array([part.mean for part in moments]),
        "parents": parents,
        "slopes": covariances[:, bands, parents] / variances[:, parents] * is_child,
        "variances": variances * np.where(is_child, unexplained[:, bands, parents], 1),
        "priors": priors,
    }
    return Learner("gaussians", arrays, {"rule": "bayesnet"})


def _chow_liu_tree(information: np.ndarray) -> np.ndarray:
    """Each band's parent in the tree of most mutual information. The first band is its own."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    tree = minimum_spanning_tree(information.max() + 1 - information)
    return breadth_first_order(tree, 0, directed=False)[1].clip(0).astype(np.int64)
