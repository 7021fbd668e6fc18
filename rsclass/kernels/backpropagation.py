"""One epoch of a multilayer perceptron's training, in float64 and in mini-batches.

A layer's weights are (inputs + 1, outputs), padded. The last row is the biases, which a unit
that is always 1 brings in.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.dense import BLOCK, RELU, TANH, squash
from rsclass.kernels.simd import (
    absolute,
    load,
    maximum,
    multiply_add,
    spread,
    square_root,
    store,
    viewed,
    where,
)

_LANES = 8
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8  # of Adam (Kingma and Ba 2015)


class Descent(NamedTuple):
    activation: int
    batch: int
    is_adam: bool  # or else SGD with Nesterov's momentum
    rate: float
    momentum: float
    decay: float


class Training(NamedTuple):
    layers: ndarray  # a row is where a layer's weights start, its inputs, outputs and row length
    weights: ndarray
    moments: ndarray  # (2, weights), of the gradient
    steps: ndarray  # (1,), taken so far
    units: ndarray  # (layers + 1, batch, widest)
    errors: ndarray  # (2, batch, widest)
    gradient: ndarray
    transposed: ndarray

    @classmethod
    def of(cls, sizes: list[int], batch: int) -> "Training":
        inputs, outputs = np.array(sizes[:-1]), np.array(sizes[1:])
        lengths = _row_length(outputs)
        ends = np.cumsum((inputs + 1) * lengths)
        shape = batch + BLOCK, _row_length(max(sizes) + BLOCK)
        return cls(
            layers=np.column_stack([np.append(0, ends[:-1]), inputs, outputs, lengths]),
            weights=aligned((ends[-1],), float),
            moments=aligned((2, ends[-1]), float),
            steps=np.zeros(1, np.int64),
            units=aligned((len(sizes), *shape), float),
            errors=aligned((2, *shape), float),
            gradient=aligned((((inputs + BLOCK) * lengths).max(),), float),
            transposed=aligned((outputs[1:].max(), shape[1]), float),
        )

    def matrices(self) -> list[ndarray]:
        """Views of each layer's weights, without the padding."""
        return [
            self.weights[start:][: (inputs + 1) * length].reshape(-1, length)[:, :outputs]
            for start, inputs, outputs, length in self.layers
        ]


