"""Support vector machines: a layer of kernel values, a layer of coefficients, and a vote."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.batches import (
    batch_for,
    batch_starts,
    best_row,
    exponential,
    load_batch,
    store_winners,
)
from rsclass.kernels.dense import BLOCK, IDENTITY, layer, standardise
from rsclass.kernels.simd import (
    absolute,
    convert,
    load,
    minimum,
    multiply_add,
    power_of_two,
    spread,
    store,
    viewed,
    where,
)

LINEAR, RBF = 0, -1  # a positive kind is a polynomial's degree


class SVM(NamedTuple):
    scaling: ndarray
    kind: int
    vectors: ndarray  # a packed layer over the bands and the pixel's squared length
    block_starts: ndarray  # of each class's support vectors
    coefficients: ndarray  # one packed layer per class, end to end
    intercepts: ndarray
    platt_slope: float
    # A margin's relative error is at most a + b |pixel|^2.
    tolerance: tuple[float, float] = 0.0, 0.0


class Scratch(NamedTuple):
    batch: ndarray
    inputs: ndarray
    values: ndarray
    sums: ndarray
    votes: ndarray
    odds: ndarray

    @classmethod
    def of(cls, svm: SVM) -> "Scratch":
        bands, classes, dtype = len(svm.scaling), len(svm.block_starts) - 1, svm.vectors.dtype

        def vectors(*shape: int) -> ndarray:
            return aligned((*shape, 64 // dtype.itemsize), dtype)

        return cls(
            batch=batch_for(bands),
            inputs=vectors(bands + 1),
            values=vectors(BLOCK * int(np.diff(svm.block_starts).max())),
            sums=vectors(classes, -(-(classes - 1) // BLOCK) * BLOCK),
            votes=vectors(classes),
            odds=vectors(classes),
        )


@jit
def kernel_values(vectors: ndarray, inputs: ndarray, kind: int, values: ndarray) -> None:
    layer(vectors, inputs, values, 0, IDENTITY)
    if kind == RBF:
        for row in range(0, BLOCK * vectors.shape[0], 2):  # two rows share the constants' loads
            store(values, (row, 0), power_of_two(load(values, (row, 0), 128)))
    else:
        for row in range(BLOCK * vectors.shape[0]):
            base = power = load(values, (row, 0), 64)
            for _ in range(kind - 1):
                power *= base
            store(values, (row, 0), power)


@kernel
def vote_in_pairs(
    pixels: ndarray, svm: SVM, scratch: Scratch, winners: ndarray, scores: ndarray | None
) -> None:
    """Each class's own vectors give its side of its contest with every other class.

    Probabilities couple the pairs' sigmoids as in Price et al. 1995, and are left unnormalised.
    """
    scaling, kind, vectors, block_starts, coefficients, intercepts, platt_slope, tolerance = svm
    batch, inputs, values, sums, votes, odds = scratch
    bands, classes, blocks = pixels.shape[0], votes.shape[0], sums.shape[1] // BLOCK
    for start in batch_starts(pixels.shape[1], batch.shape[1]):
        load_batch(pixels, start, batch)
        for at in batch_starts(min(batch.shape[1], pixels.shape[1] - start), inputs.shape[1]):
            zero = square = spread(0, standardise(batch, at, scaling, inputs))
            for band in range(bands):
                square = multiply_add(
                    load(inputs, (band, 0), 64), load(inputs, (band, 0), 64), square
                )
            store(inputs, (bands, 0), square)

            first = 0
            for class_index in range(classes):
                terms, count = inputs, bands
                if kind != LINEAR:
                    support = vectors[block_starts[class_index] : block_starts[class_index + 1]]
                    kernel_values(support, inputs, kind, values)
                    terms, count = values, BLOCK * support.shape[0]
                weights = viewed(coefficients[first:], (blocks, 1 + count, BLOCK))
                layer(weights, terms, sums[class_index], 0, IDENTITY)
                first += weights.size
                store(votes, (class_index, 0), zero)
                store(odds, (class_index, 0), zero + 1)

            rounding = multiply_add(square, tolerance[1], tolerance[0])
            sure, pair = zero == 0, 0
            for i in range(classes):
                for j in range(i + 1, classes):
                    ours, theirs = load(sums, (i, j - 1, 0), 64), load(sums, (j, i, 0), 64)
                    margin = ours + theirs + intercepts[pair]
                    sure &= absolute(margin) > (absolute(ours) + absolute(theirs)) * rounding
                    won = where(margin > 0, 1, zero)
                    store(votes, (i, 0), load(votes, (i, 0), 64) + won)
                    store(votes, (j, 0), load(votes, (j, 0), 64) + (1 - won))
                    if scores is not None:
                        ratio = exponential(minimum(absolute(margin) * platt_slope, 60))
                        ratio = where(margin > 0, ratio, 1 / ratio)
                        store(odds, (i, 0), load(odds, (i, 0), 64) + 1 / ratio)
                        store(odds, (j, 0), load(odds, (j, 0), 64) + ratio)
                    pair += 1
            store_winners(best_row(votes, classes, 0)[0], sure, winners, start + at)
            if scores is not None:
                for class_index in range(classes):
                    store(
                        scores,
                        (class_index, start + at),
                        convert(1 / load(odds, (class_index, 0), 64), np.float64),
                    )
