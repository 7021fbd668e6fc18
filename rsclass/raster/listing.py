"""Which files and products make an image, given the files, folders and archives that are named."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from rsclass.bands.names import band_colour, band_number, is_ancillary
from rsclass.credentials import file_name
from rsclass.errors import ImageError, listed
from rsclass.raster import archives, vsi
from rsclass.raster.fetching import side_by_side
from rsclass.raster.options import ImagePaths, expand_paths
from rsclass.raster.products import (
    files_on_server,
    is_product_folder,
    is_product_metadata,
    product_name,
    read_products,
    snap,
)
from rsclass.raster.products.base import Product, beside
from rsclass.raster.stac.documents import may_be_stac, read_items

log = logging.getLogger(__name__)

_RASTER_SUFFIXES = ".tif .tiff .gtif .jp2 .img .bsq .bil .bip .dat .vrt".split()
# Sidecars and metadata. GDAL would open some as rasters, such as overviews.
_COMPANION_SUFFIXES = (
    ".xml .ovr .msk .aux .rrd .hdr .sta .enp .prj .tfw .j2w .jgw .pgw .wld .qml .qmd .dbf .cpg "
    ".txt .md .json .html .safe .md5 .imd .rpb .gml"
).split()
# Where the band files of a Sentinel-2 product lie, seen from each of its folders.
_PRODUCT_DEPTHS = ("", "IMG_DATA/", "*/IMG_DATA/", "GRANULE/*/IMG_DATA/", "*/GRANULE/*/IMG_DATA/")


@dataclass(frozen=True)
class Listing:
    products: list[Product] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # the rasters of no product


def list_image(paths: ImagePaths, *, many_dates: bool = False) -> Listing:
    """What `paths` hold, without the sidecars and thumbnails that a pattern catches.

    Only with `many_dates` may one folder or one list of items hold several scenes.
    """
    names = expand_paths(paths)
    is_alone = len(names) == 1

    def listing(name: str) -> Listing:
        found = _described(name, names) or Listing([], _files(name, is_alone, many_dates))
        scenes = {product.date for product in found.products}
        if len(scenes) > 1 and not many_dates:
            raise ImageError(
                f"{name} holds items of {len(scenes)} dates, and an image is one scene. "
                "To use them all, run train --series or composite."
            )
        return found

    # PRODUCT.SAFE/* also names folders of no interest.
    folders = list(filter(os.path.isdir, names))
    if not (is_alone or many_dates) and any(_product_files(Path(name)) for name in folders):
        names = [name for name in names if name not in folders or _product_files(Path(name))]
    found = side_by_side(listing, names) if any(map(vsi.is_remote, names)) else map(listing, names)
    products, files = [], []
    for each in found:
        products += each.products
        files += each.files
    products += read_products(files)
    plain = [file for file in files if not (product_name(file) or _is_companion(file, is_alone))]
    if products:
        plain = [file for file in plain if not is_ancillary(PurePath(file_name(file)).stem)]
    if not (products or plain):
        raise ImageError(
            f"None of these files is a raster: {listed(expand_paths(paths))}. "
            "Give the image's own files, such as .tif or .jp2."
        )
    return Listing(products, plain)


def is_one_raster(path: str) -> bool:
    """Whether `path` is a file for GDAL to open, and not one that stands for others."""
    name = file_name(path).lower()
    stands_for_others = is_product_metadata(path) or name.endswith((".dim", ".safe", "_mtl.txt"))
    if stands_for_others or archives.is_archive(path) or not Path(path).is_file():
        return False
    return not (may_be_stac(path) and read_items(path))


def _described(name: str, names: Sequence[str]) -> Listing | None:
    """The products of a file that lists its own bands."""
    if snap.is_snap(name):
        return Listing([snap.read_product(name)])
    if not may_be_stac(name) or is_product_metadata(name):
        return None
    products = read_items(name, is_required=len(names) == 1 or vsi.is_remote(name))
    # A pattern also catches the item that comes with a product's own files.
    band_files = {
        file_name(file.link.address) for product in products or () for file in product.bands
    }
    return Listing(products) if products and band_files.isdisjoint(map(file_name, names)) else None


def _files(name: str, is_alone: bool, many_dates: bool) -> list[str]:
    if os.path.isdir(name):  # noqa: PTH112 (pathlib takes an address or a long name amiss)
        return _in_folder(Path(name), many_dates)
    if archives.is_archive(archive := re.sub(r"^/vsi(zip|tar)/", "", name)):
        return _in_archive(archive, many_dates)
    if vsi.is_virtual(name):
        is_product = is_product_folder(name) or (is_alone and is_product_metadata(name))
        return files_on_server(name) if is_product else [name]
    if (is_alone or many_dates) and Path(name).is_file():
        return _files_by_metadata(Path(name)) or [name]
    return [name]


def _files_by_metadata(path: Path) -> list[str]:
    """A folder may hold several Landsat products, each named like its metadata."""
    if is_product_metadata(path) or path.name == "manifest.safe":
        is_generic = path.name.lower().startswith(("mtd", "manifest"))
        files = _product_files(path.parent)
        if files := [
            file for file in files if is_generic or path.name.startswith(str(product_name(file)))
        ]:
            return files
    if path.name.upper().endswith(("_MTL.TXT", "_MTL.XML")):
        text = vsi.read_bytes(str(path), 1 << 20).decode(errors="replace")
        named = dict.fromkeys(re.findall(r"[\w.-]+\.(?i:tiff?)", text))
        if files := [beside(str(path), name) for name in named if path.with_name(name).is_file()]:
            return files
    if is_product_metadata(path):
        raise ImageError(f"No band files lie beside {path}. Give the folder that holds them.")
    return []


def _is_companion(path: str, is_alone: bool) -> bool:
    name = PurePath(file_name(path))
    if is_alone:
        return is_product_metadata(path)
    picture = name.suffix.lower() in (".jpg", ".jpeg", ".png")
    thumbnail = picture and not (band_number(name.stem) or band_colour(name.stem))
    # A name that is merely mistyped must be refused, not skipped.
    is_there = vsi.is_virtual(path) or os.path.isfile(path)  # noqa: PTH113
    return (thumbnail or name.suffix.lower() in _COMPANION_SUFFIXES) and is_there


def _product_files(folder: Path) -> list[str]:
    patterns = (f"{depth}{leaf}" for depth in _PRODUCT_DEPTHS for leaf in ("*", "R?0m/*"))
    found = {path for pattern in patterns for path in folder.glob(pattern) if product_name(path)}
    return sorted(map(str, found))


def _in_folder(folder: Path, many_dates: bool) -> list[str]:
    inside = sorted(folder.glob("[!.]*"), key=_natural_order)
    files = _product_files(folder)
    suffixes = [*_RASTER_SUFFIXES, ".nc"] if many_dates else _RASTER_SUFFIXES
    rasters = [str(path) for path in inside if path.suffix.lower() in suffixes]
    if many_dates or not (files or rasters):
        for path in inside:
            stem = re.sub(r"(\.zip|\.tar|\.tar\.gz|\.tgz)$", "", path.name)
            if path.is_dir() and is_product_folder(stem):
                files += _product_files(path)
            elif is_product_folder(stem) and not path.with_name(stem).is_dir():
                files += _in_archive(str(path), many_dates)
    if many_dates and not (files or rasters):
        days = (path for path in inside if path.is_dir())
        rasters = [
            str(p) for day in days for p in sorted(day.iterdir()) if p.suffix.lower() in suffixes
        ]
    # Zarr and ArcInfo grids are folders that GDAL opens.
    return _scene_files(str(folder), list(dict.fromkeys(files)), rasters, many_dates) or [
        str(folder)
    ]


def _in_archive(archive: str, many_dates: bool) -> list[str]:
    inside = sorted(archives.members(archive), key=_natural_order)
    rasters = [file for file in inside if PurePath(file).suffix.lower() in _RASTER_SUFFIXES]
    if files := _scene_files(archive, list(filter(product_name, inside)), rasters, many_dates):
        return files
    if len(inside) == 1:
        return inside
    raise ImageError(f"The archive {archive} holds no product and no band files. Check the name.")


def _scene_files(place: str, files: list[str], rasters: list[str], many_dates: bool) -> list[str]:
    if many_dates:
        return files or rasters
    if len(names := sorted({str(product_name(file)) for file in files})) > 1:
        raise ImageError(
            f"{place} holds several products ({listed(names)}), and an image is one scene. "
            "To use them all, run train --series or composite."
        )
    return files or _band_files(place, rasters)


def _band_files(place: str, rasters: list[str]) -> list[str]:
    """A folder also collects labels and maps, so only files that are named like bands count."""
    stems = {path: PurePath(path).stem for path in rasters}
    # Earth Engine ends the names of an export's tiles with their row and column.
    tiles = {path: re.findall(r"-?\d{10}-\d{10}$", stem) for path, stem in stems.items()}
    keys = {path: band_number(stem) or band_colour(stem) for path, stem in stems.items()}
    bands = [path for path in rasters if keys[path]]
    if len(bands) < 2:
        bands = [path for path in rasters if tiles[path]]
        bands = bands or [path for path in rasters if not is_ancillary(stems[path])]
        is_clear = len({re.sub(r"\d+", "", PurePath(path).name) for path in bands}) <= 1
    else:
        is_clear = len({(keys[path], *tiles[path]) for path in bands}) == len(bands)
    if not is_clear:
        raise ImageError(
            f"It is not clear which files in {place} are the bands of one scene: "
            f"{listed(map(file_name, bands))}. Name them, or give a pattern."
        )
    if others := [file_name(path) for path in rasters if path not in bands]:
        log.info(f"Not taken for bands in {place}: {listed(others)}.")
    return bands


def _natural_order(path: str | Path) -> str:
    """B2 before B10, and B8A between B8 and B9."""
    name = PurePath(path)
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.stem) + " " + name.suffix
