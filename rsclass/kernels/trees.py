"""Tree ensembles, run on 1,024 pixels at once with one bit per pixel.

For a batch, "band <= threshold" is a 128-byte row of bits, and a node splits the set of pixels
that reach it with two logical operations. Where the pixels are alike, most nodes get none,
and their subtrees are skipped.

Sets of pixels live in `slots`: first a stack for inner nodes, then one slot per class for the
leaves that give that class a whole vote, then one per row of the tree's table of other outcomes.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import aligned, jit, kernel
from rsclass.kernels.batches import best_row, load_batch
from rsclass.kernels.simd import (
    any_lane,
    bits_as_mask,
    convert,
    load,
    load_like,
    lowest_bit,
    mask_as_bits,
    maximum,
    minimum,
    reinterpret,
    spread,
    store,
    viewed,
    where,
)

BATCH, WORDS, BYTES = 1024, 16, 128
EMPTY_SLOT, FIRST_OUTCOME_SLOT = 31, 32
NO_PIXEL_ROW, EVERY_PIXEL_ROW, FIRST_FREE_ROW = range(3)
# Up to this, over the values' size, comparing with each threshold beats ranking the values.
COMPARED_BYTES = 384

# A step is one word: the slot to split, the slots of the two sides, and the threshold's number.
SOURCE_BITS, SIDE_BITS = 5, 17


class Cells(NamedTuple):
    """Equal cells over each band's thresholds, which leave a value only a few to search."""

    scaling: ndarray  # per band: a value's cell is (value - a) * b, clipped
    starts: ndarray  # of each band's cells
    firsts: ndarray  # for each cell, the threshold of its band where the search starts
    lengths: ndarray  # per band, of that search


class Forest(NamedTuple):
    classes: int
    boosted: bool  # scores are log-odds, not votes
    thresholds: ndarray  # band by band, ascending, each band's ending with infinity
    band_starts: ndarray
    cells: Cells
    steps: ndarray
    subtree_steps: ndarray  # for each step, those of its subtree, itself included
    # A row is a tree's first step, its end, its first row of `values`, their end, whether it casts
    # whole votes, and the one class that its values score (or -1 where they score all).
    trees: ndarray
    values: ndarray


class Scratch(NamedTuple):
    batch: ndarray  # one band
    wide: ndarray  # the batch in float64
    ranks: ndarray
    spans: ndarray  # per band, of the thresholds that parted the last batch
    row_of: ndarray
    rows: ndarray
    slots: ndarray
    votes: ndarray
    sums: ndarray
    totals: ndarray

    @classmethod
    def of(cls, forest: Forest, dtype: np.dtype) -> "Scratch":
        counts = np.diff(forest.band_starts)
        rows = aligned((FIRST_FREE_ROW + int((counts.clip(0, BATCH) + 1).sum()), WORDS), np.uint64)
        rows[EVERY_PIXEL_ROW] = ~np.uint64(0)
        outcomes = forest.classes + int((forest.trees[:, 3] - forest.trees[:, 2]).max())
        has_sums = not forest.boosted and len(forest.values) > 0
        return cls(
            batch=aligned((1, BATCH), dtype),
            wide=aligned((1, BATCH), np.float64),
            ranks=aligned((BATCH,), np.uint32),
            spans=np.column_stack([0 * counts, counts]),
            row_of=aligned(forest.thresholds.shape, np.uint32),
            rows=rows,
            slots=aligned((FIRST_OUTCOME_SLOT + outcomes, WORDS), np.uint64),
            votes=aligned((forest.classes + 1, BATCH), np.uint16),
            sums=aligned((BATCH * has_sums, forest.values.shape[1]), np.float64),
            totals=aligned((forest.classes, BATCH), np.float64),
        )


@kernel
def plan_steps(
    starts: ndarray,
    left: ndarray,
    right: ndarray,
    tests: ndarray,
    outcomes: ndarray,
    sizes: ndarray,
    stack: ndarray,
    steps: ndarray,
    subtree_steps: ndarray,
) -> None:
    """List each tree's inner nodes depth first. The smaller side goes first, which keeps the
    stack under log2(nodes) deep."""
    for node in range(left.size - 1, -1, -1):
        sizes[node] = 1 + sizes[left[node]] + sizes[right[node]] if left[node] >= 0 else 0
    count = 0
    for root in starts[:-1]:
        stack[0], depth = root, 1
        while depth:
            depth -= 1
            source, node = depth, stack[depth]
            # A tree that is one leaf sends both sides of any test there.
            children = (left[node], right[node]) if left[node] >= 0 else (root, root)
            step = np.int64(tests[node]) << (SOURCE_BITS + 2 * SIDE_BITS) | source
            larger = int(sizes[children[1]] > sizes[children[0]])
            for side in (larger, 1 - larger):
                child = children[side]
                slot = FIRST_OUTCOME_SLOT + int(outcomes[child])
                if left[child] >= 0:
                    slot, stack[depth] = depth, child
                    depth += 1
                step |= slot << (SOURCE_BITS + side * SIDE_BITS)
            steps[count], subtree_steps[count] = step, max(sizes[node], 1)
            count += 1


