"""Read a GeoTIFF's very large Deflate tiles a few rows at a time.

A tile of 512 x 512 x 200 interleaved bands is 100 MB, which GDAL would hold three times over.
"""

import threading
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from rasterio.windows import Window
from zlib_ng import zlib_ng

from rsclass.errors import ImageError
from rsclass.grid import blocks_under, overlap, slices_within
from rsclass.raster.datasets import damaged
from rsclass.raster.spool import spool

SLAB_HEIGHT = 32  # rows that are inflated together
_READ_BYTES = 32 << 10
_InflateError = cast(type[Exception], zlib_ng.error)  # its stub calls it an instance


@dataclass
class _Stream:
    """For each slab of a tile reached so far: its place in the file, and the inflater's state."""

    starts: list[tuple[int, Any]]
    spooled: dict[int, int] = field(default_factory=dict)  # positions, by slab
    advancing: threading.Lock = field(default_factory=threading.Lock)


@lru_cache(64)
def _stream(name: Hashable, offset: int) -> _Stream:
    return _Stream([(offset, zlib_ng.decompressobj())])


@dataclass(frozen=True)
class LargeTiles:
    path: str
    height: int  # of the image
    shape: tuple[int, int, int]  # a tile's rows, columns and bands
    dtype: np.dtype
    is_differenced: bool
    offsets: dict[tuple[int, int], int]  # by the tile's top and left

    @classmethod
    def of(cls, dataset: Any) -> "LargeTiles | None":
        """None for any but the plain case, which GDAL is then left to read."""
        structure = dataset.tags(ns="IMAGE_STRUCTURE") | dataset.tags(1, ns="IMAGE_STRUCTURE")
        predictor, (rows, columns) = structure.pop("PREDICTOR", "1"), dataset.block_shapes[0]
        structure.pop("LAYOUT", None)
        is_plain = structure == {"COMPRESSION": "DEFLATE", "INTERLEAVE": "PIXEL"}
        if not (is_plain and dataset.driver == "GTiff" and Path(dataset.name).is_file()):
            return None
        with Path(dataset.name).open("rb") as file:
            is_little_endian = file.read(2) == b"II"
        offsets = {
            (w.row_off, w.col_off): int(
                dataset.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", 1) or 0
            )
            for (y, x), w in dataset.block_windows(1)
        }
        if not (
            is_little_endian
            and predictor in "12"
            and rows % SLAB_HEIGHT == 0
            and all(offsets.values())
        ):
            return None
        shape, dtype = (rows, columns, dataset.count), np.dtype(dataset.dtypes[0])
        return cls(dataset.name, dataset.height, shape, dtype, predictor == "2", offsets)

    def read(
        self, name: Hashable, indexes: tuple[int, ...], window: Window, out: np.ndarray
    ) -> None:
        """Fill `out` (bands, rows, columns). `name` stands for this opening of the file."""
        bands = np.array(indexes) - 1
        is_every_band = np.array_equal(bands, range(self.shape[2]))
        keep = window.height < SLAB_HEIGHT
        for slab in blocks_under(window, Window(0, 0, self.shape[1], SLAB_HEIGHT)):
            try:
                values = self._slab(name, slab.row_off, slab.col_off, keep=keep)
            except (_InflateError, OSError) as error:
                raise damaged(self.path, error) from None
            shared = overlap(slab, window)
            assert shared
            target = out[:, *slices_within(shared, window)]
            # Row by row, so that the transposition stays in the processor's cache.
            for number, line in enumerate(values[slices_within(shared, slab)]):
                target[:, number] = (line if is_every_band else line[:, bands]).T

    def _slab(self, name: Hashable, row: int, column: int, *, keep: bool) -> np.ndarray:
        """A sample passes most of a tile on its way, which it can `keep` for the sweep."""
        top, number = row - row % self.shape[0], row % self.shape[0] // SLAB_HEIGHT
        stream, rows = _stream(name, self.offsets[top, column]), min(SLAB_HEIGHT, self.height - row)
        is_last = row + rows == min(top + self.shape[0], self.height)
        data = None
        if number + 1 >= len(stream.starts):
            with stream.advancing:
                while number + 1 >= len(stream.starts):
                    is_wanted = number + 1 == len(stream.starts)
                    data, end = self._inflate(
                        *stream.starts[-1],
                        rows if is_wanted else SLAB_HEIGHT,
                        is_last and is_wanted,
                    )
                    if keep:
                        with suppress(ImageError):  # no room, so it is inflated again
                            stream.spooled[len(stream.starts) - 1] = spool.write(data)
                    stream.starts.append(end)
        if data is None:
            data = self._room(rows)
            if not (number in stream.spooled and spool.read(stream.spooled[number], data)):
                data = self._inflate(*stream.starts[number], rows, False)[0]
        values = data.view(self.dtype).reshape(rows, *self.shape[1:])
        if self.is_differenced:
            words = values.view(f"u{self.dtype.itemsize}")
            np.cumsum(words, axis=1, out=words)
        return values

    def _room(self, rows: int) -> np.ndarray:
        return np.empty(rows * self.shape[1] * self.shape[2] * self.dtype.itemsize, np.uint8)

    def _inflate(
        self, offset: int, inflater: Any, rows: int, to_checksum: bool
    ) -> tuple[np.ndarray, tuple[int, Any]]:
        """The next rows' bytes, and where those after them start."""
        data, inflater, done = self._room(rows), inflater.copy(), 0
        with Path(self.path).open("rb") as file:
            while done < len(data) or (to_checksum and not inflater.eof):
                file.seek(offset)
                given = file.read(_READ_BYTES)
                if inflater.eof or not given:
                    raise OSError("a tile ends early")
                part = inflater.decompress(given, len(data) - done or len(data))
                offset += len(given) - len(inflater.unconsumed_tail)
                if done < len(data):
                    data[done : done + len(part)] = np.frombuffer(part, np.uint8)
                    done += len(part)
        return data, (offset, inflater)
