"""Fill in only some bands of a stack is nodata, and real pixels with zeros are not."""

import pickle

import numpy as np
import pytest
from image_files import NODATA, classify, read_scene, train
from rasterio.windows import Window
from support import SAMPLE, read_raster, synthetic_scene, write_raster

from rsclass.errors import ImageError
from rsclass.raster.opening import open_scene

IMAGE = read_raster(SAMPLE / "olinda.tif")[:, 100:220, 200:].astype("int16")
COLOURS = ["blue", "green", "red", "nir", "swir1", "swir2"]
ROWS, COLUMNS = np.indices(IMAGE.shape[1:])
CORNER = ROWS + COLUMNS < 40
FRAME = np.pad(np.zeros(np.subtract(CORNER.shape, 10), bool), 5, constant_values=True)
HEIGHT = (3 * ROWS + COLUMNS - 4).clip(0)[None]  # at sea level in a few pixels of the corner
TERRAIN = np.vstack([HEIGHT, HEIGHT % 30, HEIGHT * 7 % 360])
ONE_HOT = np.arange(8)[:, None, None] == COLUMNS // 20


def filled(image, where, value=0):
    return np.where(where, value, image)


def valid_in(folder, *layers, **profile):
    path = write_raster(folder / "stack.tif", np.vstack(layers).astype("int16"), **profile)
    return read_scene(path)[1]


@pytest.mark.parametrize("border", [CORNER, FRAME], ids=["corner", "frame"])
@pytest.mark.parametrize("value", [0, -9999])
@pytest.mark.parametrize(
    ("before", "bands", "after"),
    [
        ([], 6, [HEIGHT]),
        ([HEIGHT], 6, []),
        ([], 3, [TERRAIN]),
        ([], 4, [HEIGHT, ONE_HOT]),
    ],
    ids=["height last", "height first", "terrain", "one-hot"],
)
def test_a_border_in_some_bands_is_nodata(tmp_path, border, value, before, bands, after):
    valid = valid_in(tmp_path, *before, filled(IMAGE[:bands], border, value), *after)
    np.testing.assert_array_equal(valid, ~border)


