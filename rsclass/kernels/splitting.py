"""Where to split a node of a classification tree, on one band.

A sample travels as one word: its row in the upper half, then its class, then how often it was
drawn. To sort a node by a band, the band's rank takes the place of the row.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit

ROW_SHIFT, CLASS_SHIFT, FIELD = 32, 16, 0xFFFF
DIGIT_BITS = 11
MOST_BINS = 256
_FEW = 20  # are sorted by insertion
_LEAST_BINS, _SAMPLES_PER_BIN = 8, 6
_ONE_SAMPLE, _LOWER_HALF = 1 << 32, 0xFFFFFFFF


class Growth(NamedTuple):
    tries: int  # bands at each split
    depth: int
    leaf: int
    # Where these are None, their code is not compiled.
    entropy: bool | None
    best_splits: bool | None  # or else random ones


class Pixels(NamedTuple):
    values: ndarray  # (bands, rows)
    ranks: ndarray  # of each value among its band's distinct `levels`
    levels: ndarray
    classes: ndarray
    class_weights: ndarray  # only random splits have any but 1


class Bins(NamedTuple):
    low: int  # the first rank
    shift: int  # each holds 2 ** shift ranks
    number: int


class Scratch(NamedTuple):
    draws: ndarray  # (rows,), int32, zeroed
    keys: ndarray  # (3, samples), int64
    column: ndarray  # (samples,), float64
    buckets: ndarray  # (2 ** DIGIT_BITS,), int64
    histogram: ndarray  # (classes + 2, more than MOST_BINS), int64
    edges: ndarray  # (2, as long), float64
    totals: ndarray  # (classes,), int64, the node's draws of each
    lefts: ndarray  # and those to the left of a split
    present: ndarray  # (classes,), int64, those in the node
    bands: ndarray  # a permutation
    state: ndarray  # (1,), uint64


@jit
def uniform(state: ndarray) -> float:
    """SplitMix64, scaled to [0, 1)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@jit
def row_of(word: int) -> np.uint64:
    return np.uint64(word >> ROW_SHIFT)


@jit
def class_of(word: int) -> np.uint64:
    return np.uint64(word >> CLASS_SHIFT & FIELD)


@jit
def _bin(key: int, bins: Bins) -> np.uint64:
    return np.uint64(((key >> ROW_SHIFT) - bins.low) >> bins.shift)


@jit
def _draws(cell: int) -> float:
    return float(np.int32(cell))


@jit
def class_term(weight: float, entropy: bool | None) -> float:
    """A class's part in `purity_of`."""
    return weight * weight if entropy is None else weight * np.log(max(weight, 1e-300))


@jit
def purity_of(terms: float, weight: float, entropy: bool | None) -> float:
    """The negative of weight times impurity, but for a constant."""
    return terms / max(weight, 1e-300) if entropy is None else terms - class_term(weight, entropy)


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
def _best_edge(
    line: ndarray, bins: Bins, present: ndarray, growth: Growth, scratch: Scratch
) -> tuple[float, int]:
    """The purest split between bins, and its last rank. Each bin's bound goes to `edges`.

    No split within a bin is purer than its two sides would be if the bin itself were pure, and
    none within a bin of one class beats both its edges (Fayyad and Irani 1992). The histogram is
    left cumulative, with samples in a word's upper half and draws in the lower.
    """
    histogram, entropy, count = scratch.histogram, growth.entropy, bins.number
    before, commonest = histogram[len(histogram) - 1], histogram[len(histogram) - 2]
    lefts, rights = scratch.edges[0], scratch.edges[1]
    for at in range(count + 1):
        before[at] = commonest[at] = 0
        lefts[at] = rights[at] = 0.0
    for label in present:
        for at in range(count + 1):
            histogram[label, at] = 0
    for key in line:
        histogram[class_of(key), _bin(key, bins) + np.uint64(1)] += _ONE_SAMPLE | key & FIELD
    for label in present:
        row, running, total = histogram[label], 0, float(scratch.totals[label])
        for at in range(count + 1):
            commonest[at] = max(commonest[at], row[at])
            row[at] = running = running + row[at]
            before[at] += running
        for at in range(count + 1):
            lefts[at] += class_term(_draws(row[at]), entropy)
            rights[at] += class_term(total - _draws(row[at]), entropy)
    total = _draws(before[count])
    for at in range(count + 1):
        lefts[at] = purity_of(lefts[at], _draws(before[at]), entropy)
        rights[at] = purity_of(rights[at], total - _draws(before[at]), entropy)
    best, edge, least = -np.inf, 0, growth.leaf
    for at in range(count):
        samples, inside = before[at] >> 32, before[at + 1] - before[at]
        purity = lefts[at] + rights[at]
        if purity > best and least <= samples <= len(line) - least:
            best, edge = purity, at
        is_clear = (least == 1) | (min(samples, len(line) - (before[at + 1] >> 32)) >= least)
        is_settled = (inside == commonest[at + 1]) & is_clear
        lefts[at] += rights[at + 1] + _draws(inside) * (entropy is None) - 1e300 * is_settled
    return best, bins.low + (edge << bins.shift) - 1


