"""The sensors whose band numbers we know: each band's colour and central wavelength."""

import re
from collections.abc import Collection

# Micrometres. A colour alone stands for about this wavelength.
COLOURS = {
    "coastal": 0.443,
    "blue": 0.485,
    "green": 0.56,
    "yellow": 0.605,
    "red": 0.66,
    "rededge1": 0.705,
    "rededge": 0.725,
    "rededge2": 0.74,
    "rededge3": 0.783,
    "nir": 0.842,
    "narrow nir": 0.865,
    "vapour": 0.945,
    "cirrus": 1.375,
    "swir1": 1.62,
    "swir2": 2.2,
    "thermal": 11.2,
    "pan": 0.64,
}


def _table(text: str) -> dict[str, tuple[str, float]]:
    rows = (entry.split() for entry in text.split(","))
    return {f"B{number}": (" ".join(colour), float(centre)) for number, *colour, centre in rows}


SENSORS = {
    "Sentinel-2": _table(
        "1 coastal 0.443, 2 blue 0.492, 3 green 0.56, 4 red 0.665, 5 rededge1 0.704, "
        "6 rededge2 0.74, 7 rededge3 0.783, 8 nir 0.833, 8A narrow nir 0.865, 9 vapour 0.945, "
        "10 cirrus 1.374, 11 swir1 1.614, 12 swir2 2.202"
    ),
    "Landsat OLI": _table(
        "1 coastal 0.443, 2 blue 0.482, 3 green 0.561, 4 red 0.655, 5 nir 0.865, 6 swir1 1.609, "
        "7 swir2 2.201, 8 pan 0.59, 9 cirrus 1.373, 10 thermal 10.9, 11 thermal 12.0"
    ),
    "Landsat TM": _table(  # and ETM+
        "1 blue 0.485, 2 green 0.56, 3 red 0.66, 4 nir 0.835, 5 swir1 1.65, 6 thermal 11.45, "
        "7 swir2 2.22, 8 pan 0.71"
    ),
    "Landsat 1-3 MSS": _table(
        "4 green 0.55, 5 red 0.65, 6 rededge 0.75, 7 nir 0.95, 8 thermal 11.5"
    ),
    "Landsat 4-5 MSS": _table("1 green 0.55, 2 red 0.65, 3 rededge 0.75, 4 nir 0.95"),
    "MODIS": _table(
        "1 red 0.645, 2 nir 0.858, 3 blue 0.469, 4 green 0.555, 5 swir 1.24, 6 swir1 1.64, "
        "7 swir2 2.13"
    ),
}

_LANDSAT = r"(?i:landsat|lsat)[ _-]?0?"
_NAMED_IN = {
    "Sentinel-2": r"S2[A-D]?(?![A-Z\d])|(?i:sentinel)[ _-]?2|T\d\d[A-Z]{3}_\d{8}|HLS\.S30|MSIL[12]",
    "Landsat OLI": rf"L[CO]0?[89]|LT0[89]_|L[89](?![A-Z\d])|{_LANDSAT}[89](?!\d)|HLS\.L30|OLI\b",
    "Landsat TM": rf"L[TE]0?[457]|L[57](?![A-Z\d])|L[57]\d{{6}}|{_LANDSAT}[457](?!\d)|ETM\b",
    "Landsat 1-3 MSS": r"LM0?[1-3]",
    "Landsat 4-5 MSS": r"LM0?[45]",
    "MODIS": r"M[OYC]D(09|43)|sur_refl_b0",
}


def sensor_named_in(text: str) -> str | None:
    """The one sensor that a file's name mentions, however the file was renamed around it."""
    found = [s for s, words in _NAMED_IN.items() if re.search(rf"(?<![A-Z\d])(?:{words})", text)]
    return found[0] if len(found) == 1 else None


def sensor_numbered(numbers: Collection[str]) -> str | None:
    """The sensor that an image's band numbers leave no doubt of."""
    numbers = set(numbers)
    if numbers == {"B1", "B2", "B3", "B4", "B5", "B7"}:
        return "Landsat TM"
    skips_cirrus = "B12" in numbers and "B10" not in numbers
    is_msi = numbers <= SENSORS["Sentinel-2"].keys() and ("B8A" in numbers or skips_cirrus)
    return "Sentinel-2" if is_msi else None