@jit
def _rank(values: ndarray, thresholds: ndarray, cells: Cells, band: int, ranks: ndarray) -> None:
    """How many thresholds lie below each value. They end with infinity."""
    firsts = cells.firsts[cells.starts[band] : cells.starts[band + 1]]
    for at in range(0, BATCH, 16):
        cell = (load(values, at, BYTES) - cells.scaling[band, 0]) * cells.scaling[band, 1]
        cell = minimum(maximum(cell, 0), firsts.size - 1)
        store(ranks, at, reinterpret(convert(cell, np.int32), ranks))
    for i in range(BATCH):
        ranks[i] = firsts[ranks[i]]
    length = cells.lengths[band]
    while length > 1:
        half = length // 2
        probes = thresholds[half - 1 :]
        for i in range(BATCH):
            ranks[i] += half * (probes[ranks[i]] < values[i])
        length -= half


@jit
def _compare_rows(
    batch: ndarray, thresholds: ndarray, floors: ndarray, row_of: ndarray, rows: ndarray, first: int
) -> int:
    """As `_build_rows`, for a few thresholds in the values' own type."""
    pattern = bits_as_mask(rows[0, 0])
    for threshold in range(floors.size):
        row, has_floor = rows[first + threshold], floors[threshold] <= thresholds[threshold]
        row_of[threshold] = first + threshold if has_floor else NO_PIXEL_ROW
        floor = spread(floors[threshold], load_like(batch, 0, pattern))
        for word in range(WORDS):
            row[word] = mask_as_bits(load_like(batch, 64 * word, pattern) <= floor)
    return first + floors.size


@jit
def _build_rows(ranks: ndarray, span: ndarray, row_of: ndarray, rows: ndarray, first: int) -> int:
    """For each threshold of one band, find a row with the bits of the pixels at or below it.

    Thresholds with no pixel between them share a row. Those outside the last batch's `span` have
    theirs already. Returns the next free row.
    """
    low = high = ranks[0]
    for i in range(BATCH):
        low, high = min(low, ranks[i]), max(high, ranks[i])
    row_of[span[0] : low], row_of[high : span[1]] = NO_PIXEL_ROW, EVERY_PIXEL_ROW
    span[0], span[1] = low, high + 1
    parting = row_of[low : high + 1]
    parting[:] = 0
    for i in range(BATCH):
        row_of[ranks[i]] = 1
    last = np.uint32(first)
    for threshold in range(parting.size):
        last = np.uint32(last + parting[threshold])
        parting[threshold] = last
    below = spread(0, load(rows, (0, 0), BYTES))
    for row in range(first, last + 1):
        store(rows, (row, 0), below)
    for i in range(BATCH):
        rows[row_of[ranks[i]], np.uint32(i >> 6)] |= np.uint64(1) << np.uint64(i & 63)
    for row in range(first, last + 1):
        below |= load(rows, (row, 0), BYTES)
        store(rows, (row, 0), below)
    return int(last) + 1


@jit
def _run_tree(
    steps: ndarray, subtree_steps: ndarray, row_of: ndarray, rows: ndarray, slots: ndarray
) -> None:
    """With no `subtree_steps`, it skips none."""
    store(slots, (0, 0), spread(-1, load(slots, (0, 0), BYTES)))
    i = np.uint64(0)
    while i < np.uint64(steps.size):
        step = steps[i]
        here = load(slots, (step & (1 << SOURCE_BITS) - 1, 0), BYTES)
        if subtree_steps.size and not any_lane(here != 0):
            i += np.uint64(subtree_steps[i])
            continue
        i += np.uint64(1)
        row = row_of[np.uint64(step >> (SOURCE_BITS + 2 * SIDE_BITS))]
        below = here & load(rows, (row, 0), BYTES)
        # A leaf adds to its slot; an inner node starts afresh.
        slot = step >> SOURCE_BITS & (1 << SIDE_BITS) - 1
        store(slots, (slot, 0), below | load(slots, (max(slot, EMPTY_SLOT), 0), BYTES))
        slot = step >> (SOURCE_BITS + SIDE_BITS) & (1 << SIDE_BITS) - 1
        store(slots, (slot, 0), (here ^ below) | load(slots, (max(slot, EMPTY_SLOT), 0), BYTES))


@jit
def _drain(bits: ndarray, amount: int, totals: ndarray) -> None:
    """Add `amount` to the total of each pixel in a set, and empty the set."""
    for word in range(WORDS):
        part = load(totals, 64 * word, 128)
        store(totals, 64 * word, part + where(bits_as_mask(bits[word]), amount, spread(0, part)))
    bits[:] = 0


