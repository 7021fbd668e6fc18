"""Derived features: projections of the bands, and statistics of square windows.

Each pixel's sums run in one fixed order, never as running totals along a row, so that the result
does not depend on where a tile starts.
"""

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.simd import convert, load, load_like, multiply_add, spread, store

LANES = 16


@kernel
def project(pixels: ndarray, weights: ndarray, biases: ndarray, out: ndarray) -> None:
    """out = weights @ pixels + biases, summed in float64, for `LANES` pixels or more."""
    count, last = pixels.shape[1], weights.shape[0] - 1
    for start in range(0, count, LANES):
        at = min(start, count - LANES)
        lanes = convert(load(out, (0, at), 64), np.float64)  # only its type counts
        # Three axes fill the registers, and share the cost of converting a band.
        for a in range(0, last + 1, 3):
            b, c = min(a + 1, last), min(a + 2, last)
            first, second = spread(biases[a], lanes), spread(biases[b], lanes)
            third = spread(biases[c], lanes)
            for band in range(weights.shape[1]):
                values = convert(load_like(pixels, (band, at), lanes), np.float64)
                first = multiply_add(values, weights[a, band], first)
                second = multiply_add(values, weights[b, band], second)
                third = multiply_add(values, weights[c, band], third)
            for axis, total in ((a, first), (b, second), (c, third)):
                store(out, (axis, at), convert(total, np.float32))


@jit
def _sum_across(sums: ndarray, size: int, columns: int) -> None:
    """Replace each entry by the sum of the `size` that start there."""
    for at in range(0, columns, 16):
        total = load(sums, at, 128)
        for step in range(1, size):
            total += load(sums, at + step, 128)
        store(sums, at, total)


@kernel
def window_statistics(
    layer: ndarray,
    size: int,
    skip: int,
    counts: ndarray,
    scratch: ndarray,
    mean: ndarray | None,
    deviation: ndarray | None,
) -> None:
    """The mean and standard deviation of the `counts` valid pixels in each window.

    `layer` is float32, zero where not valid, with 16 spare columns; `scratch` is two such rows.
    The first window starts at row and column `skip`.
    """
    rows, columns = counts.shape
    sums, squares = scratch[0], scratch[1]
    for row in range(rows):
        for at in range(0, columns + size - 1, 16):
            total = convert(load(layer, (row + skip, at + skip), 64), np.float64)
            square = total * total
            for step in range(1, size):
                value = convert(load(layer, (row + skip + step, at + skip), 64), np.float64)
                total += value
                if deviation is not None:
                    square = multiply_add(value, value, square)
            store(sums, at, total)
            store(squares, at, square)
        count = counts[row]
        _sum_across(sums, size, columns)
        if mean is not None:
            target = mean[row]
            for i in range(target.size):
                target[i] = sums[i] / count[i]
        if deviation is not None:
            _sum_across(squares, size, columns)
            target = deviation[row]
            for i in range(target.size):
                scatter = max(count[i] * squares[i] - sums[i] * sums[i], 0.0)
                target[i] = np.sqrt(scatter) / count[i]


@kernel
def normalised_difference(first: ndarray, second: ndarray, out: ndarray) -> None:
    """(a - b) / (a + b). Dark pixels can have negative reflectance, so divide by |a| + |b|."""
    for row in range(out.shape[0]):
        a, b, target = first[row], second[row], out[row]
        for i in range(target.size):
            total = abs(a[i]) + abs(b[i])
            target[i] = (a[i] - b[i]) / total if total > 0 else 0
