"""Dense layers on one 64-byte vector of pixels, in float32 or float64.

SVMs and nearest neighbours build on the same layer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.batches import batch_starts, best_row, exponential, load_batch, store_winners
from rsclass.kernels.simd import (
    absolute,
    convert,
    load,
    load_like,
    maximum,
    minimum,
    multiply_add,
    spread,
    store,
    viewed,
)

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
IDENTITY, RELU, TANH, LOGISTIC = range(len(ACTIVATIONS))
BLOCK = 6  # rows of a layer that are taken at once, which fills AVX2's registers


class Network(NamedTuple):
    scaling: ndarray  # per band, the mean to subtract and the factor to apply
    weights: ndarray  # packed layers, end to end
    layers: ndarray  # a row is where a layer's weights start, its blocks, and its inputs
    activation: int
    classes: int
    tolerance: float  # a winner is unsure where its lead is within this times the pixel's size


def pack_layer(weights: ndarray, biases: ndarray | float = 0.0) -> ndarray:
    """From (outputs, inputs) to (blocks, 1 + inputs, BLOCK), biases first."""
    rows = np.zeros((-(-len(weights) // BLOCK) * BLOCK, 1 + weights.shape[1]))
    rows[: len(weights), 0], rows[: len(weights), 1:] = biases, weights
    return np.ascontiguousarray(rows.reshape(-1, BLOCK, rows.shape[1]).transpose(0, 2, 1))


@jit
def layer(weights: ndarray, inputs: ndarray, outputs: ndarray, at: int, activation: int) -> None:
    """outputs = activation(W inputs + b), for the pixels from `at` and packed `weights`."""
    pattern = load(inputs, (0, at), 64)
    weights = viewed(weights, (weights.shape[0], weights.shape[1], BLOCK))  # a constant stride
    for block in range(weights.shape[0]):
        w = weights[block]
        a, b, c = spread(w[0, 0], pattern), spread(w[0, 1], pattern), spread(w[0, 2], pattern)
        d, e, f = spread(w[0, 3], pattern), spread(w[0, 4], pattern), spread(w[0, 5], pattern)
        for column in range(w.shape[0] - 1):
            x, row = load(inputs, (column, at), 64), w[np.uint64(column + 1)]
            a, b, c = (
                multiply_add(x, row[0], a),
                multiply_add(x, row[1], b),
                multiply_add(x, row[2], c),
            )
            d, e, f = (
                multiply_add(x, row[3], d),
                multiply_add(x, row[4], e),
                multiply_add(x, row[5], f),
            )
        if activation == RELU:
            a, b, c = maximum(a, 0), maximum(b, 0), maximum(c, 0)
            d, e, f = maximum(d, 0), maximum(e, 0), maximum(f, 0)
        store(outputs, (BLOCK * block, at), a)
        store(outputs, (BLOCK * block + 1, at), b)
        store(outputs, (BLOCK * block + 2, at), c)
        store(outputs, (BLOCK * block + 3, at), d)
        store(outputs, (BLOCK * block + 4, at), e)
        store(outputs, (BLOCK * block + 5, at), f)


@jit
def standardise(batch: ndarray, at: int, scaling: ndarray, inputs: ndarray) -> Any:
    """Scale in float64, whatever the inputs' type. Returns each pixel's largest magnitude."""
    largest = spread(0, load(inputs, (0, 0), 64))
    for band in range(batch.shape[0]):
        exact = (load_like(batch, (band, at), largest) - scaling[band, 0]) * scaling[band, 1]
        value = convert(exact, inputs)
        store(inputs, (band, 0), value)
        largest = maximum(absolute(value), largest)
    return largest


@jit
def squash(units: ndarray, count: int, activation: int) -> None:
    """The logistic function, or tanh, which is the same curve stretched."""
    stretch = 2 if activation == TANH else 1
    for unit in range(count):
        falling = exponential(minimum(load(units, (unit, 0), 64) * -stretch, 80))
        store(units, (unit, 0), stretch / (falling + 1) - (stretch - 1))


@kernel
def run_network(
    pixels: ndarray,
    network: Network,
    batch: ndarray,
    units: ndarray,
    winners: ndarray,
    scores: ndarray | None,
) -> None:
    """`units` is (2, the widest layer, 64 bytes)."""
    scaling, weights, layers, activation, classes, tolerance = network
    lanes, depth = units.shape[2], layers.shape[0]
    for start in batch_starts(pixels.shape[1], batch.shape[1]):
        load_batch(pixels, start, batch)
        for at in batch_starts(min(batch.shape[1], pixels.shape[1] - start), lanes):
            size = standardise(batch, at, scaling, units[0])
            for level in range(depth):
                first, blocks, inputs = layers[level, 0], layers[level, 1], layers[level, 2]
                packed = viewed(weights[first:], (blocks, 1 + inputs, BLOCK))
                outputs, hidden = units[1 - level % 2], level < depth - 1
                layer(packed, units[level % 2], outputs, 0, activation if hidden else IDENTITY)
                if hidden and activation > RELU:
                    squash(outputs, BLOCK * blocks, activation)
            outputs = units[depth % 2]
            winner, best, second = best_row(outputs, classes, 0)
            store_winners(winner, best - second > maximum(size, 1) * tolerance, winners, start + at)
            if scores is not None:
                for class_index in range(classes):
                    store(
                        scores,
                        (class_index, start + at),
                        convert(load(outputs, (class_index, 0), 64), scores),
                    )