@jit
def _number_outcomes(table: ndarray, numbers: ndarray) -> None:
    """Write which slot of `table` holds each pixel, a binary digit at a time, by folding the
    table in half. Its slot 0 ends with all the pixels; the others end empty."""
    numbers[:] = 0
    count, half = table.shape[0], 1
    while 2 * half < count:
        half *= 2
    nothing = spread(0, load(table, (0, 0), BYTES))
    while half:
        upper = nothing
        for slot in range(half, count):
            pixels = load(table, (slot, 0), BYTES)
            upper |= pixels
            store(table, (slot - half, 0), pixels | load(table, (slot - half, 0), BYTES))
            store(table, (slot, 0), nothing)
        store(table, (half, 0), upper)
        _drain(table[half], half, numbers)
        count, half = half, half // 2


@jit
def _add_rows(pixels: ndarray, numbers: ndarray, values: ndarray, sums: ndarray) -> None:
    for word in range(WORDS):
        bits = pixels[word]
        while bits:
            pixel = np.uint64(64 * word) + lowest_bit(bits)
            bits &= bits - np.uint64(1)
            for column in range(0, sums.shape[1], 8):
                added = load(values, (numbers[pixel], column), 64)
                store(sums, (pixel, column), load(sums, (pixel, column), 64) + added)


@jit
def _split_batch(
    pixels: ndarray, start: int, forest: Forest, floors: ndarray, scratch: Scratch
) -> None:
    """Give each threshold its row for the batch from `start`."""
    batch, wide, ranks, spans, row_of, rows = scratch[:6]
    rows, free_row = viewed(rows, (len(rows), WORDS)), FIRST_FREE_ROW
    for band in range(pixels.shape[0]):
        first, end = forest.band_starts[band], forest.band_starts[band + 1]
        thresholds, own = forest.thresholds[first:end], row_of[first:end]
        if own.size * batch.itemsize > COMPARED_BYTES:
            load_batch(pixels[band : band + 1], start, wide)
            _rank(wide[0], thresholds, forest.cells, band, ranks)
            free_row = _build_rows(ranks, spans[band], own, rows, free_row)
        elif own.size:
            load_batch(pixels[band : band + 1], start, batch)
            free_row = _compare_rows(batch[0], thresholds, floors[first:end], own, rows, free_row)


@kernel
def add_up_trees(
    pixels: ndarray,
    forest: Forest,
    floors: ndarray,
    scratch: Scratch,
    winners: ndarray,
    scores: ndarray | None,
) -> None:
    """`floors` holds the largest value of the pixels' type at or below each threshold."""
    classes, _, _, _, _, steps, subtree_steps, trees, values = forest
    row_of, rows, slots, votes, sums, totals = scratch[4:]
    numbers = votes[classes]
    # A constant row length turns multiplications into shifts.
    rows, slots = viewed(rows, (rows.shape[0], WORDS)), viewed(slots, (slots.shape[0], WORDS))
    for start in range(0, pixels.shape[1], BATCH):
        _split_batch(pixels, start, forest, floors, scratch)
        votes[:] = 0
        sums[:] = 0
        totals[:] = 0

        for tree in trees:
            _run_tree(steps[tree[0] : tree[1]], subtree_steps[tree[0] :], row_of, rows, slots)
            for class_index in range(classes if tree[4] else 0):
                if any_lane(load(slots, (FIRST_OUTCOME_SLOT + class_index, 0), BYTES) != 0):
                    _drain(slots[FIRST_OUTCOME_SLOT + class_index], 1, votes[class_index])
            own_rows = tree[3] - tree[2]
            if own_rows > 0:
                table = slots[FIRST_OUTCOME_SLOT + classes :][:own_rows]
                if own_rows > 1:
                    _number_outcomes(table, numbers)
                else:
                    numbers[:] = 0
                if tree[5] < 0:
                    _add_rows(table[0], numbers, values[tree[2] :], sums)
                else:
                    total, leaves = totals[tree[5]], viewed(values[tree[2] :], (own_rows,))
                    for i in range(BATCH):
                        total[i] += leaves[numbers[i]]
                table[0] = 0

        for class_index in range(classes):
            for i in range(BATCH):
                totals[class_index, i] += votes[class_index, i]
            for i in range(sums.shape[0]):
                totals[class_index, i] += sums[i, class_index]
        for at in range(0, min(BATCH, pixels.shape[1] - start), 8):
            winner = best_row(totals, classes, at)[0]
            store(winners, start + at, convert(convert(winner, np.int32), np.uint16))
            if scores is not None:
                for class_index in range(classes):
                    store(scores, (class_index, start + at), load(totals, (class_index, at), 64))
