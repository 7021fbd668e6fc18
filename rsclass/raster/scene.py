"""Bands on one grid, read as tiles. Every kind of nodata is settled here."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rsclass.errors import listed
from rsclass.grid import Grid, overlap, slices_within
from rsclass.inspection.fill import Fill, FlatFill
from rsclass.inspection.findings import Finding
from rsclass.kernels.pixels import rescale, screen
from rsclass.raster.bands import StoredBand
from rsclass.raster.masks import Mask, RasterRegion
from rsclass.raster.tile import Layout, Tile

log = logging.getLogger(__name__)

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
    image_files: tuple[str, ...] = ()  # those of the bands not in use too
    units_given: bool = False  # by --scale or --offset
    units_trusted: bool = False
    # What the inspection settled, before any sweep.
    fill: tuple[Fill | FlatFill, ...] = ()
    sample: np.ndarray = field(default_factory=lambda: np.empty((0, 0)), compare=False)
    findings: tuple[Finding, ...] = ()
    _unsampled_fill: dict[str, object] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        names = list(dict.fromkeys(band.product or band.raster.path for band in self.bands))
        return names[0] + (f" (and {len(names) - 1} more)" if names[1:] else "")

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

    def prefetch(self, windows: Sequence[Window]) -> None:
        prefetch([self], windows)

    def _prefetch_bands(self, grid: Grid, windows: Sequence[Window]) -> None:
        for raster, bands in itertools.groupby(self.bands, key=lambda band: band.raster):
            raster.prefetch(grid, windows, [band.index for band in bands])

    def take(self, positions: Sequence[int]) -> "Scene":
        """The same pixels, in some of the bands."""
        return replace(
            self,
            bands=tuple(self.bands[at] for at in positions),
            fill=tuple(kept for fill in self.fill if (kept := fill.take(positions))),
            sample=self.sample[list(positions)] if self.sample.size else self.sample,
        )

    def allowed(self, window: Window) -> np.ndarray:
        """Which pixels lie on the grid, and pass the masks."""
        allowed = np.zeros((window.height, window.width), bool)
        if (on_grid := overlap(window, self.grid.window)) is not None:
            allowed[slices_within(on_grid, window)] = True
        for mask in self.masks:
            allowed &= mask.allows(self.grid, window)
        return allowed

    def read(self, window: Window) -> Tile:
        values = np.empty((len(self.bands), window.height, window.width), self._dtype)
        valid = self.read_into(window, values)
        return Tile(window, self._scaled(values) if self._is_scaled else values, valid)

    def read_into(self, window: Window, values: np.ndarray) -> np.ndarray:
        """Fill `values` as they are stored, and return which pixels are valid."""
        if not (valid := self.allowed(window)).any():
            values[:] = 0
            return valid
        _, holds_data = self.read_stored(self.grid, window, values)
        valid &= holds_data
        for fill in self.fill:
            if (filled := fill.covers(values, valid)).any():
                valid ^= filled
                if isinstance(fill, FlatFill):
                    self._say_once(fill.bands, values[fill.bands[0]][filled][0].item())
        return valid

    def describe_fill(self, fill: Fill) -> str:
        values = listed((f"{value:g}" for value in dict.fromkeys(fill.spectrum)), 6)
        bands = listed((self.bands[at].name or f"band {at + 1}" for at in fill.bands), 6)
        where = "every band" if len(fill.bands) == len(self.bands) else bands
        return (
            f"Pixels of {self} that are {values} in {where} are taken as nodata. "
            "If they are real, pass --nodata nan."
        )

    def _say_once(self, bands: tuple[int, ...], value: float) -> None:
        """Of fill that the inspection provided for, but did not meet."""
        if not self.findings and self._unsampled_fill.setdefault("said", mark := object()) is mark:
            log.info(self.describe_fill(Fill(bands, (value,) * len(bands))))

    def read_stored(
        self, grid: Grid, window: Window, values: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unscaled values, and which pixels the files declare valid."""
        self._prefetch_bands(grid, [window])
        if values is None:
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
        valid = np.empty(values.shape[1:], bool)
        screen(values.reshape(len(values), -1), *self._nodata, valid.view(np.uint8).ravel())
        for inside in present:
            if inside is not None:
                valid &= inside
        return values, valid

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
        stored = [band.as_stored(band.nodata) for band in self.bands]
        values = np.array([0 if value is None else value for value in stored], self._dtype)
        return values, np.array([value is not None for value in stored], np.uint8)


def prefetch(scenes: Sequence[Scene], windows: Sequence[Window]) -> None:
    """Start to fetch these windows of remote scenes: the masks, then the bands that they leave."""
    remote = [scene for scene in scenes if any(band.raster.is_remote for band in scene.bands)]
    for scene in remote:
        for region in (mask.region for mask in scene.masks):
            if isinstance(region, RasterRegion):
                region.raster.prefetch(scene.grid, windows, [region.index])
    for scene in remote:
        scene._prefetch_bands(scene.grid, [each for each in windows if scene.allowed(each).any()])
