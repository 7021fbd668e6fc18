"""A scene's features, computed window by window as the engine reads them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from rasterio.windows import Window

from rsclass.features.rasters import FeatureRaster, reopen
from rsclass.features.recipe import RASTER_KINDS, Feature, Recipe
from rsclass.features.request import PATCH_KINDS, WINDOW_KINDS
from rsclass.features.windows import fill_patches, fill_squares
from rsclass.grid import Grid, grow
from rsclass.kernels.features import normalised_difference
from rsclass.raster.scene import Scene
from rsclass.raster.tile import Layout, Tile
from rsclass.staging import PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeatureSource:
    """Tiles of float32 features. A pixel is valid where the scene and every extra raster are."""

    scene: Scene
    recipe: Recipe
    overlays: tuple[FeatureRaster, ...] = ()  # one for each of the recipe's rasters
    _warned: dict[int, object] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, scene: Scene, recipe: Recipe, rasters: Mapping[str, PathLike]) -> "FeatureSource":
        """From a model's `features`. `rasters` stand in for its extra rasters, by name."""
        return cls(scene, recipe, reopen(recipe.rasters, rasters, scene.grid, scene.units_trusted))

    def __str__(self) -> str:
        return " with ".join([str(self.scene), *(extra.raster.path for extra in self.overlays)])

    @property
    def files(self) -> list[str]:
        return [*self.scene.files, *(p for extra in self.overlays for p in extra.raster.files)]

    @property
    def grid(self) -> Grid:
        return self.scene.grid

    @property
    def layout(self) -> Layout:
        parts = [self.scene.layout, *(overlay.layout for overlay in self.overlays)]
        layers = len(self.recipe.features) + len(self.recipe.positions("component")) + 4
        layers += min(len(patches := self.recipe.positions(*PATCH_KINDS)), 24) + 10 * bool(patches)
        return replace(
            parts[0],
            pixel_bytes=sum(part.pixel_bytes for part in parts) + 4 * layers,
            decoded_bytes=sum(part.decoded_bytes for part in parts),
        )

    def prefetch(self, windows: Sequence[Window]) -> None:
        self.scene.prefetch([grow(window, self.recipe.halo) for window in windows])

    def read(self, window: Window) -> Tile:
        recipe = self.recipe
        around = replace(self.scene.read(grow(window, recipe.halo)), halo=recipe.halo)
        valid = around.valid[around.core].copy()
        shape = len(recipe.features), *valid.shape
        if not valid.any():
            return Tile(window, np.zeros(shape, np.float32), valid)

        out = np.empty(shape, np.float32)
        layers = recipe.components(around.values) if recipe.components else around.values
        extras = [overlay.read(window) for overlay in self.overlays]
        for extra in extras:
            valid &= extra.valid
        # Pixels that are not valid may hold anything.
        with np.errstate(over="ignore", invalid="ignore"):
            fill_squares(recipe, layers, around, out)
            fill_patches(recipe, layers, around, out)
            for feature, target in zip(recipe.features, out, strict=True):
                if feature.kind in RASTER_KINDS:
                    _fill_from_raster(feature, extras[feature.inputs[0]].values, target)
                elif feature.kind not in WINDOW_KINDS:
                    source = layers if feature.kind == "component" else around.values
                    _fill_from_pixel(feature, source[:, *around.core], target)
                if (feature.centre, feature.spread) != (0, 1):
                    target -= np.float32(feature.centre)
                    target /= np.float32(feature.spread)
        self._notice_new_categories(extras, out, valid)
        return Tile(window, out, valid)

    def _notice_new_categories(
        self, extras: list[Tile], out: np.ndarray, valid: np.ndarray
    ) -> None:
        features, categories = self.recipe.features, self.recipe.positions("category")
        for number, extra in enumerate(extras):
            of_raster = [i for i in categories if features[i].inputs[0] == number]
            if not of_raster or number in self._warned:
                continue
            new = valid & ~out[of_raster].any(axis=0)
            # Of several threads, only one gets its own tile back.
            if new.any() and self._warned.setdefault(number, id(extra)) == id(extra):
                log.warning(
                    f"{self.overlays[number].raster.path} has categories that training never "
                    f"saw, such as {extra.values[0][new][0]:g}. They count as none of the others. "
                    "Add labels on them, and train again."
                )


def _fill_from_raster(feature: Feature, values: np.ndarray, target: np.ndarray) -> None:
    is_code = feature.kind == "category"
    target[:] = values[0] == feature.number if is_code else values[feature.number - 1]


def _fill_from_pixel(feature: Feature, layers: np.ndarray, target: np.ndarray) -> None:
    if feature.kind == "index":
        first, second = (np.ascontiguousarray(layers[band], np.float32) for band in feature.inputs)
        normalised_difference(first, second, target)
    else:
        target[:] = layers[feature.inputs[0]]
