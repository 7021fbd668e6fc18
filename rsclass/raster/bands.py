"""The bands that a list of files offers, and what each is called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ImageError, OptionError, listed
from rsclass.raster.band_names import band_number, find_band, is_ancillary, numbered_bands
from rsclass.raster.file import Raster
from rsclass.raster.grid import overlap

_PLACEHOLDER = re.compile(r"(?:band|layer)[ _]?0*(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Band:
    raster: Raster
    index: int  # in the file, from 1
    name: str | None
    nodata: float | None
    scale: float = 1.0
    offset: float = 0.0
    alpha: int | None = None  # the index of the file's alpha band
    spectral: bool = True  # used unless the user chooses bands
    source: str | None = None  # the words that set its file apart from the image's others

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.raster.dtypes[self.index - 1])

    def __str__(self) -> str:
        return self.name or f"band {self.index} of {PurePath(self.raster.path).name}"


def list_bands(rasters: Sequence[Raster]) -> list[Band]:
    """Every band of the files, in order, named by its description or else its file."""
    stems = [PurePath(raster.path).stem for raster in rasters]
    words = dict(zip(rasters, _differing_words(stems), strict=True))
    extra = {raster for raster in rasters if is_ancillary(words[raster])}
    bands = [replace(b, source=words[raster]) for raster in rasters for b in _bands_in(raster)]
    proper = [band for band in bands if band.raster not in extra]
    if len(proper) == len(rasters) - len(extra):
        described = [band.name for band in proper]
        from_files = _names_from_files([PurePath(band.raster.path).stem for band in proper])
        proper = [
            _named(band, name if name and described.count(name) == 1 else from_file)
            for band, name, from_file in zip(proper, described, from_files, strict=True)
        ]
    named = iter(proper)
    return [
        replace(band, name=words[band.raster], spectral=False)
        if band.raster in extra
        else next(named)
        for band in bands
    ]


def choose_bands(bands: Sequence[Band], choices: Sequence[str]) -> list[Band]:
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
        elif (found := find_band([band.name for band in bands], choice)) is not None:
            chosen.append(found)
        else:
            raise OptionError(f"'{choice}' does not name one band. The image has: {listed(bands)}.")
    if len(set(chosen)) < len(chosen):
        raise OptionError(f"The bands {listed(choices)} include one band twice.")
    return [bands[position] for position in chosen]


def _named(band: Band, name: str | None) -> Band:
    return replace(band, name=name, spectral=not is_ancillary(name))


def _bands_in(raster: Raster) -> list[Band]:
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
    columns = zip(names, raster.nodata, raster.scales, raster.offsets, strict=True)
    return [
        _named(Band(raster, index, None, nodata, scale, offset, alpha), name)
        for index, (name, nodata, scale, offset) in enumerate(columns, 1)
        if index != alpha
    ]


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
        for number, different in zip(numbers, _differing_words(stems), strict=True)
    ]


def _differing_words(stems: Sequence[str]) -> list[str | None]:
    if len(stems) < 2 or len(set(stems)) < len(stems):
        return [None] * len(stems)
    words = [re.split(r"[\W_]+", stem) for stem in stems]
    for end in (0, -1):
        while all(len(parts) > 1 and parts[end] == words[0][end] for parts in words):
            for parts in words:
                parts.pop(end)
    return ["_".join(parts) for parts in words]
