"""A seeded sample of a scene's valid pixels, the same however the file is laid out."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window, union

from rsclass.grid import overlap, shift, slices_within
from rsclass.raster.engine import Tiling, sweep
from rsclass.raster.tile import Source, Tile

_PATCH_SIDE = 512
_PATCH_VALUES = 1 << 22


def fixed_windows(source: Source, bands: int, height: int = _PATCH_SIDE) -> list[Window]:
    """Windows that depend on nothing but the grid and the number of bands."""
    while height * _PATCH_SIDE * bands > _PATCH_VALUES and height > 16:
        height //= 2
    return Tiling(source.grid, height, _PATCH_SIDE).windows


def evenly_spread(count: int, start: float = 0.0) -> list[int]:
    """An order of `count` windows by steps of the golden ratio: any run of them is spread evenly,
    and follows no row or column."""
    return np.argsort((start + np.arange(count) * 0.6180339887498949) % 1, kind="stable").tolist()


def survey(
    source: Source, bands: int, size: int, *, patches: int, seed: int, rows: int = _PATCH_SIDE
) -> np.ndarray:
    """Up to `size` pixels, as (bands, pixels), from about `patches` squares spread over the scene.

    A scene with no more squares than that is sampled everywhere. Where squares are nodata,
    more are read in their stead, so the sample is empty only if the scene is.
    """
    windows = fixed_windows(source, bands, rows)
    random = np.random.default_rng(seed)
    queue = evenly_spread(len(windows), random.random())
    wanted = patches * windows[0].height * windows[0].width // 2

    parts: list[_Drawn] = []
    seen, bar = 0, _Bar()
    for start in range(0, len(queue), patches):
        chosen = sorted(queue[start : start + patches])
        batch = {start + number: windows[i] for number, i in enumerate(chosen)}
        draw = partial(_draw, batch, size, seed, bar)
        for _, part in sweep(source, draw, _reads(source, list(batch.values())), task="Sampling"):
            seen += part.valid_count
            parts.append(part)
            if sum(len(part.priorities) for part in parts) > 2 * size:
                parts = [_lowest(parts, size)]
                bar.priority = parts[0].priorities.max()
        if seen >= wanted:
            break
    sample = _lowest(parts, size)
    return sample.pixels.take(np.argsort(sample.places), axis=1).astype(np.float64)


class _Drawn(NamedTuple):
    pixels: np.ndarray  # (bands, pixels)
    priorities: np.ndarray  # random; the lowest make the sample
    places: np.ndarray  # patch by patch, then row by row
    valid_count: int  # of the pixels that they were drawn from


@dataclass
class _Bar:
    """It falls as the sample fills, which spares work and never changes the outcome."""

    priority: float = 1.0


def _reads(source: Source, patches: list[Window]) -> list[Window]:
    """The patches or, in a striped file, slabs across those side by side, which share strips."""
    strip_rows, block_width = source.layout.block_shape
    if block_width < source.grid.width:
        return patches
    slabs = []
    for _, beside in groupby(patches, lambda patch: patch.row_off):
        span = Window(*map(int, union(*beside).flatten()))
        rows = max(span.height * _PATCH_SIDE // (2 * span.width), 1)
        rows = rows // strip_rows * strip_rows or rows
        parts = Tiling(source.grid.crop(span), rows, span.width).windows
        slabs += [shift(part, span.row_off, span.col_off) for part in parts]
    return slabs


def _draw(patches: dict[int, Window], size: int, seed: int, bar: _Bar, tile: Tile) -> _Drawn:
    """The tile's pixels that may be in the sample. It holds whole rows of the patches it meets."""
    parts = []
    for number, patch in patches.items():
        if (shared := overlap(patch, tile.window)) is None:
            continue
        rows, columns = slices_within(shared, tile.window)
        valid, skipped = tile.valid[rows, columns], (shared.row_off - patch.row_off) * patch.width
        stream = np.random.PCG64([seed, patch.row_off, patch.col_off]).advance(skipped)
        priorities = np.random.Generator(stream).random(valid.size)
        chosen = np.flatnonzero(valid.ravel() & (priorities <= bar.priority))
        chosen = chosen[_lowest_of(priorities[chosen], size)]
        at = (rows.start + chosen // patch.width) * tile.window.width + columns.start
        pixels = tile.values.reshape(len(tile.values), -1).take(at + chosen % patch.width, axis=1)
        keys = number * _PATCH_SIDE**2 + skipped + chosen
        parts.append(_Drawn(pixels, priorities[chosen], keys, int(np.count_nonzero(valid))))
    return _lowest(parts, size)


def _lowest(parts: list[_Drawn], size: int) -> _Drawn:
    *columns, counts = zip(*parts, strict=True)
    pixels, priorities, keys = map(np.hstack, columns)
    keep = _lowest_of(priorities, size)
    return _Drawn(pixels.take(keep, axis=1), priorities[keep], keys[keep], sum(counts))


def _lowest_of(priorities: np.ndarray, size: int) -> np.ndarray:
    """The positions of the `size` lowest, in their own order."""
    if len(priorities) <= size:
        return np.arange(len(priorities))
    return np.flatnonzero(priorities <= np.partition(priorities, size - 1)[size - 1])
