"""Products as they are downloaded, as the dates of a series."""

import shutil

import numpy as np
import pytest
import rasterio
from product_files import CLOUDY, COUNTS, OLI, S2_LAND, TRUTH, landsat, native, sentinel2
from support import read_raster, run, run_json, write_raster

import rsclass
from rsclass.raster import memory

DAYS = "20230601", "20230611", "20230711"
JPEG_2000 = {"suffix": ".jp2", "driver": "JP2OpenJPEG", "reversible": True, "quality": 100}


def check_periods(path, expected):
    """Both months hold the clear part of the one scene that all the dates show."""
    with rasterio.open(path) as stack:
        values = stack.read(masked=True).T * stack.scales + stack.offsets
    values = values.T.reshape(2, *expected.shape)
    assert (values.mask == CLOUDY).all()
    np.testing.assert_allclose(values[..., ~CLOUDY].data, [expected[:, ~CLOUDY]] * 2, atol=1e-6)


@pytest.mark.parametrize("given", ["folders", "parent", "zips", "slabs"])
def test_sentinel2_products_with_and_without_the_offset(tmp_path, monkeypatch, given):
    pairs = zip(DAYS, (0, -1000, -1000), strict=True)
    paths = [sentinel2(tmp_path / "in", day=day, offset=by, **JPEG_2000) for day, by in pairs]
    if given == "zips":
        paths = [shutil.make_archive(p.with_suffix(""), "zip", p.parent, p.name) for p in paths]
    elif given == "parent":
        paths = [tmp_path / "in"]
    elif given == "slabs":
        monkeypatch.setattr(memory, "BLOCK_CACHE_BYTES", 0)
    with rsclass.using(tile_size=16):
        found = run_json("composite", *paths, "-o", tmp_path / "out.tif", "--every", "1m")
    assert [period["dates"] for period in found["periods"]] == [2, 1]
    check_periods(tmp_path / "out.tif", np.array([native(band) for band in S2_LAND]))


def test_landsat_products_are_composited_trained_on_and_mapped(tmp_path):
    names = [OLI.replace("20230601_20230607", f"{day}_20230807") for day in DAYS]
    paths = [landsat(tmp_path / name, name) for name in names]
    run("composite", *paths, "-o", tmp_path / "out.tif", "--every", "1m")
    check_periods(tmp_path / "out.tif", (COUNTS[2:8] * 4 + 7273) * 2.75e-5 - 0.2)

    def mapped(name, images, *options):
        model, output = tmp_path / f"{name}.rsc", tmp_path / f"{name}.tif"
        run("train", *images, *options, "-m", "mindist", "-l", labels, "-o", model)
        run("classify", *images, "--model", model, "-o", output)
        return read_raster(output)

    labels = write_raster(tmp_path / "labels.tif", TRUTH)
    series = mapped("series", paths, "--series", "--every", "1m")
    np.testing.assert_array_equal(series, mapped("date", paths[:1]))
