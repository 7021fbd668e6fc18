"""What the name of a band means, and which names mean the same band."""

import re
from collections.abc import Sequence

# "B04", "band 8a", "SR_B4" and "GewataB4", but not "S2B_2020" or "web2".
_BAND_NUMBER = re.compile(
    r"(?:(?<![A-Za-z0-9])b|(?<![A-Z0-9])B)(?i:(?:and)?[ _]?0*(\d{1,3}a?)(?![a-z0-9]))"
)
_QUALITY = re.compile(r"(?<![a-z])(c?fmask|scl|qa|qa\d+|bqa|quality)(?![a-z])", re.IGNORECASE)
_ANCILLARY = re.compile(
    r"(?<![a-z])(tci|aot|wvp|pvi|msk|(cloud)?mask|(cld|snw)prb|udm2?|thumb(nail)?|preview|browse"
    r"|[sv][az]a|sr_aerosol|atmos_opacity|st_(atran|cdist|[dtu]rad|emis|emsd))(?![a-z])",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?<![a-z])(mean|median|min|max|sum|std|var|p\d+)(?:dev|iance)?(?![a-z])")
_COLOUR = re.compile(
    r"(?<![a-z])(coastal|blue|green|red.?edge(?:.?[1-4])?|red|narrow.?nir|nir|swir.?[12]|thermal"
    r"|pan|cirrus|vapour)(?![a-z])"
)


def numbered_bands(choice: str, count: int) -> range | None:
    """The positions that 3 or 2-5 means: empty unless all are among `count`; None for a name."""
    if not (span := re.fullmatch(r"([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?", choice.strip())):
        return None
    first, last = int(span[1]), int(span[2] or span[1])
    return range(first - 1, last) if first >= 1 and last <= count else range(0)


def find_band(names: Sequence[str | None], wanted: str) -> int | None:
    """The position of the one name that is `wanted`, or failing that means the same band."""
    return find_bands(names, [wanted])[0]


def find_bands(names: Sequence[str | None], wanted: Sequence[str | None]) -> list[int | None]:
    """`find_band` of each; a band with no name is not found."""
    named = [(position, name) for position, name in enumerate(names) if name]
    exact: dict[str, list[int]] = {}
    for position, name in named:
        exact.setdefault(name.casefold(), []).append(position)

    def candidates(own: str) -> list[int]:
        return exact.get(own.casefold()) or [at for at, name in named if same_band(name, own)]

    found = (candidates(own) if own else [] for own in wanted)
    return [positions[0] if len(positions) == 1 else None for positions in found]


def same_band(first: str, second: str) -> bool:
    """B04, "band 4" and "B4 red" are one band; "B4 nir", of another sensor, is not."""
    statistics = [_STATISTIC.search(name.lower()) for name in (first, second)]
    if statistics[0] and statistics[1] and statistics[0][1] != statistics[1][1]:
        return False
    clues = [(clue(first), clue(second)) for clue in (band_number, band_colour)]
    shared = [ours == theirs for ours, theirs in clues if ours and theirs]
    return all(shared) if shared else first.casefold() == second.casefold()


def band_number(name: str) -> str | None:
    found = _BAND_NUMBER.findall(name)
    return f"B{found[-1].upper()}" if found else None


def band_colour(name: str) -> str | None:
    found = _COLOUR.search(name.lower())
    return re.sub(r"[^a-z0-9]", "", found[1]) if found else None


def is_quality(name: str | None) -> bool:
    return bool(name and _QUALITY.search(name))


def is_ancillary(name: str | None) -> bool:
    """Whether a name is that of flags, a preview or another layer that is no measurement."""
    return is_quality(name) or bool(name and _ANCILLARY.search(name))