def _row_length(count: Any) -> Any:
    """An odd number of vectors, since rows a power of two apart compete in the cache."""
    return -(-count // _LANES) * _LANES | _LANES


@jit
def _multiply(
    left: ndarray, is_turned: bool, right: ndarray, rows: int, columns: int, product: ndarray
) -> None:
    """`left`, or its transpose, times `right`. Rows and columns are rounded up to whole blocks."""
    down, across = (1, left.shape[1]) if is_turned else (left.shape[1], 1)
    flat = viewed(left, (left.size,))
    for column in range(0, columns, _LANES):
        for row in range(0, rows, BLOCK):
            a = b = c = d = e = f = spread(0, load(right, (0, column), 64))
            for k in range(len(right)):
                x, at = load(right, (k, column), 64), row * down + k * across
                a = multiply_add(x, flat[np.uint64(at)], a)
                b = multiply_add(x, flat[np.uint64(at + down)], b)
                c = multiply_add(x, flat[np.uint64(at + 2 * down)], c)
                d = multiply_add(x, flat[np.uint64(at + 3 * down)], d)
                e = multiply_add(x, flat[np.uint64(at + 4 * down)], e)
                f = multiply_add(x, flat[np.uint64(at + 5 * down)], f)
            store(product, (row, column), a)
            store(product, (row + 1, column), b)
            store(product, (row + 2, column), c)
            store(product, (row + 3, column), d)
            store(product, (row + 4, column), e)
            store(product, (row + 5, column), f)


@jit
def _forward(training: Training, count: int, activation: int) -> None:
    for level in range(len(training.layers)):
        start, inputs, outputs, length = _layer(training, level)
        below, above = training.units[level], training.units[level + 1]
        for i in range(count):
            if level:
                for at in range(0, inputs if activation == RELU else 0, _LANES):
                    store(below, (i, at), maximum(load(below, (i, at), 64), 0))
                vectors = (inputs + _LANES - 1) // _LANES if activation > RELU else 0
                squash(viewed(below[i], (vectors, _LANES)), vectors, activation)
            below[i, inputs] = 1
        weights = viewed(training.weights[start:], (inputs + 1, length))
        _multiply(below, False, weights, count, outputs, above)


@jit
def _layer(training: Training, level: int) -> tuple[int, int, int, int]:
    row = training.layers[level]
    return row[0], row[1], row[2], row[3]


@jit
def _cross_entropy(scores: ndarray, label: int, weight: float, errors: ndarray) -> float:
    """One sample's weighted loss. Its derivatives go to `errors`, and zeros to their padding."""
    highest, total = scores[0], 0.0
    for score in scores:
        highest = max(highest, score)
    for k in range(len(scores)):
        errors[k] = np.exp(scores[k] - highest)
        total += errors[k]
    for k in range(len(scores)):
        errors[k] = weight * (errors[k] / total - (k == label))
    for k in range(len(scores), (len(scores) + _LANES - 1) // _LANES * _LANES):
        errors[k] = 0
    if len(scores) == 2:  # one output serves, the log-odds of the second class
        errors[0] = 0
    return weight * (np.log(total) + highest - scores[label])


@jit
def _flushed(x: Any) -> Any:
    """The weights of a dead unit decay into denormal numbers, which are slow."""
    return where(absolute(x) < 1e-100, 0, x)


@jit
def _update(training: Training, level: int, descent: Descent, total_weight: float) -> float:
    """Step against the gradient. Returns the sum of the squared weights from before."""
    start, inputs, outputs, length = _layer(training, level)
    weights, moments, steps = training.weights, training.moments, float(training.steps[0])
    rate, share = descent.rate, 1 / total_weight
    adam_rate = rate * np.sqrt(1 - _BETA_2**steps) / (1 - _BETA_1**steps)
    squares = spread(0, load(weights, 0, 64))
    for row in range(inputs + 1):
        is_penalised = 1.0 if row < inputs else 0.0
        for place in range(row * length, row * length + outputs, _LANES):
            at = start + place
            weight, first = load(weights, at, 64), load(moments, (0, at), 64)
            squares = multiply_add(weight * is_penalised, weight, squares)
            slope = load(training.gradient, place, 64) + weight * (descent.decay * is_penalised)
            slope *= share
            if descent.is_adam:
                first = first * _BETA_1 + slope * (1 - _BETA_1)
                second = load(moments, (1, at), 64) * _BETA_2 + slope * slope * (1 - _BETA_2)
                store(moments, (1, at), _flushed(second))
                weight -= first * adam_rate / (square_root(second) + _EPSILON)
            else:
                first = first * descent.momentum - slope * rate
                weight += first * descent.momentum - slope * rate
            store(moments, (0, at), _flushed(first))
            store(weights, at, _flushed(weight))
    store(training.gradient, 0, squares)
    total = 0.0
    for lane in range(_LANES):
        total += training.gradient[lane]
    return total


@jit
def _backward(training: Training, level: int, count: int, activation: int) -> None:
    """From the errors of a layer's outputs to its gradient and the errors of its inputs."""
    start, inputs, outputs, length = _layer(training, level)
    units, turned = training.units[level], training.transposed
    errors, earlier = training.errors[~level & 1], training.errors[level & 1]
    gradient = viewed(training.gradient, (inputs + BLOCK, length))
    _multiply(units, True, errors[:count], inputs + 1, outputs, gradient)
    if level == 0:
        return
    weights = viewed(training.weights[start:], (inputs + 1, length))
    for k in range(outputs):
        for i in range(inputs):
            turned[k, i] = weights[i, k]
        for i in range(inputs, (inputs + _LANES - 1) // _LANES * _LANES):
            turned[k, i] = 0
    _multiply(errors, False, turned[:outputs], count, inputs, earlier)
    for i in range(count):
        for at in range(0, inputs, _LANES):
            unit, error = load(units, (i, at), 64), load(earlier, (i, at), 64)
            if activation == RELU:
                error = where(unit > 0, error, 0)
            else:
                error *= (1 - unit) * (unit + 1 if activation == TANH else unit)
            store(earlier, (i, at), error)


@kernel
def run_epoch(
    values: ndarray,
    classes: ndarray,
    sample_weights: ndarray,
    order: ndarray,
    descent: Descent,
    learns: bool,
    training: Training,
    totals: ndarray,
) -> None:
    """Pass over the rows in `order`, adding to `totals` their loss and the weight of the hits."""
    depth = len(training.layers)
    class_count = training.layers[depth - 1, 2]
    for first in range(0, len(order), max(descent.batch, 1)):
        rows = order[first : first + descent.batch]
        for i in range(len(rows)):
            source, target = values[rows[i]], training.units[0, i]
            for band in range(len(source)):
                target[band] = source[band]
        _forward(training, len(rows), descent.activation)
        loss = total_weight = 0.0
        for i in range(len(rows)):
            label, weight = classes[rows[i]], sample_weights[rows[i]]
            scores, is_hit = training.units[depth, i, :class_count], True
            loss += _cross_entropy(scores, label, weight, training.errors[depth & 1, i])
            for score in scores:
                is_hit &= score <= scores[label]
            total_weight += weight
            totals[1] += weight * is_hit
        training.steps[0] += learns
        for level in range(depth - 1 if learns else -1, -1, -1):
            _backward(training, level, len(rows), descent.activation)
            loss += descent.decay / 2 * _update(training, level, descent, total_weight)
        totals[0] += loss / total_weight * len(rows)
