"""Inputs that look as if they fit a model or a map, and would give a plausible, wrong result."""

import numpy as np
import pytest
from affine import Affine
from support import SAMPLE, UTM, read_raster, refusal, run, run_json, synthetic_scene, write_raster


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mapped(*arguments):
    run("classify", *arguments, "--model", "model.rsc", "-o", "map.tif", "--overwrite")
    return read_raster("map.tif")


def refused(*arguments):
    return refusal("classify", *arguments, "--model", "model.rsc", "-o", "other.tif")


def trained_on(image, *files):
    labels = write_raster("labels.tif", synthetic_scene(shape=image.shape[1:])[1])
    run("train", *(files or [write_raster("image.tif", image)]), "-l", labels, "-o", "model.rsc")


def olinda():
    """As reflectance x 10,000, with dark values near zero."""
    return np.uint16(read_raster(SAMPLE / "olinda.tif")[:, 100:220, 220:]) * 20


@pytest.mark.parametrize("names", [None, ["B2", "B3", "B4"]])
def test_multiband_files_in_another_order(names):
    image = synthetic_scene(bands=6)[0]
    files = [
        write_raster(f"{d}.tif", part, names=names)
        for d, part in (("june", image[:3]), ("sept", image[3:]))
    ]
    trained_on(image, *files)
    np.testing.assert_array_equal(mapped(*files[::-1]), mapped(*files))


@pytest.mark.parametrize("names", [["B2", "B8", "B11"], ["B08", "B8A", "B11"]])
def test_shell_order_against_unnamed_bands(names):
    image = synthetic_scene(bands=3)[0]
    trained_on(image)
    files = [write_raster(f"S_{name}.tif", band) for name, band in zip(names, image, strict=True)]
    assert "alphabetical order" in refused(*sorted(files))
    np.testing.assert_array_equal(mapped(*files), mapped("image.tif"))


def test_other_statistics_of_the_same_bands():
    image = synthetic_scene(bands=2)[0]
    trained_on(image, write_raster("mean.tif", image, names=["B4_mean", "B8_mean"]))
    assert "conflict" in refused(write_raster("sd.tif", image, names=["B4_stdDev", "B8_stdDev"]))


def test_elevation_does_not_hide_other_units():
    image = synthetic_scene()[0].astype("float32") * 20
    trained_on(image)
    image[:4] /= 10_000
    assert "other units" in refused(write_raster("reflectance.tif", image))


def test_training_scenes_on_either_side_of_the_offset():
    image = olinda()
    write_raster("labels.tif", synthetic_scene(shape=image.shape[1:])[1])
    write_raster("old.tif", image)
    with open("scenes.csv", "w") as scenes:  # noqa: PTH123
        scenes.write("image,labels\nold.tif,labels.tif\nnew.tif,labels.tif\n")
    write_raster("new.tif", image + 1000)
    assert "other units" in refusal("train", "--scenes", "scenes.csv", "-o", "model.rsc")
    write_raster("new.tif", image + np.uint16([1500, 1300, 1100, 800, 400, 300])[:, None, None])
    run("train", "--scenes", "scenes.csv", "-o", "model.rsc")  # haze


def test_a_cluster_model_notices_the_offset():
    image = np.uint16(read_raster(SAMPLE / "olinda.tif")) * 20
    run("cluster", write_raster("old.tif", image), "-o", "map.tif", "--save-model", "model.rsc")
    assert "--offset -1000" in refused(write_raster("new.tif", image + 1000))


@pytest.mark.parametrize("fill", [0, -999, -32767])
@pytest.mark.parametrize("rim", [0, 2])
def test_fill_at_the_edge_or_inside_a_rim_of_nodata(fill, rim):
    image = synthetic_scene(dtype="int16")[0]
    trained_on(image)
    bordered = np.pad(image, [(0, 0), (3, 3), (3, 3)], constant_values=fill)
    bordered = np.pad(bordered, [(0, 0), (rim, rim), (rim, rim)], constant_values=-1)
    classes = mapped(write_raster("bordered.tif", bordered, nodata=-1))
    np.testing.assert_array_equal(
        classes, np.pad(mapped("image.tif"), 3 + rim, constant_values=255)
    )


def test_a_cloud_mask_that_covers_part_of_the_image():
    trained_on(synthetic_scene()[0])
    shifted = UTM["transform"] @ Affine.translation(60, 0)
    write_raster("fmask.tif", np.zeros((48, 70), "uint8"), transform=shifted)
    classes = mapped("image.tif", "--exclude", "fmask.tif", "--exclude-preset", "fmask")
    assert (classes[:, :60] == 255).all()
    assert (classes[:, 60:] < 255).all()


def test_ids_given_to_text_labels_are_not_another_scheme_numbers():
    image, truth = synthetic_scene()
    x, y = UTM["transform"] @ (np.indices(truth.shape)[::-1, :9].reshape(2, -1) + 0.5)
    names = np.array(["", "crop", "forest", "town", "water"])[truth[:9].ravel()]
    np.savetxt("points.csv", np.c_[x, y, names], "%s", ",", header="x,y,class", comments="")
    run("train", write_raster("image.tif", image), "-l", "points.csv", "-o", "model.rsc")
    mapped("image.tif")
    write_raster("theirs.tif", truth + 1)
    assert "--match id" in refusal("accuracy", "map.tif", "-l", "theirs.tif")
    assert run_json("accuracy", "map.tif", "-l", "theirs.tif", "--match", "id")["kappa"] < 0
    assert "--match id" in refusal("accuracy", "map.tif", "-l", write_raster("r.tif", 5 - truth))
    assert (
        "sorted order" in run("accuracy", "map.tif", "-l", write_raster("ours.tif", truth)).stderr
    )


def test_subclasses_return_from_arcgis_as_their_classes():
    labels = SAMPLE / "training.geojson"
    run("train", SAMPLE / "olinda.tif", "-l", labels, "-p", "subclasses=2", "-o", "model.rsc")
    run("signatures", "export", "model.rsc", "-o", "classes.gsg")
    run("signatures", "import", "classes.gsg", "-o", "back.rsc")
    back = run_json("info", "back.rsc")
    assert len(back["signatures"]) > len(back["classes"]) == 6
