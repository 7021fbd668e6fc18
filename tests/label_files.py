"""Small images and label files for the tests of labels and vectors."""

import json

import numpy as np
import pyogrio.raw
import shapely
import support
from affine import Affine
from rasterio import warp
from rasterio.crs import CRS

from rsclass.grid import Grid
from rsclass.labels.opening import open_labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.training import extract_samples

UTM = "EPSG:32633"
GRID = Grid(40, 50, Affine(30, 0, 500_000, 0, -30, 5_000_000), CRS.from_string(UTM))


def on_map(geometry, crs=UTM, grid=GRID):
    """A geometry in (column, row), or its WKT, in map coordinates."""

    def move(xy):
        xs, ys = grid.transform @ tuple(xy.T)
        return np.column_stack(
            warp.transform(grid.crs, crs, xs, ys) if grid.crs != crs else (xs, ys)
        )

    return shapely.transform(
        shapely.from_wkt(geometry) if type(geometry) is str else geometry, move
    )


def box(left, top, right, bottom, crs=UTM):
    return on_map(shapely.box(left, top, right, bottom), crs)


def point(column, row, crs=UTM):
    return on_map(shapely.Point(column + 0.5, row + 0.5), crs)


def boxes(count):
    """Squares of four pixels, side by side."""
    return [box(2 * i, 0, 2 * i + 2, 2) for i in range(count)]


def write_vector(path, geometries, columns=None, crs=UTM, **options):
    columns = {name: np.array(values) for name, values in (columns or {}).items()}
    arrays = [v.astype(object) if v.dtype.kind == "U" else v for v in columns.values()]
    kinds = {
        geometry.geom_type + " Z" * geometry.has_z
        for geometry in geometries
        if geometry is not None
    }
    if path.suffix == ".kml":
        options["driver"] = "KML"
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(np.array(geometries, object)),
        arrays,
        list(columns),
        crs=crs,
        geometry_type=kinds.pop() if len(kinds) == 1 else "Unknown",
        **options,
    )
    return path


def write_geojson(path, geometries, properties):
    """As people write it by hand: with no CRS, and geometries that may be plain dicts."""
    features = [
        {"type": "Feature", "properties": own, "geometry": getattr(g, "__geo_interface__", g)}
        for g, own in zip(geometries, properties, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_raster(path, values, grid=GRID, **profile):
    return support.write_raster(path, values, crs=grid.crs, transform=grid.transform, **profile)


def noise(grid=GRID, seed=0):
    return np.random.default_rng(seed).integers(1, 9000, (3, grid.height, grid.width), np.uint16)


def labels_of(paths, grid=GRID, **options):
    return open_labels(paths, grid, LabelOptions(**options))


def burnt(labels, grid=GRID):
    """Each pixel's class id, or -1."""
    found = labels.within(grid.window)
    ids = np.full((grid.height, grid.width), -1)
    ids.ravel()[found.pixels] = np.array(labels.legend.ids)[found.classes]
    return ids


def classes_of(labels):
    return {item.id: item.name for item in labels.legend}


def gather(scene, paths, cap=None, seed=0, **options):
    return extract_samples([(scene, labels_of(paths, scene.grid, **options))], cap=cap, seed=seed)


def counts(training):
    pairs = zip(training.legend, training.moments, strict=True)
    return {item.id: part.count for item, part in pairs}
