"""Read a plain GeoTIFF's blocks by their offsets, with no GDAL dataset.

A series has hundreds of files. A dataset for each would keep two blocks in every thread, opening
one again takes half a millisecond under the GIL, and libtiff undoes its predictor slowly.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from rasterio.windows import Window

from rsclass.kernels.tiff import split_rows
from rsclass.raster import vsi

# Tags, by their numbers in TIFF 6.0.
_BITS, _COMPRESSION, _PHOTOMETRIC, _FILL_ORDER, _PLANAR, _PREDICTOR = 258, 259, 262, 266, 284, 317
_STRIP_OFFSETS, _STRIP_ROWS, _STRIP_SIZES = 273, 278, 279
_TILE_WIDTH, _TILE_ROWS, _TILE_OFFSETS, _TILE_SIZES = 322, 323, 324, 325
_UNCOMPRESSED, _DEFLATE = 1, (8, 32946)
_INTEGERS = {3: "<u2", 4: "<u4", 16: "<u8"}  # by a tag's type

_LEAST_INFLATED_BYTES = 64 << 10  # GDAL is quicker to go through smaller blocks
_BATCH_BYTES = 4 << 20
_MOST_SHUFFLED_BANDS = 16


class Bytes(Protocol):
    def read_into(self, offset: int, out: np.ndarray) -> None:
        """Fill `out`, or raise OSError."""


@dataclass(frozen=True)
class TiffBlocks:
    """Little-endian tiles or strips of whole bytes, uncompressed or in Deflate."""

    height: int  # of the image
    shape: tuple[int, int, int]  # a block's rows, columns and samples
    dtype: np.dtype
    is_deflated: bool
    is_differenced: bool
    offsets: np.ndarray  # (planes, rows, columns) of blocks
    sizes: np.ndarray

    @classmethod
    def of(cls, dataset: Any, path: str) -> "TiffBlocks | None":
        """None for any but the plain case, which GDAL is then left to read."""
        if dataset.driver != "GTiff":
            return None
        try:
            with vsi.File(path) as file:
                return cls._plain(dataset, _Directory(file, dataset))
        except (OSError, KeyError, ValueError):
            return None

    @classmethod
    def _plain(cls, dataset: Any, tags: "_Directory") -> "TiffBlocks | None":
        dtype, (rows, columns) = np.dtype(dataset.dtypes[0]), dataset.block_shapes[0]
        planes = dataset.count if tags.first(_PLANAR, 1) == 2 else 1
        shape = rows, columns, dataset.count // planes
        compression, predictor = tags.first(_COMPRESSION, 1), tags.first(_PREDICTOR, 1)
        is_tiled, is_deflated = _TILE_WIDTH in tags, compression in _DEFLATE
        own_rows = tags.first(_TILE_ROWS if is_tiled else _STRIP_ROWS, dataset.height)
        is_large = np.prod(shape) * dtype.itemsize >= _LEAST_INFLATED_BYTES
        if not (
            (compression == _UNCOMPRESSED or (is_deflated and is_large))
            and predictor in ((1, 2) if is_deflated else (1,))
            and tags.first(_BITS, 1) == 8 * dtype.itemsize
            and tags.first(_PHOTOMETRIC, 1) <= 3  # GDAL converts the others' colours
            and tags.first(_FILL_ORDER, 1) == 1
            and rows == own_rows
        ):
            return None
        counts = planes, -(-dataset.height // rows), -(-dataset.width // columns)
        names = (_TILE_OFFSETS, _TILE_SIZES) if is_tiled else (_STRIP_OFFSETS, _STRIP_SIZES)
        offsets, sizes = (tags.values(name).reshape(counts) for name in names)
        held = np.minimum(dataset.height - rows * np.arange(counts[1]), rows)[:, None]
        least = 1 if is_deflated else held * columns * shape[2] * dtype.itemsize
        if not (offsets.all() and (sizes >= least).all()):  # a sparse file
            return None
        return cls(dataset.height, shape, dtype, is_deflated, predictor == 2, offsets, sizes)

    @property
    def end(self) -> int:
        """Of the last block in the file."""
        return int((self.offsets.astype(np.int64) + self.sizes.astype(np.int64)).max())

    def spans(self, indexes: Sequence[int], window: Window) -> list[tuple[int, int]]:
        """The offset and the size of each block under `window`."""
        (top, bottom), (left, right) = window.toranges()
        rows, columns, depth = self.shape
        down = slice(top // rows, -(-bottom // rows))
        across = slice(left // columns, -(-right // columns))
        spans: list[tuple[int, int]] = []
        for plane in [0] if depth > 1 else (index - 1 for index in indexes):
            under = (
                each[plane, down, across].ravel().tolist() for each in (self.offsets, self.sizes)
            )
            spans += zip(*under, strict=True)
        return spans

    def read(self, file: Bytes, indexes: Sequence[int], window: Window, out: np.ndarray) -> None:
        """Fill `out` (bands, rows, columns), whose type must hold the file's values."""
        if out.dtype != self.dtype or not out.flags.c_contiguous:
            self.read(file, indexes, window, native := np.empty(out.shape, self.dtype))
            out[:] = native
            return
        (top, bottom), (left, right) = window.toranges()
        _, width, depth = self.shape
        words = out.view(f"u{self.dtype.itemsize}")
        samples = np.array(indexes) - 1 if depth > 1 else np.zeros(1, np.int64)
        stride = (0,) * depth if depth <= _MOST_SHUFFLED_BANDS else None
        pixels = depth, stride, samples, self.is_differenced
        for at, index in enumerate(indexes[:1] if depth > 1 else indexes):
            plane, bands = (0, words) if depth > 1 else (index - 1, words[at : at + 1])
            for start in range(left - left % width, right, width):
                first, last = max(left, start), min(right, start + width)
                columns = first - start, last - first
                for row, data in self._rows(file, plane, start // width, top, bottom):
                    lines, corner = data.view(words.dtype), (row - top, first - left)
                    split_rows(lines, *pixels, columns, bands, corner)

    def _rows(
        self, file: Bytes, plane: int, column: int, top: int, bottom: int
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Batches of rows in a column of blocks: where each starts, and its (rows, bytes)."""
        height, width, depth = self.shape
        row_bytes, first = width * depth * self.dtype.itemsize, top // height
        under = np.s_[plane, first : -(-bottom // height), column]
        offsets = self.offsets[under].tolist()
        if self.is_deflated:
            block = np.empty((height, row_bytes), np.uint8)
            for start, offset, size in zip(
                range(first * height, bottom, height), offsets, self.sizes[under], strict=True
            ):
                file.read_into(offset, packed := np.empty(size, np.uint8))
                if vsi.inflate(packed, block) < min(height, self.height - start) * row_bytes:
                    raise OSError("a block cannot be decompressed")
                yield max(top, start), block[max(top - start, 0) : bottom - start]
            return
        batch = np.empty(
            (min(max(_BATCH_BYTES // row_bytes, 1), bottom - top), row_bytes), np.uint8
        )
        while top < bottom:
            at, stop = top // height - first, min(top + len(batch), bottom)
            offset, end = offsets[at] + top % height * row_bytes, top - top % height + height
            # Strips that follow each other in the file are read as one.
            while end < stop and offsets[at + 1] == offsets[at] + height * row_bytes:
                at, end = at + 1, end + height
            file.read_into(offset, data := batch[: min(stop, end) - top])
            yield top, data
            top += len(data)


class _Directory:
    """The tags of the image that GDAL opened, in a TIFF or a BigTIFF."""

    def __init__(self, file: Bytes, dataset: Any) -> None:
        self._file = file
        count, word = {b"II*\0": ("H", "I"), b"II+\0": ("Q", "Q")}[self._read(0, 4)]
        start = int(dataset.get_tag_item("IFD_OFFSET", "TIFF", 1) or "")
        head, entry = struct.calcsize(count), struct.Struct(f"<HH{word}{struct.calcsize(word)}s")
        length = int.from_bytes(self._read(start, head), "little")
        entries = entry.iter_unpack(self._read(start + head, length * entry.size))
        self._entries = {tag: rest for tag, *rest in entries}

    def __contains__(self, tag: int) -> bool:
        return tag in self._entries

    def first(self, tag: int, default: int) -> int:
        return int(self.values(tag)[0]) if tag in self else default

    def values(self, tag: int) -> np.ndarray:
        kind, count, content = self._entries[tag]
        dtype = np.dtype(_INTEGERS[kind])
        if count * dtype.itemsize > len(content):
            content = self._read(int.from_bytes(content, "little"), count * dtype.itemsize)
        return np.frombuffer(content, dtype, count)

    def _read(self, offset: int, size: int) -> bytes:
        self._file.read_into(offset, content := np.empty(size, np.uint8))
        return content.tobytes()
