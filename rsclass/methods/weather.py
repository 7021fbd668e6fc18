"""Augmentation of a series: training pixels as another year's weather might have shown them.

What parts two classes best in one season is often an accident of it, such as snow on the only
clear date of November. Validation within the season rewards a learner for relying on that.
"""

from dataclasses import dataclass

import numpy as np

from rsclass.methods.learners import Examples
from rsclass.methods.season_features import Profiles
from rsclass.samples import rows_by_class

_SWAPS = -2, -1, 1, 2  # periods
_SPELLS = 6  # in a season; clouds hide the periods of a spell together


@dataclass(frozen=True)
class Weather:
    """Each pixel draws its own, and all bands of a period share the draw."""

    jitter: float = 0.0  # the deviation of a period's date, in periods of at most 1/12 season
    swaps: float = 0.0  # the share of periods that repeat a nearby one, unblended
    noise: float = 0.0  # in deviations within classes
    gaps: float = 0.0  # the share of periods with no clear date

    def applied(
        self, examples: Examples, profiles: Profiles, random: np.random.Generator
    ) -> np.ndarray:
        """New (pixels, bands). Bands that are of no period stay as they are."""
        values = examples.values.copy()
        for periods in dict.fromkeys(tuple(profile) for profile in profiles if len(profile) > 1):
            bands = np.transpose([list(own.values()) for own in profiles if tuple(own) == periods])
            curves = values.take(bands, axis=1)  # (pixels, periods, bands of a date)
            seen = self._shifted(curves, random)
            if self.noise:
                seen += self.noise * _noise(curves, examples.classes, random)
            values[:, bands] = filled(seen, self._clear(len(curves), len(periods), random))
        return values

    def _shifted(self, curves: np.ndarray, random: np.random.Generator) -> np.ndarray:
        shape, last = curves.shape[:2], curves.shape[1] - 1
        times = np.tile(np.arange(last + 1.0), (len(curves), 1))
        if self.jitter:
            times += self.jitter * min(shape[1] / 12, 1) * random.standard_normal(shape)
        if self.swaps:
            times += random.choice(_SWAPS, shape) * (random.random(shape) < self.swaps)
        times = np.abs(last - np.abs(last - np.abs(times))).clip(max=last)  # mirrored at the ends
        before = np.minimum(times.astype(int), last - 1)
        return _interpolated(curves, before, before + 1, times)

    def _clear(self, pixels: int, periods: int, random: np.random.Generator) -> np.ndarray:
        spells = np.linspace(0, _SPELLS, periods, endpoint=False) + random.random((pixels, 1))
        clear = random.random((pixels, _SPELLS + 1)) >= self.gaps
        clear = np.take_along_axis(clear, spells.astype(int), axis=1)
        return clear | ~clear.any(axis=1, keepdims=True)


def filled(curves: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """As a composite is: a line between `clear` periods, and the nearest at either end."""
    count = clear.shape[1]
    times = np.arange(count)
    before = np.maximum.accumulate(np.where(clear, times, -1), axis=1)
    after = np.minimum.accumulate(np.where(clear, times, count)[:, ::-1], axis=1)[:, ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == count, before, after)
    return _interpolated(curves, before, after, times)


def _interpolated(
    curves: np.ndarray, before: np.ndarray, after: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """At `times`, each of which lies between the periods `before` and `after`."""
    pixels = np.arange(len(curves))[:, None]
    low, rise = _at(curves, pixels, before), _at(curves, pixels, after)
    rise -= low
    rise *= ((times - before) / np.maximum(after - before, 1))[..., None]
    return np.add(low, rise, out=low)


def _noise(curves: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With the covariance that a period's bands have within classes, and none between periods."""
    residuals = curves.copy()
    for _, rows in rows_by_class(classes):
        residuals[rows] -= curves[rows].mean(axis=0)
    first, second = random.integers(len(curves), size=(2, *curves.shape[:2]))
    periods = np.arange(curves.shape[1])
    return (_at(residuals, first, periods) - _at(residuals, second, periods)) / 2**0.5


def _at(curves: np.ndarray, pixels: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """As `curves[pixels, periods]`, but faster."""
    return curves.reshape(-1, curves.shape[2]).take(pixels * curves.shape[1] + periods, axis=0)
