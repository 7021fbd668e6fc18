"""Bands on one grid, read as tiles. Every kind of nodata is settled here."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.kernels.pixels import rescale, screen
from rsclass.raster.bands import StoredBand
from rsclass.raster.fill import FILL_VALUES, Borders
from rsclass.raster.grid import Grid, overlap, slices_within
from rsclass.raster.masks import Mask, RasterRegion
from rsclass.raster.tile import Layout, Tile

# Kernels are compiled for these; any other type is read as float64.
_KERNEL_DTYPES = tuple(map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64")))


def kernel_dtype(*dtypes: np.dtype) -> np.dtype:
    """The smallest type that kernels take and that holds all of `dtypes` exactly."""
    fits = (kind for kind in _KERNEL_DTYPES if all(np.can_cast(dtype, kind) for dtype in dtypes))
    return next(fits, _KERNEL_DTYPES[-1])


@dataclass(frozen=True)
class Scene:
    """A pixel is valid only where every band is, and every mask allows it."""

    bands: tuple[StoredBand, ...]
    grid: Grid
    extent: Grid  # the whole image, of which `grid` may be a crop
    masks: tuple[Mask, ...] = ()
    detect_fill: bool = True
    image_files: tuple[str, ...] = ()  # those of the bands not in use too
    units_given: bool = False  # by --scale or --offset
    units_trusted: bool = False
    _borders: Borders = field(default_factory=Borders, compare=False)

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
        return Layout(
            block_shape=(height, width),
            pixel_bytes=len(self.bands) * (self._dtype.itemsize + 8 * self._is_scaled),
            decoded_bytes=sum(raster.decoded_bytes for raster in rasters),
            files=len(rasters),
        )

    def prefetch(self, window: Window) -> None:
        """Start to fetch what `read` will need of remote files."""
        for region in (mask.region for mask in self.masks):
            if isinstance(region, RasterRegion):
                region.raster.prefetch(self.grid, window, [region.index])
        self._prefetch_bands(self.grid, window)

    def _prefetch_bands(self, grid: Grid, window: Window) -> None:
        for raster, bands in itertools.groupby(self.bands, key=lambda band: band.raster):
            raster.prefetch(grid, window, [band.index for band in bands])

    def read(self, window: Window) -> Tile:
        allowed = np.zeros((window.height, window.width), bool)
        if (on_grid := overlap(window, self.grid.window)) is not None:
            allowed[slices_within(on_grid, window)] = True
        for mask in self.masks:
            allowed &= mask.allows(self.grid, window)
        if not allowed.any():
            return Tile(window, np.zeros((len(self.bands), *allowed.shape), self.dtype), allowed)

        values, state = self.read_stored(self.grid, window)
        allowed &= state != 0
        self._borders.drop(self, values, state, allowed)
        return Tile(window, self._scaled(values) if self._is_scaled else values, allowed)

    def read_stored(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The unscaled values, and each pixel's state as the kernel `screen` marks it."""
        self._prefetch_bands(grid, window)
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
        screen(values.reshape(len(values), -1), *self._nodata, self.fill_candidates, state.ravel())
        for inside in present:
            if inside is not None:
                state *= inside
        return values, state

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        scaled = np.empty(values.shape)
        scales, offsets = np.array([(b.scale, b.offset) for b in self.bands], float).T.copy()
        rescale(values.reshape(len(values), -1), scales, offsets, scaled.reshape(len(values), -1))
        return scaled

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
    def fill_candidates(self) -> np.ndarray:
        dtype = self.bands[0].dtype
        stored = [value for value in FILL_VALUES if _as_stored(value, dtype) is not None]
        return np.array(stored if self.detect_fill else [], self._dtype)


def _as_stored(value: float | None, dtype: np.dtype) -> float | None:
    """`value` as a pixel of `dtype` would hold it, or None if none can."""
    if value is None or not abs(value) < limits.MAGNITUDE:
        return None
    if dtype.kind == "f":
        return float(dtype.type(value))
    return value if value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max else None
