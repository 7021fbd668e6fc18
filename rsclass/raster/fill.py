"""Undeclared fill: a value that borders an image in all its bands, or in only some of a stack's.

Real pixels are zero in several bands too: dark water in the infrared, terrain at sea level, and
one-hot layers. But those bands reach zero one by one and by degrees, or hold only two values.
Cloud and snow saturate several bands, but likewise by degrees, and are bright in the others.
"""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.windows import Window

from rsclass.bands.names import band_colour
from rsclass.errors import ImageError, listed
from rsclass.raster.bands import StoredBand
from rsclass.raster.grid import Grid

if TYPE_CHECKING:
    from rsclass.raster.scene import Scene

log = logging.getLogger(__name__)

# Black, white and the usual stand-ins, which outlive a conversion to a wider type.
FILL_VALUES = (0, 255, 32767, 65535, -999, -9999, -99999, -28672, -32767, -32768)

_MAYBE_FILL = 3  # as the kernel `screen` marks fill in all bands; fill in some is higher
_RUN = 3  # of neighbouring bands: the fewest that count, which `screen` looks for
_UNREAL_SHARE = 0.002  # of the edge, for a value that no real pixel has
_REAL_SHARE = 0.05  # for one that a saturated roof or cloud may have
_deciding = threading.Lock()

_Stretch = tuple[np.ndarray, np.ndarray]  # values and states


@dataclass
class Borders:
    """What is known of a scene's fill. Nothing is decided until a suspect pixel turns up.

    A copy of the scene with fewer bands shares this, and keeps the verdicts on all of them.
    """

    _whole: dict[float, bool] = field(default_factory=dict)
    _partial: dict[tuple[StoredBand, ...], list["_PartialFill"]] = field(default_factory=dict)
    _edges: dict[tuple[StoredBand, ...], list[_Stretch]] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the verdicts, but not the pixels behind them."""
        return Borders, (self._whole, self._partial)

    def drop(
        self, scene: "Scene", values: np.ndarray, state: np.ndarray, allowed: np.ndarray
    ) -> None:
        """Take the fill among a window's stored `values` out of `allowed`."""
        if state.max() < _MAYBE_FILL:
            return
        if (suspect := allowed & (state == _MAYBE_FILL)).any():
            for fill in scene.fill_candidates:
                if (filled := suspect & (values[0] == fill)).any() and self._in_all(scene, fill):
                    allowed &= ~filled
        # A pixel that is zero in every band may lie in the border of some, at sea level.
        if (allowed & (state >= _MAYBE_FILL)).any():
            for some in self._in_some(scene):
                allowed &= ~some.covers(values)

    def _in_all(self, scene: "Scene", fill: float) -> bool:
        with _deciding:
            if fill not in self._whole:
                self._whole[fill] = self._edge(scene).holds(fill)
                if self._whole[fill]:
                    log.info(
                        f"Pixels that are {fill:g} in every band border {scene}: taken as nodata."
                    )
            return self._whole[fill]

    def _in_some(self, scene: "Scene") -> list["_PartialFill"]:
        with _deciding:
            if scene.bands not in self._partial:
                found = self._edge(scene).partial_fills()
                for some in found:
                    some.report(scene)
                self._partial[scene.bands] = found
            return self._partial[scene.bands]

    def _edge(self, scene: "Scene") -> "_Edge":
        return _Edge(scene, self._edges.setdefault(scene.bands, []))


