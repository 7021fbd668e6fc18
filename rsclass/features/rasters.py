"""Extra rasters, such as elevation or soil type, laid over a scene by nearest neighbour."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.credentials import file_name
from rsclass.errors import ImageError, OptionError, listed
from rsclass.features.recipe import ExtraRaster
from rsclass.grid import Grid
from rsclass.raster.engine import plan, sweep
from rsclass.raster.file import Raster
from rsclass.raster.maps import MapCodes
from rsclass.raster.masks import require_overlap
from rsclass.raster.survey import survey
from rsclass.raster.tile import Layout, Tile
from rsclass.samples import distinct_codes
from rsclass.staging import PathLike

log = logging.getLogger(__name__)

MOST_CATEGORIES = 100
# Metres for feet is out of reach, since another region may really be three times as high.
_GROSS_RATIO = 50


@dataclass(frozen=True)
class FeatureRaster:
    """An extra raster on a scene's grid, as a source. Codes stay exactly as they are stored."""

    raster: Raster
    grid: Grid
    categorical: bool

    @classmethod
    def open(cls, path: PathLike, grid: Grid, *, categorical: bool) -> "FeatureRaster":
        raster = Raster(path)
        if categorical and raster.count > 1:
            raise ImageError(f"{path} has {raster.count} bands. Save the categories as one band.")
        if not categorical and MapCodes.tagged_in(raster):
            raise ImageError(f"{path} is a class map, not a measurement. Use category={path}.")
        require_overlap(raster, grid)
        if raster.grid.footprint_on(grid) != grid.window:
            log.warning(
                f"{path} covers only part of the image. The rest is nodata, unless you give a "
                "raster of the whole."
            )
        return cls(raster, grid, categorical)

    @property
    def layout(self) -> Layout:
        raster = self.raster
        return Layout((512, 512), 8 * raster.count + 16, raster.decoded_bytes)

    def read(self, window: Window) -> Tile:
        raster = self.raster
        layers, valid = [], np.ones((window.height, window.width), bool)
        for band, (scale, offset) in enumerate(zip(raster.scales, raster.offsets, strict=True), 1):
            values, known = raster.read_band(self.grid, window, band)
            if values.dtype.kind == "f":
                known &= np.abs(values) < limits.MAGNITUDE
            valid &= known
            values = np.where(known, values, 0)
            layers.append(values if self.categorical else values * float(scale) + offset)
        return Tile(window, np.array(layers), valid)

    def codes(self) -> set[int]:
        """Every category on the grid."""
        windows = plan(self, fixed=True).windows
        codes: set[int] = set()
        for _, found in sweep(self, _distinct, windows, task="Reading categories"):
            if len(odd := found[found % 1 != 0]):
                raise ImageError(
                    f"{self.raster.path} holds {odd[0]:g}, which is not a category's code. "
                    "For measurements, use raster= in place of category=."
                )
            codes.update(map(int, found))
            what = f"or more categories in {self.raster.path}"
            remedy = "Merge some or, for measurements, use raster= in place of category=."
            limits.require_within(len(codes), MOST_CATEGORIES, what, remedy)
        return codes

    def ranges(self) -> tuple[tuple[float, float], ...]:
        """Each band's range in a sample, without its extreme 1%."""
        sample = survey(self, self.raster.count, 2000, patches=4, seed=0)
        if not sample.size:
            raise ImageError(
                f"{self.raster.path} has only nodata on the image. Check its nodata value."
            )
        return tuple(map(tuple, np.quantile(sample, (0.005, 0.995), axis=1).T.tolist()))


def raster_names(paths: Sequence[str]) -> list[str]:
    names = [re.sub(r"[=,]", "_", Path(file_name(path)).stem) for path in paths]
    if len(set(names)) < len(names):
        raise OptionError(
            f"Extra rasters go by their files' names, which must differ: {listed(paths)}. "
            "Rename one."
        )
    return names


def reopen(
    rasters: Sequence[ExtraRaster], given: Mapping[str, PathLike], grid: Grid, trusted: bool
) -> tuple[FeatureRaster, ...]:
    """A model's extra rasters for a scene: those `given` by name, or else the training's own."""
    return tuple(_reopened(raster, given.get(raster.name), grid, trusted) for raster in rasters)


def _reopened(
    known: ExtraRaster, path: PathLike | None, grid: Grid, trusted: bool
) -> FeatureRaster:
    remedy = f"Give this scene's with --feature-raster {known.name}=FILE."
    # A model may come from anyone, so it leads to a file on disk and never to an address.
    if path is None and not Path(known.path).is_file():
        raise ImageError(f"The model needs an extra raster, and {known.path} is gone. {remedy}")
    try:
        overlay = FeatureRaster.open(path or known.path, grid, categorical=not known.ranges)
    except ImageError as error:
        raise ImageError(f"{error} {remedy}") from error
    if path is None:
        log.info(f"Reading {known.name} from {known.path}, as in training.")
    if overlay.raster.count != known.bands:
        raise ImageError(
            f"{overlay.raster.path} has {overlay.raster.count} bands, and the model's "
            f"{known.name} had {known.bands}. {remedy}"
        )
    for then, now in zip(known.ranges, overlay.ranges() if known.ranges else (), strict=True):
        ranges = (
            f"{overlay.raster.path} runs from {now[0]:.6g} to {now[1]:.6g}, and {known.name} "
            f"ran from {then[0]:.6g} to {then[1]:.6g} in training."
        )
        is_outside = not trusted and (now[0] > then[1] or now[1] < then[0])
        if path is None:
            # Its units are the training's, and even the training scene may leave a sample's range.
            if is_outside:
                log.warning(f"{ranges} The model may know no such values. Train with labels there.")
        elif 0 < _GROSS_RATIO * max(map(abs, then)) < max(map(abs, now)):
            raise ImageError(f"{ranges} Convert it to the same units.")
        elif is_outside:
            raise ImageError(
                f"{ranges} The model knows no such values. Convert it to the same units. "
                "If they are the same, pass --trust-units."
            )
    return overlay


def _distinct(tile: Tile) -> np.ndarray:
    return distinct_codes(tile.values[0][tile.valid])
