"""The values in another program's raster of classes, and which of them are no class."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.errors import LabelError
from rsclass.grid import Grid, grow, overlap
from rsclass.kernels.counting import count_pairs
from rsclass.labels.categories import read_categories
from rsclass.legend import LARGEST_ID, Legend, name_key
from rsclass.raster.engine import plan, sweep
from rsclass.raster.file import Raster
from rsclass.raster.lookup import bits, every_value
from rsclass.raster.tile import Layout, Tile
from rsclass.schemes.styles import Categories

_SMALL_RASTER = 1 << 24  # pixels; such a file is searched whole, for classes off the image too

# What programs write where they have no value. Those of the first row are never a class.
ALWAYS_FILL = (-99, -128, -999, -1000, -9999, -99999, -32767, -32768)
_OFTEN_FILL = (-1, 127, 255, 999, 9999, 32767, 65535)
_UNCLASSIFIED = re.compile(r"un(classified|label+ed|assigned|defined)|not classified|overlap")
_MASKED = re.compile(r"no[ _-]?data|mask(ed)?( pixels)?|fill|null|out(side| of bounds)")


@dataclass(frozen=True)
class RasterValues:
    path: str
    dtype: np.dtype
    counts: Counter[float]  # pixels of each value; nodata is left out
    rim: Counter[float]  # the same along the raster's four edges
    # Between unlike neighbours along some lines: by whether one is 0, and whether the next line
    # has a border at the same place.
    borders: Counter[tuple[bool, bool]]
    nodata_pixels: int
    windows: list[tuple[Window, list[float]]]  # and the values in each
    categories: Categories
    sidecars: list[str]

    def name(self, value: float) -> str:
        return self.categories.get(int(value), ("", None))[0]

    @property
    def unclassified(self) -> set[float]:
        return {v for v in self.counts if _UNCLASSIFIED.fullmatch(name_key(self.name(v)))}

    @property
    def masked(self) -> set[float]:
        return {v for v in self.counts if _MASKED.fullmatch(name_key(self.name(v)))}

    @property
    def zero_is_named(self) -> bool:
        return name_key(self.name(0)) not in ("", "background")

    def surrounds(self, value: float) -> bool:
        return self.rim[value] > 0.75 * self.rim.total()

    @property
    def zero_separates(self) -> bool:
        """Whether the other values lie in patches that hardly touch, as drawn labels do."""
        zero, others = (
            self.borders[of_zero, True] + self.borders[of_zero, False] for of_zero in (True, False)
        )
        return zero > 10 * others

    @property
    def zero_is_block(self) -> bool:
        """Whether only 0 ends at ruled lines, as the part that was never mapped does."""
        is_ruled = self.borders[True, True] > 4 * self.borders[True, False]
        return is_ruled and self.borders[False, True] < self.borders[False, False]

    def fill(self, *, doubtful_too: bool = True) -> set[float]:
        """The unnamed values that stand for no data, though the file does not declare them."""
        unnamed = {value for value in self.counts if not self.name(value)}
        found = {v for v in unnamed if v in ALWAYS_FILL or abs(v) > LARGEST_ID}
        for value in unnamed.intersection(_OFTEN_FILL) if doubtful_too else ():
            others = self.counts.keys() - found - {value}
            if value < 0:  # but -1, 0 and 1 are loss, no change and gain
                apart = min(others, default=0) >= 0 and max(others, default=0) > 1
            else:  # but 0 and 255 are a mask's two classes
                is_highest = self.dtype.kind != "f" and value == np.iinfo(self.dtype).max
                apart = is_highest and 0 < max(others, default=0) < 0.4 * value
            if apart or (any(others) and self.surrounds(value)):
                found.add(value)
        return found

    def classes(self, fill: set[float]) -> set[float]:
        return self.counts.keys() - fill - self.unclassified - self.masked

    def legend(self, ids: Iterable[float]) -> Legend:
        entries = [(int(i), *self.categories.get(int(i), ("", None))) for i in sorted(ids)]
        # A palette that cannot tell the classes apart was not made for them.
        telling = len({colour for _, _, colour in entries}) == len(entries)
        return Legend.build((i, name, colour if telling else None) for i, name, colour in entries)


def needs_zero(values: Collection[float]) -> bool:
    """Whether they are those of a mask, or of loss and gain, where 0 is the class "neither"."""
    return set(values) in ({0, 1}, {0, 255}, {-1, 0, 1})


def search_values(raster: Raster, grid: Grid) -> RasterValues:
    source = _NativePixels(raster)
    windows = plan(source, fixed=True).windows
    if raster.grid.height * raster.grid.width > _SMALL_RASTER:
        around = grow(grid.footprint_on(raster.grid) or raster.grid.window, 64)
        windows = [window for window in windows if overlap(window, around)]
    counts, rim, borders, held = (
        Counter[float](),
        Counter[float](),
        Counter[tuple[bool, bool]](),
        [],
    )
    count = partial(_count_tile, raster.path, raster.grid)
    for window, (inside, on_rim, met) in sweep(source, count, windows, task="Reading classes"):
        counts.update(inside)
        rim.update(on_rim)
        borders.update(met)
        held.append((window, list(inside)))
        limits.require_within(
            len(counts) - 2,  # 0 and a fill value may be no class
            limits.CLASSES,
            f"or more different values in {raster.path}",
            "A raster of classes holds their ids, not measurements.",
        )
    blank = sum(window.height * window.width for window in windows) - counts.total()
    return RasterValues(
        raster.path,
        np.dtype(raster.dtypes[0]),
        counts,
        rim,
        borders,
        blank,
        held,
        *read_categories(raster),
    )


@dataclass(frozen=True)
class _NativePixels:
    """A raster on its own grid, as a source for the engine."""

    raster: Raster

    @property
    def grid(self) -> Grid:
        return self.raster.grid

    @property
    def layout(self) -> Layout:
        return Layout(self.raster.block_shape, pixel_bytes=24)

    def read(self, window: Window) -> Tile:
        values, known = self.raster.read_band(self.grid, window)
        return Tile(window, values[None], known)


def _count_tile(
    path: str, grid: Grid, tile: Tile
) -> tuple[dict[float, int], Counter[float], Counter[tuple[bool, bool]]]:
    """The pixels of each value, in the whole tile and on the raster's edges; and the borders."""
    if not tile.valid.any():
        return {}, Counter(), Counter()
    values, ((top, bottom), (left, right)) = tile.values[0], tile.window.toranges()
    if values.itemsize == 1:
        cells = np.zeros((4, 2, 256), np.int64)
        count_pairs(bits(tile.valid), bits(values), cells)
        found, counts = every_value(values.dtype), cells[:, 1].sum(axis=0)
    else:  # classes come in runs, and only their starts need sorting
        known = values[tile.valid]
        starts = np.flatnonzero(np.append(True, known[1:] != known[:-1]))
        found, which = np.unique(known[starts], return_inverse=True)
        counts = np.bincount(which, np.diff(starts, append=len(known))).astype(np.int64)
    if len(fractions := found[np.floor(found) != found]):
        remedy = (
            "Give a raster of class ids, resampled only by nearest neighbour."
            if fractions[1:].size
            else "If it marks nodata, declare it as the file's nodata value."
        )
        raise LabelError(
            f"{path} holds the value {fractions[0]!s}, which is not a class id. {remedy}"
        )
    sides: tuple[Any, ...] = np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]
    on_edge = top == 0, bottom == grid.height, left == 0, right == grid.width
    rim = [
        values[side][tile.valid[side]] for side, edge in zip(sides, on_edge, strict=True) if edge
    ]
    inside = dict(zip(found[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True))
    return inside, Counter(value for line in rim for value in line.tolist()), _borders(tile)


def _borders(tile: Tile) -> Counter[tuple[bool, bool]]:
    found = Counter[tuple[bool, bool]]()
    for values, valid in ((tile.values[0], tile.valid), (tile.values[0].T, tile.valid.T)):
        step = -(-len(values) // 32)
        lines, known = values[::step], valid[::step]
        unlike = (lines[:, 1:] != lines[:, :-1]) & known[:, 1:] & known[:, :-1]
        with_zero = (lines[:, 1:] == 0) | (lines[:, :-1] == 0)
        for has_zero in (True, False):
            of_kind = unlike & (with_zero == has_zero)
            ruled = int(np.count_nonzero(of_kind[1:] & of_kind[:-1]))
            found.update({(has_zero, True): ruled, (has_zero, False): int(of_kind.sum()) - ruled})
    return found
