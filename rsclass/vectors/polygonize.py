"""A map's regions as polygons, a strip of rows at a time. Pixels join at sides, not corners."""

from dataclasses import dataclass

import numpy as np

from rsclass.grid import Grid
from rsclass.kernels import polygons as kernels

_VERTICES_AT_A_CORNER = 4
# In WKB. A ring has four vertices or more, and adds a count and its first vertex again.
_POLYGON_BYTES, _VERTEX_BYTES = 9, 16 + (4 + 16) // 4


@dataclass(frozen=True)
class Polygons:
    """The regions that end in a strip. Only the `kept` ones are in `wkb`, end to end."""

    classes: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray
    kept: np.ndarray
    wkb: np.ndarray
    offsets: np.ndarray


def runs_clockwise(grid: Grid) -> bool:
    """Whether outer rings do, on the ground. They never do in a picture of the map."""
    return grid.is_georeferenced and grid.transform.determinant > 0


class Polygonizer:
    """Memory follows the regions that are open, and the output does not depend on the strips."""

    def __init__(self, grid: Grid, nodata: int, least_pixels: int, least_area: float) -> None:
        columns = grid.width + 2
        a, b, c, d, e, f = map(float, grid.transform[:6])
        # QGIS draws a raster that has no georeferencing downwards from 0.
        self._transform = a, b, c, d, e if grid.is_georeferenced else -e, f
        self._nodata, self._least_pixels, self._least_area = nodata, least_pixels, least_area
        self._row, self._last = 0, np.full((1, columns), nodata, np.uint16)
        self._state = kernels.Tracing(
            vertices=np.empty((0, 5), np.int32),
            runs=np.zeros((2 * columns, 6), np.int64),
            run_areas=np.zeros(2 * columns),
            run_of=np.zeros((2, columns), np.int64),
            ends=np.zeros((columns + 1, 2), np.int64),
            counters=np.zeros(4, np.int64),
        )
        self._state.counters[kernels.FREE] = kernels.NONE

    def add(self, classes: np.ndarray, areas: float | np.ndarray) -> Polygons:
        """Take the next whole rows, with the area of their pixels."""
        state, margins = self._state, ((0, 0), (1, 1))
        areas = np.ascontiguousarray(np.pad(np.broadcast_to(areas, classes.shape), margins))
        classes = np.vstack([self._last, np.pad(classes, margins, constant_values=self._nodata)])
        needed = state.counters[kernels.LIVE] + _VERTICES_AT_A_CORNER * areas.size
        if needed > len(state.vertices):
            state.vertices.resize((needed + areas.size, 5), refcheck=False)
        regions, sizes = np.empty((areas.size, 6), np.int64), np.empty(areas.size)
        kernels.trace(state, classes, areas, self._row, self._nodata, regions, sizes)
        self._row, self._last = self._row + len(areas), classes[-1:]
        closed = state.counters[kernels.CLOSED]
        return self._written(regions[:closed], sizes[:closed])

    def finish(self) -> Polygons:
        """The regions that reach the last row."""
        return self.add(np.full_like(self._last[:, 2:], self._nodata), 0.0)

    def _written(self, regions: np.ndarray, sizes: np.ndarray) -> Polygons:
        classes, pixels = regions[:, kernels.CLASS], regions[:, kernels.PIXELS]
        kept = (pixels >= self._least_pixels) & (sizes >= self._least_area * (1 - 1e-9))
        room = (_POLYGON_BYTES + _VERTEX_BYTES * regions[kept, kernels.VERTICES]).sum()
        wkb, offsets = np.empty(room, np.uint8), np.zeros(kept.sum() + 1, np.int64)
        kernels.to_wkb(self._state, regions, kept, self._transform, wkb, offsets)
        return Polygons(classes, pixels, sizes, kept, wkb[: offsets[-1]], offsets)
