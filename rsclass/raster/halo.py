"""Tiles for work that looks at neighbours."""

import math
from dataclasses import replace
from typing import Protocol, runtime_checkable

from rasterio.windows import Window

from rsclass import settings
from rsclass.raster.engine import Tiling
from rsclass.raster.grid import Grid
from rsclass.raster.shared_blocks import SharedBlocks
from rsclass.raster.tile import Layout, Source, Tile

_TILE_BYTES, _MOST_TILE_BYTES = 40 << 20, 56 << 20
# For GDAL: with all the image's blocks, or with only those of masks and the like.
_CACHE_BYTES, _SPARE_CACHE_BYTES = 72 << 20, 16 << 20
_TIFF_STEP = 16
_LARGEST_SIDE = 512
STACK_ROWS = 1536  # windows go down this far before they move across, to reuse tiles both ways


@runtime_checkable
class Derived(Protocol):
    """A source that computes its tiles from a scene's."""

    @property
    def scene(self) -> Source: ...

    def read_from(self, scene: Source, window: Window) -> Tile: ...


class Overlapping:
    """A source whose windows overlap, so that its decoded blocks are worth keeping."""

    def __init__(self, source: Source) -> None:
        self.source, self._blocks = source, _shared_blocks(source)
        self._derived = source if isinstance(source, Derived) else None

    def __str__(self) -> str:
        return str(self.source)

    @property
    def grid(self) -> Grid:
        return self.source.grid

    @property
    def layout(self) -> Layout:
        layout, least = self.source.layout, _SPARE_CACHE_BYTES if self._blocks else _CACHE_BYTES
        return replace(layout, cache_bytes=max(layout.cache_bytes, least))

    def read(self, window: Window) -> Tile:
        if self._blocks and self._derived:
            return self._derived.read_from(self._blocks, window)
        return (self._blocks or self.source).read(window)


def square_side(pixel_bytes: int, halo: int, step: int = 1, room: int = _TILE_BYTES) -> int:
    """The side of a tile that fits in memory with its halo: a multiple of `step` if it can be."""
    most = min(max(math.isqrt(room // pixel_bytes) - 2 * halo, _TIFF_STEP), _LARGEST_SIDE)
    step = math.lcm(step, _TIFF_STEP)
    return most - most % (step if step <= most else _TIFF_STEP)


def plan_squares(source: Source, extra_bytes: int, halo: int) -> Tiling:
    """Windows for `Overlapping`: square, since they have the least halo, and in an order that
    keeps the blocks which they share in memory."""
    if side := settings.current().tile_size:
        return Tiling(source.grid, side, side)
    pixel_bytes = source.layout.pixel_bytes + extra_bytes
    if (side := square_side(pixel_bytes, halo)) < 6 * halo:
        side = square_side(pixel_bytes, halo, room=_MOST_TILE_BYTES)
    if not (blocks := _shared_blocks(source)):
        return Tiling(source.grid, side, side, max(source.layout.block_shape[0] // side, 1))
    if not blocks.is_striped:
        return Tiling(source.grid, side, side, STACK_ROWS // side)
    height = (blocks.tallest - 2 * halo) // _TIFF_STEP * _TIFF_STEP
    return Tiling(source.grid, min(height, side) if height >= max(halo, 32) else side, side)


def _shared_blocks(source: Source) -> SharedBlocks | None:
    blocks = SharedBlocks(source.scene if isinstance(source, Derived) else source)
    return blocks if blocks.is_useful else None
