"""The kernel of fully constrained unmixing, with a pixel in each lane.

It minimises f'Gf / 2 - c'f over f >= 0 with sum(f) = 1, by block principal pivoting (Judice and
Pires 1994): guess which fractions are free, solve for them, and swap those that break the
optimality conditions. Every solve starts afresh, so no rounding builds up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.batches import batch_starts, load_batch
from rsclass.kernels.simd import (
    absolute,
    load,
    lowest_bit,
    multiply_add,
    smaller_number,
    spread,
    store,
    where,
)

BYTES, LANES = 128, 16
# The planes of `work`, each (endmembers, LANES).
TARGET, FREE, FRACTION, ONES, PIVOT, SCALED, WRONG = range(7)
# The rows of `state`, each (LANES,). A lane with no pixel has -1.
PIXEL, WRONGS, COST, FEWEST, TRIES, SWAPS = range(6)
FRACTION_SLACK, GRADIENT_SLACK = 1e-12, 1e-14
# Whole blocks are swapped until this many tries in a row fail to lower the count of wrong ones.
PATIENCE = 3


class Scratch(NamedTuple):
    factor: ndarray
    work: ndarray
    state: ndarray

    @classmethod
    def of(cls, endmembers: int) -> "Scratch":
        shapes = (endmembers, endmembers), (WRONG + 1, endmembers), (SWAPS + 1,)
        return cls(*(aligned((*shape, LANES), np.float64) for shape in shapes))


@jit
def _get(planes: ndarray, plane: int, row: int) -> Any:
    return load(planes, (plane, row, 0), BYTES)


@jit
def _project(
    batch: ndarray, at: int, centre: ndarray, spectra: ndarray, c: ndarray, to: int
) -> Any:
    """Set c to the spectra times the centred pixels, and return those pixels' squared length."""
    length = spread(0, load(batch, (0, at), BYTES))
    for band in range(centre.size):
        values = load(batch, (band, at), BYTES) - centre[band]
        store(batch, (band, at), values)
        length = multiply_add(values, values, length)
    last = spectra.shape[0] - 1
    for first in range(0, last + 1, 2):
        second = min(first + 1, last)
        upper, lower = spread(0, length), spread(0, length)
        for band in range(centre.size):
            values = load(batch, (band, at), BYTES)
            upper = multiply_add(values, spectra[first, band], upper)
            lower = multiply_add(values, spectra[second, band], lower)
        store(c, (first, to), upper)
        store(c, (second, to), lower)
    return length


@jit
def _solve(gram: ndarray, factor: ndarray, work: ndarray) -> Any:
    """The best fractions that add to 1 with only the free ones off 0, and the sum's multiplier.

    The free part of G is factored as L D L'. A zero in PIVOT, which holds 1 / D, drops the rest.
    """
    count = gram.shape[0]
    zero = spread(0, _get(work, FREE, 0))
    reached, weight = zero, zero
    for i in range(count):
        diagonal, target, ones = spread(gram[i, i], zero), _get(work, TARGET, i), zero + 1.0
        for j in range(i):
            entry = spread(gram[i, j], zero)
            for k in range(j):
                entry -= _get(work, SCALED, k) * _get(factor, j, k)
            store(work, (SCALED, j, 0), entry)
            lower = entry * _get(work, PIVOT, j)
            store(factor, (i, j, 0), lower)
            diagonal -= entry * lower
            target -= lower * _get(work, FRACTION, j)
            ones -= lower * _get(work, ONES, j)
        pivot = where(_get(work, FREE, i) > 0, 1.0 / diagonal, 0.0)
        store(work, (PIVOT, i, 0), pivot)
        store(work, (FRACTION, i, 0), target)
        store(work, (ONES, i, 0), ones)
        reached += pivot * ones * target
        weight += pivot * ones * ones
    multiplier = (reached - 1.0) / weight
    for i in range(count - 1, -1, -1):
        fraction = (_get(work, FRACTION, i) - multiplier * _get(work, ONES, i)) * _get(
            work, PIVOT, i
        )
        for j in range(i + 1, count):
            fraction -= _get(factor, j, i) * _get(work, FRACTION, j)
        store(work, (FRACTION, i, 0), where(_get(work, FREE, i) > 0, fraction, 0.0))
    return multiplier


