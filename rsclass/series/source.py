"""A series as a source of tiles: its bands are the periods' composites, made as they are read."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rsclass.raster import memory
from rsclass.raster.bands import StoredBand
from rsclass.raster.file import Raster
from rsclass.raster.masks import RasterRegion
from rsclass.raster.scene import Scene, kernel_dtype, prefetch
from rsclass.raster.tile import Layout, Tile, reading_sparsely, sparsely
from rsclass.season import Season
from rsclass.series.compositing import Compositor
from rsclass.series.layered import LayeredRaster
from rsclass.series.slabs import ReadDate, Slabs

Units = tuple[tuple[float, float], ...]  # each band's scale and offset

# An open file keeps about two blocks in GDAL's buffers, and a descriptor, in every thread.
_OPEN_BYTES, _OPEN_FILES = 16 << 20, 24
_SLAB_SIDE = 512  # at least


@dataclass(frozen=True)
class Observation:
    """One day. Where its scenes overlap, the first that is valid counts."""

    date: date
    scenes: tuple[Scene, ...]  # of stored values, on the series' grid
    units: tuple[Units, ...]  # of each scene

    @cached_property
    def rasters(self) -> set[Raster]:
        regions = (mask.region for scene in self.scenes for mask in scene.masks)
        flags = {region.raster for region in regions if isinstance(region, RasterRegion)}
        return flags | {band.raster for scene in self.scenes for band in scene.bands}

    def read(self, window: Window, values: np.ndarray, *, converted: bool) -> np.ndarray:
        if not (converted or self.scenes[1:]) and self.scenes[0].dtype == values.dtype:
            return self.scenes[0].read_into(window, values)
        tiles = (scene.read(window) for scene in self.scenes)
        return self.merge(
            ((tile.values, tile.valid) for tile in tiles), values, converted=converted
        )

    def merge(
        self, parts: Iterable[tuple[np.ndarray, np.ndarray]], values: np.ndarray, *, converted: bool
    ) -> np.ndarray:
        """Fill `values` from each scene's values and validity, and return where they are valid."""
        valid = np.zeros(values.shape[1:], bool)
        for (own, is_valid), units in zip(parts, self.units, strict=True):
            if converted:
                scales, offsets = np.array(units, values.dtype).T
                with np.errstate(over="ignore", invalid="ignore"):  # of pixels that are not valid
                    own = (own.T * scales + offsets).T
            np.copyto(values, own, where=is_valid & ~valid if valid.any() else True)
            valid |= is_valid
        return valid


@dataclass(frozen=True, kw_only=True)
class PeriodBand(StoredBand):
    """A statistic of one band over the period from `date`. Its file is that of a typical date."""

    layer: int  # among all that the series computes

    @property
    def place(self) -> tuple[Raster, int]:
        return self.raster, self.layer


