"""What the layers of one date are called, once the date is taken out of their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import PurePath

from rsclass.bands.band import with_sensor
from rsclass.bands.names import band_colour, band_number, is_ancillary, is_quality
from rsclass.dates import split_date
from rsclass.raster.bands import StoredBand, differing_words, list_bands
from rsclass.raster.file import Raster
from rsclass.series.dating import layer_dates

_INDEX = re.compile(r"m?nd[a-z]{2}|nbr2?|[a-z]{1,4}vi2?|lai|fapar|vv|vh|hh|hv", re.IGNORECASE)


@dataclass(frozen=True)
class Layers:
    """The bands that one file holds of one moment."""

    raster: Raster
    bands: tuple[StoredBand, ...]

    @classmethod
    def of(cls, raster: Raster) -> dict[datetime, "Layers"]:
        moments = layer_dates(raster)
        groups: dict[datetime, list[StoredBand]] = defaultdict(list)
        for band in list_bands([raster]) if any(moments) else []:
            if moment := moments[band.index - 1]:
                groups[moment].append(band)
        return {moment: cls(raster, _undated(bands)) for moment, bands in groups.items()}

    @property
    def flags(self) -> StoredBand:
        return next((band for band in self.bands if is_quality(band.name)), self.bands[0])


def dated_bands(parts: Sequence[Layers], day: date) -> tuple[StoredBand, ...]:
    """The bands of one image. A file of one band names it, where its description does not."""
    stems = [split_date(PurePath(part.raster.path).stem)[1] for part in parts]
    folders = [split_date(PurePath(part.raster.path).parent.name)[1] for part in parts]
    apart = differing_words(stems if len(set(stems)) == len(stems) else folders)
    described = [band.name for part in parts for band in part.bands]
    bands = []
    for part, stem, words in zip(parts, stems, apart, strict=True):
        for band in part.bands:
            if len(part.bands) == 1 and not (band.name and described.count(band.name) == 1):
                name = band_number(stem) or words or _measured_in(stem)
                band = replace(band, name=name, colour=band.colour or band_colour(name or ""))
            extra = is_ancillary(words, may_be_picture=len(part.bands) > 1)
            bands.append(
                replace(band, date=day, source=words, spectral=band.spectral and not extra)
            )
    return tuple(with_sensor(bands))


def placeholder(position: int) -> str:
    """What a band with no name is called in the name of its periods."""
    return f"band{position + 1}"


def _measured_in(stem: str) -> str | None:
    """The index or colour in the name of a date's only file. Its other words name no band."""
    return next(filter(_INDEX.fullmatch, re.split(r"[\W_]+", stem)), band_colour(stem))


def _undated(bands: Sequence[StoredBand]) -> tuple[StoredBand, ...]:
    rests = [split_date(band.name or "")[1] for band in bands]
    if rests == [band.name or "" for band in bands]:
        variable = bands[0].raster.band_tags[0].get("netcdf_varname") if len(bands) == 1 else None
        return tuple(replace(band, name=band.name or variable) for band in bands)
    if any(split_date(rest)[0] or re.search(r"\d{5}", rest) for rest in rests):
        # Earth Engine starts each name with its scene's id.
        rests = [words or rest for words, rest in zip(differing_words(rests), rests, strict=True)]
    # R calls a layer X2020.01.01, and our own stacks only count bands that have no name.
    return tuple(
        replace(band, name=None, number=None)
        if rest in ("", "X") or re.fullmatch(r"band\d+", rest)
        else replace(band, name=rest)
        for band, rest in zip(bands, rests, strict=True)
    )
