"""From the rows of a TIFF's blocks to bands."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel

_CACHED_BYTES = 16 << 10  # of a row, which all its bands take their turn at


@kernel
def split_rows(
    rows: ndarray,
    depth: int,
    samples: ndarray,
    is_differenced: int,
    columns: tuple[int, int],
    out: ndarray,
    corner: tuple[int, int],
) -> None:
    """Copy a range of `columns` of `rows`, whose pixels have `depth` samples, to a `corner` of
    `out` (bands, rows, columns). Values are unsigned, so that sums wrap as the predictor's do."""
    (first, count), (top, left), step = columns, corner, np.uint64(depth)
    run = max(_CACHED_BYTES // (depth * rows.itemsize), 16)
    for row in range(len(rows)):
        for done in range(0, count, run):
            size = np.uint64(min(run, count - done))
            for band in range(len(samples)):
                line = rows[row, (first + done) * depth + samples[band] :]
                target = out[band, top + row, left + done :]
                if is_differenced:
                    total = np.uint64(out[band, top + row, left + done - 1] if done else 0)
                    for skipped in range(0 if done else first):
                        total += rows[row, skipped * depth + samples[band]]
                    for i in range(size):
                        total += line[i * step]
                        target[i] = total
                elif depth == 1:
                    for i in range(size):
                        target[i] = line[i]
                else:
                    for i in range(size):
                        target[i] = line[i * step]
