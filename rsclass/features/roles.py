"""Which band is red, near infrared and so on."""

from collections.abc import Mapping, Sequence

from rsclass.bands import find_band
from rsclass.errors import OptionError, listed
from rsclass.raster.bands import StoredBand, choose_bands


def find_typed(wanted: str, offered: Sequence[StoredBand], used: Sequence[StoredBand]) -> int:
    """The position among `used` of a band that a user wrote as for -b."""
    chosen, in_use = choose_bands(offered, [wanted]), [band.place for band in used]
    if len(chosen) > 1 or chosen[0].place not in in_use:
        raise OptionError(
            f"--features needs band {wanted}, but those in use are {listed(used)}. Add it to -b."
        )
    return in_use.index(chosen[0].place)


def find_role(
    role: str, typed: Mapping[str, str], offered: Sequence[StoredBand], used: Sequence[StoredBand]
) -> int | None:
    """By the user's word, or else by the bands' colours and wavelengths."""
    return find_typed(typed[role], offered, used) if role in typed else find_band(used, role)
