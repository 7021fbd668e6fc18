"""What the map and the reference say of each sample, and the measures of an error matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsclass.legend import Legend

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class CrossTab:
    """Each row stands for `counts` samples that are alike.

    Classes are positions in the legend. As in a map, `mapped` may also be len(legend) for
    unclassified, and len(legend) + 1 where the map has no data.
    """

    legend: Legend
    mapped: np.ndarray
    reference: np.ndarray
    counts: np.ndarray
    groups: np.ndarray | None = None  # the samples of one group are not independent

    @property
    def on_map(self) -> np.ndarray:
        return self.mapped <= len(self.legend)

    @property
    def correct(self) -> np.ndarray:
        return self.mapped == self.reference

    @property
    def samples(self) -> int:
        return int(self.counts[self.on_map].sum())

    @cached_property
    def is_clustered(self) -> bool:
        """Whether any group holds more than one sample."""
        return self.groups is not None and bool(self.group_scores()[1].max() > 1)

    def take(self, rows: np.ndarray) -> "CrossTab":
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self,
            mapped=self.mapped[rows],
            reference=self.reference[rows],
            counts=self.counts[rows],
            groups=groups,
        )

    def matrix(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Rows are the map, with unclassified last; columns are the reference."""
        size = len(self.legend)
        amounts = self.counts if weights is None else self.counts * weights
        cells = np.zeros((size + 2, size), amounts.dtype)
        np.add.at(cells, (self.mapped, self.reference), amounts)
        return cells[:-1]

    def group_scores(self) -> tuple[np.ndarray, np.ndarray]:
        """The share that is right, and the number of samples, of each group on the map."""
        assert self.groups is not None
        groups = np.unique(self.groups, return_inverse=True)[1]
        sizes = np.bincount(groups, self.counts * self.on_map)
        right = np.bincount(groups, self.counts * self.correct)
        return right[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]


def kappa(shares: np.ndarray) -> tuple[float, np.ndarray] | None:
    """Cohen's kappa of a matrix that sums to 1, and its gradient. None where chance is certain."""
    rows, columns = shares.sum(axis=1)[:-1], shares.sum(axis=0)
    chance = rows @ columns
    if chance > 1 - 1e-12:
        return None
    value = (np.trace(shares) - chance) / (1 - chance)
    margins = np.append(columns, 0)[:, None] + rows
    gradient = (np.eye(*shares.shape) - (1 - value) * margins) / (1 - chance)
    # Rounded, so that a perfect map's variance is 0 and not 1e-39.
    return float(value), (gradient - (gradient * shares).sum()).round(13)


def disagreement(shares: np.ndarray) -> tuple[float, float]:
    """Quantity and allocation disagreement (Pontius and Millones 2011). They add to the error."""
    quantity = np.abs(shares.sum(axis=1) - np.append(shares.sum(axis=0), 0)).sum() / 2
    return float(quantity), max(float(1 - np.trace(shares) - quantity), 0.0)
