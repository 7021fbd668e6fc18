"""Change between two images, by iteratively reweighted multivariate alteration detection.

Nielsen (2007), IEEE Trans. Image Processing 16(2). The MAD variates are the differences of the two
images' canonical variates, so no gain or offset between the dates counts as change. A pixel's
magnitude is their length in standard deviations: the root of a chi-square where nothing changed.
Arrays hold the first image's bands, then the second's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri

from rsclass.kernels import aligned
from rsclass.kernels.change import HALO, LANES, blur, magnitudes

_FITTED_PIXELS = 30_000
_MOST_ROUNDS, _SETTLED = 50, 1e-3  # until no correlation moves further
_STEADY = 0.3  # at least this share of the pixels is taken to be unchanged
_RIDGE = 1e-6  # of each band's variance, so that duplicated bands and equal images can be solved
# Past this many times the noise, as under a cloud, change is plain and must not draw the cut up.
_PLAIN_CHANGE = 8
# No cell of the first two components, this many deviations wide, holds more of the pixels fitted.
_CELL, _MOST_ALIKE = 0.2, 0.03
_NOISE_TAIL = 0.05  # the cut is never below what noise alone exceeds in this share of single pixels
# The share of its neighbourhood's weight that plain change must cover to mark a pixel. A line one
# pixel wide covers 6/16, and is kept; beside a straight edge it is 5/16, so patches do not grow.
_COVER = 5.7 / 16


@dataclass(frozen=True)
class MAD:
    means: np.ndarray
    deviations: np.ndarray  # of the bands
    weights: np.ndarray  # (variates, bands), which give each a variance of 1
    correlations: np.ndarray  # ascending

    @classmethod
    def fit(cls, pixels: np.ndarray, weights: np.ndarray, ridge: np.ndarray) -> "MAD":
        """One canonical correlation analysis of weighted pixels, (bands, pixels)."""
        half, means = len(pixels) // 2, pixels @ weights / weights.sum()
        spread = (pixels - means[:, None]) * np.sqrt(weights / weights.sum())
        covariance = spread @ spread.T + np.diag(ridge)
        first, second = (
            np.linalg.inv(np.linalg.cholesky(covariance[part, part]))
            for part in (slice(half), slice(half, None))
        )
        left, correlations, right = np.linalg.svd(first @ covariance[:half, half:] @ second.T)
        differences = np.hstack([left.T @ first, -right @ second])
        scaled = differences / np.sqrt(2 * (1 - correlations))[:, None]
        return cls(means, np.sqrt(np.diag(covariance)), scaled, correlations[::-1])

    def magnitude(self, values: np.ndarray) -> np.ndarray:
        """As float32, from (bands, ...)."""
        pixels = values.reshape(len(values), -1)
        batch = aligned((len(pixels), LANES * max(96 // len(pixels), 1)), np.float32)
        out = np.empty(pixels.shape[1] + batch.shape[1], np.float32)
        means, weights = self.means.astype(np.float32), self.weights.astype(np.float32)
        magnitudes(pixels, means, weights, batch, out)
        return out[: pixels.shape[1]].reshape(values.shape[1:])

    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        """The gains and offsets that give the second image the first one's means and spreads.

        This is the reduced major axis: both images are noisy, which would flatten a regression.
        """
        means, deviations = self.means.reshape(2, -1), self.deviations.reshape(2, -1)
        gains = deviations[0] / deviations[1]
        return gains, means[0] - gains * means[1]


@dataclass(frozen=True)
class ChangeDetector:
    mad: MAD  # of the pixels that did not change
    irmad: MAD  # as the reweighting left it, which favours the steadiest of them
    noise: float  # the median magnitude where nothing changed
    threshold: float

    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mad.normalisation()

    def changed(self, magnitude: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Where the neighbourhood's mean is over the threshold, inside a margin of HALO."""
        most = max(self.threshold - self.noise, self.threshold / 4) * (1 / _COVER - 1)
        excess = np.minimum(magnitude - np.float32(self.threshold), np.float32(most))
        excess[~valid] = 0
        return _blurred(excess) > 0


def fit_detector(
    values: np.ndarray, valid: np.ndarray, threshold: float | None = None
) -> ChangeDetector:
    """From a part of the pair, (bands, rows, columns). No band may be constant."""
    step = -(-np.count_nonzero(valid) // _FITTED_PIXELS) | 1  # odd, so it follows no column
    chosen = np.flatnonzero(valid)[::step]
    pixels = values.reshape(len(values), -1)[:, chosen].astype(np.float64, order="C")
    bands, ridge = len(values) // 2, _RIDGE * pixels.var(axis=1) + np.finfo(np.float32).tiny
    kept = _varied(pixels[:bands])
    chosen, pixels = chosen[kept], pixels.compress(kept, axis=1)
    support = _blurred(np.pad(valid.astype(np.float32), HALO)).ravel()[chosen]

    def local_means(mad: MAD) -> np.ndarray:
        own = np.where(valid, mad.magnitude(values), np.float32(0))
        return _blurred(np.pad(own, HALO)).ravel()[chosen] / support

    irmad = MAD.fit(pixels, np.ones(len(chosen)), ridge)
    for _ in range(_MOST_ROUNDS):
        squares = np.square(irmad.magnitude(pixels), dtype=np.float64)
        # Each round narrows the spread. Unchecked, it would end on the one steadiest spectrum.
        excess = max(np.quantile(squares, _STEADY) / chdtri(bands, 1 - _STEADY), 1)
        before, irmad = irmad, MAD.fit(pixels, chdtrc(bands, squares / excess), ridge)
        if np.abs(irmad.correlations - before.correlations).max() < _SETTLED:
            break
    # The weights shrink the variates' spread to that of the steadiest ground, so ordinary seasonal
    # differences would pass for change. All the unchanged pixels give their true spread.
    means = local_means(irmad)
    mad = MAD.fit(pixels, 1.0 * (means <= _choose_cut(means, bands)[1]), ridge)
    noise, cut = _choose_cut(local_means(mad), bands)
    return ChangeDetector(mad, irmad, noise, cut if threshold is None else threshold)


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
    magnitudes = np.maximum(magnitudes, np.quantile(magnitudes, _STEADY))  # no class of calm water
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
