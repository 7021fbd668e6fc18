"""From the files that a user names to dated images, each with the masks of its own date."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import PurePath

from rsclass import limits
from rsclass.dates import find_date, split_date
from rsclass.errors import ImageError, listed
from rsclass.grid import Grid
from rsclass.raster.file import Raster, open_rasters
from rsclass.raster.masks import Mask, open_excludes, require_flags
from rsclass.raster.opening import Image, no_date_between, open_dates
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.series.dating import layer_dates, named_date
from rsclass.series.naming import Layers, dated_bands

log = logging.getLogger(__name__)

# A word that may name a band, such as ndvi, B8A or A07; not a tile or a satellite, as S2A does.
_BAND_WORD = re.compile(r"[a-z]*\d{0,2}|b\da")


class NoDatesError(ImageError):
    """None of the files has a date."""


@dataclass(frozen=True)
class Acquisition:
    moment: datetime
    image: Image

    @property
    def date(self) -> date:
        return self.moment.date()

    def __str__(self) -> str:
        return f"{self.date} ({self.image.bands[0].raster.path})"


@dataclass(frozen=True)
class Acquisitions:
    images: list[Acquisition]  # in order of time
    undated: list[str]  # the files that had no date
    options: ImageOptions  # with only the masks that apply to every date


def find_acquisitions(
    paths: ImagePaths, options: ImageOptions, start: date | None = None, end: date | None = None
) -> Acquisitions:
    """The images from `start` through `end`, in any of the layouts that a series may have."""

    def wanted(moment: datetime) -> bool:
        return (start or date.min) <= moment.date() <= (end or date.max)

    unmasked = replace(_without_flags(options), mask=None, exclude=None, bounds=None)
    products, plain = open_dates(paths, unmasked, start, end)
    found = [Acquisition(_midnight(image), image) for image in products]
    by_moment: dict[datetime, list[Layers]] = defaultdict(list)
    rasters = open_rasters(list(dict.fromkeys(plain)), by_variable=True)
    undated = []
    for raster in rasters:
        layers = Layers.of(raster)
        bare = [index for index, moment in enumerate(layer_dates(raster), 1) if not moment]
        if bare:
            undated.append(f"{raster.path}, layer {listed(bare)}" if layers else raster.path)
        for moment, part in layers.items():
            by_moment[moment].append(part)
    for moment in filter(wanted, by_moment):
        for parts in _images(by_moment[moment]):
            found.append(Acquisition(moment, Image(dated_bands(parts, moment.date()), unmasked)))
    if undated and not (found or by_moment):
        raise NoDatesError(
            f"A series needs dates, and none was found for {listed(undated, 3)}. Put the date in "
            "each file's name or each band's description, as in 2024-03-31."
        )
    if not found:
        raise no_date_between(start, end, [moment.date() for moment in by_moment])
    if len(by_moment) == 1:
        _refuse_shared_date(found, rasters)
    limits.require_within(len(found), limits.ITEMS, "dated images", "Give --start and --end.")
    found.sort(key=lambda acquisition: acquisition.moment)
    found, general = _with_masks(found, options)
    return Acquisitions(found, undated, general)


def _refuse_shared_date(found: Sequence[Acquisition], rasters: Sequence[Raster]) -> None:
    """Files that all give one date, as of their export, would be mosaicked into one image."""
    first, *others = (each.image.bands[0].raster.grid for each in found)
    later = {find_date(split_date(PurePath(raster.path).name)[1]) for raster in rasters}
    if len(later - {None}) > 2 or sum(_coincide(first, other) for other in others) > 1:
        raise ImageError(
            f"All the files, such as {rasters[0].path}, seem to be of {found[0].date}. "
            "Put the day of acquisition first in each file's name."
        )


def _midnight(image: Image) -> datetime:
    if (day := image.bands[0].date) is None:
        raise ImageError(f"{image.bands[0].raster.path} has no date. Leave it out of the series.")
    return datetime(day.year, day.month, day.day)


def _images(parts: Sequence[Layers]) -> Iterator[list[Layers]]:
    """One moment's files, as images: files of one place are its bands, until a band comes again."""
    sites: list[list[Layers]] = []
    # Which scene lies on top must not depend on the order in which they were named.
    for part in sorted(parts, key=lambda part: part.raster.path):
        alike = (place for place in sites if _coincide(place[0].raster.grid, part.raster.grid))
        if (place := next(alike, None)) is None:
            sites.append(place := [])
        place.append(part)
    for place in sites:
        images: dict[int, list[Layers]] = defaultdict(list)
        seen: Counter[object] = Counter()
        for part in place:
            path = PurePath(part.raster.path)
            text = f"{split_date(path.parent.name)[1]} {split_date(path.name)[1]}".lower()
            words = tuple(filter(_BAND_WORD.fullmatch, re.split(r"[\W_]+", text)))
            key = words, tuple(band.name for band in part.bands), part.raster.grid.width
            images[seen[key]].append(part)
            seen[key] += 1
        yield from (sorted(image, key=parts.index) for image in images.values())


