"""The options that lay out a season."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from rsclass.cli.sections import section
from rsclass.series.options import SeriesOptions

SEASON = (
    click.option("--start", metavar="DATE", help="The first day.  [default: the first date]"),
    click.option("--end", metavar="DATE", help="The last day.  [default: the last date]"),
    click.option(
        "--every",
        metavar="30d|1m|all",
        help="The length of a period.  [default: the shortest that the clear dates support]",
    ),
)
_SWITCH = click.option("--series", is_flag=True, help="IMAGE is many dates of one place.")


def series_options(work: Callable[..., Any]) -> Callable[..., Any]:
    """Add --series and the season, and pass `series` as `SeriesOptions` or None."""

    @wraps(work)
    def run(series: bool, **given: Any) -> Any:
        season = {name: given.pop(name) for name in ("start", "end", "every")}
        if not series and any(season.values()):
            raise click.UsageError("--start, --end and --every need --series. Add it.")
        return work(**given, series=SeriesOptions(**season) if series else None)

    return section("A series of dates", (_SWITCH, *SEASON))(run)
