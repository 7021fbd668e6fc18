"""A reference that repeats the training labels is noticed, in any file."""

import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio import warp
from rasterio.warp import transform_geom
from support import SAMPLE, run, run_json

IMAGE = SAMPLE / "olinda.tif"


def features(name):
    document = json.loads((SAMPLE / name).read_text())
    crs = document.get("crs", {"properties": {"name": "EPSG:4326"}})["properties"]["name"]
    return [
        {**f, "geometry": transform_geom(crs, "EPSG:4326", f["geometry"])}
        for f in document["features"]
    ]


def points(seed):
    with rasterio.open(IMAGE) as image:
        places = np.random.default_rng(seed).integers(0, 340, (200, 2)) + 0.5
        shapes = [{"type": "Point", "coordinates": image.transform @ tuple(p)} for p in places]
        shapes = transform_geom(image.crs, "EPSG:4326", shapes)
    return [
        {"type": "Feature", "properties": {"class": "ab"[at % 2]}, "geometry": shape}
        for at, shape in enumerate(shapes)
    ]


def saved(path, found, crs="EPSG:4326"):
    moved = [{**f, "geometry": transform_geom("EPSG:4326", crs, f["geometry"])} for f in found]
    named = {"type": "name", "properties": {"name": crs}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": named, "features": moved}))
    return path


@pytest.mark.parametrize("kind", ["polygons", "points"])
def test_the_same_features_in_another_file(tmp_path, kind):
    training, unseen = points(0), points(1)
    if kind == "polygons":
        training = features("training.geojson")
        unseen = [
            {**f, "geometry": {"type": "Polygon", "coordinates": [(ring + 0.002).tolist()]}}
            for f in training
            for ring in np.array(f["geometry"]["coordinates"][:1])
        ]
    model, output = tmp_path / "model.rsc", tmp_path / "map.tif"
    run("train", IMAGE, "-l", saved(tmp_path / "a.geojson", training), "-o", model)
    with rasterio.open(IMAGE) as image:
        bounds = np.add(image.bounds, [100, 0, 0, -100])
    run("classify", IMAGE, "--model", model, "-o", output, "--bounds", *bounds)

    def verdict(found):
        reference = saved(tmp_path / "b.geojson", found, "EPSG:3857")
        result = run_json("accuracy", output, "-l", reference)
        return result["reference_is_training"], "PART OF THE" in str(result["cautions"])

    assert verdict(training[::-1]) == (True, False)
    assert verdict(training + unseen[::2]) == (False, True)
    assert verdict(unseen) == (False, False)


def test_features_that_training_left_out_are_fair(tmp_path):
    image, labels = SAMPLE / "olinda.tif", SAMPLE / "training.geojson"
    with rasterio.open(image) as dataset:
        (left, bottom, right, top), crs = dataset.bounds, dataset.crs
    middle, south = (bottom + top) / 2, json.loads(labels.read_text(encoding="utf-8"))
    source = pyogrio.read_info(labels)["crs"]
    south["features"] = [
        feature
        for feature in south["features"]
        if warp.transform_bounds(source, crs, *shapely.geometry.shape(feature["geometry"]).bounds)[
            3
        ]
        < middle - 60
    ]
    (tmp_path / "south.geojson").write_text(json.dumps(south), encoding="utf-8")
    model, output = tmp_path / "north.rsc", tmp_path / "map.tif"
    run("train", image, "-l", labels, "--bounds", left, middle, right, top, "-o", model)
    run("classify", image, "--model", model, "-o", output)
    result = run_json("accuracy", output, "-l", tmp_path / "south.geojson")
    assert not result["reference_is_training"]
    assert "PART OF THE" not in str(result["cautions"])
