"""Moving pixels about: validity, packing the valid ones, and counting classes.

Pixels are band-major, (bands, pixels), as GDAL delivers them. Loop counters are unsigned where
it matters, which spares numba's test for negative indexes and lets LLVM vectorise.
"""

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel

# Beyond this lie only the stand-ins for nodata: -9.22e18, -3.4e38 and infinity.
LARGEST_VALUE = 9e18


@kernel
def screen(values: ndarray, nodata: ndarray, declared: ndarray, valid: ndarray) -> None:
    """Set `valid` to 0 where a band holds its `declared` nodata or no finite number, else to 1."""
    bands, count = values.shape
    for start in range(0, count, 4096):
        part = valid[start : start + 4096]
        part[:] = 1
        for band in range(bands):
            row, missing = values[band, start : start + 4096], nodata[band]
            checked = declared[band] != 0
            for i in range(part.size):
                value = row[i]
                bad = checked & (value == missing)
                if isinstance(value, (np.float32, np.float64)):
                    bad |= not abs(value) < np.float32(LARGEST_VALUE)
                part[i] &= np.uint8(not bad)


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
def gather(values: ndarray, rows: ndarray, columns: ndarray, out: ndarray) -> None:
    """out[band, i, j] = values[band, rows[i], columns[j]]."""
    for band in range(out.shape[0]):
        for i in range(rows.size):
            line, target = values[band, rows[i]], out[band, i]
            if i and rows[i] == rows[i - 1]:
                _copy(out[band, i - 1], target)
            else:
                for j in range(columns.size):
                    target[j] = line[np.uint64(columns[j])]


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
