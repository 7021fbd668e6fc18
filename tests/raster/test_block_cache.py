import numpy as np
import pytest
from rasterio.windows import Window
from support import write_raster

from rsclass import settings
from rsclass.raster import block_cache, memory
from rsclass.raster.engine import Tiling, plan, sweep
from rsclass.raster.file import Raster
from rsclass.raster.opening import open_scene
from rsclass.raster.options import ImageOptions

HALO = 35
VALUES = np.arange(1, 900 * 1300 + 1, dtype=np.float32).reshape(900, 1300)
STRIPS, TILES = {}, {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "packbits"}


@pytest.fixture
def decodings(monkeypatch):
    """How often each pixel was read from its file."""
    times, decode = np.zeros(VALUES.shape, int), Raster._decode

    def counted(self, indexes, window, out):
        times[window.toslices()] += 1
        decode(self, indexes, window, out)

    monkeypatch.setattr(Raster, "_decode", counted)
    return times


def scene_in(folder, decodings, **layout):
    path = write_raster(folder / "a.tif", VALUES, **layout)
    scene = open_scene(path, ImageOptions(nodata=-1))
    decodings[:] = 0  # those of the inspection
    return scene


def sweep_and_check(scene, tiling, halo, threads=3):
    truth = np.pad(VALUES, halo)
    with settings.using(threads=threads):
        for window, tile in sweep(scene, lambda tile: tile, tiling.windows, halo=halo, task=""):
            rows, columns = tile.valid.shape
            part = truth[window.row_off :, window.col_off :][:rows, :columns]
            assert np.array_equal(tile.values[0] * tile.valid, part)


@pytest.mark.parametrize("layout", [STRIPS, TILES])
@pytest.mark.parametrize("halo", [0, HALO])
def test_windows_that_cut_blocks_decode_each_once(tmp_path, decodings, layout, halo):
    scene = scene_in(tmp_path, decodings, **layout)
    sweep_and_check(scene, Tiling(scene.grid, 200, 300), halo)
    # Overlaps can add up to a block's size by chance, in some orders, and free it early.
    assert decodings.min() == 1 and decodings.mean() <= (1.2 if halo else 1)


def test_windows_are_made_short_enough_for_their_strips_to_stay(tmp_path, decodings, monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_CACHE_BYTES", 1 << 20)
    scene = scene_in(tmp_path, decodings)
    sweep_and_check(scene, plan(scene, halo=HALO), HALO, threads=1)
    assert decodings.mean() < 1.5


@pytest.mark.parametrize("layout", [STRIPS, TILES])
def test_blocks_that_do_not_fit_give_the_same_tiles(tmp_path, decodings, monkeypatch, layout):
    monkeypatch.setattr(memory, "BLOCK_CACHE_BYTES", 1 << 19)
    scene = scene_in(tmp_path, decodings, **layout)
    sweep_and_check(scene, Tiling(scene.grid, 200, 300), HALO)
    assert decodings.max() > 1


def test_a_large_block_stays_though_it_does_not_fit(tmp_path, decodings, monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_CACHE_BYTES", 1 << 19)
    monkeypatch.setattr(block_cache, "LARGE_BLOCK_BYTES", 1 << 19)
    layout = TILES | {"blockxsize": 1312, "blockysize": 912}
    scene = scene_in(tmp_path, decodings, **layout)
    sweep_and_check(scene, Tiling(scene.grid, 200, 300), 0)
    assert (decodings == 1).all()


def test_a_block_that_fails_is_tried_again():
    cache, out = block_cache.BlockCache(), np.zeros((1, 5, 5))
    where = Window(0, 0, 512, 512), (256, 256), Window(1, 1, 5, 5)
    with cache.serving(1):
        with pytest.raises(ZeroDivisionError):
            cache.read("a", lambda window, values: 1 / 0, *where, out)
        cache.read("a", lambda window, values: values.fill(7), *where, out)
    assert (out == 7).all()
