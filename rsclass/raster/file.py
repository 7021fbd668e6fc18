"""One raster file, which any thread can read onto any grid."""

import atexit
import os
import re
import threading
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
import rasterio
from rasterio._env import catch_errors
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from rsclass.credentials import file_name, redacted, unsigned
from rsclass.gdal_errors import GDAL_ERRORS
from rsclass.grid import Grid, overlap, shift, slices_within
from rsclass.raster import jpeg2000, vsi
from rsclass.raster.block_cache import LARGE_BLOCK_BYTES, block_cache
from rsclass.raster.datasets import (
    MASK,
    band_tags,
    damaged,
    read_layers,
    refuse_unusable,
    unreadable,
)
from rsclass.raster.fetched_blocks import FetchedBlocks
from rsclass.raster.fetched_bytes import FetchedBytes
from rsclass.raster.fetching import (
    Link,
    fetch,
    parser,
    plain_link,
    side_by_side,
)
from rsclass.raster.handles import Handles
from rsclass.raster.large_tiles import SLAB_HEIGHT, LargeTiles
from rsclass.raster.nearest import Placement
from rsclass.raster.tiff import TiffBlocks
from rsclass.raster.tile import reading_sparsely
from rsclass.staging import PathLike, holders

_MOST_SOURCE_PIXELS = 1 << 22

_COORDINATES = re.compile(r"(_bnds|_bounds|[:/](lat|lon|latitude|longitude))$")

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

# Closed any later, handles make rasterio log into an interpreter that is half gone.
atexit.register(holders.release)


