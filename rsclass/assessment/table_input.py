"""An assessment's input from an error matrix, or from a table with a row for each sample."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.assessment.crosstab import UNCLASSIFIED, CrossTab
from rsclass.assessment.design import Design, Strata
from rsclass.assessment.inputs import AssessmentInput
from rsclass.assessment.options import AssessmentOptions
from rsclass.assessment.recorded_design import STRATUM, design_in_table, unsized_strata
from rsclass.errors import LabelError, OptionError, listed, suggest
from rsclass.labels.columns import REFERENCE, Column
from rsclass.legend import Legend, name_key, parse_id
from rsclass.staging import PathLike
from rsclass.tables import BLANKS, Table, is_total, read_rows, read_table

log = logging.getLogger(__name__)

_MAP_COLUMNS = (
    "map",
    "map_class",
    "map_code",
    "classification",
    "mapped",
    "classified",
    "predicted",
    "prediction",
)
_REFERENCE_COLUMNS = (
    REFERENCE,
    "reference_class",
    "ref",
    "ref_class",
    "ref_code",
    "grndtruth",
    "truth",
    "observed",
    "actual",
)
_ACCURACY = re.compile(r"(user|producer).*|[up]a")


def table_input(path: PathLike, field: str | None, options: AssessmentOptions) -> AssessmentInput:
    """`field` is the column of the reference, in a table with a row per sample."""
    design, areas, pixel_size = options.design, options.areas, options.pixel_size
    table = _otb_matrix(path) or read_table(path)
    table.require_rows()
    reference = table.position(field) if field else table.find(*_REFERENCE_COLUMNS)
    if reference is not None and (mapped := table.find(*_MAP_COLUMNS)) is not None:
        inputs, rows = _from_pairs(table, mapped, reference)
    else:
        inputs, rows = _from_matrix(table), None
    if not inputs.crosstab.samples:
        raise LabelError(f"{table.path} holds no sample with a class on both sides. Fill it in.")
    if design == "none":
        return inputs

    crosstab, recorded = inputs.crosstab, None if rows is None else design_in_table(table)
    pixel_areas: np.ndarray | float = 1.0
    if recorded is not None:
        if areas is not None or design not in (None, recorded.name):
            raise OptionError(f"{table.path} records its design. Leave --areas and --design out.")
        design, strata, members = recorded.name, recorded.strata, recorded.members[rows]
        if rows is not None and (members < 0).any():
            line = table.lines[rows[members < 0][0]]
            raise LabelError(f"{table.path}, line {line}: the stratum is empty. Fill it in.")
        pixel_areas = recorded.pixel_areas[rows]
        inputs.left_out["deleted"] = recorded.deleted
    elif areas is not None:
        if rows is not None and table.find(STRATUM) is not None:
            names = np.array(table.column(STRATUM), object)[rows]
        else:
            inputs = replace(inputs, crosstab=(crosstab := crosstab.take(crosstab.on_map)))
            names = np.array([*crosstab.legend.names, UNCLASSIFIED], object)[crosstab.mapped]
        strata, members = _read_strata(read_table(areas), names.tolist(), table.path)
        inputs.files.append(str(areas))
    elif design or pixel_size:
        raise OptionError(
            f"{path} does not say how large the map's classes are. Give that with --areas FILE."
        )
    else:
        if rows is not None and table.find(STRATUM) is not None:
            raise unsized_strata(table.path)
        return inputs

    if pixel_size and strata.pixels is not None:
        strata = replace(strata, hectares=strata.pixels * pixel_size**2 / 1e4)
    plan = Design.of(design or "stratified", crosstab, strata, members, table.path, pixel_areas)
    hectares = None
    if plan.estimator == "olofsson" and strata.hectares is not None:
        hectares = crosstab.matrix(plan.weights).sum(axis=1)[:-1] * strata.hectares.sum()
    return replace(inputs, design=plan, mapped_hectares=hectares)


def _otb_matrix(path: PathLike) -> Table | None:
    """OTB lists the classes in two comment lines, above bare counts."""
    opening, _ = read_rows(path, opening_only=True)
    if not any(cells[0].startswith("#Reference labels") for _, cells in opening):
        return None
    records = list(dropwhile(lambda r: not r[1][0].startswith("#Reference"), read_rows(path)[0]))
    down, *rows = ([cells[0].rpartition(":")[2].strip(), *cells[1:]] for _, cells in records)
    if len(rows) != len(down) + 1 or len(set(map(len, rows))) > 1:
        raise LabelError(f"The counts in {path} do not fit its two lines of labels. Make it again.")
    body = [[name, *row] for name, row in zip(down, rows[1:], strict=True)]
    return Table(str(path), ["reference\\map", *rows[0]], body, [line for line, _ in records[2:]])


def _from_pairs(table: Table, mapped: int, reference: int) -> tuple[AssessmentInput, np.ndarray]:
    """Also returns the rows of the table that have a reference."""
    truth = np.array(table.column(reference), object)
    rows = np.flatnonzero([cell not in BLANKS for cell in truth])
    counts = np.ones(len(truth), np.int64)
    if (column := table.find("count")) is not None:
        counts = _counts(table, column)
        rows = rows[counts[rows] > 0]
    cells = np.array(table.column(mapped), object)[rows]
    crosstab = _crosstab(
        table.path, cells.tolist(), truth[rows].tolist(), counts[rows], ordered=False
    )
    left_out = {
        "unlabelled": int(counts.sum() - crosstab.counts.sum()),
        "nodata": int(crosstab.counts.sum() - crosstab.samples),
    }
    return AssessmentInput(
        table.path, None, "rows", crosstab, [table.path], left_out=left_out
    ), rows


def _from_matrix(table: Table) -> AssessmentInput:
    both = set(map(name_key, table.column(0))) & set(map(name_key, table.header))

    def is_class(name: str) -> bool:
        key = name_key(name)
        return not (is_total(name) or (_ACCURACY.fullmatch(key) and key not in both))

    columns = [i for i in range(1, len(table.header)) if not table.is_remarks(i)]
    kept = [
        i
        for i, row in enumerate(table.rows)
        # A footnote has no counts.
        if is_class(row[0]) and (any(row[c] for c in columns) or name_key(row[0]) in both)
    ]
    table = table.take(kept)
    columns = [
        i for i in columns if is_class(name := table.header[i]) and (name or any(table.column(i)))
    ]
    down, across = table.column(0), [table.header[i] for i in columns]
    _require_same_classes(table, down, across)
    counts = np.column_stack([_counts(table, column) for column in columns])
    if re.match("ref|truth|observed|actual", name_key(table.header[0])):
        down, across, counts = across, down, counts.T
        log.info(f"The rows of {table.path} are the reference, as its first cell says.")
    elif not re.match("map|classified|predict", name_key(table.header[0])):
        log.warning(
            f"The rows of {table.path} are taken to be the map, and its columns the reference. "
            "Write map\\reference or reference\\map in its first cell to say which."
        )
    mapped = [name for name in down for _ in across]
    crosstab = _crosstab(table.path, mapped, across * len(down), counts.ravel(), ordered=True)
    return AssessmentInput(
        table.path, None, "rows", crosstab.take(crosstab.counts > 0), [table.path]
    )


def _require_same_classes(table: Table, down: list[str], across: list[str]) -> None:
    """One side may have more classes. If both have, a name is misspelt."""
    rows, columns = set(map(_key, down)), set(map(_key, across))
    if not rows & columns:
        raise LabelError(
            f"{table.path} is not an error matrix: its columns are {listed(table.header)}. Name "
            "the classes down its first column and along its header or, if it has a row for each "
            "sample, name two columns 'map' and 'reference'."
        )
    for names in (down, across):
        _refuse_repeated(table, names)
    shared = (rows & columns) | {UNCLASSIFIED}
    unmatched = [[name for name in side if _key(name) not in shared] for side in (down, across)]
    if all(unmatched):
        raise LabelError(
            f"In {table.path}, the rows {listed(unmatched[0])} have no column, and the columns "
            f"{listed(unmatched[1])} have no row. Give each class both, under one spelling."
        )


def _refuse_repeated(table: Table, names: list[str]) -> None:
    times = Counter(map(_key, names))
    if repeated := [name for name in names if times[_key(name)] > 1]:
        raise LabelError(f"{table.path} lists '{repeated[0]}' twice. List each class once.")


def _counts(table: Table, column: int) -> np.ndarray:
    """An empty cell is 0."""
    values = table.numbers(column, blanks=True)
    values[[not cell for cell in table.column(column)]] = 0
    if (odd := np.flatnonzero((values % 1 != 0) | (values < 0) | (values > 1e14))).size:
        raise LabelError(
            f"{table.path}, line {table.lines[odd[0]]}: '{table.rows[odd[0]][column]}' is not a "
            "count. Give numbers of samples, not shares or areas."
        )
    return values.astype(np.int64)


def _key(cell: str) -> int | str:
    return name_key(cell) if (class_id := parse_id(cell)) is None else class_id


def _crosstab(
    path: str, mapped: list[str], reference: list[str], counts: np.ndarray, *, ordered: bool
) -> CrossTab:
    """Classes that are text get ids from 1: as they come if `ordered`, else sorted."""
    cells = [
        cell
        for cell in dict.fromkeys(reference + mapped)
        if cell not in BLANKS and (name_key(cell) != UNCLASSIFIED or cell in reference)
    ]
    column = Column("class", np.array(cells, object))
    key_of = dict(zip(cells, column.keys, strict=True))
    spellings = {key: cell for cell, key in reversed(key_of.items())}
    limits.require_within(
        len(spellings), limits.CLASSES, f"classes in {path}", "Check its columns."
    )
    keys: list[Any] = list(dict.fromkeys(column.keys))
    if column.kind == "ids":
        keys.sort()
        legend = Legend.build((key, None, None) for key in keys)
    else:
        keys = keys if ordered else sorted(keys)
        entries = ((n, spellings[key], None) for n, key in enumerate(keys, 1))
        legend = Legend.build(entries, ids_given=False)
    known = {key: position for position, key in enumerate(keys)}
    position_of = {
        c: known.get(key_of.get(c, name_key(c)), len(keys)) for c in {*mapped, *reference}
    }
    position_of |= dict.fromkeys(BLANKS, len(keys) + 1)
    ours, theirs = (np.array([position_of[c] for c in side], int) for side in (mapped, reference))
    if (theirs >= len(keys)).any():
        raise LabelError(f"A column of {path} has no name. Name its class.")
    if len(ours) and not np.intersect1d(ours, theirs).size:
        raise LabelError(
            f"In {path}, the map has {listed(dict.fromkeys(mapped), 5) or 'nothing'} and the "
            f"reference has {listed(dict.fromkeys(reference), 5)}. Write the classes the same way "
            "in both."
        )
    return CrossTab(legend, ours, theirs, counts)


def _read_strata(table: Table, wanted: Sequence[str], source: str) -> tuple[Strata, np.ndarray]:
    """The strata in a table of sizes, and the position among them of each of `wanted`."""
    columns = table.find("pixels", "stratum_pixels"), table.find("hectares", "area_ha", "ha")
    if columns == (None, None):
        raise LabelError(
            f"{table.path} needs a column 'pixels' or 'hectares' beside that of the classes. "
            f"Its columns are: {listed(table.header)}."
        )
    names = table.column(table.find("class", STRATUM, "map") or 0)
    sizes = [None if column is None else table.numbers(column) for column in columns]
    strata = Strata(names, *sizes)
    _refuse_repeated(table, names)
    if (negative := np.flatnonzero(strata.sizes < 0)).size:
        line = table.lines[negative[0]]
        raise LabelError(f"{table.path}, line {line}: the size is below 0. Correct it.")
    totals = np.array([is_total(name) for name in names], bool)
    strata = strata.take((strata.sizes > 0) & ~totals)
    known = {_key(name): position for position, name in enumerate(strata.names)}
    for name in dict.fromkeys(wanted):
        if _key(name) not in known:
            hint = suggest(name, strata.names)
            raise LabelError(f"{table.path} gives no size for '{name}' of {source}. {hint}")
    return strata, np.array([known[_key(name)] for name in wanted])
