"""Labelled pixels, and the running statistics that signatures are made from."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from rsclass.legend import Legend


@dataclass(frozen=True)
class Moments:
    """Count, mean, scatter and range of some pixels. They add (Chan, Golub and LeVeque 1979)."""

    count: int
    mean: np.ndarray
    scatter: np.ndarray  # the sum of outer products about the mean
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        """From (pixels, bands), with at least one pixel."""
        low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
        centred = values.astype(np.float64)
        # Clipping keeps a constant band's variance at exactly zero, despite rounding.
        mean = centred.mean(axis=0).clip(low, high)
        centred -= mean
        return cls(len(values), mean, centred.T @ centred, low, high)

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + gap * (other.count / count),
            self.scatter + other.scatter + np.outer(gap, gap) * (self.count * other.count / count),
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
        )

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / max(self.count - 1, 1)

    def take(self, bands: list[int]) -> "Moments":
        scatter = self.scatter[np.ix_(bands, bands)]
        return Moments(
            self.count, self.mean[bands], scatter, self.minimum[bands], self.maximum[bands]
        )


def rows_by_class(classes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each class that occurs, with its rows in ascending order."""
    counts = np.bincount(classes)
    order = np.argsort(classes.astype(np.min_scalar_type(len(counts))), kind="stable")
    for position, rows in enumerate(np.split(order, np.cumsum(counts)[:-1])):
        if len(rows):
            yield position, rows


def distinct_codes(codes: np.ndarray) -> np.ndarray:
    """As `np.unique`. A raster's codes come in runs, and only their starts need sorting."""
    return np.unique(np.concatenate([codes[:1], codes[1:][codes[1:] != codes[:-1]]]))


def total_moments(parts: Iterable[Moments]) -> Moments:
    return reduce(operator.add, parts)


@dataclass(frozen=True)
class Samples:
    """Labelled pixels, a row each. Under a cap they are a random part of all that are labelled."""

    legend: Legend
    values: np.ndarray  # (pixels, variables), float64
    classes: np.ndarray  # positions in the legend
    # Pixels that are not independent share a group: a polygon, a patch, a point or a table's row.
    groups: np.ndarray
    group_names: dict[int, str]  # how a user finds a group, such as "feature 12 of a.shp"
    coordinates: np.ndarray | None  # (pixels, 2), map x and y
    scenes: np.ndarray  # which of the training scenes each came from
    class_weights: np.ndarray  # how many labelled pixels a sample of each class stands for
    empty_classes: Legend  # in the labels, but left with no pixel
    fingerprint: str = ""  # of the labels, to notice when they come back as the reference
    sketch: str = ""  # of the features that gave a pixel, to notice them in another file
    full_moments: list[Moments] | None = None  # of every labelled pixel, if they are known
    unit: str = "groups"  # what a user calls the groups, such as "polygons"

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def pixels(self) -> np.ndarray:
        """The values as kernels take them."""
        return np.ascontiguousarray(self.values.T)

    @cached_property
    def moments(self) -> list[Moments]:
        """Of the labelled pixels that the samples stand for. Every class must have a sample."""
        if self.full_moments is not None:
            return self.full_moments
        parts = [Moments.of(self.values[rows]) for _, rows in rows_by_class(self.classes)]
        return [
            replace(part, count=round(part.count * weight), scatter=part.scatter * weight)
            for part, weight in zip(parts, self.class_weights.tolist(), strict=True)
        ]

    def take(self, rows: np.ndarray) -> "Samples":
        """These rows, which stand for as many pixels each as they did."""
        return replace(
            self,
            values=self.values[rows],
            classes=self.classes[rows],
            groups=self.groups[rows],
            coordinates=None if self.coordinates is None else self.coordinates[rows],
            scenes=self.scenes[rows],
            full_moments=None,
        )

    def thinned(self, rows: np.ndarray) -> "Samples":
        """These rows, which together stand for as many pixels as all did."""
        part = self.take(rows)
        weights = [whole.count for whole in self.moments] / np.bincount(part.classes)
        return replace(part, class_weights=weights, full_moments=self.moments)

    def in_proportion(self, seed: int, cap: int | None = None) -> "Samples":
        """Those that keep the classes' shares of the labelled pixels, which a cap levels.

        A rare class is thinned no further than to a twentieth of the largest.
        """
        counts = np.bincount(self.classes)
        wanted = counts * self.class_weights / self.class_weights.max()
        wanted *= min((cap or np.inf) / wanted.max(), 1)
        wanted = np.ceil(np.maximum(wanted, wanted.max() / 20)).astype(int)
        if (wanted >= 0.9 * counts).all():  # near enough
            return self
        random = np.random.default_rng(seed)
        kept = [random.permutation(rows)[: wanted[at]] for at, rows in rows_by_class(self.classes)]
        return self.thinned(np.sort(np.concatenate(kept)))

    def take_variables(self, kept: list[int]) -> "Samples":
        moments = [part.take(kept) for part in self.moments]
        return replace(self, values=self.values[:, kept], full_moments=moments)
