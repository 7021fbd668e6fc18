"""Pair like with like: by wavelength, then colour, and by number only within one sensor."""

from collections import Counter
from collections.abc import Sequence

from rsclass.bands.band import Band, are_akin

# The same colour on Landsat, Sentinel-2 and MODIS lies within this share of its wavelength.
_REACH = 0.05


def pair_bands(wanted: Sequence[Band], offered: Sequence[Band]) -> list[int | None]:
    """The position among `offered` of each wanted band, or None where no one band is it."""
    by_name: dict[str, list[int]] = {}
    for at, band in enumerate(offered):
        by_name.setdefault((band.name or "").casefold(), []).append(at)

    def best(band: Band, reach: float) -> int | None:
        if not (band.name or band.colour or band.wavelength):
            return None
        namesakes = by_name.get(band.name.casefold(), []) if band.name else []
        found = [at for at in namesakes if same_band(band, offered[at], reach)]
        found = found or [at for at, other in enumerate(offered) if same_band(band, other, reach)]
        gaps = [_gap(band, offered[at]) for at in found]
        return found[gaps.index(min(gaps))] if gaps and gaps.count(min(gaps)) == 1 else None

    pairs = [best(band, reach) for band, reach in zip(wanted, reaches(wanted), strict=True)]
    claims = Counter(pairs)
    return [at if claims[at] == 1 else None for at in pairs]


def find_band(bands: Sequence[Band], name: str) -> int | None:
    """The position of the one band that a user means by `name`. A colour tag is too weak."""
    return pair_bands([Band(name)], [b if b.name or b.centre else Band(None) for b in bands])[0]


def same_band(first: Band, second: Band, reach: float = _REACH) -> bool | None:
    """None where too little is known of either to tell."""
    if not ((first.name and second.name) or (first.centre and second.centre)):
        if first.colour and first.colour == second.colour:
            return True
        # GDAL tags any three bytes red, green and blue, so a tag never contradicts a name.
        return False if first.colour and second.colour and not (first.name or second.name) else None
    suffixes_differ = first.suffix and second.suffix and first.suffix != second.suffix
    if first.measure != second.measure or suffixes_differ:
        return False
    if first.colour and second.colour and not are_akin(first.colour, second.colour):
        return False
    are_numbered = first.number and second.number
    if are_numbered and first.sensor and first.sensor == second.sensor:
        return first.number == second.number
    if (
        first.colour
        and first.colour == second.colour
        and not (first.wavelength and second.wavelength)
    ):
        return True
    if first.centre and second.centre:
        return abs(first.centre - second.centre) <= reach * first.centre
    if are_numbered:
        return first.number == second.number
    return str(first).casefold() == str(second).casefold()


def reaches(bands: Sequence[Band]) -> list[float]:
    """How far each band's wavelength may move: never halfway to a neighbour's."""
    centres = sorted({band.centre for band in bands if band.centre})
    around = zip([0.0, *centres], centres, [*centres[1:], 1e30], strict=False)
    room = {
        centre: min(centre - below, above - centre) / (2 * centre)
        for below, centre, above in around
    }
    return [min(room.get(band.centre or 0, _REACH), _REACH) for band in bands]


def _gap(first: Band, second: Band) -> tuple[bool, float]:
    apart = abs(first.centre - second.centre) if first.centre and second.centre else 0.0
    return first.suffix != second.suffix, apart
