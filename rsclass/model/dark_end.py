"""Tell Sentinel-2's undeclared offset from the darkest values, which haze and season hardly move.

Nearly every scene has water, shade or plants, which are under 8% in red or the short-wave
infrared, in any season and through haze. With the offset, no band goes much below 10%.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsclass.bands.names import band_colour, band_number
from rsclass.model.model import Model
from rsclass.raster.bands import StoredBand
from rsclass.raster.products.baseline import FULL_REFLECTANCE, OFFSET

_HAZY_BANDS = {"coastal", "blue", "green", "B1", "B2", "B3"}


def offset_beside(value: float) -> float:
    """The offset in the units of `value`: counts, or reflectance from 0 to 1."""
    return OFFSET if value > 20 else OFFSET / FULL_REFLECTANCE


@dataclass(frozen=True)
class DarkEnd:
    """The darkest band's values, in multiples of the offset."""

    step: float  # the offset, in the values' own units
    floor: float  # the low end, in any spectral band
    clear_floor: float  # the same, from red onwards
    clear_middle: float  # the typical value, from red onwards

    @classmethod
    def of_sample(cls, sample: np.ndarray, bands: Sequence[StoredBand]) -> "DarkEnd":
        count = sample.shape[1]
        low, middle, high = np.sort(sample)[:, [count // 100, count // 2, -1]].T
        return cls._of(low, middle, high, [band.name for band in bands])

    @classmethod
    def of_model(cls, model: Model) -> "DarkEnd | None":
        """Of the labelled pixels."""
        bands, signatures = model.used_bands, model.signatures
        low, high = np.array([(band.low, band.high) for band in bands], float).T
        middle = (low + high) / 2
        if not model.features and model.has_signatures:
            means = np.array([signature.mean for signature in signatures])
            variances = [
                0 * s.mean if s.covariance is None else np.diag(s.covariance) for s in signatures
            ]
            # One stray pixel can set a band's minimum, so the classes' spread bounds it.
            low = np.fmax(low, (means - 1.5 * np.sqrt(variances)).min(axis=0))
            middle, high = means.mean(axis=0), np.fmax(high, means.max(axis=0))
        names = [band.name for band in bands]
        return None if np.isnan(low).any() else cls._of(low, middle, high, names)

    @classmethod
    def _of(
        cls, low: np.ndarray, middle: np.ndarray, high: np.ndarray, names: Sequence[str | None]
    ) -> "DarkEnd":
        known = [band_colour(name or "") or band_number(name or "") for name in names]
        # Elevation and indices have no offset. Names tell them, or else another magnitude.
        bands = [band for band, kind in enumerate(known) if kind]
        if not bands:
            bands = np.flatnonzero((high > 20) == (np.mean(high > 20) > 0.5)).tolist()
        clear = [band for band in bands if known[band] not in _HAZY_BANDS] or bands
        if not any(known):
            clear = bands[min((len(bands) + 2) // 3, len(bands) - 1) :]
        step = offset_beside(high[bands].max())
        ends = low[bands].min(), low[clear].min(), middle[clear].min()
        return cls(step, *(float(end) / step for end in ends))

    def is_lifted_from(self, other: "DarkEnd", *, is_likely: bool = False) -> bool:
        """Whether these values seem to have the offset, and the others cannot.

        Values that are brighter still are cloud or desert, unless a name or tag makes it likely.
        """
        if self.step != other.step or other.floor > 0.8:
            return False
        is_dark = self.clear_floor < 1.4 or (self.clear_floor < 1.8 and self.clear_middle < 2.5)
        is_lifted = self.floor > max(0.85, other.floor + 0.35)
        return is_lifted and (is_dark or (is_likely and self.floor < 2.5))
