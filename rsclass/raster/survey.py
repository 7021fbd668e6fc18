"""A seeded sample of a scene's valid pixels, the same however the file is laid out."""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rsclass.raster.engine import Tiling, sweep
from rsclass.raster.halo import Overlapping
from rsclass.raster.tile import Source, Tile

_PATCH_SIDE = 512
_PATCH_VALUES = 1 << 22


def fixed_windows(source: Source, bands: int, height: int = _PATCH_SIDE) -> list[Window]:
    """Windows that depend on nothing but the grid and the number of bands."""
    while height * _PATCH_SIDE * bands > _PATCH_VALUES and height > 16:
        height //= 2
    return Tiling(source.grid, height, _PATCH_SIDE).windows


def survey(
    source: Source, bands: int, size: int, *, patches: int, seed: int, rows: int = _PATCH_SIDE
) -> np.ndarray:
    """Up to `size` pixels, as (bands, pixels), from about `patches` squares spread over the scene.

    A scene with no more squares than that is sampled everywhere. Where squares are nodata,
    more are read in their stead, so the sample is empty only if the scene is.
    """
    windows = fixed_windows(source, bands, rows)
    random = np.random.default_rng(seed)
    # Steps of the golden ratio: any run of them is spread evenly, and follows no row or column.
    rank = (random.random() + np.arange(len(windows)) * 0.6180339887498949) % 1
    queue = list(np.argsort(rank, kind="stable"))
    wanted = patches * windows[0].height * windows[0].width // 2

    is_striped = source.layout.block_shape[1] >= source.grid.width > _PATCH_SIDE
    if is_striped and patches > len({window.row_off for window in windows}):
        source = Overlapping(source)  # squares side by side share their strips

    kept, priorities = np.empty((bands, 0)), np.empty(0)
    seen, draw = 0, _Draw(size, seed)
    while queue and seen < wanted:
        batch, queue = [windows[i] for i in sorted(queue[:patches])], queue[patches:]
        parts, part_priorities, held = [kept], [priorities], len(priorities)
        for _, (valid_count, pixels, priority) in sweep(source, draw, batch, task="Sampling"):
            seen += valid_count
            parts.append(pixels)
            part_priorities.append(priority)
            if (held := held + len(priority)) > 2 * size:
                kept, priorities = _lowest(parts, part_priorities, size)
                parts, part_priorities, held = [kept], [priorities], size
                draw.bar = priorities.max()
        kept, priorities = _lowest(parts, part_priorities, size)
    return np.ascontiguousarray(kept)


@dataclass
class _Draw:
    """Of a tile, the pixels that may be among the `size` with the lowest random priority."""

    size: int
    seed: int
    bar: float = 1.0  # falls as the sample fills; it spares work, and never changes the outcome

    def __call__(self, tile: Tile) -> tuple[int, np.ndarray, np.ndarray]:
        random = np.random.default_rng([self.seed, tile.window.row_off, tile.window.col_off])
        priority = random.random(tile.valid.size)
        chosen = np.flatnonzero(tile.valid.ravel() & (priority <= self.bar))
        chosen = chosen[_lowest_of(priority[chosen], self.size)]
        pixels = tile.values.reshape(len(tile.values), -1).take(chosen, axis=1)
        return tile.valid_count, pixels, priority[chosen]


def _lowest(
    parts: list[np.ndarray], priorities: list[np.ndarray], size: int
) -> tuple[np.ndarray, np.ndarray]:
    pixels, priority = np.concatenate(parts, axis=1), np.concatenate(priorities)
    keep = _lowest_of(priority, size)
    return pixels.take(keep, axis=1), priority[keep]


def _lowest_of(priority: np.ndarray, size: int) -> np.ndarray:
    """The positions of the `size` lowest, in their own order."""
    if len(priority) <= size:
        return np.arange(len(priority))
    return np.flatnonzero(priority <= np.partition(priority, size - 1)[size - 1])
