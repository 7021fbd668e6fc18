"""A seeded sample of each class that does not depend on the order in which pixels arrive."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsclass.errors import OptionError

_LAST = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Batch:
    """Some pixels of one class."""

    places: np.ndarray  # unique numbers, which give the samples their order
    groups: np.ndarray
    values: np.ndarray  # (pixels, bands)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        return cls(
            np.concatenate([batch.places for batch in batches]),
            np.concatenate([batch.groups for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch(self.places[rows], self.groups[rows], self.values[rows])


@dataclass(frozen=True)
class Lottery:
    """Every place draws a different ticket, and the `cap` lowest tickets win."""

    cap: int | None
    seed: int

    def __post_init__(self) -> None:
        if self.cap is not None and self.cap < 1:
            raise OptionError(f"The most samples per class must be 1 or more, not {self.cap}.")

    def tickets(self, places: np.ndarray) -> np.ndarray:
        return scramble(places.astype(np.uint64) + scramble(np.array([self.seed % 2**64], "u8")))

    def winners(self, places: np.ndarray, bar: int = _LAST) -> np.ndarray:
        """Which of `places` win, ascending. Tickets above `bar` are known to lose."""
        tickets = self.tickets(places)
        rows = np.flatnonzero(tickets <= bar)
        if self.cap is None or len(rows) <= self.cap:
            return rows
        return np.sort(rows[np.argpartition(tickets[rows], self.cap - 1)[: self.cap]])


class Reservoir:
    """The winners so far of one class. It holds little more than twice the cap."""

    def __init__(self, lottery: Lottery) -> None:
        self.bar = _LAST  # it only spares work, so other threads may read it at any time
        self._lottery = lottery
        self._batches: list[Batch] = []
        self._held = 0

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        self._batches.append(batch)
        self._held += len(batch)
        if self._lottery.cap is not None and self._held > 2 * self._lottery.cap:
            kept = self.winners()
            self._batches, self._held = [kept], len(kept)
            self.bar = int(self._lottery.tickets(kept.places).max())

    def winners(self) -> Batch:
        everything = Batch.joined(self._batches)
        return everything.take(self._lottery.winners(everything.places))


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele, Lea and Flood 2014), which maps no two numbers to one."""
    numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    numbers = (numbers ^ numbers >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ numbers >> np.uint64(31)
