import pickle
from pathlib import Path

import numpy as np
import pytest
from image_files import read_window
from rasterio.windows import Window
from support import write_raster

from rsclass.errors import ImageError
from rsclass.raster import file, large_tiles
from rsclass.raster.file import Raster
from rsclass.raster.large_tiles import LargeTiles
from rsclass.raster.spool import Spool

TILES = {"tiled": True, "blockxsize": 48, "blockysize": 96, "compress": "deflate"}


@pytest.fixture(autouse=True)
def every_tile_is_large(monkeypatch):
    monkeypatch.setattr(file, "LARGE_BLOCK_BYTES", 0)


@pytest.mark.parametrize(
    ("dtype", "layout", "is_streamed"),
    [
        ("uint16", TILES, True),
        ("int16", TILES | {"predictor": 2}, True),
        ("float32", TILES | {"predictor": 2}, True),
        ("uint8", {"compress": "deflate", "blockysize": 64}, True),
        ("float32", TILES | {"predictor": 3}, False),
        ("uint16", TILES | {"endianness": "big"}, False),
        ("uint16", TILES | {"nbits": 12}, False),
        ("uint16", TILES | {"interleave": "band"}, False),
    ],
)
def test_any_window_in_any_order(tmp_path, dtype, layout, is_streamed):
    random = np.random.default_rng(0)
    values = random.integers(200, size=(5, 150, 110)).astype(dtype)
    values[:, 40:100] = 7  # which inflates to more than a slab from one read
    raster = pickle.loads(pickle.dumps(Raster(write_raster(tmp_path / "a.tif", values, **layout))))
    assert (raster.large_tiles is not None) == is_streamed
    for _ in range(20):
        ends = [np.sort(random.choice(side + 1, 2, replace=False)).tolist() for side in (150, 110)]
        window, bands = Window.from_slices(*ends), random.permutation(5)[:3]
        found = read_window(raster, window, (bands + 1).tolist(), "float64")
        np.testing.assert_array_equal(found, values[bands][:, *window.toslices()])
    np.testing.assert_array_equal(
        read_window(raster, raster.grid.window, range(1, 6), dtype), values
    )


@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_damage_is_refused(tmp_path, damage):
    values = np.random.default_rng(0).integers(1 << 16, size=(5, 150, 110), dtype="uint16")
    path = Path(write_raster(tmp_path / "a.tif", values, **TILES))
    raster, data = Raster(path), bytearray(path.read_bytes())
    data[raster.large_tiles.offsets[96, 48] + 5000] ^= damage == "changed"
    path.write_bytes(data[:-3000] if damage == "cut" else data)
    with pytest.raises(ImageError, match="damaged"):
        read_window(raster, raster.grid.window, range(1, 6), "uint16")


@pytest.mark.parametrize(("room", "inflations"), [(1 << 20, 3), (0, 6)])
def test_what_a_sample_passes_is_inflated_once_if_there_is_room(
    tmp_path, monkeypatch, room, inflations
):
    values = np.random.default_rng(0).integers(200, size=(5, 96, 48), dtype="uint16")
    raster = Raster(write_raster(tmp_path / "a.tif", values, **TILES | {"predictor": 2}))
    calls, inflate = [], LargeTiles._inflate
    monkeypatch.setattr(LargeTiles, "_inflate", lambda *all_: calls.append(1) or inflate(*all_))
    monkeypatch.setattr(large_tiles, "spool", Spool())
    large_tiles.spool._capacity = room
    for window in (Window(0, 90, 5, 5), raster.grid.window):
        found = read_window(raster, window, range(1, 6), "uint16")
        np.testing.assert_array_equal(found, values[:, *window.toslices()])
    assert len(calls) == inflations
