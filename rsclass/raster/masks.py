"""Masks that keep or drop pixels: rasters by value or bit, and polygons."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

import numpy as np
from rasterio.windows import Window

from rsclass.bands.names import is_quality
from rsclass.credentials import file_name
from rsclass.errors import ImageError, OptionError, listed, require_choice
from rsclass.grid import Grid
from rsclass.raster.engine import Tiling
from rsclass.raster.file import Raster
from rsclass.raster.options import EXCLUDE_PRESETS, ImageOptions
from rsclass.raster.survey import evenly_spread
from rsclass.samples import distinct_codes

log = logging.getLogger(__name__)

# The highest code of each kind of mask, besides 255 for fill.
_HIGHEST_CODE = {"scl": 11, "fmask": 4, "python-fmask": 5, "hls": 255}
_PRESETS_NAMED = {
    r"(?<![a-z])scl(?![a-z])": ("scl",),
    r"qa_pixel": ("qa-pixel",),
    r"fmask": ("fmask", "python-fmask", "hls"),
    r"qa60|bqa|pixel_qa": (),
}

_SAMPLED_BLOCKS = 12


class Coverage(Protocol):
    @property
    def files(self) -> list[str]: ...

    def covers(self, grid: Grid, window: Window) -> np.ndarray: ...


@dataclass(frozen=True)
class Mask:
    region: Coverage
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
    preset: str | None = None  # that the user chose, and the file must fit

    @property
    def files(self) -> list[str]:
        return self.raster.files

    @property
    def name(self) -> str:
        return self.raster.descriptions[self.index - 1] or file_name(self.raster.path)

    @property
    def nodata(self) -> float | None:
        return self.raster.nodata[self.index - 1]

    def covers(self, grid: Grid, window: Window) -> np.ndarray:
        if not (self.values or self.bits):
            flags, known = self.raster.read_band(grid, window, self.index)
            if is_quality(self.name) and (flags[known] > _HIGHEST_CODE["python-fmask"]).any():
                raise ImageError(
                    f"{self.raster.path} holds quality flags, which are not zero on clear ground. "
                    "Give it as --exclude, and say which flags to drop with --exclude-preset."
                )
            return known & (flags != 0)
        # A quality band often declares its fill code as nodata, and that code is a flag too.
        is_byte = self.raster.dtypes[self.index - 1] == "uint8" and not self.bits
        flags = np.empty((1, window.height, window.width), np.uint8 if is_byte else np.int32)
        inside = self.raster.read(grid, window, [self.index], flags)
        flagged = flags[0] & sum({1 << bit for bit in self.bits}) != 0
        # For a few values, "sort" compares with each, which is quicker than numpy's table.
        codes = np.array(self.values, np.int64)
        codes = codes[codes == codes.astype(flags.dtype)].astype(flags.dtype)
        flagged |= np.isin(flags[0], codes, kind="sort")
        if self.preset:
            flagged |= self._fill_among(flags[0])
        # Where a cloud mask does not reach, nobody knows the sky.
        return flagged if inside is None else np.where(inside, flagged, bool(self.preset))

    def blocks(self, start: float = 0) -> Iterator[np.ndarray]:
        """The file's values, nodata too, in one block after another from all over."""
        grid = self.raster.grid
        windows = Tiling(grid, 512, 512).windows
        for at in evenly_spread(len(windows), start):
            values = self.raster.read_band(grid, windows[at], self.index)[0].ravel()
            yield values[np.isfinite(values)] if values.dtype.kind == "f" else values

    def few_values(self, most: int) -> set[float] | None:
        """Every value in the file, unless more than `most` of them are neither 0 nor nodata."""
        values: set[float] = set()
        for block in self.blocks():
            values.update(distinct_codes(block).tolist())
            if len(values - {0, self.nodata}) > most:
                return None
        return values

    def _fill_among(self, flags: np.ndarray) -> np.ndarray:
        """Any other code that the preset does not know shows another kind of mask."""
        unknown = (flags > _HIGHEST_CODE.get(self.preset or "", 0xFFFF)) | (flags < 0)
        codes = set(np.unique(flags[unknown]).tolist())
        if odd := sorted(codes - {255, self.nodata, *self.values}):
            raise _misfit(self, f"it holds {listed(odd, 4)}")
        return unknown


