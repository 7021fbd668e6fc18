"""A seeded sample of each class that does not depend on the order in which pixels arrive."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_LAST = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Batch:
    """Some pixels of one class."""

    keys: np.ndarray  # unique numbers, which give the samples their order
    groups: np.ndarray
    values: np.ndarray  # (pixels, bands)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        return cls(
            np.concatenate([batch.keys for batch in batches]),
            np.concatenate([batch.groups for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch(self.keys[rows], self.groups[rows], self.values[rows])


@dataclass(frozen=True)
class PrioritySampler:
    """Every key has a different pseudo-random priority, and the `cap` lowest are the sample."""

    cap: int | None
    seed: int

    def priorities(self, keys: np.ndarray) -> np.ndarray:
        return scramble(keys.astype(np.uint64) + scramble(np.array([self.seed % 2**64], "u8")))

    def select(self, keys: np.ndarray, threshold: int = _LAST) -> np.ndarray:
        """The rows of the sample, ascending. Priorities above `threshold` are known to be out."""
        priorities = self.priorities(keys)
        rows = np.flatnonzero(priorities <= threshold)
        if self.cap is None or len(rows) <= self.cap:
            return rows
        return np.sort(rows[np.argpartition(priorities[rows], self.cap - 1)[: self.cap]])


class Reservoir:
    """The sample so far of one class. It holds little more than twice the cap."""

    def __init__(self, sampler: PrioritySampler) -> None:
        self.threshold = _LAST  # it only spares work, so other threads may read it at any time
        self._sampler = sampler
        self._batches: list[Batch] = []
        self._held = 0

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        self._batches.append(batch)
        self._held += len(batch)
        if self._sampler.cap is not None and self._held > 2 * self._sampler.cap:
            kept = self.select()
            self._batches, self._held = [kept], len(kept)
            self.threshold = int(self._sampler.priorities(kept.keys).max())

    def select(self) -> Batch:
        everything = Batch.joined(self._batches)
        return everything.take(self._sampler.select(everything.keys))


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele, Lea and Flood 2014), which maps no two numbers to one."""
    numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    numbers = (numbers ^ numbers >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ numbers >> np.uint64(31)
