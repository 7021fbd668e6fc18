"""Turn a map into polygons."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.assessment.class_map import ClassMap, open_map_file, read_class_map
from rsclass.errors import OptionError, only_nodata
from rsclass.grid import Grid
from rsclass.legend import LandClass
from rsclass.raster.area import PixelAreas, parse_area
from rsclass.raster.engine import Tiling, sweep
from rsclass.raster.maps import ClassAreas, MapCodes
from rsclass.staging import PathLike, Staging
from rsclass.vectors.polygonize import Polygonizer, Polygons, runs_clockwise
from rsclass.vectors.shapefile import REAL, Batch, Field, write_shapefile
from rsclass.vectors.styles import style_by_class
from rsclass.vectors.writing import GEOMETRY, stream_polygons, vector_driver

log = logging.getLogger(__name__)

_FIELDS = {"class_id": "int32", "class_name": "string", "area_ha": "float64", GEOMETRY: "binary"}
_READ_PIXELS, _TRACED_PIXELS = 1 << 18, 1 << 16  # at a time
_TALLEST_STRIP = 512


@dataclass(frozen=True)
class PolygonsResult:
    areas: ClassAreas  # of the polygons written
    counts: np.ndarray  # of polygons: for each class, then for unclassified
    left_out: int  # regions under the least area

    def to_json(self) -> dict[str, Any]:
        areas = self.areas.to_json()
        del areas["nodata"]
        for row, count in zip([*areas["classes"], areas["unclassified"]], self.counts, strict=True):
            row["polygons"] = int(count)
        return {"polygons": int(self.counts.sum()), "left_out": self.left_out, **areas}


def polygons(
    map: PathLike,
    output: PathLike,
    *,
    min_area: int | str | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
) -> PolygonsResult:
    """Write a polygon for each region of `map`, in the format that `output`'s ending names.

    `min_area` leaves out smaller regions. It is in pixels, or text such as "0.5ha".
    """
    vector_driver(output)
    raster = open_map_file(map, nodata)
    areas = PixelAreas.of(raster.grid)
    least = (0, 0.0) if min_area is None else parse_area(min_area, "--min-area", areas, map)
    with Staging([output], inputs=raster.files, overwrite=overwrite) as staging:
        class_map = read_class_map(raster, raster.grid)
        codes = class_map.codes
        classes = [*codes.legend, LandClass(codes.unclassified, "unclassified", "#000000")]
        totals = _Totals(codes, areas)
        traced = _traced(class_map, areas, *least)
        _write(staging.path(output), traced, totals, classes, areas, raster.grid)
        result = totals.result()
        if not result.counts.any():
            if result.left_out:
                raise OptionError(f"Every region of {map} is under {min_area}. Lower --min-area.")
            raise only_nodata(map)
        drawn = [item for item, count in zip(classes, result.counts, strict=True) if count]
        style_by_class(staging.path(output), output, "class_id", drawn)
    if result.left_out:
        log.info(
            f"{result.left_out:,} regions under {min_area} are left out, as gaps. To merge them "
            f"with their neighbours instead, first run: rsclass smooth --sieve {min_area}"
        )
    return result


def _traced(
    class_map: ClassMap, areas: PixelAreas | None, least_pixels: int, least_hectares: float
) -> Iterator[Polygons]:
    grid = class_map.grid
    polygonizer = Polygonizer(grid, len(class_map.legend) + 1, least_pixels, least_hectares)
    # Whole blocks are read, so none waits in the cache.
    height, width = class_map.raster.block_shape
    height *= max(_READ_PIXELS // (height * width), 1) if width >= grid.width else 1
    windows = Tiling(
        grid, min(height, _TALLEST_STRIP), width * max(_READ_PIXELS // (height * width), 1)
    ).windows
    tiles = sweep(class_map, attrgetter("values"), windows, task="Tracing")
    step = max(_TRACED_PIXELS // grid.width, 1)
    for first, strip in groupby(tiles, lambda tile: tile[0].row_off):
        parts = [values[0] for _, values in strip]
        for top in range(0, len(parts[0]), step):
            rows = np.hstack([part[top : top + step] for part in parts])
            window = Window(0, first + top, grid.width, len(rows))
            yield polygonizer.add(rows, areas.within(window) if areas else 0.0)
    yield polygonizer.finish()


def _write(
    path: Path,
    traced: Iterator[Polygons],
    totals: "_Totals",
    classes: list[LandClass],
    areas: PixelAreas | None,
    grid: Grid,
) -> None:
    # A loop's variable would keep one more copy of a vast polygon while it is written.
    traced = map(totals.add, traced)
    ids, names = [item.id for item in classes], [item.name for item in classes]
    if path.suffix != ".shp":
        by_class = np.array(ids, np.int32), np.array(names, object)
        stream_polygons(path, map(partial(_columns, *by_class, areas), traced), _FIELDS, grid.crs)
        return
    fields = {"class_id": Field.holding(ids), "class_name": Field.holding(names), "area_ha": REAL}
    cells = fields["class_id"].cells(ids), fields["class_name"].cells(names)
    batches = map(partial(_records, *cells, areas), traced)
    write_shapefile(path, batches, fields, grid.crs, is_clockwise=runs_clockwise(grid))


def _columns(
    ids: np.ndarray, names: np.ndarray, areas: PixelAreas | None, found: Polygons
) -> dict[str, Any]:
    positions, wkb = found.classes[found.kept], found.wkb.data
    return {
        "class_id": ids[positions],
        "class_name": names[positions],
        "area_ha": _hectares(found, areas) if areas else [None] * len(positions),
        GEOMETRY: [wkb[start:stop].tobytes() for start, stop in pairwise(found.offsets.tolist())],
    }


def _records(
    ids: np.ndarray, names: np.ndarray, areas: PixelAreas | None, found: Polygons
) -> Batch:
    positions = found.classes[found.kept]
    if areas:
        distinct, index = np.unique(_hectares(found, areas), return_inverse=True)
        hectares = REAL.cells(distinct.tolist())[index]
    else:
        hectares = REAL.cells([None]).repeat(len(positions))
    return Batch(found.wkb, found.offsets, [ids[positions], names[positions], hectares])


def _hectares(found: Polygons, areas: PixelAreas) -> np.ndarray:
    return (found.areas if areas.varies else found.pixels * areas.hectares)[found.kept].round(10)


class _Totals:
    def __init__(self, codes: MapCodes, areas: PixelAreas | None) -> None:
        self._codes, self._areas, self._left_out = codes, areas, 0
        self._sums = np.zeros((3, len(codes.table)))  # polygons, pixels and hectares

    def add(self, found: Polygons) -> Polygons:
        self._left_out += int(np.count_nonzero(~found.kept))
        for total, amounts in zip(self._sums, (1, found.pixels, found.areas), strict=True):
            total += np.bincount(found.classes, found.kept * amounts, len(total))
        return found

    def result(self) -> PolygonsResult:
        counts, pixels = self._sums[:2].astype(np.int64)
        areas = ClassAreas(self._codes, pixels, self._sums[2] if self._areas else None)
        return PolygonsResult(areas, counts[:-1], self._left_out)
