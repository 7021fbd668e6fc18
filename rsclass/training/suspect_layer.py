"""The suspect labels as a layer of points."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.warp import transform

from rsclass.grid import Grid
from rsclass.vectors.writing import write_layer

# A column's name (of ten letters at most, for shapefiles), with its key in the JSON and its type.
_COLUMNS = {
    "place": ("group", object),
    "labelled": ("name", object),
    "looks_like": ("looks_like", object),
    "share": ("share", float),
    "pixels": ("samples", int),
}


def write_suspects(path: Path, found: Sequence[Mapping[str, Any]], grids: Sequence[Grid]) -> None:
    """In the first scene's CRS. A table has no `grids`, and its places may have no geometry."""
    points = np.array([_point(item, grids) for item in found], object)
    columns: dict[str, np.ndarray] = {
        name: np.array([item[key] for item in found], kind)
        for name, (key, kind) in _COLUMNS.items()
    }
    write_layer(path, columns, points, grids[0].crs if grids else None)


def _point(item: Mapping[str, Any], grids: Sequence[Grid]) -> shapely.Point | None:
    x, y = item["x"], item["y"]
    if grids and not (grid := grids[item["scene"]]).is_georeferenced:
        y = -y  # where QGIS draws such a raster
    elif grids and grid.crs and grids[0].crs and grid.crs != grids[0].crs:
        [x], [y] = transform(grid.crs, grids[0].crs, [x], [y])
    return None if x is None else shapely.Point(x, y)
