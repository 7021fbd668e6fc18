"""Decode each block once for all the overlapping windows, and all the threads, that need it.

GDAL's own cache keeps a copy for each thread's handle, and each thread decodes its own.
"""

import threading
import uuid
import weakref
from dataclasses import dataclass, field

import numpy as np
from rasterio.windows import Window

from rsclass.raster.grid import Grid, overlap, slices_within
from rsclass.raster.tile import Layout, Source, Tile

_MOST_BYTES, _LEAST_BYTES = 96 << 20, 40 << 20
_SLAB_ROWS = 16  # of strips, read together
# Smaller blocks are, as a rule, those of a VRT, and say nothing of the files behind it.
_LEAST_BLOCK = 256


class SharedBlocks:
    """A source that puts its tiles together from pieces which follow another's blocks."""

    def __init__(self, source: Source) -> None:
        self._source, self._name = source, uuid.uuid4().hex
        self._pixel_bytes = source.layout.pixel_bytes + 1
        self._height, self._width = source.layout.block_shape
        if self.is_striped:
            self._height *= -(-_SLAB_ROWS // self._height)
        weakref.finalize(self, _pieces.forget, self._name)

    @property
    def grid(self) -> Grid:
        return self._source.grid

    @property
    def layout(self) -> Layout:
        return self._source.layout

    @property
    def is_striped(self) -> bool:
        return self._width >= self.grid.width

    @property
    def is_useful(self) -> bool:
        """Not if the blocks are too large to hold, or are decoded once already."""
        fits = self.is_striped or (self._width >= _LEAST_BLOCK and self._bytes(9) <= _MOST_BYTES)
        return fits and not self.layout.cache_bytes

    @property
    def tallest(self) -> int:
        """The most rows that a window may have, if no strip is to be decoded twice."""
        return _MOST_BYTES // (self.grid.width * self._pixel_bytes) - 2 * self._height

    def read(self, window: Window) -> Tile:
        parts = self._parts(window)
        if not parts:
            return self._source.read(window)
        room = self._bytes(window.height // self._height + 4 if self.is_striped else 16)
        room = min(max(room, _LEAST_BYTES), _MOST_BYTES)
        pieces = _pieces.claim(self._name, parts, self._pixel_bytes, room)
        # Leave till last what another thread is reading, so that the two share the work.
        for wait in (False, True):
            tiles = [piece.fill(self._source, wait) for piece in pieces]
        return _assembled(window, [tile for tile in tiles if tile])

    def _bytes(self, blocks: int) -> int:
        return blocks * self._height * self._width * self._pixel_bytes

    def _parts(self, window: Window) -> list[Window]:
        height, width = self._height, self._width
        if self.is_striped and window.height > self.tallest:
            # Each panel decodes the strips again. A window may straddle two.
            column_bytes = (window.height + 2 * height) * self._pixel_bytes
            width = max(_MOST_BYTES // (2 * column_bytes), _LEAST_BLOCK // 8)
        top, left = window.row_off // height * height, window.col_off // width * width
        parts = (
            overlap(Window(column, row, width, height), self.grid.window)
            for row in range(top, window.row_off + window.height, height)
            for column in range(left, window.col_off + window.width, width)
        )
        return [part for part in parts if part and overlap(part, window)]


def _assembled(window: Window, tiles: list[Tile]) -> Tile:
    valid = np.zeros((window.height, window.width), bool)
    values = np.zeros((len(tiles[0].values), *valid.shape), tiles[0].values.dtype)
    for tile in tiles:
        if shared := overlap(tile.window, window):
            source, target = slices_within(shared, tile.window), slices_within(shared, window)
            values[:, *target], valid[target] = tile.values[:, *source], tile.valid[source]
    return Tile(window, values, valid)


@dataclass
class _Piece:
    window: Window
    size: int  # in bytes
    tile: Tile | None = None
    reading: threading.Lock = field(default_factory=threading.Lock)

    def fill(self, source: Source, wait: bool) -> Tile | None:
        if self.reading.acquire(wait):
            try:
                self.tile = self.tile or source.read(self.window)
            finally:
                self.reading.release()
        return self.tile


class _Pieces:
    """The pieces used last. One store for the process bounds the memory of any number of jobs."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held: dict[tuple[str, Window], _Piece] = {}  # the oldest first

    def claim(self, name: str, parts: list[Window], pixel_bytes: int, room: int) -> list[_Piece]:
        with self._lock:
            for part in parts:
                new = _Piece(part, part.height * part.width * pixel_bytes)
                self._held[name, part] = self._held.pop((name, part), new)
            claimed, size = [self._held[name, part] for part in parts], 0
            for key, piece in reversed(self._held.copy().items()):
                size += piece.size
                if size > room:
                    self._held.pop(key, None)
            return claimed

    def forget(self, name: str) -> None:
        with self._lock:
            for key in self._held.copy():
                if key[0] == name:
                    self._held.pop(key, None)


_pieces = _Pieces()
