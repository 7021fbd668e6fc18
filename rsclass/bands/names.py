"""What the name of a band or of its file says. Nothing else parses such names."""

import re

# "B04", "band 8a", "SR_B4" and "GewataB4", but not "S2B_2020" or "web2".
_NUMBER = re.compile(
    r"(?:(?<![A-Za-z0-9])b|(?<![A-Z0-9])B)(?i:(?:and)?[ _]?0*(\d{1,3}a?)(?![a-z0-9]))"
)
_NIR, _SWIR = r"(?:nir|near.?(?:infra.?red|ir))", r"(?:swir|short.?wave.?infra.?red)"
_SPELLINGS = {  # with STAC's common names
    "coastal": r"coastal(?:.?aerosol)?|ultra.?blue",
    "blue": "blue",
    "green": "green",
    "yellow": "yellow",
    "rededge1": r"red.?edge.?(?:1|071)",
    "rededge2": r"red.?edge.?(?:2|075)",
    "rededge3": r"red.?edge.?(?:3|078)",
    "narrow nir": rf"narrow.?{_NIR}|{_NIR}.?(?:narrow|08)|red.?edge.?4",
    "vapour": r"nir09|(?:water.?)?vapou?r",
    "rededge": r"red.?edge",
    "nir": _NIR,
    "red": r"(?<!infra.)red",
    "swir1": rf"{_SWIR}.?16?",
    "swir2": rf"{_SWIR}.?22?",
    "thermal": r"thermal(?:.?infra.?red)?|lwir(?:1[12])?",
    "pan": r"pan(?:chromatic)?",
    "cirrus": "cirrus",
}
_COLOUR = re.compile(rf"(?<![a-z])(?:({')|('.join(_SPELLINGS.values())}))(?![a-z])", re.IGNORECASE)
_WAVELENGTH = re.compile(
    r"(?:(\d+\.?\d*) ?[-\N{EN DASH}] ?)?(\d+\.?\d*)[ _]?"
    r"(n(?:m|anomet\w+)|[uµμ]m|micro\w+)(?![a-z])",
    re.IGNORECASE,
)
# Derived from a band, and so not the band itself. A mean or a median stands for it.
_MEASURE = re.compile(
    r"(?<![a-z])(min|max|sum|count|range|std|sd|var|p\d+|contrast|ent|asm|idm|corr|diss|homogeneity"
    r"|energy|texture|diff|slope|amplitude|phase)(?:dev|iance|ropy|imilarity|elation|imum)?(?![a-z])"
)
_FILLER = set("band sr toa boa refl reflectance surface mean median p50 clip clipped tif".split())
_QUALITY = re.compile(r"(?<![a-z])(c?fmask|scl|qa|qa\d+|bqa|quality)(?![a-z])", re.IGNORECASE)
_ANCILLARY = re.compile(
    r"(?<![a-z])(aot|wvp|msk|(cloud)?mask|(cld|snw)prb|udm2?|doy|reliability|thumb(nail)?|preview|browse"
    r"|[sv][az]a|sr_aerosol|atmos_opacity|st_(atran|cdist|[dtu]rad|emis|emsd))(?![a-z])",
    re.IGNORECASE,
)
_PICTURE = re.compile(r"(?<![a-z])(tci|pvi)(?![a-z])", re.IGNORECASE)


def band_number(name: str) -> str | None:
    found = _NUMBER.findall(name)
    return f"B{found[-1].upper()}" if found else None


def band_colour(name: str) -> str | None:
    found = _COLOUR.search(name)
    return list(_SPELLINGS)[found.lastindex - 1] if found and found.lastindex else None


def band_wavelength(name: str) -> float | None:
    """In micrometres, from "842 nm" or "0.77-0.90 um"."""
    if not (found := _WAVELENGTH.search(name)):
        return None
    centre = (float(found[1] or found[2]) + float(found[2])) / 2
    return (centre / 1000 if found[3][0] in "nN" else centre) or None


def band_measure(name: str) -> str | None:
    """The statistic or texture that was taken of a band, as in B11_contrast."""
    return next((m for m in _MEASURE.findall(name.lower()) if m not in _FILLER), None)


def band_suffix(name: str) -> frozenset[str]:
    """The words after a band's number or colour, but for dates, sizes and filler."""
    ends = [m.end() for pattern in (_NUMBER, _COLOUR, _WAVELENGTH) for m in pattern.finditer(name)]
    words = re.findall(r"(?<![a-z\d])[a-z]{3,}", name[max(ends, default=len(name)) :].lower())
    return frozenset(words) - _FILLER


def is_quality(name: str | None) -> bool:
    return bool(name and _QUALITY.search(name))


def is_ancillary(name: str | None, *, may_be_picture: bool = True) -> bool:
    """Whether a name is that of flags, a preview or another layer that is no measurement.

    TCI and PVI are Sentinel-2's colour pictures, but as single bands they are indices.
    """
    patterns = _QUALITY, _ANCILLARY, *([_PICTURE] if may_be_picture else [])
    return any(pattern.search(name or "") for pattern in patterns)


def numbered_bands(choice: str, count: int) -> range | None:
    """The positions that 3 or 2-5 means: empty unless all are among `count`; None for a name."""
    if not (span := re.fullmatch(r"([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?", choice.strip())):
        return None
    first, last = int(span[1]), int(span[2] or span[1])
    return range(first - 1, last) if first >= 1 and last <= count else range(0)
