"""Bands on one grid, read as tiles. Every kind of nodata is settled here."""

import itertools
import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ImageError, listed
from rsclass.kernels import Kernel
from rsclass.raster.bands import Band
from rsclass.raster.fill import RUN, PartialFill, partial_fills, runs_of
from rsclass.raster.grid import Grid, overlap, slices_within
from rsclass.raster.masks import Mask
from rsclass.raster.tile import Layout, Tile

log = logging.getLogger(__name__)

_screen, _rescale = Kernel("pixels.screen"), Kernel("pixels.rescale")
_MAYBE_FILL, _PARTLY_FILL = 3, 5  # the states of valid pixels that `screen` marks
# Black, white and the usual stand-ins, which outlive a conversion to a wider type.
_FILL_VALUES = (0, 255, 32767, 65535, -999, -9999, -99999, -28672, -32767, -32768)
_UNREAL_SHARE = 0.002  # of the edge, for a value that no real pixel has
_deciding_fill = threading.Lock()

# Kernels are compiled for these; any other type is read as float64.
KERNEL_DTYPES = tuple(map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64")))


def kernel_dtype(*dtypes: np.dtype) -> np.dtype:
    """The smallest type that kernels take and that holds all of `dtypes` exactly."""
    fits = (kind for kind in KERNEL_DTYPES if all(np.can_cast(dtype, kind) for dtype in dtypes))
    return next(fits, KERNEL_DTYPES[-1])


@dataclass(frozen=True)
class Scene:
    """A pixel is valid only where every band is, and every mask allows it."""

    bands: tuple[Band, ...]
    grid: Grid
    extent: Grid  # the whole image, of which `grid` may be a crop
    masks: tuple[Mask, ...] = ()
    detect_fill: bool = True
    image_files: tuple[str, ...] = ()  # those of the bands not in use too
    units_given: bool = False  # by --scale or --offset
    units_trusted: bool = False
    _is_fill: dict[float, bool] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        paths = list(dict.fromkeys(band.raster.path for band in self.bands))
        return paths[0] + (f" (and {len(paths) - 1} more)" if paths[1:] else "")

    @property
    def files(self) -> list[str]:
        """Everything that an output must not replace."""
        return [*self.image_files, *(path for mask in self.masks for path in mask.region.files)]

    @property
    def dtype(self) -> np.dtype:
        """Of the tiles' values."""
        return np.dtype(np.float64) if self._is_scaled else self._dtype

    @cached_property
    def layout(self) -> Layout:
        rasters = list(dict.fromkeys(band.raster for band in self.bands))
        aligned = [r for r in rasters if self.grid.offset_on(r.grid) is not None] or rasters
        height, width = max((raster.block_shape for raster in aligned), key=lambda s: s[::-1])
        decoded = [raster for raster in rasters if raster.is_compressed]
        # A tile of a 20 m band spans up to four of a 10 m band, which are best read together.
        coarse = (r for r in decoded if r not in aligned and r.block_shape[1] < r.grid.width)
        if any(r.grid.pixel_size_on(self.grid) * r.block_shape[1] ** 2 > width**2 for r in coarse):
            height, width = 2 * height, 2 * width
        own = sum(r.pixel_bytes for r in decoded if not r.shares_handle)
        return Layout(
            block_shape=(height, width),
            block_bytes=height * width * own,
            pixel_bytes=len(self.bands) * (self._dtype.itemsize + 8 * self._is_scaled),
            cache_bytes=sum(raster.cache_bytes for raster in rasters),
        )

    def read(self, window: Window) -> Tile:
        allowed = np.zeros((window.height, window.width), bool)
        if (on_grid := overlap(window, self.grid.window)) is not None:
            allowed[slices_within(on_grid, window)] = True
        for mask in self.masks:
            allowed &= mask.allows(self.grid, window)
        if not allowed.any():
            return Tile(window, np.zeros((len(self.bands), *allowed.shape), self.dtype), allowed)

        values, state = self._read_stored(self.grid, window)
        allowed &= state != 0
        if state.max() >= _MAYBE_FILL:
            self._drop_fill(values, state, allowed)
        return Tile(window, self._scaled(values) if self._is_scaled else values, allowed)

    def _read_stored(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty((len(self.bands), window.height, window.width), self._dtype)
        present = []
        start = 0
        for raster, group in itertools.groupby(self.bands, key=lambda band: band.raster):
            bands = list(group)
            part = values[start : start + len(bands)]
            start += len(bands)
            present.append(raster.read(grid, window, [band.index for band in bands], part))
            if raster.has_mask_band:
                present.append(raster.read_mask(grid, window))
            if bands[0].alpha:
                present.append(raster.read_band(grid, window, bands[0].alpha)[0] != 0)
        state = np.empty(values.shape[1:], np.uint8)
        _screen(
            values.reshape(len(values), -1), *self._nodata, self._fill_candidates, state.ravel()
        )
        for inside in present:
            if inside is not None:
                state *= inside
        return values, state

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        scaled = np.empty(values.shape)
        scales, offsets = np.array([(b.scale, b.offset) for b in self.bands], float).T.copy()
        _rescale(values.reshape(len(values), -1), scales, offsets, scaled.reshape(len(values), -1))
        return scaled

    def _drop_fill(self, values: np.ndarray, state: np.ndarray, allowed: np.ndarray) -> None:
        if (suspect := allowed & (state == _MAYBE_FILL)).any():
            for fill in self._fill_candidates:
                if (filled := suspect & (values[0] == fill)).any() and self._borders_on(fill):
                    allowed &= ~filled
        suspect = allowed & (state >= _MAYBE_FILL)
        # A pixel that is zero in every band may lie in the border of some, at sea level.
        if suspect.any() and (suspect & ((state == _PARTLY_FILL) | (values[0] <= 0))).any():
            with _deciding_fill:
                partial = self._partial_fills
            for some in partial:
                allowed &= ~some.covers(values)

    def _borders_on(self, fill: float) -> bool:
        """Whether the image has a border of `fill`. Asked only once such a pixel turns up."""
        with _deciding_fill:
            if fill not in self._is_fill:
                self._is_fill[fill] = self._edge_holds(fill)
                if self._is_fill[fill]:
                    log.info(
                        f"Pixels that are {fill:g} in every band border {self}: taken as nodata."
                    )
            return self._is_fill[fill]

    def _edge_holds(self, fill: float) -> bool:
        # A saturated roof or cloud may touch the edge, but nothing real is zero in every band.
        unreal = fill <= 0 and len(self.bands) > 1
        needed = self._edge_share(_UNREAL_SHARE if unreal else 0.05)
        for values, state in self._edge():
            needed -= np.count_nonzero((state == _MAYBE_FILL) & (values[0] == fill))
            if needed <= 0:
                return True
        return unreal and self._has_blank_rim()

    @cached_property
    def _partial_fills(self) -> list[PartialFill]:
        """The borders that only some of the bands have."""
        if len(self.bands) <= RUN:
            return []
        edge = _valid_pixels(self._edge())
        needed = 0 if self._has_blank_rim() else self._edge_share(_UNREAL_SHARE)
        bordering = {
            fill: starts
            for fill in _FILL_VALUES
            if fill <= 0 and (starts := np.flatnonzero(runs_of(fill, edge).sum(1) >= needed)).size
        }
        if not bordering:
            return []
        # The whole edge may be fill, so the real values are looked for on a cross too.
        cross = _line_windows(self.extent, {self.extent.height // 2}, {self.extent.width // 2})
        pixels = np.hstack([edge, _valid_pixels(self._read_stored(self.extent, w) for w in cross)])
        names = [band.name for band in self.bands]
        found = dict.fromkeys(
            some
            for fill, starts in bordering.items()
            for some in partial_fills(fill, starts, pixels, names)
            if len(some.bands) < len(self.bands)
        )
        for some in found:
            which = listed(band_names(self.bands)[band] for band in some.bands)
            border = f"Pixels that are {some.value:g} in {which} border {self}"
            if not some.is_sure:
                raise ImageError(
                    f"{border}, but have values in its other bands. If they are fill, pass "
                    "--nodata 0. If they are real, as dark water may be, pass --nodata with the "
                    "image's own nodata value, or nan for none."
                )
            log.info(f"{border}: taken as nodata.")
        return list(found)

    def _edge(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The values and states along the image's outer edge, each stretch read at most once."""
        grid = self.extent
        for at, window in enumerate(_line_windows(grid, {0, grid.height - 1}, {0, grid.width - 1})):
            if at == len(self._edge_read):
                self._edge_read.append(self._read_stored(grid, window))
            yield self._edge_read[at]

    @cached_property
    def _edge_read(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return []

    def _edge_share(self, share: float) -> float:
        return max(share * 2 * (self.extent.height + self.extent.width), 3)

    def _has_blank_rim(self) -> bool:
        """A warp leaves the old border inside a rim of declared nodata."""
        return sum(int((state == 0).sum()) for _, state in self._edge()) > self._edge_share(0.5)

    @cached_property
    def _dtype(self) -> np.dtype:
        return kernel_dtype(*(band.dtype for band in self.bands))

    @cached_property
    def _is_scaled(self) -> bool:
        return any((band.scale, band.offset) != (1, 0) for band in self.bands)

    @cached_property
    def _nodata(self) -> tuple[np.ndarray, np.ndarray]:
        """Each band's nodata value as its pixels hold it, and whether it has one."""
        stored = [_as_stored(band.nodata, band.dtype) for band in self.bands]
        values = np.array([0 if value is None else value for value in stored], self._dtype)
        return values, np.array([value is not None for value in stored], np.uint8)

    @cached_property
    def _fill_candidates(self) -> np.ndarray:
        dtype = self.bands[0].dtype
        stored = [value for value in _FILL_VALUES if _as_stored(value, dtype) is not None]
        return np.array(stored if self.detect_fill else [], self._dtype)


def _as_stored(value: float | None, dtype: np.dtype) -> float | None:
    """`value` as a pixel of `dtype` would hold it, or None if none can."""
    if value is None or not abs(value) < 9e18:
        return None
    if dtype.kind == "f":
        return float(dtype.type(value))
    return value if value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max else None


def _line_windows(grid: Grid, rows: set[int], columns: set[int]) -> Iterator[Window]:
    for row in rows:
        for left in range(0, grid.width, 2048):
            yield Window(left, row, min(2048, grid.width - left), 1)
    for top in range(1, grid.height - 1, 128):
        for column in columns:
            yield Window(column, top, 1, min(128, grid.height - 1 - top))


def _valid_pixels(stretches: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    return np.hstack([values[:, state != 0] for values, state in stretches])


def band_names(bands: Sequence[Band]) -> list[str]:
    """Names for tables and messages, with positions for the bands that have none."""
    return [band.name or f"band {position}" for position, band in enumerate(bands, 1)]
