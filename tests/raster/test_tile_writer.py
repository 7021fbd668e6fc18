"""Tiles that rsclass compresses and places itself, read back by GDAL."""

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin

import rsclass
from rsclass.grid import Grid
from rsclass.raster.engine import Tiling
from rsclass.raster.options import OutputFormat
from rsclass.raster.tile_writer import appending_tiles
from rsclass.raster.writer import create_raster

GRID = Grid(150, 203, from_origin(500_000, 4_000_000, 10, 10), rasterio.CRS.from_epsg(32633))
VALUES = np.random.default_rng(0).integers(0, 200, (3, GRID.height, GRID.width))


def written(path, cut, dtype="uint8", bands=3, **creation_options):
    """In tiles of 64 x 32, whatever the `cut` of the windows."""
    options, names = OutputFormat(creation_options=creation_options), list("abc"[:bands])
    with create_raster(
        path, Tiling(GRID, 64, 32), options, dtype=dtype, nodata=255, descriptions=names
    ) as writer:
        for window in Tiling(GRID, *cut).windows[::-1]:
            writer.write(VALUES[:bands, *window.toslices()].astype(dtype), window)
    return path


@pytest.mark.parametrize("cut", [(64, 32), (128, 96), (17, 50), (500, 500)])
@pytest.mark.parametrize(("dtype", "bands"), [("uint8", 1), ("int16", 3), ("float32", 3)])
@pytest.mark.parametrize("method", ["deflate", "NONE", "LZW"])
def test_any_cut_gives_the_pixels(tmp_path, cut, dtype, bands, method):
    with rasterio.open(written(tmp_path / "a.tif", cut, dtype, bands, compress=method)) as raster:
        assert np.array_equal(raster.read(), VALUES[:bands])
        assert raster.profile.get("compress", "none") == method.lower()
        assert (raster.dtypes[0], raster.nodata, raster.crs) == (dtype, 255, GRID.crs)


def test_the_bytes_do_not_follow_the_threads(tmp_path):
    files = []
    for threads in (1, 5):
        with rsclass.using(threads=threads):
            files.append(written(tmp_path / f"{threads}.tif", (64, 32)).read_bytes())
    assert files[0] == files[1]


@pytest.mark.parametrize("bigtiff", ["yes", "no"])
@pytest.mark.parametrize("side", [16, 256])
def test_one_tile_or_many_in_either_kind_of_tiff(tmp_path, bigtiff, side):
    path, size = tmp_path / "a.tif", {"height": GRID.height, "width": GRID.width, "count": 1}
    layout = {"tiled": True, "blockxsize": side, "blockysize": side, "sparse_ok": True}
    rasterio.open(path, "w", dtype="int32", bigtiff=bigtiff, **size, **layout).close()
    with appending_tiles(path, 0) as writer:
        writer.write(VALUES[:1], GRID.window)
    with rasterio.open(path) as raster:
        assert np.array_equal(raster.read(), VALUES[:1])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "uint32"])
def test_a_maps_nodata_is_written_in_silence(tmp_path, caplog, dtype):
    layer = {"dtype": dtype, "nodata": np.iinfo(dtype).max, "descriptions": ["class"]}
    with create_raster(tmp_path / "a.tif", Tiling(GRID, 64, 32), OutputFormat(), **layer) as writer:
        writer.write(VALUES[:1], GRID.window)
    assert not caplog.records


def test_gdals_setting_for_the_order_of_bytes_changes_no_pixel(tmp_path):
    with rasterio.Env(GDAL_TIFF_ENDIANNESS="BIG"):
        path = written(tmp_path / "a.tif", (64, 32), "int16")
    with rasterio.open(path) as dataset:
        np.testing.assert_array_equal(dataset.read(), VALUES)
