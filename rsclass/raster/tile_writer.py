"""Append tiles to an empty GeoTIFF, compressed on all cores.

ISA-L deflates four to six times as fast as GDAL, and GDAL copies each tile twice in the one thread
that writes.
"""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from isal import isal_zlib
from rasterio.windows import Window

from rsclass import settings
from rsclass.grid import blocks_under, overlap, slices_within
from rsclass.waiting import result_of

_WAITING_BYTES = 4 << 20  # of tiles, for each thread that compresses

# tifffile takes 32767 for no int16, and says so. The nodata that counts is given to the writer.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


@contextmanager
def appending_tiles(path: Path, nodata: float) -> Iterator["TileWriter"]:
    """The file's bands lie apart, in tiles that are uncompressed or in Deflate."""
    threads = settings.current().workers
    pool = ThreadPoolExecutor(threads, "rsclass")
    try:
        with path.open("r+b") as file, tifffile.TiffFile(file) as tiff:
            writer = TileWriter(file, tiff.pages.first, nodata, pool, threads * _WAITING_BYTES)
            yield writer
            writer.finish()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class TileWriter:
    def __init__(
        self, file: BinaryIO, page: Any, nodata: float, pool: ThreadPoolExecutor, room: int
    ) -> None:
        self._file, self._page, self._nodata = file, page, nodata
        self._pool, self._room = pool, room
        self._extent = Window(0, 0, page.imagewidth, page.imagelength)
        self._shape = page.samplesperpixel, page.tilelength, page.tilewidth
        counts = -(-page.imagelength // page.tilelength), -(-page.imagewidth // page.tilewidth)
        self._offsets, self._sizes = np.zeros((2, page.samplesperpixel, *counts), np.int64)
        self._unfinished: dict[Window, tuple[np.ndarray, int]] = {}  # with the pixels they lack
        self._compressing: deque[tuple[Window, Future[list[bytes]]]] = deque()
        file.seek(0, 2)

    def write(self, values: np.ndarray, window: Window) -> None:
        """(bands, rows, columns), which the caller leaves as they are. No pixel comes twice."""
        _, height, width = self._shape
        for tile in blocks_under(window, Window(0, 0, width, height)):
            if tile == window:
                self._encode(tile, values)
            elif (whole := self._assembled(tile, values, window)) is not None:
                self._encode(tile, whole)

    def finish(self) -> None:
        while self._compressing:
            self._append_oldest()
        assert self._sizes.all(), "a tile was never written"
        kind = "Q" if self._page.parent.is_bigtiff else "I"
        for name, numbers in (("TileOffsets", self._offsets), ("TileByteCounts", self._sizes)):
            self._page.tags[name].overwrite(tuple(numbers.ravel().tolist()), dtype=kind)

    def _assembled(self, tile: Window, values: np.ndarray, window: Window) -> np.ndarray | None:
        """The tile's values, once all its pixels have come."""
        part, on_grid = overlap(tile, window), overlap(tile, self._extent)
        assert part and on_grid
        if part == tile:
            return values[:, *slices_within(tile, window)]
        whole, lacking = self._unfinished.pop(tile, None) or (
            np.full(self._shape, self._nodata, self._page.dtype),
            on_grid.height * on_grid.width,
        )
        whole[:, *slices_within(part, tile)] = values[:, *slices_within(part, window)]
        if lacking := lacking - part.height * part.width:
            self._unfinished[tile] = whole, lacking
        return None if lacking else whole

    def _encode(self, tile: Window, values: np.ndarray) -> None:
        bands = (np.ascontiguousarray(band, self._page.dtype).data.cast("B") for band in values)
        if self._page.compression == tifffile.COMPRESSION.NONE:
            self._append(tile, bands)
            return
        work = self._pool.submit(lambda: [isal_zlib.compress(band, 1) for band in bands])
        self._compressing.append((tile, work))
        while len(self._compressing) > max(self._room // values.nbytes, 1):
            self._append_oldest()

    def _append_oldest(self) -> None:
        tile, work = self._compressing.popleft()
        self._append(tile, result_of(work))

    def _append(self, tile: Window, bands: Iterable[bytes | memoryview]) -> None:
        row, column = tile.row_off // tile.height, tile.col_off // tile.width
        for band, data in enumerate(bands):
            self._offsets[band, row, column] = self._file.tell()
            self._sizes[band, row, column] = self._file.write(data)
