"""The decision chain: which regions hold each pixel, what follows from that, and rejection."""

from typing import Any

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.batches import batch_starts, load_batch
from rsclass.kernels.simd import (
    absolute,
    convert,
    float_bits,
    load,
    load_like,
    minimum,
    multiply_add,
    reinterpret,
    spread,
    store,
    where,
)

ASK = 0xFFFF  # the parametric rule decides
PARAMETRIC, ORDER, UNCLASSIFIED = 0, 1, 2
SINGLE_HIT, OVERLAP_SETTLED, FALLBACK, OVERLAP_LEFT, OUTSIDE_LEFT = 0, 1, 2, 4, 5


@kernel
def in_boxes(pixels: ndarray, lows: ndarray, highs: ndarray, hits: ndarray) -> None:
    """Limits are in the pixels' own type, which packs the most pixels in a register."""
    for start in range(0, pixels.shape[1], 2048):
        for box in range(lows.shape[0]):
            inside = hits[box, start : start + 2048]
            inside[:] = 1
            for band in range(pixels.shape[0]):
                values, low, high = (
                    pixels[band, start : start + 2048],
                    lows[box, band],
                    highs[box, band],
                )
                for i in range(values.size):
                    inside[i] &= np.uint8((values[i] >= low) & (values[i] <= high))


@kernel
def in_polygons(
    pixels: ndarray,
    polygons: ndarray,
    sides: ndarray,
    reach: float,
    tolerance: float,
    batch: ndarray,
    hits: ndarray,
) -> None:
    """A row of `polygons` is (signature, x band, y band, first side, last side + 1) of a convex
    polygon, which holds the points where a x + b y + c >= 0 for each of its `sides` (a, b, c).

    The last row of `hits` marks the pixels that a side may have decided by less than
    `tolerance` (|x| + |y| + `reach`).
    """
    for start in batch_starts(pixels.shape[1], batch.shape[1]):
        load_batch(pixels, start, batch)
        for polygon in polygons:
            for at in batch_starts(
                min(batch.shape[1], pixels.shape[1] - start), 128 // batch.itemsize
            ):
                x, y = load(batch, (polygon[1], at), 128), load(batch, (polygon[2], at), 128)
                # As integers, which compare more quickly: the nearest side that shuts the point
                # out, or else the nearest of all.
                nearest = float_bits(spread(np.inf, x))
                for side in sides[polygon[3] : polygon[4]]:
                    depth = multiply_add(x, side[0], multiply_add(y, side[1], side[2]))
                    nearest = minimum(nearest, float_bits(depth))
                margin = (absolute(x) + absolute(y) + reach) * tolerance
                _mark(hits, polygon[0], start + at, nearest >= 0)
                _mark(
                    hits, len(hits) - 1, start + at, absolute(reinterpret(nearest, batch)) < margin
                )


@jit
def _mark(hits: ndarray, row: int, at: int, mask: Any) -> None:
    store(hits, (row, at), load_like(hits, (row, at), mask) | convert(mask, hits))


@kernel
def settle(
    hits: ndarray, firsts: ndarray, overlap: int, outside: int, decided: ndarray, reasons: ndarray
) -> None:
    """Decide the pixels that need no parametric rule, and ASK for the rest.

    `hits` (signatures, padded pixels) becomes the signatures that may win each pixel.
    """
    classes = firsts.size - 1
    for at in range(0, decided.size, 32):
        first = spread(classes, load(decided, at, 64))
        count = spread(0, first)
        for class_index in range(classes):
            hit = spread(0, load(hits, (0, at), 32))
            for signature in range(firsts[class_index], firsts[class_index + 1]):
                hit |= load(hits, (signature, at), 32)
            first = where(hit != 0, minimum(first, class_index), first)
            count += convert(hit, np.uint16)

        choice, reason = first, spread(SINGLE_HIT, first)
        if overlap != ORDER:
            choice = where(count > 1, ASK if overlap == PARAMETRIC else classes, choice)
        reason = where(
            count > 1, OVERLAP_LEFT if overlap == UNCLASSIFIED else OVERLAP_SETTLED, reason
        )
        choice = where(count == 0, ASK if outside == PARAMETRIC else classes, choice)
        reason = where(count == 0, FALLBACK if outside == PARAMETRIC else OUTSIDE_LEFT, reason)
        store(decided, at, choice)
        store(reasons, at, reason)

        asked = choice == ASK
        for class_index in range(classes):
            granted = (choice == class_index) | (asked & (count == 0))
            for signature in range(firsts[class_index], firsts[class_index + 1]):
                hit = where(asked, load(hits, (signature, at), 32), 0)
                store(hits, (signature, at), where(granted, 1, hit))


@kernel
def reject(failed: ndarray, classes: int, reason: int, winners: ndarray, reasons: ndarray) -> None:
    """Leave the pixels that `failed` a threshold unclassified."""
    for i in range(failed.size):
        # Arithmetic, since a mask this irregular makes a branch several times slower.
        winners[i] = max(winners[i], np.uint16(failed[i] * classes))
        reasons[i] += np.uint16(failed[i]) * np.uint16(reason - reasons[i])
