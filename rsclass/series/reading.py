"""From a user's files and options to a series, with an account of what was understood."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.season import Season
from rsclass.series.acquisitions import find_acquisitions
from rsclass.series.opening import Cube, open_cube
from rsclass.series.options import SeriesOptions
from rsclass.series.periods import Clearness, as_observed, default_every
from rsclass.series.sampling import sample_cube
from rsclass.series.source import Series

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SeriesContents:
    """A series, and what its dates were found to hold."""

    cube: Cube
    season: Season
    clearness: Clearness

    def as_trained(self) -> "SeriesContents":
        """With the periods that a model of it will not have seen."""
        return replace(self, season=as_observed(self.season, self.clearness))

    def series(self, statistics: Sequence[str] = ("median",)) -> Series:
        return self.cube.series(self.season, statistics)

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
    cube, _, clearness = sample_cube(cube)
    if isinstance(options := season, SeriesOptions):
        start, end = options.first_day or cube.dates[0], options.last_day or cube.dates[-1]
        every = options.every or default_every(clearness, Season.regular(start, end, "all"))
        season = Season.regular(start, end, every)
    assert isinstance(season, Season)
    return SeriesContents(cube, season, clearness)
