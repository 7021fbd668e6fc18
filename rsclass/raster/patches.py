"""Inspect a scene by itself, once and before any sweep: its fill, its empty bands, and a sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from rsclass import limits, settings
from rsclass.errors import ImageError, listed
from rsclass.grid import Grid
from rsclass.inspection.fill import Fill, find_fill
from rsclass.inspection.findings import Finding
from rsclass.inspection.statistics import SIZE
from rsclass.raster.engine import sweep
from rsclass.raster.scene import Scene
from rsclass.raster.survey import survey
from rsclass.raster.tile import Source, SparseSource, Tile

_WHOLE_VALUES = 1 << 21  # a scene up to this size is read whole
_BLOCK = 512  # no patch crosses a multiple of this, so each costs one block of a file


def inspected(scene: Scene, nodata: float | None, *, may_drop_bands: bool = False) -> Scene:
    """The scene with its fill settled, which `nodata` does in place of the search."""
    windows = _patch_windows(scene.grid, len(scene.bands))
    tiles = _read_stored(scene, windows)
    findings = []
    if not any(tile.valid.any() for tile in tiles) and (empty := _empty_bands(scene, tiles)):
        names = tuple(str(scene.bands[at]) for at in empty)
        if not may_drop_bands:
            raise ImageError(
                f"{scene} holds only nodata in {listed(names)}. Give an image that has data there."
            )
        findings.append(Finding("empty_bands", f"Left out, as all nodata: {listed(names)}.", names))
        scene = scene.take([at for at in range(len(scene.bands)) if at not in empty])
        tiles = _read_stored(scene, windows)
    scene = with_fill(scene, tiles, nodata, tiles[:4] if tiles[1:] else tiles * 4)
    scene = replace(scene, sample=_sample(scene, tiles), findings=(*findings, *scene.findings))
    refuse_offset_taken_twice(scene)
    return scene


def _is_large(grid: Grid) -> bool:
    """Its patches then lie in different blocks."""
    return grid.height * grid.width > 16 * _BLOCK**2


def _patch_windows(grid: Grid, bands: int) -> list[Window]:
    """The four corners, where collars lie, and then strips all over. Strips suit striped files."""
    if grid.height * grid.width * bands <= _WHOLE_VALUES:
        return [grid.window]
    count, height, width = 9 if _is_large(grid) else 24, 32, _BLOCK
    if bands > 32:
        count, height, width = 6, 16, 128 if bands <= 256 else 32
    height, width = min(height, grid.height), min(width, grid.width)
    bottom, right = grid.height - height, grid.width - (side := min(width, 2 * height))
    windows = [Window(left, top, side, height) for top in (0, bottom) for left in (0, right)]
    for number in range(count):
        top = int((number + 0.5) / count * (grid.height // height)) * height
        # Steps of the golden ratio spread evenly, and follow no column.
        left = int((0.25 + number * 0.618034) % 1 * -(-grid.width // width)) * width
        windows.append(Window(left, top, min(width, grid.width - left), height))
    return windows


def _read_stored(scene: Scene, windows: list[Window]) -> list[Tile]:
    """With no mask, scale or offset."""
    bands = tuple(replace(band, scale=1.0, offset=0.0) for band in scene.bands)
    with settings.using(scheduler=None, progress=None):
        stored: Source = replace(scene, bands=bands, masks=())
        stored = SparseSource(stored) if _is_large(scene.grid) else stored
        return [tile for _, tile in sweep(stored, lambda tile: tile, windows, task="Inspecting")]


def _empty_bands(scene: Scene, tiles: list[Tile]) -> list[int]:
    """Those that are nodata wherever others are not."""
    empty = []
    for at, band in enumerate(scene.bands):
        values = np.concatenate([tile.values[at].ravel() for tile in tiles]).astype(float)
        values = values[values != band.as_stored(band.nodata)]
        if not (np.abs(values) < limits.MAGNITUDE).any():
            empty.append(at)
    return empty if len(empty) < len(scene.bands) else []


def with_fill(
    scene: Scene, tiles: Sequence[Tile], nodata: float | None, corners: Sequence[Tile] = ()
) -> Scene:
    """`tiles` hold stored values. `corners` run from the top left to the bottom right."""
    if nodata is not None:
        stored = (band.as_stored(nodata) for band in scene.bands)
        given = (Fill((at,), (value,)) for at, value in enumerate(stored) if value is not None)
        return replace(scene, fill=tuple(given))
    rasters = list(dict.fromkeys(band.raster for band in scene.bands))
    lossy = [raster.path for raster in rasters if raster.is_lossy]
    flips = [(down, across) for down in (1, -1) for across in (1, -1)]
    fill, flat = find_fill(
        [(tile.values, tile.valid) for tile in tiles],
        [tuple(at for at, band in enumerate(scene.bands) if band.raster is r) for r in rasters],
        spectral=[band.measures_light for band in scene.bands],
        corners=[t.values[:, ::d, ::a] for t, (d, a) in zip(corners, flips, strict=False)],
        is_lossy=bool(lossy),
    )
    findings, said = [], set[tuple[int, float]]()
    for each in fill:
        if not said >= (parts := set(zip(each.bands, each.spectrum, strict=True))):
            names = tuple(str(scene.bands[at]) for at in each.bands)
            findings.append(Finding("fill", scene.describe_fill(each), names))
            said |= parts
    if fill and lossy:
        remedy = "Give its footprint with --mask."
        message = f"Lossy compression blurs the edge of the fill in {lossy[0]}, and leaves a rim"
        findings.append(Finding("lossy_rim", f"{message} that gets a class. {remedy}"))
    return replace(scene, fill=(*fill, *flat), findings=tuple(findings))


def _sample(scene: Scene, tiles: list[Tile]) -> np.ndarray:
    parts = []
    for tile in tiles[4:] or tiles:
        valid = tile.valid & scene.allowed(tile.window)
        for fill in scene.fill:
            valid &= ~fill.covers(tile.values)
        parts.append(tile.values.reshape(len(tile.values), -1).compress(valid.ravel(), axis=1))
    pixels = np.hstack(parts)
    if (count := pixels.shape[1]) < SIZE // 4:  # masks or nodata leave the patches too few
        with settings.using(scheduler=None):  # a few tiles are not worth a trip to a cluster
            return survey(scene, len(scene.bands), SIZE, patches=8, seed=0, rows=32)
    drawn = np.random.default_rng(0).choice(count, min(SIZE, count), replace=False)
    scales, offsets = np.array([(band.scale, band.offset) for band in scene.bands]).T
    return np.asarray(pixels[:, drawn] * scales[:, None] + offsets[:, None])


def refuse_offset_taken_twice(scene: Scene) -> None:
    """Some providers take Sentinel-2's offset off the values, and declare it all the same."""
    if scene.units_given or scene.units_trusted or not scene.sample.size:
        return
    for band, values in zip(scene.bands, scene.sample, strict=True):
        is_reflectance = band.centre and -0.11 < band.offset < -0.09
        if is_reflectance and np.quantile(values, 0.25) < band.offset * 0.4:
            raise ImageError(
                f"The metadata of {scene} gives an offset of {band.offset:g}, which leaves much of "
                f"{band} below zero. Its provider has taken it off already: "
                f"pass --scale {band.scale:g}."
            )
