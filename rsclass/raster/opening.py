"""From the files that a user names to a scene."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from rsclass import limits
from rsclass.errors import ImageError, OptionError, listed
from rsclass.grid import Grid
from rsclass.raster.bands import StoredBand, choose_bands, list_bands
from rsclass.raster.file import open_rasters
from rsclass.raster.listing import list_image
from rsclass.raster.masks import Mask, RasterRegion, open_masks, require_overlap
from rsclass.raster.mosaic import joined_tiles
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.raster.patches import inspected
from rsclass.raster.products.opening import open_products
from rsclass.raster.scene import Scene

log = logging.getLogger(__name__)

# With more files than this, a handle for each in every thread could use up the descriptors.
_MANY_FILES = 24
# Kernels rely on finite values, also once they are squared and summed.
_LARGEST_FACTOR = 1e15


@dataclass(frozen=True)
class Image:
    """All that the files offer, before the bands in use are settled."""

    bands: tuple[StoredBand, ...]
    options: ImageOptions
    masks: tuple[Mask, ...] = ()  # a product's own
    metadata_files: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.bands[0].raster.path

    def chosen(self) -> list[StoredBand]:
        """The bands that the user chose, or else the spectral ones."""
        if self.options.bands:
            return choose_bands(self.bands, self.options.bands)
        if not any(band.spectral for band in self.bands):
            raise ImageError(
                f"{self} has only quality or atmospheric bands: {listed(self.bands)}. "
                "To use them all the same, choose them with -b."
            )
        return [band for band in self.bands if band.spectral]

    def scene(self, bands: Sequence[StoredBand] | None = None) -> Scene:
        """The inspected scene of `bands`, by default the chosen ones that hold any data."""
        scene = inspected(self.uninspected(bands), self.options.nodata, may_drop_bands=not bands)
        for finding in scene.findings:
            log.log(logging.INFO if finding.kind == "fill" else logging.WARNING, finding.message)
        return scene

    def uninspected(self, bands: Sequence[StoredBand] | None = None) -> Scene:
        """On the finest of the bands' grids, with no undeclared fill taken out."""
        options = self.options
        wanted = self.chosen() if bands is None else bands
        extent = grid = _finest_grid(wanted)
        if options.bounds is not None:
            grid = cropped(extent, options.bounds)
        remedy = "Work on a part of it, with --bounds."
        limits.require_within(grid.height * grid.width, limits.PIXELS, "pixels to read", remedy)
        masks = [*self.masks, *open_masks(options, extent)]
        if bands is None:
            bands = self._without_flags(wanted, masks)
        return Scene(
            tuple(map(self.converted, bands)),
            grid,
            extent,
            tuple(masks),
            image_files=(*(p for b in self.bands for p in b.raster.files), *self.metadata_files),
            units_given=options.units_given,
            units_trusted=options.trust_units,
        )

    def converted(self, band: StoredBand) -> StoredBand:
        """In the units that the options give, if they give any."""
        options = self.options
        # Scale and offset make one conversion, so giving either replaces both.
        source = f"{band.raster.path} declares"
        if options.units_given:
            scale = 1.0 if options.scale is None else options.scale
            band = replace(band, scale=scale, offset=options.offset or 0.0)
            source = "The options give"
        if not (0 < abs(band.scale) < _LARGEST_FACTOR and abs(band.offset) < _LARGEST_FACTOR):
            raise OptionError(
                f"{source} a scale of {band.scale:g} and an offset of {band.offset:g}, which "
                "would leave no usable values. Give others with --scale and --offset."
            )
        return band

    def _without_flags(
        self, bands: Sequence[StoredBand], masks: Sequence[Mask]
    ) -> list[StoredBand]:
        """A mask may be a band of the image itself, as Fmask is in a Landsat stack."""
        flags = [m.region for m in masks if isinstance(m.region, RasterRegion) and not m.keep]
        kept = [band for band in bands if not any(_holds(region, band) for region in flags)]
        if not kept:
            raise ImageError(f"The only band of {self} is the --exclude mask. Give the image too.")
        others = [band for band in self.bands if band not in kept]
        if others and not self.options.bands:
            log.info(f"Not used as spectral bands: {listed(others)}. Choose bands with -b.")
        elif self.options.bands and any(band.name for band in kept):
            # Numbers count positions, and the fourth band need not be B4.
            log.info(f"Bands in use: {listed(kept)}.")
        return kept


