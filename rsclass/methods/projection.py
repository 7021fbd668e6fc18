"""Linear projections of the bands: principal components, and the axes that part classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsclass.kernels.features import LANES, project
from rsclass.methods.signatures import Signature, pooled_covariance
from rsclass.samples import rows_by_class

_NEGLIGIBLE = 1e-10  # of the largest variance
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Projection:
    weights: np.ndarray  # (axes, bands)
    biases: np.ndarray

    @classmethod
    def about(cls, centre: np.ndarray, weights: np.ndarray) -> "Projection":
        # An eigenvector's sign is arbitrary; this makes its largest weight positive.
        largest = np.take_along_axis(weights, np.abs(weights).argmax(axis=1)[:, None], axis=1)
        weights = np.ascontiguousarray(weights * np.sign(largest))
        return cls(weights, -weights @ centre)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(bands, ...) as float32 (axes, ...). Unlike BLAS, it rounds alike in any tile."""
        flat = np.ascontiguousarray(values).reshape(len(values), -1)
        if (count := flat.shape[1]) < LANES:
            flat = np.pad(flat, [(0, 0), (0, LANES - count)])
        out = np.empty((len(self.weights), flat.shape[1]), np.float32)
        project(flat, self.weights, self.biases, out)
        return np.ascontiguousarray(out[:, :count]).reshape(len(out), *values.shape[1:])


def principal_components(sample: np.ndarray, count: int) -> Projection:
    """Up to `count` components of the bands' correlations, from a sample (bands, pixels)."""
    deviations = sample.std(axis=1, ddof=1)
    axes = _strongest_axes(np.atleast_2d(np.corrcoef(sample)), count)
    return Projection.about(sample.mean(axis=1), axes / deviations)


def discriminant_axes(
    signatures: Sequence[Signature], bands: Sequence[int], count: int, shrinkage: float = 0
) -> Projection:
    """Fisher's axes over `bands`, in units of the deviation within a class."""
    means = np.array([signature.mean[list(bands)] for signature in signatures])
    within = pooled_covariance(signatures)[np.ix_(bands, bands)]
    scale = np.sqrt(np.diag(within))
    correlations = (1 - shrinkage) * within / np.outer(scale, scale)
    whiten = (
        np.linalg.inv(np.linalg.cholesky(correlations + shrinkage * np.eye(len(scale)))) / scale
    )
    spread = (means - means.mean(axis=0)) @ whiten.T
    axes = _strongest_axes(spread.T @ spread, count)
    weights = np.zeros((len(axes), len(signatures[0].mean)))
    weights[:, bands] = axes @ whiten
    return Projection.about(np.mean([s.mean for s in signatures], axis=0), weights)


def class_scatter(values: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean, and the plain mean of their covariances, from (pixels, bands)."""
    means, within = [], np.zeros((values.shape[1],) * 2)
    for _, rows in rows_by_class(classes):
        means.append(values[rows].mean(axis=0))
        residuals = values[rows] - means[-1]
        within += residuals.T @ residuals / len(rows)
    return np.array(means), within / len(means)


def shrunk(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """Of standardised bands: drawn towards a sphere, and invertible even where nothing varies."""
    sphere = shrinkage * covariance.diagonal().mean() + _LEAST_VARIANCE
    return (1 - shrinkage) * covariance + sphere * np.eye(len(covariance))


def _strongest_axes(covariance: np.ndarray, count: int) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    order = np.flatnonzero(variances >= _NEGLIGIBLE * variances[-1])[::-1][:count]
    return axes.T[order]
