"""Bands in another order, and scenes that are unlike the training."""

import re

import numpy as np
import pytest
from image_files import classify, train
from support import DATA, SAMPLE, needs_data, read_raster, refusal, run_json, write_raster

IMAGE = read_raster(SAMPLE / "olinda.tif")
TRUTH = np.uint8(np.digitize(IMAGE[3], [30, 70]) + 1) * (
    np.indices(IMAGE.shape[1:]).sum(0) % 9 == 0
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("order")
    image = write_raster(folder / "a.tif", IMAGE, names=[f"B{n}" for n in (1, 2, 3, 4, 5, 7)])
    model = train(folder, image, write_raster(folder / "labels.tif", TRUTH, nodata=0))
    return model, classify(image, model)[0]


@pytest.mark.parametrize(
    ("bands", "names"),
    [
        ([0, 1, 3, 2, 4, 5], None),
        ([2, 1, 0, 3, 4, 5], None),
        ([5, 4, 3, 2, 1, 0], None),
        ([3, 0, 5, 1, 2, 4], None),
        ([4, 0, 1, 2, 3, 4, 5], [f"B{number}" for number in range(1, 8)]),
    ],
)
def test_another_order_is_refused_with_the_options_that_mend_it(tmp_path, trained, bands, names):
    model, expected = trained
    values = IMAGE[bands]
    if names:
        values[0] = values[1] * 0.9  # a coastal band, which moves all the numbers
    image = write_raster(tmp_path / "b.tif", values, names=names)
    message = refusal("classify", image, "--model", model, "-o", tmp_path / "no.tif")
    advice = re.search(r"With (-b \S+ --by-position)", message)[1].split()
    np.testing.assert_array_equal(classify(image, model, *advice)[0], expected)


def test_a_stretched_photo_in_reverse_order(tmp_path):
    photo = np.uint8(
        [np.interp(band, np.percentile(band, [2, 98]), [1, 254]) for band in IMAGE[:3]]
    )
    labels = write_raster(tmp_path / "labels.tif", TRUTH, nodata=0)
    model = train(tmp_path, write_raster(tmp_path / "rgb.tif", photo[::-1]), labels)
    arguments = write_raster(tmp_path / "bgr.tif", photo), "--model", model
    assert "-b 3,2,1" in refusal("classify", *arguments, "-o", tmp_path / "no.tif")


@pytest.mark.parametrize("corner", [(0, 0), (300, 300), (150, 40), (20, 310)])
def test_a_crop_of_the_training_image_runs_and_is_like_it(tmp_path, trained, corner):
    model, expected = trained
    part = np.s_[corner[0] : corner[0] + 32, corner[1] : corner[1] + 32]
    pixels, said = classify(write_raster(tmp_path / "b.tif", IMAGE[:, *part]), model)
    assert np.array_equal(pixels, expected[part]) and "Warning" not in said


def test_the_share_that_is_unlike_the_training_is_reported(tmp_path, trained):
    values = IMAGE.copy()
    values[:, :, :140] = (
        values[:, :, :140] // 4 + np.uint8([40, 90, 40, 20, 120, 10])[:, None, None]
    )
    arguments = write_raster(tmp_path / "b.tif", values), "--model", trained[0]
    share = run_json("classify", *arguments, "-o", tmp_path / "m.tif")["unlike_share"]
    assert share == pytest.approx(140 / 349, abs=0.07)
    assert "Warning: About 4" in classify(arguments[0], trained[0])[1]


@needs_data
def test_another_year_of_chiapas_is_warned_of(tmp_path):
    folder = DATA / "chiapas-landsat7"
    first, second = sorted(folder.glob("*_stack.gtif"))
    model = train(tmp_path, first, folder / "training_data.shp", "-m", "forest", "--field", "id")
    assert "Warning: About" in classify(second, model)[1]
    assert "Warning: About" not in classify(first, model)[1]
