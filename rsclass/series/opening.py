"""Dated images, brought to one grid and one list of bands."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from itertools import groupby

from rsclass import limits
from rsclass.dates import period_name
from rsclass.errors import ImageError, listed
from rsclass.grid import Grid
from rsclass.model.matching import describe_bands, match_bands
from rsclass.model.model import ModelBand
from rsclass.raster.bands import StoredBand
from rsclass.raster.file import Raster
from rsclass.raster.masks import open_masks
from rsclass.raster.mosaic import common_grid
from rsclass.raster.opening import cropped
from rsclass.raster.options import ImageOptions
from rsclass.raster.scene import Scene
from rsclass.season import Season
from rsclass.series.acquisitions import Acquisition, Acquisitions
from rsclass.series.layered import LayeredRaster
from rsclass.series.naming import placeholder
from rsclass.series.source import Observation, PeriodBand, Series

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DateBands:
    """The bands that every date must have."""

    bands: tuple[ModelBand, ...]
    offered: int  # how many a date had to choose from


@dataclass(frozen=True)
class Cube:
    """All the dates, before they are cut into periods."""

    observations: tuple[Observation, ...]
    date_bands: DateBands
    frame: Scene  # a typical date's bands, on the common grid, with the masks that have no date
    options: ImageOptions
    undated: tuple[str, ...]

    @property
    def dates(self) -> list[date]:
        return [day.date for day in self.observations]

    def series(self, season: Season, statistics: Sequence[str] = ("median",)) -> Series:
        measures = [name for name in statistics if name != "count"]
        bands = []
        wanted = [band for band in self.date_bands.bands if band.used]
        for statistic in measures:
            suffix = f"_{statistic}" if len(measures) > 1 else ""
            for band, known in zip(self.frame.bands, wanted, strict=True):
                bands.append(
                    replace(band, name=(band.name or placeholder(known.position)) + suffix)
                )
        bands += [StoredBand("count", *self.frame.bands[0].place)] if "count" in statistics else []
        remedy = "Choose longer periods with --every, or fewer bands with -b."
        limits.require_within(
            len(season) * len(bands), limits.BANDS, "bands in all periods", remedy
        )
        layers = ((start, band) for start in season.starts for band in bands)
        return Series(
            tuple(_period_band(band, start, layer) for layer, (start, band) in enumerate(layers)),
            self.frame.grid,
            self.frame.extent,
            self.frame.masks,
            self.frame.image_files,
            self.frame.units_given,
            self.frame.units_trusted,
            season=season,
            observations=tuple(
                d for d in self.observations if season.period_of(d.date) is not None
            ),
            statistics=tuple(measures),
            counted="count" in statistics,
        )


def open_cube(found: Acquisitions, wanted: DateBands | None = None) -> Cube:
    """`wanted` are a model's bands. By default they are the chosen ones of a typical date."""
    usual = Counter(len(each.image.bands) for each in found.images).most_common(1)[0][0]
    typical = next(each for each in found.images if len(each.image.bands) == usual)
    if wanted is None:
        wanted = DateBands(describe_bands(typical.image, typical.image.uninspected().bands), usual)
    else:
        match_bands(wanted.bands, wanted.offered, typical.image)
    scenes = [_scene(each, wanted, typical) for each in found.images]
    extent = _common_grid(scenes)
    grid = cropped(extent, found.options.bounds) if found.options.bounds else extent
    remedy = "Check that the dates are of one place, or work on a part of it, with --bounds."
    limits.require_within(grid.height * grid.width, limits.PIXELS, "pixels to read", remedy)
    files = dict.fromkeys(path for scene in scenes for path in scene.files)
    frame = replace(
        scenes[found.images.index(typical)],
        grid=grid,
        extent=extent,
        masks=tuple(open_masks(found.options, extent)),
        image_files=(*files, *found.undated),
    )
    layered, observations = _layered(scenes), []
    for day, pairs in groupby(zip(found.images, scenes, strict=True), lambda pair: pair[0].date):
        opened = [scene for _, scene in pairs]
        units = tuple(tuple((b.scale, b.offset) for b in scene.bands) for scene in opened)
        stored = tuple(_stored(scene, frame, layered) for scene in opened)
        observations.append(Observation(day, stored, units))
    if found.undated:
        log.warning(
            f"Left out of the series, for lack of a date: {listed(found.undated)}. "
            "To use a file, put its date in its name, as in 2024-03-31."
        )
    return Cube(tuple(observations), wanted, frame, found.options, tuple(found.undated))


def _scene(acquisition: Acquisition, wanted: DateBands, typical: Acquisition) -> Scene:
    image = acquisition.image
    try:
        bands = match_bands(wanted.bands, wanted.offered, image)
    except ImageError as error:
        raise ImageError(
            f"Every date needs the same bands, but {acquisition} has {listed(image.bands)}, and "
            f"{typical} has {listed(typical.image.bands)}. Give that date's missing files, "
            "or leave it out."
        ) from error
    return image.uninspected(bands)


def _layered(scenes: Sequence[Scene]) -> dict[Raster, Raster]:
    """A stand-in for each file that serves several dates."""
    bands: dict[Raster, list[StoredBand]] = defaultdict(list)
    for band in (band for scene in scenes for band in scene.bands):
        bands[band.raster].append(band)
    return {
        raster: LayeredRaster(raster, {band.index for band in of_raster})
        for raster, of_raster in bands.items()
        if len({band.date for band in of_raster}) > 1
    }


def _stored(scene: Scene, frame: Scene, layered: dict[Raster, Raster]) -> Scene:
    bands = tuple(
        replace(band, raster=layered.get(band.raster, band.raster), scale=1.0, offset=0.0)
        for band in scene.bands
    )
    return replace(frame, bands=bands, masks=scene.masks, image_files=())


def _common_grid(scenes: Sequence[Scene]) -> Grid:
    """The finest of the scenes' grids in their commonest CRS, grown to hold them all."""
    grids = Counter(scene.grid for scene in scenes)
    grid = grids.most_common(1)[0][0]
    for other in grids:
        if not (grid.is_georeferenced and other.is_georeferenced) and other != grid:
            odd = next(scene for scene in scenes if scene.grid == other)
            raise ImageError(
                f"{odd} is on another grid than the other dates, and without georeferencing on "
                "all they cannot be aligned. Georeference it, or leave it out."
            )
        if other.pixel_size_on(grid) < 0.95:
            grid = other
    if moved := [scene for scene in scenes if grid.offset_on(scene.grid) is None]:
        log.info(f"Resampled to one grid by nearest neighbour: {listed(moved, 3)}.")
    return common_grid([grid, *grids])


def _period_band(band: StoredBand, start: date, layer: int) -> PeriodBand:
    identity = {field.name: getattr(band, field.name) for field in fields(StoredBand)}
    identity |= {"name": period_name(str(band), start), "date": start, "layer": layer}
    return PeriodBand(**identity)
