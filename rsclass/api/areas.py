"""Measure each class of a map, in all or zone by zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.assessment.class_map import open_map_file, read_class_map
from rsclass.assessment.zones import ZoneAreas, measure, open_zones
from rsclass.errors import OptionError, only_nodata
from rsclass.grid import Grid
from rsclass.raster.maps import ClassAreas
from rsclass.staging import PathLike, Staging
from rsclass.tables import write_table
from rsclass.vectors.writing import unused_name, vector_driver, write_layer, write_workbook

_DIGITS = 6  # of a hectare, in files: 0.01 square metres


@dataclass(frozen=True)
class AreasResult:
    """Areas as the map has them. They are counts of pixels, not estimates of the true areas."""

    areas: ClassAreas  # of the whole map
    by_zone: ZoneAreas | None

    def to_json(self, most_zones: int | None = None) -> dict[str, Any]:
        document = {"basis": "mapped", **self.areas.to_json()}
        if self.by_zone is not None:
            document["zone_count"] = len(self.by_zone.zones)
            document["zones"] = list(islice(self.zones(), most_zones))
        return document

    def zones(self) -> Iterator[dict[str, Any]]:
        """Each zone's part of `to_json()`, one at a time."""
        if (found := self.by_zone) is None:
            return
        known = [{"id": item.id, "name": item.name} for item in self.areas.codes.legend]
        classes = [known[position] for position in found.positions[:-2]]
        for zone, (name, top) in enumerate(zip(found.zones.names, found.commonest, strict=True)):
            pixels = found.pixels[zone].tolist()
            hectares = None if found.hectares is None else found.hectares[zone].tolist()
            *amounts, unclassified, nodata = (
                {"pixels": count, "area_ha": hectares and hectares[column]}
                for column, count in enumerate(pixels)
            )
            yield {
                "zone": _plain(name),
                "pixels": sum(pixels[:-1]),
                "area_ha": hectares and sum(hectares[:-1]),
                "commonest": known[top] if top >= 0 else None,
                "classes": [a | b for a, b in zip(classes, amounts, strict=True) if b["pixels"]],
                "unclassified": unclassified,
                "nodata": nodata,
            }


def areas(
    map: PathLike,
    output: PathLike | None = None,
    *,
    zones: PathLike | None = None,
    field: str | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
) -> AreasResult:
    """The pixels and hectares of each class of `map`, and of each class in each of `zones`.

    Each feature is a zone or, with `field`, each value of that column. `output` is a CSV file, an
    Excel workbook or a layer such as a GeoPackage, with a row for each zone, or else
    for each class.
    """
    if field is not None and zones is None:
        raise OptionError("--field names a column of the zones. Give them with --zones FILE.")
    ending = Path(output or "").suffix.lower()
    is_table = ending in (".csv", ".xlsx")
    if output is not None and not is_table and vector_driver(output) != "GPKG" and zones is None:
        raise OptionError(f"With no --zones, {output} would have no polygons. End it in .csv.")
    raster = open_map_file(map, nodata)
    opened = None if zones is None else open_zones(zones, raster.grid, field)
    inputs = [*raster.files, *(opened.layer.files if opened else ())]
    with Staging([output], inputs=inputs, overwrite=overwrite) as staging:
        whole, by_zone = measure(read_class_map(raster, raster.grid), opened)
        if not whole.pixels[:-1].any():
            raise only_nodata(map)
        if by_zone is not None:
            _warn_of_gaps(by_zone, raster.grid)
        if output is not None:
            columns = _zone_columns(whole, by_zone, is_table) if by_zone else _class_columns(whole)
            if ending == ".xlsx":
                write_workbook(staging.path(output), columns, "Areas")
            elif ending == ".csv":
                rows = zip(*(_cells(values) for values in columns.values()), strict=True)
                write_table(staging.path(output), list(columns), rows)
            elif opened:
                write_layer(
                    staging.path(output), columns, opened.layer.geometries, opened.layer.crs
                )
            else:
                write_layer(staging.path(output), columns)
    return AreasResult(whole, by_zone)


def _warn_of_gaps(found: ZoneAreas, grid: Grid) -> None:
    zones, empty = found.zones, found.pixels[:, :-1].sum(axis=1) == 0
    left, top, right, bottom = zones.shapes.boxes
    outside = np.max([-left, -top, right - grid.width, bottom - grid.height], axis=0) > 0.5
    beyond = np.zeros(len(zones), bool)
    beyond[zones.shapes.polygon_features[outside]] = True
    zones.warn(empty, "hold the centre of no mapped pixel, so their areas are 0")
    zones.warn(beyond & ~empty, "reach beyond the map, and are measured only on it")


def _class_columns(whole: ClassAreas) -> dict[str, np.ndarray]:
    shown = np.append(np.ones(len(whole.codes.legend), bool), [whole.pixels[-2] > 0, False])
    columns = {
        "class_id": whole.codes.table.astype(np.int32),
        "class_name": np.array([*whole.codes.legend.names, "unclassified", None], object),
        "pixels": whole.pixels,
    }
    if whole.hectares is not None:
        columns["area_ha"] = whole.hectares.round(_DIGITS)
    return {name: values[shown] for name, values in columns.items()}


def _zone_columns(whole: ClassAreas, found: ZoneAreas, is_table: bool) -> dict[str, np.ndarray]:
    legend, top = whole.codes.legend, found.commonest
    unit = "pixels" if found.hectares is None else "ha"
    added = {
        "commonest_id": np.ma.array(np.array(legend.ids, np.int32)[top], mask=top < 0),
        "commonest_name": np.array([*legend.names, None], object)[top],
        f"mapped_{unit}": found.amounts[:, :-1].sum(axis=1).round(_DIGITS),
    }
    names = [item.name if item.is_named else f"class_{item.id}" for item in legend]
    names += ["unclassified", "nodata"]
    for position, amounts in zip(found.positions, found.amounts.T, strict=True):
        if position < len(legend) or amounts.any():
            added[unused_name(f"{names[position]}_{unit}", added)] = amounts.round(_DIGITS)
    columns = found.zones.with_columns(added)
    if is_table and found.zones.names is found.zones.layer.features.numbers:
        return {unused_name("zone", columns): found.zones.names, **columns}
    return columns


def _cells(values: np.ndarray) -> Iterator[object]:
    is_plain = values.dtype.kind in "iuf" and np.isfinite(values).all()
    for start in range(0, len(values), 1024):
        cells = values[start : start + 1024].tolist()
        yield from cells if is_plain else map(_plain, cells)


def _plain(value: Any) -> Any:
    """A cell of the user's layer, as JSON and CSV can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
