import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from image_files import read_window
from rasterio.windows import Window
from support import write_raster

from rsclass.errors import ImageError
from rsclass.raster import tiff
from rsclass.raster.file import Raster
from rsclass.raster.tile import sparsely

TILES = {"tiled": True, "blockxsize": 80, "blockysize": 32}
DEFLATE = TILES | {"compress": "deflate"}


@pytest.fixture(autouse=True)
def small_blocks_and_batches(monkeypatch):
    monkeypatch.setattr(tiff, "_LEAST_INFLATED_BYTES", 0)
    monkeypatch.setattr(tiff, "_BATCH_BYTES", 10_000)


@pytest.mark.parametrize(
    ("dtype", "bands", "layout", "is_plain"),
    [
        ("uint16", 5, {}, True),
        ("uint16", 1, {"blockysize": 7}, True),
        ("uint16", 200, {"compress": "deflate", "predictor": 2, "blockysize": 7}, True),
        ("uint8", 5, TILES | {"interleave": "band"}, True),
        ("uint8", 3, DEFLATE | {"predictor": 2}, True),
        ("int16", 200, TILES | {"bigtiff": "yes"}, True),
        ("int16", 5, DEFLATE | {"predictor": 2, "interleave": "band"}, True),
        ("float32", 5, DEFLATE | {"predictor": 2}, True),
        ("float64", 3, DEFLATE, True),
        ("uint16", 1, {"driver": "COG", "compress": "deflate", "blocksize": 128}, True),
        ("float32", 5, DEFLATE | {"predictor": 3}, False),
        ("float32", 5, TILES | {"nbits": 16}, False),
        ("uint16", 5, TILES | {"endianness": "big"}, False),
        ("uint16", 5, TILES | {"compress": "lzw"}, False),
        ("uint16", 5, TILES | {"sparse_ok": True}, False),
        ("uint8", 4, TILES | {"photometric": "cmyk"}, False),
    ],
)
def test_any_window_is_as_gdal_reads_it(tmp_path, dtype, bands, layout, is_plain):
    random = np.random.default_rng(0)
    values = random.integers(-30_000, 30_000, (bands, 150, 140)).astype(dtype)
    values[:, 30:100] = 0
    path = write_raster(tmp_path / "a.tif", values, **layout)
    with rasterio.open(path) as dataset:
        values = dataset.read()
    raster = pickle.loads(pickle.dumps(Raster(path)))
    assert (raster.tiff is not None) == is_plain
    for _ in range(20):
        ends = [np.sort(random.choice(side + 1, 2, replace=False)).tolist() for side in (150, 140)]
        window, chosen = Window.from_slices(*ends), random.permutation(bands)[:3]
        found = read_window(raster, window, (chosen + 1).tolist(), "float64")
        np.testing.assert_array_equal(found, values[chosen][:, *window.toslices()])
    found = read_window(raster, raster.grid.window, range(1, bands + 1), dtype)
    np.testing.assert_array_equal(found, values)


def test_strips_out_of_order(tmp_path):
    values = np.arange(1, 60 * 50 + 1, dtype="uint16").reshape(1, 60, 50)
    path = write_raster(tmp_path / "a.tif", values * 0, blockysize=10, sparse_ok=True)
    for top in (30, 0, 10, 50, 40, 20):
        with rasterio.open(path, "r+") as dataset:
            dataset.write(values[:, top : top + 10], window=Window(0, top, 50, 10))
    raster = Raster(path)
    assert (np.diff(raster.tiff.offsets.ravel().astype(int)) < 0).any()
    np.testing.assert_array_equal(read_window(raster, raster.grid.window, [1], "uint16"), values)


@pytest.mark.parametrize(("layout", "damage"), [(TILES, "cut"), (DEFLATE, "cut"), (DEFLATE, "bit")])
def test_damage_is_refused(tmp_path, layout, damage):
    values = np.random.default_rng(0).integers(1 << 16, size=(2, 64, 160), dtype="uint16")
    path = Path(write_raster(tmp_path / "a.tif", values, **layout))
    raster, data = Raster(path), bytearray(path.read_bytes())
    data[raster.tiff.end - 500] ^= 1
    path.write_bytes(data[: raster.tiff.end - 500] if damage == "cut" else data)
    with pytest.raises(ImageError, match="damaged"):
        read_window(raster, raster.grid.window, [1, 2], "uint16")
    if layout is DEFLATE:  # a sample of the block's first rows, which only its checksum guards
        with pytest.raises(ImageError, match="damaged"), sparsely():
            read_window(raster, Window(100, 32, 5, 5), [1, 2], "uint16")


@pytest.mark.parametrize("layout", [{}, {"compress": "lzw"}])
def test_more_files_than_a_process_may_have_open(tmp_path, layout):
    values = np.random.default_rng(0).integers(1, 999, (90, 20, 20), dtype="uint16")
    for number, band in enumerate(values):
        write_raster(tmp_path / f"band{number:02}.tif", band, **layout)
    script = """
import sys
if sys.platform != "win32":
    import resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
from rsclass.raster.file import open_rasters
rasters = open_rasters(sys.argv[1:])
print(sum(int(each.read_band(each.grid, each.grid.window)[0].sum()) for each in rasters))
"""
    command = [sys.executable, "-c", script, *sorted(tmp_path.glob("*.tif"))]
    assert int(subprocess.check_output(command)) == values.sum()
