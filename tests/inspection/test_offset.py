"""Sentinel-2's undeclared offset of 1,000 is noticed through haze and season."""

import numpy as np
import pytest
import rasterio
from image_files import classify, train
from support import DATA, needs_data, read_raster, refusal, run, write_raster
from test_units import REFLECTANCE, TRUTH, refused

NAMES = ["B02", "B03", "B04", "B08", "B11", "B12"]
COLOURS = ["blue", "green", "red", "nir", "swir1", "swir2"]
CLEAR = REFLECTANCE * 10_000
HAZY = 0.85 * CLEAR + np.array([1100, 900, 750, 550, 250, 170])[:, None, None]
DRY = CLEAR * np.array([1.6, 1.5, 2.2, 0.6, 1.5, 1.8])[:, None, None]


def counts(path, values, **profile):
    return write_raster(path, np.rint(values).astype("uint16"), **profile)


@pytest.mark.parametrize("unit", [1, 1e-4])
@pytest.mark.parametrize(
    ("training", "other"),
    [(CLEAR, HAZY), (HAZY, CLEAR), (CLEAR, DRY), (DRY, HAZY)],
    ids=["hazy scene", "hazy training", "another season", "both"],
)
def test_the_offset_is_refused_and_the_weather_alone_is_not(tmp_path, training, other, unit):
    def image(name, values):
        return write_raster(tmp_path / name, np.float32(values * unit))

    model = train(tmp_path, image("a.tif", training), TRUTH)
    expected, _ = classify(image("b.tif", other), model)
    lifted = image("b.tif", other + 1000)
    assert f"With --offset {-1000 * unit:g} " in refused(lifted, model)
    assert (classify(lifted, model, "--offset", -1000 * unit)[0] == expected).mean() > 0.999


@pytest.mark.parametrize("other", [DRY, 1.3 * DRY])
def test_only_the_training_has_the_offset(tmp_path, other):
    model = train(tmp_path, counts(tmp_path / "a.tif", HAZY + 1000), TRUTH)
    assert "With --offset 1000 " in refused(counts(tmp_path / "b.tif", other), model)
    classify(counts(tmp_path / "b.tif", other + 1000), model)


def test_a_named_elevation_band_does_not_hide_it(tmp_path):
    def stack(values):
        height = np.random.default_rng(0).uniform(100, 300, (1, *TRUTH.shape))
        return counts(tmp_path / "a.tif", np.vstack([values, height]), names=[*NAMES, "height"])

    model = train(tmp_path, stack(CLEAR), TRUTH)
    assert "Sentinel-2's offset" in refused(stack(HAZY + 1000), model)


def test_bright_ground_is_no_offset(tmp_path):
    ground = CLEAR + (TRUTH == 4) * np.array([250, 0, -300, 0, 0, 0])[:, None, None]
    image, bare = counts(tmp_path / "a.tif", ground), np.tile(ground[..., -14:], 5)
    model = train(tmp_path, image, TRUTH)
    assert (classify(counts(tmp_path / "b.tif", bare), model)[0] == 4).all()


def test_bright_labels_are_no_offset_in_their_own_image(tmp_path):
    values = np.where(TRUTH > 2, CLEAR[3:] * 0.2 + 1100, CLEAR[3:] * 0.1)
    model = train(tmp_path, image := counts(tmp_path / "a.tif", values), TRUTH * (TRUTH > 2))
    dark = "--mask", write_raster(tmp_path / "dark.tif", np.uint8(TRUTH <= 2))
    assert (classify(image, model, *dark)[0] != 255).any()


def test_the_training_file_never_has_another_offset(tmp_path):
    values = np.random.default_rng(0).normal(1200, 30, (4, 120, 120))
    truth = np.zeros((120, 120), "uint8")
    values[:, :8, :8] -= 1000  # a pond, too small to show among the image's darkest values
    values[:, -8:, :8] += 2000
    truth[:8, :8], truth[-8:, :8] = 1, 2
    model = train(tmp_path, image := counts(tmp_path / "a.tif", values), truth)
    assert (classify(image, model)[0][:8, :8] == 1).all()


def test_a_declared_offset_that_is_off_already(tmp_path):
    with rasterio.open(path := counts(tmp_path / "a.tif", CLEAR, names=COLOURS), "r+") as dataset:
        dataset.scales, dataset.offsets = [1e-4] * 6, [-0.1] * 6
    assert "pass --scale 0.0001." in refusal("cluster", path, "-o", tmp_path / "map.tif")


def test_hazy_training_scenes_on_either_side_of_the_offset(tmp_path):
    write_raster(tmp_path / "labels.tif", TRUTH)
    counts(tmp_path / "old.tif", CLEAR)
    scenes = tmp_path / "scenes.csv"
    scenes.write_text("image,labels\nold.tif,labels.tif\nnew.tif,labels.tif\n")
    counts(tmp_path / "new.tif", HAZY + 1000)
    assert "other units" in refusal("train", "--scenes", scenes, "-o", tmp_path / "model.rsc")
    counts(tmp_path / "new.tif", HAZY)
    run("train", "--scenes", scenes, "-o", tmp_path / "model.rsc")


@needs_data
@pytest.mark.parametrize(("training", "other"), [(3, 2), (2, 3), (2, 5)])
@pytest.mark.parametrize("bands", [slice(None), [1, 2, 3, 4, 5, 6, 7, 8, 11, 12]])
def test_real_haze(tmp_path, training, other, bands):
    folder = DATA / "slovenia-sentinel2"
    with rasterio.open(folder / "lulc.tif") as labels:
        grid = {"crs": labels.crs, "transform": labels.transform}

    def scene(number, offset):
        values = read_raster(folder / f"scene_{number}.tif")[bands] * 10_000 + offset
        return counts(tmp_path / "scene.tif", values, **grid)

    model = train(tmp_path, scene(training, 0), folder / "lulc.tif")
    assert "--offset -1000" in refused(scene(other, 1000), model)
    for honest in (other, 1):  # the first is under cloud
        classify(scene(honest, 0), model)