def open_masks(options: ImageOptions, grid: Grid) -> list[Mask]:
    """Every --mask and --exclude. They all apply."""
    keep = [_plain(_open_region(path, grid)) for path in options.masks]
    require_flags(drop := open_excludes(options.excludes, options, grid))
    return [*(Mask(region, keep=True) for region in keep), *drop]


def open_excludes(paths: Sequence[str], options: ImageOptions, grid: Grid) -> list[Mask]:
    """The files `paths`, whose rasters of flags are read as the --exclude-... options say."""
    values, bits = options.exclude_values, options.exclude_bits
    if preset := options.exclude_preset:
        require_choice("--exclude-preset", preset, EXCLUDE_PRESETS)
        values, bits = values + EXCLUDE_PRESETS[preset][0], bits + EXCLUDE_PRESETS[preset][1]
    if any(not 0 <= bit <= 30 for bit in bits):
        raise OptionError("--exclude-bits takes bits from 0 to 30.")
    if (values or bits or options.exclude_band) and not options.excludes:
        raise OptionError("The --exclude-... options need the file to read: add --exclude FILE.")
    regions = [_open_region(path, grid, options.exclude_band) for path in paths]
    rasters = [r for r in regions if isinstance(r, RasterRegion) and (values or bits)]
    if paths and (values or bits) and not rasters:
        raise OptionError(
            f"{listed(paths)} holds polygons, which have no flags. "
            "Leave out the --exclude-... options."
        )
    # Beside a raster of flags, one of zeros and one other value is a plain mask.
    coded = [r for r in rasters if len(rasters) > 1 and not _is_binary(r)] or rasters
    if plain := [region.raster.path for region in rasters if region not in coded]:
        log.info(f"Only two values are in {listed(plain)}, so all but 0 is dropped there.")
    flags = [_with_flags(region, values, bits, preset, grid) for region in coded]
    others = [_plain(region) for region in regions if region not in coded]
    return [Mask(region, keep=False) for region in [*others, *flags]]


def require_flags(masks: Sequence[Mask]) -> None:
    """Refuse a preset for the other Fmask, or for only plain masks, whose 1 it would not drop."""
    regions = [mask.region for mask in masks]
    coded = [region for region in regions if isinstance(region, RasterRegion) and region.preset]
    _require_own_fmask([region for region in coded if region.preset in ("fmask", "python-fmask")])
    seen: set[float] = set()
    for region in coded:
        if is_quality(region.name) or (values := region.few_values(1)) is None:
            return
        if (seen := seen | (values - ({region.nodata} - {0}))) - {0, 1}:
            return
    if seen == {0, 1}:
        raise ImageError(
            f"{coded[0].raster.path} holds only 0 and 1, and none of the cloud flags of "
            f"--exclude-preset {coded[0].preset}. To drop its 1s, leave out the preset."
        )


def _plain(region: Coverage) -> Coverage:
    """In a raster of only 0 and nodata, nodata is the flag, unless it is a code such as -9999."""
    if not (isinstance(region, RasterRegion) and region.nodata and 0 < region.nodata <= 255):
        return region
    if region.few_values(0) != {0, region.nodata}:
        return region
    log.info(
        f"{region.raster.path} holds only 0 and its nodata value, so {region.nodata:g} is taken to "
        "mark the area. If 0 marks it, make the mask again with 1 there."
    )
    return replace(region, values=(int(region.nodata),))


def _with_flags(
    region: RasterRegion,
    values: tuple[int, ...],
    bits: tuple[int, ...],
    preset: str | None,
    grid: Grid,
) -> RasterRegion:
    raster, region = region.raster, replace(region, values=values, bits=bits, preset=preset)
    if preset == "qa-pixel" and raster.dtypes[region.index - 1] == "uint8":
        raise _misfit(region, "it has 8 bits, and QA_PIXEL has 16")
    named = [words for words in _PRESETS_NAMED if re.search(words, region.name, re.IGNORECASE)]
    if preset and named and not any(preset in _PRESETS_NAMED[words] for words in named):
        raise _misfit(region, "its name is that of another kind of mask")
    if raster.grid.footprint_on(grid) != grid.window:
        rest = "left out too" if preset else "kept"
        log.warning(
            f"{raster.path} covers only part of the image. The rest is {rest}, unless you give a "
            "mask of the whole."
        )
    return region


