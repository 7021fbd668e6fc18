"""Features of a pixel's neighbourhood.

Each function fills its own layers of `out`, the core of the tile `around`, from `layers`: the
bands or the components over that whole tile.
"""

from collections.abc import Mapping

import numpy as np

from rsclass.features.recipe import Recipe
from rsclass.features.request import PATCH_KINDS, SQUARE_KINDS
from rsclass.kernels.features import window_statistics
from rsclass.methods.edge_filter import edge_keeping_mean
from rsclass.raster.tile import Tile

_LAYERS_AT_ONCE = 12  # each takes two copies; more would share the weights better


def fill_squares(recipe: Recipe, layers: np.ndarray, around: Tile, out: np.ndarray) -> None:
    """Means and textures, over the valid pixels of each window."""
    wanted: dict[int, dict[int, dict[str, np.ndarray]]] = {}  # by layer, width and kind
    for position in recipe.positions(*SQUARE_KINDS):
        feature = recipe.features[position]
        by_width = wanted.setdefault(feature.inputs[0], {})
        by_width.setdefault(feature.number, {})[feature.kind] = out[position]
    if not wanted:
        return
    rows, columns = around.valid.shape
    padded, scratch = np.zeros((rows, columns + 16), np.float32), np.zeros((2, columns + 16))

    def measure(width: int, counts: np.ndarray, targets: Mapping[str, np.ndarray]) -> None:
        skip = around.halo - width // 2
        window_statistics(padded, width, skip, counts, scratch, *map(targets.get, SQUARE_KINDS))

    padded[:, :columns] = around.valid
    counts = {}
    for width in {width for by_width in wanted.values() for width in by_width}:
        counts[width] = np.full(out.shape[1:], width**2, np.float32)
        if not around.valid.all():
            measure(width, np.ones_like(counts[width]), {"mean": counts[width]})
    for layer, by_width in wanted.items():
        np.copyto(padded[:, :columns], layers[layer], "unsafe", where=around.valid)
        for width, targets in by_width.items():
            measure(width, counts[width], targets)


def fill_patches(recipe: Recipe, layers: np.ndarray, around: Tile, out: np.ndarray) -> None:
    """Means and textures, over the pixels of each window that are like its centre."""
    wanted = {position: recipe.features[position] for position in recipe.positions(*PATCH_KINDS)}
    if not (wanted and recipe.likeness):
        return
    guide, valid = recipe.likeness(around.values), around.valid
    for width in {feature.number for feature in wanted.values()}:
        of_width = {position: f for position, f in wanted.items() if f.number == width}
        needed = sorted({feature.inputs[0] for feature in of_width.values()})
        textured = any(feature.kind == "patch-texture" for feature in of_width.values())
        for at in range(0, len(needed), _LAYERS_AT_ONCE):
            group = needed[at : at + _LAYERS_AT_ONCE]
            chosen = [layers[layer] for layer in group]
            found = edge_keeping_mean(chosen, guide, valid, width // 2, 1, variance=textured)
            for position, feature in of_width.items():
                result = found[PATCH_KINDS.index(feature.kind)]
                if feature.inputs[0] in group and result is not None:
                    row = result[group.index(feature.inputs[0]), : valid.size]
                    core = row.reshape(valid.shape)[around.core]
                    finish = np.positive if feature.kind == "patch-mean" else np.sqrt
                    finish(core, out=out[position])
