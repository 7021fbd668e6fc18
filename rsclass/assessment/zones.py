"""The user's zones or parcels, and how much of each class each one holds."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely

from rsclass.assessment.class_map import ClassMap
from rsclass.errors import listed
from rsclass.grid import Grid
from rsclass.kernels.zones import Runs, count_classes
from rsclass.labels.columns import Column, require_column
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import sweep
from rsclass.raster.maps import ClassAreas
from rsclass.raster.tile import Tile
from rsclass.staging import PathLike
from rsclass.vectors.layer import Layer
from rsclass.vectors.placing import mended
from rsclass.vectors.reading import read_layers
from rsclass.vectors.region import place_polygons
from rsclass.vectors.shapes import Shapes
from rsclass.vectors.writing import unused_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Zones:
    """A zone holds the pixels whose centres lie in it. Zones may overlap."""

    layer: Layer  # with a feature for each zone
    shapes: Shapes
    names: np.ndarray  # the field's values, or the features' numbers

    def __len__(self) -> int:
        return len(self.layer)

    def with_columns(self, added: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The zones' own columns, which keep their names, and then those `added`."""
        columns = dict(self.layer.attributes)
        for name, values in added.items():
            columns[unused_name(name, columns)] = values
        return columns

    def warn(self, which: np.ndarray, problem: str) -> None:
        if which.any():
            count = f"{np.count_nonzero(which):,} of the {len(self):,} polygons of {self.layer}"
            log.warning(f"{count} {problem}: {listed(self.names[which], 8)}.")


def open_zones(path: PathLike, grid: Grid, field: str | None = None) -> Zones:
    """A zone for each feature or, with `field`, for each value of that column."""
    [layer] = read_layers(path)
    names = layer.features.numbers
    if field is not None:
        columns = [Column(*column) for column in layer.attributes.items()]
        layer = _dissolved(layer, require_column(columns, field, str(layer)))
        [names] = layer.attributes.values()
    return Zones(layer, place_polygons(layer, grid), names)


def _dissolved(layer: Layer, column: Column) -> Layer:
    """Features with no value stay apart."""
    members: dict[str | int, list[int]] = {}
    for feature, text in enumerate(column.texts):
        members.setdefault(text or feature, []).append(feature)
    firsts = [features[0] for features in members.values()]
    geometries = layer.geometries[firsts]
    for zone, features in enumerate(members.values()):
        if features[1:]:
            geometries[zone] = shapely.union_all(mended(layer.geometries[features]))
    if len(firsts) < len(layer):
        log.info(
            f"Features with the same {column.name} are one zone: the {len(layer):,} of {layer} "
            f"make {len(firsts):,}."
        )
    return replace(
        layer,
        features=replace(layer.features, numbers=layer.features.numbers[firsts]),
        geometries=geometries,
        attributes={column.name: column.values[firsts]},
    )


@dataclass(frozen=True)
class ZoneAreas:
    """A row for each zone, and a column for each position of the map that any zone holds."""

    zones: Zones
    positions: np.ndarray  # ascending; unclassified and nodata are always there, and last
    pixels: np.ndarray
    hectares: np.ndarray | None

    @property
    def amounts(self) -> np.ndarray:
        return self.pixels if self.hectares is None else self.hectares

    @property
    def commonest(self) -> np.ndarray:
        """Each zone's largest class, the first if they tie, or -1 where it has none."""
        padded = np.column_stack([np.zeros(len(self.zones)), self.amounts[:, :-2]])
        return np.append(-1, self.positions)[padded.argmax(axis=1)]


def measure(class_map: ClassMap, zones: Zones | None) -> tuple[ClassAreas, ZoneAreas | None]:
    """The areas of the whole map, and those of each zone."""
    areas, codes = PixelAreas.of(class_map.grid), class_map.codes
    size, layers = len(codes.table), 2 if areas and areas.varies else 1
    # The row of a class that no zone holds is never touched, and so takes no memory.
    totals, sums = np.zeros((layers, size)), np.zeros((layers, size, len(zones or ())))
    held = np.arange(size) >= size - 2
    count = partial(_count, zones.shapes if zones else None, size, areas)
    for _, (whole, cells) in sweep(class_map, count, class_map.windows, task="Measuring"):
        totals += whole
        for features, positions, amounts in cells:
            sums[:, positions, features] += amounts
            held[positions] = True

    def measured(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        pixels = sums[0].astype(np.int64)
        if areas is None:
            return pixels, None
        return pixels, sums[1] if areas.varies else pixels * areas.hectares

    whole_map = ClassAreas(codes, *measured(totals))
    if zones is None:
        return whole_map, None
    sums = sums[:, held].swapaxes(1, 2)
    return whole_map, ZoneAreas(zones, np.flatnonzero(held), *measured(sums))


def _count(
    shapes: Shapes | None, size: int, areas: PixelAreas | None, tile: Tile
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """The tile's pixels and hectares by position; and zones, positions and the same two sums.

    Hectares are added up only where pixels differ in area.
    """
    classes = tile.values.ravel()
    weights = [None, np.ravel(areas.within(tile.window))] if areas and areas.varies else [None]

    def sums(runs: Runs, zones: int) -> np.ndarray:
        totals = np.zeros((len(weights), zones, size))
        for weight, total in zip(weights, totals, strict=True):
            count_classes(runs, classes, weight, total)
        return totals

    cells = []
    for starts, lengths, features in shapes.runs(tile.window) if shapes else ():
        features, local = np.unique(features, return_inverse=True)
        totals = sums(Runs(starts, lengths, local), len(features))
        rows, positions = np.nonzero(totals[0])
        cells.append((features[rows], positions, totals[:, rows, positions]))
    return sums(Runs(*np.array([[0], [classes.size], [0]])), 1)[:, 0], cells
