"""A file that holds many dates, read once for them all."""

import threading
from collections.abc import Iterable, Sequence

import numpy as np
from rasterio.windows import Window

from rsclass.grid import Grid
from rsclass.raster.file import Raster


class LayeredRaster(Raster):
    """Each thread keeps its last window. Read date by date, every block would be decoded again."""

    def __init__(self, raster: Raster, indexes: Iterable[int]) -> None:
        self.__setstate__(raster.__getstate__())
        self.places = {index: place for place, index in enumerate(sorted(indexes))}

    def read(
        self, grid: Grid, window: Window, indexes: Sequence[int], out: np.ndarray
    ) -> np.ndarray | None:
        if not self.places.keys() >= set(indexes):
            return super().read(grid, window, indexes, out)
        last = vars(vars(self).setdefault("_last", threading.local()))
        if last.get("window") != window or last["grid"] is not grid:
            last.clear()
            layers = np.empty((len(self.places), window.height, window.width), out.dtype)
            inside = super().read(grid, window, list(self.places), layers)
            last.update(grid=grid, window=window, layers=layers, inside=inside)
        for index, target in zip(indexes, out, strict=True):
            target[:] = last["layers"][self.places[index]]
        return None if last["inside"] is None else last["inside"].copy()

    def forget(self) -> None:
        vars(vars(self).get("_last", threading.local())).clear()
