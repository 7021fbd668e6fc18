"""Polygons in little-endian WKB as the records of a shapefile."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.polygons import put
from rsclass.kernels.simd import load, store

POLYGON = 5  # the type of shape


@jit
def _get(source: ndarray, at: int, size: int) -> np.uint64:
    bits = np.uint64(0)
    for byte in range(size):
        bits |= np.uint64(source[np.uint64(at + byte)]) << np.uint64(8 * byte)
    return bits


@jit
def _real(source: ndarray, at: int) -> float:
    return np.uint64(_get(source, at, 8)).view(np.float64)


@jit
def _put_big_endian(target: ndarray, at: int, number: int) -> None:
    for byte in range(4):
        target[np.uint64(at + byte)] = number >> 8 * (3 - byte)


@kernel
def to_records(
    wkb: ndarray,
    offsets: ndarray,
    is_reversed: int,
    first_number: int,
    records: ndarray,
    starts: ndarray,
    extent: ndarray,
) -> None:
    """Write the polygons end to end, note where each `starts`, and widen `extent` to hold them."""
    for polygon in range(len(offsets) - 1):
        at, start = offsets[polygon] + 9, starts[polygon]
        rings, points = np.int64(_get(wkb, at - 4, 4)), np.int64(0)
        left, bottom, right, top = np.inf, np.inf, -np.inf, -np.inf
        target = start + 52 + 4 * rings
        for ring in range(rings):
            count = np.int64(_get(wkb, at, 4))
            put(records, start + 52 + 4 * ring, np.uint64(points), 4)
            for point in range(count):
                source = at + 4 + 16 * (count - 1 - point if is_reversed else point)
                store(records, target + 16 * (points + point), load(wkb, source, 16))
                x, y = _real(wkb, source), _real(wkb, source + 8)
                left, bottom, right, top = min(left, x), min(bottom, y), max(right, x), max(top, y)
            at, points = at + 4 + 16 * count, points + count
        starts[polygon + 1] = target + 16 * points
        _put_big_endian(records, start, first_number + polygon)
        _put_big_endian(records, start + 4, (starts[polygon + 1] - start - 8) // 2)
        put(records, start + 8, np.uint64(POLYGON), 4)
        for side, value in enumerate((left, bottom, right, top)):
            put(records, start + 12 + 8 * side, np.float64(value).view(np.uint64), 8)
            extent[side] = min(extent[side], value) if side < 2 else max(extent[side], value)
        put(records, start + 44, np.uint64(rings), 4)
        put(records, start + 48, np.uint64(points), 4)
