"""Which files and bands are used, how they meet a model's, and the statistics of awkward ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import classify, read_scene, train, write_bands
from support import refusal, run, run_json, synthetic_scene, write_raster

from rsclass.bands import Band, same_band
from rsclass.errors import OptionError
from rsclass.model.file import read_model
from rsclass.raster.bands import choose_bands
from rsclass.raster.opening import open_image

IMAGE, TRUTH = synthetic_scene()
NAMES = ["B2", "B8", "B8A", "B11", "B12"]


def refused(image, model, *options):
    return refusal("classify", image, "--model", model, "-o", model.with_name("no.tif"), *options)


@pytest.fixture
def named(tmp_path):
    """A model of named bands, and its map."""
    image = write_raster(tmp_path / "named.tif", IMAGE, names=NAMES)
    model = train(tmp_path, image, TRUTH)
    return model, classify(image, model)[0]


@pytest.mark.parametrize("pattern", ["{}.tif", "S2B_2021_{}_10m.tif", "Scene{}.tif"])
def test_files_in_shell_order_are_reordered(tmp_path, named, pattern):
    model, expected = named
    files = sorted(write_bands(tmp_path / "bands", IMAGE, NAMES, pattern))
    for image in (files, tmp_path / "bands" / "*.tif"):
        pixels, messages = classify(image, model)
        assert np.array_equal(pixels, expected) and "matched by name" in messages


def test_descriptions_are_matched_among_more_bands(tmp_path, named):
    model, expected = named
    names = ["band 12", "b11", "B8a", "B08", "B02 blue", "B3"]
    image = write_raster(tmp_path / "a.tif", np.array([*IMAGE[::-1], IMAGE[0]]), names=names)
    np.testing.assert_array_equal(classify(image, model)[0], expected)


def test_conflicting_names_are_refused_with_both_lists(tmp_path, named):
    model, expected = named
    image = write_raster(tmp_path / "a.tif", IMAGE, names=["B1", "B2", "B3", "B4", "B5"])
    message = refused(image, model)
    assert "B2 (blue), B8 (nir), B8A (narrow nir)" in message and "B1, B2, B3, B4, B5" in message
    np.testing.assert_array_equal(classify(image, model, "--by-position")[0], expected)


@pytest.mark.parametrize("names", [None, [f"Band {number}" for number in range(1, 6)]])
def test_with_no_names_bands_go_by_position(tmp_path, named, names):
    model, expected = named
    pixels, messages = classify(write_raster(tmp_path / "a.tif", IMAGE, names=names), model)
    assert np.array_equal(pixels, expected) and "by position" in messages


def test_a_missing_band_is_refused(tmp_path, named):
    image = write_raster(tmp_path / "a.tif", IMAGE[:4], names=NAMES[:4])
    assert "needs 5 bands and the image has 4" in refused(image, named[0])


def test_a_model_remembers_the_bands_chosen(tmp_path):
    subset = write_raster(tmp_path / "subset.tif", IMAGE[[4, 0, 1]])
    expected, _ = classify(subset, train(tmp_path, subset, TRUTH))
    whole = write_raster(tmp_path / "whole.tif", IMAGE)
    model = train(tmp_path, whole, TRUTH, "-b", "5,1-2")
    for arguments in ((whole, model), (whole, model, "-b", "5", "-b", "1..2"), (subset, model)):
        np.testing.assert_array_equal(classify(*arguments)[0], expected)


def test_bands_are_chosen_by_name_or_number(tmp_path):
    image = write_raster(tmp_path / "a.tif", IMAGE, names=NAMES)
    np.testing.assert_array_equal(read_scene(image, bands=("b8a", "B02", "5"))[0], IMAGE[[2, 0, 4]])
    for choice, cause in (("6", "1 to 5"), ("0", "1 to 5"), ("B3", "B8A"), ("1,B2", "twice")):
        assert cause in refusal("cluster", image, "-o", tmp_path / "map.tif", "-b", choice)


@pytest.fixture(scope="module")
def bands(tmp_path_factory):
    return open_image(
        write_raster(tmp_path_factory.mktemp("b") / "a.tif", IMAGE, names=NAMES)
    ).bands


@given(st.lists(st.text("0125-.B8a ²", max_size=5) | st.text(), min_size=1, max_size=3))
def test_any_choice_of_bands_is_distinct_or_refused(bands, choices):
    try:
        chosen = choose_bands(bands, choices)
    except OptionError:
        return
    assert len({band.index for band in chosen}) == len(chosen) >= len(choices)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("B04", "SR_B4", True),
        ("B4 red", "Red", True),
        ("B4 red", "B4 nir", False),
        ("B8 nir", "B8 pan", False),
        ("nir08", "nir", True),
        ("swir22", "SWIR 2", True),
        ("swir16", "swir2", False),
        ("Near Infrared", "red", False),
        ("B11_contrast", "B11_entropy", False),
        ("B11_contrast", "B11", False),
        ("B11_wet", "B11_dry", False),
        ("B4_median", "B4", True),
        ("band 11 (1000 Nanometers)", "band 11 (1200 Nanometers)", False),
        ("0.84 um", "nir", True),
        ("B5 rededge1", "Red Edge 1", True),
        ("red edge 1", "red edge 2", False),
        ("B8", "B8A", False),
    ],
)
def test_spellings_of_a_band(first, second, same):
    assert same_band(Band(first), Band(second)) is same


def test_a_pattern_and_a_folder_skip_what_is_no_band(tmp_path):
    folder = tmp_path / "scene"
    files = write_bands(folder, IMAGE, ["B01", "B02", "B03", "B04", "B05"])
    write_bands(folder, IMAGE[:3], ["SCL", "AOT", "cloud_mask"])
    write_raster(folder / "TCI.tif", IMAGE[:3])
    write_raster(folder / "B01.tif.ovr", IMAGE[0, ::2, ::2])
    write_raster(folder / "thumb.png", IMAGE[:3].astype("uint8"), driver="PNG")
    for name in ("B02.tfw", "metadata.xml", "tileinfo.json", "README.txt"):
        (folder / name).write_text("text")
    for image in (folder, folder / "*", sorted(folder.iterdir())):
        np.testing.assert_array_equal(read_scene(image)[0], IMAGE)
    assert "does not exist" in refusal("info", *files, folder / "B06.txt")


def test_labels_in_a_folder_are_never_bands(tmp_path):
    write_bands(tmp_path, IMAGE, NAMES)
    write_raster(tmp_path / "labels.tif", TRUTH)
    assert "labels.tif" in run("info", tmp_path).stderr
    np.testing.assert_array_equal(read_scene(tmp_path)[0], IMAGE)


@pytest.mark.parametrize("names", [["a_1", "a_2", "labels"], ["may_B1", "may_B2", "june_B1"]])
def test_a_folder_that_leaves_doubt_is_refused(tmp_path, names):
    write_bands(tmp_path, IMAGE[:3], names)
    assert "not clear which files" in refusal("info", tmp_path)


def test_constant_and_duplicated_bands_are_left_out_by_name(tmp_path, named):
    expected = named[1]
    values = np.array([IMAGE[0] * 0 + 7, *IMAGE, IMAGE[1]])
    image = write_raster(tmp_path / "a.tif", values, names=["flat", *NAMES, "again"])
    model = tmp_path / "left.rsc"
    messages = run("train", image, "-l", tmp_path / "truth.tif", "-o", model).stderr
    assert "constant: flat" in messages and "duplicate of B8: again" in messages
    for path in (image, tmp_path / "named.tif"):
        np.testing.assert_array_equal(classify(path, model)[0], expected)
    assert "constant: flat" in run("cluster", image, "-o", tmp_path / "clusters.tif").stderr


def test_singular_classes_are_shrunk_and_the_others_untouched(tmp_path):
    values, truth = IMAGE.copy(), TRUTH.copy()
    values[2, truth == 1] = 100
    truth[1:, truth[0] == 2] = 0
    truth[0, np.flatnonzero(truth[0] == 2)[3:]] = 0
    image = write_raster(tmp_path / "a.tif", values, names=NAMES)
    labels, model = write_raster(tmp_path / "labels.tif", truth, nodata=0), tmp_path / "model.rsc"
    messages = run("train", image, "-l", labels, "-o", model).stderr
    assert "Class 1 (864 pixels)" in messages and "does not vary in B8A" in messages
    assert "Class 2 (3 pixels)" in messages and "need at least 6 pixels" in messages
    recorded = [item["shrinkage"] > 0 for item in run_json("info", model)["signatures"]]
    assert recorded == [True, True, False, False]
    healthy = read_model(model).signatures[2].usable_covariance
    np.testing.assert_allclose(healthy, np.cov(values[:, truth == 3]))
    pixels, _ = classify(image, model)
    assert all((pixels[kept == TRUTH] == kept).mean() > 0.5 for kept in (1, 2))


@pytest.mark.parametrize(("fewest", "shrunk"), [(20, [True, True, False]), (400, [False] * 3)])
def test_a_nearly_singular_class_is_shrunk_beside_a_singular_one(tmp_path, fewest, shrunk):
    truth = np.repeat([1, 2, 3], 20)[:, None].repeat(30, axis=1).astype("uint8")
    image = write_raster(
        tmp_path / "a.tif", np.random.default_rng(0).normal(truth, size=(80, *truth.shape))
    )
    place = np.arange(truth.size).reshape(truth.shape) % 600
    labels = write_raster(
        tmp_path / "l.tif", truth * (place < np.take([0, fewest, 84, 400], truth))
    )
    messages = run("train", image, "-l", labels, "-o", model := tmp_path / "model.rsc").stderr
    assert "Class 2 (84 pixels) has too few pixels for a sound covariance" in messages
    assert [signature.shrinkage > 0 for signature in read_model(model).signatures] == shrunk
    assert ((classify(image, model)[0][truth == 2] == 2).mean() > 0.9) == shrunk[1]


@pytest.mark.parametrize("method", ["maxlike", "mahalanobis", "knn", "svm", "logistic", "bayes"])
def test_the_units_of_one_band_change_nothing(tmp_path, method):
    labels = np.where(np.indices(TRUTH.shape)[0] < 6, TRUTH, 0)
    maps = []
    for factors in ([1, 1, 1, 1, 1], [2**-24, 1, 2**20, 1, 2**-10]):
        image = write_raster(tmp_path / "a.tif", IMAGE * np.array(factors, float)[:, None, None])
        model = train(tmp_path, image, labels, "-m", method)
        assert not any(signature.shrinkage for signature in read_model(model).signatures)
        maps.append(classify(image, model)[0])
    np.testing.assert_array_equal(*maps)
