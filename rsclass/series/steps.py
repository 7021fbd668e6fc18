"""An undeclared change of units between dates, as when Sentinel-2's offset starts.

Two clear dates show the same pattern. If a known conversion brings a date decisively nearer to
those before it than it lies as given, its units differ. Cloud hides the pattern, and haze and
season change some bands far more than others, so no conversion fits them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from rsclass.inspection.encodings import ENCODINGS, Conversion

_NEIGHBOURS = 5  # dates on either side
_PIXELS, _FEWEST_PIXELS = 256, 30
_SAME_PATTERN = 0.5  # a correlation
_LASTING, _ALONE = 2.5, 5.0  # times nearer: for a step that a later date confirms, and for any
_DARKEST, _BRIGHTEST = -0.02, (0.05, 1.6)  # what reflectance a scene's extremes may have
_FEWEST_RAISED = 2
_GROSS = 1000  # times larger, which needs no pattern


@dataclass(frozen=True)
class Step:
    before: date
    after: date
    conversion: Conversion | None  # from the units after to those before, if it is a known one
    medians: tuple[float, float]

    def __str__(self) -> str:
        text = (
            f"The units change on {self.after}: values are about "
            f"{self.medians[0]:.4g} on {self.before}, and {self.medians[1]:.4g} then."
        )
        if self.conversion is None:
            return text
        scale, offset = self.conversion
        return f"{text} A scale of {scale:.6g} and an offset of {offset:.6g} would undo that."


class _Day:
    def __init__(self, day: date, values: np.ndarray, valid: np.ndarray, is_light: bool) -> None:
        self.date, self.values, self.valid = day, values, valid
        # An index or two may well rise by a tenth, or double, from one date to the next.
        self.may_be_index = len(values) < 3 and not is_light
        sample = values[:, _thinned(valid)]
        self.lows = np.quantile(sample, 0.02, axis=1)
        self.median, self.highest = float(np.median(sample)), np.quantile(np.abs(sample), 0.99)


def find_step(
    dates: Sequence[date], values: np.ndarray, valid: np.ndarray, *, is_light: bool = False
) -> Step | None:
    """The first step in `values` (dates, bands, pixels), given where each date is `valid`.

    `is_light` says that the bands are known to be a sensor's own.
    """
    usable = np.flatnonzero(valid.sum(axis=1) >= min(_FEWEST_PIXELS, valid.shape[1]))
    days = [_Day(dates[at], values[at], valid[at], is_light) for at in usable.tolist()]
    days = [day for day in days if day.highest > day.lows.max()]  # a blank shows no units
    return _between_dates(days) or _raised_floor(days) or _raised_floor(days[::-1])


def _between_dates(days: Sequence[_Day]) -> Step | None:
    for at, day in enumerate(days[1:], 1):
        earlier, last = days[max(at - _NEIGHBOURS, 0) : at], days[at - 1]
        gains = _gains(day, earlier)
        best = max(gains, key=gains.__getitem__, default=None)
        if best and gains[best] > _LASTING:
            later = (_gains(other, earlier).get(best) for other in days[at + 1 :][:_NEIGHBOURS])
            is_lasting = next((gain for gain in later if gain is not None), 0) > _LASTING
            if is_lasting or gains[best] > _ALONE:
                return _step(last, day, best)
        sizes = sorted([last.highest, day.highest])
        if 0 < sizes[0] * _GROSS < sizes[1]:
            return _step(last, day, None)
    return None


def _raised_floor(days: Sequence[_Day]) -> Step | None:
    """Where crops leave no two dates alike, an offset still lifts the darkest pixels for good."""
    for encoding in (each for each in ENCODINGS.values() if each.offset):
        holds = [encoding(day.lows).min() >= _DARKEST for day in days]
        at = len(days) - [*holds[::-1], False].index(False)
        if not 0 < at <= len(days) - _FEWEST_RAISED or days[0].may_be_index:
            continue
        sides = days[max(at - _NEIGHBOURS, 0) : at], days[at:][:_NEIGHBOURS]
        plain, raised = (np.min([day.lows for day in side], axis=0) for side in sides)
        for conversion in _conversions(days[at], days[at - 1], [encoding]):
            gap = np.median(np.abs(conversion(raised) - plain)) / conversion.scale**0.5
            if _ALONE * gap < np.median(np.abs(raised - plain)):
                return _step(days[at - 1], days[at], conversion)
    return None


def _step(first: _Day, second: _Day, conversion: Conversion | None) -> Step:
    if second.date < first.date:
        return _step(second, first, conversion and conversion.inverse)
    return Step(first.date, second.date, conversion, (first.median, second.median))


def _gains(day: _Day, earlier: Sequence[_Day]) -> dict[Conversion, float]:
    """How many times nearer each conversion brings `day` to the dates that share its pattern."""
    pairs = []
    for other in earlier:
        if len(both := _thinned(day.valid & other.valid)) >= _FEWEST_PIXELS:
            ours, theirs = (each.values[:, both].astype(float) for each in (other, day))
            pairs += [(other, ours, theirs)] if _correlation(ours, theirs) > _SAME_PATTERN else []
    if not pairs:
        return {}

    def distance(conversion: Conversion) -> float:
        # Usual over pixels, since some are cloudy, and over bands, since the infrared grows.
        gaps = [np.median(np.median(np.abs(conversion(b) - a), axis=1)) for _, a, b in pairs]
        return max(float(min(gaps)) / abs(conversion.scale) ** 0.5, 1e-30)

    given = distance(Conversion())
    return {
        each: given / distance(each) for each in _conversions(day, pairs[-1][0], ENCODINGS.values())
    }


def _conversions(day: _Day, other: _Day, tried: Iterable[Conversion]) -> Iterator[Conversion]:
    def fitting(each: _Day, encodings: Iterable[Conversion]) -> list[Conversion]:
        return [e for e in encodings if _BRIGHTEST[0] < e(each.highest) <= _BRIGHTEST[1]]

    for theirs in fitting(day, tried):
        for ours in fitting(other, ENCODINGS.values()):
            conversion = theirs.then(ours.inverse)
            if theirs != ours and not (day.may_be_index and 1 / 30 < conversion.scale < 30):
                yield conversion


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (each - each.mean(axis=1, keepdims=True) for each in (first, second))
    sizes = np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1))
    return float(np.median((first * second).sum(axis=1) / np.fmax(sizes, 1e-300)))


def _thinned(valid: np.ndarray) -> np.ndarray:
    indexes = np.flatnonzero(valid)
    return indexes[:: len(indexes) // _PIXELS + 1]