def _coincide(first: Grid, second: Grid) -> bool:
    return first == second or min(_share(first, second), _share(second, first)) > 0.9


def _share(grid: Grid, of: Grid) -> float:
    window = grid.footprint_on(of)
    return window.height * window.width / (of.height * of.width) if window else 0.0


def _with_masks(
    found: list[Acquisition], options: ImageOptions
) -> tuple[list[Acquisition], ImageOptions]:
    """Each image with the --exclude files of its day, and the options with those of no day."""
    by_day: dict[date, list[_DatedMask]] = defaultdict(list)
    general = []
    for path in options.excludes:
        masks = _dated_masks(path)
        general += [] if masks else [path]
        for mask in masks:
            by_day[mask.moment.date()].append(mask)
    days = {acquisition.date for acquisition in found}
    if by_day and not days & by_day.keys():
        example = next(iter(by_day.values()))[0]
        raise ImageError(
            f"No --exclude file with a date has that of an image: {example.path} is of "
            f"{example.moment.date()}. Give these dates' masks, or take the date out of the name "
            "of a mask that is meant for them all."
        )
    if by_day and (bare := sorted(days - by_day.keys())):
        log.warning(
            f"No --exclude file has these dates, so any clouds stay in: {listed(bare)}. "
            "Add their masks."
        )
    masked = []
    for acquisition in found:
        image = acquisition.image
        of_day = _own_masks(acquisition, by_day.get(acquisition.date, []), options)
        masked.append(replace(acquisition, image=replace(image, masks=(*image.masks, *of_day))))
    require_flags([mask for acquisition in masked for mask in acquisition.image.masks])
    # Values and bits describe the dates' masks, if there are any.
    rest = _without_flags(options) if by_day else options
    return masked, replace(rest, exclude=general or None)


@dataclass(frozen=True)
class _DatedMask:
    moment: datetime
    path: str
    grid: Grid | None = None  # None for polygons
    index: int | None = None  # in a file with a layer for each date


def _dated_masks(path: str) -> list[_DatedMask]:
    try:
        raster = Raster(path)
    except ImageError:
        moment = named_date(path)
        return [_DatedMask(moment, path)] if moment else []
    moments = layer_dates(raster)
    if len(set(moments)) == 1:
        return [_DatedMask(moments[0], path, raster.grid)] if moments[0] else []
    return [
        _DatedMask(moment, path, raster.grid, part.flags.index)
        for moment, part in Layers.of(raster).items()
    ]


def _own_masks(
    acquisition: Acquisition, masks: list[_DatedMask], options: ImageOptions
) -> list[Mask]:
    """A day may have several passes and tiles, each with its mask. A mask of none is for all."""
    grid = acquisition.image.bands[0].raster.grid
    timed = [mask for mask in masks if mask.moment != datetime.fromordinal(mask.moment.toordinal())]
    if any(mask.moment == acquisition.moment for mask in timed):
        masks = [mask for mask in masks if mask.moment == acquisition.moment or mask not in timed]
    rasters = [mask for mask in masks if mask.grid]
    if fitting := [mask for mask in rasters if mask.grid and _coincide(mask.grid, grid)]:
        masks = [mask for mask in masks if mask in fitting or mask not in rasters]
    indexes = {mask.index for mask in masks}
    return [
        opened
        for index in indexes
        for opened in open_excludes(
            [mask.path for mask in masks if mask.index == index],
            replace(options, exclude_band=index or options.exclude_band),
            grid,
        )
    ]


def _without_flags(options: ImageOptions) -> ImageOptions:
    return replace(
        options, exclude_band=None, exclude_values=(), exclude_bits=(), exclude_preset=None
    )
