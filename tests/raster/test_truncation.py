"""Files whose end is missing."""

import os
import shutil

import numpy as np
import pytest
import rasterio.shutil
from image_files import read_scene
from support import refusal, write_raster

VALUES = np.random.default_rng(0).integers(1, 127, (1, 600, 600), "uint8")


@pytest.mark.parametrize(
    ("driver", "name", "options"),
    [
        ("PCIDSK", "a.pix", {}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "PIXEL"}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "TILED"}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "TILED", "COMPRESSION": "RLE"}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "FILE"}),
        ("HFA", "a.img", {}),
        ("HFA", "a.img", {"USE_SPILL": "YES"}),
        ("netCDF", "a.nc", {}),
        ("netCDF", "a.nc", {"FORMAT": "NC4"}),
        ("PCRaster", "a.map", {}),
        ("ENVI", "a.dat", {}),
        ("EHdr", "a.bil", {}),
        ("ERS", "a.ers", {}),
    ],
)
def test_a_whole_file_is_read_and_a_cut_one_refused(tmp_path, driver, name, options):
    # PCRaster takes bytes for booleans.
    source = write_raster(
        tmp_path / "source.tif", np.int32(VALUES) if driver == "PCRaster" else VALUES
    )
    for folder in ("whole", "cut"):
        (tmp_path / folder).mkdir()
        rasterio.shutil.copy(source, tmp_path / folder / name, driver=driver, **options)
    np.testing.assert_array_equal(read_scene(tmp_path / "whole" / name)[0], VALUES)
    largest = max((tmp_path / "cut").iterdir(), key=os.path.getsize)
    os.truncate(largest, largest.stat().st_size * 2 // 3)
    assert name in refusal("cluster", tmp_path / "cut" / name, "-o", tmp_path / "map.tif")
    assert not (tmp_path / "map.tif").exists()


def test_a_cut_file_in_a_sound_archive_is_refused(tmp_path):
    (tmp_path / "cut").mkdir()
    os.truncate(write_raster(tmp_path / "cut/a.dat", VALUES, driver="ENVI"), 300_000)
    assert "truncated" in refusal(
        "info", shutil.make_archive(tmp_path / "a", "zip", tmp_path / "cut")
    )
