"""The bands that a list of files offers, and what the files say of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.bands import Band, find_band
from rsclass.bands.band import with_sensor
from rsclass.bands.names import band_colour, band_number, is_ancillary, numbered_bands
from rsclass.bands.sensors import sensor_named_in
from rsclass.errors import ImageError, OptionError, listed
from rsclass.grid import overlap
from rsclass.raster.file import Raster

_PLACEHOLDER = re.compile(r"(?:band|layer)[ _]?0*(\d+)", re.IGNORECASE)
_COLOUR_TAGS = ("red", "green", "blue", "coastal", "yellow", "rededge", "nir", "pan")


@dataclass(frozen=True)
class StoredBand(Band):
    """A band of a file."""

    raster: Raster
    index: int  # in the file, from 1
    nodata: float | None = None
    alpha: int | None = None  # the index of the file's alpha band
    spectral: bool = True  # used unless the user chooses bands
    product: str | None = None  # what to call the image, where its files' names mean little

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.raster.dtypes[self.index - 1])

    @property
    def place(self) -> tuple[Raster, int]:
        """What stays the same when options change its units or nodata."""
        return self.raster, self.index

    def as_stored(self, value: float | None) -> float | None:
        """`value` as a pixel of this band would hold it, or None if none can."""
        if value is None or not abs(value) < limits.MAGNITUDE:
            return None
        if self.dtype.kind == "f":
            return float(self.dtype.type(value))
        kind = np.iinfo(self.dtype)
        return value if value % 1 == 0 and kind.min <= value <= kind.max else None

    def __str__(self) -> str:
        return self.name or f"band {self.index} of {PurePath(self.raster.path).name}"


def list_bands(rasters: Sequence[Raster]) -> list[StoredBand]:
    """Every band of the files, in order, named by its description or else its file."""
    words = dict(zip(rasters, differing_words([_stem(r) for r in rasters]), strict=True))
    extra = {r for r in rasters if is_ancillary(words[r], may_be_picture=r.count > 1)}
    bands = [replace(b, source=words[raster]) for raster in rasters for b in _bands_in(raster)]
    proper = [band for band in bands if band.raster not in extra]
    if len(proper) == len(rasters) - len(extra):
        described = [band.name for band in proper]
        from_files = _names_from_files([_stem(band.raster) for band in proper])
        proper = [
            _filed(band, name if name and described.count(name) == 1 else from_file)
            for band, name, from_file in zip(proper, described, from_files, strict=True)
        ]
    named = iter(with_sensor(proper))
    return [
        replace(band, name=words[band.raster], spectral=False)
        if band.raster in extra
        else next(named)
        for band in bands
    ]


def choose_bands(bands: Sequence[StoredBand], choices: Sequence[str]) -> list[StoredBand]:
    """The bands that a user listed: numbers from 1, ranges such as 2-5, or names."""
    chosen: list[int] = []
    for choice in choices:
        if (span := numbered_bands(choice, len(bands))) is not None:
            if not span:
                raise OptionError(
                    f"There is no band {choice}: the image has bands 1 to {len(bands)}. "
                    "A number is a position in the list that info shows."
                )
            chosen += span
        elif (found := find_band(bands, choice)) is not None:
            chosen.append(found)
        else:
            raise OptionError(f"'{choice}' does not name one band. The image has: {listed(bands)}.")
    if len(set(chosen)) < len(chosen):
        raise OptionError(f"The bands {listed(choices)} include one band twice. List each once.")
    return [bands[position] for position in chosen]


def _stem(raster: Raster) -> str:
    return PurePath(raster.path).stem


def _filed(band: StoredBand, name: str | None) -> StoredBand:
    """The only band of a file, whose name speaks for it where its description does not."""
    if not name:
        return band
    words, is_tagged = band.source or "", not (band.name or band.wavelength)
    return replace(
        band,
        name=name,
        number=band_number(name) or band_number(words),
        colour=band_colour(words) if is_tagged else band.colour or band_colour(words),
        spectral=band.spectral and not is_ancillary(name, may_be_picture=False),
    )


def _bands_in(raster: Raster) -> list[StoredBand]:
    if "RSCLASS_LEGEND" in raster.tags:
        raise ImageError(
            f"{raster.path} is a class map, not an image. Leave it out of the files given."
        )
    names = [(text or "").strip() or None for text in raster.descriptions]
    # "Band 1, Band 2, ..." only counts the bands; "Band 5, Band 7" names them.
    counted = {i: m for i, name in enumerate(names) if (m := _PLACEHOLDER.fullmatch(name or ""))}
    if all(int(match[1]) == position + 1 for position, match in counted.items()):
        names = [None if position in counted else name for position, name in enumerate(names)]
    alpha = raster.roles.index("alpha") + 1 if "alpha" in raster.roles else None
    if alpha and (raster.count == 1 or not _is_transparency(raster, alpha)):
        alpha = None
    sensor = sensor_named_in(PurePath(raster.path).name)
    bands = []
    for at, (name, role, tags) in enumerate(
        zip(names, raster.roles, raster.band_tags, strict=True)
    ):
        name = name or (tags.get("netcdf_varname") if raster.count == 1 else None)
        wavelength = _wavelength(tags)
        is_bad = tags.get("bbl", "1").strip() in ("0", "0.0")
        bands.append(
            StoredBand(
                name,
                raster,
                at + 1,
                raster.nodata[at],
                alpha,
                spectral=not (is_bad or is_ancillary(name, may_be_picture=False)),
                sensor=sensor_named_in(name or "") or sensor,
                colour=role if role in _COLOUR_TAGS and not (name or wavelength) else None,
                wavelength=wavelength,
                scale=raster.scales[at],
                offset=raster.offsets[at],
            )
        )
    return [band for band in bands if band.index != alpha]


def _wavelength(tags: dict[str, str]) -> float | None:
    """In micrometres. Few files state the unit rightly, and no band lies at 100 nm or 100 µm."""
    try:
        value = float(tags.get("wavelength") or tags["central_wavelength_um"])
    except (KeyError, ValueError):
        return None
    if tags.get("wavelength_units", "").lower() == "index" or not 0 < value < 1e5:
        return None
    return value / 1000 if value > 100 else value


def _is_transparency(raster: Raster, index: int) -> bool:
    """GDAL tags the fourth of four byte bands as alpha, even when it is near infrared."""
    grid = raster.grid
    shown = opaque = 0
    for step in range(25):
        patch = Window(step % 5 * grid.width // 5, step // 5 * grid.height // 5, 64, 64)
        values, _ = raster.read_band(grid, overlap(patch, grid.window), index)
        shown += int(np.count_nonzero(values))
        opaque += int(np.isin(values, (1, 255, 32767, 65535)).sum())
    return opaque >= 0.85 * shown


def _names_from_files(stems: Sequence[str]) -> list[str | None]:
    """The band part of each file's name: its band number, or else the words that differ."""
    numbers = [band_number(stem) for stem in stems]
    return [
        number if number and numbers.count(number) == 1 else different
        for number, different in zip(numbers, differing_words(stems), strict=True)
    ]


def differing_words(stems: Sequence[str]) -> list[str | None]:
    if len(stems) < 2 or len(set(stems)) < len(stems):
        return [None] * len(stems)
    words = [re.split(r"[\W_]+", stem) for stem in stems]
    for end in (0, -1):
        while all(len(parts) > 1 and parts[end] == words[0][end] for parts in words):
            for parts in words:
                parts.pop(end)
    return ["_".join(parts) for parts in words]
