"""Growing one classification tree (CART, Breiman and others 1984), for a forest.

A sample travels as one word: its row in the upper half, then its class, then how often it was
drawn. To sort a node by a band, the band's rank takes the place of the row.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel

ROW_SHIFT, CLASS_SHIFT, FIELD = 32, 16, 0xFFFF
DIGIT_BITS = 11
_FEW = 20  # are sorted by insertion


class Growth(NamedTuple):
    tries: int  # bands at each split
    depth: int
    leaf: int
    entropy: bool
    random_splits: bool


class Nodes(NamedTuple):
    left: ndarray  # the right child follows it; -1 for a leaf
    band: ndarray
    threshold: ndarray
    start: ndarray  # of its samples
    stop: ndarray
    depth: ndarray
    majority: ndarray  # its commonest class, or the complement of that if it has others


class Scratch(NamedTuple):
    keys: ndarray  # (2, samples), int64
    column: ndarray  # (samples,), float64
    buckets: ndarray  # (2 ** DIGIT_BITS,), int64
    totals: ndarray  # (classes,), the node's weight of each
    lefts: ndarray  # and that to the left of a split
    present: ndarray  # (classes,), int64, those in the node
    bands: ndarray  # a permutation
    state: ndarray  # (1,), uint64


@jit
def _uniform(state: ndarray) -> float:
    """SplitMix64, scaled to [0, 1)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@jit
def _row(word: int) -> np.uint64:
    return np.uint64(word >> ROW_SHIFT)


@jit
def _class(word: int) -> np.uint64:
    return np.uint64(word >> CLASS_SHIFT & FIELD)


@jit
def _term(weight: float, entropy: bool) -> float:
    """A class's part in `_purity`."""
    return weight * np.log(max(weight, 1e-300)) if entropy else weight * weight


@jit
def _purity(terms: float, weight: float, entropy: bool) -> float:
    """The negative of weight times impurity, but for a constant."""
    return terms - _term(weight, True) if entropy else terms / max(weight, 1e-300)


@jit
def _sort(keys: ndarray, count: int, low: int, high: int, buckets: ndarray) -> int:
    """Sort the start of the first row by rank, and return the row that holds the result."""
    if count <= _FEW:
        line = keys[0]
        for i in range(1, count):
            key, j = line[i], i
            while j and line[np.uint64(j - 1)] > key:
                line[np.uint64(j)] = line[np.uint64(j - 1)]
                j -= 1
            line[np.uint64(j)] = key
        return 0
    needed, bits, passes = 1, 5, 1
    while (high - low) >> needed:
        needed += 1
    while bits < DIGIT_BITS and count >> bits:
        bits += 1
    while passes * bits < needed:
        passes += 1
    while passes * (bits - 1) >= needed:
        bits -= 1
    base, mask = low << ROW_SHIFT, (1 << bits) - 1
    for turn in range(passes):
        source, target, shift = keys[turn & 1], keys[~turn & 1], ROW_SHIFT + turn * bits
        for digit in range(mask + 1):
            buckets[digit] = 0
        for i in range(count):
            buckets[np.uint64((source[i] - base) >> shift & mask)] += 1
        total = 0
        for digit in range(mask + 1):
            total, buckets[digit] = total + buckets[digit], total
        for i in range(count):
            bucket = np.uint64((source[i] - base) >> shift & mask)
            target[np.uint64(buckets[bucket])] = source[i]
            buckets[bucket] += 1
    return passes & 1


@jit
def _best_cut(
    words: ndarray,
    ranks: ndarray,
    levels: ndarray,
    weights: ndarray,
    weight: float,
    terms: float,
    growth: Growth,
    scratch: Scratch,
) -> tuple[bool, float, float]:
    """Whether the band varies, and the purity and threshold of its best split."""
    count, low, high, line = len(words), 1 << 31, 0, scratch.keys[0]
    for i in range(count):
        rank = int(ranks[_row(words[i])])
        low, high = min(low, rank), max(high, rank)
        line[i] = rank << ROW_SHIFT | words[i] & 0xFFFFFFFF
    if low == high:
        return False, -np.inf, 0.0
    line = scratch.keys[_sort(scratch.keys, count, low, high, scratch.buckets)]
    totals, lefts, entropy = scratch.totals, scratch.lefts, growth.entropy
    best, at, left_weight, left_terms = -np.inf, 0, 0.0, 0.0
    for i in range(count - growth.leaf):
        label = _class(line[i])
        moved, left = weights[label] * (line[i] & FIELD), lefts[label]
        right = totals[label] - left
        left_terms += _term(left + moved, entropy) - _term(left, entropy)
        terms += _term(right - moved, entropy) - _term(right, entropy)
        lefts[label] = left + moved
        left_weight += moved
        if _row(line[i]) != _row(line[i + 1]) and i + 1 >= growth.leaf:
            purity = _purity(left_terms, left_weight, entropy)
            purity += _purity(terms, weight - left_weight, entropy)
            if purity > best:
                best, at = purity, i
    below, above = levels[_row(line[at])], levels[_row(line[at + 1])]
    middle = below / 2 + above / 2
    return True, best, middle if middle < above else below


