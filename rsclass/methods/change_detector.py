"""Which pixels changed between two images: IR-MAD, a threshold from the data, and neighbours."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from rsclass.kernels.change import HALO, blur, excess_over
from rsclass.methods.coregistration import (
    LARGEST_SHIFT,
    aligned_pair,
    inner_pixels,
    remaining_shift,
)
from rsclass.methods.irmad import MAD, STEADY, irmad

_FITTED_PIXELS, _FITTED_VALUES = 30_000, 3 << 20  # at most
_RIDGE = 1e-6  # of each band's variance, so that duplicated bands and equal images can be solved
# No cell of the first two components, this many deviations wide, holds more of the pixels fitted.
_CELL, _MOST_ALIKE = 0.2, 0.03
_LEAST_SHIFT, _SHIFT_ROUNDS = 0.15, 3  # a smaller one, in pixels, is not worth the resampling
# Past this many times the noise, as under a cloud, change is plain and must not draw the cut up.
_PLAIN_CHANGE = 8
_NOISE_TAIL = 0.05  # the cut is never below what noise alone exceeds in this share of single pixels
# The share of its neighbourhood's weight that plain change must cover to mark a pixel. A line one
# pixel wide covers 6/16, and is kept; beside a straight edge it is 5/16, so patches do not grow.
_COVER = 5.7 / 16


@dataclass(frozen=True)
class ChangeDetector:
    """Values are (bands, rows, columns): the first image's bands, then the second's."""

    mad: MAD  # of the pixels that did not change
    noise: float  # their median magnitude
    threshold: float
    shift: np.ndarray

    @property
    def halo(self) -> int:
        return HALO + bool(self.shift.any())

    def __call__(self, values: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inside the halo: where the neighbourhood is over the threshold, and each magnitude."""
        magnitude = self.mad.magnitude(aligned_pair(values, valid, self.shift))
        most = max(self.threshold - self.noise, self.threshold / 4) * (1 / _COVER - 1)
        excess, flags = np.empty_like(magnitude), valid.view(np.uint8).ravel()
        excess_over(magnitude.ravel(), float(self.threshold), float(most), flags, excess.ravel())
        if self.shift.any():
            # Pixels beside nodata could not be moved, so they follow their neighbours.
            excess[~inner_pixels(valid)] *= 0.01
        return _inside(_blurred(excess) > 0, self.halo - HALO), _inside(magnitude, self.halo)


def fit_detector(
    values: np.ndarray, valid: np.ndarray, threshold: float | None = None
) -> tuple[ChangeDetector, MAD]:
    """From a part of the pair, in which no band is constant. The MAD is of it as it lies."""
    most = min(_FITTED_PIXELS, _FITTED_VALUES // len(values))
    step = -(-np.count_nonzero(valid) // most) | 1  # odd, so it follows no column
    chosen = np.flatnonzero(valid)[::step]
    chosen = chosen[_varied(_pixels(values[: len(values) // 2], chosen))]
    detector, further = _fit(values, valid, chosen, np.zeros(2))
    as_it_lies = detector.mad
    for _ in range(_SHIFT_ROUNDS if np.hypot(*further) >= _LEAST_SHIFT else 0):
        shift = np.clip(detector.shift + further, -LARGEST_SHIFT, LARGEST_SHIFT)
        detector, further = _fit(values, valid, chosen, shift)
    return replace(detector, threshold=threshold or detector.threshold), as_it_lies


def _fit(
    values: np.ndarray, valid: np.ndarray, chosen: np.ndarray, shift: np.ndarray
) -> tuple[ChangeDetector, np.ndarray]:
    """The detector under `shift`, and the shift that remains. `chosen` are flat indexes."""
    values = aligned_pair(values, valid, shift)
    pixels, bands = _pixels(values, chosen), len(values) // 2
    ridge = _RIDGE * pixels.var(axis=1) + np.finfo(np.float32).tiny
    support = _blurred(np.pad(valid.astype(np.float32), HALO)).ravel()[chosen]

    def local_means(mad: MAD) -> np.ndarray:
        magnitudes = np.where(valid, mad.magnitude(values), np.float32(0))
        return _blurred(np.pad(magnitudes, HALO)).ravel()[chosen] / support

    # IR-MAD's weights narrow the variates to the steadiest ground, beside which an ordinary
    # season would pass for change. All the unchanged pixels give their true spread.
    means = local_means(irmad(pixels, ridge))
    unchanged = means <= _choose_cut(means, bands)[1]
    mad = MAD.fit(pixels, 1.0 * unchanged, ridge)
    detector = ChangeDetector(mad, *_choose_cut(local_means(mad), bands), shift)
    return detector, remaining_shift(values, valid, mad, chosen[unchanged])


def _pixels(values: np.ndarray, indexes: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1).take(indexes, axis=1).astype(np.float64)


def _varied(pixels: np.ndarray) -> np.ndarray:
    """Which to keep, so that no one spectrum is common. The sea is so steady that, were it to set
    the noise, all land would count as changed."""
    standard = pixels - pixels.mean(axis=1, keepdims=True)
    standard /= np.maximum(standard.std(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    components = np.linalg.eigh(standard @ standard.T)[1][:, -2:].T @ standard
    cells = np.floor(components / (_CELL * np.sqrt(len(pixels))))
    _, cell, counts = np.unique(cells[0] * 1e6 + cells[-1], return_inverse=True, return_counts=True)
    return np.random.default_rng(0).random(len(cell)) * counts[cell] < _MOST_ALIKE * len(cell)


def _choose_cut(magnitudes: np.ndarray, bands: int) -> tuple[float, float]:
    """The noise and the threshold. Two means split even pure noise, so the threshold has a floor.

    They split the cube root of chi-square, which is near normal (Wilson and Hilferty 1931).
    """
    typical, tail = np.sqrt(chdtri(bands, [0.5, _NOISE_TAIL]))
    least = typical / 2  # for images that are exactly alike where they did not change
    magnitudes = np.maximum(magnitudes, np.quantile(magnitudes, STEADY))  # no class of calm water
    doubtful = magnitudes[magnitudes <= _PLAIN_CHANGE * max(np.median(magnitudes), least)]
    cut = _two_means(doubtful.astype(float) ** (2 / 3)) ** 1.5
    noise = np.median(magnitudes[magnitudes <= max(cut, magnitudes.min())])
    return float(noise), float(max(cut, max(noise, least) * tail / typical))


def _two_means(values: np.ndarray) -> float:
    """Midway between the means of the two groups that have the least variance within."""
    sums, counts = np.sort(values).cumsum(), np.arange(1, len(values))
    low, high = sums[:-1] / counts, (sums[-1] - sums[:-1]) / counts[::-1]
    best = np.argmax(counts * counts[::-1] * (high - low) ** 2)
    return float(low[best] + high[best]) / 2


def _blurred(values: np.ndarray) -> np.ndarray:
    out = np.empty([side - 2 * HALO for side in values.shape], np.float32)
    blur(values, np.empty(values.shape[1], np.float32), out)
    return out


def _inside(array: np.ndarray, margin: int) -> np.ndarray:
    return array[margin : array.shape[0] - margin, margin : array.shape[1] - margin]
