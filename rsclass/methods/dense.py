"""The multilayer perceptron, and the linear models, which are one layer of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsclass.kernels import aligned
from rsclass.kernels.batches import batch_for
from rsclass.kernels.dense import ACTIVATIONS, BLOCK, Network, pack_layer, run_network
from rsclass.methods.base import ROUNDING, Learner, Prediction, padded, require, score_rows, softmax
from rsclass.methods.calibration import fit_platt_slope
from rsclass.methods.layers import Rechecked, scaling_rows
from rsclass.methods.learners import Examples, Scaling


def _run(network: Network, pixels: np.ndarray, probabilities: bool) -> Prediction:
    bands, count = pixels.shape
    winners = np.empty(padded(count), np.uint16)
    scores = score_rows(network.classes, count) if probabilities else None
    widest = max(bands, BLOCK * int(network.layers[:, 1].max()))
    units = aligned((2, widest, 64 // network.weights.itemsize), network.weights.dtype)
    run_network(pixels, network, batch_for(bands), units, winners, scores)
    return Prediction(winners[:count], None if scores is None else softmax(scores)[:, :count])


def load(learner: Learner, bands: int, classes: int) -> Rechecked:
    packed: list[np.ndarray] = []
    layers = []
    # Bounds on the units and on their float32 rounding, for a pixel of size 1.
    size = np.ones(bands)
    error = size * ROUNDING
    activation = ACTIVATIONS.index(learner.choice("activation", *ACTIVATIONS))
    for level in range(max(len(learner.arrays) // 2 - 1, 1)):
        weights = learner.array(f"weights{level}", np.float64, None, len(size))
        biases = learner.array(f"biases{level}", np.float64, len(weights))
        require(len(weights), "a layer is empty")
        layers.append((sum(map(len, packed)), -(-len(weights) // BLOCK), len(size)))
        packed.append(pack_layer(weights, biases).ravel())
        size = np.abs(weights) @ size + np.abs(biases) + 1
        error = np.abs(weights) @ error + ROUNDING * np.sqrt(weights.shape[1]) * size
        require(size.max() < 1e100, "its weights are absurd")
    require(len(size) == classes, "its last layer does not match its classes")
    weights = np.concatenate(packed)
    scaling = scaling_rows(learner, bands)
    exact = Network(scaling, weights, np.array(layers, np.int64), activation, classes, 0.0)
    if size.max() > 1e12:
        return Rechecked(_run, exact)
    quick = exact._replace(weights=weights.astype(np.float32), tolerance=float(error.max()))
    return Rechecked(_run, exact, quick)


def fit_perceptron(examples: Examples, *, epochs: int) -> Learner:
    from sklearn.linear_model import SGDClassifier

    scaling = examples.scaling()
    # The mean of all the weights visited, since the last ones depend on the last few pixels.
    perceptron = SGDClassifier(
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1,
        average=True,
        max_iter=epochs,
        random_state=examples.seed,
    )
    perceptron.fit(scaling(examples.clipped), examples.classes, sample_weight=examples.weights)
    unit = float(np.abs(perceptron.coef_).max()) or 1.0
    platt_slope = fit_platt_slope(
        lambda factor: load(
            export_linear(perceptron, scaling, factor / unit), examples.bands, examples.class_count
        ),
        examples,
        (0.01, 100),
    )
    return export_linear(perceptron, scaling, platt_slope / unit)


def export_network(network: Any, scaling: Scaling) -> Learner:
    weights = [matrix.T for matrix in network.coefs_]
    return export_layers(weights, network.intercepts_, network.activation, scaling)


def export_linear(estimator: Any, scaling: Scaling, platt_slope: float = 1.0) -> Learner:
    biases = np.broadcast_to(estimator.intercept_, len(estimator.coef_))
    return export_layers(
        [estimator.coef_ * platt_slope], [biases * platt_slope], "identity", scaling
    )


def export_layers(
    weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], activation: str, scaling: Scaling
) -> Learner:
    """Each layer's weights are (outputs, inputs)."""
    arrays = scaling.arrays
    for level, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        if level == len(weights) - 1 and len(matrix) == 1:
            # Two classes share one output: the log-odds of the second.
            matrix, bias = np.vstack([0 * matrix, matrix]), np.append(0, bias)
        arrays |= {f"weights{level}": matrix.astype("f8"), f"biases{level}": bias.astype("f8")}
    return Learner("dense", arrays, {"activation": activation})