@jit
def _best_inside(
    line: ndarray, bins: Bins, count: int, present: ndarray, growth: Growth, scratch: Scratch
) -> tuple[float, int]:
    """As `_best_edge`, within the bins that the sorted `line` holds, of a node's `count`."""
    totals, lefts, entropy = scratch.totals, scratch.lefts, growth.entropy
    best, rank, current, samples = -np.inf, 0, np.uint64(MOST_BINS), 0
    left_weight = left_terms = right_weight = right_terms = 0.0
    for i in range(len(line) - 1):
        if _bin(line[i], bins) != current:
            current, samples = _bin(line[i], bins), 0
            left_weight = left_terms = right_weight = right_terms = 0.0
            for label in present:
                before = scratch.histogram[label, current] if current else 0
                lefts[label], samples = before & _LOWER_HALF, samples + (before >> 32)
                left, right = float(lefts[label]), float(totals[label] - lefts[label])
                left_weight, right_weight = left_weight + left, right_weight + right
                left_terms += class_term(left, entropy)
                right_terms += class_term(right, entropy)
        label = class_of(line[i])
        moved, left = float(line[i] & FIELD), float(lefts[label])
        right = totals[label] - left
        left_terms += class_term(left + moved, entropy) - class_term(left, entropy)
        right_terms += class_term(right - moved, entropy) - class_term(right, entropy)
        lefts[label] += line[i] & FIELD
        left_weight, right_weight, samples = left_weight + moved, right_weight - moved, samples + 1
        if row_of(line[i]) != row_of(line[i + 1]) and growth.leaf <= samples <= count - growth.leaf:
            purity = purity_of(left_terms, left_weight, entropy)
            purity += purity_of(right_terms, right_weight, entropy)
            if purity > best:
                best, rank = purity, line[i] >> ROW_SHIFT
    return best, rank


@jit
def _best_cut(
    words: ndarray,
    ranks: ndarray,
    levels: ndarray,
    present: ndarray,
    rival: float,
    growth: Growth,
    scratch: Scratch,
) -> tuple[bool, float, float]:
    """Whether the band varies, and the purity and threshold of its best split, unless that is
    no better than `rival`. Only the samples that a histogram cannot rule out are sorted."""
    count, low, high, keys = len(words), 1 << 31, 0, scratch.keys
    wanted = min(count // max(_SAMPLES_PER_BIN, len(present)), MOST_BINS)
    line = keys[2 * (wanted >= _LEAST_BINS)][:count]
    for i in range(count):
        rank = int(ranks[row_of(words[i])])
        low, high = min(low, rank), max(high, rank)
        line[i] = rank << ROW_SHIFT | words[i] & _LOWER_HALF
    if low == high:
        return False, -np.inf, 0.0
    best, rank, bins, doubtful = -np.inf, 0, Bins(low, 31, 1), count
    if wanted >= _LEAST_BINS:
        shift = 0
        while (high - low) >> shift >= wanted:
            shift += 1
        bins, doubtful = Bins(low, shift, ((high - low) >> shift) + 1), 0
        best, rank = _best_edge(line, bins, present, growth, scratch)
        bar = max(max(best, rival) - 1e-9 * count, -1e200)
        is_open = False
        for at in range(bins.number if shift else 0):
            is_open |= scratch.edges[0, at] >= bar
        for key in line[: count * is_open]:
            keys[0, np.uint64(doubtful)] = key
            doubtful += scratch.edges[0, _bin(key, bins)] >= bar
    if doubtful > 1:
        in_order = keys[_sort(keys, doubtful, low, high, scratch.buckets)][:doubtful]
        purity, inside = _best_inside(in_order, bins, count, present, growth, scratch)
        if purity > best or (purity == best and inside < rank):
            best, rank = purity, inside
    if best <= rival:
        return True, -np.inf, 0.0
    for key in line:
        own = key >> ROW_SHIFT
        low, high = max(low, own * (own <= rank)), min(high, own | (own <= rank) << 31)
    middle = levels[low] / 2 + levels[high] / 2
    return True, best, middle if middle < levels[high] else levels[low]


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
    for label in present:
        lefts[label] = 0
    for i in range(len(words)):
        column[i] = value = values[row_of(words[i])]
        low, high = min(low, value), max(high, value)
    threshold = low + (high - low) * uniform(scratch.state)
    threshold, count = threshold if threshold < high else low, 0
    for i in range(len(words)):
        is_left = column[i] <= threshold
        lefts[class_of(words[i])] += is_left * (words[i] & FIELD)
        count += is_left
    if min(count, len(words) - count) < growth.leaf:
        return low < high, -np.inf, 0.0
    left_weight = right_weight = left_terms = right_terms = 0.0
    for label in present:
        left = lefts[label] * weights[label]
        right = (scratch.totals[label] - lefts[label]) * weights[label]
        left_weight, left_terms = left_weight + left, left_terms + class_term(left, growth.entropy)
        right_weight, right_terms = (
            right_weight + right,
            right_terms + class_term(right, growth.entropy),
        )
    purity = purity_of(left_terms, left_weight, growth.entropy)
    return True, purity + purity_of(right_terms, right_weight, growth.entropy), threshold


@jit
def find_cut(
    words: ndarray,
    pixels: Pixels,
    band: int,
    present: ndarray,
    rival: float,
    growth: Growth,
    best_splits: bool | None,
    scratch: Scratch,
) -> tuple[bool, float, float]:
    if best_splits is not None:
        ranks, levels = pixels.ranks[band], pixels.levels[band]
        return _best_cut(words, ranks, levels, present, rival, growth, scratch)
    return _random_cut(words, pixels.values[band], pixels.class_weights, present, growth, scratch)
