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
from rsclass.kernels.change import LANES, magnitudes

STEADY = 0.3  # at least this share of the pixels is taken to be unchanged
_MOST_ROUNDS, _SETTLED = 50, 1e-3  # until no correlation moves further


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
        spread = pixels - means[:, None]
        spread *= np.sqrt(weights / weights.sum())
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
        batch = aligned((len(pixels), LANES), np.float32)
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


def irmad(pixels: np.ndarray, ridge: np.ndarray) -> MAD:
    """Fit again and again, weighing each pixel by the chance that it did not change."""
    bands, mad = len(pixels) // 2, MAD.fit(pixels, np.ones(pixels.shape[1]), ridge)
    for _ in range(_MOST_ROUNDS):
        squares = np.square(mad.magnitude(pixels), dtype=np.float64)
        # Each round narrows the spread. Unchecked, it would end on the one steadiest spectrum.
        excess = max(np.quantile(squares, STEADY) / chdtri(bands, 1 - STEADY), 1)
        before, mad = mad, MAD.fit(pixels, chdtrc(bands, squares / excess), ridge)
        if np.abs(mad.correlations - before.correlations).max() < _SETTLED:
            break
    return mad
