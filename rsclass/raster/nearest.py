"""Nearest-neighbour resampling: which pixels of a file lie under a window of another grid."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from rasterio.windows import Window

from rsclass.grid import Grid
from rsclass.kernels.pixels import gather


@dataclass(frozen=True)
class Nearest:
    source: Window  # of the file
    rows: np.ndarray  # in `source`; these two broadcast to the window's shape
    columns: np.ndarray
    inside: np.ndarray | None  # which pixels lie on the file, unless all do

    def resample(self, block: np.ndarray, out: np.ndarray) -> None:
        """From the bands of `source` to those of the window, with zeros off the file."""
        if self.rows.shape[1] == self.columns.shape[0] == 1 and out.flags.c_contiguous:
            words = f"u{out.itemsize}"
            gather(block.view(words), self.rows[:, 0], self.columns[0], out.view(words))
        else:
            out[:] = block[:, self.rows, self.columns]
        if self.inside is not None:
            out[:, ~self.inside] = 0


@dataclass(frozen=True)
class Placement:
    """How a grid lies on a file's. Comparing their CRSs is slow, so it is done once."""

    grid: Grid
    file: Grid
    offset: tuple[int, int] | None  # where their pixels coincide
    is_upright: bool  # their rows run the same way

    @classmethod
    def of(cls, grid: Grid, file: Grid) -> "Placement":
        offset, relative = grid.offset_on(file), ~file.transform @ grid.transform
        if grid.needs_projection(file) or relative.b or relative.d:
            return cls(grid, file, offset, False)
        return cls(replace(grid, crs=None), replace(file, crs=None), offset, True)

    def nearest(self, window: Window) -> Nearest:
        return (_remembered if self.is_upright else _nearest)(self.grid, self.file, window)


def _nearest(grid: Grid, file: Grid, window: Window) -> Nearest:
    found = grid.nearest_on(file, window)
    rows, columns = found[0].clip(0, file.height - 1), found[1].clip(0, file.width - 1)
    down, across = rows == found[0], columns == found[1]
    top, left = int(rows.min()), int(columns.min())
    source = Window(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
    inside = None if down.all() and across.all() else down & across
    return Nearest(source, rows - top, columns - left, inside)


# A product's coarse bands, and all the dates of a series, ask for the same.
_remembered = lru_cache(16)(_nearest)
