"""From a user's files and options to a series, with an account of what was understood."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.errors import ImageError
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.raster.patches import refuse_offset_taken_twice
from rsclass.season import Season
from rsclass.series.acquisitions import find_acquisitions
from rsclass.series.compositing import Compositor
from rsclass.series.opening import Cube, open_cube
from rsclass.series.options import SeriesOptions
from rsclass.series.order import find_reordered
from rsclass.series.periods import Clearness, as_observed, default_every
from rsclass.series.sampling import sample_cube
from rsclass.series.source import Series
from rsclass.series.steps import Step, find_step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SeriesContents:
    """A series, and what its dates were found to hold."""

    cube: Cube
    season: Season
    clearness: Clearness
    values: np.ndarray  # (dates, bands, pixels), as `clearness` has them
    step: Step | None

    def as_trained(self) -> "SeriesContents":
        """With the periods that a model of it will not have seen."""
        return replace(self, season=as_observed(self.season, self.clearness))

    def series(self) -> Series:
        """Of medians, with the sample that a model is held against."""
        series, valid = self.cube.series(self.season), self.clearness.valid
        _, bands, pixels = self.values.shape
        sample = np.empty((len(self.season), bands, pixels), np.float32)
        compositor = Compositor(sample, series.statistics, sample.dtype, [(1, 0)] * bands)
        periods = np.array([self.season.period_of(day) for day in self.cube.dates])
        for period in range(len(self.season)):
            compositor.add(self.values[periods == period], valid[periods == period])
        return replace(series, sample=sample.reshape(-1, pixels)[:, compositor.valid].astype(float))

    def to_json(self) -> dict[str, Any]:
        """Clear dates are counted on a sample of the pixels."""
        season, days = self.season, self.cube.observations
        shares, counts = self.clearness.valid.mean(axis=1), self.clearness.counts(season)
        return {
            "start": str(season.start),
            "end": str(season.end),
            "every": season.every,
            "dates": [
                {
                    "date": str(day.date),
                    "clear": round(float(share), 3),
                    "files": list(
                        dict.fromkeys(b.raster.path for s in day.scenes for b in s.bands)
                    ),
                }
                for day, share in zip(days, shares, strict=True)
                if season.period_of(day.date) is not None
            ],
            "periods": [
                {
                    "start": str(first),
                    "end": str(last),
                    "dates": sum(first <= day.date <= last for day in days),
                    "clear": round(float(count.mean()), 2),
                }
                for (first, last), count in zip(season.spans, counts, strict=True)
            ],
            "undated": list(self.cube.undated),
            "step": self.step and {"date": str(self.step.after), "description": str(self.step)},
        }

    def explain(self) -> None:
        found = self.to_json()
        dates, periods = [day["date"] for day in found["dates"]], found["periods"]
        length = "" if found["every"] in (None, "all") else f" of {found['every']}"
        log.info(
            f"Season {self.season}: {len(dates)} dates from {dates[0]} to {dates[-1]}, in "
            f"{len(periods)} period{'s' if periods[1:] else ''}{length}. Clear dates a pixel, "
            f"period by period: {', '.join(format(period['clear'], '.1f') for period in periods)}."
        )


def read_series(paths: ImagePaths, reading: ImageOptions, options: SeriesOptions) -> SeriesContents:
    found = find_acquisitions(paths, reading, options.first_day, options.last_day)
    return contents_of(open_cube(found), options)


def contents_of(cube: Cube, season: Season | SeriesOptions) -> SeriesContents:
    """Sample the dates, refuse a step in their units, and settle what `season` leaves open."""
    cube, values, clearness = sample_cube(cube)
    for day, of_day, valid in zip(cube.observations, values, clearness.valid, strict=True):
        units = zip(day.scenes[0].bands, day.units[0], strict=True)
        bands = tuple(replace(band, scale=scale, offset=offset) for band, (scale, offset) in units)
        refuse_offset_taken_twice(replace(day.scenes[0], bands=bands, sample=of_day[:, valid]))
    is_light = all(band.measures_light for band in cube.frame.bands)
    step = find_step(cube.dates, values, clearness.valid, is_light=is_light)
    if step and not cube.options.trust_units:
        remedy = _remedy_for_step(cube, values, clearness.valid, is_light)
        raise ImageError(f"{step} {remedy} If the change is real, pass --trust-units.")
    _require_one_order(cube, values, clearness.valid)
    if isinstance(options := season, SeriesOptions):
        start, end = options.first_day or cube.dates[0], options.last_day or cube.dates[-1]
        every = options.every or default_every(clearness, Season.regular(start, end, "all"))
        season = Season.regular(start, end, every)
    assert isinstance(season, Season)
    return SeriesContents(cube, season, clearness, values, step)


def _remedy_for_step(cube: Cube, values: np.ndarray, valid: np.ndarray, is_light: bool) -> str:
    units = np.array([day.units[0] for day in cube.observations])
    scales, offsets = units[..., :1], units[..., 1:]
    is_declared = offsets.any() and not np.ptp(scales)
    if is_declared and not find_step(cube.dates, values - offsets, valid, is_light=is_light):
        return f"The dates agree without their metadata's offset: pass --scale {scales.max():g}."
    if cube.frame.bands[0].raster.is_remote:
        return "Keep the dates before or after it, with --end or --start."
    return "Declare each file's scale and offset (gdal_edit -scale -offset)."


def _require_one_order(cube: Cube, values: np.ndarray, valid: np.ndarray) -> None:
    bands = [band for day in cube.observations for scene in day.scenes for band in scene.bands]
    if cube.options.by_position or all(band.name or band.centre for band in bands):
        return
    if day := find_reordered(cube.dates, values, valid):
        raise ImageError(
            f"The bands of {cube.observations[cube.dates.index(day)].scenes[0]} seem to be in "
            f"another order than on the dates before {day}. Export every date in one order. "
            "If the order is right, pass --by-position."
        )
