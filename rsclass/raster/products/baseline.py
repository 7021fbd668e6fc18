"""What a file's name and tags say of the 1,000 that Sentinel-2 adds from baseline 04.00 on."""

import re
from collections.abc import Mapping
from pathlib import PurePath

from rsclass.raster.bands import StoredBand
from rsclass.raster.products.sentinel2 import FILE_NAME

OFFSET, FULL_REFLECTANCE = 1000, 10_000

_FIRST_DAY = "20220125"
_MISSION = re.compile(r"(?<![A-Z0-9])(S2[A-D]?|T\d\d[A-Z]{3}|(?i:sentinel.?2))(?![A-Z0-9])")
_DATE = re.compile(r"(?<!\d)(20\d\d)-?([01]\d)-?([0-3]\d)(?!\d)")
_BASELINE = re.compile(r"_N0[4-9]\d\d(?!\d)")


def may_have_offset(path: str, tags: Mapping[str, str]) -> bool:
    """Whether the file comes from a product that had the offset. Some providers take it off."""
    name = PurePath(path).name
    if tags.get("PROCESSING_BASELINE", "").zfill(5) >= "04.00" or _BASELINE.search(path):
        return True
    return bool(_MISSION.search(name)) and _day(name) >= _FIRST_DAY


def has_undeclared_offset(band: StoredBand) -> bool:
    """Whether this is ESA's own file of a product with the offset, read without its metadata."""
    name = PurePath(band.raster.path).name
    is_original = band.raster.driver == "JP2OpenJPEG" and band.dtype == "uint16"
    is_recent = bool(FILE_NAME.fullmatch(name)) and _day(name) >= _FIRST_DAY
    return is_original and is_recent and (band.scale, band.offset) == (1, 0)


def _day(name: str) -> str:
    found = _DATE.search(name)
    return "".join(found.groups()) if found else ""
