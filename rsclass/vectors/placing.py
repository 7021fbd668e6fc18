"""Lay features on a grid: settle their CRS, mend them, and reproject them."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from affine import Affine
from rasterio import warp
from rasterio.crs import CRS
from rasterio.env import Env

from rsclass.errors import ImageError, LabelError
from rsclass.raster.file import GDAL_ERRORS
from rsclass.raster.grid import Grid, crs_name, reproject_points
from rsclass.vectors.layer import LONGITUDE_LATITUDE, Layer, only
from rsclass.vectors.shapes import Shapes, feature_batches

log = logging.getLogger(__name__)

_FARTHEST = 1e12  # no map coordinate is larger, but stand-ins for "none" are


def place(layers: Sequence[Layer], grid: Grid) -> Shapes:
    """The layers' features, numbered end to end. At least one must lie on the grid."""
    firsts = np.cumsum([0, *map(len, layers)]).tolist()
    placed = [_place_layer(layer, grid, at) for layer, at in zip(layers, firsts, strict=False)]
    if not any(placed):
        raise LabelError(_explain_miss(layers[0], grid))
    for layer, parts in zip(layers, placed, strict=True):
        if not parts:
            log.warning(_explain_miss(layer, grid))
    return Shapes.joined([part for parts in placed for part in parts])


def _place_layer(layer: Layer, grid: Grid, first: int) -> list[Shapes]:
    """Its features in batches, numbered from `first`; none if they all miss the grid."""
    geometries, batches = layer.geometries.copy(), feature_batches(layer.geometries)
    for rows in batches:
        geometries[rows] = _mended(geometries[rows])
    if shapely.is_missing(geometries).all():
        return []
    image = shapely.box(0, 0, grid.width, grid.height)
    for crs, target, assumption in _interpretations(layer.crs, geometries, grid):
        parts, overlaps = [], False
        for rows in batches:
            try:
                placed = _in_pixels(geometries[rows], crs, target)
            except ImageError as error:
                raise LabelError(f"{layer} cannot be laid on the image. {error}") from error
            overlaps = overlaps or bool(shapely.intersects(image, placed).any())
            parts.append(Shapes.of(placed, first + rows[0]))
        if overlaps:
            if assumption:
                log.info(f"{layer} {assumption}.")
            return parts
    return []


def _interpretations(
    crs: CRS | None, geometries: np.ndarray, grid: Grid
) -> Iterator[tuple[CRS | None, Grid, str]]:
    """The CRSs that the coordinates may be in, the likeliest first, with what each assumes."""
    in_degrees = np.nanmedian(np.abs(shapely.bounds(geometries))) <= 360
    if grid.crs is None:
        yield None, grid, ""
        if not grid.is_georeferenced:
            flipped = Grid(grid.height, grid.width, Affine.scale(1, -1), None)
            yield None, flipped, "is taken to count rows downwards from 0, as QGIS does"
    # GeoJSON claims to be in degrees whenever it names no CRS.
    elif crs is not None and (in_degrees or not crs.is_geographic):
        yield crs, grid, ""
    else:
        yield None, grid, f"has no CRS, and is taken to be in the image's, {crs_name(grid.crs)}"
        if in_degrees and grid.crs.is_projected:
            yield LONGITUDE_LATITUDE, grid, "has no CRS, and is taken as longitude and latitude"


def _mended(geometries: np.ndarray) -> np.ndarray:
    """Valid geometries, with None for those that are empty or have impossible coordinates."""
    geometries = only(geometries, ~shapely.is_empty(geometries))
    coordinates, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~(np.abs(coordinates) < _FARTHEST).all(axis=1)]] = None
    invalid = ~shapely.is_valid(geometries) & ~shapely.is_missing(geometries)
    geometries[invalid] = shapely.make_valid(
        geometries[invalid], method="structure", keep_collapsed=False
    )
    return only(geometries, ~shapely.is_empty(geometries))


def _in_pixels(geometries: np.ndarray, crs: CRS | None, grid: Grid) -> np.ndarray:
    reprojecting = crs is not None and crs != grid.crs

    def move(coordinates: np.ndarray) -> np.ndarray:
        xs, ys = coordinates.T
        if reprojecting and len(xs):
            xs, ys = reproject_points(crs, grid.crs, xs, ys)
        rows, columns = grid.positions(xs, ys)
        if not np.isfinite(rows + columns).all():
            raise ImageError(f"Some of its coordinates have no place in {crs_name(grid.crs)}.")
        return np.column_stack([columns, rows])

    with Env():
        return shapely.transform(_near(geometries, crs, grid) if reprojecting else geometries, move)


def _near(geometries: np.ndarray, crs: CRS, grid: Grid) -> np.ndarray:
    """What lies around the grid. Far from home, a projection fails or folds the world over."""
    left, bottom, right, top = grid.bounds
    if max(right - left, top - bottom) > (20 if grid.crs and grid.crs.is_geographic else 2e6):
        return geometries  # a continent's own outline may have no place in `crs`
    try:
        inner = warp.transform_bounds(grid.crs, crs, *grid.bounds)
    except GDAL_ERRORS:
        return geometries
    left, bottom, right, top = inner
    if not np.isfinite(inner).all():
        return geometries
    # Across the antimeridian, the left edge lies east of the right one.
    spans = [(left, right)] if left <= right else [(left, 180.0), (-180.0, right)]
    size = max(sum(east - west for west, east in spans), top - bottom)
    reach = max(size / 2, 0.2 if crs.is_geographic else 20_000)
    around = shapely.union_all(
        [
            shapely.box(west - reach, bottom - reach, east + reach, top + reach)
            for west, east in spans
        ]
    )
    shapely.prepare(around)
    near = only(geometries, shapely.intersects(around, geometries))
    large = ~shapely.is_missing(near) & ~shapely.covers(around, near)
    # Edges this long bend in another projection.
    near[large] = shapely.segmentize(shapely.intersection(near[large], around), reach / 200)
    return near


def _explain_miss(layer: Layer, grid: Grid) -> str:
    geometries = _mended(layer.geometries)
    if shapely.is_missing(geometries).all():
        return f"{layer} has no features with a usable geometry."
    left, bottom, right, top = shapely.total_bounds(geometries)
    return (
        f"{layer} does not overlap the image. It covers x {left:.8g} to {right:.8g}, "
        f"y {bottom:.8g} to {top:.8g} in {crs_name(layer.crs)}; the image covers {grid}. "
        "Check its CRS, and that x and y are not swapped."
    )