class Raster:
    """What a file holds, and thread-safe reads of it. It pickles without its open handles."""

    _last_placed: tuple[Grid, Placement] | None
    _blocks: FetchedBlocks | None
    _bytes: FetchedBytes | None

    def __init__(self, path: PathLike | Link) -> None:
        link = path if isinstance(path, Link) else plain_link(os.fspath(path))
        self.is_remote = vsi.is_remote(link.address)
        # Only the link holds a credential.
        self.link = link if self.is_remote else None
        self.path = redacted(link.address) if self.is_remote else link.address
        self._reset_handles()
        try:
            if self.is_remote:
                fetch(link, vsi.fetch_header, is_sound=False)
            fetch(link, self._read_header, is_sound=False, on=parser)
        except (*GDAL_ERRORS, OSError, UnicodeError) as error:
            raise unreadable(self.path, error) from None

    def _read_header(self, path: str) -> None:
        with rasterio.open(path) as dataset:
            refuse_unusable(dataset, self.path)
            self._describe(dataset)
            self.tiff = None if self.shares_handle else TiffBlocks.of(dataset, path)

    def _describe(self, dataset: Any) -> None:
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
        self.band_tags = [band_tags(dataset, index) for index in dataset.indexes]
        self.files = list(map(redacted, dataset.files)) if self.link else dataset.files
        if dataset.driver == "GTI":  # only its prefix may show that the index has tiles
            self.files.append(self.path)
        self.driver: str = dataset.driver
        structure = dataset.tags(ns="IMAGE_STRUCTURE")
        method = f"{self.driver} {structure.get('COMPRESSION')}".split()
        is_exact = structure.get("COMPRESSION_REVERSIBILITY") == "LOSSLESS"
        self.is_lossy = not (is_exact or {"JPEG", "WEBP", "JXL"}.isdisjoint(method))
        self.is_compressed = dataset.driver != "GTiff" or dataset.compression is not None
        # Direct reads skip the block cache: a gain on tiles, a loss on interleaved strips.
        self.reads_directly = not self.is_compressed and self.block_shape[1] < self.grid.width
        # Each handle holds a block twice over, and the JPEG 2000 decoder has its own threads.
        is_large = (
            self.block_shape[0] * self.block_shape[1] * self.decoded_bytes > LARGE_BLOCK_BYTES
        )
        self.large_tiles = LargeTiles.of(dataset) if is_large else None
        if self.large_tiles:
            self.block_shape = SLAB_HEIGHT, self.block_shape[1]
        self.decodes_windows = not self.is_remote and jpeg2000.has_plain_band(dataset)
        self.shares_handle = is_large or self.driver == "JP2OpenJPEG"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_handles()

    @property
    def full_path(self) -> str:
        """With any part that looks like a token, and so not to be shown."""
        return unsigned(self.link.address) if self.link else self.path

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
        self._sample(grid, window, MASK, mask)
        return mask[0] != 0

    def prefetch(self, grid: Grid, windows: Sequence[Window], indexes: Sequence[int]) -> None:
        """Start to fetch what `read` will need, if the file is remote."""
        if not self.is_remote:
            return
        sources = [own for window in windows if (own := self._source(grid, window)) is not None]
        if self.tiff:
            self._request(tuple(indexes), sources)
        else:
            for source in sources:
                self._fetched().request(tuple(indexes), source)

    def release(self) -> None:
        """Close the handles that no thread is using, with their buffers. A read opens another."""
        self._datasets.release()
        self._plain_files.release()

    def _source(self, grid: Grid, window: Window) -> Window | None:
        if (offset := self._placed(grid).offset) is None:
            return grid.crop(window).footprint_on(self.grid)
        return overlap(shift(window, *offset), self.grid.window)

    def _sample(
        self, grid: Grid, window: Window, indexes: tuple[int, ...], out: np.ndarray
    ) -> np.ndarray | None:
        if (offset := self._placed(grid).offset) is None:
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
        nearest = self._placed(grid).nearest(window)
        if nearest.inside is not None and not nearest.inside.any():
            out[:] = 0
        elif nearest.source.height * nearest.source.width > _MOST_SOURCE_PIXELS:
            for half in _halves(window):
                self._gather(grid, half, indexes, out[:, *slices_within(half, window)])
        else:
            nearest.resample(self._block(indexes, nearest.source, out), out)
        return None if nearest.inside is None else nearest.inside.copy()

    def _block(self, indexes: tuple[int, ...], source: Window, like: np.ndarray) -> np.ndarray:
        block = np.empty((len(like), source.height, source.width), like.dtype)
        self._fill(indexes, source, block)
        return block

    def _placed(self, grid: Grid) -> Placement:
        # Nearly every read is onto the same grid as the last.
        last = self._last_placed
        if last is None or last[0] is not grid:
            last = self._last_placed = grid, Placement.of(grid, self.grid)
        return last[1]

    def _fill(self, indexes: tuple[int, ...], source: Window, out: np.ndarray) -> None:
        is_sparse = self.decodes_windows and indexes != MASK and reading_sparsely.get()
        if is_sparse and jpeg2000.read_window(self.path, source, out):
            return
        if self.is_remote and not self._is_plain(indexes, out):
            self._fetched().read(indexes, source, out)
        elif self.reads_directly or (self.large_tiles and source.height < SLAB_HEIGHT):
            self._decode(indexes, source, out)
        else:
            name, decode = (self._identity, indexes, out.dtype), partial(self._decode, indexes)
            block_cache.read(name, decode, self.grid.window, self.block_shape, source, out)

    def _decode(self, indexes: tuple[int, ...], source: Window, out: np.ndarray) -> None:
        if self.large_tiles and indexes != MASK:
            self.large_tiles.read(self._identity, indexes, source, out)
            return
        if self._is_plain(indexes, out):
            self._read_tiff(indexes, source, out)
            return
        turn = self._lock if self.shares_handle else nullcontext()
        with turn, self._datasets.lend(self._open) as dataset:
            try:
                # Otherwise GDAL prints this thread's errors as well as raising them.
                with catch_errors():
                    read_layers(dataset, indexes, source, out)
            except GDAL_ERRORS as error:
                # GDAL does not say which of a VRT's sources failed.
                sources = [Link(file) for file in self.files if vsi.is_remote(file)]
                side_by_side(partial(fetch, work=vsi.size_of, is_sound=False), sources)
                raise damaged(self.path, error) from None

    def _is_plain(self, indexes: tuple[int, ...], out: np.ndarray) -> bool:
        """Masks are left to GDAL, and so are values that must be rounded."""
        return bool(self.tiff and indexes != MASK and np.can_cast(self.tiff.dtype, out.dtype))

    def _read_tiff(self, indexes: tuple[int, ...], source: Window, out: np.ndarray) -> None:
        assert self.tiff
        try:
            if self.is_remote:
                self._request(indexes, [source])
                self.tiff.read(self._fetched_bytes(), indexes, source, out)
                return
            with self._plain_files.lend(self._open_plain) as file:
                self.tiff.read(file, indexes, source, out)
        except OSError as error:
            raise damaged(self.path, error) from None

    def _request(self, indexes: tuple[int, ...], sources: list[Window]) -> None:
        assert self.tiff
        spans = self.tiff.spans
        self._fetched_bytes().request(span for each in sources for span in spans(indexes, each))

    def _open(self) -> Any:
        holders.register(self)
        try:
            with rasterio.Env(GTIFF_DIRECT_IO=self.reads_directly):
                # The grid is known, and parsing its CRS again would be most of the cost.
                plain = {"GEOREF_SOURCES": "NONE"} if self.driver == "GTiff" else {}
                return rasterio.open(self.path, **plain)
        except GDAL_ERRORS as error:
            raise unreadable(self.path, error) from None

    def _open_plain(self) -> vsi.File:
        holders.register(self)
        try:
            return vsi.File(self.path)
        except OSError as error:
            raise unreadable(self.path, error) from None

    def _fetched(self) -> FetchedBlocks:
        with self._lock:
            if self._blocks is None:
                assert self.link is not None
                self._blocks = FetchedBlocks(
                    self.link, self._identity, self.grid.window, self.block_shape
                )
            return self._blocks

    def _fetched_bytes(self) -> FetchedBytes:
        with self._lock:
            if self._bytes is None:
                assert self.link is not None and self.tiff is not None
                self._bytes = FetchedBytes(self.link, self.tiff.end)
            return self._bytes

    def _reset_handles(self) -> None:
        self._last_placed = None
        self._identity = object()  # for the caches, which must not keep the file open
        self._lock = threading.Lock()
        self._datasets, self._plain_files = Handles(), Handles()
        self._blocks = self._bytes = None


def open_rasters(paths: Sequence[str | Link], *, by_variable: bool = False) -> list[Raster]:
    """Remote files are opened side by side. `by_variable` gives each variable of a netCDF file."""
    if by_variable:
        paths = [part for path in paths for part in _variables(path)]
    addresses = (path.address if isinstance(path, Link) else path for path in paths)
    is_slow = any(map(vsi.is_remote, addresses))
    return side_by_side(Raster, paths) if is_slow else list(map(Raster, paths))


def _variables(path: str | Link) -> Sequence[str | Link]:
    if isinstance(path, str) and file_name(path).lower().endswith((".nc", ".nc4", ".zarr")):
        with suppress(*GDAL_ERRORS), rasterio.open(path) as dataset:
            tags = dataset.tags(ns="SUBDATASETS")
            names = [name for key, name in tags.items() if key.endswith("_NAME")]
            return [name for name in names if not _COORDINATES.search(name)] or [path]
    return [path]


def _halves(window: Window) -> tuple[Window, Window]:
    left, top, width, height = window.flatten()
    if height >= width:
        half = height // 2
        return Window(left, top, width, half), Window(left, top + half, width, height - half)
    half = width // 2
    return Window(left, top, half, height), Window(left + half, top, width - half, height)