@jit
def _random_cut(
    words: ndarray,
    values: ndarray,
    weights: ndarray,
    present: ndarray,
    growth: Growth,
    scratch: Scratch,
) -> tuple[bool, float, float]:
    """As `_best_cut`, for a threshold drawn within the node's range (Geurts and others 2006)."""
    low, high, column, lefts = np.inf, -np.inf, scratch.column, scratch.lefts
    for i in range(len(words)):
        column[i] = value = values[_row(words[i])]
        low, high = min(low, value), max(high, value)
    threshold = low + (high - low) * _uniform(scratch.state)
    threshold, count = threshold if threshold < high else low, 0
    for i in range(len(words)):
        is_left = column[i] <= threshold
        lefts[_class(words[i])] += is_left * (words[i] & FIELD)
        count += is_left
    if min(count, len(words) - count) < growth.leaf:
        return low < high, -np.inf, 0.0
    left_weight = right_weight = left_terms = right_terms = 0.0
    for label in present:
        left = lefts[label] * weights[label]
        right = scratch.totals[label] - left
        left_weight, left_terms = left_weight + left, left_terms + _term(left, growth.entropy)
        right_weight, right_terms = right_weight + right, right_terms + _term(right, growth.entropy)
    purity = _purity(left_terms, left_weight, growth.entropy)
    return True, purity + _purity(right_terms, right_weight, growth.entropy), threshold


@jit
def _weigh(words: ndarray, weights: ndarray, scratch: Scratch) -> int:
    """Fill `totals` and `present`, and return the number of classes."""
    count = 0
    for word in words:
        label = _class(word)
        if scratch.totals[label] == 0:
            scratch.present[count] = label
            count += 1
        scratch.totals[label] += weights[label] * (word & FIELD)
    return count


@jit
def _partition(words: ndarray, values: ndarray, threshold: float, spare: ndarray) -> int:
    """Without a branch, and keeping the order of rows, which reads the bands in order."""
    left = right = 0
    for i in range(len(words)):
        word = words[i]
        words[np.uint64(left)] = spare[np.uint64(right)] = word
        is_left = values[_row(word)] <= threshold
        left, right = left + is_left, right + 1 - is_left
    for i in range(right):
        words[left + i] = spare[i]
    return left


@kernel
def grow_tree(
    values: ndarray,
    ranks: ndarray,
    levels: ndarray,
    weights: ndarray,
    samples: ndarray,
    growth: Growth,
    scratch: Scratch,
    nodes: Nodes,
    gains: ndarray,
    size: ndarray,
) -> None:
    """`values` is (bands, rows), and equals `levels` at `ranks`. `weights` are the classes'.

    The number of nodes goes to `size`, and each band's decrease of impurity to `gains`.
    """
    nodes.start[0], nodes.stop[0], nodes.depth[0] = 0, len(samples), 0
    node, count, bands = 0, 1, scratch.bands
    while node < count:
        start, stop = nodes.start[node], nodes.stop[node]
        words = samples[start:stop]
        present = scratch.present[: _weigh(words, weights, scratch)]
        weight, terms, majority = 0.0, 0.0, present[0]
        for label in present:
            weight += scratch.totals[label]
            terms += _term(scratch.totals[label], growth.entropy)
            majority = label if scratch.totals[label] > scratch.totals[majority] else majority
        best, chosen, threshold, tried = -np.inf, 0, 0.0, 0
        if len(present) > 1 and nodes.depth[node] < growth.depth and len(words) >= 2 * growth.leaf:
            # A band that does not vary here is no try.
            for i in range(len(bands)):
                pick = i + np.int64(_uniform(scratch.state) * (len(bands) - i))
                band = bands[pick]
                bands[pick], bands[i] = bands[i], band
                for label in present:
                    scratch.lefts[label] = 0
                if growth.random_splits:
                    cut = _random_cut(words, values[band], weights, present, growth, scratch)
                else:
                    cut = _best_cut(
                        words, ranks[band], levels[band], weights, weight, terms, growth, scratch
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
            gains[chosen] += best - _purity(terms, weight, growth.entropy)
            middle = start + _partition(words, values[chosen], threshold, scratch.keys[0])
            nodes.left[node] = count
            nodes.start[count], nodes.stop[count] = start, middle
            nodes.start[count + 1], nodes.stop[count + 1] = middle, stop
            nodes.depth[count] = nodes.depth[count + 1] = nodes.depth[node] + 1
            count += 2
        node += 1
    size[0] = count


@kernel
def find_leaves(values: ndarray, rows: ndarray, nodes: Nodes, leaves: ndarray) -> None:
    for i in range(len(rows)):
        node = 0
        while nodes.left[node] >= 0:
            node = nodes.left[node] + (values[nodes.band[node], rows[i]] > nodes.threshold[node])
        leaves[i] = node
