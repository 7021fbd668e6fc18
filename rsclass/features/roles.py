"""Which band is red, near infrared and so on."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from rsclass.errors import OptionError, listed
from rsclass.features.request import ROLES
from rsclass.raster.band_names import band_colour, band_number
from rsclass.raster.bands import Band, choose_bands

# The band numbers of ROLES.
_SENTINEL_2 = ("B3", "B4", "B8", "B11", "B12")
_LANDSAT_TM = ("B2", "B3", "B4", "B5", "B7")
_LANDSAT_OLI = ("B3", "B4", "B5", "B6", "B7")


def find_typed(wanted: str, offered: Sequence[Band], used: Sequence[Band]) -> int:
    """The position among `used` of a band that a user wrote as for -b."""
    chosen = choose_bands(offered, [wanted])
    if len(chosen) > 1 or (position := _position(chosen[0], used)) is None:
        raise OptionError(f"--features needs band {wanted}, but those in use are {listed(used)}.")
    return position


def find_role(
    role: str, typed: Mapping[str, str], offered: Sequence[Band], used: Sequence[Band]
) -> int | None:
    """By the user's word, by a colour in the band's name, or by the sensor's band numbers."""
    if role in typed:
        return find_typed(typed[role], offered, used)
    found = [i for i, band in enumerate(used) if band_colour(band.name or "") == role]
    if not found and (numbers := _sensor_numbers(offered)):
        wanted = numbers[ROLES.index(role)]
        found = [i for i, band in enumerate(used) if band_number(band.name or "") == wanted]
    return found[0] if len(found) == 1 else None


def _sensor_numbers(bands: Sequence[Band]) -> tuple[str, ...] | None:
    """None unless the file's name or the set of band numbers leaves no doubt."""
    name = PurePath(bands[0].raster.path).name
    numbers = {band_number(band.name or "") for band in bands} - {None}
    if re.match("L[CO]0?[89]", name):
        return _LANDSAT_OLI
    if re.match("L[TE]0?[457]", name) or numbers == {"B1", *_LANDSAT_TM}:
        return _LANDSAT_TM
    if len(numbers) <= 13 and ("B8A" in numbers or ("B12" in numbers and "B10" not in numbers)):
        return _SENTINEL_2
    return None


def _position(band: Band, among: Sequence[Band]) -> int | None:
    places = [(other.raster, other.index) for other in among]
    return places.index(place) if (place := (band.raster, band.index)) in places else None
