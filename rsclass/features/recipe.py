"""The recipe of a model's features, and its form in the model file."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.errors import ModelError, cause_of
from rsclass.features.request import PATCH_KINDS, WIDEST_WINDOW, WINDOW_KINDS
from rsclass.methods.base import require
from rsclass.methods.projection import Projection

RASTER_KINDS = ("raster", "category")


@dataclass(frozen=True)
class Feature:
    """One input of the method: (its value - centre) / spread.

    kind       inputs                                       number
    band       a band in use
    component  a principal component
    index      two bands
    mean       a component if there are any, else a band    the window's width
    texture    the same, as for the two patch- kinds        the window's width
    raster     an extra raster                              its band, from 1
    category   an extra raster                              the code that gives 1
    """

    name: str
    kind: str
    inputs: tuple[int, ...]
    number: int = 0
    centre: float = 0.0
    spread: float = 1.0


@dataclass(frozen=True)
class ExtraRaster:
    name: str
    path: str  # where it was in training
    bands: int
    ranges: tuple[tuple[float, float], ...] = ()  # of each band in training; none for categories


@dataclass(frozen=True)
class Recipe:
    features: tuple[Feature, ...]
    components: Projection | None = None
    rasters: tuple[ExtraRaster, ...] = ()
    likeness: Projection | None = None  # of the bands: pixels near each other in it form a patch

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def halo(self) -> int:
        return max((f.number // 2 for f in self.features if f.kind in WINDOW_KINDS), default=0)

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's centre, and its spread."""
        centres, spreads = np.array([(f.centre, f.spread) for f in self.features], float).T
        return centres, spreads

    def measures_like(self, other: "Recipe") -> bool:
        """Whether the features are the same but for their names and scaling."""
        ours, theirs = ([(f.kind, f.inputs, f.number) for f in r.features] for r in (self, other))
        return ours == theirs and not (self.components or other.components or self.likeness)

    def positions(self, *kinds: str) -> list[int]:
        return [i for i, feature in enumerate(self.features) if feature.kind in kinds]

    def spectral(self, pixels: np.ndarray, positions: list[int]) -> np.ndarray:
        """The features at `positions`, which are bands or components, of (bands, pixels)."""
        components = self.components(pixels) if self.components else pixels
        rows = [
            ((pixels if f.kind == "band" else components)[f.inputs[0]] - f.centre) / f.spread
            for f in self.take(positions).features
        ]
        return np.array(rows, float)

    def take(self, positions: Iterable[int]) -> "Recipe":
        return replace(self, features=tuple(self.features[position] for position in positions))

    def to_json(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "steps": [
                {key: value for key, value in asdict(feature).items() if key != "name"}
                for feature in self.features
            ],
            "components": _projection_json(self.components),
            "likeness": _projection_json(self.likeness),
            "rasters": [asdict(raster) for raster in self.rasters],
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any], bands: int) -> "Recipe":
        """A recipe that is known to fit a model with `bands` in use, or a `ModelError`."""
        try:
            recipe = cls(
                tuple(
                    Feature(name, **{**step, "inputs": tuple(step["inputs"])})
                    for name, step in zip(document["names"], document["steps"], strict=True)
                ),
                _projection(document["components"], bands),
                tuple(ExtraRaster(**raster) for raster in document["rasters"]),
                _projection(document["likeness"], bands),
            )
            recipe._check(bands)
        except (ModelError, ValueError, TypeError, LookupError, AttributeError, OverflowError) as e:
            raise ModelError(f"its recipe of features is damaged: {cause_of(e)}") from e
        return recipe

    def _check(self, bands: int) -> None:
        require(0 < len(self.features) <= limits.BANDS, "it has no features, or too many")
        require(self.likeness or not self.positions(*PATCH_KINDS), "its patches have no likeness")
        components = len(self.components.weights) if self.components else 0
        for raster in self.rasters:
            types = type(raster.name), type(raster.path), type(raster.bands)
            require(types == (str, str, int), "an extra raster is not described")
            ranges = np.array(raster.ranges, float)
            fits = ranges.shape in ((0,), (raster.bands, 2))
            require(fits and _are_finite(ranges), "an extra raster's range is wrong")
        choices = {"band": bands, "index": bands, "component": components}
        choices |= dict.fromkeys(WINDOW_KINDS, components or bands)
        choices |= dict.fromkeys(RASTER_KINDS, len(self.rasters))
        for feature in self.features:
            kind, inputs, number = feature.kind, feature.inputs, feature.number
            require(type(feature.name) is str, "a feature's name is not text")
            require(kind in choices, f"the kind of {feature.name} is unknown")
            known = all(type(i) is int and 0 <= i < choices[kind] for i in inputs)
            fits = known and len(inputs) == 1 + (kind == "index") and type(number) is int
            if fits and kind in WINDOW_KINDS:
                fits = number in range(3, WIDEST_WINDOW + 1, 2)
            elif fits and kind == "raster":
                fits = 1 <= number <= self.rasters[inputs[0]].bands
            require(fits and abs(number) < 2**53, f"the inputs of {feature.name} are wrong")
            scaled = abs(feature.centre) < 1e30 and 1e-30 < feature.spread < 1e30
            require(scaled, f"the scale of {feature.name} is wrong")


def _projection_json(axes: Projection | None) -> dict[str, Any] | None:
    return None if axes is None else {name: array.tolist() for name, array in vars(axes).items()}


def _projection(document: Mapping[str, Any] | None, bands: int) -> Projection | None:
    if document is None:
        return None
    weights, biases = (np.array(document[name], float) for name in ("weights", "biases"))
    fits = biases.ndim == 1 and weights.shape == (biases.size, bands) and biases.size <= bands
    require(fits and _are_finite(weights, biases), "its components do not match the bands")
    return Projection(weights, biases)


def _are_finite(*arrays: np.ndarray) -> bool:
    return all((np.abs(array) < 1e30).all() for array in arrays)