@jit
def _mark_wrong(gram: ndarray, multiplier: Any, work: ndarray) -> tuple[Any, Any]:
    """Mark free fractions below 0, and fixed ones that ought to rise. Return how many there are,
    and f'Gf - 2 c'f."""
    wrongs, cost = spread(0, multiplier), spread(0, multiplier)
    slack = (absolute(multiplier) + 1.0) * -GRADIENT_SLACK
    for i in range(gram.shape[0]):
        fraction, target = _get(work, FRACTION, i), _get(work, TARGET, i)
        gradient = 0.0 - target
        for j in range(gram.shape[0]):
            gradient = multiply_add(_get(work, FRACTION, j), gram[i, j], gradient)
        cost += fraction * (gradient - target)
        margin = where(
            _get(work, FREE, i) > 0, fraction + FRACTION_SLACK, gradient + multiplier - slack
        )
        wrong = where(margin < 0, spread(1, margin), 0.0)
        store(work, (WRONG, i, 0), wrong)
        wrongs += wrong
    return wrongs, cost


@jit
def _swap(work: ndarray, count: int, patience: Any) -> None:
    """Swap every wrong fraction or, where patience has run out, only the first (Murty's rule)."""
    allowed = spread(1, patience)
    for i in range(count):
        swap = _get(work, WRONG, i) * allowed
        store(work, (FREE, i, 0), absolute(_get(work, FREE, i) - swap))
        allowed = where(patience > 0, allowed, allowed - swap)


@jit
def _hand_in(work: ndarray, state: ndarray, lane: int, fractions: ndarray, costs: ndarray) -> None:
    pixel = np.uint64(state[PIXEL, lane])
    for i in range(fractions.shape[0]):
        fractions[i, pixel] = work[FRACTION, i, lane] if work[FRACTION, i, lane] > 0 else 0.0
    costs[pixel] = np.nan if state[WRONGS, lane] > 0 else state[COST, lane]


@jit
def _take_up(work: ndarray, state: ndarray, lane: int, targets: ndarray, pixel: int) -> None:
    for i in range(targets.shape[0]):
        work[TARGET, i, lane], work[FREE, i, lane] = targets[i, np.uint64(pixel)], 1.0
    state[PIXEL, lane], state[FEWEST, lane], state[SWAPS, lane] = pixel, np.inf, 0.0


@jit
def _step(gram: ndarray, factor: ndarray, work: ndarray, state: ndarray) -> None:
    """Solve in every lane, and make the next guess."""
    wrongs, cost = _mark_wrong(gram, _solve(gram, factor, work), work)
    fewest, patience = load(state, (FEWEST, 0), BYTES), load(state, (TRIES, 0), BYTES)
    patience = where(wrongs < fewest, spread(PATIENCE, cost), patience - 1.0)
    _swap(work, gram.shape[0], patience)
    store(state, (WRONGS, 0), wrongs)
    store(state, (COST, 0), cost)
    store(state, (FEWEST, 0), smaller_number(fewest, wrongs))
    store(state, (TRIES, 0), patience)
    store(state, (SWAPS, 0), load(state, (SWAPS, 0), BYTES) + 1.0)


@kernel
def project(
    pixels: ndarray, centre: ndarray, spectra: ndarray, batch: ndarray, c: ndarray, lengths: ndarray
) -> None:
    """With x = pixel - centre, write c = spectra x and |x|^2."""
    count = pixels.shape[1]
    for start in batch_starts(count, batch.shape[1]):
        load_batch(pixels, start, batch)
        for at in range(0, min(batch.shape[1], count - start), LANES):
            store(lengths, start + at, _project(batch, at, centre, spectra, c, start + at))


@kernel
def settle(
    gram: ndarray, most_swaps: int, scratch: Scratch, fractions: ndarray, costs: ndarray
) -> None:
    """Replace each pixel's c in `fractions` by f, and write f'Gf - 2 c'f.

    `gram` is G, positive definite. The cost is NaN for a pixel not settled in `most_swaps`.
    Some pixels take many more swaps than others, so a lane that is done takes up the next.
    """
    count, (factor, work, state) = costs.size, scratch
    taken = min(count, LANES)
    state[PIXEL, :] = -1
    for lane in range(taken):
        _take_up(work, state, lane, fractions, lane)
    left = count
    while left:
        _step(gram, factor, work, state)
        done = np.uint64(0)
        for lane in range(LANES):
            is_over = (state[WRONGS, lane] == 0) | (state[SWAPS, lane] >= most_swaps)
            done |= np.uint64(is_over & (state[PIXEL, lane] >= 0)) << np.uint64(lane)
        while done:
            lane = lowest_bit(done)
            done &= done - np.uint64(1)
            _hand_in(work, state, lane, fractions, costs)
            left, state[PIXEL, lane] = left - 1, -1
            if taken < count:
                _take_up(work, state, lane, fractions, taken)
                taken += 1
