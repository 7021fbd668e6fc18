"""Decode a file's block once for all the windows, and all the threads, that need part of it.

GDAL's own cache cannot: each thread's handle decodes its own copy. So a sweep keeps that one small.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.windows import Window

from rsclass.grid import blocks_under, overlap, slices_within
from rsclass.raster import memory

# A block past this size takes so long to decode that each file's latest is kept at any price.
LARGE_BLOCK_BYTES = 16 << 20
SLAB_ROWS = 16  # of strips, read together
# Smaller tiles are, as a rule, those of a VRT, and say nothing of the files behind it.
_LEAST_SIDE = 256


@dataclass
class _Piece:
    window: Window
    size: int  # in bytes
    unserved: int  # pixels. Windows that do not overlap bring this to exactly 0
    values: np.ndarray | None = None
    decoding: threading.Lock = field(default_factory=threading.Lock)


class BlockCache:
    """One for the process, which bounds the memory of any number of sweeps."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pieces: dict[tuple[Hashable, Window], _Piece] = {}  # the oldest first
        self._sweeps = self._room = self._gdal_default = 0

    @contextmanager
    def serving(self, threads: int, *, keep: bool = False) -> Iterator[None]:
        """For the length of a sweep. To `keep` the blocks is for a task that is part of one."""
        share = max(threads, 2) / 2
        with self._lock:
            if not self._sweeps:
                self._gdal_default = get_gdal_config("GDAL_CACHEMAX")
                set_gdal_config("GDAL_CACHEMAX", int(share * memory.GDAL_CACHE_BYTES))
                self._room = int(memory.BLOCK_CACHE_BYTES * (share + 1) / 2)
            self._sweeps += 1
        try:
            yield
        finally:
            with self._lock:
                self._sweeps -= 1
                if not self._sweeps:
                    set_gdal_config("GDAL_CACHEMAX", self._gdal_default)
                    self._pieces = self._pieces if keep else {}

    def read(
        self,
        name: Hashable,
        decode: Callable[[Window, np.ndarray], object],
        extent: Window,
        block_shape: tuple[int, int],
        window: Window,
        out: np.ndarray,
    ) -> None:
        """Fill `out` (layers, rows, columns) with a window of the layers that `name` stands for."""
        sides = zip(window.toranges(), block_shape, (extent.height, extent.width), strict=True)
        is_whole = all(a % step == 0 and (b % step == 0 or b == end) for (a, b), step, end in sides)
        # A few rows of thin strips are a sample, whose neighbours nobody will ask for.
        is_sample = block_shape[0] < SLAB_ROWS and window.height <= 2 * SLAB_ROWS
        if is_whole or is_sample or not self._sweeps:
            decode(window, out)
            return
        pixel_bytes = len(out) * out.itemsize
        pieces = self._claim(name, _parts(window, extent, block_shape, pixel_bytes), pixel_bytes)
        # Leave till last what another thread is decoding, so that the two share the work.
        for wait in (False, True):
            for piece in pieces:
                if piece.values is None and piece.decoding.acquire(wait):
                    try:
                        if piece.values is None:
                            shape = len(out), piece.window.height, piece.window.width
                            decode(piece.window, values := np.empty(shape, out.dtype))
                            piece.values = values
                    finally:
                        piece.decoding.release()
        for piece in pieces:
            shared = overlap(piece.window, window)
            assert shared and piece.values is not None
            source = slices_within(shared, piece.window)
            out[:, *slices_within(shared, window)] = piece.values[:, *source]
            with self._lock:
                piece.unserved -= shared.height * shared.width
                if not piece.unserved:
                    self._pieces.pop((name, piece.window), None)

    def _claim(self, name: Hashable, parts: list[Window], pixel_bytes: int) -> list[_Piece]:
        with self._lock:
            for part in parts:
                new = _Piece(part, part.height * part.width * pixel_bytes, part.height * part.width)
                self._pieces[name, part] = self._pieces.pop((name, part), new)
            claimed, size, seen = [self._pieces[name, part] for part in parts], 0, set()
            if sum(piece.size for piece in self._pieces.values()) > self._room:
                for key, piece in reversed(list(self._pieces.items())):
                    size += piece.size
                    if size > self._room and (key[0] in seen or piece.size <= LARGE_BLOCK_BYTES):
                        del self._pieces[key]
                    seen.add(key[0])
            return claimed


def _parts(
    window: Window, extent: Window, block_shape: tuple[int, int], pixel_bytes: int
) -> list[Window]:
    """The pieces under a window: the file's own blocks, or groups of small ones."""
    height, width = block_shape
    if width >= extent.width:
        height *= -(-SLAB_ROWS // height)
        column_bytes = (window.height + 2 * height) * pixel_bytes
        if height < window.height and column_bytes * width > memory.BLOCK_CACHE_BYTES:
            # The strips cannot stay, so each panel decodes them again. A window may straddle two.
            width = max(memory.BLOCK_CACHE_BYTES // (2 * column_bytes), SLAB_ROWS)
    elif width < _LEAST_SIDE:
        height, width = (side * max(2 * _LEAST_SIDE // side, 1) for side in block_shape)
    blocks = blocks_under(window, Window(0, 0, width, height))
    return [part for block in blocks if (part := overlap(block, extent))]


block_cache = BlockCache()
