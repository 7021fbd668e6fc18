"""A finished map, ours or another program's, as positions in its legend."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ImageError, listed
from rsclass.grid import Grid
from rsclass.kernels import counting
from rsclass.labels.values import RasterValues, needs_zero, search_values
from rsclass.legend import Legend
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import Tiling, plan, sweep
from rsclass.raster.file import Raster
from rsclass.raster.lookup import Lookup
from rsclass.raster.maps import MapCodes
from rsclass.raster.masks import require_overlap
from rsclass.raster.provenance import read_provenance
from rsclass.raster.tile import Layout, Tile
from rsclass.staging import PathLike

log = logging.getLogger(__name__)

_SIDE = 512


@dataclass(frozen=True)
class ClassMap:
    """A source for the engine. Its positions are those of `MapCodes`."""

    raster: Raster
    grid: Grid
    legend: Legend
    position_of: dict[float, int]  # the position of each value that the file may hold
    unclassified: int | None  # the value that stands for it

    def __str__(self) -> str:
        return self.raster.path

    @property
    def layout(self) -> Layout:
        """Not the file's own blocks, which would change a seeded draw."""
        return Layout((_SIDE, _SIDE), pixel_bytes=16)

    @property
    def tiling(self) -> Tiling:
        return plan(self, fixed=True)

    @property
    def windows(self) -> list[Window]:
        return self.tiling.windows

    @property
    def codes(self) -> MapCodes:
        """To report by. Another program's value for unclassified may be any number."""
        codes = MapCodes.of(self.legend)
        if self.unclassified in (None, codes.unclassified):
            return codes
        nodata = codes.nodata + (codes.nodata == self.unclassified)
        return MapCodes(self.legend, np.dtype(np.int64), self.unclassified, nodata)

    @property
    def provenance(self) -> dict[str, Any]:
        """How the map was made, if it is ours."""
        return read_provenance(self.raster)

    def positions(self, window: Window) -> np.ndarray:
        return self._lookup(*self.raster.read_band(self.grid, window))

    def read(self, window: Window) -> Tile:
        positions = self.positions(window)
        return Tile(window, positions[None], positions <= len(self.legend))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.raster, self.position_of, len(self.legend) + 1, ImageError)


@dataclass(frozen=True)
class Census:
    """How much of a map each class covers. Unclassified is last, and nodata is left out."""

    window_pixels: np.ndarray  # (windows, positions)
    hectares: np.ndarray | None
    areas: PixelAreas | None

    @property
    def pixels(self) -> np.ndarray:
        return self.window_pixels.sum(axis=0)


class _NodataGiven(Raster):
    """A map whose nodata the user has stated, so that none is guessed."""


def open_map_file(path: PathLike, nodata: float | None = None) -> Raster:
    """A raster that can be a map of classes. `nodata` replaces the declared value."""
    raster = Raster(path) if nodata is None else _NodataGiven(path)
    if raster.count != 1:
        raise ImageError(
            f"{path} has {raster.count} bands, but a map has one band of class ids. "
            "Give the map that classify wrote, not the image."
        )
    if nodata is not None:
        raster.nodata = (nodata,)
    return raster


def read_class_map(raster: Raster, grid: Grid) -> ClassMap:
    return read_class_maps([raster], grid)[0]


def read_class_maps(
    rasters: Sequence[Raster], grid: Grid, *, zero_is_class: bool = False
) -> list[ClassMap]:
    """The classes of maps that are used together, on `grid`.

    In another program's map, 0 is a class if `zero_is_class`, or if any of the maps names it or
    has only 0 and 1. Otherwise it is nodata where it surrounds the rest, or else unclassified.
    """
    for raster in rasters:
        require_overlap(raster, grid)
    contents = [MapCodes.tagged_in(raster) or search_values(raster, grid) for raster in rasters]
    zero_is_class = zero_is_class or any(map(_has_class_zero, rasters, contents))
    return [
        _own_map(raster, grid, found)
        if isinstance(found, MapCodes)
        else _foreign_map(raster, grid, found, zero_is_class)
        for raster, found in zip(rasters, contents, strict=True)
    ]


def _has_class_zero(raster: Raster, found: MapCodes | RasterValues) -> bool:
    if isinstance(found, MapCodes):
        return 0 in found.legend.ids
    classes = found.classes(_fill(raster, found))
    return 0 in classes and (found.zero_is_named or needs_zero(classes))


def _fill(raster: Raster, values: RasterValues) -> set[float]:
    return values.fill(doubtful_too=not isinstance(raster, _NodataGiven))


def _own_map(raster: Raster, grid: Grid, codes: MapCodes) -> ClassMap:
    position_of = {code: position for position, code in enumerate(codes.table.tolist())}
    return ClassMap(raster, grid, codes.legend, position_of, codes.unclassified)


def _foreign_map(raster: Raster, grid: Grid, values: RasterValues, zero_is_class: bool) -> ClassMap:
    fill, unclassified = _fill(raster, values), values.unclassified
    classes = values.classes(fill)
    if 0 in classes and not zero_is_class:
        classes.remove(0)
        if values.surrounds(0) and not isinstance(raster, _NodataGiven):
            fill.add(0)
        else:
            unclassified.add(0)
            log.info(
                f"0 in {raster.path} is taken as unclassified. If it is fill, pass --nodata 0; if "
                "it is a class, name it in the map's QGIS style, and save that as the default."
            )
    if fill:
        log.warning(
            f"{listed(f'{value:g}' for value in sorted(fill))} in {raster.path} is taken as fill, "
            "and left out as nodata. If another value marks fill, give that with --nodata."
        )
    if not classes:
        raise ImageError(f"{raster.path} has no classified pixel. Check its nodata value.")
    position_of = dict.fromkeys(values.counts, len(classes) + 1)
    position_of |= dict.fromkeys(unclassified, len(classes))
    position_of |= {value: position for position, value in enumerate(sorted(classes))}
    raster.files = [*raster.files, *values.sidecars]
    code = int(min(unclassified)) if unclassified else None
    return ClassMap(raster, grid, values.legend(classes), position_of, code)


def take_census(class_map: ClassMap) -> Census:
    areas = PixelAreas.of(class_map.grid)
    count = partial(_count, len(class_map.legend) + 2, areas)
    parts = [part for _, part in sweep(class_map, count, class_map.windows, task="Measuring")]
    pixels, hectares = (np.array(column)[:, :-1] for column in zip(*parts, strict=True))
    return Census(pixels, None if areas is None else hectares.sum(axis=0), areas)


def count_pairs(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How often each pair of unsigned positions occurs. Every position must lie within `shape`."""
    counts = np.zeros((4 if shape[0] * shape[1] < 4096 else 1, *shape), np.int64)
    counting.count_pairs(first.ravel(), second.ravel(), counts)
    return counts.sum(axis=0)


def _count(size: int, areas: PixelAreas | None, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    positions = tile.values.ravel()
    pixels = count_pairs(positions, np.zeros_like(positions), (size, 1))[:, 0]
    if areas is None:
        return pixels, np.zeros(size)
    hectares = areas.by_position(positions, tile.window, size)
    return pixels, pixels * areas.hectares if hectares is None else hectares
