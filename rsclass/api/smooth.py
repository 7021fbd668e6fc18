"""Clean a finished map: recode it, filter it by majority, and sieve out small regions."""

import itertools
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.api.mapping import add_quicklook
from rsclass.assessment.class_map import ClassMap, open_map_file, read_class_map
from rsclass.credentials import file_name
from rsclass.errors import LimitError, OptionError, only_nodata
from rsclass.grid import Grid, grow, shift, slices_within
from rsclass.legend import Legend
from rsclass.methods import cleaning
from rsclass.raster.area import PixelAreas, parse_area
from rsclass.raster.engine import plan, sweep
from rsclass.raster.maps import ClassAreas, MapCodes, MapTile, create_map
from rsclass.raster.options import OutputFormat
from rsclass.raster.tile import Layout, Tile
from rsclass.staging import PathLike, Staging

log = logging.getLogger(__name__)

WIDEST_MAJORITY = 51
LARGEST_SIEVE = 10_000
_FURTHEST = 960  # that the sieve looks beyond a tile
_WIDE_HALO = 200  # twice this around a whole tile is not yet a large view
_SIDE = 512
_SMALL_SIEVE = 300  # pixels
_LARGE_VIEW = 3_500_000  # pixels, which take too much memory for every thread to have so many
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class SmoothResult:
    areas: ClassAreas
    changed: int  # pixels, by the majority filter and the sieve

    def to_json(self) -> dict[str, Any]:
        return {"changed_pixels": self.changed, **self.areas.to_json()}


def smooth(
    class_map: PathLike,
    output: PathLike,
    *,
    majority: int | None = None,
    sieve: int | str | None = None,
    connectivity: int = 4,
    recode: PathLike | None = None,
    level: int | None = None,
    nodata: float | None = None,
    quicklook: PathLike | None = None,
    output_format: OutputFormat | None = None,
    overwrite: bool = False,
) -> SmoothResult:
    """Write `class_map` after `recode`, `level`, `majority` and `sieve`, in that order.

    `majority` is the window's width. `sieve` is the smallest region to keep, in pixels or as
    text such as "0.5ha". `recode` is a CSV table with the columns from and to.
    """
    _check(majority, connectivity, steps=(majority, sieve, recode, level))
    raster = open_map_file(class_map, nodata)
    areas = PixelAreas.of(raster.grid)
    least = None if sieve is None else _least_pixels(sieve, areas, class_map)
    inputs = [*raster.files, recode]
    with Staging([output, quicklook], inputs=inputs, overwrite=overwrite) as staging:
        original = read_class_map(raster, raster.grid)
        legend, table = _relabelling(original.legend, recode, level)
        codes = MapCodes.of(legend)
        source = _Cleaned(original, table, len(legend) + 1, majority, least, connectivity)
        steps = {"majority": majority, "sieve": least, "level": level}
        steps |= {"connectivity": least and connectivity}
        step = {"map": file_name(class_map), "recode": recode and file_name(recode), **steps}
        # What the map was trained on still matters to its assessment.
        provenance = original.provenance
        step["after"] = provenance.get("smoothed")
        provenance["smoothed"] = {name: value for name, value in step.items() if value is not None}
        tiling, changed = plan(source), 0
        path, encode = staging.path(output), _Encoder(codes, areas)
        with create_map(
            path, tiling, output_format or OutputFormat(), codes, areas, provenance
        ) as writer:
            for window, (piece, count) in sweep(source, encode, tiling.windows, task="Smoothing"):
                writer.write(window, piece)
                changed += count
        if not writer.totals.pixels[:-1].any():
            raise only_nodata(class_map)
        add_quicklook(staging, output, writer.totals, quicklook)
    return SmoothResult(writer.totals, changed)


@dataclass(frozen=True, kw_only=True)
class _CleanedTile(Tile):
    changed: int


