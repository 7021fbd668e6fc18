"""One raster file, which any thread can read onto any grid."""

import atexit
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import rasterio
from rasterio._env import catch_errors
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from rsclass import limits
from rsclass.errors import ImageError, listed
from rsclass.raster.block_cache import LARGE_BLOCK_BYTES, block_cache
from rsclass.raster.grid import Grid, overlap, shift, slices_within
from rsclass.staging import PathLike

GDAL_ERRORS = (RasterioError, CPLE_BaseError)

_MOST_SOURCE_PIXELS = 1 << 22

_MASK = ()  # in place of band numbers

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_open_handles: WeakSet[Any] = WeakSet()


@atexit.register
def _close_handles() -> None:
    """Closed any later, they make rasterio log into an interpreter that is half gone."""
    for dataset in list(_open_handles):
        dataset.close()


class Raster:
    """What a file holds, and thread-safe reads of it. It pickles without its open handles."""

    _last_offset: tuple[Grid | None, tuple[int, int] | None]

    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        with _open(self.path) as dataset:
            _refuse_unusable(dataset, self.path)
            self.grid = Grid(dataset.height, dataset.width, dataset.transform, dataset.crs or None)
            self.has_control_points = bool(dataset.gcps[0] or dataset.tags(ns="RPC"))
            self.count: int = dataset.count
            self.dtypes: tuple[str, ...] = dataset.dtypes
            self.nodata: tuple[float | None, ...] = dataset.nodatavals
            self.descriptions: tuple[str | None, ...] = dataset.descriptions
            self.scales: tuple[float, ...] = dataset.scales
            self.offsets: tuple[float, ...] = dataset.offsets
            self.roles = tuple(role.name for role in dataset.colorinterp)
            flags = {flag.name for flag in dataset.mask_flag_enums[0]}
            self.has_mask_band = "per_dataset" in flags and "alpha" not in flags
            self.block_shape: tuple[int, int] = dataset.block_shapes[0]
            self.tags: dict[str, str] = dataset.tags()
            self.band_tags = [_band_tags(dataset, index) for index in dataset.indexes]
            self.files: list[str] = dataset.files
            self.driver: str = dataset.driver
            self.is_compressed = dataset.driver != "GTiff" or dataset.compression is not None
            # Direct reads skip the block cache: a gain on tiles, a loss on interleaved strips.
            self.reads_directly = not self.is_compressed and self.block_shape[1] < self.grid.width
        # Each handle holds a block twice over, and the JPEG 2000 decoder has its own threads.
        is_large = (
            self.block_shape[0] * self.block_shape[1] * self.decoded_bytes > LARGE_BLOCK_BYTES
        )
        self.shares_handle = is_large or self.driver == "JP2OpenJPEG"
        self._reset_handles()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_handles()

    @property
    def pixel_bytes(self) -> int:
        return sum(np.dtype(dtype).itemsize for dtype in self.dtypes)

    @property
    def decoded_bytes(self) -> int:
        """See `Layout`."""
        return 0 if self.reads_directly else self.pixel_bytes

    def read(
        self, grid: Grid, window: Window, indexes: Sequence[int], out: np.ndarray
    ) -> np.ndarray | None:
        """Fill `out` (bands, rows, columns) with the nearest pixels to `window` of `grid`.

        Returns which pixels lie on the file, or None if all do; the others are left as zeros.
        """
        return self._sample(grid, window, tuple(indexes), out)

    def read_band(
        self, grid: Grid, window: Window, index: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """One band in its own type, and which of its pixels hold data."""
        values = np.empty((1, window.height, window.width), self.dtypes[index - 1])
        inside = self.read(grid, window, [index], values)
        known = np.ones(values.shape[1:], bool) if inside is None else inside
        if values.dtype.kind == "f":
            known &= np.isfinite(values[0])
        if (nodata := self.nodata[index - 1]) is not None:
            with np.errstate(over="ignore"):
                known &= values[0] != nodata
        if self.has_mask_band:
            known &= self.read_mask(grid, window)
        return values[0], known

    def read_mask(self, grid: Grid, window: Window) -> np.ndarray:
        """Which pixels the file's mask band lets through."""
        mask = np.empty((1, window.height, window.width), np.uint8)
        self._sample(grid, window, _MASK, mask)
        return mask[0] != 0

    def _sample(
        self, grid: Grid, window: Window, indexes: tuple[int, ...], out: np.ndarray
    ) -> np.ndarray | None:
        # Comparing two CRSs is slow, and nearly every read is onto the same grid as the last.
        known, offset = self._last_offset
        if known is not grid:
            known, offset = self._last_offset = grid, grid.offset_on(self.grid)
        if offset is None:
            return self._gather(grid, window, indexes, out)
        wanted = shift(window, *offset)
        present = overlap(wanted, self.grid.window)
        if present == wanted:
            self._fill(indexes, wanted, out)
            return None
        inside = np.zeros(out.shape[1:], bool)
        out[:] = 0
        if present is not None:
            part = slices_within(present, wanted)
            out[:, *part] = self._block(indexes, present, out)
            inside[part] = True
        return inside

    def _gather(
        self, grid: Grid, window: Window, indexes: tuple[int, ...], out: np.ndarray
    ) -> np.ndarray | None:
        rows, columns = grid.nearest_on(self.grid, window)
        inside = None
        if min(rows.min(), columns.min()) < 0 or (
            rows.max() >= self.grid.height or columns.max() >= self.grid.width
        ):
            on_file = rows.clip(0, self.grid.height - 1), columns.clip(0, self.grid.width - 1)
            inside = (on_file[0] == rows) & (on_file[1] == columns)
            if not inside.any():
                out[:] = 0
                return inside
            rows, columns = on_file
        top, left = int(rows.min()), int(columns.min())
        source = Window(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
        if source.height * source.width > _MOST_SOURCE_PIXELS:
            for half in _halves(window):
                self._gather(grid, half, indexes, out[:, *slices_within(half, window)])
            return inside
        block = self._block(indexes, source, out)
        if rows.shape[1] == columns.shape[0] == 1:
            # "clip" only spares numpy a check and a copy.
            wide = block.take(columns[0] - left, axis=2, mode="clip")
            wide.take(rows[:, 0] - top, axis=1, out=out, mode="clip")
        else:
            out[:] = block[:, rows - top, columns - left]
        if inside is not None:
            out[:, ~inside] = 0
        return inside

    def _block(self, indexes: tuple[int, ...], source: Window, like: np.ndarray) -> np.ndarray:
        block = np.empty((len(like), source.height, source.width), like.dtype)
        self._fill(indexes, source, block)
        return block

    def _fill(self, indexes: tuple[int, ...], source: Window, out: np.ndarray) -> None:
        if self.reads_directly:
            self._decode(indexes, source, out)
        else:
            name, decode = (self._identity, indexes, out.dtype), partial(self._decode, indexes)
            block_cache.read(name, decode, self.grid.window, self.block_shape, source, out)

    def _decode(self, indexes: tuple[int, ...], source: Window, out: np.ndarray) -> None:
        with self._dataset() as dataset:
            if indexes == _MASK:
                dataset.read_masks([1], out, window=source)
            elif len({self.dtypes[index - 1] for index in indexes}) == 1:
                dataset.read(list(indexes), window=source, out=out)
            else:
                for index, band in zip(indexes, out, strict=True):
                    dataset.read(index, window=source, out=band)

    def _reset_handles(self) -> None:
        self._last_offset = None, None
        self._identity = object()  # for the block cache, which must not keep the file open
        self._lock = threading.Lock()
        self._shared: dict[str, Any] = {}
        self._per_thread = threading.local()

    @contextmanager
    def _dataset(self) -> Iterator[Any]:
        handles = self._shared if self.shares_handle else vars(self._per_thread)
        with self._lock if self.shares_handle else threading.Lock():
            if not handles:
                handles["dataset"] = _open(self.path, GTIFF_DIRECT_IO=self.reads_directly)
                _open_handles.add(handles["dataset"])
            try:
                # Otherwise GDAL prints this thread's errors as well as raising them.
                with catch_errors():
                    yield handles["dataset"]
            except GDAL_ERRORS as error:
                raise ImageError(
                    f"{self.path} is truncated or damaged ({first_cause(error)}). "
                    "Download or export it again."
                ) from error


def first_cause(error: BaseException) -> str:
    """GDAL chains its errors; the earliest says what went wrong."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().rstrip(".")


def _open(path: str, **options: bool) -> Any:
    try:
        with rasterio.Env(**options):
            return rasterio.open(path)
    except (*GDAL_ERRORS, UnicodeError) as error:
        if os.path.isdir(path):  # noqa: PTH112
            raise ImageError(
                f"The folder {path} holds no product and no band files. Name the image's files."
            ) from error
        if path.lower().endswith((".zip", ".tar", ".tar.gz")) and Path(path).is_file():
            raise ImageError(f"{path} is an archive. Unpack it, and give the folder.") from error
        if "No such file" in str(error) or "does not exist" in str(error):
            raise ImageError(f"{path} does not exist. Check the name.") from error
        raise ImageError(f"{path} cannot be read as a raster: {first_cause(error)}.") from error


def _band_tags(dataset: Any, index: int) -> dict[str, str]:
    """By lower-case key, with the band's entry in an ENVI header's list of bad bands."""
    tags = dataset.tags(index, ns="IMAGERY") | dataset.tags(index)
    if bad := dataset.get_tag_item("bbl", "ENVI"):
        tags["bbl"] = "".join(bad.strip("{}").split(",")[index - 1 : index])
    return {key.lower(): value for key, value in tags.items()}


def _refuse_unusable(dataset: Any, path: str) -> None:
    if dataset.count == 0 and dataset.driver == "SENTINEL2":
        raise ImageError(f"{path} is a product with no band files at hand. Unpack all of it.")
    if dataset.count == 0:
        raise ImageError(
            f"{path} has no bands of its own. Name one of: {listed(dataset.subdatasets)}."
        )
    limits.require_within(dataset.count, limits.BANDS, f"bands in {path}", "Export fewer bands.")
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise ImageError(f"{path} holds complex values. Convert it to amplitude or intensity.")
    if dataset.transform.is_degenerate:
        raise ImageError(f"{path} has a pixel size of zero. Repair its georeferencing.")
    # GDAL reads the missing end of an ENVI file as zeros, without a word.
    header = dataset.tags(ns="ENVI")
    if dataset.driver == "ENVI" and Path(path).is_file() and header.get("file_compression") != "1":
        size = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
        if Path(path).stat().st_size < size + int(header.get("header_offset", 0)):
            raise ImageError(f"{path} is truncated: its header promises {size:,} bytes of pixels.")


def _halves(window: Window) -> tuple[Window, Window]:
    left, top, width, height = window.flatten()
    if height >= width:
        half = height // 2
        return Window(left, top, width, half), Window(left, top + half, width, height - half)
    half = width // 2
    return Window(left, top, half, height), Window(left + half, top, width - half, height)
