"""A seeded sample of a scene's valid pixels, the same however the file is laid out."""

from functools import partial

import numpy as np
from rasterio.windows import Window

from rsclass.raster.engine import Tiling, sweep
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

    kept, priorities = np.empty((bands, 0)), np.empty(0)
    seen = 0
    while queue and seen < wanted:
        batch, queue = [windows[i] for i in sorted(queue[:patches])], queue[patches:]
        parts, part_priorities, held = [kept], [priorities], len(priorities)
        draw = partial(_draw, size=size, seed=seed, bar=[1.0])
        for _, (valid_count, pixels, priority) in sweep(source, draw, batch, task="Sampling"):
            seen += valid_count
            parts.append(pixels)
            part_priorities.append(priority)
            if (held := held + len(priority)) > 2 * size:
                kept, priorities = _lowest(parts, part_priorities, size)
                parts, part_priorities, held = [kept], [priorities], size
                draw.keywords["bar"][0] = priorities.max()
        kept, priorities = _lowest(parts, part_priorities, size)
    return np.ascontiguousarray(kept)


def _draw(tile: Tile, size: int, seed: int, bar: list[float]) -> tuple[int, np.ndarray, np.ndarray]:
    """The tile's pixels that may be among the `size` with the lowest random priority.

    `bar` falls as the sample fills; it only spares work, and never changes the outcome.
    """
    window: Window = tile.window
    priority = np.random.default_rng([seed, window.row_off, window.col_off]).random(tile.valid.size)
    chosen = np.flatnonzero(tile.valid.ravel() & (priority <= bar[0]))
    if len(chosen) > size:
        chosen = chosen[priority[chosen] <= np.partition(priority[chosen], size - 1)[size - 1]]
    pixels = tile.values.reshape(len(tile.values), -1).take(chosen, axis=1)
    return tile.valid_count, pixels, priority[chosen]


def _lowest(
    parts: list[np.ndarray], priorities: list[np.ndarray], size: int
) -> tuple[np.ndarray, np.ndarray]:
    pixels, priority = np.concatenate(parts, axis=1), np.concatenate(priorities)
    if len(priority) <= size:
        return pixels, priority
    keep = np.flatnonzero(priority <= np.partition(priority, size - 1)[size - 1])
    return pixels.take(keep, axis=1), priority[keep]
