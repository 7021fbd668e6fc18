"""The time axis of a series: a season, cut into periods."""

import calendar
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import count, pairwise, takewhile
from typing import Any

from rsclass.errors import OptionError

_DAY = timedelta(1)


@dataclass(frozen=True)
class Season:
    starts: tuple[date, ...]  # of the periods
    end: date  # the last day of the last
    lacking: tuple[int, ...] = ()  # the periods in which training had no clear date
    dated: bool = True  # false for a table that only numbers its periods; its days are made up

    def __post_init__(self) -> None:
        days = [*self.starts, self.end + _DAY]
        if not self.starts or any(first >= second for first, second in pairwise(days)):
            raise ValueError("the season's periods are out of order")
        if not set(self.lacking) < set(range(len(self))):
            raise ValueError("the season lacks periods that it does not have, or all of them")

    @classmethod
    def regular(cls, start: date, end: date, every: str) -> "Season":
        """`every` is days as in 30d, months as in 1m, or all."""
        if end < start:
            raise OptionError(
                f"The season would end on {end}, before it starts on {start}. "
                "Give both --start and --end."
            )
        if every == "all":
            return cls((start,), end)
        size, unit = parse_every(every)
        steps = count(0, size)
        starts = (_add_months(start, n) if unit == "m" else start + n * _DAY for n in steps)
        return cls(tuple(takewhile(lambda day: day <= end, starts)), end)

    @classmethod
    def starting_on(cls, days: Sequence[date]) -> "Season":
        """Periods from each of two or more `days`. The last is as long as the one before."""
        before, last = days[-2:]
        months = _months_between(before, last) if before.day == last.day else 0
        after = _add_months(last, months) if months else last + (last - before)
        return cls(tuple(days), after - _DAY)

    def __len__(self) -> int:
        return len(self.starts)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"

    @property
    def start(self) -> date:
        return self.starts[0]

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    @property
    def spans(self) -> list[tuple[date, date]]:
        """Each period's first and last day."""
        ends = [*(start - _DAY for start in self.starts[1:]), self.end]
        return list(zip(self.starts, ends, strict=True))

    @property
    def every(self) -> str | None:
        """The periods' length as --every spells it, if they share one."""
        if len(self) == 1:
            return "all"
        first, second = self.starts[:2]
        lengths = f"{max(_months_between(first, second), 1)}m", f"{(second - first).days}d"
        fits = (n for n in lengths if Season.regular(first, self.end, n).starts == self.starts)
        return next(fits, None)

    def period_of(self, day: date) -> int | None:
        return bisect_right(self.starts, day) - 1 if self.start <= day <= self.end else None

    def moved_to(self, start: date) -> "Season":
        """The same periods from another day. Months stay months, whatever their lengths."""
        days = [*self.starts, self.end + _DAY]
        moved = [start + (day - self.start) for day in days]
        by_calendar = [_moved_by_months(day, self.start, start) for day in days]
        if (self.every or "").endswith("m"):
            moved[:-1] = by_calendar[:-1]
        # A whole year stays a whole year, with or without a leap day.
        moved[-1] = max(by_calendar[-1], moved[-2] + _DAY)
        return replace(self, starts=tuple(moved[:-1]), end=moved[-1] - _DAY)

    def in_year(self, year: int) -> "Season":
        return self.moved_to(_add_months(self.start, 12 * (year - self.start.year)))

    def to_json(self) -> dict[str, Any]:
        return {
            "start": self.start.isoformat() if self.dated else None,
            "days": self.days,
            "offsets": [(start - self.start).days for start in self.starts],
            "lacking": list(self.lacking),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Season":
        start = date.fromisoformat(stored["start"] or "2000-01-01")
        starts = tuple(start + offset * _DAY for offset in stored["offsets"])
        end = start + (stored["days"] - 1) * _DAY
        return cls(starts, end, tuple(stored["lacking"]), dated=stored["start"] is not None)


def parse_every(every: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,3})([dm])", every)):
        raise OptionError(f"--every takes days as in 30d, months as in 1m, or all; not '{every}'.")
    return int(match[1]), match[2]


def _months_between(first: date, second: date) -> int:
    return 12 * (second.year - first.year) + second.month - first.month


def _add_months(day: date, months: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _moved_by_months(day: date, old: date, new: date) -> date:
    """As many months and days after `new` as `day` is after `old`."""
    months = _months_between(old, day)
    return _add_months(new, months) + (day - _add_months(old, months))
