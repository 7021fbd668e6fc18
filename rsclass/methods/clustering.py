"""ISODATA (Ball and Hall 1965) and k-means, over a sample or over a whole scene."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rsclass import limits
from rsclass.kernels.signatures import accumulate
from rsclass.methods.parametric import nearest_centre

# Defaults are fractions of spread / sqrt(k), which is about the radius of one of k clusters.
_SPLIT_FRACTION, _MERGE_FRACTION = 0.5, 0.5
_DOMINANT_SCATTER = 8
_MIN_SIZE_FRACTION = 0.01  # of an average cluster
# The last passes only assign, so that no cluster is left as it was just after a split.
_SETTLING_PASSES = 5


@dataclass(frozen=True)
class Assignment:
    """Sums over the pixels nearest to each centre. Those of several tiles add."""

    centres: np.ndarray
    sums: np.ndarray  # see the kernel
    unchanged: int  # pixels with the same cluster as under the earlier centres

    @classmethod
    def of(
        cls, pixels: np.ndarray, centres: np.ndarray, earlier: np.ndarray | None
    ) -> "Assignment":
        clusters = nearest_centre(centres).predict(pixels).winners
        sums = np.zeros((len(centres), 2 + 2 * centres.shape[1]))
        accumulate(pixels, clusters, np.ascontiguousarray(centres), sums)
        if earlier is None:
            return cls(centres, sums, 0)
        before = nearest_centre(earlier).predict(pixels).winners
        return cls(centres, sums, int(np.count_nonzero(before == clusters)))

    def __add__(self, other: "Assignment") -> "Assignment":
        return Assignment(self.centres, self.sums + other.sums, self.unchanged + other.unchanged)

    @property
    def counts(self) -> np.ndarray:
        return self.sums[:, 0]

    @property
    def kept_share(self) -> float:
        return float(self.unchanged / self.counts.sum())

    @property
    def radii(self) -> np.ndarray:
        """Each cluster's mean distance from its centre."""
        return self._averages[:, 1]

    @property
    def means(self) -> np.ndarray:
        return self.centres + np.hsplit(self._averages[:, 2:], 2)[0]

    @property
    def deviations(self) -> np.ndarray:
        offsets, squares = np.hsplit(self._averages[:, 2:], 2)
        return np.sqrt(np.maximum(squares - offsets**2, 0))

    @property
    def scatter(self) -> np.ndarray:
        """Each cluster's sum of squared distances from its mean."""
        return self.counts * (self.deviations**2).sum(axis=1)

    @property
    def _averages(self) -> np.ndarray:
        return self.sums / np.maximum(self.counts, 1)[:, None]


# Assigns every pixel to the centres, and compares with the earlier ones, if any.
Assign = Callable[[np.ndarray, np.ndarray | None], Assignment]


@dataclass(frozen=True)
class Clustering:
    centres: np.ndarray  # darkest first
    passes: int
    kept_share: float
    converged: bool


def first_centres(sample: np.ndarray, k: int, how: str, seed: int) -> np.ndarray:
    """From a sample (bands, pixels): "spread" along mean +/- deviation, or by "kmeans++"."""
    if how == "spread":
        steps = np.linspace(-1, 1, k) if k > 1 else np.zeros(1)
        return sample.mean(axis=1, dtype=float) + steps[:, None] * sample.std(axis=1, dtype=float)
    random = np.random.default_rng(seed)
    centres = [sample[:, random.integers(sample.shape[1])]]
    nearest = np.full(sample.shape[1], np.inf)
    while len(centres) < k:
        distances = (
            nearest_centre(centres[-1][None].astype(float))
            .predict(sample, distances=True)
            .distances
        )
        assert distances is not None
        nearest = np.minimum(nearest, distances**2)
        if not nearest.any():
            break
        centres.append(sample[:, random.choice(len(nearest), p=nearest / nearest.sum())])
    return np.array(centres, np.float64)


def kmeans(
    assign: Assign, centres: np.ndarray, k: int, *, passes: int, convergence: float
) -> Clustering:
    earlier = None
    for number in range(1, passes + 1):
        found = assign(centres, earlier)
        earlier, centres = centres, found.means[found.counts > 0]
        if len(centres) < k and found.deviations.any():
            # An empty cluster is replaced by half of the one with the most scatter.
            scatter = found.scatter
            widest = np.argsort(-scatter)[: min(k - len(centres), np.count_nonzero(scatter))]
            centres = _split(found, found.counts > 0, np.isin(np.arange(len(scatter)), widest))
        if len(centres) != len(earlier) or not found.counts.all():
            earlier = None
        elif found.kept_share >= convergence and number > 1:
            break
    return _finished(centres, number, found, convergence)


