"""Draw pixels of a map at random, without holding the map."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rsclass.assessment.class_map import Census, ClassMap
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import sweep
from rsclass.raster.tile import Tile

_Wanted = dict[tuple[int, int], list[tuple[int, np.ndarray]]]


@dataclass(frozen=True)
class Draw:
    """In random order, so that the first so many are a random sample too."""

    classes: np.ndarray  # positions in the map's legend, or its length for unclassified
    rows: np.ndarray
    columns: np.ndarray
    hectares: np.ndarray | None  # of each pixel, where they differ


def draw_pixels(
    class_map: ClassMap, census: Census, wanted: np.ndarray, random: np.random.Generator
) -> Draw:
    """`wanted` pixels of each class, all equally likely and none twice."""
    windows, ends = class_map.windows, census.window_pixels.cumsum(axis=0)
    ranks: _Wanted = {}
    for position, count in enumerate(wanted):
        chosen = random.choice(ends[-1, position], count, replace=False)
        homes = np.searchsorted(ends[:, position], chosen, side="right")
        for home in np.unique(homes):
            start = ends[home, position] - census.window_pixels[home, position]
            corner = windows[home].row_off, windows[home].col_off
            ranks.setdefault(corner, []).append((position, chosen[homes == home] - start))
    needed = [window for window in windows if (window.row_off, window.col_off) in ranks]
    locate = partial(_locate, ranks, census.areas)
    found = np.hstack([part for _, part in sweep(class_map, locate, needed, task="Sampling")])
    found = found[:, random.permutation(found.shape[1])]
    classes, rows, columns = found[:3].astype(np.int64)
    return Draw(classes, rows, columns, found[3] if np.ptp(found[3]) else None)


def share_at_random(pixels: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """How many pixels of each class a simple random sample of the whole map holds."""
    chosen = random.choice(pixels.sum(), size, replace=False)
    classes = np.searchsorted(pixels.cumsum(), chosen, side="right")
    return np.bincount(classes, minlength=len(pixels))


def _locate(ranks: _Wanted, areas: PixelAreas | None, tile: Tile) -> np.ndarray:
    window, positions = tile.window, tile.values.ravel()
    pixels = np.concatenate(
        [
            np.flatnonzero(positions == position)[drawn]
            for position, drawn in ranks[window.row_off, window.col_off]
        ]
    )
    rows, columns = np.divmod(pixels, window.width)
    hectares = np.broadcast_to(areas.within(window) if areas else 1.0, tile.valid.shape)
    on_grid = rows + window.row_off, columns + window.col_off
    return np.array([positions[pixels], *on_grid, hectares[rows, columns]])
