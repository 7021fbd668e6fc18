"""Masks that keep or drop pixels: rasters by value or bit, and polygons."""

import logging
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ImageError, OptionError, suggest
from rsclass.raster.band_names import is_quality
from rsclass.raster.file import Raster
from rsclass.raster.grid import Grid
from rsclass.raster.options import EXCLUDE_PRESETS, ImageOptions
from rsclass.staging import PathLike

log = logging.getLogger(__name__)


class Region(Protocol):
    @property
    def files(self) -> list[str]: ...

    def covers(self, grid: Grid, window: Window) -> np.ndarray: ...


@dataclass(frozen=True)
class Mask:
    region: Region
    keep: bool  # the pixels that the region covers, or all the others

    def allows(self, grid: Grid, window: Window) -> np.ndarray:
        covered = self.region.covers(grid, window)
        return covered if self.keep else ~covered


@dataclass(frozen=True)
class RasterRegion:
    """The pixels with one of `values` or `bits`; with neither, those that are not zero."""

    raster: Raster
    index: int
    values: tuple[int, ...] = ()
    bits: tuple[int, ...] = ()
    beyond: bool = False  # whether flags count as set outside the file

    @property
    def files(self) -> list[str]:
        return self.raster.files

    def covers(self, grid: Grid, window: Window) -> np.ndarray:
        if not (self.values or self.bits):
            flags, known = self.raster.read_band(grid, window, self.index)
            return known & (flags != 0)
        # A quality band often declares its fill code as nodata, and that code is a flag too.
        flags = np.empty((1, window.height, window.width), np.int32)
        inside = self.raster.read(grid, window, [self.index], flags)
        flagged = flags[0] & sum({1 << bit for bit in self.bits}) != 0
        # For a few values, "sort" compares with each, which is quicker than numpy's table.
        flagged |= np.isin(flags[0], np.array(self.values, np.int64), kind="sort")
        return flagged if inside is None else np.where(inside, flagged, self.beyond)


def open_masks(options: ImageOptions, grid: Grid) -> list[Mask]:
    values, bits = options.exclude_values, options.exclude_bits
    if preset := options.exclude_preset:
        if preset not in EXCLUDE_PRESETS:
            raise OptionError(f"There is no preset '{preset}'. {suggest(preset, EXCLUDE_PRESETS)}")
        values, bits = values + EXCLUDE_PRESETS[preset][0], bits + EXCLUDE_PRESETS[preset][1]
    if any(not 0 <= bit <= 30 for bit in bits):
        raise OptionError("--exclude-bits takes bits from 0 to 30.")
    masks = []
    if options.mask is not None:
        masks.append(Mask(_open_region(options.mask, grid), keep=True))
    if options.exclude is not None:
        region = _open_region(options.exclude, grid, values, bits, options.exclude_band)
        if isinstance(region, RasterRegion) and (values or bits):
            # Where a cloud mask does not reach, nobody knows the sky.
            region = replace(region, beyond=bool(preset))
            if region.raster.grid.footprint_on(grid) != grid.window:
                rest = "left out too" if preset else "kept"
                log.warning(f"{options.exclude} covers only part of the image. The rest is {rest}.")
        masks.append(Mask(region, keep=False))
    elif values or bits or options.exclude_band:
        raise OptionError("The --exclude-... options need the file to read: add --exclude FILE.")
    return masks


def _open_region(
    path: PathLike,
    grid: Grid,
    values: tuple[int, ...] = (),
    bits: tuple[int, ...] = (),
    index: int | None = None,
) -> Region:
    try:
        raster = Raster(path)
    except ImageError:
        from rsclass.vectors import is_vector, open_region

        if values or bits or not is_vector(path):
            raise
        return open_region(path, grid)
    require_overlap(raster, grid)
    flags = [i for i, name in enumerate(raster.descriptions, 1) if is_quality(name)]
    if index is None and raster.count > 1 and len(flags) != 1:
        raise ImageError(
            f"The mask {path} has {raster.count} bands. Give a mask of one band or, with "
            "--exclude, say which holds the flags with --exclude-band."
        )
    index = index or (flags[0] if flags else 1)
    if not 1 <= index <= raster.count:
        raise OptionError(f"There is no band {index} in {path}, which has {raster.count}.")
    return RasterRegion(raster, index, values, bits)


def require_overlap(raster: Raster, grid: Grid) -> None:
    """Refuse a file that cannot be laid over `grid`."""
    if not (raster.grid.is_georeferenced and grid.is_georeferenced):
        ours, theirs = (f"{g.width} x {g.height}" for g in (grid, raster.grid))
        if ours != theirs:
            raise ImageError(
                f"{raster.path} is {theirs} pixels and the image is {ours}. Without "
                "georeferencing on both they cannot be aligned."
            )
        raster.grid = grid  # the same size is all there is to go by
    elif raster.grid.footprint_on(grid) is None:
        raise ImageError(
            f"{raster.path} does not overlap the image. It covers {raster.grid}; "
            f"the image covers {grid}."
        )
