"""Spectra as CSV: a column for each, or a row for each with its name first."""

import re
from pathlib import Path

import numpy as np

from rsclass.bands.names import band_number
from rsclass.legend import name_key, parse_id
from rsclass.methods.base import require
from rsclass.methods.signatures import Signature
from rsclass.model.exchange import common
from rsclass.model.model import Model
from rsclass.tables import Table, is_number, is_total, read_table, write_table

_BAND_HEADING = re.compile(r"(bands?|channels?|wave ?lengths?|wl|wvl|lambda|nm)(?![a-z]).*")
_NAME_HEADINGS = ("name", "class", "endmember", "material", "label", "spectrum")


def read(path: Path) -> Model:
    table = read_table(path)
    require(table.rows, "it has no rows below its header")
    entries, bands = _by_rows(table) if _has_a_row_each(table) else _by_columns(table)
    return common.assemble(entries, bands, "mindist")


def write(model: Model, path: Path, band_names: list[str]) -> None:
    classes = (model.legend[signature.class_index] for signature in model.signatures)
    rows = (
        [c.id, c.name, *s.mean.tolist()] for c, s in zip(classes, model.signatures, strict=True)
    )
    write_table(path, ["id", "name", *band_names], rows)


def _has_a_row_each(table: Table) -> bool:
    heading, cells = name_key(table.header[0]), table.column(0)
    if table.find("id", *_NAME_HEADINGS) is not None:
        return True
    if _BAND_HEADING.fullmatch(heading):
        return False
    return not (any(map(is_number, cells)) or all(map(band_number, cells)))


def _by_rows(table: Table) -> tuple[list[common.Entry], list[str | None]]:
    ids, names = table.find("id"), table.find(*_NAME_HEADINGS)
    names = 0 if names is None and ids != 0 else names
    columns = [
        c for c in range(len(table.header)) if c not in (ids, names) and not table.is_remarks(c)
    ]
    titles = ([row[c] for c in (ids, names) if c is not None and row[c]] for row in table.rows)
    # A row with an id is a class, whatever its name.
    table = table.take([i for i, title in enumerate(titles) if not (title and is_total(title[0]))])
    require(columns, "it has no columns of band values")
    means = np.column_stack([table.numbers(column) for column in columns])
    entries = [
        common.Entry(
            Signature(0, mean),
            "" if names is None else row[names],
            None if ids is None else parse_id(row[ids]),
        )
        for mean, row in zip(means, table.rows, strict=True)
    ]
    return entries, [_band_name(table.header[column]) for column in columns]


def _by_columns(table: Table) -> tuple[list[common.Entry], list[str | None]]:
    headings = enumerate(map(name_key, table.header))
    about_bands = [column for column, text in headings if not text or _BAND_HEADING.fullmatch(text)]
    if not about_bands and all(map(band_number, table.column(0))):
        about_bands = [0]
    entries = [
        common.Entry(Signature(0, table.numbers(column)), heading)
        for column, heading in enumerate(table.header)
        if not (column in about_bands or is_total(heading) or table.is_remarks(column))
    ]
    names = (
        next(filter(None, (_band_name(row[c]) for c in about_bands)), None) for row in table.rows
    )
    return entries, list(names)


def _band_name(text: str) -> str | None:
    """A bare number may be a wavelength or a count; either way it names no band of an image."""
    return None if is_number(text) else text