def _require_own_fmask(regions: Sequence[RasterRegion]) -> None:
    """The two share their codes, but one's land and cloud are the other's water, snow or fill.
    A series' masks are judged together, since one date may well be all lake and snow.

    Fmask:        0 land, 1 water, 2 shadow, 3 snow,   4 cloud,          255 fill
    python-fmask: 0 fill, 1 land,  2 cloud,  3 shadow, 4 snow,  5 water
    """
    count = np.zeros(7, np.int64)
    for number, region in enumerate(regions):
        blocks = region.blocks(number / len(regions))  # each date shows another part
        for block in islice(blocks, -(-_SAMPLED_BLOCKS // len(regions))):
            count[1:] += [np.count_nonzero(block == code) for code in (1, 2, 3, 4, 5, 255)]
            count[0] += 0 if region.nodata == 0 else np.count_nonzero(block == 0)
    if count[0] > count[1] and count[4] > count[2] and not count[5]:
        shown = "fmask"
    elif count[1] > count[0] and min(count[2], count[3]) > count[4] and not count[6]:
        shown = "python-fmask"
    else:
        return
    if shown != regions[0].preset:
        raise ImageError(
            f"{regions[0].raster.path} does not fit --exclude-preset {regions[0].preset}: its "
            f"codes are those of the other Fmask. Pass --exclude-preset {shown}."
        )


def _misfit(region: RasterRegion, cause: str) -> ImageError:
    others = listed(name for name in EXCLUDE_PRESETS if name != region.preset)
    return ImageError(
        f"{region.raster.path} does not fit --exclude-preset {region.preset}: {cause}. "
        f"Choose the preset of its product: {others}."
    )


def _is_binary(region: RasterRegion) -> bool:
    return not is_quality(region.name) and region.few_values(1) is not None


def raster_unless_vector(path: str) -> Raster | None:
    """The raster in a file, or None if the file is one of features."""
    try:
        raster = Raster(path)
    except ImageError:
        from rsclass.vectors import is_vector

        if is_vector(path):
            return None
        raise
    if raster.driver not in ("GPKG", "ENVI", "EHdr"):
        return raster
    from rsclass.vectors import has_layers, is_vector

    # A GeoPackage may hold both kinds, and any file beside a header opens as its pixels.
    return None if (has_layers if raster.driver == "GPKG" else is_vector)(path) else raster


def _open_region(path: str, grid: Grid, index: int | None = None) -> Coverage:
    if (raster := raster_unless_vector(path)) is None:
        from rsclass.vectors import open_region

        return open_region(path, grid)
    require_overlap(raster, grid)
    flags = [i for i, name in enumerate(raster.descriptions, 1) if is_quality(name)]
    if index is None and raster.count > 1 and len(flags) != 1:
        raise ImageError(
            f"The mask {path} has {raster.count} bands. Give it as --exclude, and say "
            "which holds the flags with --exclude-band."
        )
    index = 1 if raster.count == 1 else index or flags[0]
    if not 1 <= index <= raster.count:
        raise OptionError(f"{path} has no band {index}. Give --exclude-band 1 to {raster.count}.")
    return RasterRegion(raster, index)


def require_overlap(raster: Raster, grid: Grid) -> None:
    """Refuse a file that cannot be laid over `grid`."""
    if not (raster.grid.is_georeferenced and grid.is_georeferenced):
        ours, theirs = (f"{g.width} x {g.height}" for g in (grid, raster.grid))
        if ours != theirs:
            raise ImageError(
                f"{raster.path} is {theirs} pixels and the image is {ours}. Without "
                "georeferencing they cannot be aligned. Georeference both."
            )
        raster.grid = grid  # the same size is all there is to go by
    elif raster.grid.footprint_on(grid) is None:
        raise ImageError(
            f"{raster.path} does not overlap the image. It covers {raster.grid}; "
            f"the image covers {grid}. Give a file of the same place."
        )
