"""Fitting an SVM to pairs of classes by sequential minimal optimisation (Fan and others 2005).

Each round solves the problem on a small working set, whose kernel matrix stays in the cache, and
then updates every sample's gradient at once (Joachims 1999). A coefficient is signed: it lies
from 0 to the sample's cost in the first class, and from minus that to 0 in the second.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.dense import BLOCK
from rsclass.kernels.simd import load, maximum, multiply_add, spread, store, where
from rsclass.kernels.svm import kernel_values

TOLERANCE = 1e-3  # of the optimality conditions, as in libsvm
_MOST_STEPS = 10_000_000  # likewise
_LANES = 8
_WORKING_SET = 768  # a multiple of BLOCK and of _LANES
_BUCKETS = 64  # each gives a round its worst violator on either side
GRADIENT, COEFFICIENT, LOW, HIGH, DIAGONAL, POSITION = range(6)  # the rows of a state


class Problem(NamedTuple):
    """Its samples are in order of class."""

    points: ndarray  # (samples, bands + 1): the bands and the squared length
    vectors: ndarray  # (samples, bands + 2): each one's bias and weights as a support vector
    costs: ndarray
    starts: ndarray  # of each class
    kind: int


class Scratch(NamedTuple):
    samples: ndarray  # of the pair
    state: ndarray
    tiles: ndarray  # the pair's points, a vector at a time
    is_working: ndarray
    working: ndarray  # (3, samples): the set as positions in the pair, the last set, and samples
    working_state: ndarray
    working_tiles: ndarray
    packed: ndarray  # some of `vectors`, as a layer
    values: ndarray
    matrix: ndarray
    changes: ndarray
    lanes: ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Scratch":
        count = int(np.sort(np.diff(problem.starts))[-2:].sum()) + _LANES
        size, columns = min(count + BLOCK, _WORKING_SET), problem.points.shape[1]
        width = size // _LANES * _LANES + _LANES
        return cls(
            samples=np.empty(count, np.int64),
            state=aligned((DIAGONAL, count), float),
            tiles=aligned((count // _LANES, columns, _LANES), float),
            is_working=np.zeros(count, np.uint8),
            working=np.empty((3, size), np.int64),
            working_state=np.zeros((POSITION + 1, width)) + np.arange(width),
            working_tiles=aligned((width // _LANES, columns, _LANES), float),
            packed=np.zeros((width // BLOCK + 1, columns + 1, BLOCK)),
            values=aligned((width + BLOCK, _LANES), float),
            matrix=aligned((size, width), float),
            changes=np.empty(size),
            lanes=aligned((2, _LANES), float),
        )


@jit
def _interleave(table: ndarray, rows: ndarray, groups: ndarray) -> int:
    """Lay those rows side by side in as many `groups` as they need. Returns how many."""
    width = groups.shape[2]
    count = (len(rows) + width - 1) // width
    for group in range(count):
        for lane in range(width):
            row = table[rows[min(group * width + lane, len(rows) - 1)]]
            for column in range(len(row)):
                groups[group, column, lane] = row[column]
    return count


@jit
def _highest(scores: Any, positions: Any, lanes: ndarray) -> tuple[float, int]:
    store(lanes, (0, 0), scores)
    store(lanes, (1, 0), positions)
    best, position = lanes[0, 0], lanes[1, 0]
    for lane in range(1, _LANES):
        position = lanes[1, lane] if lanes[0, lane] > best else position
        best = max(best, lanes[0, lane])
    return best, int(position)


@jit
def _optimise(matrix: ndarray, state: ndarray, count: int, goal: float, lanes: ndarray) -> int:
    """Move weight from sample to sample until no gradients differ by `goal`. Returns the steps."""
    gradients, coefficients = state[GRADIENT], state[COEFFICIENT]
    lowest = spread(-np.inf, load(gradients, 0, 64))
    i, j, step, steps = 0, 0, 0.0, 0
    while steps < 100 * count:
        best, chosen = lowest, spread(0, lowest)
        for at in range(0, count, _LANES):
            change = load(matrix, (j, at), 64) - load(matrix, (i, at), 64)
            gradient = multiply_add(change, step, load(gradients, at, 64))
            store(gradients, at, gradient)
            can_rise = load(coefficients, at, 64) < load(state, (HIGH, at), 64)
            score = where(can_rise, gradient, lowest)
            chosen = where(score > best, load(state, (POSITION, at), 64), chosen)
            best = maximum(score, best)
        top, i = _highest(best, chosen, lanes)

        best = widest = spread(0, lowest)
        for at in range(0, count, _LANES):
            can_fall = load(coefficients, at, 64) > load(state, (LOW, at), 64)
            gap = where(can_fall, maximum(top - load(gradients, at, 64), 0), 0)
            both = load(state, (DIAGONAL, at), 64) + state[DIAGONAL, i]
            score = gap * gap / maximum(multiply_add(load(matrix, (i, at), 64), -2, both), 1e-12)
            chosen = where(score > best, load(state, (POSITION, at), 64), chosen)
            best, widest = maximum(score, best), maximum(gap, widest)
        j = _highest(best, chosen, lanes)[1]
        if _highest(widest, chosen, lanes)[0] < goal:
            break

        curvature = max(state[DIAGONAL, i] + state[DIAGONAL, j] - 2 * matrix[i, j], 1e-12)
        above, below = state[HIGH, i] - coefficients[i], coefficients[j] - state[LOW, j]
        step = min((top - gradients[j]) / curvature, min(above, below))
        coefficients[i] = state[HIGH, i] if step == above else coefficients[i] + step
        coefficients[j] = state[LOW, j] if step == below else coefficients[j] - step
        steps += 1
    return steps


@jit
def _choose(state: ndarray, count: int, last: int, scratch: Scratch) -> tuple[int, float, float]:
    """A working set of the worst violators, and the free samples of the `last` one.

    Returns its size, the highest gradient that can rise, and the lowest that can fall.
    """
    working, before, is_working = scratch.working[0], scratch.working[1], scratch.is_working
    for k in range(last):
        before[k] = working[k]
    size, top, bottom = 0, -np.inf, np.inf
    buckets = count if count <= 4 * _BUCKETS else _BUCKETS
    for bucket in range(buckets):
        high, low, rising, falling = -np.inf, np.inf, bucket, bucket
        for k in range(bucket, count, max(buckets, 1)):
            gradient, coefficient = state[GRADIENT, k], state[COEFFICIENT, k]
            if gradient > high and coefficient < state[HIGH, k]:
                high, rising = gradient, k
            if gradient < low and coefficient > state[LOW, k]:
                low, falling = gradient, k
        top, bottom = max(top, high), min(bottom, low)
        for k in (rising, falling):
            if not is_working[k]:
                is_working[k], working[size] = 1, k
                size += 1
    for k in before[:last]:
        is_free = state[LOW, k] < state[COEFFICIENT, k] < state[HIGH, k]
        if is_free and not is_working[k] and size < _WORKING_SET:
            working[size] = k
            size += 1
    for k in working[:size]:
        is_working[k] = 0
    return size, top, bottom


@jit
def _round(problem: Problem, count: int, size: int, goal: float, scratch: Scratch) -> int:
    """Optimise the working set, and bring the pair's state up to date. Returns the steps."""
    state, own = scratch.state, scratch.working_state
    values, matrix = scratch.values, scratch.matrix
    working, rows, changes = scratch.working[0], scratch.working[2], scratch.changes
    for k in range(size):
        rows[k] = scratch.samples[working[k]]
    packed = scratch.packed[: _interleave(problem.vectors, rows[:size], scratch.packed)]
    tiles = _interleave(problem.points, rows[:size], scratch.working_tiles)
    for tile in range(tiles):
        kernel_values(packed, scratch.working_tiles[tile], problem.kind, values)
        for k in range(size):
            store(matrix, (k, _LANES * tile), load(values, (k, 0), 64))
    for k in range(_LANES * tiles):
        for row in range(DIAGONAL):
            own[row, k] = state[row, working[k]] if k < size else 0
        own[DIAGONAL, k] = matrix[k, k] if k < size else 0
    steps, changed = _optimise(matrix, own, size, goal, scratch.lanes), 0

    for k in range(size):
        changes[changed] = state[COEFFICIENT, working[k]] - own[COEFFICIENT, k]
        state[COEFFICIENT, working[k]], rows[changed] = own[COEFFICIENT, k], rows[k]
        changed += changes[changed] != 0
    packed = scratch.packed[: _interleave(problem.vectors, rows[:changed], scratch.packed)]
    for at in range(0, count, _LANES):
        kernel_values(packed, scratch.tiles[at // _LANES], problem.kind, values)
        gradient = load(state, (GRADIENT, at), 64)
        for k in range(changed):
            gradient = multiply_add(load(values, (k, 0), 64), changes[k], gradient)
        store(state, (GRADIENT, at), gradient)
    return steps if changed else _MOST_STEPS


@kernel
def solve_pairs(
    problem: Problem, pairs: ndarray, scratch: Scratch, coefficients: ndarray, intercepts: ndarray
) -> None:
    """A row of `pairs` is two classes. `coefficients` is (classes - 1, samples), as in libsvm."""
    samples, state, starts = scratch.samples, scratch.state, problem.starts
    for pair in range(len(pairs)):
        first, second, count = pairs[pair, 0], pairs[pair, 1], 0
        for label, sign in ((first, 1.0), (second, -1.0)):
            for sample in range(starts[label], starts[label + 1]):
                bound, samples[count] = sign * problem.costs[sample], sample
                state[GRADIENT, count], state[COEFFICIENT, count] = sign, 0
                state[LOW, count], state[HIGH, count] = min(bound, 0.0), max(bound, 0.0)
                count += 1
        _interleave(problem.points, samples[:count], scratch.tiles)

        size = steps = 0
        while True:
            size, top, bottom = _choose(state, count, size, scratch)
            if not (top - bottom >= TOLERANCE and steps < _MOST_STEPS):
                break
            goal = TOLERANCE if size == count else max((top - bottom) / 10, TOLERANCE / 2)
            steps += _round(problem, count, size, goal, scratch)

        intercepts[pair] = (top + bottom) / 2
        for k in range(count):
            row = second - 1 if state[HIGH, k] > 0 else first
            coefficients[row, samples[k]] = state[COEFFICIENT, k]
