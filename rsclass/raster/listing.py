"""Which files make an image, given the files, patterns and folders that a user names."""

import logging
import os
import re
from pathlib import Path

from rsclass.bands.names import band_colour, band_number, is_ancillary
from rsclass.errors import ImageError, listed
from rsclass.raster.options import ImagePaths, expand_paths
from rsclass.raster.products import is_product_metadata, product_name

log = logging.getLogger(__name__)


_RASTER_SUFFIXES = ".tif .tiff .gtif .jp2 .img .bsq .bil .bip .dat .vrt".split()
# Sidecars and metadata. GDAL would open some as rasters, such as overviews.
_COMPANION_SUFFIXES = (
    ".xml .ovr .msk .aux .rrd .hdr .sta .enp .prj .tfw .j2w .jgw .pgw .wld .qml .qmd .dbf .cpg "
    ".txt .md .json .html .safe .md5 .imd .rpb .gml"
).split()
# Where the band files of a Sentinel-2 product lie, seen from each of its folders.
_PRODUCT_DEPTHS = ("", "IMG_DATA/", "*/IMG_DATA/", "GRANULE/*/IMG_DATA/", "*/GRANULE/*/IMG_DATA/")


def raster_files(paths: ImagePaths) -> list[str]:
    """The rasters of one image, without the sidecars and thumbnails that a pattern catches."""
    names = expand_paths(paths)
    if len(names) == 1:
        path = Path(names[0])
        if is_product_metadata(path) and path.is_file():
            # A folder may hold several Landsat products, each named like its metadata.
            beside = _product_files(path.parent)
            own = [f for f in beside if path.name.startswith(("MTD", product_name(Path(f)) or ""))]
            return own or names
        return _in_folder(path) if os.path.isdir(path) else names  # noqa: PTH112

    folders = [Path(name) for name in names if os.path.isdir(name)]  # noqa: PTH112
    in_products = {folder: _product_files(folder) for folder in folders}
    files = []
    for name in names:
        if (path := Path(name)) not in in_products:
            files += [] if _is_companion(path) else [name]
        elif any(in_products.values()):
            files += in_products[path]  # PRODUCT.SAFE/* also names folders of no interest
        else:
            files += _in_folder(path)
    if not files:
        raise ImageError(f"None of these files is a raster: {listed(names)}.")
    return files


def _is_companion(path: Path) -> bool:
    picture = path.suffix.lower() in (".jpg", ".jpeg", ".png")
    thumbnail = picture and not (band_number(path.stem) or band_colour(path.stem))
    # A name that is merely mistyped must be refused, not skipped.
    return (thumbnail or path.suffix.lower() in _COMPANION_SUFFIXES) and path.is_file()


def _product_files(folder: Path) -> list[str]:
    patterns = (f"{depth}{leaf}" for depth in _PRODUCT_DEPTHS for leaf in ("*", "R?0m/*"))
    found = {path for pattern in patterns for path in folder.glob(pattern) if product_name(path)}
    return sorted(map(str, found))


def _in_folder(folder: Path) -> list[str]:
    if files := _product_files(folder):
        names = sorted({str(product_name(Path(file))) for file in files})
        if names[1:]:
            raise ImageError(
                f"{folder} holds several products ({listed(names)}), and an image is one scene. "
                "Name the files of one."
            )
        return files
    rasters = [
        path
        for path in sorted(folder.glob("[!.]*"), key=_natural_order)
        if path.suffix.lower() in _RASTER_SUFFIXES
    ]
    # Zarr and ArcInfo grids are folders that GDAL opens.
    return [str(path) for path in _band_files(folder, rasters) or [folder]]


def _band_files(folder: Path, rasters: list[Path]) -> list[Path]:
    """A folder also collects labels and maps, so only files that are named like bands count."""
    bands = [path for path in rasters if band_number(path.stem) or band_colour(path.stem)]
    keys = [band_number(path.stem) or band_colour(path.stem) for path in bands]
    if len(bands) < 2:
        bands = [path for path in rasters if not is_ancillary(path.stem)]
        is_clear = len({re.sub(r"\d+", "", path.name) for path in bands}) <= 1
    else:
        is_clear = len(set(keys)) == len(keys)
    if not is_clear:
        raise ImageError(
            f"It is not clear which files in {folder} are the bands of one scene: "
            f"{listed(path.name for path in bands)}. Name them, or give a pattern."
        )
    if others := [path.name for path in rasters if path not in bands]:
        log.info(f"Not taken for bands in {folder}: {listed(others)}.")
    return bands


def _natural_order(path: Path) -> str:
    """B2 before B10, and B8A between B8 and B9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem) + " " + path.suffix
