"""The blocks that GDAL decodes of a remote raster: asked for ahead of need, and kept on disk.

Samples, halos and coarse bands all come back to a block, and none of them fetches it again.
"""

import atexit
import itertools
import math
import random
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

from rsclass import settings
from rsclass.grid import overlap, slices_within
from rsclass.raster import fetching, vsi
from rsclass.raster.block_cache import block_cache
from rsclass.raster.datasets import damaged, read_layers
from rsclass.raster.fetching import Link
from rsclass.raster.spool import spool

_MOST_IDLE_BYTES = 48 << 20
_REQUEST_PIXELS = 1 << 20  # neighbouring blocks share a request up to this size
_LEAST_ROWS = 16  # of strips

_decoding = threading.Semaphore(32)  # threads, each of which holds its blocks several times

Indexes = tuple[int, ...]
_Key = tuple[Indexes, int, int]  # with the row and column at which a block starts


@dataclass(frozen=True)
class _Stored:
    window: Window
    dtype: np.dtype
    position: int  # in the spool

    def read(self, part: Window, out: np.ndarray) -> bool:
        """Fill `out` with `part` of the blocks, unless they have given way."""
        rows, columns = slices_within(part, self.window)
        values = np.empty((part.height, self.window.width), self.dtype)
        for number, band in enumerate(out):
            row = number * self.window.height + rows.start
            if not spool.read(self.position + row * values.strides[0], values):
                return False
            band[:] = values[:, columns]
        return True


class FetchedBlocks:
    def __init__(
        self, link: Link, owner: object, extent: Window, block_shape: tuple[int, int]
    ) -> None:
        self._link, self._owner, self._extent = link, owner, extent
        height, self._width = block_shape
        self._height = height * -(-_LEAST_ROWS // height)
        self._lock = threading.Lock()
        self._threads = settings.current().workers
        self._requests: dict[_Key, Future[_Stored]] = {}

    def request(self, indexes: Indexes, window: Window) -> list[Future[_Stored]]:
        """Start to fetch the blocks under `window` that are neither here nor on their way."""
        (top, bottom), (left, right) = window.toranges()
        rows = range(top - top % self._height, bottom, self._height)
        columns = range(left - left % self._width, right, self._width)
        keys = [(indexes, row, column) for row in rows for column in columns]
        most = max(_REQUEST_PIXELS // (self._height * self._width * max(len(indexes), 1)), 1)
        # Blocks lie in the file row by row, so a run of them is one range of bytes.
        lines = [keys] if len(columns) == 1 else _batched(keys, len(columns))
        with self._lock:
            for line in lines:
                for is_here, keys_in_run in itertools.groupby(line, self._is_here):
                    for run in [] if is_here else _batched(list(keys_in_run), most):
                        request = fetching.enqueue(self._fetch, run[0], run[-1])
                        self._requests.update(dict.fromkeys(run, request))
            return list(dict.fromkeys(self._requests[key] for key in keys))

    def read(self, indexes: Indexes, window: Window, out: np.ndarray) -> None:
        for stored in fetching.awaited(lambda: self.request(indexes, window)):
            part = overlap(stored.window, window)
            assert part is not None
            target = out[:, *slices_within(part, window)]
            if not stored.read(part, target):
                self.read(indexes, part, target)

    def _is_here(self, key: _Key) -> bool:
        request = self._requests.get(key)
        if request is None or not request.done():
            return request is not None
        if request.cancelled():
            return False
        return request.exception() is not None or spool.holds(request.result().position)

    def _fetch(self, first: _Key, last: _Key) -> _Stored:
        indexes, top, left = first
        bottom = min(last[1] + self._height, self._extent.height)
        right = min(last[2] + self._width, self._extent.width)
        window = Window(left, top, right - left, bottom - top)
        offsets: list[int] = []

        def download(path: str) -> np.ndarray:
            with idle_datasets.lend(self._owner, path) as dataset:
                try:
                    return read_layers(dataset, indexes, window)
                except fetching.GDAL_ERRORS:
                    offsets[:] = _block_offsets(dataset, indexes, window)
                    raise

        try:
            # Outside a sweep, GDAL would keep every block that it decodes.
            with _decoding, block_cache.serving(self._threads, keep=True):
                values = fetching.persistently(self._link, download, offsets=offsets)
        except fetching.GDAL_ERRORS as error:
            raise damaged(self._link.address, error) from None
        return _Stored(window, values.dtype, spool.write(values))


def _block_offsets(dataset: Any, indexes: Indexes, window: Window) -> list[int]:
    """Where some of a GeoTIFF's blocks under `window` start."""
    height, width = dataset.block_shapes[0]
    (top, bottom), (left, right) = window.toranges()
    rows, columns = (
        {top // height, (bottom - 1) // height},
        range(left // width, -(-right // width)),
    )
    names = [f"BLOCK_OFFSET_{column}_{row}" for row in rows for column in columns]
    return [int(dataset.get_tag_item(name, "TIFF", max(indexes, default=1)) or 0) for name in names]


class _IdleDatasets:
    """Open remote files that any thread may take up. Opening one again costs a request."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[tuple[object, str], list[Any]] = {}
        self._count = 0

    @contextmanager
    def lend(self, owner: object, path: str) -> Iterator[Any]:
        key = owner, path
        with self._lock:
            dataset = self._take(key) if key in self._idle else None
        if dataset is None:
            vsi.fetch_header(path)
            dataset = rasterio.open(path)
        try:
            yield dataset
        except BaseException:
            dataset.close()
            raise
        # Each keeps a buffer for one block, compressed to about half.
        pixel_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        most = _MOST_IDLE_BYTES // (math.prod(dataset.block_shapes[0]) * pixel_bytes // 2 + 50_000)
        with self._lock:
            self._idle.setdefault(key, []).append(dataset)
            self._count += 1
            while self._count > max(most, 2):
                # Files are read in rounds, so the one that has waited longest is needed next.
                self._take(random.choice(list(self._idle))).close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._take(next(iter(self._idle))).close()

    def _take(self, key: tuple[object, str]) -> Any:
        self._count -= 1
        return self._idle[key].pop() if self._idle[key][1:] else self._idle.pop(key)[0]


idle_datasets = _IdleDatasets()
atexit.register(idle_datasets.close)


def _batched(keys: list[_Key], size: int) -> list[list[_Key]]:
    return [keys[start : start + size] for start in range(0, len(keys), size)]
