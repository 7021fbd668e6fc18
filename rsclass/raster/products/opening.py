"""Open products as bands and masks. Those of one day are mosaicked, and all share one grid."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from rsclass.bands import Band
from rsclass.credentials import file_name, redacted
from rsclass.errors import ImageError, listed
from rsclass.grid import Grid
from rsclass.raster.bands import StoredBand
from rsclass.raster.file import Raster, open_rasters
from rsclass.raster.masks import Mask, RasterRegion
from rsclass.raster.mosaic import Mosaic, common_grid, warn_of_gaps
from rsclass.raster.options import EXCLUDE_PRESETS, ImageOptions
from rsclass.raster.products.base import BandFile, Product

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenProduct:
    bands: tuple[StoredBand, ...]
    masks: tuple[Mask, ...]
    files: tuple[str, ...]  # besides those of the bands and masks


@dataclass(frozen=True)
class _Part:
    product: Product
    bands: dict[str | None, StoredBand]
    flags: Raster | None


def open_products(
    products: Sequence[Product], options: ImageOptions, *, one_grid: bool = False
) -> list[OpenProduct]:
    """One for each day and kind. What is done to them is said."""
    parts = _open_parts(products, options)
    _describe(parts, options)
    days: dict[object, list[_Part]] = defaultdict(list)
    for part in parts:
        days[part.product.date or part.product.name, part.product.kind].append(part)
    groups = [parts] * len(days) if one_grid else list(days.values())
    grids = {id(place): _grids(place) for place in {id(p): p for p in groups}.values()}
    return [
        _joined(day, grids[id(place)]) for day, place in zip(days.values(), groups, strict=True)
    ]


def _open_parts(products: Sequence[Product], options: ImageOptions) -> list[_Part]:
    for product in products:
        if not product.bands:
            raise ImageError(f"The {product.name} has no band that is a raster. Leave it out.")
    links = [file.link for product in products for file in product.bands]
    links += [p.flags.link for p in products if p.flags and not options.keep_clouds]
    unique = {link.address: link for link in links}
    rasters = dict(zip(unique, open_rasters(list(unique.values())), strict=True))
    parts = []
    for product in products:
        bands = (_bands(file, rasters[file.link.address], product) for file in product.bands)
        flags = None
        if product.flags and not options.keep_clouds:
            flags = rasters[product.flags.link.address]
            flags.nodata = (product.flags.fill,)
        parts.append(_Part(product, {band.name: band for band in chain(*bands)}, flags))
    return parts


def _bands(file: BandFile, raster: Raster, product: Product) -> Iterator[StoredBand]:
    if (file.index or 1) > raster.count:
        raise ImageError(
            f"The {product.name} lists more bands than {raster.path} has. Download it again."
        )
    for index in [file.index] if file.index else range(1, raster.count + 1):
        at, band = index - 1, file.band
        if file.index is None and raster.count > 1:
            band = Band(raster.descriptions[at] or f"{band.name}_{index}")
        is_as_delivered = np.dtype(raster.dtypes[at]).kind in file.kinds
        declared = raster.scales[at], raster.offsets[at]
        scale, offset = (is_as_delivered and file.conversion) or declared
        if is_as_delivered and raster.nodata[at] is None:
            raster.nodata = (*raster.nodata[:at], file.nodata, *raster.nodata[index:])
        yield StoredBand(
            **band.identity(date=product.date, scale=scale, offset=offset),
            raster=raster,
            index=index,
            nodata=raster.nodata[at],
            spectral=file.sees_land,
        )


def _grids(parts: Sequence[_Part]) -> dict[str | None, Grid]:
    """For each band, its own pixels over the ground of all the parts."""
    by_band: dict[str | None, list[Grid]] = defaultdict(list)
    for part in parts:
        for name, band in part.bands.items():
            by_band[name].append(band.raster.grid)
    areas = {part.product.area for part in parts}
    area = areas.pop() if len(areas) == 1 else None
    if area:
        log.info(f"Cropped to the area that was searched: {listed(f'{x:.6g}' for x in area)}.")
    grids = {name: common_grid(each, area) for name, each in by_band.items()}
    first = max(by_band, key=lambda name: len(by_band[name]))
    if len({part.product.date for part in parts}) < len(parts) or area:
        warn_of_gaps(by_band[first], grids[first])
    return grids


def _joined(parts: Sequence[_Part], grids: dict[str | None, Grid]) -> OpenProduct:
    names = dict.fromkeys(name for part in parts for name in part.bands)
    product = f"the {listed((part.product.name for part in parts), 1)}"
    mosaics: dict[object, Raster] = {}
    bands = []
    for name in names:
        pieces = [part.bands[name] for part in parts if name in part.bands]
        if lacking := [part for part in parts if name not in part.bands]:
            if pieces[0].spectral:
                raise _incomplete(lacking[0], str(name), "Give it whole, or leave it out.")
            continue
        band, rasters = pieces[0], tuple(band.raster for band in pieces)
        units = tuple((band.scale, band.offset) for band in pieces)
        if len({(band.scale, band.offset, str(band.nodata), band.dtype) for band in pieces}) == 1:
            units = ()
        else:
            band = replace(band, scale=1.0, offset=0.0, nodata=None)
        if (rasters, units) not in mosaics:
            mosaics[rasters, units] = _mosaic(rasters, grids[name], units)
        bands.append(replace(band, raster=mosaics[rasters, units], product=product))

    masks = []
    if flags := [part.flags for part in parts if part.flags]:
        if bare := [part for part in parts if not part.flags]:
            raise _incomplete(bare[0], "cloud mask", "Leave it out, or give --keep-clouds.")
        assert parts[0].product.flags is not None
        raster = _mosaic(flags, common_grid([raster.grid for raster in flags]), ())
        region = RasterRegion(raster, 1, *EXCLUDE_PRESETS[parts[0].product.flags.preset])
        masks.append(Mask(region, keep=False))
    products = [part.product for part in parts]
    others = (
        file for p in products for file in (*p.files, p.metadata, p.flags and p.flags.link.address)
    )
    return OpenProduct(tuple(bands), tuple(masks), tuple(redacted(file) for file in others if file))


def _mosaic(rasters: Sequence[Raster], grid: Grid, units: Sequence[tuple[float, float]]) -> Raster:
    is_whole = len(rasters) == 1 and rasters[0].grid == grid
    return rasters[0] if is_whole else Mosaic(rasters, grid, units)


def _incomplete(part: _Part, what: str, remedy: str) -> ImageError:
    return ImageError(f"The {part.product.name} has no {what}, as others of its day do. {remedy}")


def _describe(parts: Sequence[_Part], options: ImageOptions) -> None:
    """One line for all the products that are treated alike."""
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for part in parts:
        product, bands = part.product, list(part.bands.values())
        shown = next((band for band in bands if band.spectral), bands[0])
        if options.units_given:
            units = "converted by --scale and --offset in place of its own units"
        elif (shown.scale, shown.offset) != (1, 0):
            source = file_name(product.metadata) if product.metadata else "the files"
            units = f"with scale {shown.scale:.6g} and offset {shown.offset:.6g}"
            units += f" from {source}" if len(parts) == 1 else ""
        else:
            units = "with its values as stored"
            if product.metadata is None:
                log.warning(
                    f"The {product.name} lacks its MTD or MTL file, which gives its units. "
                    "Put that file beside the bands."
                )
        if product.flags is None:
            clouds = "It has no SCL or QA_PIXEL file, so clouds are not masked"
        elif options.keep_clouds:
            clouds = "Clouds are kept"
        else:
            source = file_name(product.flags.link.address) if len(parts) == 1 else "their own flags"
            clouds = f"Clouds and shadows are masked by {source} (see --keep-clouds)"
        alike[units, clouds].append(product.name)
    for (units, clouds), names in alike.items():
        log.info(f"Reading the {listed(names, 1)}, {units}. {clouds}.")
