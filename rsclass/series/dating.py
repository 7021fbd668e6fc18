"""When each layer of a file was acquired, from its metadata, its descriptions or its name."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import PurePath

from rsclass.dates import split_date
from rsclass.errors import ImageError
from rsclass.raster.file import Raster

# Not TIFFTAG_DATETIME, which is when the file was written.
_DATE_TAGS = (
    "acquisitiondatetime acquisition_datetime acquisition_date acquisition_time acquisitiondate "
    "date_acquired sensing_time sensing_date product_start_time rangebeginningdate "
    "time_coverage_start nc_global#time_coverage_start start_datetime"
).split()
# These may be the day of processing, so a name comes first.
_VAGUE_TAGS = ("datetime", "date")
_CF_UNITS = re.compile(
    r"(?P<unit>[a-z]+?)s? since (\d{1,4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?))?)?"
)
_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_SECONDS_FRACTIONS = {"millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


def layer_dates(raster: Raster) -> list[datetime | None]:
    """The date and time of each layer. The file's own stands in only if no layer has one."""
    tags = {key.lower(): value for key, value in raster.tags.items()}
    own = [
        _cf_time(band, tags, raster.path)
        or _tagged(band, (*_DATE_TAGS, *_VAGUE_TAGS))
        or split_date(description or "")[0]
        for band, description in zip(raster.band_tags, raster.descriptions, strict=True)
    ]
    whole = _tagged(tags, _DATE_TAGS) or named_date(raster.full_path) or _tagged(tags, _VAGUE_TAGS)
    return own if any(own) else [whole] * raster.count


def named_date(path: str) -> datetime | None:
    """From the file's name or else, as in 2021-03-09/B04.tif, its folder's."""
    file = PurePath(path)
    return split_date(file.name)[0] or split_date(file.parent.name)[0]


def _tagged(tags: dict[str, str], keys: Sequence[str]) -> datetime | None:
    found = (split_date(tags[key])[0] for key in keys if key in tags)
    return next(filter(None, found), None)


def _cf_time(band: dict[str, str], tags: dict[str, str], path: str) -> datetime | None:
    """A netCDF layer's place on its axis of time, as in "days since 1970-01-01"."""
    for key, value in band.items():
        axis = key.removeprefix("netcdf_dim_")
        if not (units := _CF_UNITS.match(tags.get(f"{axis}#units", ""))):
            continue
        calendar = tags.get(f"{axis}#calendar", "standard").lower()
        try:
            year, month, day, *clock = (int(part or 0) for part in units.groups()[1:])
            seconds = float(value) * (_SECONDS | _SECONDS_FRACTIONS)[units["unit"]]
            if calendar in _CALENDARS:
                return datetime(year, month, day) + timedelta(
                    hours=clock[0], minutes=clock[1], seconds=clock[2] + round(seconds)
                )
        except (KeyError, ValueError, OverflowError):
            pass
        raise ImageError(
            f"{path} counts time in {units[0]} on the {calendar} calendar, which gives no dates. "
            "Save it with days or seconds on the standard calendar."
        )
    return None
