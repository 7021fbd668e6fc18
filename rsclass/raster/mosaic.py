"""Files that lie side by side, read as one raster."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from rsclass.bands.names import band_colour, band_number
from rsclass.errors import ImageError, listed
from rsclass.grid import Bounds, Grid, grow, overlap
from rsclass.raster.file import Raster

log = logging.getLogger(__name__)

_MOST_OPEN_PARTS = 16


class Mosaic(Raster):
    """Each pixel comes from the first part that has data there.

    Parts in different units give each one's scale and offset as `conversions`. The mosaic then
    holds the converted values.
    """

    def __init__(
        self,
        parts: Sequence[Raster],
        grid: Grid,
        conversions: Sequence[tuple[float, float]] = (),
    ) -> None:
        self.__setstate__(parts[0].__getstate__())
        self.parts, self.grid, self.conversions = tuple(parts), grid, tuple(conversions)
        self.files = [file for part in parts for file in part.files]
        self.has_mask_band = False
        if conversions:
            self.dtypes, self.nodata = ("float64",) * self.count, (None,) * self.count

    def read(
        self, grid: Grid, window: Window, indexes: Sequence[int], out: np.ndarray
    ) -> np.ndarray | None:
        if len(self.parts) == 1:
            return _read_part(self.parts[0], grid, window, indexes, out)
        self.prefetch(grid, [window], indexes)
        out[:] = 0
        covered, done = np.zeros((2, *out.shape[1:]), bool)
        values = np.empty_like(out)
        for number, part in self._parts_under(grid, window):
            inside = _read_part(part, grid, window, indexes, values)
            inside = np.ones_like(done) if inside is None else inside
            # A collar of zeros gives way to a neighbour too, declared or not.
            fill = np.array([part.nodata[index - 1] or 0 for index in indexes])[:, None, None]
            has_data = inside & ((values != fill) & (values == values)).any(axis=0)
            if self.conversions:
                inside = inside if part.nodata[0] is None else has_data
                values[:] = values * self.conversions[number][0] + self.conversions[number][1]
            np.copyto(out, values, where=(has_data & ~done) | (inside & ~covered))
            covered |= inside
            done |= has_data
            if len(self.parts) > _MOST_OPEN_PARTS:
                part.release()
        return None if covered.all() else covered

    def prefetch(self, grid: Grid, windows: Sequence[Window], indexes: Sequence[int]) -> None:
        under = (self._parts_under(grid, window) for window in windows if self.is_remote)
        for part in dict(pair for pairs in under for pair in pairs).values():
            part.prefetch(grid, windows, indexes)

    def release(self) -> None:
        for part in self.parts:
            part.release()

    def _parts_under(self, grid: Grid, window: Window) -> list[tuple[int, Raster]]:
        known, footprints = self.__dict__.get("_footprints", (None, []))
        if known is not grid:
            footprints = [_around(part.grid.bounds, part.grid, grid) for part in self.parts]
            self._footprints = grid, footprints
        pairs = enumerate(zip(self.parts, footprints, strict=True))
        return [
            (number, part) for number, (part, extent) in pairs if overlap(grow(extent, 1), window)
        ]


def _read_part(
    part: Raster, grid: Grid, window: Window, indexes: Sequence[int], out: np.ndarray
) -> np.ndarray | None:
    inside = part.read(grid, window, indexes, out)
    return part.read_mask(grid, window) if part.has_mask_band else inside


def joined_tiles(rasters: Sequence[Raster]) -> list[Raster]:
    """`rasters`, with a mosaic in the place of those that are tiles of one image."""
    alike: dict[object, list[Raster]] = {}
    for raster in rasters:
        alike.setdefault(_content(raster), []).append(raster)
    mosaics: dict[Raster, Raster] = {}
    for tiles in filter(_lie_side_by_side, alike.values()):
        log.info(
            f"Mosaicking {len(tiles)} tiles: {listed((PurePath(t.path).name for t in tiles), 3)}."
        )
        grids = [tile.grid for tile in tiles]
        mosaic = Mosaic(tiles, common_grid(grids))
        warn_of_gaps(grids, mosaic.grid)
        mosaics |= dict.fromkeys(tiles, mosaic)
    return list(dict.fromkeys(mosaics.get(raster, raster) for raster in rasters))


def common_grid(grids: Sequence[Grid], area: Bounds | None = None) -> Grid:
    """The pixels of the commonest CRS, over all of `grids` that lies in an area in degrees."""
    grids = list({(g.transform, g.height, g.width, str(g.crs)): g for g in grids}.values())
    [(crs, _)] = Counter(str(grid.crs) for grid in grids).most_common(1)
    first = next(grid for grid in grids if str(grid.crs) == crs)
    if not grids[1:] and area is None:
        return first
    ranges = np.array([_around(grid.bounds, grid, first).toranges() for grid in grids])
    (top, left), (bottom, right) = ranges[..., 0].min(0).tolist(), ranges[..., 1].max(0).tolist()
    whole: Window | None = Window(left, top, right - left, bottom - top)
    if area is not None and first.crs:
        # Far from its zone a projection fails, so the area is first cut down to the images.
        west, south, east, north = transform_bounds(first.crs, 4326, *first.crop(whole).bounds)
        if west < east and area[0] < area[2]:
            near = max(area[0], west), max(area[1], south), min(area[2], east), min(area[3], north)
            area = near if near[0] < near[2] and near[1] < near[3] else area
        whole = overlap(whole, _around(transform_bounds(4326, first.crs, *area), first, first))
    if whole is None:
        raise ImageError("No image reaches the area that was searched. Search again.")
    return first.crop(whole)


def warn_of_gaps(tiles: Sequence[Grid], grid: Grid) -> None:
    steps = (np.arange(400) + 0.5) / 400
    rows, columns = steps[:, None] * grid.height, steps * grid.width
    covered = np.zeros((400, 400), bool)
    for (top, bottom), (left, right) in {_around(t.bounds, t, grid).toranges() for t in tiles}:
        covered |= (top <= rows) & (rows < bottom) & (left <= columns) & (columns < right)
    if not covered.all():
        log.warning(
            f"No tile covers {max(1 - covered.mean(), 0.001):.1%} of the image, which is nodata "
            "there. Check that none is missing."
        )


def _around(bounds: Bounds, source: Grid, grid: Grid) -> Window:
    """The pixels of `grid`, which may lie beyond it, around `bounds` in the CRS of `source`."""
    if source.crs and grid.crs and source.crs != grid.crs:
        bounds = transform_bounds(source.crs, grid.crs, *bounds)
    left, bottom, right, top = bounds
    found = grid.positions(np.array([left, right] * 2), np.array([top, top, bottom, bottom]))
    rows, columns = np.nan_to_num(found).clip(-(2**40), 2**40)
    row, column = (math.floor(part.min() + 1e-3) for part in (rows, columns))
    height, width = math.ceil(rows.max() - 1e-3) - row, math.ceil(columns.max() - 1e-3) - column
    return Window(column, row, max(width, 1), max(height, 1))


def _content(raster: Raster) -> object:
    """What the tiles of an image share. Of a single band, only the file's name may tell."""
    stem = PurePath(raster.path).stem
    name = band_number(stem) or band_colour(stem) or raster.descriptions[0]
    if raster.count == 1 and not name:
        name = re.sub(r"\d+", "", stem)
    units = str(raster.nodata), raster.scales, raster.offsets
    return name, raster.descriptions, raster.dtypes, units


def _lie_side_by_side(rasters: Sequence[Raster]) -> bool:
    """Files that are meant to be stacked share most of their ground, and tiles at most an edge."""
    first = rasters[0].grid
    if len(rasters) < 2 or not all(raster.grid.crs for raster in rasters):
        return False
    if all(raster.grid == first for raster in rasters):
        return False
    ranges = np.array([_around(r.grid.bounds, r.grid, first).toranges() for r in rasters], float)
    starts, ends = ranges[..., 0], ranges[..., 1]
    shared = (np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)).clip(0).prod(2)
    areas = shared.diagonal().copy()
    np.fill_diagonal(shared, 0)
    return bool((shared < 0.5 * np.maximum(areas[:, None], areas)).all() and (shared < areas).all())
