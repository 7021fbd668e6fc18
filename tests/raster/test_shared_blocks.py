import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from affine import Affine

from rsclass import settings
from rsclass.raster import shared_blocks
from rsclass.raster.engine import sweep
from rsclass.raster.grid import Grid, grow, overlap, slices_within
from rsclass.raster.halo import Overlapping, plan_squares
from rsclass.raster.tile import Layout, Tile

HALO = 35
STRIPS, TILES = (1, 1300), (256, 256)


@dataclass
class Counted:
    """A source whose pixels hold their own number, and which lists the windows read."""

    layout: Layout
    grid: Grid = field(default_factory=lambda: Grid(900, 1300, Affine.identity(), None))
    windows: list = field(default_factory=list)

    def read(self, window):
        self.windows.append(window)
        return expected(window, self.grid)

    def times_read(self):
        times = np.zeros((self.grid.height, self.grid.width), int)
        for window in self.windows:
            times[slices_within(overlap(window, self.grid.window), self.grid.window)] += 1
        return times


def expected(window, grid):
    rows, columns = np.ogrid[tuple(slice(*ends) for ends in window.toranges())]
    inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    numbers = (rows * grid.width + columns) * inside
    return Tile(window, numbers[None], inside & (numbers % 7 > 0))


def sweep_and_check(source, overlapping):
    windows = plan_squares(source, 300, HALO).windows
    assert sum(window.height * window.width for window in windows) == 900 * 1300
    with settings.using(threads=3):
        for window, tile in sweep(overlapping, lambda tile: tile, windows, halo=HALO, task=""):
            truth = expected(grow(window, HALO), source.grid)
            assert np.array_equal(tile.valid, truth.valid)
            assert np.array_equal(tile.values[0][tile.valid], truth.values[0][truth.valid])


@pytest.mark.parametrize(("blocks", "room"), [(STRIPS, 96), (STRIPS, 3), (TILES, 96)])
def test_overlapping_windows_read_each_pixel_once(monkeypatch, blocks, room):
    monkeypatch.setattr(shared_blocks, "_MOST_BYTES", room << 20)
    source = Counted(Layout(blocks, 8))
    sweep_and_check(source, Overlapping(source))
    # A thread that is held up may find a few strips gone, where there is little room.
    assert (source.times_read() == 1).all() if room == 96 else source.times_read().mean() < 2


@pytest.mark.parametrize("blocks", [STRIPS, TILES])
def test_blocks_that_do_not_fit_give_the_same_tiles(monkeypatch, blocks):
    monkeypatch.setattr(shared_blocks, "_MOST_BYTES", 1 << 20)
    source = Counted(Layout(blocks, 8))
    sweep_and_check(source, pickle.loads(pickle.dumps(Overlapping(source))))


def test_a_block_that_fails_is_tried_again(monkeypatch):
    source = Counted(Layout(TILES, 8))
    overlapping = Overlapping(source)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(source, "read", lambda window: 1 / 0)
        overlapping.read(source.grid.window)
    sweep_and_check(source, overlapping)
