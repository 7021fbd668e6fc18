"""How a probability sample was drawn, and so how much land each of its points stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rsclass.assessment.crosstab import CrossTab
from rsclass.errors import LabelError, listed


@dataclass(frozen=True)
class Strata:
    """The parts of a region that were each sampled at random. A simple random sample has one."""

    names: list[str]
    pixels: np.ndarray | None
    hectares: np.ndarray | None

    def take(self, kept: np.ndarray) -> "Strata":
        pixels, hectares = (None if v is None else v[kept] for v in (self.pixels, self.hectares))
        return Strata(np.array(self.names, object)[kept].tolist(), pixels, hectares)

    def merged(self) -> "Strata":
        amounts = (self.pixels, self.hectares)
        pixels, hectares = (None if v is None else v.sum(keepdims=True) for v in amounts)
        return Strata(["the whole map"], pixels, hectares)

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "pixels": None if self.pixels is None else int(self.pixels[i]),
                "area_ha": None if self.hectares is None else float(self.hectares[i]),
            }
            for i, name in enumerate(self.names)
        ]

    @property
    def sizes(self) -> np.ndarray:
        sizes = self.pixels if self.hectares is None else self.hectares
        assert sizes is not None
        return sizes


@dataclass(frozen=True)
class Design:
    """It goes with one crosstab, row by row."""

    name: str  # "random" or "stratified"
    estimator: str  # "olofsson", "stehman" or "simple-random"
    strata: Strata
    members: np.ndarray  # the stratum of each row
    counts: np.ndarray  # the samples in each row
    weights: np.ndarray  # the share of the region that each sample of a row stands for

    @classmethod
    def of(
        cls,
        name: str,
        crosstab: CrossTab,
        strata: Strata,
        members: np.ndarray,
        source: str,
        pixel_areas: np.ndarray | float = 1.0,
    ) -> "Design":
        """`pixel_areas` are those of each row's pixel, where a map's pixels differ in area."""
        sampled = np.bincount(members, crosstab.counts, len(strata.names))
        if empty := [strata.names[i] for i in np.flatnonzero(sampled == 0)]:
            raise LabelError(
                f"{source} has no labelled sample in the strata {listed(empty)}, so nothing can be "
                "estimated for the whole map. Label some there, or pass --design none for plain "
                "counts."
            )
        if strata.pixels is not None and (crowded := np.flatnonzero(sampled > strata.pixels)).size:
            raise LabelError(
                f"{source} has more samples than pixels in the stratum {strata.names[crowded[0]]}. "
                "Correct that stratum's size, which is in pixels."
            )
        covered = np.bincount(members, crosstab.counts * pixel_areas)
        weights = (strata.sizes / strata.sizes.sum() / covered)[members] * pixel_areas
        estimator = "simple-random" if len(sampled) == 1 else "stehman"
        pairs = np.unique(members * (len(crosstab.legend) + 2) + crosstab.mapped)
        if crosstab.on_map.all() and 1 < len(pairs) == len(sampled) == len(
            np.unique(crosstab.mapped)
        ):
            estimator = "olofsson"
        return cls(name, estimator, strata, members, crosstab.counts, weights)

    @property
    def sampled(self) -> np.ndarray:
        return np.bincount(self.members, self.counts)

    def total(self, values: np.ndarray) -> float:
        """The estimated mean over the region of a quantity that is known for each row."""
        return float((self.counts * self.weights) @ values)

    def variance(self, values: np.ndarray) -> float:
        """That of `total` (Stehman 2014, equations 25 and 26), for values whose total is 0."""
        sampled, mass = self.sampled, self.counts * self.weights
        means = np.bincount(self.members, mass * values) / np.bincount(self.members, mass)
        # One sample shows no spread about itself, so it is measured from the region's mean.
        means[sampled == 1] = 0
        squares = self.counts * (self.weights * (values - means[self.members])) ** 2
        spread = np.bincount(self.members, squares) * sampled / np.maximum(sampled - 1, 1)
        # Olofsson and others leave the finite population correction out; Stehman keeps it.
        if self.strata.pixels is not None and self.estimator != "olofsson":
            spread *= 1 - sampled / self.strata.pixels
        return float(spread.sum())
