"""The features of one layer, as its file holds them."""

from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS

LONGITUDE_LATITUDE = CRS.from_epsg(4326)


def only(geometries: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """A copy with None in place of the geometries that are not `kept`."""
    return np.where(kept, geometries, np.array(None))


@dataclass(frozen=True)
class FeatureNames:
    """How a user finds each feature of a layer."""

    source: str  # "a.shp", or "layer roads of a.gpkg"
    unit: str  # "feature" or "line"
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, feature: int) -> str:
        return f"{self.unit} {self.numbers[feature]} of {self.source}"


@dataclass(frozen=True)
class Layer:
    name: str
    features: FeatureNames
    geometries: np.ndarray  # shapely's, in two dimensions; None where a feature has none
    crs: CRS | None
    attributes: dict[str, np.ndarray]  # a null is None, or NaN among numbers; CSV gives text
    files: list[str]

    def __str__(self) -> str:
        return self.features.source

    def __len__(self) -> int:
        return len(self.geometries)
