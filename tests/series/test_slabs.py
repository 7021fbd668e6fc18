import pickle

import numpy as np
import pytest
from seasons import days_from, reference, with_gaps, write_dates

import rsclass
from rsclass.raster import block_cache, memory
from rsclass.raster.engine import Tiling, sweep
from rsclass.raster.file import Raster
from rsclass.raster.options import ImageOptions
from rsclass.series import slabs, source
from rsclass.series.options import SeriesOptions
from rsclass.series.reading import read_series

DAYS, SHAPE = days_from("2021-01-01", 6), (80, 100)
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 32, "compress": "deflate"}
VALUES = np.random.default_rng(0).integers(400, 500, (len(DAYS), 2, *SHAPE), "uint16") * 4
VALUES *= np.random.default_rng(1).random((len(DAYS), 1, *SHAPE)) > 0.2
VALUES[1, :, :32] = 0  # a date that some slabs lack
EXPECTED = np.rint(reference(with_gaps(VALUES), [0, 0, 0, 1, 1, 1], 2)).reshape(-1, *SHAPE)


@pytest.fixture
def decodings(monkeypatch):
    """How often each pixel was read from any date's file, none of whose blocks fit in memory."""
    times, decode = np.zeros(SHAPE, int), Raster._decode

    def counted(self, indexes, window, out):
        times[window.toslices()] += 1
        decode(self, indexes, window, out)

    monkeypatch.setattr(Raster, "_decode", counted)
    monkeypatch.setattr(memory, "BLOCK_CACHE_BYTES", 0)
    monkeypatch.setattr(source, "_SLAB_SIDE", 32)
    monkeypatch.setattr(block_cache, "_LEAST_SIDE", 32)
    return times


def check(folder, decodings, layout, halo=0, skipped=(0, 0), threads=1):
    paths = write_dates(folder, DAYS, VALUES, **layout)
    bounds = 500_000 + 30 * skipped[1], 4_000_000, 600_000, 5_000_000 - 30 * skipped[0]
    found = read_series(paths, ImageOptions(bounds=bounds), SeriesOptions(every="30d"))
    series = found.series()
    series.read(series.grid.window)
    series = pickle.loads(pickle.dumps(series))
    expected = EXPECTED[:, skipped[0] :, skipped[1] :]
    expected = np.pad(expected, [(0, 0), (halo, halo), (halo, halo)], constant_values=np.nan)
    windows, decodings[:] = Tiling(series.grid, 8, 24, stack=4).windows, 0
    with rsclass.using(threads=threads):
        for window, tile in sweep(series, lambda tile: tile, windows, halo=halo, task=""):
            rows, columns = tile.valid.shape
            part = expected[:, window.row_off :, window.col_off :][:, :rows, :columns]
            np.testing.assert_array_equal(np.where(tile.valid, tile.values, np.nan), part)


@pytest.mark.parametrize("layout", [TILES, {"compress": "lzw", "blockysize": 4}])
def test_tiles_that_cut_blocks_decode_each_once(tmp_path, decodings, layout):
    check(tmp_path, decodings, layout)
    assert (decodings == len(DAYS)).all()


@pytest.mark.parametrize("threads", [1, 5])
def test_halos_and_bounds_cut_slabs_anywhere(tmp_path, decodings, threads):
    check(tmp_path, decodings, TILES, halo=3, skipped=(5, 39), threads=threads)
    assert not decodings[:, :32].any() and decodings[5:, 39:].mean() < 2 * len(DAYS)


@pytest.mark.parametrize("free", [0, 100_000])
def test_a_full_disk_only_costs_time(tmp_path, decodings, monkeypatch, free):
    monkeypatch.setattr(slabs, "free_space", lambda: free)
    check(tmp_path, decodings, TILES, halo=3)
    assert decodings.mean() > len(DAYS)
