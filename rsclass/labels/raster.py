"""Labels that are a raster of class ids."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.errors import LabelError
from rsclass.kernels.counting import count_pairs
from rsclass.labels.base import LabelledPixels
from rsclass.labels.categories import read_categories
from rsclass.legend import LARGEST_ID, Legend
from rsclass.raster.engine import plan, sweep
from rsclass.raster.file import Raster
from rsclass.raster.grid import Grid, grow, overlap
from rsclass.raster.lookup import Lookup, bits, every_value
from rsclass.raster.maps import MapCodes
from rsclass.raster.masks import require_overlap
from rsclass.raster.tile import Layout, Tile
from rsclass.samples import distinct_codes

_SMALL_RASTER = 1 << 24  # pixels; such a file is searched whole, for classes off the image too


@dataclass(frozen=True)
class RasterLabels:
    """The raster's nearest pixel to each of the grid's."""

    raster: Raster
    grid: Grid
    legend: Legend
    unlabelled: tuple[int, ...] = ()  # values that mean no class, besides the file's nodata
    occupied: np.ndarray | None = None  # as `_boxes`, on the raster's own grid, if known
    kind: Literal["raster"] = "raster"
    has_ids: bool = True

    @property
    def files(self) -> list[str]:
        return self.raster.files

    @cached_property
    def fingerprint(self) -> str:
        if not Path(self.raster.path).is_file():  # inside an archive
            return hashlib.sha256(f"{self.raster.grid} {self.legend}".encode()).hexdigest()
        with Path(self.raster.path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @property
    def labelled_features(self) -> np.ndarray:
        return np.empty(0, np.int64)

    def group_name(self, group: int) -> str:
        row, column = divmod(group, self.grid.width)
        return f"the patch of {self.raster.path} at row {row}, column {column}"

    def touches(self, window: Window) -> bool:
        (top, bottom), (left, right) = window.toranges()
        tops, bottoms, lefts, rights = self._boxes
        return bool(((tops < bottom) & (bottoms > top) & (lefts < right) & (rights > left)).any())

    def positions(self, window: Window) -> np.ndarray:
        """Each pixel's position in the legend, or len(legend) where unlabelled, as uint16."""
        return self._lookup(*self.raster.read_band(self.grid, window))

    def within(self, window: Window) -> LabelledPixels:
        positions = self.positions(window).ravel()
        pixels = np.flatnonzero(positions < len(self.legend))
        return LabelledPixels(pixels, positions[pixels].astype(np.int32), None, 0)

    @cached_property
    def _boxes(self) -> np.ndarray:
        """(4, boxes): the top, bottom, left and right of the parts of the grid with labels."""
        if self.occupied is not None and (offset := self.raster.grid.offset_on(self.grid)):
            return self.occupied + np.repeat(offset, 2)[:, None]
        footprint = grow(self.raster.grid.footprint_on(self.grid) or self.grid.window, 16)
        return np.reshape(footprint.toranges(), (4, 1))

    @cached_property
    def _lookup(self) -> Lookup:
        places = dict.fromkeys(self.unlabelled, len(self.legend))
        places |= {class_id: position for position, class_id in enumerate(self.legend.ids)}
        return Lookup(self.raster, places, len(self.legend), LabelError)


def label_raster(raster: Raster, grid: Grid) -> RasterLabels:
    if raster.count != 1:
        raise LabelError(
            f"{raster.path} has {raster.count} bands, but a label raster has one band of class "
            "ids. Check that the image and the labels have not changed places."
        )
    require_overlap(raster, grid)
    if codes := MapCodes.tagged_in(raster):
        if codes.legend.clusters:
            raise LabelError(
                f"{raster.path} holds spectral clusters, which are not classes until they are "
                "named. Name them, and use the map of the named classes."
            )
        # Whoever chose them, a raster's values are its ids.
        legend = replace(codes.legend.take(np.argsort(codes.legend.ids)), ids_given=True)
        return RasterLabels(raster, grid, legend, (codes.unclassified, codes.nodata))
    unlabelled = (0,) if raster.nodata[0] is None else ()
    ids, occupied = _search(raster, grid, unlabelled)
    if not ids:
        raise LabelError(f"{raster.path} has no labels on the image: it is all nodata there.")
    names, colours = read_categories(raster.path)
    if len({colours.get(class_id) for class_id in ids}) < len(ids):
        colours = {}  # a palette that cannot tell the classes apart was not made for them
    legend = Legend.build((i, names.get(i), colours.get(i)) for i in ids)
    return RasterLabels(raster, grid, legend, unlabelled, occupied)


@dataclass(frozen=True)
class _NativePixels:
    """A label raster on its own grid, as a source for the engine."""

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


def _search(
    raster: Raster, grid: Grid, unlabelled: tuple[int, ...]
) -> tuple[list[int], np.ndarray]:
    """The ids in ascending order, and the boxes that hold any."""
    source = _NativePixels(raster)
    windows = plan(source, fixed=True).windows
    if raster.grid.height * raster.grid.width > _SMALL_RASTER:
        around = grow(grid.footprint_on(raster.grid) or raster.grid.window, 64)
        windows = [window for window in windows if overlap(window, around)]
    ids: set[int] = set()
    occupied = []
    for window, found in sweep(
        source, partial(_ids_in, raster.path), windows, task="Reading labels"
    ):
        if classes := set(found).difference(unlabelled):
            ids |= classes
            occupied.append(window.toranges())
        limits.require_within(
            len(ids),
            limits.CLASSES,
            f"or more different values in {raster.path}",
            "A label raster holds class ids, not measurements.",
        )
    return sorted(ids), np.reshape(occupied, (-1, 4)).T


def _ids_in(path: str, tile: Tile) -> list[int]:
    if not tile.valid.any():
        return []
    if tile.values.itemsize == 1:
        counts = np.zeros((4, 2, 256), np.int64)
        count_pairs(bits(tile.valid), bits(tile.values), counts)
        return every_value(tile.values.dtype)[counts[:, 1].any(axis=0)].tolist()
    found = distinct_codes(tile.values[0][tile.valid])
    if len(odd := found[(np.floor(found) != found) | (np.abs(found.astype(float)) > LARGEST_ID)]):
        raise LabelError(
            f"{path} holds the value {odd[0]!s}, which is not a class id. If it means no data, "
            "declare it so; if the labels were resampled, do that by nearest neighbour."
        )
    return found.astype(np.int64).tolist()
