"""A window of pixels with one validity mask. Methods see only the valid ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from rasterio.windows import Window

from rsclass.grid import Grid
from rsclass.kernels.pixels import find_runs, pack, unpack

reading_sparsely = ContextVar("reading_sparsely", default=False)


@dataclass(frozen=True)
class Tile:
    window: Window  # of the arrays, halo included; pixels off the grid are invalid
    values: np.ndarray  # (bands, rows, columns); arbitrary where not valid
    valid: np.ndarray  # (rows, columns)
    halo: int = 0

    @property
    def core(self) -> tuple[slice, slice]:
        """The rows and columns without the halo."""
        rows, columns = self.valid.shape
        return slice(self.halo, rows - self.halo), slice(self.halo, columns - self.halo)

    @cached_property
    def valid_count(self) -> int:
        return int(np.count_nonzero(self.valid))

    def pixels(self) -> np.ndarray:
        """The valid pixels, as (bands, pixels)."""
        flat = self.values.reshape(len(self.values), -1)
        if self.valid_count == self.valid.size:
            return flat
        packed = np.empty((len(flat), self.valid_count), flat.dtype)
        pack(flat, self._runs, packed)
        return packed

    def scatter(self, results: np.ndarray, nodata: float) -> np.ndarray:
        """Lay results for `pixels()`, (pixels,) or (layers, pixels), back over the window."""
        shape = (*results.shape[:-1], *self.valid.shape)
        if self.valid_count == self.valid.size:
            return results.reshape(shape)
        spread = np.full(shape, nodata, results.dtype)
        packed = np.ascontiguousarray(np.atleast_2d(results))
        unpack(packed, self._runs, spread.reshape(-1, self.valid.size))
        return spread

    @cached_property
    def _runs(self) -> np.ndarray:
        edges, count = np.empty(self.valid.size + 2, np.int64), np.zeros(1, np.int64)
        find_runs(self.valid.ravel(), edges, count)
        return edges[: count[0]].reshape(-1, 2)


@dataclass(frozen=True)
class Layout:
    """What the engine needs to know to cut a source into windows that are cheap to read."""

    block_shape: tuple[int, int]
    pixel_bytes: int  # held per pixel while a tile is read
    decoded_bytes: int = 0  # per pixel, of the files that can only be read a whole block at a time
    files: int = 1  # that each window is read from


class Source(Protocol):
    """Anything that the engine can sweep. It pickles, and `read` is safe from any thread."""

    @property
    def grid(self) -> Grid: ...

    @property
    def layout(self) -> Layout: ...

    def read(self, window: Window) -> Tile:
        """The window may reach beyond the grid."""
        ...


@dataclass(frozen=True)
class SparseSource:
    """For small windows far apart: a file need decode nothing for their neighbours' sake."""

    source: Source

    @property
    def grid(self) -> Grid:
        return self.source.grid

    @property
    def layout(self) -> Layout:
        return self.source.layout

    def prefetch(self, windows: Sequence[Window]) -> None:
        if hasattr(self.source, "prefetch"):
            self.source.prefetch(windows)

    def read(self, window: Window) -> Tile:
        with sparsely():
            return self.source.read(window)


@contextmanager
def sparsely() -> Iterator[None]:
    before = reading_sparsely.set(True)
    try:
        yield
    finally:
        reading_sparsely.reset(before)
