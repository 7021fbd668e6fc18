"""The tile engine: cut a grid into windows, work on them in parallel, deliver results in order."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np
from rasterio.windows import Window

from rsclass import settings
from rsclass.grid import Grid, grow, overlap
from rsclass.raster import memory
from rsclass.raster.block_cache import SLAB_ROWS, block_cache
from rsclass.raster.tile import Layout, Source, Tile
from rsclass.waiting import result_of

Item = TypeVar("Item")
Result = TypeVar("Result")

_TILE_SIDE = 512
_STACK_ROWS = 1536  # squares go down this far before they move across, to reuse blocks both ways
_FEW_FILES = 16
_REUSED_BYTES = 16 << 20
_TILES_PER_TASK = 8  # a cluster spends some milliseconds on each task
_AHEAD_PIXELS = 1 << 20
_TIFF_STEP = 16  # the sides of a GeoTIFF's tiles are multiples of this


@dataclass(frozen=True)
class Tiling:
    """Windows of `height` x `width`, visited in stacks that share one block of the input."""

    grid: Grid
    height: int
    width: int
    stack: int = 1
    together: int = 1  # windows in a row for one thread, so that no other decodes their block too

    @property
    def windows(self) -> list[Window]:
        tall = self.height * self.stack
        windows = (
            overlap(Window(left, row, self.width, self.height), self.grid.window)
            for top in range(0, self.grid.height, tall)
            for left in range(0, self.grid.width, self.width)
            for row in range(top, top + tall, self.height)
        )
        return [window for window in windows if window is not None]

    @property
    def output_block(self) -> tuple[int, int]:
        """A GeoTIFF tile shape that every window fills whole, so none is compressed twice."""
        height, width = (
            min(_round_up(extent, _TIFF_STEP), _TILE_SIDE) if side >= extent else _tile_side(side)
            for side, extent in ((self.height, self.grid.height), (self.width, self.grid.width))
        )
        return height, width


def plan(source: Source, *, extra_bytes: int = 0, halo: int = 0, fixed: bool = False) -> Tiling:
    """Windows that are cheap to read, and fit in memory with `extra_bytes` per pixel.

    `halo` is how far around its window the work on a tile reads. A `fixed` plan ignores the
    setting `tile_size`, for results whose rounding or order follows the cut.
    """
    grid, layout = source.grid, source.layout
    if not fixed and (side := settings.current().tile_size):
        return Tiling(grid, side, side)
    pixel_bytes = layout.pixel_bytes + extra_bytes
    if halo:
        if (side := _square_side(memory.HALO_TILE_BYTES // pixel_bytes, halo)) < 6 * halo:
            side = _square_side(memory.MOST_TILE_BYTES // pixel_bytes, halo)
        return _squares(grid, layout, side, halo)

    # A small tile pays more often for the call to each of many files.
    room = memory.TILE_BYTES
    if layout.files > _FEW_FILES:
        room = memory.MOST_TILE_BYTES + (
            0 if layout.decoded_bytes else memory.BLOCK_CACHE_BYTES // 2
        )
    pixels = room // pixel_bytes
    block_height, block_width = layout.block_shape
    if block_width >= grid.width or block_width % _TIFF_STEP:
        width = grid.width
        tall = _power_of_two(max(2 * _TILE_SIDE**2 // width, _TIFF_STEP))
    else:
        width = _round_up(_TILE_SIDE, block_width)
        tall = _round_up(_TILE_SIDE, math.lcm(block_height, _TIFF_STEP))
    height = min(tall, _round_up(grid.height, _TILE_SIDE))
    while min(height, grid.height) * width > pixels and height % (2 * _TIFF_STEP) == 0:
        height //= 2
    if min(height, grid.height) * width > pixels:
        width = _power_of_two(max(pixels // height, _TIFF_STEP))
    stack = max(min(block_height, tall) // height, 1)
    # A thread that takes a whole stack holds its blocks, and its results until all are done.
    held = max(
        layout.decoded_bytes * block_height * block_width, stack * height * width * extra_bytes
    )
    is_light = layout.decoded_bytes and held <= memory.BLOCK_CACHE_BYTES // 2
    return Tiling(grid, height, width, stack, stack if is_light else 1)


def superpixel_tiling(grid: Grid, layers: int, halo: int, size: int) -> Tiling:
    """Superpixels depend on the cut, so this one is part of what a stored model means."""
    side = _square_side((5 << 20) // layers, halo, size)
    return Tiling(grid, side, side)


def _square_side(pixels: int, halo: int, step: int = 1) -> int:
    """Of a tile of at most `pixels` with its halo: a multiple of `step` if it can be."""
    most = min(max(math.isqrt(pixels) - 2 * halo, _TIFF_STEP), _TILE_SIDE)
    step = math.lcm(step, _TIFF_STEP)
    return most - most % (step if step <= most else _TIFF_STEP)


def _squares(grid: Grid, layout: Layout, side: int, halo: int) -> Tiling:
    """Squares have the least halo. Their order keeps the blocks that they share in the cache."""
    block_height, block_width = layout.block_shape
    if block_width < grid.width and not layout.decoded_bytes and side >= 64 * halo:
        # Uncompressed tiles are read by whole rows, also those that only the halo reaches into.
        return Tiling(grid, _round_up(side // 4, _TIFF_STEP), 4 * side)
    if block_width < grid.width:
        return Tiling(grid, side, side, max(block_height, _STACK_ROWS) // side)
    cached_rows = memory.BLOCK_CACHE_BYTES // (grid.width * layout.decoded_bytes or 1)
    height = (cached_rows - 2 * (halo + max(block_height, SLAB_ROWS))) // _TIFF_STEP * _TIFF_STEP
    return Tiling(grid, min(height, side) if height >= max(halo, 32) else side, side)


@dataclass(frozen=True)
class TileJob(Generic[Result]):
    """Read a window and apply a function to it: the unit of work, in a thread or on a cluster."""

    source: Source
    function: Callable[[Tile], Result]
    halo: int = 0

    def __call__(self, window: Window) -> Result:
        tile = self.source.read(grow(window, self.halo))
        return self.function(replace(tile, halo=self.halo) if self.halo else tile)

    def remotely(self, window: Window) -> Result:
        with block_cache.serving(settings.current().workers, keep=True):
            return self(window)


def sweep(
    source: Source,
    function: Callable[[Tile], Result],
    windows: Sequence[Window],
    *,
    halo: int = 0,
    together: int = 1,
    task: str,
) -> Iterator[tuple[Window, Result]]:
    """Each window with `function` of its tile, in the order given.

    The caller writes outputs and folds reductions as they come, so both have a fixed order.
    Only a few tiles are in flight at a time; a thread takes `together` of them at once.
    """
    running, job = settings.current(), TileJob(source, function, halo)
    results: Iterator[Result]
    work: Generator[Any, None, None]
    if running.scheduler:
        from rsclass.raster.remote import on_cluster

        work = results = on_cluster(running.scheduler, job.remotely, windows, batch=_TILES_PER_TASK)
    else:
        _keep_freed_memory()
        runs = [windows[start : start + together] for start in range(0, len(windows), together)]
        ahead = _read_ahead(source, windows, halo)

        def of_run(run: Sequence[Window]) -> list[Result]:
            for window in run:
                ahead(window)
            return [job(window) for window in run]

        work = in_threads(of_run, runs, running.workers)
        results = chain.from_iterable(work)
    with block_cache.serving(running.workers), closing(work):
        running.report(task, 0, len(windows))
        for done, (window, result) in enumerate(zip(windows, results, strict=True), 1):
            yield window, result
            running.report(task, done, len(windows))


def _read_ahead(source: Source, windows: Sequence[Window], halo: int) -> Callable[[Window], None]:
    """What to call as each window starts, so that a server is asked for a batch at a time, and
    answers while the batch before it is worked on."""
    if not (windows and hasattr(source, "prefetch")):
        return lambda window: None
    size = max(_AHEAD_PIXELS // int(windows[0].height * windows[0].width), 1)
    grown = [grow(window, halo) for window in windows]
    source.prefetch(grown[:size])
    batches = {windows[at - size]: grown[at : at + size] for at in range(size, len(windows), size)}
    return lambda window: source.prefetch(batches[window]) if window in batches else None


def in_threads(
    job: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Generator[Result, None, None]:
    """`job` of each item, in order, with at most two items per thread and one more in flight."""
    if threads == 1:
        yield from map(job, items)
        return
    pool = ThreadPoolExecutor(threads, "rsclass")
    in_flight: deque[Future[Result]] = deque()
    try:
        for item in items:
            in_flight.append(pool.submit(job, item))
            if len(in_flight) > 2 * threads:
                yield result_of(in_flight.popleft())
        while in_flight:
            yield result_of(in_flight.popleft())
    finally:
        # After Ctrl-C or a bad tile, nobody waits for the tiles still running.
        pool.shutdown(wait=False, cancel_futures=True)


def _keep_freed_memory() -> None:
    """Once glibc has freed an array this large, it stops handing every tile's back to the system,
    only to fault it in again for the next tile."""
    np.empty(_REUSED_BYTES, np.uint8)


def _tile_side(window_side: int) -> int:
    sides = range(_TILE_SIDE, 0, -_TIFF_STEP)
    return next((side for side in sides if window_side % side == 0), _TILE_SIDE)


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _power_of_two(at_most: int) -> int:
    return 1 << at_most.bit_length() - 1
