"""Lay features on a grid: settle their CRS, mend them, and reproject them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely
from affine import Affine
from rasterio import warp
from rasterio.crs import CRS
from rasterio.env import Env

from rsclass.errors import ImageError, LabelError
from rsclass.gdal_errors import GDAL_ERRORS
from rsclass.grid import Grid, crs_name, reproject_points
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
    for layer, shapes in zip(layers, placed, strict=True):
        if not shapes:
            log.warning(_explain_miss(layer, grid))
    first, *others = filter(None, placed)
    return Shapes.joined([first, *others]) if others else first


def _place_layer(layer: Layer, grid: Grid, first: int) -> Shapes | None:
    """Its features, numbered from `first`; None if they all miss the grid."""
    geometries, batches = layer.geometries.copy(), feature_batches(layer.geometries)
    for rows in batches:
        geometries[rows] = mended(geometries[rows])
    if shapely.is_missing(geometries).all():
        return None
    image = shapely.box(0, 0, grid.width, grid.height)
    if grid.crs is None and layer.crs is not None and layer.crs.is_geographic:
        _refuse_degrees_as_pixels(layer, geometries, grid)
    overlaps = False

    def parts(crs: CRS | None, target: Grid) -> Iterator[Shapes]:
        nonlocal overlaps
        for rows in batches:
            try:
                placed = _in_pixels(geometries[rows], crs, target)
            except ImageError as error:
                cause = str(error).rstrip(".")
                message = f"{layer} cannot be laid on the image. {cause}. Check its CRS."
                raise LabelError(message) from error
            overlaps = overlaps or bool(shapely.intersects(image, placed).any())
            yield Shapes.of(placed, first + rows[0])

    for crs, target, assumption in _interpretations(layer.crs, geometries, grid):
        shapes = Shapes.joined(parts(crs, target))
        if overlaps:
            if assumption:
                log.info(f"{layer} {assumption}.")
            return shapes
    return None


def _refuse_degrees_as_pixels(layer: Layer, geometries: np.ndarray, grid: Grid) -> None:
    """Shapes drawn over an image with no CRS claim degrees too, but real ones huddle on a pixel."""
    left, bottom, right, top = shapely.total_bounds(geometries)
    rows, columns = grid.positions(np.array([left, right]), np.array([bottom, top]))
    if 0 < max(np.ptp(rows), np.ptp(columns)) < min(3, max(grid.height, grid.width) / 10):
        raise LabelError(
            f"{layer} is in longitude and latitude, but the image has no CRS to place it by. "
            "Give the image its CRS, for example with gdal_edit -a_srs."
        )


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


def mended(geometries: np.ndarray) -> np.ndarray:
    """Valid geometries, with None for those that are empty or have impossible coordinates."""
    geometries = only(geometries, ~shapely.is_empty(geometries))
    coordinates, features = shapely.get_coordinates(geometries, return_index=True)
    geometries[features[~(np.abs(coordinates) < _FARTHEST).all(axis=1)]] = None
    invalid = ~shapely.is_valid(geometries) & ~shapely.is_missing(geometries)
    geometries[invalid] = shapely.make_valid(
        geometries[invalid], method="structure", keep_collapsed=False
    )
    return only(geometries, ~shapely.is_empty(geometries))


def _in_pixels(geometries: np.ndarray, crs: CRS | None, grid: Grid) -> np.ndarray:
    def reproject(coordinates: np.ndarray) -> np.ndarray:
        moved = np.column_stack(reproject_points(crs, grid.crs, *coordinates.T))
        if not np.isfinite(moved).all():
            raise ImageError(f"Some of its coordinates have no place in {crs_name(grid.crs)}.")
        return moved

    if crs is not None and crs != grid.crs:
        with Env():
            geometries = _near(geometries, crs, grid)
            if not shapely.is_missing(geometries).all():
                geometries = shapely.transform(geometries, reproject)
    left, _, right, _ = grid.bounds
    if grid.crs is not None and grid.crs.is_geographic:
        geometries = _wrapped(geometries, (left + right) / 2)
    return shapely.transform(geometries, lambda xy: np.column_stack(grid.positions(*xy.T)[::-1]))


def _wrapped(geometries: np.ndarray, meridian: float) -> np.ndarray:
    """With longitudes within half a turn of `meridian`, unless that would tear a shape apart."""

    def wrap(coordinates: np.ndarray) -> np.ndarray:
        coordinates[:, 0] -= 360 * np.round((coordinates[:, 0] - meridian) / 360)
        return coordinates

    def width(shapes: np.ndarray) -> np.ndarray:
        return np.diff(shapely.bounds(shapes)[:, ::2])[:, 0]

    if not (np.abs(shapely.bounds(geometries)[:, ::2] - meridian) > 180).any():
        return geometries
    moved = shapely.transform(geometries, wrap)
    whole = (width(moved) < 180) & ((width(moved) > 0) | (width(geometries) == 0))
    return mended(np.where(whole, moved, geometries))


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
    if crs.is_geographic:
        right += 360 if right < left else 0  # across the antimeridian
        geometries = _wrapped(geometries, (left + right) / 2)
    reach = max((right - left) / 2, (top - bottom) / 2, 0.2 if crs.is_geographic else 20_000)
    around = shapely.union_all(
        [
            shapely.box(left - reach + turn, bottom - reach, right + reach + turn, top + reach)
            for turn in ((-360, 0) if crs.is_geographic else (0,))
        ]
    )
    shapely.prepare(around)
    near = only(geometries, shapely.intersects(around, geometries))
    large = ~shapely.is_missing(near) & ~shapely.covers(around, near)
    # Edges this long bend in another projection.
    near[large] = shapely.segmentize(shapely.intersection(near[large], around), reach / 200)
    return near


def _explain_miss(layer: Layer, grid: Grid) -> str:
    geometries = mended(layer.geometries)
    if shapely.is_missing(geometries).all():
        return f"{layer} has no features with a usable geometry. Export it again, with geometries."
    left, bottom, right, top = shapely.total_bounds(geometries)
    swapped, remedy = shapely.transform(geometries, np.fliplr), "Check its CRS."
    with suppress(LabelError):
        if _place_layer(replace(layer, geometries=swapped), grid, 0):
            remedy = "Its x and y are swapped: exchange them."
    return (
        f"{layer} does not overlap the image. It covers x {left:.8g} to {right:.8g}, "
        f"y {bottom:.8g} to {top:.8g} in {crs_name(layer.crs)}; the image covers {grid}. " + remedy
    )