def open_image(paths: ImagePaths, options: ImageOptions | None = None) -> Image:
    options = options or ImageOptions()
    found = list_image(paths)
    remedy = "Give the files of one scene."
    limits.require_within(len(found.files), limits.BANDS, "image files", remedy)
    products = open_products(found.products, options)
    rasters = joined_tiles(open_rasters(found.files, by_variable=True))
    bands = [*(band for product in products for band in product.bands), *list_bands(rasters)]
    limits.require_within(len(bands), limits.BANDS, "bands in the image", remedy)
    if len(rasters := list({band.raster for band in bands})) > _MANY_FILES:
        for raster in rasters:
            raster.shares_handle = True
    masks = tuple(mask for product in products for mask in product.masks)
    return Image(tuple(bands), options, masks, tuple(f for each in products for f in each.files))


def open_dates(
    paths: ImagePaths, options: ImageOptions, start: date | None = None, end: date | None = None
) -> tuple[list[Image], list[str]]:
    """An image for each day of the products and items, all on one grid; and the other files."""
    found = list_image(paths, many_dates=True)
    wanted = [
        p for p in found.products if not p.date or (start or p.date) <= p.date <= (end or p.date)
    ]
    if found.products and not (wanted or found.files):
        raise no_date_between(start, end, [p.date for p in found.products if p.date])
    products = open_products(wanted, options, one_grid=True)
    return [Image(each.bands, options, each.masks, each.files) for each in products], found.files


def no_date_between(start: date | None, end: date | None, days: Sequence[date]) -> ImageError:
    have = f" The dates run from {min(days)} to {max(days)}." if days else ""
    return ImageError(
        f"No date lies between {start or 'the first'} and {end or 'the last'}.{have} "
        "Give the images of that season."
    )


def open_scene(paths: ImagePaths, options: ImageOptions | None = None) -> Scene:
    return open_image(paths, options).scene()


def _finest_grid(bands: Sequence[StoredBand]) -> Grid:
    rasters = list(dict.fromkeys(band.raster for band in bands))
    first = next((r.grid for r in rasters if r.grid.is_georeferenced), rasters[0].grid)
    grid = first
    for raster in rasters:
        require_overlap(raster, first)
        # Reprojection alone changes a pixel's size a little, and that makes no grid finer.
        if raster.grid != grid and raster.grid.pixel_size_on(grid) < 0.95:
            grid = raster.grid
    if not grid.is_georeferenced and rasters[0].has_control_points:
        log.warning(
            f"{rasters[0].path} is placed only by control points, which outputs do not keep. "
            "Rectify it first, with gdalwarp."
        )
    unaligned = [raster for raster in rasters if grid.offset_on(raster.grid) is None]
    partial = [raster for raster in rasters if raster.grid.footprint_on(grid) != grid.window]
    if moved := [band for band in bands if band.raster in unaligned]:
        log.info(f"Resampled to the finest grid by nearest neighbour: {listed(moved)}.")
    if short := [band for band in bands if band.raster in partial]:
        log.info(f"Covering only part of the grid, the rest being nodata: {listed(short)}.")
    return grid


def cropped(grid: Grid, bounds: tuple[float, float, float, float]) -> Grid:
    left, bottom, right, top = bounds
    if not (all(map(math.isfinite, bounds)) and left < right and bottom < top):
        raise OptionError("--bounds takes left, bottom, right and top, in the image's CRS.")
    if (window := grid.window_over(bounds)) is None:
        raise OptionError(
            f"--bounds {listed(bounds)} lie outside the image, which covers {grid}. "
            "Give them in its CRS."
        )
    return grid.crop(window)


def _holds(region: RasterRegion, band: StoredBand) -> bool:
    same_file = Path(region.raster.path).resolve() == Path(band.raster.path).resolve()
    return same_file and region.index == band.index