@dataclass
class _Cleaned:
    """The finished map as a source, which reads as far around a window as its filters need."""

    original: ClassMap
    table: np.ndarray | None
    nodata: int
    majority: int | None
    least: int | None
    connectivity: int

    def __post_init__(self) -> None:
        # How far the sieve looks at first. It decides the time taken, and never the result.
        self.halo = min(4 * math.isqrt(self.least or 0) + 4 * bool(self.least), _FURTHEST)

    @property
    def grid(self) -> Grid:
        return self.original.grid

    @property
    def layout(self) -> Layout:
        """A sieve looks far around its tile, which costs less for a large one."""
        side = 2 * _SIDE if (self.least or 0) > _SMALL_SIEVE else _SIDE
        return replace(self.original.layout, block_shape=(side, side))

    def read(self, window: Window) -> Tile:
        before, after = self._sieved(window, self.halo) if self.least else self._filtered(window)
        changed = int(np.count_nonzero(before != after))
        return _CleanedTile(window, after[None], after != self.nodata, changed=changed)

    def _sieved(self, window: Window, halo: int) -> tuple[np.ndarray, np.ndarray]:
        """Look `halo` beyond the window, and further around whatever that does not settle."""
        assert self.least
        view = grow(_whole_squares(window) if halo == _FURTHEST else window, halo)
        with _one_at_a_time if view.height * view.width > _LARGE_VIEW else nullcontext():
            before, after = self._filtered(view)
            after = cleaning.sieve(after, self.least, self.connectivity, self.nodata)
            core = slices_within(window, view)
            before, after = before[core].copy(), after[core].copy()
        parts = list(_boxes_around(after > self.nodata, window))
        if sum(part.height * part.width for part in parts) > 2 * _SIDE**2 and halo <= _WIDE_HALO:
            # A map with few large regions: the tiles to come will need the longer look too.
            self.halo = max(self.halo, 2 * halo)
            return self._sieved(window, 2 * halo)
        for part in parts:
            if halo == _FURTHEST:
                raise LimitError(
                    f"Near row {part.row_off}, column {part.col_off} of {self.original}, regions "
                    f"of under {self.least:,} pixels run on for more than {halo} pixels, which is "
                    "the limit. Add --majority, or sieve with a smaller size first."
                )
            further = min(2 * halo, _FURTHEST)
            after[slices_within(part, window)] = self._sieved(part, further)[1]
        return before, after

    def _filtered(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        halo = (self.majority or 0) // 2
        classes = self.original.positions(grow(window, halo))
        if self.table is not None:
            classes = self.table.take(classes)
        if not self.majority:
            return classes, classes
        return _inside(classes, halo), cleaning.majority(classes, self.majority, self.nodata)


@dataclass(frozen=True)
class _Encoder:
    codes: MapCodes
    areas: PixelAreas | None

    def __call__(self, tile: Tile) -> tuple[MapTile, int]:
        piece = self.codes.encode(tile.values[0], tile.window, self.areas)
        return piece, cast(_CleanedTile, tile).changed


def _boxes_around(marked: np.ndarray, window: Window) -> Iterator[Window]:
    """A box round the marked pixels in each square of the window that has any."""
    for top, left in itertools.product(*(range(0, side, _SIDE) for side in marked.shape)):
        square = marked[top : top + _SIDE, left : left + _SIDE]
        if square.any():
            rows, columns = (np.flatnonzero(square.any(axis)).tolist() for axis in (1, 0))
            box = Window.from_slices((rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1))
            yield shift(box, window.row_off + top, window.col_off + left)


def _whole_squares(window: Window) -> Window:
    ends = window.toranges()
    return Window.from_slices(*((a - a % _SIDE, b + -b % _SIDE) for a, b in ends))


def _inside(array: np.ndarray, halo: int) -> np.ndarray:
    return array[halo : array.shape[0] - halo, halo : array.shape[1] - halo]


def _check(majority: int | None, connectivity: int, steps: tuple[object, ...]) -> None:
    if all(step is None for step in steps):
        raise OptionError("Say what to do: --majority 3, --sieve 9, --recode FILE or --level 1.")
    if majority not in (None, *range(3, WIDEST_MAJORITY + 1, 2)):
        raise OptionError(
            f"--majority takes an odd window width from 3 to {WIDEST_MAJORITY}, not {majority}."
        )
    if connectivity not in (4, 8):
        raise OptionError(f"--connectivity must be 4 or 8, not {connectivity}.")


def _least_pixels(sieve: int | str, areas: PixelAreas | None, path: PathLike) -> int:
    least, hectares = parse_area(sieve, "--sieve", areas, path)
    if areas and hectares:
        each = float(np.min(areas.hectares))  # so that the unit holds all over the map
        if np.ptp(areas.hectares) > 0.1 * each:
            raise OptionError(f"The pixels of {path} differ in area. Give --sieve in pixels.")
        least = math.ceil(hectares / each - 1e-6)
        log.info(f"{hectares:g} ha takes {least:,} pixels of {each:.4g} ha.")
    if least < 2:
        raise OptionError(f"No region is smaller than --sieve {sieve}. Give 2 pixels or more.")
    limits.require_within(least, LARGEST_SIEVE, "pixels in --sieve", "Give a smaller size.")
    return least


def _relabelling(
    legend: Legend, recode: PathLike | None, level: int | None
) -> tuple[Legend, np.ndarray | None]:
    """The new legend, and each position's place in it, with unclassified's and nodata's."""

    def followed_by(table: np.ndarray, new: Legend, positions: list[int]) -> np.ndarray:
        return np.array([*positions, len(new), len(new) + 1], np.uint16)[table]

    if recode is None and level is None:
        return legend, None
    table = np.arange(len(legend) + 2)
    if recode is not None:
        from rsclass.recoding import recode_legend

        legend, positions = recode_legend(legend, recode)
        table = followed_by(table, legend, positions)
    if level is not None:
        legend, positions = legend.at_level(level)
        table = followed_by(table, legend, positions)
    return legend, table
