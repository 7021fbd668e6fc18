"""What a model keeps of its training scene, and how far other pixels lie from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

SIZE = 1024  # pixels, of a scene of a few bands
_MOST_VALUES = 1 << 16
_QUANTILES = 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99
_RIDGE = 0.05


@dataclass(frozen=True)
class SceneStatistics:
    """A sample of a scene, and its robust statistics."""

    pixels: np.ndarray  # (bands, pixels), after scale and offset

    @classmethod
    def of(cls, sample: np.ndarray, size: int = SIZE) -> "SceneStatistics":
        size = min(size, max(_MOST_VALUES // len(sample), SIZE // 4), sample.shape[1])
        return cls(sample[:, np.arange(size) * sample.shape[1] // size].astype(np.float64))

    @cached_property
    def quantiles(self) -> np.ndarray:
        """(quantiles, bands)."""
        return np.sort(self.pixels)[:, np.multiply(_QUANTILES, self.pixels.shape[1]).astype(int)].T

    @property
    def low(self) -> np.ndarray:
        return np.asarray(self.quantiles[0])

    @property
    def median(self) -> np.ndarray:
        return np.asarray(self.quantiles[3])

    @property
    def high(self) -> np.ndarray:
        return np.asarray(self.quantiles[-1])

    @property
    def magnitudes(self) -> np.ndarray:
        return np.asarray(np.fmax(np.abs(self.low), np.abs(self.high)))

    @cached_property
    def spreads(self) -> np.ndarray:
        """About each band's deviation, and never nothing."""
        of_band = (
            np.where(self.high > self.low, self.high - self.low, np.ptp(self.pixels, axis=1)) / 4
        )
        return np.asarray(np.fmax(of_band, np.fmax(1e-3 * self.magnitudes, 1e-30)))

    @cached_property
    def rank_correlations(self) -> np.ndarray:
        ranks = self.pixels.argsort(axis=1).argsort(axis=1) - (self.pixels.shape[1] - 1) / 2
        return np.asarray(ranks @ ranks.T / max((ranks[0] ** 2).sum(), 1))

    @cached_property
    def by_shape(self) -> "Metric":
        """As a classifier sees pixels: a small change in a band that follows others counts."""
        scaled = (self.pixels.T.clip(self.low, self.high) - self.median) / self.spreads
        scaled -= scaled.mean(axis=0)
        covariance = scaled.T @ scaled / len(scaled) + _RIDGE * np.eye(len(self.pixels))
        return Metric(self, np.linalg.inv(np.linalg.cholesky(covariance)) / self.spreads)

    @cached_property
    def by_level(self) -> "Metric":
        """As units move pixels. Blue varies little in a scene and much with haze, so bands of
        like magnitude share their spreads."""
        sizes = np.log(np.fmax(self.magnitudes, 1e-30))
        alike = np.abs(sizes[:, None] - sizes) < np.log(300)
        shared = np.sqrt(alike @ self.spreads**2 / alike.sum(axis=1))
        return Metric(self, np.diag(1 / np.hypot(self.spreads, shared)))

    def gaps(self, quantiles: np.ndarray) -> np.ndarray:
        """How far each band of another sample lies from ours, in spreads."""
        return np.asarray(np.abs(quantiles - self.quantiles)[1:-1].mean(axis=0) / self.spreads)


class Metric:
    """Distances to the nearest pixel of a sample, as a root mean square over the bands."""

    def __init__(self, sample: SceneStatistics, weights: np.ndarray) -> None:
        self._centre, self._weights = sample.median[:, None], weights / np.sqrt(len(weights))
        self._pixels = self._placed(sample.pixels)
        squares = self._squares(sample.pixels[:, :: sample.pixels.shape[1] // 128 or 1])
        # Each of the sample's own pixels is nearest to itself.
        own = np.sqrt(np.partition(squares, second := min(1, squares.shape[1] - 1))[:, second])
        self.usual, self._far = np.fmax(np.quantile(own, [0.5, 0.9]), [0.02, 0.1]).tolist()

    def misfit(self, pixels: np.ndarray) -> float:
        """The distance of the nearer pixels, which a share of cloud does not move. It is never
        less than that of the rest of the sample's own scene, but for the sample's very pixels."""
        distance = float(np.quantile(self._distances(pixels), 0.4))
        return max(distance, self.usual) if distance > self.usual / 20 else self.usual / 20

    def unlike_share(self, pixels: np.ndarray) -> float:
        """Of `pixels`, those twice as far as all but a tenth of the sample's own scene."""
        return float(np.mean(self._distances(pixels) > 2 * self._far))

    def _distances(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(self._squares(pixels).min(axis=1)))

    def _squares(self, pixels: np.ndarray) -> np.ndarray:
        placed = self._placed(pixels)
        squares = placed.T @ (-2 * self._pixels)
        squares += (self._pixels**2).sum(axis=0)
        squares += (placed**2).sum(axis=0)[:, None]
        return np.asarray(np.abs(squares, out=squares))

    def _placed(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray((self._weights @ (pixels - self._centre)).clip(-1e9, 1e9))
