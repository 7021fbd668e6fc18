"""How to cut a series into periods. This module stays light, because `--help` imports it."""

from dataclasses import dataclass
from datetime import date

from rsclass.errors import OptionError
from rsclass.season import parse_every

DateLike = date | str


@dataclass(frozen=True, kw_only=True)
class SeriesOptions:
    """Each field is the command-line option of the same name. Dates are dates or ISO text."""

    start: DateLike | None = None  # by default the first date
    end: DateLike | None = None  # inclusive; by default the last date
    every: str | None = None  # 30d, 1m or all; by default the count of clear dates decides

    def __post_init__(self) -> None:
        first, last = self.first_day, self.last_day
        if first and last and last < first:
            raise OptionError(f"--end {last} is before --start {first}. Swap them.")
        if self.every not in (None, "all"):
            parse_every(str(self.every))

    @property
    def first_day(self) -> date | None:
        return as_date(self.start, "--start")

    @property
    def last_day(self) -> date | None:
        return as_date(self.end, "--end")


def as_date(value: DateLike | None, option: str) -> date | None:
    if value is None:
        return None
    try:
        day = date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise OptionError(f"{option} takes a date as in 2024-03-31, not '{value}'.") from None
    if not 1900 <= day.year <= 2200:
        raise OptionError(f"{option} {day} is not between 1900 and 2200. Check the year.")
    return date(day.year, day.month, day.day)
