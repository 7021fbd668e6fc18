"""Samples as a CSV table: a row per pixel, with its class and its value in each band."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsclass import limits
from rsclass.bands.names import numbered_bands
from rsclass.errors import LabelError, OptionError, listed, suggest
from rsclass.labels.classes import NO_CLASS, Classes, read_classes
from rsclass.labels.columns import (
    COLOUR_NAMES,
    Column,
    choose_column,
    is_bookkeeping,
    sounds_like_class,
    sounds_like_id,
)
from rsclass.labels.options import LabelOptions
from rsclass.labels.reservoir import PrioritySampler
from rsclass.labels.training import report_empty
from rsclass.labels.values import ALWAYS_FILL
from rsclass.legend import name_key
from rsclass.samples import Samples, rows_by_class
from rsclass.staging import PathLike
from rsclass.tables import BLANKS, Table, is_number, is_table, is_total, read_table, write_table

log = logging.getLogger(__name__)

_OWN_COLUMNS = ("class", "class_name", "colour", "group", "group_name", "scene", "x", "y")
_NEVER_BANDS = (*_OWN_COLUMNS, *COLOUR_NAMES, "field", "plot", "polygon")


def is_sample_table(path: PathLike) -> bool:
    """Whether a file is a table of band values, and not just of labelled places."""
    if not is_table(path):
        return False
    from rsclass.vectors.delimited import geometry_columns

    table = read_table(path, opening_only=True)
    return _is_ours(table) or not geometry_columns(table) or len(_band_columns(table, ())) > 1


def read_sample_table(
    path: PathLike,
    options: LabelOptions | None = None,
    bands: Sequence[str] = (),
    *,
    cap: int | None,
    seed: int,
) -> tuple[Samples, list[str]]:
    """The samples in the table's order, and the names of their bands.

    `bands` are column names, or numbers and ranges that count the band columns from 1.
    """
    table = read_table(path)
    if table.rows and [row for row in table.rows if is_total(row[0])] == table.rows[-1:]:
        log.info(f"Left out the last row of {table.path}, which holds totals.")
        table = table.take(range(len(table.rows) - 1))
    table.require_rows()
    classes = _read_classes(table, options or LabelOptions())
    columns = _choose_bands(table, _band_columns(table, classes.columns), bands)
    if not _is_ours(table) and classes.columns[0] in (table.header[p] for p in columns):
        raise OptionError(
            f"'{classes.columns[0]}' holds the class, so it cannot be a band. Leave it out of -b."
        )
    values = np.column_stack([table.numbers(column, blanks=True) for column in columns])
    complete = (np.abs(values) < limits.MAGNITUDE).all(axis=1)
    if not complete.all():
        lines = np.array(table.lines)[~complete]
        log.warning(f"Skipped rows of {table.path} that lack a band's value: line {listed(lines)}.")
    if not _is_ours(table) and len(filled := np.flatnonzero(complete)[_is_fill(values[complete])]):
        complete[filled] = False
        lines = np.array(table.lines)[filled]
        log.warning(f"Skipped rows of {table.path} that hold fill: line {listed(lines)}.")
    usable = np.flatnonzero(complete & (classes.positions != NO_CLASS))
    if not len(usable):
        raise LabelError(
            f"No row of {table.path} has both a class and a value in every band. "
            "Choose the bands that are filled in, with -b."
        )

    present, positions = np.unique(classes.positions[usable], return_inverse=True)
    groups, group_names = _groups(table)
    coordinates = _coordinates(table)
    scenes = _whole_numbers(table, "scene") if _is_ours(table) else np.zeros_like(groups)
    samples = Samples(
        classes.legend.take(present),
        values[usable],
        positions,
        groups[usable],
        group_names,
        None if coordinates is None else coordinates[usable],
        scenes[usable],
        np.ones(len(present)),
        report_empty(classes.legend, present.tolist()),
        hashlib.sha256(values[usable].tobytes() + positions.tobytes()).hexdigest(),
    )
    sampler = PrioritySampler(cap, seed)
    kept = np.concatenate([rows[sampler.select(rows)] for _, rows in rows_by_class(positions)])
    return samples.thinned(np.sort(kept)), [table.header[column] for column in columns]


def write_sample_table(path: PathLike, samples: Samples, band_names: Sequence[str]) -> None:
    """Write what `read_sample_table` reads back exactly."""
    coordinates = samples.coordinates
    if coordinates is None:
        coordinates = np.full((len(samples), 2), None)
    described = [(c.id, c.name if c.is_named else "", c.colour) for c in samples.legend]
    rows = (
        [
            *described[position],
            group,
            samples.group_names.get(group),
            scene,
            *xy.tolist(),
            *row.tolist(),
        ]
        for position, group, scene, xy, row in zip(
            samples.classes.tolist(),
            samples.groups.tolist(),
            samples.scenes.tolist(),
            coordinates,
            samples.values,
            strict=True,
        )
    )
    write_table(path, [*_OWN_COLUMNS, *band_names], rows)


def _is_fill(values: np.ndarray) -> np.ndarray:
    """Rows with a stand-in for no data. Real black and saturation are reached by degrees."""
    filled = np.zeros(len(values), bool)
    for band in values.T:
        marked = np.isin(band, (*ALWAYS_FILL, 32767, 65535))
        if marked.any() and not marked.all():
            low, high = band[~marked].min(), band[~marked].max()
            filled |= marked & (np.maximum(low - band, band - high) > (high - low) / 2)
    black = ~values.any(axis=1)
    if values.shape[1] > 2 and black.any() and not (black | filled).all():
        brightness = np.abs(values[~black & ~filled]).max(axis=1)
        filled |= black & (brightness.min() > brightness.max() / 50)
    return filled


def _is_ours(table: Table) -> bool:
    return tuple(map(name_key, table.header[: len(_OWN_COLUMNS)])) == _OWN_COLUMNS


def _holds_numbers(table: Table, position: int) -> bool:
    """Whether a column is meant as numbers. A slip in one cell must not make it text."""
    cells = [row[position] for row in table.rows[:200] if row[position] not in BLANKS]
    return 2 * sum(bool(re.match(r"\W{0,2}\d", c)) and not _is_date(c) for c in cells) >= len(cells)


def _is_date(cell: str) -> bool:
    return not is_number(cell) and bool(re.match(r"\d{1,4}([-/.])\d\d?\1\d{1,4}", cell))


def _read_classes(table: Table, options: LabelOptions) -> Classes:
    if _is_ours(table) and name_key(options.field or "class") == "class":
        able, options = [0, 1, 2], replace(options, field="class", name_field="class_name")
    else:
        able = _class_columns(table, options)
    columns = [Column(table.header[p], np.array(table.column(p), object)) for p in able]
    if not options.field and (named := [c for c in columns if sounds_like_class(c.name)]):
        options = replace(options, field=choose_column(named, table.path).name)
    classes = read_classes(columns, options, table.path)
    if not sounds_like_class(heading := classes.columns[0]) and heading in classes.legend.names:
        raise LabelError(
            f"{table.path} starts with a sample of '{heading}' where the columns' names should "
            "be. Put a row above it that names every column."
        )
    return classes


def _class_columns(table: Table, options: LabelOptions) -> list[int]:
    # Whole numbers are what bands hold too, so only its name can make such a column the class.
    asked = [table.position(name) for name in (options.field, options.name_field) if name]
    named = [p for p, heading in enumerate(table.header) if sounds_like_class(heading)]
    able = [
        position
        for position, heading in enumerate(table.header)
        if position in asked + named
        or sounds_like_id(heading)
        or name_key(heading) in ("name", *COLOUR_NAMES)
        or not (named or _holds_numbers(table, position))
    ]
    if not able:
        raise LabelError(
            f"No column of {table.path} is named as the class. Its columns are: "
            f"{listed(table.header, 50)}. Choose one with --field."
        )
    return able


def _band_columns(table: Table, class_columns: Sequence[str]) -> list[int]:
    if _is_ours(table):
        return [p for p in range(len(_OWN_COLUMNS), len(table.header)) if not table.is_remarks(p)]
    return [
        position
        for position, heading in enumerate(table.header)
        if heading not in class_columns
        and not (is_bookkeeping(heading) or sounds_like_class(heading) or sounds_like_id(heading))
        and name_key(heading) not in _NEVER_BANDS
        and _holds_numbers(table, position)
        and any(row[position] for row in table.rows)
    ]


def _choose_bands(table: Table, offered: list[int], wanted: Sequence[str]) -> list[int]:
    chosen = [p for word in wanted for p in _bands_meant(table, offered, str(word))] or offered
    if not chosen:
        raise LabelError(
            f"{table.path} has no columns of band values: it has {listed(table.header)}. "
            "If it holds labelled places, give the image too, and this file as its labels."
        )
    if len(set(chosen)) < len(chosen):
        raise OptionError(f"A band is chosen twice in -b {listed(wanted)}. Give each once.")
    limits.require_within(len(chosen), limits.BANDS, f"bands in {table.path}", "Choose with -b.")
    if not wanted and not _is_ours(table):
        names = listed(table.header[position] for position in chosen)
        log.info(f"The bands of {table.path} are its columns {names}. Choose others with -b.")
    return chosen


def _bands_meant(table: Table, offered: list[int], word: str) -> list[int]:
    if span := numbered_bands(word, len(offered)):
        return [offered[position] for position in span]
    if (position := table.find(word)) is None:
        hint = suggest(word, [table.header[position] for position in offered])
        raise OptionError(f"{table.path} has {len(offered)} bands, and none is '{word}'. {hint}")
    return [position]


def _coordinates(table: Table) -> np.ndarray | None:
    if _is_ours(table):
        columns = [_OWN_COLUMNS.index("x"), _OWN_COLUMNS.index("y")]
    else:
        columns = list(table.coordinate_columns() or ())
    if not columns or not all(_holds_numbers(table, column) for column in columns):
        return None
    coordinates = np.column_stack([table.numbers(column, blanks=True) for column in columns])
    return coordinates if np.isfinite(coordinates).all() else None


def _whole_numbers(table: Table, column: str) -> np.ndarray:
    numbers = table.numbers(_OWN_COLUMNS.index(column))
    if len(odd := np.flatnonzero((numbers % 1 != 0) | (numbers < 0) | (numbers > 2**53))):
        raise LabelError(
            f"{table.path}, line {table.lines[odd[0]]}: the {column} is not a whole number from 0. "
            "Correct it."
        )
    return numbers.astype(np.int64)


def _groups(table: Table) -> tuple[np.ndarray, dict[int, str]]:
    """Rows with one value in a column named `group` are one group; any other row is its own."""
    if _is_ours(table):
        groups = _whole_numbers(table, "group")
        named = zip(groups.tolist(), table.column(_OWN_COLUMNS.index("group_name")), strict=True)
        return groups, {group: name or f"group {group} of {table.path}" for group, name in named}
    column = table.find("group")
    cells = [""] * len(table.rows) if column is None else table.column(column)
    numbers: dict[str, int] = {}
    names = (
        f"line {line}" if cell in BLANKS else f"group {cell}"
        for cell, line in zip(cells, table.lines, strict=True)
    )
    groups = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    return groups, {number: f"{name} of {table.path}" for name, number in numbers.items()}
