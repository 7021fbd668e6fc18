"""Multinomial logistic regression, with scikit-learn's objective."""

import numpy as np
from scipy.optimize import minimize

from rsclass.methods.base import Learner, score_rows, softmax
from rsclass.methods.dense import export_layers
from rsclass.methods.learners import Examples

_CURVATURE = 0.01  # a typical p (1 - p); it decides only the speed
_TOLERANCE = 3e-4  # of the whitened gradient, which ends about as near the optimum as the library


def fit_logistic(examples: Examples, *, c: float) -> Learner:
    """Bands and dates are much alike, so L-BFGS takes far fewer steps on whitened ones."""
    scaling, (count, classes) = examples.scaling(), (len(examples.classes), examples.class_count)
    shares = (np.ones(count) if examples.weights is None else examples.weights) / count
    inputs = np.vstack([scaling(examples.clipped).T, np.ones(count)])
    penalties = np.append(np.full(examples.bands, 1 / (c * count)), 0)
    variances, axes = np.linalg.eigh(_CURVATURE * (inputs * shares) @ inputs.T + np.diag(penalties))
    whitening = axes.T / np.sqrt(np.maximum(variances, 1e-12 * variances[-1]))[:, None]
    inputs, penalty = whitening @ inputs, whitening * penalties @ whitening.T
    # Of two classes, the first keeps a score of zero.
    free, labelled = 1 if classes == 2 else classes, (examples.classes, np.arange(count))
    padded_scores = score_rows(classes, count)
    scores = padded_scores[:, :count]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(free, -1)
        scores[0] = 0
        np.matmul(weights, inputs, out=scores[-free:])
        softmax(padded_scores)
        loss = -shares @ np.log(np.maximum(scores[labelled], 1e-300))
        scores[labelled] -= 1
        pull = weights @ penalty
        gradient = (scores[-free:] * shares) @ inputs.T + pull
        return loss + np.vdot(pull, weights) / 2, gradient.ravel()

    options = {"gtol": _TOLERANCE, "ftol": 1e-14, "maxiter": 1000, "maxls": 50}
    start = np.zeros(free * len(inputs))
    found = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
    weights = found.x.reshape(free, -1) @ whitening
    return export_layers([weights[:, :-1]], [weights[:, -1]], "identity", scaling)
