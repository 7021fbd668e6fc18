"""Features of a pixel by itself: compressed bands, and order statistics through a season.

Outputs are float32, with rows padded to whole vectors.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.batches import load_batch
from rsclass.kernels.simd import (
    absolute,
    convert,
    float_bits,
    load,
    maximum,
    multiply_add,
    polynomial,
    reinterpret,
    smaller_number,
    square_root,
    store,
    where,
)

SORT_LANES = 32

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXPONENT_MASK = -1 << 52
_LOG_PER_BIT = math.log(2) / 2**52
_ATANH_TERMS = tuple(2 / (2 * n + 1) for n in range(9, -1, -1))


@jit
def logarithm(x: Any) -> Any:
    """ln x of a positive float64: its exponent, and ln m = 2 atanh((m - 1) / (m + 1))."""
    bits = float_bits(x)
    exponent = (bits - _ROOT_HALF_BITS) & _EXPONENT_MASK
    mantissa = reinterpret(bits - exponent, np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    fraction = ratio * polynomial(ratio * ratio, _ATANH_TERMS)
    return multiply_add(convert(exponent, np.float64), _LOG_PER_BIT, fraction)


@kernel
def compress(
    pixels: ndarray, scales: ndarray, centres: ndarray, batch: ndarray, out: ndarray
) -> None:
    """out = asinh(pixels / scales) - centres. `batch` is one row of float64."""
    for band in range(pixels.shape[0]):
        factor = 1 / scales[band]
        for start in range(0, pixels.shape[1], batch.shape[1]):
            load_batch(pixels[band : band + 1], start, batch)
            for at in range(0, min(batch.shape[1], out.shape[1] - start), 16):
                x = load(batch, (0, at), 128) * factor
                size = logarithm(absolute(x) + square_root(multiply_add(x, x, 1.0)))
                value = where(x < 0.0, 0.0 - size, size) - centres[band]
                store(out, (band, start + at), convert(value, np.float32))


@kernel
def subtract_rows(pairs: ndarray, first: int, rows: ndarray) -> None:
    """Row `first` + i becomes the difference of the earlier rows in `pairs[i]`."""
    for i in range(pairs.shape[0]):
        for at in range(0, rows.shape[1], 32):
            gap = load(rows, (pairs[i, 0], at), 128) - load(rows, (pairs[i, 1], at), 128)
            store(rows, (first + i, at), gap)


@jit
def _listed(entries: ndarray) -> int:
    count = 0
    while count < entries.size and entries[count] >= 0:
        count += 1
    return count


@kernel
def order_statistics(
    windows: ndarray, ranks: ndarray, first: int, ordered: ndarray, rows: ndarray
) -> None:
    """Sort the rows that each window lists, and put those of its `ranks` in rows from `first`.

    Both lists are padded with -1. An insertion that always runs to the end needs no branch.
    """
    for window in range(windows.shape[0]):
        count, wanted = _listed(windows[window]), _listed(ranks[window])
        for at in range(0, rows.shape[1], SORT_LANES):
            for known in range(count):
                value = load(rows, (windows[window, known], at), 128)
                for place in range(known):
                    held = load(ordered, (place, 0), 128)
                    store(ordered, (place, 0), smaller_number(held, value))
                    value = maximum(held, value)
                store(ordered, (known, 0), value)
            for i in range(wanted):
                store(rows, (first + i, at), load(ordered, (ranks[window, i], 0), 128))
        first += wanted