@pytest.mark.parametrize("border", [CORNER, FRAME], ids=["corner", "frame"])
@pytest.mark.parametrize(
    ("white", "dtype", "height_dtype"),
    [
        (255, "uint8", "uint8"),
        (255, "uint8", "float32"),
        (32767, "int16", "int16"),
        (32767, "uint16", "uint16"),
        (65535, "uint16", "uint16"),
        (65535, "uint16", "float64"),
    ],
)
def test_a_white_border_in_some_bands_is_nodata(tmp_path, border, white, dtype, height_dtype):
    image = filled(IMAGE.astype(dtype) * (white // 1000 or 1), border, white)
    height = write_raster(tmp_path / "height.tif", (HEIGHT // 2).astype(height_dtype))
    files = [write_raster(tmp_path / "image.tif", image), height]
    np.testing.assert_array_equal(read_scene(files)[1], ~border)
    assert not open_scene(files).read(Window(0, 0, 1, 1)).valid.item()


def glare(cover):
    """Cloud or snow, which saturates the visible bands where its `cover` nears 1."""
    return (IMAGE + cover * np.array([300, 270, 240, 110, 90, 70])[:, None, None]).clip(1, 255)


SATURATED = {
    "cloud, by degrees": (glare(((70 - ROWS - COLUMNS) / 30).clip(0, 1)), None),
    "snow, with the infrared named": (glare(CORNER), [*COLOURS, "height"]),
    "a roof on the edge": (filled(IMAGE, (ROWS < 4) & (COLUMNS < 4), 255), None),
    "255 among greater values": (filled(IMAGE * 20, CORNER, 255), None),
}


@pytest.mark.parametrize("kind", SATURATED)
def test_real_whites_stay_valid(tmp_path, kind):
    image, names = SATURATED[kind]
    assert (image[:3, 0, 0] == 255).all()
    assert valid_in(tmp_path, image, HEIGHT, names=names).all()


def test_unnamed_bands_that_snow_may_saturate_are_refused(tmp_path):
    with pytest.raises(ImageError, match=r"--nodata 255.* cloud or snow"):
        valid_in(tmp_path, glare(CORNER)[:4])


def test_each_date_has_its_own_border(tmp_path):
    names = [f"{colour} {year}" for year in (2020, 2021) for colour in COLOURS]
    valid = valid_in(tmp_path, filled(IMAGE, CORNER), filled(IMAGE, CORNER[::-1]), names=names)
    np.testing.assert_array_equal(valid, ~CORNER & ~CORNER[::-1])


def test_unnamed_bands_that_may_be_black_over_water_are_refused(tmp_path):
    stack = np.vstack([filled(IMAGE[:2:-1], CORNER), IMAGE[2::-1]])
    path = write_raster(tmp_path / "stack.tif", stack)
    with pytest.raises(ImageError, match="--nodata 0"):
        read_scene(path)
    assert read_scene(path, nodata=np.nan)[1].all()
    np.testing.assert_array_equal(read_scene(path, nodata=0)[1], ~CORNER)


def test_names_tell_the_image_from_its_added_layers(tmp_path):
    names = ["height", "slope", "aspect", "blue", "green", "red"]
    valid = valid_in(tmp_path, TERRAIN, filled(IMAGE[:3], FRAME), names=names)
    np.testing.assert_array_equal(valid, ~FRAME)


def test_a_border_inside_a_rim_of_nodata(tmp_path):
    stack = filled(np.vstack([filled(IMAGE, COLUMNS < 20), HEIGHT]), FRAME, -1)
    np.testing.assert_array_equal(valid_in(tmp_path, stack, nodata=-1), ~FRAME & (COLUMNS >= 20))


REAL = {
    "water, clipped by degrees": [(IMAGE - np.int16([0, 0, 0, 14, 14, 13])[:, None, None]).clip(0)],
    "water, black in the infrared": [IMAGE[:3], filled(IMAGE[3:], CORNER)],
    "water, in three bands of four": [IMAGE[2:3], filled(IMAGE[3:], CORNER)],
    "shade, overcorrected": [(IMAGE[:3] - np.int16([75, 62, 55])[:, None, None]).clip(0), HEIGHT],
    "sea level": [IMAGE[:3], (TERRAIN * ~CORNER)],
    "sea level, first": [(ROWS + COLUMNS - 39).clip(0) * np.int16([[[3]], [[1]], [[2]]]), IMAGE],
    "one-hot": [ONE_HOT, IMAGE[:2]],
    "indices, masked": [IMAGE, filled(IMAGE[:3] + 100, CORNER)],
    "blank bands": [IMAGE[:3] * 0, IMAGE],
    "black, off the edge": [filled(IMAGE, (ROWS == 60) & ~FRAME), HEIGHT + 1],
}


@pytest.mark.parametrize("kind", REAL)
def test_real_zeros_stay_valid(tmp_path, kind):
    assert ((np.vstack(REAL[kind]) == 0).sum(axis=0) >= 3).sum() > 100
    assert valid_in(tmp_path, *REAL[kind]).all()


def test_names_tell_the_infrared_from_the_image(tmp_path):
    names = COLOURS[::-1]
    assert valid_in(tmp_path, filled(IMAGE[:2:-1], CORNER), IMAGE[2::-1], names=names).all()


def test_dark_water_stays_valid_beside_a_border(tmp_path):
    image = filled(np.vstack(REAL["water, clipped by degrees"]), CORNER)
    np.testing.assert_array_equal(valid_in(tmp_path, image, HEIGHT), ~CORNER)


def test_a_pixel_read_alone_is_judged_alike(tmp_path):
    stack = np.vstack([filled(IMAGE, CORNER), filled(HEIGHT + 1, ROWS + COLUMNS == 0)])
    path = write_raster(tmp_path / "stack.tif", stack.astype("int16"))
    for row in (0, 20, 50):
        assert open_scene(path).read(Window(0, row, 1, 1)).valid.item() == (row == 50)


def test_the_border_gets_no_class_beside_an_elevation_file(tmp_path):
    truth = synthetic_scene(shape=CORNER.shape)[1]
    height = write_raster(tmp_path / "height.tif", HEIGHT.astype("float32"))
    files = [write_raster(tmp_path / "image.tif", IMAGE.astype("uint8")), height]
    model = train(tmp_path, files, truth)
    clean, _ = classify(files, model)
    write_raster(files[0], filled(IMAGE, CORNER).astype("uint8"))
    pixels, messages = classify(files, model)
    np.testing.assert_array_equal(pixels, np.where(CORNER, NODATA, clean))
    assert messages.count("are 0 in band 1, band 2") == 1
    assert read_scene(files, nodata=np.nan)[1].all()


def test_a_worker_gets_the_verdicts_without_the_edge(tmp_path, caplog):
    path = write_raster(tmp_path / "a.tif", np.vstack([filled(IMAGE, CORNER), HEIGHT]))
    scene = open_scene(path)
    scene.read(Window(100, 100, 1, 1))
    unaware = pickle.dumps(scene)
    scene.read(scene.grid.window)
    aware = pickle.dumps(scene)
    assert len(aware) < len(unaware) + 1000
    with caplog.at_level("INFO", "rsclass"):
        caplog.clear()
        np.testing.assert_array_equal(pickle.loads(aware).read(scene.grid.window).valid, ~CORNER)
    assert not caplog.records
