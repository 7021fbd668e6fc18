"""What an image's values and files show of its units."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsclass import settings
from rsclass.model.model import Model
from rsclass.raster.products import is_product_metadata
from rsclass.raster.products.base import Conversion
from rsclass.raster.products.baseline import may_have_offset
from rsclass.raster.scene import Scene
from rsclass.raster.survey import survey

SAME: Conversion = (1.0, 0.0)
# Cloud is at most some ten times brighter than land, and water some thirty times darker.
_GROSSLY_BRIGHTER, _GROSSLY_DARKER = 20, 60
_LANDSAT: Conversion = (2.75e-5, -0.2)


@dataclass(frozen=True)
class Values:
    """The spread of some pixels over all their bands."""

    low: float
    high: float
    typical: float  # of a pixel's brightest band
    eight_bit: bool

    @classmethod
    def of(cls, sample: np.ndarray, scene: Scene) -> "Values":
        low, high = np.sort(sample, axis=None)[[sample.size // 200, -1 - sample.size // 200]]
        # Dark water stays under 255 in 16-bit integers too.
        may_be_bytes = scene.bands[0].dtype not in (np.int16, np.uint16)
        typical = np.abs(sample).max(axis=0).mean()
        return cls(float(low), float(high), float(typical), may_be_bytes and _are_bytes(sample))

    @classmethod
    def trained(cls, model: Model) -> "Values | None":
        ranges = np.array([(band.low, band.high) for band in model.used_bands], float)
        eight_bit = _are_bytes(ranges)
        if np.isnan(ranges).any():
            # Imported signatures have only their means to show. Angles do not depend on scale.
            if model.features or model.method == "sam":
                return None
            ranges = np.array([signature.mean for signature in model.signatures])
        low, high = float(ranges.min()), float(ranges.max())
        return cls(low, high, max(-low, high), eight_bit) if ranges.any() else None

    def __str__(self) -> str:
        return f"from {self.low:.6g} to {self.high:.6g}"

    def encodings(self) -> Iterator[Conversion]:
        """The ways to reflectance from the units that these values may be in."""
        if self.high < 20:
            yield SAME
        elif self.high <= 255:
            yield 1 / 255, 0.0
        if self.high >= 20 and not self.eight_bit:
            yield 1e-4, 0.0
        # Sentinel-2's offset of 1,000 leaves no value much below it.
        if 0.09 < self.low < self.high < 20:
            yield 1.0, -0.1
        if self.low > 900:
            yield 1e-4, -0.1
        if self.is_like_landsat:
            yield _LANDSAT

    @property
    def is_like_landsat(self) -> bool:
        """Collection 2 stores zero reflectance as 7,273."""
        return self.low > 5000


def sample_of(scene: Scene) -> np.ndarray:
    # Of a large scene, thin strips tell as much as squares, for a quarter of the reading.
    rows = 128 if scene.grid.height * scene.grid.width > 1 << 22 else 512
    # A few tiles are not worth a trip to a cluster.
    with settings.using(scheduler=None):
        return survey(scene, len(scene.bands), 1500, patches=4, seed=0, rows=rows)


def are_far_apart(seen: Values, trained: Values) -> bool:
    """Whether the gap is one that neither cloud nor water could explain."""
    return (
        seen.typical > trained.typical * _GROSSLY_BRIGHTER
        or 0 < seen.typical < trained.typical / _GROSSLY_DARKER
        or (seen.eight_bit and trained.high > 2000)
        or (trained.eight_bit and seen.typical > 500)
        or (trained.typical < 1 and seen.typical > 4)
        # Brighter than any cloud throughout, or far below Landsat's zero.
        or (seen.is_like_landsat and seen.typical > 11_000 and trained.low < 2500)
        or (trained.is_like_landsat and trained.high > 11_000 and seen.low < 2500)
    )


def is_recent(scene: Scene) -> bool:
    return any(may_have_offset(band.raster.path, band.raster.tags) for band in scene.bands)


def offset_is_known(scene: Scene) -> bool:
    has_metadata = any(is_product_metadata(Path(file)) for file in scene.image_files)
    return any(band.offset for band in scene.bands) or (has_metadata and not scene.units_given)


def _are_bytes(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and 20 <= values.max() <= 255 and not (values % 1).any())