@dataclass(frozen=True, kw_only=True)
class Series(Scene):
    """A pixel is valid if any date is, and the masks with no date allow it."""

    bands: tuple[PeriodBand, ...] = field(kw_only=False)
    season: Season
    observations: tuple[Observation, ...]  # those in the season, in order
    statistics: tuple[str, ...] = ("median",)
    counted: bool = False  # each period ends with a layer that counts its valid dates
    as_stored: bool = False  # leave a scale and an offset that all dates share unapplied

    def __str__(self) -> str:
        return f"the series of {self.season}"

    @cached_property
    def shared_units(self) -> Units | None:
        """If the dates have one conversion, they are composited as they are stored."""
        first, *others = {units for day in self.observations for units in day.units}
        return None if others else first

    @cached_property
    def dtype(self) -> np.dtype:
        if self._units != ((1, 0),) * len(self._units):
            return np.promote_types(self._stored, np.float32)
        most = max(map(len, self._periods)) if self.counted else 0
        return kernel_dtype(self._stored, np.min_scalar_type(most))

    @cached_property
    def layout(self) -> Layout:
        bands, most = len(self._units), max(map(len, self._periods))
        layers = len(self.season) * self._layers
        held = layers + (len(self.bands) if len(self.bands) < layers else 0)
        reading = (most + 1) * (bands * self._stored.itemsize + 1) + 4 * self._layers + 8
        reading += sum(len(raster.places) for raster in self._layered) * self._stored.itemsize
        return Layout(
            block_shape=self._block_shape,
            pixel_bytes=held * self.dtype.itemsize + reading,
            decoded_bytes=self._decoded_bytes,
            files=sum(self._uses.values()),
        )

    def prefetch(self, windows: Sequence[Window]) -> None:
        if not self._remote:
            return
        if self._slabs:
            windows = [slab for window in windows for slab in self._slabs.under(window)]
        new = [window for window in dict.fromkeys(windows) if window not in self._asked]
        self._asked.update(new)
        if wanted := [window for window in new if self.allowed(window).any()]:
            prefetch(self._remote, wanted)

    def read(self, window: Window) -> Tile:
        allowed = self.allowed(window)
        if not allowed.any():
            return Tile(window, np.zeros((len(self.bands), *allowed.shape), self.dtype), allowed)
        self.prefetch([window])
        direct = self._read_date
        slabs = None if self._decodes_windows and reading_sparsely.get() else self._slabs
        with slabs.reading(window, direct) if slabs else nullcontext(direct) as read:
            values, valid = self._composite(window, read)
        for raster in self._layered:
            raster.forget()
        if (wanted := [band.layer for band in self.bands]) != list(range(len(values))):
            values = values[wanted]
        return Tile(window, values, allowed & valid)

    def _composite(self, window: Window, read: ReadDate) -> tuple[np.ndarray, np.ndarray]:
        shape, size = (window.height, window.width), window.height * window.width
        out = np.empty((len(self.season), self._layers, size), self.dtype)
        stacks = np.empty((max(map(len, self._periods)), len(self._units), *shape), self._stored)
        compositor = Compositor(out, self.statistics, self._stored, self._units)
        for layers, days in zip(out, self._periods, strict=True):
            stack, valid = stacks[: len(days)], np.empty((len(days), *shape), bool)
            for number, day in enumerate(days):
                valid[number] = read(day, window, stack[number])
            flat = len(days), len(self._units), size
            compositor.add(stack.reshape(flat), valid.reshape(flat[::2]))
            if self.counted:
                layers[-1] = valid.sum(axis=0).ravel()
        return out.reshape(-1, *shape), compositor.valid.reshape(shape)

    def _read_date(self, number: int, window: Window, values: np.ndarray) -> np.ndarray:
        day = self.observations[number]
        # No block of a slab is wanted again, and those of coarse bands reach beyond it.
        with sparsely() if self._slabs and self._decodes_windows else nullcontext():
            valid = day.read(window, values, converted=not self.shared_units)
        for raster in day.rasters & self._transient:
            raster.release()
        return valid

    @cached_property
    def _periods(self) -> list[list[int]]:
        """The numbers of each one's observations."""
        periods: list[list[int]] = [[] for _ in self.season.starts]
        for number, day in enumerate(self.observations):
            periods[self.season.period_of(day.date) or 0].append(number)
        return periods

    @cached_property
    def _block_shape(self) -> tuple[int, int]:
        if self._decodes_windows:
            return max(self._uses, key=lambda raster: raster.grid.width).block_shape
        shapes = (scene.layout.block_shape for day in self.observations for scene in day.scenes)
        return Counter(shapes).most_common(1)[0][0]

    @cached_property
    def _decodes_windows(self) -> bool:
        return all(raster.decodes_windows for raster in self._uses)

    @cached_property
    def _decoded_bytes(self) -> int:
        return sum(raster.decoded_bytes for raster in self._uses)

    @cached_property
    def _slabs(self) -> Slabs | None:
        """None where the dates' blocks fit in memory, or need no decoding."""
        height, width = self._block_shape
        if width < self.grid.width:
            width *= -(-_SLAB_SIDE // width)
        height *= -(-min(_SLAB_SIDE**2 // width + 1, _SLAB_SIDE) // height)
        size = min(height, self.grid.height) * min(width, self.grid.width) * self._decoded_bytes
        is_compressed = any(raster.is_compressed for raster in self._uses)
        if self._layered or not is_compressed or size <= memory.BLOCK_CACHE_BYTES // 2:
            return None
        row, column = self.grid.offset_on(self.extent) or (0, 0)
        first, dates = Window(-column, -row, width, height), len(self.observations)
        return Slabs(self.grid.window, first, dates, len(self._units), self._stored)

    @cached_property
    def _remote(self) -> list[Scene]:
        scenes = (scene for day in self.observations for scene in day.scenes)
        return [scene for scene in scenes if any(band.raster.is_remote for band in scene.bands)]

    @cached_property
    def _asked(self) -> set[Window]:
        """The windows that servers were asked for."""
        return set()

    @cached_property
    def _stored(self) -> np.dtype:
        stored = kernel_dtype(*(scene.dtype for day in self.observations for scene in day.scenes))
        return stored if self.shared_units else np.promote_types(stored, np.float32)

    @cached_property
    def _units(self) -> Units:
        """What is left to apply to the composites."""
        plain = ((1.0, 0.0),) * len(self.observations[0].units[0])
        return plain if self.as_stored else self.shared_units or plain

    @property
    def _layers(self) -> int:
        return len(self.statistics) * len(self._units) + self.counted

    @cached_property
    def _uses(self) -> Counter[Raster]:
        return Counter(raster for day in self.observations for raster in day.rasters)

    @cached_property
    def _layered(self) -> list[LayeredRaster]:
        return [raster for raster in self._uses if isinstance(raster, LayeredRaster)]

    @cached_property
    def _transient(self) -> set[Raster]:
        """The files that are closed after each read, so that memory does not grow with dates."""
        own = [raster for raster, dates in self._uses.items() if dates == 1]
        sizes = np.cumsum(
            [2 * math.prod(raster.block_shape) * raster.pixel_bytes for raster in own]
        )
        return set(own[min(int(np.searchsorted(sizes, _OPEN_BYTES)), _OPEN_FILES) :])
