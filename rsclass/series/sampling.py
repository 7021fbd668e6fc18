"""The same few pixels on every date, which show its fill, its clouds and its units."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass import settings
from rsclass.errors import ImageError
from rsclass.inspection.fill import Fill
from rsclass.inspection.findings import Finding
from rsclass.raster.engine import Tiling, in_threads
from rsclass.raster.patches import with_fill
from rsclass.raster.scene import Scene, prefetch
from rsclass.raster.survey import evenly_spread
from rsclass.raster.tile import SparseSource, Tile
from rsclass.series.layered import LayeredRaster
from rsclass.series.opening import Cube
from rsclass.series.periods import Clearness
from rsclass.series.source import Observation

log = logging.getLogger(__name__)

_PATCHES = 4, 16  # the fewest and the most; between them, one for each million pixels
_ATTEMPTS = 8  # batches, after which one patch with data will do
_SAMPLE_BYTES = 32 << 20
_SIDES = 128, 64, 32, 16  # none crosses a block of a file
_SHARED_FILLS = 2
_PIXELS = 2048


class _Patch(NamedTuple):
    allowed: np.ndarray
    tiles: list[list[Tile]]  # by date and scene


def sample_cube(cube: Cube) -> tuple[Cube, np.ndarray, Clearness]:
    """The cube with each date's fill settled, some (dates, bands, pixels), and which are clear."""
    allowed, tiles = zip(*_read_patches(cube), strict=True)
    step = sum(map(np.count_nonzero, allowed)) // _PIXELS | 1
    drawn_at = [np.flatnonzero(each)[::step] for each in allowed]
    by_date = [list(zip(*patches, strict=True)) for patches in zip(*tiles, strict=True)]
    days, samples = _with_fill(cube, by_date), []
    for day, of_day in zip(days, by_date, strict=True):
        drawn = [_drawn(*pair, drawn_at) for pair in zip(day.scenes, of_day, strict=True)]
        values = np.empty((len(day.units[0]), sum(map(len, drawn_at))), np.float32)
        samples.append((values, day.merge(drawn, values, converted=True)))
    values, valid = map(np.array, zip(*samples, strict=True))
    if not (seen := valid.any(axis=0)).any():
        raise _nothing_valid(cube)
    cube = replace(cube, observations=tuple(days))
    return cube, values.compress(seen, axis=2), Clearness(cube.dates, valid.compress(seen, axis=1))


def _with_fill(cube: Cube, tiles: Sequence[Sequence[Sequence[Tile]]]) -> list[Observation]:
    """`tiles` run by date, scene and patch. A spectrum that fills one date is fill on all."""
    scenes = [
        [with_fill(*pair, cube.options.nodata) for pair in zip(day.scenes, of_day, strict=True)]
        for day, of_day in zip(cube.observations, tiles, strict=True)
    ]
    _explain_fill([[each for scene in day for each in scene.findings] for day in scenes])
    fills = (fill for day in scenes for scene in day for fill in scene.fill)
    whole = [f for f in fills if isinstance(f, Fill) and len(f.bands) == len(cube.frame.bands)]
    shared = [fill for fill, _ in Counter(whole).most_common(_SHARED_FILLS)]
    return [
        replace(day, scenes=tuple(replace(s, fill=tuple({*s.fill, *shared})) for s in of_day))
        for day, of_day in zip(cube.observations, scenes, strict=True)
    ]


def _explain_fill(found: Sequence[list[Finding]]) -> None:
    first, *others = [*filter(None, found)] or [[]]
    more = f" The same goes for fill on {len(others)} more dates." if others else ""
    for finding in first:
        log.log(logging.INFO if finding.kind == "fill" else logging.WARNING, finding.message + more)


def _drawn(
    scene: Scene, tiles: Sequence[Tile], drawn_at: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(zip(tiles, drawn_at, strict=True))
    values = np.hstack([tile.values.reshape(len(tile.values), -1)[:, at] for tile, at in pairs])
    valid = np.hstack([tile.valid.ravel()[at] for tile, at in pairs])
    for fill in scene.fill:
        valid &= ~fill.covers(values)
    return values, valid


def _read_patches(cube: Cube) -> list[_Patch]:
    """Other patches stand in for those that no date has."""
    running, days, grid = settings.current(), cube.observations, cube.frame.grid
    wanted = int(np.clip(grid.height * grid.width >> 20, *_PATCHES))
    depth = sum(scene.layout.pixel_bytes for day in days for scene in day.scenes)
    side = next((s for s in _SIDES if wanted * depth * s * s <= _SAMPLE_BYTES), _SIDES[-1])
    places = _places(cube, side)
    found: list[_Patch] = []
    level: list[_Patch] = []  # of one value, which may turn out to be fill
    for attempt in count():
        is_enough = len(found) >= (wanted / 2 if attempt < _ATTEMPTS else 1)
        if is_enough or not (batch := list(islice(places, wanted))):
            break
        prefetch([scene for day in days for scene in day.scenes], [window for window, _ in batch])
        for done, patch in enumerate(in_threads(partial(_read, days), batch, running.workers), 1):
            running.report("Sampling the dates", done, len(batch))
            values = [t.values[0][t.valid & patch.allowed] for day in patch.tiles for t in day]
            if any((part != part[:1]).any() for part in values):
                found.append(patch)
            elif any(map(len, values)) and len(level) < wanted:
                level.append(patch)
    if not (found or level):
        raise _nothing_valid(cube)
    return found or level


def _places(cube: Cube, side: int) -> Iterator[tuple[Window, np.ndarray]]:
    windows = Tiling(cube.frame.grid, side, side).windows
    for window in (windows[at] for at in evenly_spread(len(windows), 0.5)):
        if (allowed := cube.frame.allowed(window)).any():
            yield window, allowed


def _read(days: Sequence[Observation], place: tuple[Window, np.ndarray]) -> _Patch:
    (window, allowed), tiles = place, []
    for day in days:
        tiles.append([SparseSource(scene).read(window) for scene in day.scenes])
        for raster in (each for each in day.rasters if not isinstance(each, LayeredRaster)):
            raster.release()
    for raster in {raster for day in days for raster in day.rasters}:
        if isinstance(raster, LayeredRaster):
            raster.forget()
    return _Patch(allowed, tiles)


def _nothing_valid(cube: Cube) -> ImageError:
    remedy = "Check the files' nodata value."
    if cube.frame.masks or any(scene.masks for day in cube.observations for scene in day.scenes):
        remedy = "Check the masks: --mask keeps what is not 0, and --exclude drops it."
    return ImageError(
        f"No pixel is valid on any date from {cube.dates[0]} to {cube.dates[-1]}. {remedy}"
    )
