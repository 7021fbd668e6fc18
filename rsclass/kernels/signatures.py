"""The kernel of every signature rule: a weighted squared distance, and the best class."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.batches import batch_starts, load_batch, log_add, store_winners
from rsclass.kernels.simd import (
    absolute,
    convert,
    load,
    load_like,
    maximum,
    minimum,
    multiply_add,
    spread,
    square_root,
    store,
    where,
)

BYTES = 128
OUTLIER = 0x4000


class Scoring(NamedTuple):
    """Signature s scores constants[s] - |W_s x + biases[s]|^2 / 2, and no less than `floor`."""

    biases: ndarray
    constants: ndarray
    floor: float
    by_angle: bool
    posteriors_add: bool
    # A winner is unsure where its lead over a score of -s is within a + b s.
    tolerance: tuple[float, float]


@jit
def _squared_distances(
    batch: ndarray,
    lanes: int,
    weights: ndarray | None,
    parents: ndarray | None,
    biases: ndarray,
    squares: ndarray,
) -> None:
    """|W x + b|^2 per signature. W has an even number of rows.

    It is the identity, lower triangular, or a diagonal, which `weights` may follow with one more
    entry for each row, in the column `parents`.
    """
    for signature in range(biases.shape[0]):
        bias = biases[signature]
        for at in batch_starts(batch.shape[1], lanes):
            total = spread(0, load(batch, (0, at), BYTES))
            for pair in range(bias.size // 2):
                row = 2 * pair
                upper, lower = spread(bias[row], total), spread(bias[row + 1], total)
                if weights is None:
                    upper += load(batch, (row, at), BYTES)
                    lower += load(batch, (row + 1, at), BYTES)
                elif weights.ndim == 2:
                    diagonal = weights[signature]
                    upper = multiply_add(load(batch, (row, at), BYTES), diagonal[row], upper)
                    lower = multiply_add(
                        load(batch, (row + 1, at), BYTES), diagonal[row + 1], lower
                    )
                    if parents is not None:
                        slopes = diagonal[bias.size + row :]
                        upper = multiply_add(
                            load(batch, (parents[row], at), BYTES), slopes[0], upper
                        )
                        lower = multiply_add(
                            load(batch, (parents[row + 1], at), BYTES), slopes[1], lower
                        )
                else:
                    above, below = weights[signature, row], weights[signature, row + 1]
                    for band in range(row + 1):
                        values = load(batch, (band, at), BYTES)
                        upper = multiply_add(values, above[band], upper)
                        lower = multiply_add(values, below[band], lower)
                    lower = multiply_add(load(batch, (row + 1, at), BYTES), below[row + 1], lower)
                total = multiply_add(lower, lower, multiply_add(upper, upper, total))
            store(squares, (signature, at), total)


@jit
def _to_unit_length(batch: ndarray, lanes: int) -> None:
    """A pixel of zeros has no direction; it becomes NaN, which no class wins."""
    for at in batch_starts(batch.shape[1], lanes):
        length = spread(0, load(batch, (0, at), BYTES))
        for band in range(batch.shape[0]):
            values = load(batch, (band, at), BYTES)
            length = multiply_add(values, values, length)
        shrink = 1.0 / square_root(length)
        for band in range(batch.shape[0]):
            store(batch, (band, at), load(batch, (band, at), BYTES) * shrink)


@kernel
def best_class(
    pixels: ndarray,
    scoring: Scoring,
    batch: ndarray,
    squares: ndarray,
    winners: ndarray,
    *,
    weights: ndarray | None,
    parents: ndarray | None,
    firsts: ndarray | None,
    limit: float | None,
    allowed: ndarray | None,
    winner_squares: ndarray | None,
    scores: ndarray | None,
) -> None:
    """Class c owns signatures firsts[c]:firsts[c + 1], or without `firsts` just its own.

    Writes the first class with the best score among the signatures `allowed` (or the number of
    classes, if there is none), that class's least squared distance, and every class's score.
    A winner whose squared distance is past `limit` is marked as an OUTLIER.
    """
    biases, constants, floor, by_angle, posteriors_add, (tolerance, tolerance_per_score) = scoring
    classes = biases.shape[0] if firsts is None else firsts.size - 1
    lanes = BYTES // batch.itemsize
    for start in batch_starts(pixels.shape[1], batch.shape[1]):
        load_batch(pixels, start, batch)
        if by_angle:
            _to_unit_length(batch[: pixels.shape[0]], lanes)
        _squared_distances(batch, lanes, weights, parents, biases, squares)
        for at in batch_starts(min(batch.shape[1], pixels.shape[1] - start), lanes // 2):
            best = spread(2 * floor, load(batch, (0, at), 64))
            second, winner, winner_square = best * 2, spread(classes, best), spread(np.nan, best)
            for class_index in range(classes):
                first = class_index if firsts is None else firsts[class_index]
                total = least = best
                for signature in range(
                    first, first + 1 if firsts is None else firsts[class_index + 1]
                ):
                    square = load(squares, (signature, at), 64)
                    score = maximum(floor, multiply_add(square, -0.5, constants[signature]))
                    if allowed is not None:
                        open_to = convert(
                            load_like(allowed, (signature, start + at), best), np.int32
                        )
                        score = where(open_to != 0, score, 4 * floor)
                    if signature == first:
                        total, least = score, square
                    else:
                        total = log_add(total, score) if posteriors_add else maximum(total, score)
                        least = minimum(square, least)
                better = total > best
                second = maximum(second, where(better, best, total))
                best, winner = (
                    maximum(total, best),
                    where(better, spread(class_index, best), winner),
                )
                if winner_squares is not None or limit is not None:
                    winner_square = where(better, least, winner_square)
                if scores is not None:
                    store(scores, (class_index, start + at), convert(total, scores))
            sure = best - second > multiply_add(second, -tolerance_per_score, tolerance)
            if limit is not None:
                winner = where(winner_square > limit, winner + OUTLIER, winner)
                near = (
                    absolute(winner_square - limit) <= 2 * tolerance + limit * tolerance_per_score
                )
                sure = sure ^ (sure & near)
            store_winners(winner, sure, winners, start + at)
            if winner_squares is not None:
                store(winner_squares, start + at, convert(winner_square, winner_squares))


@kernel
def accumulate(pixels: ndarray, clusters: ndarray, centres: ndarray, sums: ndarray) -> None:
    """Add to each cluster's row of `sums`: its count, its total distance from the centre, and
    per band the sum and the sum of squares of its offsets from the centre."""
    bands = pixels.shape[0]
    for i in range(pixels.shape[1]):
        row, centre, square = sums[clusters[i]], centres[clusters[i]], 0.0
        for band in range(bands):
            offset = pixels[band, i] - centre[band]
            row[2 + band] += offset
            row[2 + bands + band] += offset * offset
            square += offset * offset
        row[0] += 1
        row[1] += np.sqrt(square)
