"""Gather the JSON and CSV outputs of several assessments into one table."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rsclass import limits
from rsclass.assessment.comparison import distinct_names
from rsclass.assessment.summary import HEADER, summary_rows
from rsclass.errors import LabelError
from rsclass.legend import name_key, parse_id
from rsclass.staging import PathLike
from rsclass.tables import Table, is_table, read_table, write_table

_OF_MAP = ("samples", "overall_accuracy", "kappa")
_OF_CLASS = ("users_accuracy", "producers_accuracy", "area_ha")


def is_summary(path: PathLike) -> bool:
    if is_table(path):
        return set(map(name_key, read_table(path, opening_only=True).header)) >= set(HEADER)
    return Path(path).suffix.lower() == ".json"


def read_summaries(paths: Sequence[PathLike]) -> list[dict[str, Any]]:
    """An entry for each map in the files, with the figures that `write_gathered` shows."""
    found = [
        (path, entry)
        for path in paths
        for entry in _entries(read_table(path) if is_table(path) else _json_as_table(path))
    ]
    names = [entry["name"] for _, entry in found]
    return [
        {**entry, "name": f"{entry['name']} in {path}"} if names.count(entry["name"]) > 1 else entry
        for path, entry in found
    ]


def write_gathered(path: PathLike, entries: Sequence[Mapping[str, Any]]) -> None:
    """A row for each map, and a column for each figure that any of them has."""
    rows = []
    for entry in entries:
        row = {"name": entry["name"], **_cells(entry, _OF_MAP, "")}
        for name, item in zip(distinct_names(entry["classes"]), entry["classes"], strict=True):
            row |= _cells(item, _OF_CLASS, f"{name}: ")
        rows.append(row)
    header = list(dict.fromkeys(column for row in rows for column in row))
    write_table(path, header, ([row.get(column) for column in header] for row in rows))


def _cells(source: Mapping[str, Any], keys: Sequence[str], prefix: str) -> dict[str, object]:
    cells = {}
    for key in keys:
        if source.get(key) is not None:
            cells[prefix + key] = source[key]
        if key in ("overall_accuracy", "area_ha") and (ends := source.get(f"{key}_interval")):
            cells[f"{prefix}{key}_low95"], cells[f"{prefix}{key}_high95"] = ends
    return cells


def _json_as_table(path: PathLike) -> Table:
    try:
        size = Path(path).stat().st_size
        limits.require_within(size, limits.TABLE_BYTES, f"bytes in {path}", "Check the name.")
        document = json.loads(Path(path).read_bytes())
        rows = [["" if c is None else str(c) for c in row] for row in summary_rows(document)]
    except OSError as error:
        raise LabelError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise LabelError(
            f"{path} is not what rsclass accuracy --json prints. Make it again."
        ) from error
    return Table(str(path), list(HEADER), rows, [1] * len(rows))


def _entries(table: Table) -> list[dict[str, Any]]:
    kept = [i for i, name in enumerate(table.column("measure")) if name in _OF_MAP + _OF_CLASS]
    columns = [table.take(kept).numbers(name, blanks=True).tolist() for name in HEADER[-3:]]
    numbers = dict(zip(kept, zip(*columns, strict=True), strict=True))
    entries: dict[str, dict[str, Any]] = {}
    cells = zip(*map(table.column, ("map", "measure", "class_id", "class", "value")), strict=True)
    for i, (name, measure, class_id, class_name, text) in enumerate(cells):
        entry = entries.setdefault(name, {"name": name, "classes": {}, "cautions": []})
        if measure == "caution":
            entry["cautions"].append(text)
        elif i in numbers:
            value, low, high = numbers[i]
            if measure in _OF_CLASS:
                entry = entry["classes"].setdefault(
                    class_id, {"id": parse_id(class_id), "name": class_name}
                )
            if measure in entry:
                raise LabelError(f"{table.path} assesses {name} twice. Give the files one by one.")
            entry[measure] = None if math.isnan(value) else value
            entry[f"{measure}_interval"] = None if math.isnan(low + high) else [low, high]
    for entry in entries.values() or [{}]:
        if missing := [key for key in ("overall_accuracy", "samples") if entry.get(key) is None]:
            raise LabelError(f"{table.path} lacks {missing[0]}. Make it again, with accuracy.")
        entry |= {"samples": int(entry["samples"]), "classes": list(entry["classes"].values())}
    return list(entries.values())
