import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.env import get_gdal_config
from rasterio.windows import Window
from scipy.ndimage import correlate
from support import UTM, write_raster

from rsclass import settings
from rsclass.errors import OptionError
from rsclass.grid import Grid
from rsclass.raster.engine import Tiling, in_threads, plan, sweep
from rsclass.raster.memory import MOST_TILE_BYTES, TILE_BYTES
from rsclass.raster.opening import open_scene
from rsclass.raster.tile import Layout


@dataclass
class Shape:
    """All that `plan` asks of a source."""

    grid: Grid
    layout: Layout


def shape(height, width, block, pixel_bytes=12):
    return Shape(Grid(height, width, Affine.identity(), None), Layout(block, pixel_bytes))


@pytest.fixture
def values():
    return np.random.default_rng(0).integers(1, 200, (37, 53), dtype="uint8")


@pytest.fixture
def scene(tmp_path, values):
    return open_scene(write_raster(tmp_path / "image.tif", values))


@pytest.mark.parametrize(("side", "halo"), [(16, 1), (5, 3), (2, 4), (100, 2)])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_halo_makes_a_filter_seamless(scene, values, side, halo, threads):
    weights = np.arange((2 * halo + 1) ** 2).reshape(-1, 2 * halo + 1)

    def filtered(tile):
        return correlate((tile.values[0] * tile.valid).astype(int), weights)[tile.core]

    result = np.full(values.shape, -1)
    windows = Tiling(scene.grid, side, side).windows
    with settings.using(threads=threads):
        for window, piece in sweep(scene, filtered, windows, halo=halo, task="Filtering"):
            result[window.toslices()] = piece
    assert np.array_equal(result, correlate(values.astype(int), weights, mode="constant"))


def test_results_keep_their_order_when_later_ones_finish_first():
    second_done = threading.Event()

    def job(item):
        if item == 0:
            assert second_done.wait(10)
        second_done.set()
        return item

    assert list(in_threads(job, range(20), 2)) == list(range(20))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_slow_consumer_holds_the_work_back(threads):
    started = []
    for taken, _ in enumerate(in_threads(started.append, range(30), threads), 1):
        time.sleep(0.002)
        assert len(started) <= taken + 2 * threads
    assert len(started) == 30


@pytest.mark.parametrize("threads", [1, 3])
def test_a_failing_tile_ends_the_sweep_with_its_own_error(scene, threads):
    windows, started, delivered = Tiling(scene.grid, 4, 4).windows, [], []

    def fail_on_the_fourth(tile):
        started.append(tile.window)
        if tile.window == windows[3]:
            raise ZeroDivisionError("the fourth")

    with settings.using(threads=threads), pytest.raises(ZeroDivisionError, match="the fourth"):
        for window, _ in sweep(scene, fail_on_the_fourth, windows, task="Failing"):
            delivered.append(window)
    assert delivered == windows[:3]
    assert len(started) <= 4 + 2 * threads


def test_progress_counts_every_tile(scene):
    reports = []
    with settings.using(progress=lambda *step: reports.append(step)):
        list(sweep(scene, id, Tiling(scene.grid, 20, 30).windows, task="Counting"))
    assert reports == [("Counting", done, 4) for done in range(5)]


def test_overlapping_sweeps_give_gdal_its_cache_back(scene):
    before = get_gdal_config("GDAL_CACHEMAX")
    first, second = (sweep(scene, id, [scene.grid.window] * 3, task="") for _ in range(2))
    next(first), next(second)
    first.close()
    assert get_gdal_config("GDAL_CACHEMAX") != before
    second.close()
    assert get_gdal_config("GDAL_CACHEMAX") == before


@given(
    height=st.integers(1, 3000),
    width=st.integers(1, 3000),
    block_height=st.sampled_from([1, 3, 16, 100, 256, 512, 1024, 4096]),
    block_width=st.sampled_from([None, 64, 100, 256, 1024, 4096]),
    pixel_bytes=st.sampled_from([1, 12, 400, 20_000]),
    halo=st.sampled_from([0, 5]),
)
def test_any_plan_covers_the_grid_once_within_its_memory(
    height, width, block_height, block_width, pixel_bytes, halo
):
    source = shape(height, width, (block_height, block_width or width), pixel_bytes)
    tiling = plan(source, halo=halo)
    visits = np.zeros((height, width), np.uint8)
    output_height, output_width = tiling.output_block
    for window in tiling.windows:
        visits[window.toslices()] += 1
        size = (window.height + 2 * halo) * (window.width + 2 * halo) * pixel_bytes
        assert size <= (MOST_TILE_BYTES if halo else TILE_BYTES)
        assert window.row_off % output_height == window.col_off % output_width == 0
    assert (visits == 1).all()
    assert output_height % 16 == output_width % 16 == 0


def test_tiles_are_read_whole():
    assert plan(shape(7800, 7800, (256, 256))).windows[1] == Window(512, 0, 512, 512)


def test_strips_are_read_at_their_full_width():
    windows = plan(shape(7800, 7800, (1, 7800))).windows
    assert {(window.col_off, window.width) for window in windows} == {(0, 7800)}
    assert len(windows) > 50


def test_a_strip_too_wide_for_memory_is_cut():
    tiling = plan(shape(1000, 2_000_000, (1, 2_000_000)))
    assert tiling.height * tiling.width * 12 <= TILE_BYTES


def test_a_huge_block_is_finished_before_the_next_is_begun():
    windows = plan(shape(8192, 8192, (4096, 4096))).windows
    blocks = [(window.row_off // 4096, window.col_off // 4096) for window in windows]
    assert len(windows) > 4
    assert blocks == sorted(blocks)


def test_one_thread_takes_all_the_windows_of_a_compressed_block(tmp_path):
    tiles = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "compress": "deflate"}
    scene = open_scene(write_raster(tmp_path / "a.tif", np.ones((1024, 4096), "uint8"), **tiles))
    tiling, threads = plan(scene, extra_bytes=40), {}
    with settings.using(threads=4):
        for window, thread in sweep(
            scene,
            lambda _: threading.get_ident(),
            tiling.windows,
            together=tiling.together,
            task="",
        ):
            threads.setdefault(window.col_off, []).append(thread)
    assert [(len(own), len(set(own))) for own in threads.values()] == [(2, 1)] * 4


def test_windows_cover_the_compressed_tiles_of_a_coarser_band(tmp_path):
    tiles = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
    fine = write_raster(tmp_path / "B4.tif", np.ones((2048, 2048), "uint8"), **tiles)
    tiles["transform"] = UTM["transform"] @ Affine.scale(2)
    coarse = write_raster(tmp_path / "B5.tif", np.ones((1024, 1024), "uint8"), **tiles)
    assert plan(open_scene([fine, coarse])).windows[1] == Window(1024, 0, 1024, 1024)


def test_a_file_that_is_one_block_is_still_cut():
    windows = plan(shape(7800, 7800, (7800, 7800))).windows
    assert max(window.height * window.width for window in windows) * 12 <= TILE_BYTES


@pytest.mark.parametrize("change", [{"threads": 0}, {"tile_size": -4}])
def test_impossible_settings_are_refused(change):
    with pytest.raises(OptionError, match="1 or more"), settings.using(**change):
        pass
