"""The bands that a list of files offers, and what each is called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ImageError, OptionError, listed
from rsclass.raster.file import Raster
from rsclass.raster.grid import overlap

# "B04", "band 8a", "SR_B4" and "GewataB4", but not "S2B_2020" or "web2".
_BAND_NUMBER = re.compile(
    r"(?:(?<![A-Za-z0-9])b|(?<![A-Z0-9])B)(?i:(?:and)?[ _]?0*(\d{1,3}a?)(?![a-z0-9]))"
)
_PLACEHOLDER = re.compile(r"(?:band|layer)[ _]?0*(\d+)", re.IGNORECASE)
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
