"""Maps and references for the tests of accuracy, sample and compare."""

import json

import numpy as np
import pyogrio
import rasterio
import shapely
from support import UTM, write_raster

from rsclass.legend import Legend
from rsclass.raster.maps import MapCodes

NAMES = {1: "forest", 2: "water", 3: "town"}


def own_map(path, values, classes=NAMES, **profile):
    """A map tagged as ours. `classes` is a legend, or names by id."""
    if not isinstance(classes, Legend):
        classes = Legend.build((i, name, None) for i, name in classes.items())
    codes = MapCodes.of(classes)
    write_raster(path, np.array(values, codes.dtype), nodata=codes.nodata, **profile)
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(RSCLASS_LEGEND=json.dumps(classes.to_json()))
    return path


def write_layer(path, geometries, **columns):
    arrays = [np.array(values) for values in columns.values()]
    arrays = [array.astype(object) if array.dtype.kind == "U" else array for array in arrays]
    wkb = shapely.to_wkb(geometries)
    kind = geometries[0].geom_type
    pyogrio.raw.write(str(path), wkb, arrays, list(columns), geometry_type=kind, crs=UTM["crs"])
    return path


def points(path, cells, **columns):
    """At the centres of these (row, column) pixels."""
    places = [UTM["transform"] @ (column + 0.5, row + 0.5) for row, column in cells]
    return write_layer(path, shapely.points(places), **columns)


def along_row(path, **columns):
    count = len(next(iter(columns.values())))
    return points(path, [(0, column) for column in range(count)], **columns)


def strips(path, width, **columns):
    """A polygon over each row of pixels, from the top."""
    count = len(next(iter(columns.values())))
    corners = [
        (*UTM["transform"] @ (0, r + 1), *UTM["transform"] @ (width, r)) for r in range(count)
    ]
    return write_layer(path, [shapely.box(*box) for box in corners], **columns)


def read_sample(path, raster):
    """The sample's columns, with each point's `row` and `column` on a raster."""
    header, _, shapes, columns = pyogrio.raw.read(str(path), layer="sample")
    xs, ys = shapely.get_coordinates(shapely.from_wkb(shapes)).T
    with rasterio.open(raster) as dataset:
        rows, cols = rasterio.transform.rowcol(dataset.transform, xs, ys)
    found = dict(zip(header["fields"], columns, strict=True))
    return {**found, "row": np.array(rows, int), "column": np.array(cols, int)}


def label_sample(path, raster, truth, output, *, edit=lambda sample: sample):
    """Save a copy of the sample with `truth` as its reference, as an analyst would."""
    sample = read_sample(path, raster)
    sample["reference"] = truth[sample["row"], sample["column"]].astype(str).astype(object)
    sample = edit(sample)
    with rasterio.open(raster) as dataset:
        xs, ys = dataset.transform @ (sample.pop("column") + 0.5, sample.pop("row") + 0.5)
        crs = dataset.crs.to_wkt()
    wkb, columns = shapely.to_wkb(shapely.points(xs, ys)), list(sample.values())
    layer = {"layer": "sample"} if output.suffix == ".gpkg" else {}
    pyogrio.raw.write(
        str(output), wkb, columns, list(sample), geometry_type="Point", crs=crs, **layer
    )
    return output


def truth_and_map(shape=(120, 150), error=0.2, seed=0):
    """Three classes of unequal area, and a map that gives some pixels a class at random."""
    random = np.random.default_rng(seed)
    truth = random.choice([1, 2, 3], shape, p=[0.65, 0.25, 0.1]).astype(np.uint8)
    return truth, spoiled(truth, error, seed + 1)


def spoiled(truth, error, seed):
    random = np.random.default_rng(seed)
    wrong = random.random(truth.shape) < error
    return np.where(wrong, random.integers(1, 4, truth.shape), truth).astype(np.uint8)


def by_name(document, key):
    return {item["name"]: item[key] for item in document["classes"]}
