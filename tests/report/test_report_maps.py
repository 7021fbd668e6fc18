"""Every report's map has a scale, and its key explains each colour."""

import base64
import html
import re

import numpy as np
import pytest
import rasterio
from support import SAMPLE, run, write_raster

IMAGE, TRAINING = SAMPLE / "olinda.tif", SAMPLE / "training.geojson"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report-maps")
    with rasterio.open(IMAGE) as image:
        cloud = np.zeros(image.shape, "uint8")
        cloud[:20, :20] = 1
        write_raster(folder / "cloud.tif", cloud, crs=image.crs, transform=image.transform)
    model, clear, cloudy = folder / "model.rsc", folder / "clear.tif", folder / "cloudy.tif"
    masked = [IMAGE, "--exclude", folder / "cloud.tif"]
    run("train", *masked, "-l", TRAINING, "-o", model, "--report", folder / "train.html")
    run("classify", IMAGE, "--model", model, "-o", clear)
    run("classify", *masked, "--model", model, "-m", "mindist", "-o", cloudy)
    run("change", clear, cloudy, "-o", folder / "change.tif", "--report", folder / "change.html")
    for path in (clear, cloudy):
        reference = SAMPLE / "validation.geojson"
        run("accuracy", path, "-l", reference, "--report", path.with_suffix(".html"))
    return folder


@pytest.mark.parametrize("name", ["train", "change", "cloudy", "clear"])
def test_a_map_has_a_scale_and_explains_its_gaps(folder, name):
    page = (folder / f"{name}.html").read_text(encoding="utf-8")
    first = re.search(r'base64,([^"]*)"', page)[1]
    assert ">2 km<" in base64.b64decode(html.unescape(first)).decode()
    assert ("no data</li>" in page) == (name != "clear")
    assert "unclassified</li>" not in page


def test_a_change_report_names_the_largest_change(folder):
    with rasterio.open(folder / "change.tif") as change:
        codes = change.read(1, masked=True).compressed()
    counts = np.bincount(codes[codes // 100 != codes % 100])
    names = "water,forest,mangrove,grass and scrub,built-up,sand and bare soil".split(",")
    before, after = (names[number - 1] for number in divmod(counts.argmax(), 100))
    sentence = f"from “{before}” to “{after}”: {counts.max() / counts.sum():.0%} of changed pixels"
    assert sentence in (folder / "change.html").read_text(encoding="utf-8")
