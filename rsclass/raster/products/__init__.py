"""Satellite products, known by their files' names: their bands, units and cloud masks."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rsclass.bands.sensors import sensor_named_in
from rsclass.errors import ImageError, listed
from rsclass.raster.bands import StoredBand
from rsclass.raster.file import Raster
from rsclass.raster.masks import Mask, RasterRegion
from rsclass.raster.options import EXCLUDE_PRESETS, ImageOptions
from rsclass.raster.products import landsat, sentinel2
from rsclass.raster.products.base import BandFile, Product

log = logging.getLogger(__name__)

_MISSIONS = (sentinel2, landsat)


def product_name(path: Path) -> str | None:
    """The product to which a raster file belongs, if any."""
    matches = (mission.FILE_NAME.fullmatch(path.name) for mission in _MISSIONS)
    return next((match["product"] for match in matches if match), None)


def is_product_metadata(path: Path) -> bool:
    return any(mission.METADATA_NAME.fullmatch(path.name) for mission in _MISSIONS)


def read_product(name: str, files: Sequence[Path]) -> Product:
    mission = next(each for each in _MISSIONS if each.FILE_NAME.fullmatch(files[0].name))
    product: Product = mission.read_product(name, files)
    if not product.bands:
        raise ImageError(
            f"Of the {product.name}, only files with no spectral band were given: "
            f"{listed(path.name for path in files)}. Give its folder."
        )
    return product


def open_product(product: Product, options: ImageOptions) -> tuple[list[StoredBand], list[Mask]]:
    """The product's bands in its own order, and its cloud mask. What is done to them is said."""
    bands = [_open_band(file) for file in product.bands]
    shown = next((band for band in bands if band.spectral), bands[0])
    if options.units_given:
        units = "converted by --scale and --offset in place of its own units"
    elif (shown.scale, shown.offset) != (1, 0):
        source = product.metadata.name if product.metadata else "the files"
        units = f"with scale {shown.scale:.6g} and offset {shown.offset:.6g} from {source}"
    else:
        units = "with its values as stored"
        if product.metadata is None:
            log.warning(f"The {product.name} lacks its MTD or MTL file, which gives its units.")

    masks = []
    if product.flags is None:
        clouds = "It has no SCL or QA_PIXEL file, so clouds are not masked"
    elif options.keep_clouds:
        clouds = "Clouds are kept"
    else:
        region = RasterRegion(Raster(product.flags), 1, *EXCLUDE_PRESETS[product.preset])
        masks.append(Mask(region, keep=False))
        clouds = f"Clouds and shadows are masked by {product.flags.name} (see --keep-clouds)"
    log.info(f"Reading the {product.name}, {units}. {clouds}.")
    return bands, masks


def _open_band(file: BandFile) -> StoredBand:
    raster = Raster(file.path)
    band = StoredBand(
        f"{file.number} {file.colour}",
        raster,
        1,
        raster.nodata[0],
        spectral=file.sees_land,
        sensor=sensor_named_in(file.path.name),
    )
    # Missions store unsigned counts with 0 as fill; any other type has been converted since.
    as_delivered = band.dtype.kind == "u"
    scale, offset = (as_delivered and file.conversion) or (raster.scales[0], raster.offsets[0])
    nodata = 0 if as_delivered and band.nodata is None else band.nodata
    return replace(band, scale=scale, offset=offset, nodata=nodata)
