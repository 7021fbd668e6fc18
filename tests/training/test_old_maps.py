"""Labels that are partly wrong: finding them, and training in spite of them."""

import numpy as np
import pyogrio.raw
import pytest
import shapely
from fields import field_scene
from scipy.ndimage import binary_erosion
from support import SAMPLE, read_raster, refusal, run, run_json, write_raster

import rsclass


@pytest.mark.parametrize("wrong", [[], [7, 20]])
def test_suspects_are_written_as_a_layer(tmp_path, wrong):
    (image, labels), layer = field_scene(tmp_path, wrong=wrong), tmp_path / "check.gpkg"
    found = run_json(
        "train", image, "-l", labels, "-o", tmp_path / "m.rsc", "--save-suspects", layer
    )
    meta, _, shapes, columns = pyogrio.raw.read(layer)
    assert len(shapes) == len(wrong) and meta["crs"]
    points = shapely.get_coordinates(shapely.from_wkb(shapes)).tolist()
    assert points == [[item["x"], item["y"]] for item in found["suspects"]]
    looks_like = columns[list(meta["fields"]).index("looks_like")]
    assert sorted(looks_like) == [str(field % 3 + 1) for field in wrong]


def test_a_bad_name_for_the_layer_is_refused_before_the_work(tmp_path):
    options = ["-o", tmp_path / "m.rsc", "--save-suspects", tmp_path / "check.tif"]
    assert ".gpkg" in refusal("train", "absent.tif", "-l", "absent.gpkg", *options)


def test_erosion_keeps_the_interiors_across_windows(tmp_path):
    random = np.random.default_rng(0)
    truth = np.kron(random.integers(0, 3, (3, 160)), np.ones((7, 7))).astype("uint8")
    values = random.normal(truth).astype("float32")
    image = write_raster(tmp_path / "i.tif", values, tiled=True, blockxsize=16, blockysize=16)
    model = rsclass.train(image, write_raster(tmp_path / "l.tif", truth, nodata=0), erode=2).model
    for label, signature in enumerate(model.signatures, 1):
        inside = binary_erosion(truth == label, np.ones((5, 5)), border_value=1)
        assert signature.count == inside.sum()
        assert signature.mean[0] == pytest.approx(values[inside].mean(dtype=float))


@pytest.mark.parametrize("method", ["knn", "auto -p budget=1"])
def test_contradicted_pixels_are_left_out_of_the_model_but_not_of_its_score(tmp_path, method):
    image, labels = field_scene(tmp_path, rows=9, columns=9, own=4, wrong=range(0, 81, 10))
    model = tmp_path / "m.rsc"
    options = ["-m", *method.split(), "--drop-contradicted", "--cv", 2, "-o", model]
    result = run_json("train", image, "-l", labels, *options)
    assert result["validation"]["overall_accuracy"] == pytest.approx(72 / 81, abs=0.02)
    run("classify", image, "--model", model, "-o", tmp_path / "map.tif")
    truth = np.kron(np.arange(81).reshape(9, 9) % 3 + 1, np.ones((5, 5)))
    assert np.mean(read_raster(tmp_path / "map.tif") == truth) > 0.97


def test_what_erosion_takes_is_not_blamed_on_nodata(tmp_path):
    image, labels = SAMPLE / "olinda.tif", SAMPLE / "training.geojson"
    said = run("train", image, "-l", labels, "--erode", 3, "-o", tmp_path / "m.rsc").stderr
    assert "are too narrow for --erode" in said and "lower --erode" in said
    assert "nodata" not in said
