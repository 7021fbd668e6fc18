"""Give labels the ids, names, colours and parents of a `--legend`."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from rsclass.errors import LabelError, listed
from rsclass.labels.classes import NO_CLASS, Classes
from rsclass.labels.raster import RasterLabels
from rsclass.legend import Legend
from rsclass.schemes import read_scheme
from rsclass.staging import PathLike

if TYPE_CHECKING:
    from rsclass.labels.features import VectorLabels


def features_in(legend: PathLike, labels: "VectorLabels") -> "VectorLabels":
    scheme = read_scheme(legend)
    matched, positions = scheme.match(labels.legend, labels.files[0])
    return replace(
        labels,
        legend=matched,
        feature_classes=_moved(labels.feature_classes, positions),
        files=[*labels.files, scheme.path],
    )


def rows_in(legend: PathLike, classes: Classes, source: str) -> Classes:
    matched, positions = read_scheme(legend).match(classes.legend, source)
    return replace(classes, legend=matched, positions=_moved(classes.positions, positions))


@dataclass(frozen=True, kw_only=True)
class _SchemedRaster(RasterLabels):
    """Its legend file is an input too, which no output may replace."""

    legend_file: str

    @property
    def files(self) -> list[str]:
        return [*super().files, self.legend_file]


def raster_in(legend: PathLike, labels: RasterLabels) -> RasterLabels:
    scheme, source = read_scheme(legend), labels.raster.path
    matched, positions = scheme.match(labels.legend, source)
    partners = [matched[position] for position in positions]
    pairs = zip(labels.legend, partners, strict=True)
    if moved := [f"{item} is {partner}" for item, partner in pairs if item.id != partner.id]:
        raise LabelError(
            f"The values of {source} are not the ids of the legend {scheme.name}, where "
            f"{listed(moved)}. Recode the raster first, with rsclass smooth."
        )
    parts = {field.name: getattr(labels, field.name) for field in fields(labels)}
    return replace(_SchemedRaster(**parts, legend_file=scheme.path), legend=Legend(tuple(partners)))


def _moved(positions: np.ndarray, moves: list[int]) -> np.ndarray:
    return np.where(positions == NO_CLASS, NO_CLASS, np.array(moves, np.int32)[positions])
