"""Sentinel-2's undeclared offset of 1,000 is noticed through haze and season."""

import numpy as np
import pytest
import rasterio
from image_files import classify, train, write_bands
from support import DATA, needs_data, read_raster, refusal, run, write_raster
from test_units import REFLECTANCE, TRUTH, refused

from rsclass.raster.products.baseline import may_have_offset

NAMES = ["B02", "B03", "B04", "B08", "B11", "B12"]
CLEAR = REFLECTANCE * 10_000
HAZY = 0.85 * CLEAR + np.array([1100, 900, 750, 550, 250, 170])[:, None, None]
DRY = CLEAR * np.array([1.6, 1.5, 2.2, 0.6, 1.5, 1.8])[:, None, None]
OVERCAST = 0.2 * CLEAR + 2000
JPEG2000 = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}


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
    assert f"pass --offset {-1000 * unit:g} " in refused(lifted, model)
    assert (classify(lifted, model, "--offset", -1000 * unit)[0] == expected).mean() > 0.999


@pytest.mark.parametrize("other", [DRY, 1.3 * DRY])
def test_only_the_training_has_the_offset(tmp_path, other):
    model = train(tmp_path, counts(tmp_path / "a.tif", HAZY + 1000), TRUTH)
    assert "pass --offset 1000 " in refused(counts(tmp_path / "b.tif", other), model)
    classify(counts(tmp_path / "b.tif", other + 1000), model)


def test_a_named_elevation_band_does_not_hide_it(tmp_path):
    def stack(values):
        height = np.random.default_rng(0).uniform(100, 300, (1, *TRUTH.shape))
        return counts(tmp_path / "a.tif", np.vstack([values, height]), names=[*NAMES, "height"])

    model = train(tmp_path, stack(CLEAR), TRUTH)
    assert "Sentinel-2 adds" in refused(stack(HAZY + 1000), model)


def test_bright_ground_is_no_offset(tmp_path):
    ground = CLEAR + (TRUTH == 4) * np.array([250, 0, -300, 0, 0, 0])[:, None, None]
    image, bare = counts(tmp_path / "a.tif", ground), np.tile(ground[..., -14:], 5)
    model = train(tmp_path, image, TRUTH)
    assert (classify(counts(tmp_path / "b.tif", bare), model)[0] == 4).all()


def test_bright_labels_are_no_offset_in_their_own_image(tmp_path):
    values = np.where(TRUTH > 2, CLEAR[3:] * 0.2 + 1100, CLEAR[3:] * 0.1)
    model = train(tmp_path, image := counts(tmp_path / "a.tif", values), TRUTH * (TRUTH > 2))
    dark = "--mask", write_raster(tmp_path / "dark.tif", np.uint8(TRUTH <= 2))
    classify(image, model, *dark)
    assert "--offset 1000" in refused(counts(image, values + 1), model, *dark)


def test_the_training_file_never_has_another_offset(tmp_path):
    values = np.random.default_rng(0).normal(1200, 30, (4, 120, 120))
    truth = np.zeros((120, 120), "uint8")
    values[:, :8, :8] -= 1000  # a pond, too small to show among the image's darkest values
    values[:, -8:, :8] += 2000
    truth[:8, :8], truth[-8:, :8] = 1, 2
    model = train(tmp_path, image := counts(tmp_path / "a.tif", values), truth)
    classify(image, model)
    assert "--offset -1000" in refused(counts(image, values + 20), model)


def test_a_name_makes_a_brighter_floor_suspect(tmp_path):
    model = train(tmp_path, counts(tmp_path / "a.tif", CLEAR), TRUTH)
    classify(counts(tmp_path / "S2A_33TWL_20210601.tif", OVERCAST), model)
    assert "--offset -1000" in refused(counts(tmp_path / "S2A_33TWL_20230601.tif", OVERCAST), model)
    harmonised = counts(tmp_path / "S2A_33TWL_20230601.tif", CLEAR)
    assert (classify(harmonised, model)[0] == TRUTH).all()


@pytest.mark.parametrize(
    ("path", "tags", "expected"),
    [
        ("S2B_MSIL2A_20190601T100031_N0500_R122_T33TWL.SAFE/stack.tif", {}, True),
        ("S2B_MSIL2A_20190601T100031_N0212_R122_T33TWL_20230101T000000.tif", {}, False),
        ("sentinel2_2022-01-25.tif", {}, True),
        ("T33TWL_20220124T100031_B04.tif", {}, False),
        ("LC08_190028_20230601.tif", {}, False),
        ("a.tif", {"PROCESSING_BASELINE": "05.09"}, True),
        ("a.tif", {"PROCESSING_BASELINE": "03.01"}, False),
    ],
)
def test_names_and_tags(path, tags, expected):
    assert may_have_offset(path, tags) == expected


def band_files(folder, day, values):
    pattern = f"T33TWL_{day}T100031_{{}}.jp2"
    return write_bands(folder / day, np.rint(values).astype("uint16"), NAMES, pattern, **JPEG2000)


@pytest.mark.parametrize("options", [(), ("--scale", 1e-4)])
def test_original_files_without_metadata_are_corrected(tmp_path, options):
    old = band_files(tmp_path, "20210601", HAZY)
    model = train(tmp_path, old, TRUTH, *options)
    pixels, messages = classify(band_files(tmp_path, "20230601", HAZY + 1000), model)
    np.testing.assert_array_equal(pixels, classify(old, model, *options)[0])
    assert "hold an offset" in messages


def test_they_are_left_alone_for_a_model_with_the_offset(tmp_path):
    new = band_files(tmp_path, "20230601", CLEAR + 1000)
    pixels, messages = classify(new, train(tmp_path, new, TRUTH))
    assert (pixels == TRUTH).all() and "hold an offset" not in messages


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
