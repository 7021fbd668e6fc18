"""What a model keeps of a series, and the series that it asks for in another year."""

import re
from dataclasses import replace
from datetime import date

from rsclass.dates import profiles
from rsclass.errors import ImageError
from rsclass.model.inspection import Inspected, inspect_against, open_for
from rsclass.model.model import Model, ModelBand
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.series.acquisitions import NoDatesError, find_acquisitions
from rsclass.series.naming import placeholder
from rsclass.series.opening import DateBands, open_cube
from rsclass.series.periods import observed_days, require_coverage, season_among
from rsclass.series.reading import SeriesContents, contents_of


def describe_series(contents: SeriesContents) -> tuple[tuple[ModelBand, ...], int]:
    """A model's record of the bands, and their count, as if each period had all of a date's."""
    chosen, offered = contents.cube.date_bands.bands, contents.cube.date_bands.offered
    bands = []
    for band in contents.cube.series(contents.season).bands:
        period, at = divmod(band.layer, len(chosen))
        position = period * offered + chosen[at].position
        bands.append(ModelBand(**band.identity(date=None), position=position))
    return tuple(bands), len(contents.season) * offered


def open_series_for(
    model: Model, paths: ImagePaths, reading: ImageOptions, start: date | None
) -> Inspected:
    """The series of the model's bands in use, in the season from `start` or the only one there."""
    trained = model.season
    assert trained
    known = trained.moved_to(start) if start and trained.dated else None
    try:
        found = find_acquisitions(paths, reading, start, known.end if known else None)
    except NoDatesError as error:
        # Numbered periods need no dates, where the image has a band for each.
        if not re.search(r"_t\d+$", str(model.bands[0])):
            raise ImageError(f"The model was trained on a series. {error}") from error
        return open_for(model, paths, reading)
    season = season_among(trained, sorted({each.date for each in found.images}), start)
    first, last = observed_days(season)
    images = [each for each in found.images if first <= each.date <= last]
    wanted, layers = date_bands(model)
    contents = contents_of(open_cube(replace(found, images=images or found.images), wanted), season)
    require_coverage(season, contents.clearness)
    contents.explain()
    series = contents.series().take(layers)
    return Inspected(series, inspect_against(model, series))


def date_bands(model: Model) -> tuple[DateBands, list[int]]:
    """What each date must have, and where the bands in use lie in a series of those."""
    assert model.season
    found = profiles([band.name for band in model.bands], fewest=1)
    periods = sorted({period for profile in found.values() for period in profile})
    offered = max(model.image_band_count // len(model.season), len(found))
    firsts = [model.bands[min(profile.values())] for profile in found.values()]
    in_place = all(band.position < offered for band in firsts)
    bands, layer_of = [], {}
    needed = [
        name
        for name, profile in found.items()
        if any(model.bands[i].used for i in profile.values())
    ]
    for rank, (name, first) in enumerate(zip(found, firsts, strict=True)):
        position = first.position if in_place else rank
        band = replace(first, name=name, position=position, used=name in needed)
        bands.append(
            replace(band, name=None, number=None) if name == placeholder(position) else band
        )
        for period, at in found[name].items() if band.used else ():
            layer_of[at] = periods.index(period) * len(needed) + needed.index(name)
    layers = [layer_of[at] for at, band in enumerate(model.bands) if band.used]
    return DateBands(tuple(bands), offered), layers
