"""An array in memory as a source of tiles."""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass import limits
from rsclass.grid import Grid, overlap, slices_within
from rsclass.raster.scene import kernel_dtype
from rsclass.raster.tile import Layout, Tile


@dataclass(frozen=True)
class ArraySource:
    """A pixel is nodata where any band is masked or not finite."""

    values: np.ndarray  # (bands, rows, columns)

    def __str__(self) -> str:
        return "The array"

    @property
    def grid(self) -> Grid:
        return Grid(self.values.shape[1], self.values.shape[2], Affine.identity(), None)

    @property
    def layout(self) -> Layout:
        pixel_bytes = len(self.values) * kernel_dtype(self.values.dtype).itemsize
        return Layout((1, self.grid.width), pixel_bytes)

    def read(self, window: Window) -> Tile:
        valid = np.zeros((window.height, window.width), bool)
        values = np.zeros((len(self.values), *valid.shape), kernel_dtype(self.values.dtype))
        if present := overlap(window, self.grid.window):
            part, inner = self.values[:, *present.toslices()], slices_within(present, window)
            values[:, *inner] = np.ma.getdata(part)
            valid[inner] = ~np.ma.getmaskarray(part).any(axis=0)
        if values.dtype.kind == "f":
            valid &= (np.abs(values) < limits.MAGNITUDE).all(axis=0)
        return Tile(window, values, valid)
