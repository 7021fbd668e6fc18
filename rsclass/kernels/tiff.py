"""From the rows of a TIFF's blocks to bands."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel
from rsclass.kernels.simd import load_strided, running_sum, store

_CACHED_BYTES = 16 << 10  # of a row, which all its bands take their turn at


@kernel
def split_rows(
    rows: ndarray,
    depth: int,
    stride: tuple[int, ...] | None,
    samples: ndarray,
    is_differenced: int,
    columns: tuple[int, int],
    out: ndarray,
    corner: tuple[int, int],
) -> None:
    """Copy a range of `columns` of `rows`, whose pixels have `depth` samples, to a `corner` of
    `out` (bands, rows, columns). Values are unsigned, so that sums wrap as the predictor's do.

    `stride` is as long as `depth`, which compiles that in for vectors, or None for no vectors.
    """
    (first, count), (top, left), step = columns, corner, np.uint64(depth)
    lanes = 64 // rows.itemsize
    run = max(_CACHED_BYTES // (64 * depth), 1) * lanes
    for row in range(len(rows)):
        for done in range(0, count, run):
            size = min(run, count - done)
            for band in range(len(samples)):
                start = (first + done) * depth + samples[band]
                line, target = rows[row, start:], out[band, top + row, left + done :]
                total, whole = np.uint64(0), 0
                if is_differenced:
                    total = np.uint64(out[band, top + row, left + done - 1] if done else 0)
                    for skipped in range(0 if done else first):
                        total += rows[row, skipped * depth + samples[band]]
                if stride is not None:
                    # A vector runs on into the next pixel, which the last row may lack.
                    whole = (size - (row == len(rows) - 1)) // lanes * lanes
                    for at in range(0, whole, lanes):
                        values = load_strided(rows, (row, start + at * depth), stride)
                        store(target, at, running_sum(values) + total if is_differenced else values)
                        total = np.uint64(target[np.uint64(at + lanes - 1)])
                if is_differenced:
                    for i in range(np.uint64(whole), np.uint64(size)):
                        total += line[i * step]
                        target[i] = total
                else:
                    for i in range(np.uint64(whole), np.uint64(size)):
                        target[i] = line[i * step]
