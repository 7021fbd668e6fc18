"""What the scoring kernels share: batches of pixels as floats, and functions of vectors.

Their outputs have rows padded to whole batches (see `methods.base.padded`), so that no vector
needs a partial store.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.simd import (
    absolute,
    convert,
    load,
    maximum,
    multiply_add,
    polynomial,
    power_of_two,
    spread,
    store,
    where,
)

LOG2_E = math.log2(math.e)
# float32 does twice the pixels at a time. This bit marks a winner that its rounding may have
# decided, and those few pixels are done again in float64.
UNSURE = 0x8000


def batch_for(bands: int, dtype: DTypeLike = np.float64) -> ndarray:
    """Scratch for as many pixels as stay in the first-level cache; few bands take more."""
    return aligned((bands, 128 // np.dtype(dtype).itemsize * min(max(48 // bands, 1), 8)), dtype)


@jit
def batch_starts(count: int, width: int) -> range:
    # A step that might be zero would compile to an exception.
    return range(0, count, max(width, 1))


@jit
def load_batch(pixels: ndarray, start: int, batch: ndarray) -> None:
    """Copy pixels from `start` into `batch` (bands, width); past the end, repeat the last."""
    for band in range(pixels.shape[0]):
        source, target = pixels[band, start : start + batch.shape[1]], batch[band]
        for i in range(source.size):
            target[i] = source[i]
        for i in range(source.size, target.size):
            target[i] = source[source.size - 1]


@jit
def exponential(x: Any) -> Any:
    return power_of_two(x * LOG2_E)


_ATANH_TERMS = tuple(2 / (2 * n + 1) for n in range(15, -1, -1))


@jit
def log_add(a: Any, b: Any) -> Any:
    """ln(exp(a) + exp(b)), by ln(1 + u) = 2 atanh(u / (2 + u))."""
    smaller = exponential(0.0 - absolute(a - b))
    ratio = smaller / (smaller + 2.0)
    return multiply_add(ratio, polynomial(ratio * ratio, _ATANH_TERMS), maximum(a, b))


@jit
def best_row(scores: ndarray, rows: int, at: int) -> tuple[Any, Any, Any]:
    """The first row with the highest score, that score, and the runner-up's, for 64 bytes."""
    best = load(scores, (0, at), 64)
    winner, second = spread(0, best), spread(-np.inf, best)
    for row in range(1, rows):
        score = load(scores, (row, at), 64)
        better = score > best
        second = maximum(second, where(better, best, score))
        winner, best = where(better, spread(row, best), winner), where(better, score, best)
    return winner, best, second


@jit
def store_winners(winner: Any, sure: Any, winners: ndarray, at: int) -> None:
    store(winners, at, convert(convert(where(sure, winner, winner + UNSURE), np.int32), np.uint16))


@kernel
def best_rows(scores: ndarray, winners: ndarray) -> None:
    """The first row with each pixel's highest score, from float64 (classes, padded pixels)."""
    for at in range(0, winners.size, 8):
        winner = best_row(scores, scores.shape[0], at)[0]
        store(winners, at, convert(convert(winner, np.int32), np.uint16))


@kernel
def softmax_in_place(scores: ndarray) -> None:
    """Turn float64 log scores, (classes, padded pixels), into probabilities in place."""
    classes = scores.shape[0]
    for at in range(0, scores.shape[1], 8):
        best = best_row(scores, classes, at)[1]
        total = spread(0, best)
        for row in range(classes):
            weight = exponential(load(scores, (row, at), 64) - best)
            store(scores, (row, at), weight)
            total += weight
        share = 1.0 / total
        for row in range(classes):
            store(scores, (row, at), load(scores, (row, at), 64) * share)
