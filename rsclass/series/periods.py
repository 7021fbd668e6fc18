"""Which periods a series is cut into, and whether its clear dates cover them."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from rsclass.errors import ImageError, listed
from rsclass.season import Season

log = logging.getLogger(__name__)

_SHORTEST_DAYS = 10
_MISSED = 0.05  # the chance that clouds leave a pixel with no date in a period of another year
_FILLED = 0.9  # the share of this season's periods in which a pixel has a date
_SEEN = 0.05  # a period that is clear at fewer of the pixels is lacking
_MOST_LACKING = 1 / 3  # of the season's days


@dataclass(frozen=True)
class Clearness:
    """Which of some pixels are valid on each date."""

    dates: Sequence[date]
    valid: np.ndarray  # (dates, pixels); each pixel is valid on some date

    def counts(self, season: Season) -> np.ndarray:
        """The clear dates of each period and pixel."""
        counts = np.zeros((len(season), self.valid.shape[1]), np.int32)
        for day, valid in zip(self.dates, self.valid, strict=True):
            if (period := season.period_of(day)) is not None:
                counts[period] += valid
        return counts

    def lacking(self, season: Season) -> tuple[int, ...]:
        seen = np.count_nonzero(self.counts(season), axis=1)
        return tuple(np.flatnonzero(seen <= _SEEN * seen.max()).tolist())


def default_every(clearness: Clearness, whole: Season) -> str:
    """The shortest period that has clear dates this year, and is likely to in another.

    A model learns the weather of a period that rests on one date, and fails when it changes.
    """
    inside = [whole.period_of(day) is not None for day in clearness.dates]
    clear = clearness.valid[inside].mean() if any(inside) else 0.0
    if not clear:
        return "all"
    dates_needed = max(math.log(_MISSED) / math.log(max(1 - clear, _MISSED)), 1)
    most = min(int(sum(inside) / dates_needed), whole.days // _SHORTEST_DAYS)
    # No length fills a long gap, such as a monsoon, and a few long periods would lose the season.
    filled = {}
    for periods in range(most, max(most // 2, 1), -1):
        every = f"{math.ceil(whole.days / periods)}d"
        filled[every] = (clearness.counts(Season.regular(whole.start, whole.end, every)) > 0).mean()
        if filled[every] >= _FILLED:
            break
    return max(filled, key=filled.__getitem__, default="all")


def as_observed(season: Season, clearness: Clearness) -> Season:
    """The season with the periods that it lacks, unless too many of them lie at its ends."""
    lacking = clearness.lacking(season)
    seen = [period for period in range(len(season)) if period not in lacking]
    outer = [period for period in lacking if not seen or not seen[0] < period < seen[-1]]
    _require_enough(season, outer, "Give those dates, or narrow --start and --end.")
    return replace(season, lacking=lacking)


def require_coverage(season: Season, clearness: Clearness) -> None:
    """Refuse a series that lacks too many of the periods that the model was trained on."""
    lacking = [period for period in clearness.lacking(season) if period not in season.lacking]
    _require_enough(season, lacking, "Give those dates, or train on a season that these cover.")
    if lacking:
        log.warning(
            f"No clear date in {_spans(season, lacking)}: filled from the periods around. "
            "Add any images of those days."
        )


def observed_days(season: Season) -> tuple[date, date]:
    """Training repeated its first and last clear periods out to the ends, so others must too."""
    seen = [span for period, span in enumerate(season.spans) if period not in season.lacking]
    return seen[0][0], seen[-1][1]


def season_among(trained: Season, dates: Sequence[date], start: date | None) -> Season:
    """A model's season from `start` or, without one, in the one year that `dates` cover."""
    if not trained.dated:
        return _date_by_date(len(trained), dates, start)
    if start:
        return trained.moved_to(start)
    years = range(dates[0].year - trained.days // 365 - 1, dates[-1].year + 1)
    seasons = [anniversary(trained, year, dates) for year in years]
    missed = [_share(season, _without_dates(season, dates)) for season in seasons]
    covered = [season for season, gap in zip(seasons, missed, strict=True) if gap < _MOST_LACKING]
    if len(covered) > 1:
        raise ImageError(
            f"The dates cover the model's season {len(covered)} times. Choose one with --start: "
            f"{listed(season.start for season in covered)}."
        )
    return seasons[missed.index(min(missed))]


def anniversary(trained: Season, year: int, dates: Sequence[date]) -> Season:
    """MODIS counts days of the year, so its composites come a day earlier in a leap year."""
    season = trained.in_year(year)
    eve = season.start - timedelta(1)
    is_same_day = eve.timetuple().tm_yday == trained.start.timetuple().tm_yday
    return trained.moved_to(eve) if is_same_day and eve in dates else season


def _date_by_date(periods: int, dates: Sequence[date], start: date | None) -> Season:
    later = [day for day in dates if day >= (start or day)]
    if len(later) < periods or (len(later) > periods and not start):
        raise ImageError(
            f"The model was trained on a table of {periods} periods with no dates, so it takes a "
            f"date for each, and the series has {len(later)}. Give those {periods} dates."
        )
    return Season(tuple(later[:periods]), later[periods - 1])


def _without_dates(season: Season, dates: Sequence[date]) -> list[int]:
    return sorted(set(range(len(season))) - set(map(season.period_of, dates)) - {*season.lacking})


def _share(season: Season, periods: Sequence[int]) -> float:
    """Of the days in the periods that training saw."""
    days = [(last - first).days + 1 for first, last in season.spans]
    return sum(days[p] for p in periods) / (sum(days) - sum(days[p] for p in season.lacking))


def _require_enough(season: Season, lacking: Sequence[int], remedy: str) -> None:
    if _share(season, lacking) >= _MOST_LACKING:
        raise ImageError(
            f"The series covers too little of the season {season}: it has no clear date in "
            f"{len(lacking)} of the {len(season)} periods, {_spans(season, lacking)}. {remedy}"
        )


def _spans(season: Season, periods: Sequence[int]) -> str:
    spans = season.spans
    return listed(f"{spans[period][0]} to {spans[period][1]}" for period in periods)