@dataclass(frozen=True)
class _Edge:
    """An image's outer pixels. Reading them may decode the whole file, so they are kept."""

    scene: "Scene"
    kept: list[_Stretch]

    def __iter__(self) -> Iterator[_Stretch]:
        grid = self.scene.extent
        for at, window in enumerate(_line_windows(grid, {0, grid.height - 1}, {0, grid.width - 1})):
            if at == len(self.kept):
                self.kept.append(self.scene.read_stored(grid, window))
            yield self.kept[at]

    def holds(self, fill: float) -> bool:
        """Whether it has a border of `fill` in every band."""
        # A saturated roof or cloud may touch the edge, but nothing real is zero in every band.
        unreal = fill <= 0 and len(self.scene.bands) > 1
        needed = self._share(_UNREAL_SHARE if unreal else _REAL_SHARE)
        for values, state in self:
            needed -= np.count_nonzero((state == _MAYBE_FILL) & (values[0] == fill))
            if needed <= 0:
                return True
        return unreal and self._is_blank()

    def partial_fills(self) -> list["_PartialFill"]:
        """The borders that only some of the bands have."""
        scene, grid = self.scene, self.scene.extent
        if len(scene.bands) <= _RUN:
            return []
        edge = _valid_pixels(self)
        dark = 0 if self._is_blank() else self._share(_UNREAL_SHARE)
        needed = {fill: self._share(_REAL_SHARE) if fill > 0 else dark for fill in FILL_VALUES}
        bordering = {
            fill: starts
            for fill, least in needed.items()
            if (starts := np.flatnonzero(_runs_of(fill, edge).sum(1) >= least)).size
        }
        if not bordering:
            return []
        # The whole edge may be fill, so the real values are looked for on a cross too.
        cross = _line_windows(grid, {grid.height // 2}, {grid.width // 2})
        pixels = np.hstack([edge, _valid_pixels(scene.read_stored(grid, w) for w in cross)])
        names = [band.name for band in scene.bands]
        found = (
            some
            for fill, starts in bordering.items()
            for some in _filled_bands(fill, starts, pixels, names)
            if len(some.bands) < len(names)
        )
        return list(dict.fromkeys(found))

    def _share(self, share: float) -> float:
        return max(share * 2 * (self.scene.extent.height + self.scene.extent.width), 3)

    def _is_blank(self) -> bool:
        """A warp leaves the old border inside a rim of declared nodata."""
        return sum(int((state == 0).sum()) for _, state in self) > self._share(0.5)


@dataclass(frozen=True)
class _PartialFill:
    value: float
    bands: tuple[int, ...]
    is_sure: bool  # or else it may be water that is black in these bands, or saturated cloud

    def covers(self, values: np.ndarray) -> np.ndarray:
        covered: np.ndarray = values[self.bands[0]] == self.value
        for band in self.bands[1:]:
            covered &= values[band] == self.value
        return covered

    def report(self, scene: "Scene") -> None:
        which = listed(scene.bands[band].name or f"band {band + 1}" for band in self.bands)
        border = f"Pixels that are {self.value:g} in {which} border {scene}"
        if not self.is_sure:
            real = "saturated cloud or snow" if self.value else "dark water"
            raise ImageError(
                f"{border}, but have values in its other bands. If they are fill, pass "
                f"--nodata {self.value:g}. If they are real, as {real} may be, pass --nodata "
                "with the image's own nodata value, or nan for none."
            )
        log.info(f"{border}: taken as nodata.")


def _line_windows(grid: Grid, rows: set[int], columns: set[int]) -> Iterator[Window]:
    for row in rows:
        for left in range(0, grid.width, 2048):
            yield Window(left, row, min(2048, grid.width - left), 1)
    for top in range(1, grid.height - 1, 128):
        for column in columns:
            yield Window(column, top, 1, min(128, grid.height - 1 - top))


def _valid_pixels(stretches: Iterable[_Stretch]) -> np.ndarray:
    return np.hstack([values[:, state != 0] for values, state in stretches])


def _runs_of(value: float, pixels: np.ndarray) -> np.ndarray:
    """For each band that can start a run, which of `pixels` have `value` all along it."""
    runs = np.lib.stride_tricks.sliding_window_view(pixels == value, _RUN, axis=0)
    return np.asarray(runs.all(axis=-1))


def _filled_bands(
    value: float, starts: np.ndarray, pixels: np.ndarray, names: Sequence[str | None]
) -> Iterator[_PartialFill]:
    """The sets of bands filled with `value`, given the runs of it that border the image."""
    is_value, runs = pixels == value, _runs_of(value, pixels)
    is_measured = np.array([len(np.unique(band)) > 2 for band in pixels])
    for start in starts:
        run, filled = slice(start, start + _RUN), runs[start]
        if is_measured[run].all() and filled.any() and _stands_apart(value, pixels[run], filled):
            bands = np.flatnonzero(is_value[:, filled].all(axis=1) & is_measured).tolist()
            if not _is_an_image(bands, names):
                continue
            if value <= 0:
                is_sure = value != 0 or _is_visible(bands, names)
                is_sure = is_sure or _stands_alone(bands, pixels[:, ~filled])
                yield _PartialFill(value, tuple(bands), is_sure)
            elif pixels[bands].max() == value and not _leaves_out_infrared(bands, names):
                is_sure = _is_no_glare(value, bands, pixels, filled)
                if is_sure or not _has_fringe(is_value[bands], filled):
                    yield _PartialFill(value, tuple(bands), is_sure)


def _has_fringe(is_white: np.ndarray, filled: np.ndarray) -> bool:
    """Whether the pixels next to the `filled` ones are often saturated too, in fewer bands."""
    beside = ~filled & (np.roll(filled, 1) | np.roll(filled, -1))
    return bool(is_white[:, beside].any(axis=0).mean() > 0.3)


def _leaves_out_infrared(bands: list[int], names: Sequence[str | None]) -> bool:
    """Then the same image has values there, as it has where cloud or snow saturates the rest."""
    colours = [band_colour(name or "") for name in names]
    own = {colours[band] for band in bands}
    return any(own) and bool({"nir", "swir1", "swir2"}.intersection(colours) - own)


def _is_no_glare(white: float, bands: list[int], pixels: np.ndarray, filled: np.ndarray) -> bool:
    """Whether the `filled` pixels cannot be cloud or snow that saturates only `bands`."""
    rest = pixels[:, ~filled]
    if white > 255 and rest[bands].max() < white / 2:
        return True
    is_bright = np.median(pixels[:, filled], axis=1) > np.percentile(rest, 90, axis=1)
    return _stands_alone(bands, rest) and not np.delete(is_bright, bands).any()


def _is_visible(bands: list[int], names: Sequence[str | None]) -> bool:
    return any(band_colour(names[band] or "") in ("blue", "green") for band in bands)


def _stands_alone(bands: list[int], pixels: np.ndarray) -> bool:
    """Whether no other band follows one of these from pixel to pixel, as those of one image do."""
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.delete(np.corrcoef(np.diff(pixels.astype(float)))[bands], bands, axis=1)
    return not (likeness > 0.5).any()


def _stands_apart(value: float, run: np.ndarray, filled: np.ndarray) -> bool:
    """Whether the other pixels seldom have `value`, and in some band do not come near it."""
    gaps = np.abs(run[:, ~filled].astype(float) - value)
    near, usual = np.percentile(gaps, [2, 50], axis=1)
    is_seldom = (gaps == 0).any(axis=0).sum() < min(0.05 * gaps.shape[1], 0.3 * filled.sum())
    return bool(is_seldom and (near > 0.15 * usual).any())


def _is_an_image(bands: list[int], names: Sequence[str | None]) -> bool:
    """Rather than its infrared alone, or layers added to it, such as height and cover of trees."""
    size, count = len(bands), len(names)
    is_a_date = size > _RUN and count % size == bands[0] % size == 0
    colours = [band_colour(name or "") for name in names]
    own = {colours[band] for band in bands}
    if _is_visible(bands, names):
        return True
    if any(own) and {"blue", "green", "red"}.intersection(colours) - own:
        return False  # the same image has light there
    return bands[0] == 0 or size > max(2 * (count - size), _RUN) or is_a_date
