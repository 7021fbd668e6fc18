"""The same few pixels on every date, which show its fill, its clouds and its units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np
from rasterio.windows import Window

from rsclass import settings
from rsclass.errors import ImageError
from rsclass.raster.engine import Tiling, in_threads
from rsclass.raster.tile import Tile
from rsclass.series.layered import LayeredRaster
from rsclass.series.opening import Cube
from rsclass.series.periods import Clearness
from rsclass.series.source import Observation, allowed_in

_PATCHES = 4, 16  # the fewest and the most; between them, one for each million pixels
_ATTEMPTS = 8  # batches, after which one patch with data will do
_SAMPLE_BYTES = 32 << 20
_SIDES = 128, 64, 32, 16  # none crosses a block of a file
_PIXELS = 2048


def sample_cube(cube: Cube) -> tuple[Cube, np.ndarray, Clearness]:
    """The cube with each date's fill settled, some (dates, bands, pixels), and which are clear."""
    allowed, tiles = _read_patches(cube)
    step = sum(map(np.count_nonzero, allowed)) // _PIXELS | 1
    places = [np.flatnonzero(each)[::step] for each in allowed]
    days, samples = [], []
    for day, own in zip(cube.observations, tiles, strict=True):
        days.append(day)
        drawn = [_drawn(parts, places) for parts in own]
        values = np.empty((len(day.units[0]), sum(map(len, places))), np.float32)
        samples.append((values, day.merge(drawn, values, converted=True)))
    values, valid = map(np.array, zip(*samples, strict=True))
    if not (seen := valid.any(axis=0)).any():
        raise _nothing_valid(cube)
    cube = replace(cube, observations=tuple(days))
    return cube, values.compress(seen, axis=2), Clearness(cube.dates, valid.compress(seen, axis=1))


def _drawn(tiles: Sequence[Tile], places: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(zip(tiles, places, strict=True))
    values = [tile.values.reshape(len(tile.values), -1)[:, at] for tile, at in pairs]
    return np.hstack(values), np.hstack([tile.valid.ravel()[at] for tile, at in pairs])


def _read_patches(cube: Cube) -> tuple[list[np.ndarray], list[list[list[Tile]]]]:
    """Tiles by date, scene and patch. Other patches stand in for those that no date has."""
    running, days = settings.current(), cube.observations
    wanted = int(np.clip(cube.grid.height * cube.grid.width >> 20, *_PATCHES))
    depth = sum(scene.layout.pixel_bytes for day in days for scene in day.scenes)
    side = next((s for s in _SIDES if wanted * depth * s * s <= _SAMPLE_BYTES), _SIDES[-1])
    patches = _patches(cube, side)
    allowed = []
    found: list[list[list[Tile]]] = []
    for attempt in count():
        is_enough = len(found) >= (wanted / 2 if attempt < _ATTEMPTS else 1)
        if is_enough or not (batch := list(islice(patches, wanted))):
            break
        for window, _ in batch:
            for day in days:
                day.prefetch(window)
        running.report("Sampling the dates", 0, len(batch))
        reads = in_threads(lambda patch: _read(days, patch[0]), batch, running.workers)
        for done, ((_, mask), tiles) in enumerate(zip(batch, reads, strict=True), 1):
            running.report("Sampling the dates", done, len(batch))
            if any((tile.valid & mask).any() for day in tiles for tile in day):
                allowed.append(mask)
                found.append(tiles)
    if not found:
        raise _nothing_valid(cube)
    by_date = zip(*found, strict=True)
    return allowed, [list(map(list, zip(*day, strict=True))) for day in by_date]


def _patches(cube: Cube, side: int) -> Iterator[tuple[Window, np.ndarray]]:
    windows = Tiling(cube.grid, side, side).windows
    # Steps of the golden ratio: any run of them is spread evenly, and follows no row or column.
    rank = (0.5 + np.arange(len(windows)) * (math.sqrt(5) - 1) / 2) % 1
    for window in (windows[at] for at in np.argsort(rank, kind="stable")):
        if (allowed := allowed_in(window, cube.grid, cube.masks)).any():
            yield window, allowed


def _read(days: Sequence[Observation], window: Window) -> list[list[Tile]]:
    tiles = []
    for day in days:
        tiles.append([scene.read(window) for scene in day.scenes])
        for raster in (each for each in day.rasters if not isinstance(each, LayeredRaster)):
            raster.release()
    for raster in {raster for day in days for raster in day.rasters}:
        if isinstance(raster, LayeredRaster):
            raster.forget()
    return tiles


def _nothing_valid(cube: Cube) -> ImageError:
    return ImageError(
        f"No pixel is valid on any date from {cube.dates[0]} to {cube.dates[-1]}. "
        "Check the nodata value and the masks: --exclude drops what is not zero."
    )
