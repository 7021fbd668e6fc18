"""Moving pixels about: validity, packing the valid ones, and counting classes.

Pixels are band-major, (bands, pixels), as GDAL delivers them. Loop counters are unsigned where
it matters, which spares numba's test for negative indexes and lets LLVM vectorise.
"""

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel

INVALID, VALID, MAYBE_FILL, PARTLY_FILL = 0, 1, 2, 4

# Beyond this lie only the stand-ins for nodata: -9.22e18, -3.4e38 and infinity.
LARGEST_VALUE = 9e18
_WHITES = 255, 32767, 65535


@kernel
def screen(
    values: ndarray, nodata: ndarray, declared: ndarray, fills: ndarray, state: ndarray
) -> None:
    """Mark each pixel INVALID or VALID, and add to the latter how it may be fill.

    That is MAYBE_FILL where every band has one value of `fills`, or else PARTLY_FILL where three
    neighbouring bands have zero, one large negative value, or one white.
    """
    bands, count = values.shape
    for start in range(0, count, 4096):
        part = state[start : start + 4096]
        first = values[0, start : start + 4096]
        part[:] = VALID | MAYBE_FILL
        for band in range(bands):
            row, missing = values[band, start : start + 4096], nodata[band]
            checked = declared[band] != 0
            for i in range(part.size):
                value = row[i]
                bad = checked & (value == missing)
                if isinstance(value, (np.float32, np.float64)):
                    bad |= not abs(value) < np.float32(LARGEST_VALUE)
                kept = np.uint8(VALID | MAYBE_FILL) if value == first[i] else np.uint8(VALID)
                part[i] &= np.uint8(INVALID) if bad else kept
        _keep_only_fills(first, fills, part)
        # Any three neighbours include one of every third band.
        for band in range(2, bands if fills.size else 0, 3):
            if _has_blank(values[band, start : start + 4096], part):
                for last in range(band, min(band + 3, bands)):
                    _mark_run(values, last, start, part)


@jit
def _keep_only_fills(first: ndarray, fills: ndarray, state: ndarray) -> None:
    """Take MAYBE_FILL from the pixels whose bands are equal, but none of `fills`."""
    has_equal_bands = False
    for i in range(state.size):
        has_equal_bands |= state[i] > VALID
    if not has_equal_bands:
        return
    # The first is the likeliest, and as a rule no other needs trying.
    likeliest, in_doubt = fills[0] if fills.size else first[0], fills.size == 0
    for i in range(state.size):
        in_doubt |= (state[i] > VALID) & (first[i] != likeliest)
    if in_doubt:
        for fill in fills:
            for i in range(state.size):
                state[i] |= np.uint8((first[i] == fill) * (MAYBE_FILL << 2))
        for i in range(state.size):
            state[i] &= np.uint8(VALID | state[i] >> 2)


@jit
def _is_blank(value: float) -> bool:
    return (value == 0) | (value <= -999)


@jit
def _is_white(value: float) -> bool:
    return (value == _WHITES[0]) | (value == _WHITES[1]) | (value == _WHITES[2])


@jit
def _has_blank(row: ndarray, state: ndarray) -> bool:
    """White counts only as the greatest value, since 255 is common in 16 bits."""
    kind = row.dtype.type
    found, top = False, _rank(kind(0))
    for i in range(state.size):
        is_valid = state[i] == VALID
        found |= _is_blank(row[i]) & is_valid
        top = max(top, _rank(row[i] if is_valid else kind(0)))
    for white in _WHITES:
        found |= top == _rank(kind(white))
    return found


@jit
def _rank(value: float) -> np.signedinteger:
    """It orders positive values alike. LLVM vectorises a maximum only of signed integers."""
    if isinstance(value, np.float32):
        return np.float32(value).view(np.int32)
    if isinstance(value, np.float64):
        return np.float64(value).view(np.int64)
    if isinstance(value, np.uint8):
        return np.int8(value - 128)
    return np.int16(value - 32768) if isinstance(value, np.uint16) else np.int16(value)


@jit
def _mark_run(values: ndarray, last: int, start: int, state: ndarray) -> None:
    a, b, c = values[last - 2, start:], values[last - 1, start:], values[last, start:]
    for i in range(state.size):
        is_fill = _is_blank(c[i]) | _is_white(c[i])
        is_run = is_fill & (a[i] == c[i]) & (b[i] == c[i]) & (state[i] == VALID)
        state[i] |= np.uint8(is_run * PARTLY_FILL)


@kernel
def rescale(values: ndarray, scales: ndarray, offsets: ndarray, out: ndarray) -> None:
    for band in range(values.shape[0]):
        row, target, scale, offset = values[band], out[band], scales[band], offsets[band]
        for i in range(row.size):
            target[i] = row[i] * scale + offset


@kernel
def find_runs(valid: ndarray, edges: ndarray, count: ndarray) -> None:
    """Write where each run of valid pixels starts and stops, and how many edges that makes."""
    found, inside = 0, False
    for i in range(valid.size):
        if valid[i] != inside:
            edges[found] = i
            found += 1
            inside = not inside
    edges[found] = valid.size
    count[0] = found + inside


@jit
def _copy(source: ndarray, target: ndarray) -> None:
    for i in range(source.size):
        target[i] = source[i]


@kernel
def pack(values: ndarray, runs: ndarray, packed: ndarray) -> None:
    for band in range(values.shape[0]):
        at = 0
        for run in range(runs.shape[0]):
            start, stop = runs[run, 0], runs[run, 1]
            _copy(values[band, start:stop], packed[band, at:])
            at += stop - start


@kernel
def unpack(packed: ndarray, runs: ndarray, values: ndarray) -> None:
    for band in range(values.shape[0]):
        at = 0
        for run in range(runs.shape[0]):
            start, stop = runs[run, 0], runs[run, 1]
            _copy(packed[band, at : at + stop - start], values[band, start:])
            at += stop - start


@kernel
def pick(table: ndarray, rows: ndarray, picked: ndarray) -> None:
    """Each pixel's entry in its own row of `table`, or NaN where the table has no such row."""
    for i in range(rows.size):
        picked[i] = table[rows[i], i] if rows[i] < table.shape[0] else np.nan


@kernel
def encode_classes(positions: ndarray, table: ndarray, codes: ndarray, counts: ndarray) -> None:
    """Look up each class position's map code, and count the positions.

    `counts` has four rows, so that a run of one class does not wait on one counter.
    """
    for i in range(positions.size):
        position = positions[i]
        codes[i] = table[position]
        counts[np.uint64(i & 3), position] += 1
