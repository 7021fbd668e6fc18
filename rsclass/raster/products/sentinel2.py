"""Sentinel-2 Level-1C and Level-2A products, in the SAFE layout or as loose files."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from xml.etree.ElementTree import fromstring

from rsclass.bands.sensors import SENSORS
from rsclass.credentials import file_name, redacted
from rsclass.dates import find_date
from rsclass.raster import vsi
from rsclass.raster.fetching import NO_SIDECARS, Link
from rsclass.raster.products.base import (
    BandFile,
    Conversion,
    Flags,
    Product,
    beside,
    conversion,
    first_present,
    is_present,
    reading_metadata,
    sensor_band,
)

FILE_NAME = re.compile(
    r"(?:L2A_)?(?P<product>T\d\d[A-Z]{3}_\d{8}T\d{6})_"
    r"(?:B0?(?P<band>[1-9]|1[0-2]|8A)|(?P<other>SCL|TCI|AOT|WVP|PVI|VIS))"
    r"(?:_(?P<metres>[126]0)m)?\.(?i:jp2|tiff?)"
)
METADATA_NAME = re.compile(r"MTD_MSIL(1C|2A)\.xml", re.IGNORECASE)
FOLDER_NAME = re.compile(r"S2[A-D]_MSIL(1C|2A)_\w+(\.SAFE)?")

_SENSOR = "Sentinel-2"
_BANDS = list(SENSORS[_SENSOR])  # in the order of the metadata's band_id
_METADATA_FILES = ("MTD_MSIL2A.xml", "MTD_MSIL1C.xml")


def read_product(name: str, files: Sequence[str], given: Sequence[str]) -> Product:
    """The bands among `files`, with the metadata and the cloud mask that lie around them.

    The metadata may also be among the files `given`.
    """
    finest = _finest(files)
    first = next((finest[band] for band in _BANDS if band in finest), files[0])
    folders = PurePath(redacted(first) if vsi.is_virtual(first) else os.path.abspath(first)).parts  # noqa: PTH100
    to_images = int(bool(re.fullmatch(r"R[126]0m", folders[-2])))
    above = folders[-3 - to_images :: -1][:2]
    to_root = to_images + (above.index("GRANULE") + 2 if "GRANULE" in above else 0)
    given = [path for path in given if METADATA_NAME.fullmatch(file_name(path))]
    around = [beside(first, "../" * to_root + file) for file in _METADATA_FILES]
    metadata, conversions = _conversions([*around, *given], name)
    level = file_name(metadata)[7:10].upper() if metadata else ""
    bands = [
        BandFile(Link(finest[band], NO_SIDECARS), sensor_band(_SENSOR, band), conversions.get(band))
        for band in _BANDS
        if band in finest
    ]
    scl = None if level == "L1C" else _find_scl(first, "../" * to_images, finest.get("SCL"))
    flags = Flags(Link(scl, NO_SIDECARS), "scl", fill=0) if scl else None
    kind = f"{_SENSOR} {level}"
    return Product(f"{_SENSOR} product {name}", kind, find_date(name), bands, metadata, flags)


def metadata_in(folder: str) -> list[str]:
    """Where the metadata of a folder that cannot be listed may be. `folder` ends in a slash."""
    return [beside(folder, file) for file in _METADATA_FILES]


def possible_files(metadata: str) -> list[list[str]]:
    """For each band, where its file may be, if the folder of `metadata` cannot be listed."""
    with reading_metadata(metadata) as content:
        stems = [e.text for e in fromstring(content).iter() if e.tag.startswith("IMAGE_FILE")]
    finest = _finest([f"{stem}.jp2" for stem in stems])
    paths = [finest[band] for band in _BANDS if band in finest]
    # Some providers turn the files into GeoTIFFs, and leave the metadata as it was.
    return [[beside(metadata, path), beside(metadata, f"{path[:-4]}.tif")] for path in paths]


def _finest(files: Sequence[str]) -> dict[str, str]:
    """Each layer's file. Level-2A repeats most of them in coarser pixels."""
    matches = [(m, path) for path in files if (m := FILE_NAME.fullmatch(file_name(path)))]
    matches.sort(key=lambda pair: int(pair[0]["metres"] or 0), reverse=True)
    return {m["other"] or f"B{m['band']}": path for m, path in matches}


def _find_scl(band: str, images: str, given: str | None) -> str | None:
    if given and "_60m" not in file_name(given):
        return given
    name = PurePath(file_name(band))
    stem = re.sub(r"_B\w\w?(_[126]0m)?$", "_SCL", name.stem)
    locations = (("R20m/", "_20m"), ("", "_20m"), ("", ""), ("R60m/", "_60m"), ("", "_60m"))
    endings = name.suffix, ".jp2", ".tif"
    names = (f"{images}{folder}{stem}{size}{end}" for folder, size in locations for end in endings)
    return first_present(beside(band, name) for name in names) or given


def _conversions(paths: Sequence[str], name: str) -> tuple[str | None, dict[str, Conversion]]:
    for path in filter(is_present, paths):
        with reading_metadata(path) as content:
            elements = list(fromstring(content).iter())
            # Every product's metadata has the same file name, so it may be a neighbour's.
            if not any(name in (element.text or "") for element in elements):
                continue
            texts = {(e.tag.removeprefix("L2A_"), e.get("band_id")): e.text or "" for e in elements}
            whole = {tag.removeprefix("BOA_"): text for (tag, _), text in texts.items()}
            full = float(whole["QUANTIFICATION_VALUE"])
            # Products before processing baseline 04.00 list no offsets.
            listed = {i: text for (tag, i), text in texts.items() if tag.endswith("_ADD_OFFSET")}
            offsets = [float(listed[str(i)]) if listed else 0.0 for i in range(len(_BANDS))]
            return path, {
                band: conversion(1 / full, offset / full)
                for band, offset in zip(_BANDS, offsets, strict=True)
            }
    return None, {}
