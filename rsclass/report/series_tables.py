"""What the terminal shows of a series."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from rich.console import RenderableType

from rsclass.errors import listed
from rsclass.report.tables import facts, figure, table


def describe_periods(series: Mapping[str, Any]) -> Iterator[RenderableType]:
    """From `SeriesContents.to_json()`."""
    dates = [day["date"] for day in series["dates"]]
    yield facts(
        [
            ("Season", f"{series['start']} to {series['end']}"),
            ("Every", series["every"]),
            ("Dates", f"{len(dates)}, from {dates[0]} to {dates[-1]}"),
            ("Units", series["step"] and series["step"]["description"]),
            ("No date", listed(series["undated"])),
        ]
    )
    rows = [
        [period["start"], period["end"], str(period["dates"]), figure(period["clear"], ".1f")]
        for period in series["periods"]
    ]
    yield table(["Period", "Through", "Dates", "Clear dates a pixel"], rows, text_columns=2)


def date_table(series: Mapping[str, Any]) -> RenderableType:
    rows = [
        [
            day["date"],
            listed((PurePath(f).name for f in day["files"]), 2),
            figure(day["clear"], ".0%"),
        ]
        for day in series["dates"]
    ]
    return table(["Date", "Files", "Clear"], rows, text_columns=2)
