"""Growing one classification tree (CART, Breiman and others 1984), for a forest."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.splitting import (
    CLASS_SHIFT,
    FIELD,
    ROW_SHIFT,
    Growth,
    Pixels,
    Scratch,
    class_of,
    class_term,
    find_cut,
    purity_of,
    row_of,
    uniform,
)


class Nodes(NamedTuple):
    left: ndarray  # the right child follows it; -1 for a leaf
    band: ndarray
    threshold: ndarray
    start: ndarray  # of its samples
    stop: ndarray
    depth: ndarray
    majority: ndarray  # its commonest class, or the complement of that if it has others


@jit
def _count_classes(words: ndarray, scratch: Scratch) -> int:
    """Fill `totals` and `present`, and return the number of classes."""
    count = 0
    for word in words:
        label = class_of(word)
        if scratch.totals[label] == 0:
            scratch.present[count] = label
            count += 1
        scratch.totals[label] += word & FIELD
    return count


@jit
def _partition(words: ndarray, values: ndarray, threshold: float, spare: ndarray) -> int:
    """Without a branch, and keeping the order of rows, which reads the bands in order."""
    left = right = 0
    for i in range(len(words)):
        word = words[i]
        words[np.uint64(left)] = spare[np.uint64(right)] = word
        is_left = values[row_of(word)] <= threshold
        left, right = left + is_left, right + 1 - is_left
    for i in range(right):
        words[left + i] = spare[i]
    return left


@jit
def _pack(drawn: ndarray, classes: ndarray, draws: ndarray, samples: ndarray) -> int:
    for row in drawn:
        draws[np.uint64(row)] += 1
    count = 0
    for row in range(len(draws)):
        times = min(draws[row], FIELD)  # a balanced draw may take a rare class's pixel more often
        samples[np.uint64(count)] = row << ROW_SHIFT | classes[row] << CLASS_SHIFT | times
        count += draws[row] > 0
    return count


@jit
def _judge(values: ndarray, tested: ndarray, draws: ndarray, nodes: Nodes, out: ndarray) -> None:
    for i in range(len(tested)):
        row, node, out[i] = np.uint64(tested[i]), np.uint64(0), -1
        if draws[row] == 0:
            while nodes.left[node] >= 0:
                is_right = values[np.uint64(nodes.band[node]), row] > nodes.threshold[node]
                node = np.uint64(nodes.left[node] + is_right)
            out[i] = max(nodes.majority[node], ~nodes.majority[node])


@kernel
def grow_tree(
    pixels: Pixels,
    drawn: ndarray,
    tested: ndarray,
    growth: Growth,
    scratch: Scratch,
    samples: ndarray,
    nodes: Nodes,
    size: ndarray,
    gains: ndarray,
    verdicts: ndarray,
) -> None:
    """Learn from the rows that were `drawn`. `samples` has room for one more than those.

    The number of nodes goes to `size`, and each band's decrease of impurity to `gains`.
    `verdicts` are the tree's classes for the `tested` rows, or -1 for those that it saw.
    """
    values, _, _, classes, weights = pixels
    nodes.start[0] = nodes.depth[0] = 0
    nodes.stop[0] = _pack(drawn, classes, scratch.draws, samples)
    node, count, bands = 0, 1, scratch.bands
    while node < count:
        start, stop = nodes.start[node], nodes.stop[node]
        words = samples[start:stop]
        present = scratch.present[: _count_classes(words, scratch)]
        weight, terms, heaviest, majority = 0.0, 0.0, 0.0, 0
        for label in present:
            part = scratch.totals[label] * weights[label]
            weight, terms = weight + part, terms + class_term(part, growth.entropy)
            heaviest, majority = (part, label) if part > heaviest else (heaviest, majority)
        best, chosen, threshold, tried = -np.inf, 0, 0.0, 0
        if len(present) > 1 and nodes.depth[node] < growth.depth and len(words) >= 2 * growth.leaf:
            # A band that does not vary here is no try.
            for i in range(len(bands)):
                pick = i + np.int64(uniform(scratch.state) * (len(bands) - i))
                band = bands[pick]
                bands[pick], bands[i] = bands[i], band
                cut = find_cut(
                    words, pixels, band, present, best, growth, growth.best_splits, scratch
                )
                if cut[1] > best:
                    best, chosen, threshold = cut[1], band, cut[2]
                tried += cut[0]
                if tried == growth.tries:
                    break
        for label in present:
            scratch.totals[label] = 0
        nodes.left[node], nodes.band[node], nodes.threshold[node] = -1, chosen, threshold
        nodes.majority[node] = majority if len(present) == 1 else ~majority
        if best > -np.inf:
            gains[chosen] += best - purity_of(terms, weight, growth.entropy)
            middle = start + _partition(words, values[chosen], threshold, scratch.keys[0])
            nodes.left[node] = count
            nodes.start[count], nodes.stop[count] = start, middle
            nodes.start[count + 1], nodes.stop[count + 1] = middle, stop
            nodes.depth[count] = nodes.depth[count + 1] = nodes.depth[node] + 1
            count += 2
        node += 1
    size[0] = count
    _judge(values, tested, scratch.draws, nodes, verdicts)
