"""Landsat Level-1 and Level-2 products."""

import logging
import math
import re
from collections.abc import Sequence
from xml.etree.ElementTree import fromstring

from rsclass.bands.sensors import SENSORS, sensor_named_in
from rsclass.credentials import file_name
from rsclass.dates import find_date
from rsclass.raster.fetching import NO_SIDECARS, Link
from rsclass.raster.products.base import (
    BandFile,
    Conversion,
    Flags,
    Product,
    beside,
    conversion,
    first_present,
    reading_metadata,
    sensor_band,
)

log = logging.getLogger(__name__)

_IN_COLLECTION = r"L[COTEM]0\d_L[12][A-Z]{2}_\d{6}_\d{8}_\d{8}_0[12]_[A-Z0-9]{2}"
_SCENE_ID = r"(?:L[COT]8|LE7|LT[45]|LM[1-5])\d{13}[A-Z]{3}\d\d"  # from before the collections
_PRODUCT = f"(?P<product>{_IN_COLLECTION}|{_SCENE_ID})"
FILE_NAME = re.compile(
    _PRODUCT + r"_(?:(?:S[RT]_)?B(?P<band>\d\d?(?:_VCID_[12])?)"
    r"|(?:S[RT]_)?(?:CLOUD_)?QA\w*|BQA|ST_[A-Z]+|SR_ATMOS_OPACITY|[SV][AZ]A|GM_B\w+)\.(?i:tiff?)"
)
METADATA_NAME = re.compile(_PRODUCT + r"_MTL\.(?i:txt|xml|json)")
FOLDER_NAME = re.compile(_PRODUCT)

_Groups = dict[str, dict[str, str]]


def read_product(name: str, files: Sequence[str], given: Sequence[str]) -> Product:
    """The bands among `files`, with the metadata and the cloud mask that lie beside them.

    The metadata may also be among the files `given`.
    """
    sensor = str(sensor_named_in(name[:5]))
    matches = ((FILE_NAME.fullmatch(file_name(path)), path) for path in files)
    numbered = sorted(
        (int(m["band"].partition("_")[0]), m["band"], path)
        for m, path in matches
        if m and m["band"]
    )
    paths = {band: path for number, band, path in numbered if f"B{number}" in SENSORS[sensor]}
    bands = {band: sensor_band(sensor, f"B{band}") for band in paths}
    metadata = _find([*files, *given], f"{name}_MTL.txt", f"{name}_MTL.xml")
    level = name[5:7] if "_" in name else "scene"
    conversions: dict[str, Conversion | None] = dict.fromkeys(paths)
    # Most scenes from before the collections give only radiance, so all keep their counts.
    if metadata is not None and level != "scene":
        with reading_metadata(metadata) as content:
            is_xml = file_name(metadata).endswith(".xml")
            groups = _xml_groups(content) if is_xml else _text_groups(content)
            convert = _level_2 if level == "L2" else _level_1
            missing = [band for band in paths if _is_missing(groups, band)]
            conversions = {
                band: convert(groups, band, bands[band].colour == "thermal")
                for band in paths
                if band not in missing
            }
        for band in missing:
            log.warning(f"{bands[band]} is left out: {file_name(metadata)} says it is missing.")
    qa = _find(files, f"{name}_QA_PIXEL.TIF", f"{name}_QA_PIXEL.tif")
    return Product(
        f"Landsat product {name}",
        f"{sensor} {level}",
        find_date(name),
        [
            BandFile(Link(paths[band], NO_SIDECARS), bands[band], conversion)
            for band, conversion in conversions.items()
        ],
        metadata,
        Flags(Link(qa, NO_SIDECARS), "qa-pixel", fill=1) if qa else None,
    )


def metadata_in(folder: str) -> list[str]:
    """Where the metadata of a folder that cannot be listed may be. `folder` ends in a slash."""
    return [beside(folder, f"{file_name(folder)}_MTL.{ending}") for ending in ("txt", "xml")]


def possible_files(metadata: str) -> list[list[str]]:
    """For each band, where its file may be, if the folder of `metadata` cannot be listed."""
    name = file_name(metadata).rpartition("_MTL")[0]
    bands = SENSORS[str(sensor_named_in(name[:5]))]
    layers = [*bands, "B6_VCID_1", "B6_VCID_2"]
    if "_L2" in name:
        layers = [("ST_" if bands[band][0] == "thermal" else "SR_") + band for band in bands]
    return [[beside(metadata, f"{name}_{layer}.TIF")] for layer in layers]


def _find(files: Sequence[str], *names: str) -> str | None:
    given = [path for path in files if file_name(path) in names]
    return first_present([*given, *(beside(files[0], name) for name in names)])


def _is_missing(groups: _Groups, band: str) -> bool:
    return any(group.get(f"REFLECTANCE_MULT_BAND_{band}") == "NULL" for group in groups.values())


def _level_2(groups: _Groups, band: str, thermal: bool) -> Conversion:
    """Surface reflectance or kelvin. The Level-1 groups repeat these keys with other values."""
    if thermal:
        return _pair(groups["LEVEL2_SURFACE_TEMPERATURE_PARAMETERS"], "TEMPERATURE", f"ST_B{band}")
    return _pair(groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"], "REFLECTANCE", band)


def _level_1(groups: _Groups, band: str, thermal: bool) -> Conversion | None:
    """Reflectance at the top of the atmosphere. Thermal bands stay as they are stored."""
    if thermal:
        return None
    rescaling = groups.get("RADIOMETRIC_RESCALING") or groups["LEVEL1_RADIOMETRIC_RESCALING"]
    scale, offset = _pair(rescaling, "REFLECTANCE", band)
    sun = math.sin(math.radians(float(groups["IMAGE_ATTRIBUTES"]["SUN_ELEVATION"])))
    if sun <= 0:
        log.warning(
            "The MTL file puts the sun below the horizon, so reflectance is not corrected for its "
            "angle. Use a scene taken by day."
        )
        return scale, offset
    return conversion(scale / sun, offset / sun)


def _pair(group: dict[str, str], quantity: str, band: str) -> Conversion:
    return conversion(*(float(group[f"{quantity}_{term}_BAND_{band}"]) for term in ("MULT", "ADD")))


def _text_groups(content: bytes) -> _Groups:
    groups: _Groups = {}
    group: dict[str, str] = {}
    for line in content.decode().splitlines():
        key, _, value = (part.strip() for part in line.partition("="))
        if key == "GROUP":
            group = {}
        elif key == "END_GROUP":
            # A file cut short in a number leaves its group open, and so unknown.
            groups[value] = group
        else:
            group[key] = value.strip('"')
    return groups


def _xml_groups(content: bytes) -> _Groups:
    return {group.tag: {e.tag: e.text or "" for e in group} for group in fromstring(content)}
