"""Undeclared fill is nodata wherever it lies, and real black, white and saturation are not."""

import pickle

import numpy as np
import pytest
from image_files import NODATA, classify, read_scene, train, write_bands
from rasterio.windows import Window
from scipy import ndimage
from support import SAMPLE, read_raster, refusal, run, run_json, synthetic_scene, write_raster

from rsclass.raster.opening import open_scene

IMAGE = read_raster(SAMPLE / "olinda.tif")[:, 100:220, 200:].astype("int16")
ROWS, COLUMNS = np.indices(IMAGE.shape[1:])
TRUTH = synthetic_scene(shape=ROWS.shape)[1]
CORNER = ROWS + COLUMNS < 40
PLACES = {
    "corner": CORNER,
    "frame": np.pad(np.zeros(np.subtract(CORNER.shape, 10), bool), 5, constant_values=True),
    "hole": np.hypot(ROWS - 60, COLUMNS - 40) < 12,
    "stripes": (ROWS + COLUMNS // 9) % 20 < 2,
}
HEIGHT = (3 * ROWS + COLUMNS - 4).clip(0)[None]  # at sea level in a few pixels of the corner
ONE_HOT = np.arange(8)[:, None, None] == COLUMNS // 20


def valid_in(folder, *layers, dtype="int16", **profile):
    path = write_raster(folder / "stack.tif", np.vstack(layers).astype(dtype), **profile)
    return read_scene(path)[1]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("value", [0, -0.2, -9999, 9999, 65535])
def test_fill_of_any_value_in_any_place(tmp_path, place, value):
    image = np.where(PLACES[place], value, IMAGE * 20.0)
    np.testing.assert_array_equal(valid_in(tmp_path, image, dtype="float32"), ~PLACES[place])


def test_fill_that_was_scaled_band_by_band(tmp_path):
    spectrum = np.array([-20, -31, -8, -50, -14, -3])[:, None, None]
    hole = PLACES["hole"]
    np.testing.assert_array_equal(valid_in(tmp_path, np.where(hole, spectrum, IMAGE)), ~hole)


@pytest.mark.parametrize("place", ["corner", "hole"])
@pytest.mark.parametrize("value", [0, -9999])
@pytest.mark.parametrize(
    ("before", "after"), [([], [HEIGHT]), ([HEIGHT], []), ([], [ONE_HOT]), ([IMAGE[:, ::-1]], [])]
)
def test_fill_in_the_image_alone_of_a_stack(tmp_path, place, value, before, after):
    valid = valid_in(tmp_path, *before, np.where(PLACES[place], value, IMAGE), *after)
    np.testing.assert_array_equal(valid, ~PLACES[place])


def test_a_wider_collar_in_one_file(tmp_path):
    collars = np.array([30, 30, 32, 30, 30, 70])[:, None, None] > ROWS + COLUMNS
    files = write_bands(tmp_path, np.where(collars, 0, IMAGE), "123457", "B{}.tif")
    np.testing.assert_array_equal(read_scene(files)[1], ~collars[-1])


def test_a_collar_inside_a_rim_of_nodata(tmp_path):
    image = np.where(PLACES["frame"], -1, np.where(COLUMNS < 20, 255, IMAGE))
    valid = valid_in(tmp_path, image, nodata=-1)
    np.testing.assert_array_equal(valid, ~PLACES["frame"] & (COLUMNS >= 20))


@pytest.mark.parametrize("value", [0, 1, 9999])
def test_a_hole_that_the_sample_misses(tmp_path, value):
    image = np.tile(IMAGE, (1, 9, 9))
    image[:, 70:75, 900:905] = value
    path = write_raster(tmp_path / "large.tif", image)
    assert not open_scene(path).findings
    said = run("cluster", path, "-k", 3, "-o", tmp_path / "map.tif").stderr
    np.testing.assert_array_equal(read_raster(tmp_path / "map.tif") == NODATA, image[0] == value)
    assert said.count("taken as nodata") == 1


@pytest.mark.parametrize(
    ("value", "is_fill"), [(1, True), (9999, True), (4095, False), (10_000, False)]
)
def test_a_small_plateau_is_fill_unless_it_may_be_saturated(tmp_path, value, is_fill):
    spot = np.hypot(ROWS - 60, COLUMNS - 40) < 3
    valid = valid_in(tmp_path, np.where(spot, value, IMAGE * 10))
    np.testing.assert_array_equal(valid, ~(spot & is_fill))


@pytest.mark.parametrize(("scale", "offset"), [(200, 1000), (1 / 256, 0), (10, 0)])
def test_saturation_that_some_bands_reach_by_degrees_is_real_in_any_units(tmp_path, scale, offset):
    image = IMAGE.astype(float)
    image[:3] = stretched(IMAGE[:3], 0, 0.99).clip(1)
    image[:, 60:63, 40:43] = 255
    assert valid_in(tmp_path, image * scale + offset, dtype="float32").all()


@pytest.mark.parametrize("place", ["corner", "hole"])
@pytest.mark.parametrize("names", [None, ["B1", "B2", "B3", "B4", "B5", "B7"]])
def test_zeros_in_one_band_of_a_file(tmp_path, place, names):
    image = IMAGE.copy()
    image[1, PLACES[place]] = 0
    np.testing.assert_array_equal(valid_in(tmp_path, image, names=names), ~PLACES[place])


def stretched(image, darkest, brightest):
    low, high = np.quantile(image, [darkest, brightest], axis=(1, 2), keepdims=True)
    return ((image - low) / (high - low) * 255).clip(0, 255)


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("clipped", [0.1, 0.3])
def test_a_ruled_collar_around_a_picture_that_is_as_black_and_white(tmp_path, value, clipped):
    collar = ROWS + 2 * COLUMNS < 90
    photo = np.where(collar, value, stretched(IMAGE[:3], clipped, 1 - clipped))
    assert not valid_in(tmp_path, photo, dtype="uint8")[collar].any()


CLOUD = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=ROWS.shape), 8)
CLOUD = (CLOUD / CLOUD.std()).clip(0, 1)
REAL = {
    "shadow and roofs in a photo": [stretched(IMAGE[:3], 0.1, 0.95)],
    "cloud in a photo": [IMAGE[:3] * (1 - CLOUD) + 255 * CLOUD],
    "cloud at a corner": [(IMAGE + (70 - ROWS - COLUMNS).clip(0) * 8).clip(1, 255)],
    "water, black in the infrared": [
        (IMAGE - np.int16([0, 0, 0, 20, 20, 20])[:, None, None]).clip(0)
    ],
    "sea level": [IMAGE, (ROWS + COLUMNS - 39).clip(0) * np.int16([[[3]], [[1]], [[2]]])],
    "no canopy": [IMAGE, np.where(IMAGE[3:4] > 60, IMAGE[3:4] // 4, 0)],
    "an added layer, 0 in patches": [IMAGE, np.where(CLOUD > 0, 20 + 30 * CLOUD, 0)[None]],
    "one-hot": [ONE_HOT, IMAGE[:2]],
    "blank bands": [IMAGE[:3] * 0, IMAGE],
}


@pytest.mark.parametrize("kind", REAL)
def test_real_extremes_stay_valid(tmp_path, kind):
    assert np.isin(np.vstack(REAL[kind]).astype(int), (0, 255)).any(axis=0).sum() > 100
    assert valid_in(tmp_path, *REAL[kind]).all()


def test_nodata_replaces_the_search_and_keeps_the_declared_value(tmp_path):
    hole = PLACES["hole"]
    path = write_raster(tmp_path / "a.tif", np.where(hole, -1, IMAGE * ~CORNER), nodata=-1)
    np.testing.assert_array_equal(read_scene(path, nodata=np.nan)[1], ~hole)
    np.testing.assert_array_equal(read_scene(path, nodata=0)[1], ~hole & ~CORNER)


def test_fill_gets_no_class_and_is_said_once(tmp_path):
    height = write_raster(tmp_path / "height.tif", HEIGHT.astype("float32"))
    files = [write_raster(tmp_path / "image.tif", IMAGE.astype("uint8")), height]
    clean, _ = classify(files, model := train(tmp_path, files, TRUTH))
    write_raster(files[0], (IMAGE * ~CORNER).astype("uint8"))
    pixels, messages = classify(files, model)
    np.testing.assert_array_equal(pixels, np.where(CORNER, NODATA, clean))
    assert messages.count("are 0 in band 1, band 2") == 1
    assert [finding["kind"] for finding in run_json("info", *files)["findings"]] == ["fill"]


def test_a_worker_reads_one_pixel_by_the_same_verdict(tmp_path):
    scene = open_scene(write_raster(tmp_path / "a.tif", np.where(CORNER, 999, IMAGE)))
    copy = pickle.loads(pickle.dumps(scene))
    assert [copy.read(Window(0, row, 1, 1)).valid.item() for row in (0, 39, 40)] == [0, 0, 1]


def test_the_rim_of_a_jpeg_collar_is_warned_of(tmp_path):
    photo = (IMAGE[:3] * (np.hypot(ROWS - 60, COLUMNS - 75) < 50)).astype("uint8")
    path = write_raster(tmp_path / "photo.tif", photo, compress="jpeg", tiled=True)
    assert "Lossy compression" in run("info", path).stderr
    assert not read_scene(path)[1][ROWS + COLUMNS < 15].any()


def test_empty_bands_are_left_out_by_name(tmp_path):
    cube = IMAGE.copy()
    cube[2] = -1
    path = write_raster(tmp_path / "cube.tif", cube, nodata=-1, names=list("uvwxyz"))
    assert "all nodata: w." in run("info", path).stderr
    assert (classify(path, train(tmp_path, path, TRUTH))[0] != NODATA).all()
    model = train(tmp_path, write_raster(tmp_path / "all.tif", IMAGE, names=list("uvwxyz")), TRUTH)
    assert "nodata in w" in refusal("classify", path, "--model", model, "-o", tmp_path / "no.tif")


def test_info_counts_what_a_mask_leaves(tmp_path):
    mask = write_raster(tmp_path / "mask.tif", np.uint8(CORNER))
    described = run_json("info", write_raster(tmp_path / "a.tif", IMAGE), "--mask", mask)
    assert described["valid_pixels"] == CORNER.sum()