def isodata(
    assign: Assign,
    centres: np.ndarray,
    k: int,
    *,
    passes: int,
    convergence: float,
    min_size: float | None,
    split: float | None,
    merge: float | None,
    merges: int,
) -> Clustering:
    scene = assign(centres.mean(axis=0, keepdims=True), None)
    radius = np.linalg.norm(scene.deviations) / np.sqrt(k)
    # Every scene has wide, thin clusters, such as cloud, that any fixed default would split again
    # and again. So by default only a cluster with several times the usual scatter splits past k.
    sparing = split is None
    both_default, size_default = split is None and merge is None, min_size is None
    split = _SPLIT_FRACTION * radius if split is None else split
    merge = _MERGE_FRACTION * radius if merge is None else merge
    min_size = _MIN_SIZE_FRACTION / k if min_size is None else min_size
    min_size = max(min_size * scene.counts[0] if min_size < 1 else min_size, 1)

    earlier = None
    calm = 0  # passes in a row that left the clusters as they were, and met the convergence
    for number in range(1, passes + 1):
        found = assign(centres, earlier)
        kept = found.counts >= min(min_size, found.counts.max())
        if size_default:
            # A few saturated pixels would wreck each cluster that they were handed to.
            apart = ((found.means - scene.means) ** 2).sum(axis=1)
            kept |= found.counts * apart > found.scatter.sum()
        earlier, centres = centres, found.means[kept]
        if number <= passes - min(_SETTLING_PASSES, max(passes // 3, 1)):
            too_few = kept.sum() <= k / 2
            if too_few and both_default:
                # Cloud or sea makes most of the scene's spread, beside which all land looks alike.
                radius = np.sqrt(found.scatter[kept].sum() / scene.counts[0] / k)
                split, merge = 0, _MERGE_FRACTION * radius
            wide = kept & (found.deviations.max(axis=1) > split)
            if not too_few:
                average = np.average(found.radii[kept], weights=found.counts[kept])
                wide &= (found.radii >= average) & (found.counts > 2 * min_size)
            scatter = found.scatter * wide
            rank = np.argsort(np.argsort(-scatter, kind="stable"))
            wide &= rank < min(2 * k, limits.CLASSES) - kept.sum()
            if sparing:
                dominant = scatter > _DOMINANT_SCATTER * np.median(found.scatter[kept])
                wide &= (rank < k - kept.sum()) | (dominant & (split > 0))
            if wide.any() and (too_few or number % 2):
                centres = _split(found, kept, wide)
            else:
                centres = _merged(centres, found.counts[kept], merge, merges)
        if len(centres) != len(earlier) or not kept.all():
            earlier = None
        calm = calm + 1 if earlier is not None and found.kept_share >= convergence else 0
        # One pass that may split and one that may merge.
        if calm == 2:
            break
    return _finished(centres, number, found, convergence)


def _split(found: Assignment, kept: np.ndarray, wide: np.ndarray) -> np.ndarray:
    """Replace each wide cluster by two, half a deviation to either side along its widest band."""
    deviations = found.deviations[wide]
    widest = np.arange(deviations.shape[1]) == deviations.argmax(axis=1)[:, None]
    step = deviations * widest / 2
    return np.vstack(
        [found.means[kept & ~wide], found.means[wide] - step, found.means[wide] + step]
    )


def _merged(centres: np.ndarray, counts: np.ndarray, distance: float, most: int) -> np.ndarray:
    """Merge the nearest pairs closer than `distance`, each cluster once."""
    first, second = np.triu_indices(len(centres), 1)
    gaps = np.array([np.linalg.norm(centres - centre, axis=1) for centre in centres])[first, second]
    free = np.ones(len(centres), bool)
    joined: list[np.ndarray] = []
    for pair in np.argsort(gaps, kind="stable"):
        if gaps[pair] >= distance or len(joined) == most:
            break
        if free[both := [first[pair], second[pair]]].all():
            joined.append(np.average(centres[both], axis=0, weights=counts[both]))
            free[both] = False
    return np.vstack([centres[free], *joined])


def _finished(centres: np.ndarray, passes: int, last: Assignment, convergence: float) -> Clustering:
    by_brightness = centres[np.argsort(centres.sum(axis=1), kind="stable")]
    return Clustering(by_brightness, passes, last.kept_share, last.kept_share >= convergence)
