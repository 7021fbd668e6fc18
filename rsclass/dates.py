"""Dates in the names of files and bands, and the names of a series' bands."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

_YEAR = r"(?P<year>19[7-9]\d|20\d\d)"
_MONTH, _DAY, _ORDINAL = r"(?P<month>\d\d)", r"(?P<day>\d\d)", r"(?P<ordinal>[0-3]\d\d)"
_TIME = r"(?:T?(?P<time>\d{6})Z?|[T ](?P<clock>\d\d:\d\d:\d\d)[\d.]*Z?)?"
# The surer forms first. None ends in a pixel size, as cover_2021_250m does.
_FORMS = tuple(
    re.compile(rf"(?<!\d){form}(?!\d|k?m(?![a-z]))")
    for form in (
        rf"{_YEAR}(?P<mark>[-_./]?){_MONTH}(?P=mark){_DAY}{_TIME}",
        rf"{_YEAR}[-_.]?{_ORDINAL}{_TIME}",  # MODIS and HLS
        rf"L[COTEM]\d{{7}}{_YEAR}{_ORDINAL}",  # a Landsat scene id
        rf"{_YEAR}[-_.]{_MONTH}(?![-_.]\d{{2}}(?!\d))",  # a monthly mosaic
    )
)
_PERIOD = re.compile(r"(?P<band>.+)_(?:t(?P<number>\d{1,4})|(?P<date>\d{4}-\d\d-\d\d))")

Period = date | int


def find_date(text: str | None) -> date | None:
    """The first date in a name or a tag. In products' names that is the day of acquisition."""
    moment, _ = split_date(text or "")
    return moment.date() if moment else None


def split_date(text: str) -> tuple[datetime | None, str]:
    """The first date and time in `text`, and the rest of the text."""
    for match in _matches(text):
        with suppress(ValueError):
            before, after = text[: match.start()].rstrip("_-. "), text[match.end() :]
            return _moment(match.groupdict()), (before + after).strip("_-. ")
    return None, text


def period_name(band: str, start: date) -> str:
    return f"{band}_{start.isoformat()}"


def split_period(name: str | None) -> tuple[str, Period] | None:
    """The band and the period of `BAND_YYYY-MM-DD` or `BAND_t01`; None for any other name."""
    if match := _PERIOD.fullmatch(name or ""):
        with suppress(ValueError):
            number = match["number"]
            return match["band"], int(number) if number else date.fromisoformat(match["date"])
    return None


def profiles(names: Sequence[str | None], fewest: int = 2) -> dict[str, dict[Period, int]]:
    """For each band of a series, the position in `names` of each of its periods, earliest first.

    Names of no period are passed over. The result is empty unless there are `fewest` periods.
    """
    found = [(*parts, at) for at, name in enumerate(names) if (parts := split_period(name))]
    periods = {period for _, period, _ in found}
    if len(periods) < fewest or len(set(map(type, periods))) > 1:
        return {}
    bands: dict[str, dict[Period, int]] = {band: {} for band, _, _ in found}
    for band, period, position in sorted(found, key=lambda parts: parts[1]):
        bands[band][period] = position
    return bands


def _matches(text: str) -> Iterator[re.Match[str]]:
    return (match for form in _FORMS for match in form.finditer(text))


def _moment(parts: dict[str, str | None]) -> datetime:
    year, month, day = (int(parts.get(name) or 1) for name in ("year", "month", "day"))
    clock = (parts.get("time") or parts.get("clock") or "000000").replace(":", "")
    moment = datetime(year, month, day, int(clock[:2]), int(clock[2:4]), int(clock[4:]))
    moment += timedelta(int(parts.get("ordinal") or 1) - 1)
    if moment.year != year:
        raise ValueError("The year has no such day.")
    return moment
