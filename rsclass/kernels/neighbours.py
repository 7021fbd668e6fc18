"""Exact nearest neighbours, for 16 similar pixels at a time, in a k-d tree of the samples.

A neighbour is one float64: its distance, with its class in place of the lowest ten bits. So
minimum and maximum alone keep the k best in order, and a tie goes to the earlier class.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.batches import best_row, load_batch
from rsclass.kernels.dense import BLOCK, IDENTITY, layer
from rsclass.kernels.simd import (
    absolute,
    any_lane,
    convert,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    smaller_number,
    spread,
    square_root,
    store,
    where,
)

LANES, BYTES = 16, 128
CLASS_BITS = 0x3FF
NEARLY_ZERO = 1e-200  # keeps a distance of zero from being a slow, denormal number
EPSILON = 2.0**-22  # float32's rounding of a pixel and of a sample, twice over
LEAF_SAMPLES = 12  # under 64, as there is a bit for each


class SampleTree(NamedTuple):
    mean: ndarray
    projection: ndarray  # a packed layer, from centred bands to the samples' axes
    # Where only the leading axes are projected, distances are measured on the bands times these.
    scales: ndarray
    samples: ndarray  # as they are measured, in the tree's order
    rough_samples: ndarray  # projected, as float32
    labels: ndarray
    # A row is its first sample, its end, its first child (0 in a leaf) and its dividing axis.
    nodes: ndarray
    boxes: ndarray  # (nodes, leading axes, 2)
    class_weights: ndarray
    by_distance: bool


class Scratch(NamedTuple):
    batch: ndarray
    points: ndarray
    best: ndarray
    votes: ndarray
    rough: ndarray
    partial: ndarray
    stack: ndarray

    @classmethod
    def of(cls, bands: int, axes: int, k: int, classes: int) -> "Scratch":
        return cls(
            batch=aligned((bands, LANES), np.float64),
            points=aligned((bands + BLOCK, LANES), np.float64),
            best=aligned((k, LANES), np.float64),
            votes=aligned((classes, LANES), np.float64),
            rough=aligned((axes, LANES), np.float32),
            partial=aligned((LEAF_SAMPLES, LANES), np.float32),
            stack=np.empty(64, np.int64),
        )


@jit
def _project(batch: ndarray, mean: ndarray, projection: ndarray, points: ndarray) -> None:
    for band in range(batch.shape[0]):
        store(batch, (band, 0), load(batch, (band, 0), BYTES) - mean[band])
    for at in range(0, LANES, 8):
        layer(projection, batch, points, at, IDENTITY)


@kernel
def locate(
    pixels: ndarray,
    mean: ndarray,
    projection: ndarray,
    codes: ndarray,
    scratch: Scratch,
    keys: ndarray,
) -> None:
    """Key each pixel by its cell along a Z-order curve, above its own index.

    `projection` gives cell numbers on a few axes, and `codes` their share of the key's bits.
    """
    batch, points = scratch.batch, scratch.points
    for start in range(0, pixels.shape[1], LANES):
        load_batch(pixels, start, batch)
        _project(batch, mean, projection, points)
        for axis in range(codes.shape[0]):
            cell = minimum(maximum(load(points, (axis, 0), BYTES), 0), codes.shape[1] - 1)
            store(points, (axis, 0), cell)
        for lane in range(min(LANES, pixels.shape[1] - start)):
            key = np.int64(start + lane)
            for axis in range(codes.shape[0]):
                key |= codes[axis, np.uint32(points[axis, lane])]
            keys[start + lane] = key


@jit
def _extend(total: Any, gap: Any, manhattan: bool | None) -> Any:
    return multiply_add(gap, gap, total) if manhattan is None else total + absolute(gap)


@jit
def _sift(
    rough: ndarray, samples: ndarray, bound: Any, partial: ndarray, manhattan: bool | None
) -> int:
    """A bit for each sample of a leaf that may be within the bound of some pixel."""
    wanted = (1 << samples.shape[0]) - 1
    # The leading axes vary most, so a far sample drops out in the first round.
    for start in range(0, samples.shape[1], 16):
        axes = min(samples.shape[1] - start, 16)
        waiting, wanted = wanted, 0
        while waiting:
            i = lowest_bit(waiting)
            waiting &= waiting - 1
            distance = load(partial, (i, 0), 64) if start else spread(0, bound)
            for step in range(axes):
                gap = load(rough, (start + step, 0), 64) - samples[i, np.uint64(start + step)]
                distance = _extend(distance, gap, manhattan)
            store(partial, (i, 0), distance)
            wanted |= int(any_lane(distance <= bound)) << int(i)
    return wanted


@jit
def _insert(
    points: ndarray, sample: ndarray, label: int, best: ndarray, manhattan: bool | None
) -> None:
    distance = spread(NEARLY_ZERO, load(points, (0, 0), BYTES))
    # Two sums, so that neither waits for its last step.
    other, half = spread(0, distance), sample.size // 2
    for axis in range(half):
        distance = _extend(distance, load(points, (axis, 0), BYTES) - sample[axis], manhattan)
        far = np.uint64(half + axis)
        other = _extend(other, load(points, (far, 0), BYTES) - sample[far], manhattan)
    if sample.size & 1:
        other = _extend(other, load(points, (2 * half, 0), BYTES) - sample[2 * half], manhattan)
    distance += other
    key = reinterpret(reinterpret(distance, np.int64) & ~CLASS_BITS | label, np.float64)
    for rank in range(best.shape[0]):
        held = load(best, (rank, 0), BYTES)
        store(best, (rank, 0), smaller_number(held, key))
        key = maximum(held, key)


@jit
def _roughen(points: ndarray, rough: ndarray, manhattan: bool | None) -> Any:
    """Copy the points as float32, and return a margin that covers what that does to a distance.

    Near a pixel, coordinates are out by about e = eps |x|, and (d + e)^2 <= 1.001 d^2 + 1001 e^2.
    """
    size = spread(0, load(points, (0, 0), BYTES))
    for axis in range(rough.shape[0]):
        x = load(points, (axis, 0), BYTES)
        store(rough, (axis, 0), convert(x, rough))
        size = _extend(size, x, manhattan)
    return multiply_add(size, 1001 * EPSILON**2 if manhattan is None else EPSILON, 1e-30)


@jit
def _search(tree: SampleTree, scratch: Scratch, manhattan: bool | None) -> None:
    """Rule samples out in float32, with room to spare, and measure the rest in float64."""
    _, _, scales, samples, rough_samples, labels, nodes, boxes, _, _ = tree
    batch, points, best, _, rough, partial, stack = scratch
    for band in range(scales.size):
        store(batch, (band, 0), load(batch, (band, 0), BYTES) * scales[band])
    measured = batch if scales.size else points
    margin = _roughen(points, rough, manhattan)
    bound = spread(np.inf, load(rough, (0, 0), 64))
    for rank in range(best.shape[0]):
        store(best, (rank, 0), spread(1e300, margin))
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        number = np.uint64(stack[np.uint64(depth)])
        node, box = nodes[number], boxes[number]
        distance = spread(0, bound)
        for axis in range(box.shape[0]):
            x = load(rough, (axis, 0), 64)
            gap = x - minimum(maximum(x, box[axis, 0]), box[axis, 1])
            distance = _extend(distance, gap, manhattan)
        if not any_lane(distance <= bound):
            continue
        first, end, child, axis = node[0], node[1], node[2], node[3]
        if child:
            upper_first = rough[axis, LANES // 2] > boxes[child, axis, 1]
            stack[depth], stack[depth + 1] = child + 1 - upper_first, child + upper_first
            depth += 2
            continue
        wanted = _sift(rough, rough_samples[first:end], bound, partial, manhattan)
        while wanted:
            i = np.uint64(first) + lowest_bit(wanted)
            wanted &= wanted - 1
            _insert(measured, samples[i], labels[i], best, manhattan)
        worst = load(best, (best.shape[0] - 1, 0), BYTES)
        bound = convert(multiply_add(worst, 1.002, margin), rough)


@kernel
def vote_by_neighbours(
    pixels: ndarray,
    keys: ndarray,
    tree: SampleTree,
    manhattan: bool | None,
    scratch: Scratch,
    winners: ndarray,
    scores: ndarray | None,
) -> None:
    """`pixels` are sorted, and `keys` say where each one's result belongs."""
    batch, points, best, votes, _, _, stack = scratch
    class_weights, classes = tree.class_weights, tree.class_weights.size
    for start in range(0, keys.size, LANES):
        group = keys[start : start + LANES]
        load_batch(pixels, start, batch)
        _project(batch, tree.mean, tree.projection, points)
        _search(tree, scratch, manhattan)

        for class_index in range(classes):
            store(votes, (class_index, 0), spread(0, load(votes, (0, 0), BYTES)))
        for rank in range(best.shape[0]):
            bits = reinterpret(load(best, (rank, 0), BYTES), np.int64)
            distance = reinterpret(bits & ~CLASS_BITS, np.float64)
            weight = spread(1, distance)
            if tree.by_distance:
                weight /= square_root(distance) if manhattan is None else distance
            for class_index in range(classes):
                gained = where(
                    bits & CLASS_BITS == class_index, weight * class_weights[class_index], 0
                )
                store(votes, (class_index, 0), load(votes, (class_index, 0), BYTES) + gained)
        for at in range(0, LANES, 8):
            store(stack, at, convert(convert(best_row(votes, classes, at)[0], np.int32), stack))
        for lane in range(group.size):
            winners[group[lane]] = stack[lane]
            if scores is not None:
                for class_index in range(classes):
                    scores[class_index, group[lane]] = votes[class_index, lane]
