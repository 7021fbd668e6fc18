"""How far apart signatures lie, and the bands that keep them furthest apart.

Jeffries-Matusita and transformed divergence both run from 0 to 2.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rsclass import limits
from rsclass.errors import ModelError
from rsclass.model.model import Model

_BATCH_VALUES = 1 << 20
# Work is counted in matrix entries visited, at roughly 30 million a second.
_EXHAUSTIVE_WORK = 60_000_000
_MOST_WORK = 6_000_000_000


@dataclass(frozen=True)
class Pairs:
    """Pairs of Gaussian signatures, in units that make every band's variance about 1."""

    means: np.ndarray  # (signatures, bands)
    covariances: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, model: Model, *, within_classes: bool = False) -> "Pairs":
        """The pairs of different classes, or all pairs."""
        model.require_signatures("Separability")
        known = [s.usable_covariance for s in model.signatures if s.usable_covariance is not None]
        if len(known) < len(model.signatures):
            raise ModelError(
                "These signatures have no covariances, which separability needs. "
                "Make them from labels, with rsclass train."
            )
        class_indexes = np.array([signature.class_index for signature in model.signatures])
        first, second = np.triu_indices(len(class_indexes), 1)
        kept = within_classes | (class_indexes[first] != class_indexes[second])
        if not kept.any():
            raise ModelError(
                "Separability needs two classes or more, and the model has one. "
                "Label another class."
            )
        covariances = np.array(known)
        unit = np.sqrt(np.einsum("sii->i", covariances) / len(known))
        means = np.array([signature.mean for signature in model.signatures]) / unit
        covariances = covariances / np.outer(unit, unit)
        if np.linalg.eigvalsh(covariances).min() <= 0:
            raise ModelError("A covariance in the model is not positive definite. Train again.")
        return cls(means, covariances, first[kept], second[kept])

    @property
    def bands(self) -> int:
        return self.means.shape[1]

    def bhattacharyya(self, subsets: np.ndarray | None = None) -> np.ndarray:
        """(subsets, pairs), for rows of band positions; by default one row of all the bands."""
        subsets = np.arange(self.bands)[None] if subsets is None else subsets
        self.require_feasible(*subsets.shape)
        result = np.empty((len(subsets), len(self.first)))
        size = subsets.shape[1]
        for rows in _slices(len(subsets), len(self.first) * size**2):
            bands = subsets[rows]
            means = self.means[:, bands]
            covariances = self.covariances[:, bands[:, :, None], bands[:, None, :]]
            volumes = _log_determinant(np.linalg.cholesky(covariances))
            for pairs in _slices(len(self.first), len(bands) * size**2):
                i, j = self.first[pairs], self.second[pairs]
                root = np.linalg.cholesky((covariances[i] + covariances[j]) / 2)
                apart = _squared_length(means[i] - means[j], root)
                unlike = _log_determinant(root) - (volumes[i] + volumes[j]) / 2
                result[rows, pairs] = (apart / 8 + unlike / 2).T
        return np.maximum(result, 0)

    def divergence(self, bands: np.ndarray) -> np.ndarray:
        """Per pair."""
        means, covariances = self.means[:, bands], self.covariances[:, bands[:, None], bands]
        inverses = np.linalg.inv(covariances)
        # Row i holds tr(inv(S_i) S_j) + v' inv(S_i) v for every j.
        halves = np.einsum("iab,jab->ij", inverses, covariances, optimize=True)
        for row, mean, inverse in zip(halves, means, inverses, strict=True):
            row += ((means - mean) @ inverse * (means - mean)).sum(axis=1)
        return np.maximum((halves + halves.T)[self.first, self.second] / 2 - len(bands), 0)

    def work(self, subsets: int, size: int) -> int:
        return subsets * len(self.first) * (size * size + 8)

    def require_feasible(self, subsets: int, size: int) -> None:
        remedy = "Use fewer bands or signatures."
        limits.require_within(
            self.work(subsets, size), _MOST_WORK, "values to compare between the signatures", remedy
        )


def jeffries_matusita(bhattacharyya: np.ndarray) -> np.ndarray:
    return -2 * np.expm1(-bhattacharyya)


def transformed_divergence(divergence: np.ndarray) -> np.ndarray:
    return -2 * np.expm1(-divergence / 8)


@dataclass(frozen=True)
class Subset:
    bands: tuple[int, ...]
    average: float  # Jeffries-Matusita, over the pairs
    minimum: float
    exhaustive: bool  # whether every subset of this size was tried


def best_subsets(pairs: Pairs, largest: int, keep: int, by: str) -> list[list[Subset]]:
    """For each size from 1, the `keep` best subsets `by` "average" or "minimum".

    Where there are too many to try, the best few of the size before are each grown by a band.
    """
    pairs.require_feasible(pairs.bands * largest // 2, largest)
    results: list[list[Subset]] = []
    leaders: list[tuple[int, ...]] = [()]
    for size in range(1, largest + 1):
        exhaustive = size == 1 or pairs.work(math.comb(pairs.bands, size), size) <= _EXHAUSTIVE_WORK
        if exhaustive:
            subsets = np.array(list(combinations(range(pairs.bands), size)))
        else:
            beam = max(_EXHAUSTIVE_WORK // pairs.work(pairs.bands, size), 1)
            grown = ({*leader, band} for leader in leaders[:beam] for band in range(pairs.bands))
            subsets = np.array(sorted({tuple(sorted(s)) for s in grown if len(s) == size}))
        averages, least = np.empty((2, len(subsets)))
        for rows in _slices(len(subsets), len(pairs.first)):
            distances = pairs.bhattacharyya(subsets[rows])
            averages[rows] = jeffries_matusita(distances).mean(axis=1)
            least[rows] = distances.min(axis=1)  # unbounded, so it still ranks where all reach 2
        order = np.lexsort((-least, -averages) if by == "average" else (-averages, -least))
        leaders = [tuple(subsets[i].tolist()) for i in order[: max(keep, 20)]]
        minima = jeffries_matusita(least)
        results.append(
            [
                Subset(bands, float(averages[i]), float(minima[i]), exhaustive)
                for bands, i in zip(leaders[:keep], order, strict=False)
            ]
        )
    return results


def signature_tree(model: Model) -> tuple[np.ndarray, str]:
    """The average linkage of the signatures, as scipy holds it, and the name of its distance."""
    from scipy.cluster.hierarchy import linkage

    if any(signature.covariance is None for signature in model.signatures):
        return linkage([s.mean for s in model.signatures], "average"), "Euclidean distance"
    distances = Pairs.of(model, within_classes=True).bhattacharyya()[0]
    # Jeffries-Matusita would join all the well-separated signatures at the same height.
    return linkage(np.sqrt(distances), "average"), "Root of the Bhattacharyya distance"


def _log_determinant(roots: np.ndarray) -> np.ndarray:
    return 2 * np.log(np.einsum("...ii->...i", roots)).sum(axis=-1)


def _squared_length(gaps: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Mahalanobis's, from Cholesky factors. It overwrites `gaps`."""
    for band in range(gaps.shape[-1]):
        known = np.einsum("...b,...b->...", roots[..., band, :band], gaps[..., :band])
        gaps[..., band] = (gaps[..., band] - known) / roots[..., band, band]
    return np.einsum("...b,...b->...", gaps, gaps)


def _slices(count: int, values_each: int) -> Iterator[slice]:
    step = max(_BATCH_VALUES // values_each, 1)
    return (slice(start, start + step) for start in range(0, count, step))
