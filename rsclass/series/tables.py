"""Dates in tables: the periods that columns name, and the seasons that rows give."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from rsclass.dates import find_date, profiles
from rsclass.errors import LabelError
from rsclass.season import Season
from rsclass.tables import read_table

START_COLUMNS = "startdate", "datestart", "start", "from", "validfrom", "datefrom", "begin"
END_COLUMNS = "enddate", "dateend", "end", "to", "validto", "dateto"


def table_season(path: str, names: Sequence[str]) -> Season | None:
    """The season of a table whose columns all name periods."""
    found = profiles(names)
    if sum(map(len, found.values())) < len(names):
        return None
    periods = sorted({period for profile in found.values() for period in profile})
    if days := [period for period in periods if isinstance(period, date)]:
        return Season.starting_on(days)
    first, last = _span(path) or (date(2000, 1, 1), date(2000, 1, 1))
    step = (last - first) / (len(periods) - 1)
    if step < timedelta(2):
        days = [date(2000, 1, 1) + timedelta(number) for number in range(len(periods))]
        return Season(tuple(days), days[-1], dated=False)
    # Each period lies around its date, since the dates between the two ends are not known exactly.
    starts = [first, *(first + step * (number + 0.5) for number in range(len(periods) - 1))]
    return Season(tuple(starts), last + step / 2)


def date_column(
    columns: Mapping[str, Sequence[object]], names: Sequence[str], source: str
) -> list[date | None]:
    """The dates in the first column with one of `names` that holds any."""
    by_key = {re.sub(r"[\W_]", "", heading.lower()): heading for heading in columns}
    for heading in (by_key[name] for name in names if name in by_key):
        cells = [str(cell) for cell in columns[heading]]
        days = {cell: find_date(cell) for cell in set(cells)}
        if odd := [c for c in cells if not days[c] and re.match(r"\d+[-/.]\d+[-/.]\d+", c)]:
            raise LabelError(
                f"The column '{heading}' of {source} holds '{odd[0]}', which is no clear date. "
                "Write dates as 2024-03-31."
            )
        if any(days.values()):
            return [days[cell] for cell in cells]
    return []


def _span(path: str) -> tuple[date, date] | None:
    """The commonest dates of the first and the last period, in a table that has them."""
    table = read_table(path)
    columns = dict(zip(table.header, zip(*table.rows, strict=False), strict=False))
    starts, ends = (date_column(columns, names, path) for names in (START_COLUMNS, END_COLUMNS))
    spans = Counter((start, end) for start, end in zip(starts, ends, strict=False) if start and end)
    return spans.most_common(1)[0][0] if spans else None
