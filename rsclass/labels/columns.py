"""Attribute columns seen as possible classes, and the choice among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from unicodedata import normalize

import numpy as np

from rsclass.errors import LabelError, listed, suggest
from rsclass.legend import name_key, parse_id
from rsclass.tables import BLANKS, is_coordinate, is_number

REFERENCE = "reference"  # the column to fill in, in the samples that `rsclass sample` draws
NOTES = "notes"
FORM_COLUMNS = (REFERENCE, NOTES, "mapped")  # of those, and of what `rsclass suggest` writes
COLOUR_NAMES = ("colour", "color", "class_clrs", "class_color", "class_colour")

# Columns that other programs add, which are neither the class nor a band.
_BOOKKEEPING = re.compile(
    r"|(ogc_|orig_|origin)?fid(_\d+)?|object_?id(_\d+)?|[go]id|uu?id|index|unnamed: \d+|row|col|z"
    r"|(shape_+)?(area|leng|length|perimeter)(_\w+)?|count|geom(etry)?|wkt"
    r"|from|to|(start|end)[ _]?date|date"
    r"|system:\w+|\.geo|random(_\d+)?"  # Earth Engine
    r"|location_srs|operator|actively_saved\w*|plot_file|(plot|sample)_?id|email|flagged\w*"
    r"|collection_time|analysis_duration|imagery_\w+|sample_geom|pl_\w+"  # Collect Earth
    r"|scp_uid|roi_id"
)
# Measurements sampled at the features.
_MEASURED = re.compile(
    r"(sr_)?b(and)?[ _]?\d+.*|value_\d+|red|green|blue|nir|swir\d*|elevation|slope|aspect"
)
# Where a program writes several codes, this is the one that it classifies by: SCP's, and ArcGIS's.
_CLASS_HEADINGS = ("mc_id", "macroclass_id", "classvalue")
_CLASS_WORDS = re.compile(r"class|label|cover|categor|land_?use|lulc|grid_?code|^(cls|mc_id)$")
_ID_WORDS = re.compile(r"(^|[ _])id$|^value$|code$")
_MOST_UNREPEATED = 30  # more features than this are not each a class of their own

Key = int | str


@dataclass(frozen=True)
class Column:
    name: str
    values: np.ndarray

    @cached_property
    def texts(self) -> list[str]:
        """Each value as it was written; empty for a null."""
        return [_as_text(value) for value in self.values.tolist()]

    @cached_property
    def _spellings(self) -> list[str]:
        return [text for text in dict.fromkeys(self.texts) if text not in BLANKS]

    @cached_property
    def kind(self) -> Literal["ids", "text", "fractions", "empty"]:
        if not self._spellings:
            return "empty"
        ids = list(map(parse_id, self._spellings))
        if None not in ids:
            # Codes that differ only in leading zeros, as 1 and 01 do, are not numbers.
            digits = {re.split(r"[.,]", text)[0].lstrip("+") for text in self._spellings}
            return "ids" if len(digits) == len(set(ids)) else "text"
        return "fractions" if all(map(is_number, self._spellings)) else "text"

    @cached_property
    def keys(self) -> list[Key | None]:
        """Each value as an id or a folded name, or None."""
        known = {
            text: (parse_id if self.kind == "ids" else name_key)(text) for text in self._spellings
        }
        return [known.get(text) for text in self.texts]

    @cached_property
    def distinct(self) -> set[Key]:
        return {key for key in self.keys if key is not None}

    @property
    def never_repeats(self) -> bool:
        return len(self.distinct) == len(self.keys) - self.keys.count(None)

    def __str__(self) -> str:
        examples = ", ".join(repr(text[:20])[1:-1] for text in self._spellings[:3])
        more = ", ..." if len(self._spellings) > 3 else ""
        return f"{self.name} ({examples or 'empty'}{more})"


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name_key(name))) or is_coordinate(name)


def sounds_like_class(name: str) -> bool:
    return bool(_CLASS_WORDS.search(name_key(name))) or name_key(name) == REFERENCE


def sounds_like_id(name: str) -> bool:
    return bool(_ID_WORDS.search(name_key(name)))


def find_column(columns: Sequence[Column], *names: str) -> Column | None:
    exact = (column for column in columns if column.name in names)
    keys = [name_key(name) for name in names]
    folded = (column for column in columns if name_key(column.name) in keys)
    return next(exact, None) or next(folded, None)


def require_column(columns: Sequence[Column], name: str, source: str) -> Column:
    if column := find_column(columns, name):
        return column
    hint = suggest(name, [column.name for column in columns])
    raise LabelError(f"{source} has no column '{name}'. {hint}")


def choose_column(
    columns: Sequence[Column], source: str, remedy: str = "", styled_by: str | None = None
) -> Column:
    """The one column that can be the class. Ids and names that agree are one choice."""
    able = [column for column in columns if _can_be_class(column)]
    if reference := find_column(columns, REFERENCE):
        # One that shares no value with the classes beside it may cite their sources.
        others = [
            c
            for c in able
            if sounds_like_class(c.name) and c is not reference and not _is_mapped(c)
        ]
        if (
            not reference.distinct
            or not others
            or any(reference.distinct & c.distinct for c in others)
        ):
            return reference
        if any(c.kind == "text" for c in others):
            able = [column for column in able if column is not reference]
    if known := find_column(able, *_CLASS_HEADINGS):
        return known
    varied = [c for c in able if len(c.distinct) > 1 or sounds_like_class(c.name)]
    # With a feature for each class, no value repeats.
    unique = [
        c for c in columns if c.kind == "ids" and len(c.distinct) > 1 and _may_number_classes(c)
    ]
    able = varied or unique or able
    if len(able) == 1:
        return able[0]
    if len(able) == 2:
        fuller = min(able, key=lambda column: (column.keys.count(None), column.kind != "ids"))
        if partner_of(fuller, able):
            return fuller
    if styled_by and (styled := find_column(able, styled_by)):
        return styled
    if not columns:
        raise LabelError(f"No column of {source} could hold the class. Add one{remedy}.")
    problem = f"No column of {source} could hold the class. Its columns are: {listed(columns, 30)}."
    if able:
        problem = f"Several columns of {source} could hold the class: {listed(able, 30)}."
    clash = f" {disagreement(*able)}".rstrip() if len(able) == 2 else ""
    raise LabelError(f"{problem}{clash} Choose one with --field{remedy}.")


def partner_of(column: Column, columns: Sequence[Column]) -> Column | None:
    """The names that go with a column of ids, or the ids that go with a column of names."""
    if name_key(column.name) == REFERENCE:
        return None  # the map's class, beside it, agrees only by being right
    wanted = "text" if column.kind == "ids" else "ids"
    # Any two columns agree when there is just one class, or just one feature to a class.
    by_chance = column.never_repeats or len(column.distinct) == 1
    partners = [
        other
        for other in columns
        if not _is_ancillary(other)
        and other.kind == wanted
        and (_sounds_like_partner(other) or (not by_chance and _fills(other, column)))
        and _agree(column, other)
    ]
    return min(partners, key=lambda other: _partner_rank(other, column), default=None)


def disagreement(first: Column, second: Column) -> str:
    """A sentence on where ids and names fail to pair, if they look as though they should."""
    ids, names = sorted((first, second), key=lambda column: column.kind)
    meant = _sounds_like_partner(ids) and _sounds_like_partner(names)
    if (ids.kind, names.kind) != ("ids", "text") or not meant:
        return ""
    if abs(len(ids.distinct) - len(names.distinct)) > 1:
        return ""
    seen: dict[Key | None, Key | None] = {}
    ids_seen: dict[Key | None, Key | None] = {}
    for class_id, name in zip(ids.keys, names.keys, strict=True):
        if None in (class_id, name):
            continue
        opening = f"'{ids.name}' and '{names.name}' disagree:"
        if seen.setdefault(class_id, name) != name:
            return f"{opening} {class_id} is both {seen[class_id]!r} and {name!r}."
        if ids_seen.setdefault(name, class_id) != class_id and not ids.never_repeats:
            return f"{opening} {name!r} is both {ids_seen[name]} and {class_id}."
    return ""


def _fills(other: Column, column: Column) -> bool:
    """Whether `other` has a value wherever `column` has, as a column of remarks does not."""
    return all(a is None or b is not None for a, b in zip(column.keys, other.keys, strict=True))


def _sounds_like_partner(column: Column) -> bool:
    if column.kind == "ids":
        return sounds_like_class(column.name) or sounds_like_id(column.name)
    return sounds_like_class(column.name) or bool(
        re.search("name|type|_info$", name_key(column.name))
    )


def _partner_rank(other: Column, column: Column) -> tuple[bool, bool, bool]:
    alike = name_key(other.name)[:2] == name_key(column.name)[:2]  # MC_ID and MC_name
    return not sounds_like_class(other.name), not _sounds_like_partner(other), not alike


def _is_mapped(column: Column) -> bool:
    return bool(re.search(r"map|predict|classified", name_key(column.name)))


def _may_number_classes(column: Column) -> bool:
    numbers_features = re.search(
        r"(^|[ _])(id|no|nr|num|number)$|plot|site|point", name_key(column.name)
    )
    return len(column.distinct) <= _MOST_UNREPEATED and not (
        numbers_features or _is_ancillary(column)
    )


def _agree(column: Column, other: Column) -> bool:
    """Whether their values pair one to one. Every name needs an id, but not every id a name."""
    pairs = {pair for pair in zip(column.keys, other.keys, strict=True) if None not in pair}
    ours, theirs = {key for key, _ in pairs}, {key for _, key in pairs}
    needed = len(column.distinct) if column.kind == "text" else len(column.distinct) / 2
    return len(pairs) == len(ours) == len(theirs) >= needed


def _is_ancillary(column: Column) -> bool:
    key = name_key(column.name)
    if column.values.dtype.kind == "M":
        return True
    return key in COLOUR_NAMES or is_bookkeeping(key) or bool(_MEASURED.fullmatch(key))


def _can_be_class(column: Column) -> bool:
    if _is_ancillary(column):
        return False
    if sounds_like_class(column.name):
        return column.kind != "empty"
    if column.kind not in ("ids", "text"):
        return False
    if not column.never_repeats:
        return True
    # Values that never repeat number the features (7, "plot 7"), unless they are a few names.
    numbered = all(re.search(r"\d", str(key)) for key in column.distinct)
    return not numbered and len(column.distinct) <= _MOST_UNREPEATED


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or str(value) == "nan" else normalize("NFC", str(value).strip())
