"""An image read only where it has labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from rasterio.windows import Window

from rsclass.grid import Grid, grow, overlap, shift, slices_within
from rsclass.labels.base import LabelledPixels, Labels
from rsclass.labels.patches import find_pieces
from rsclass.labels.raster import RasterLabels
from rsclass.raster.engine import Tiling
from rsclass.raster.tile import Layout, Source, SparseSource, Tile

_USUAL_BLOCK, _CELL = 512, 128
_CELL_COST = 6  # times its share of a block, as measured in JPEG 2000


@dataclass(frozen=True, kw_only=True)
class LabelledTile(Tile):
    """Pixels away from the labels are not read, and count as invalid."""

    labelled: LabelledPixels  # a raster's groups are pieces of patches
    seams: np.ndarray | None  # that join those pieces
    eroded: np.ndarray  # the group of each pixel that erosion took from `labelled`


@dataclass(frozen=True)
class LabelledSource:
    image: Source
    labels: Labels
    erode: int = 0  # pixels, that polygons and patches lose along the edges of their class
    _sparse_blocks: dict[Window, bool] = field(default_factory=dict, compare=False)

    @property
    def grid(self) -> Grid:
        return self.image.grid

    @property
    def layout(self) -> Layout:
        return self.image.layout

    def read(self, window: Window) -> LabelledTile:
        if isinstance(self.labels, RasterLabels):
            labelled, seams = find_pieces(self.labels, window)
        else:
            labelled, seams = self.labels.within(window), None
        labelled, eroded = self._eroded(labelled, window)
        wanted = np.zeros((window.height, window.width), bool)
        wanted.ravel()[labelled.pixels] = True
        values, valid = np.empty((0, *wanted.shape), np.uint8), np.zeros_like(wanted)
        image, block = self.image, self.layout.block_shape
        if min(block) > _USUAL_BLOCK and self._are_sparse(window):
            image, block = SparseSource(image), (_CELL, _CELL)
        for part in _parts_to_read(wanted, window, block):
            tile = image.read(part)
            if not len(values):
                values = np.empty((len(tile.values), *wanted.shape), tile.values.dtype)
            where = shift(part, -window.row_off, -window.col_off).toslices()
            values[:, *where], valid[where] = tile.values, tile.valid
        return LabelledTile(window, values, valid, labelled=labelled, seams=seams, eroded=eroded)

    def _eroded(self, found: LabelledPixels, window: Window) -> tuple[LabelledPixels, np.ndarray]:
        if not self.erode or self.labels.kind == "points":
            return found, np.empty(0, np.int64)
        from scipy.ndimage import maximum_filter, minimum_filter

        around = overlap(grow(window, self.erode), self.grid.window) or window
        nearby, side = self.labels.within(around), 2 * self.erode + 1
        classes = np.full((around.height, around.width), -1, np.int16)
        classes.flat[nearby.pixels] = nearby.classes
        inside = maximum_filter(classes, side) == minimum_filter(classes, side)
        kept, groups = inside[slices_within(window, around)].ravel()[found.pixels], found.groups
        assert groups is not None
        rest = found.pixels[kept], found.classes[kept], groups[kept]
        return LabelledPixels(*rest, found.contested), groups[~kept]

    def _are_sparse(self, window: Window) -> bool:
        """Whether the labels are so few, in the block where `window` starts, that decoding
        the cells around them costs less than decoding it all."""
        height, width = self.layout.block_shape
        top, left = window.row_off // height * height, window.col_off // width * width
        if (block := overlap(Window(left, top, width, height), self.grid.window)) is None:
            return False
        if block not in self._sparse_blocks:
            cells = Tiling(self.grid.crop(block), _CELL, _CELL).windows
            labelled = sum(self.labels.touches(shift(cell, top, left)) for cell in cells)
            self._sparse_blocks[block] = labelled * _CELL_COST < len(cells)
        return self._sparse_blocks[block]


def _parts_to_read(wanted: np.ndarray, window: Window, block: tuple[int, int]) -> Iterator[Window]:
    """Few rectangles that hold every wanted pixel, and reach into no block without one."""
    if not wanted.any():
        return
    tops = _block_edges(window.row_off, window.height, block[0])
    lefts = _block_edges(window.col_off, window.width, block[1])
    by_row = np.logical_or.reduceat(wanted, lefts[:-1], axis=1)
    touched = np.logical_or.reduceat(by_row, tops[:-1], axis=0)
    for first, stop in _stretches(touched):
        for left, right in _stretches(touched[first, :, None]):
            if touched[first, left]:
                rows, columns = slice(tops[first], tops[stop]), slice(lefts[left], lefts[right])
                corner = window.row_off + rows.start, window.col_off + columns.start
                yield shift(_box_around(wanted[rows, columns]), *corner)


def _box_around(wanted: np.ndarray) -> Window:
    down, across = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
    return Window.from_slices(*((int(at[0]), int(at[-1]) + 1) for at in (down, across)))


def _block_edges(offset: int, length: int, block: int) -> list[int]:
    return [0, *range(block - offset % block, length, block), length]


def _stretches(rows: np.ndarray) -> Iterator[tuple[int, int]]:
    """Where each run of equal rows starts and stops."""
    changes = np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1
    return pairwise([0, *changes.tolist(), len(rows)])
