"""Labels that are a raster of class ids."""

import hashlib
import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from rasterio.windows import Window

from rsclass.errors import LabelError, listed
from rsclass.grid import Grid, grow
from rsclass.labels.base import LabelledPixels
from rsclass.labels.options import LabelOptions
from rsclass.labels.values import RasterValues, needs_zero, search_values
from rsclass.legend import Legend
from rsclass.raster.file import Raster
from rsclass.raster.lookup import Lookup
from rsclass.raster.maps import MapCodes
from rsclass.raster.masks import require_overlap
from rsclass.schemes import Scheme, read_scheme

log = logging.getLogger(__name__)

ZERO_REMEDY = "Say what 0 means with --zero class or --zero unlabelled."


@dataclass(frozen=True)
class RasterLabels:
    """The raster's nearest pixel to each of the grid's."""

    raster: Raster
    grid: Grid
    legend: Legend
    files: list[str]
    unlabelled: tuple[float, ...] = ()  # values that mean no class, besides the file's nodata
    occupied: np.ndarray | None = None  # as `_boxes`, on the raster's own grid, if known
    zero_guessed: bool = False  # 0 is a class only because the raster holds just 0 and 1
    kind: Literal["raster"] = "raster"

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

    def explain_idle(
        self, used: np.ndarray, on_nodata: ArrayLike = (), eroded: ArrayLike = ()
    ) -> list[str]:
        return []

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
        positions = dict.fromkeys(self.unlabelled, len(self.legend))
        positions |= {class_id: position for position, class_id in enumerate(self.legend.ids)}
        return Lookup(self.raster, positions, len(self.legend), LabelError)


def label_raster(raster: Raster, grid: Grid, options: LabelOptions | None = None) -> RasterLabels:
    if raster.count != 1:
        raise LabelError(
            f"{raster.path} has {raster.count} bands, but a label raster has one band of class "
            "ids. Check that the image and the labels have not changed places."
        )
    require_overlap(raster, grid)
    options = options or LabelOptions()
    scheme = read_scheme(options.legend) if options.legend else None
    if (codes := MapCodes.tagged_in(raster)) is None:
        labels = _foreign_labels(raster, grid, options.zero, scheme)
    else:
        codes.legend.refuse_clusters(raster.path)
        # Whoever chose them, a raster's values are its ids.
        legend = replace(codes.legend.take(np.argsort(codes.legend.ids)), ids_given=True)
        labels = RasterLabels(
            raster, grid, legend, raster.files, (codes.unclassified, codes.nodata)
        )
    return labels if scheme is None else _in_scheme(labels, scheme)


def _foreign_labels(
    raster: Raster, grid: Grid, zero: str | None, scheme: Scheme | None
) -> RasterLabels:
    if zero == "class" and raster.nodata[0] == 0:
        raster.nodata = (None,)
    values = search_values(raster, grid)
    named = (item for item in (scheme.legend if scheme else ()) if item.is_named)
    values.categories.update({c.id: (c.name, None) for c in named if not values.name(c.id)})
    if fill := values.fill():
        log.warning(
            f"{listed(f'{value:g}' for value in sorted(fill))} in {raster.path} is taken as fill, "
            "and left unlabelled. If it is a class, name it with --legend FILE."
        )
    classes = values.classes(fill)
    guessed = False
    if 0 in classes and zero is None:
        if scheme and 0 not in scheme.legend.ids:
            zero = "unlabelled"
        elif not values.zero_is_named:
            zero, guessed = _meaning_of_zero(values, classes, raster.nodata[0]), needs_zero(classes)
            other = "unlabelled" if zero == "class" else "class"
            log.warning(
                f"0 in {raster.path} is taken as {'a class' if zero == 'class' else zero}. "
                f"If that is wrong, pass --zero {other}."
            )
    if zero is not None:
        classes = classes | values.counts.keys() & {0} if zero == "class" else classes - {0}
    if not classes:
        raise LabelError(
            f"{raster.path} has no labels on the image: it is all nodata there. "
            "Check its nodata value."
        )
    occupied = [window.toranges() for window, held in values.windows if classes.intersection(held)]
    return RasterLabels(
        raster,
        grid,
        values.legend(classes),
        [*raster.files, *values.sidecars],
        tuple(values.counts.keys() - classes),
        np.reshape(occupied, (-1, 4)).T,
        guessed,
    )


def _meaning_of_zero(values: RasterValues, classes: set[float], nodata: float | None) -> str:
    """A class beside 1 alone, or beside another value for unlabelled; else the background."""
    if needs_zero(classes):
        return "class"
    zeros, others = values.counts[0], [values.counts[value] for value in classes - {0}]
    blank = values.nodata_pixels + values.counts.total() - zeros - sum(others)
    if zeros >= blank and (zeros >= 4 * sum(others) or values.zero_separates):
        return "unlabelled"
    if values.zero_is_block:
        return "unlabelled"
    if nodata is None and not blank:
        if zeros >= sum(others) or values.surrounds(0):
            return "unlabelled"
    elif zeros <= max(others, default=0) or zeros < min(blank, 4 * sum(others)):
        return "class"
    raise LabelError(
        f"0 covers {zeros / (zeros + sum(others)):.0%} of the pixels with a value in "
        f"{values.path}, and may be a class or unlabelled ground. {ZERO_REMEDY}"
    )


def _in_scheme(labels: RasterLabels, scheme: Scheme) -> RasterLabels:
    matched, positions = scheme.match(labels.legend, labels.raster.path)
    legend = matched.take(positions) if len(matched) == len(positions) else matched
    if legend.ids != labels.legend.ids:
        moves = zip(labels.legend, (matched[position] for position in positions), strict=True)
        raise LabelError(
            f"The values of {labels.raster.path} are not the ids of the legend {scheme.name}, "
            f"where {listed(f'{old} is {new}' for old, new in moves if old.id != new.id)}. Recode "
            "the raster first, with rsclass smooth."
        )
    return replace(labels, legend=legend, files=[*labels.files, scheme.path])
