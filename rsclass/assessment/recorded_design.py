"""A design recorded in ordinary columns, which every GIS and spreadsheet keeps."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rsclass.assessment.design import Strata
from rsclass.errors import LabelError, listed
from rsclass.labels.columns import Column
from rsclass.legend import name_key
from rsclass.tables import BLANKS, Table

STRATUM, PIXELS, HECTARES, DRAWN = "stratum", "stratum_pixels", "stratum_ha", "stratum_points"
DESIGN, SAMPLE_SIZE, PIXEL_AREA = "sample_design", "sample_points", "pixel_ha"

_SHAPEFILE_LETTERS = 10  # a shapefile cuts the names of columns to this


@dataclass(frozen=True)
class RecordedDesign:
    """The design in the columns of a layer or a table."""

    name: str
    strata: Strata
    members: np.ndarray  # per feature or row; -1 for one that is not part of the sample
    pixel_areas: np.ndarray  # per feature or row
    deleted: int  # points that were drawn, and are no longer there


def design_in_attributes(attributes: Mapping[str, np.ndarray], path: str) -> RecordedDesign | None:
    if STRATUM not in map(name_key, attributes):
        return None
    columns = [Column(name, values).texts for name, values in attributes.items()]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return design_in_table(Table(path, list(attributes), rows, list(range(1, len(rows) + 1))))


def unsized_strata(path: str) -> LabelError:
    return LabelError(
        f"{path} has a column '{STRATUM}', but no '{PIXELS}' or '{HECTARES}' to weight the strata "
        "by, and plain counts of a stratified sample misstate the map's accuracy. Add one, or "
        "give --design."
    )


def design_in_table(table: Table) -> RecordedDesign | None:
    """None unless the table has a stratum and its size on each row."""
    table = replace(table, header=[re.sub(r"[\s.-]+", "_", name) for name in table.header])
    found = {
        name: position
        for name in (STRATUM, PIXELS, HECTARES, DRAWN, DESIGN, SAMPLE_SIZE, PIXEL_AREA)
        if (position := table.find(name, name[:_SHAPEFILE_LETTERS])) is not None
    }
    if STRATUM not in found or not {PIXELS, HECTARES} & set(found):
        return None
    cells = table.column(found[STRATUM])
    names = {name_key(cell): cell for cell in reversed(cells) if cell not in BLANKS}
    if not names:
        raise LabelError(f"The column '{STRATUM}' of {table.path} is empty. Fill it in.")
    number_of = {key: number for number, key in enumerate(sorted(names))}
    members = np.array([number_of.get(name_key(cell), -1) for cell in cells])
    ordered = [names[key] for key in number_of]
    pixels, hectares, drawn, size = (
        _per_stratum(table, found[name], members, ordered) if name in found else None
        for name in (PIXELS, HECTARES, DRAWN, SAMPLE_SIZE)
    )
    present = np.bincount(members[members >= 0])
    deleted = 0 if drawn is None else _deleted(table.path, ordered, present, drawn, size)
    areas = np.ones(len(members))
    if PIXEL_AREA in found:
        areas = table.numbers(found[PIXEL_AREA], blanks=True)
        if not (areas[members >= 0] > 0).all():
            raise LabelError(f"The column '{PIXEL_AREA}' of {table.path} was changed. Restore it.")
    stated = table.column(found[DESIGN]) if DESIGN in found else []
    name = "stratified" if ordered[1:] or "stratified" in stated else "random"
    return RecordedDesign(name, Strata(ordered, pixels, hectares), members, areas, deleted)


def _per_stratum(table: Table, column: int, members: np.ndarray, names: list[str]) -> np.ndarray:
    values = table.numbers(column, blanks=True)
    result = np.empty(len(names))
    for number, name in enumerate(names):
        given = np.unique(values[(members == number) & ~np.isnan(values)])
        if len(given) != 1 or given[0] <= 0:
            remedy = (
                "If two samples were joined, assess each alone" if given[1:].size else "Fill it in"
            )
            raise LabelError(
                f"In {table.path}, the stratum {name} needs one positive value in the column "
                f"'{table.header[column]}', but has {listed(given, 5) or 'none'}. {remedy}."
            )
        result[number] = given[0]
    return result


def _deleted(
    path: str, names: list[str], present: np.ndarray, drawn: np.ndarray, size: np.ndarray | None
) -> int:
    if (extra := np.flatnonzero(present > drawn)).size:
        i = extra[0]
        raise LabelError(
            f"{path} has {present[i]} points in the stratum {names[i]}, where {drawn[i]:.0f} were "
            "drawn. Delete the copies: only the points drawn are a probability sample."
        )
    if size is not None and drawn.sum() < size[0]:
        raise LabelError(
            f"{path} has lost every point of a stratum, so nothing can be estimated for the whole "
            "map. Restore them, or pass --design none for plain counts."
        )
    return int((drawn - present).sum())
