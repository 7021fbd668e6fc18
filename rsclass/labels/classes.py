"""From attribute columns to a legend."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rsclass import limits
from rsclass.errors import LabelError, listed
from rsclass.labels.columns import (
    COLOUR_NAMES,
    Column,
    Key,
    choose_column,
    disagreement,
    find_column,
    partner_of,
    require_column,
)
from rsclass.labels.options import LabelOptions
from rsclass.legend import LARGEST_ID, Legend, name_key
from rsclass.legend.colours import hex_colour, parse_colour
from rsclass.schemes import read_scheme
from rsclass.schemes.styles import Categories
from rsclass.tables import is_number

log = logging.getLogger(__name__)

NO_CLASS = -1


@dataclass(frozen=True)
class Classes:
    legend: Legend  # by ascending id
    positions: np.ndarray  # per feature or row; NO_CLASS for a null
    columns: tuple[str, ...]  # those that were used, the class's own first


def read_classes(
    columns: Sequence[Column],
    options: LabelOptions,
    source: str,
    remedy: str = "",
    style: tuple[str | None, Categories] | None = None,
) -> Classes:
    """The class of each feature or row. `remedy` adds the caller's own ways to name classes.

    `style` is the field that QGIS draws the features by, and its categories.
    """
    styled_by, categories = style or (None, {})
    names = require_column(columns, options.name_field, source) if options.name_field else None
    if options.field:
        field = require_column(columns, options.field, source)
    else:
        others = [column for column in columns if column is not names]
        field = choose_column(others or columns, source, remedy, styled_by)
    _check(field, source)
    partner = names if names and field.kind == "ids" else partner_of(field, columns)
    ids, names = (field, partner) if field.kind == "ids" else (partner, names or field)
    clashes = (disagreement(field, other) for other in columns)
    if partner is None and (clash := next(filter(None, clashes), "")):
        log.warning(f"In {source}, {clash} Only '{field.name}' is used.")
    colours = find_column(columns, *COLOUR_NAMES) or _colour_in_channels(field, columns)
    if not options.field:
        chosen = " and ".join(dict.fromkeys(f"'{c.name}'" for c in (ids, names) if c))
        log.info(f"The classes of {source} are read from {chosen}.")

    id_of: dict[Key, int] = {key: n for n, key in enumerate(sorted(field.distinct), 1)}
    if ids:
        id_of = {key: int(text) for key, text in _per_class(field, ids.keys).items()}
        if large := [class_id for class_id in id_of.values() if abs(class_id) > LARGEST_ID]:
            raise LabelError(
                f"Class id {large[0]} in {source} is beyond ±{LARGEST_ID:,}. Choose a column of "
                "smaller ids, or of names, with --field."
            )
    name_of = _names(field, names, source) if names else {}
    if names and options.name_field:  # there, even "NA" is meant as a name
        name_of = _per_class(field, names.texts) | name_of
    colour_of = _colours(field, colours, source) if colours and colours is not field else {}
    if styled := find_column([column for column in (ids, names) if column], styled_by or ""):
        drawn = {name_key(str(value)): entry for value, entry in categories.items()}
        for key, value in _per_class(field, styled.keys).items():
            name, colour = drawn.get(value, ("", None))
            name_of.setdefault(key, name)
            colour_of.setdefault(key, colour or "")
    keys = sorted(id_of, key=id_of.__getitem__)
    legend = Legend.build(
        ((id_of[key], name_of.get(key), colour_of.get(key)) for key in keys),
        ids_given=ids is not None,
    )

    moves = list(range(len(keys)))
    if options.legend:
        legend, moves = read_scheme(options.legend).match(legend, source)
    position_of: dict[Key | None, int] = dict(zip(keys, moves, strict=True))
    positions = np.array([position_of.get(key, NO_CLASS) for key in field.keys], np.int32)
    if nulls := field.keys.count(None):
        log.warning(
            f"Skipped {nulls:,} of {len(positions):,} labels in {source}, "
            f"which have no value in '{field.name}'."
        )
    used = dict.fromkeys(column.name for column in (field, ids, names, colours) if column)
    return Classes(legend, positions, tuple(used))


def _check(field: Column, source: str) -> None:
    where = f"The column '{field.name}' of {source}"
    if field.kind == "empty":
        raise LabelError(f"{where} is empty. Fill in the classes, or choose another with --field.")
    if field.kind == "fractions":
        raise LabelError(
            f"{where} holds numbers that are not whole: {field}. "
            "A class is a whole number or a name; choose its column with --field."
        )
    limits.require_within(
        len(field.distinct),
        limits.CLASSES,
        f"classes in the column '{field.name}' of {source}",
        "Choose the column that holds the class with --field.",
    )
    words = sorted(str(key) for key in field.distinct if not is_number(str(key)))
    if 0 < len(words) < len(field.distinct):
        log.warning(
            f"{where} mixes numbers with text ({listed(words, 5)}): all are taken as names."
        )
    if field.kind == "text" and not words:
        log.warning(f"{where} has codes that differ only in leading zeros: all are taken as names.")
    by_letters = defaultdict(list)
    for word in words:
        by_letters[re.sub(r"[\s._-]", "", word)].append(repr(word))
    for alike in by_letters.values():
        if len(alike) > 1:
            log.warning(
                f"{where} has {' and '.join(alike)}, which are taken as different classes. "
                "If they are one, spell them alike."
            )


def _value_counts(field: Column, values: Sequence[Key | None]) -> dict[Key, Counter[str]]:
    """How often each class has each value."""
    counts: dict[Key, Counter[str]] = defaultdict(Counter)
    for (key, value), count in Counter(zip(field.keys, values, strict=True)).items():
        if key is not None and value not in (None, ""):
            counts[key][str(value)] = count
    return counts


def _per_class(field: Column, values: Sequence[Key | None]) -> dict[Key, str]:
    """Each class's commonest value; among equals, the first."""
    return {
        key: counts.most_common(1)[0][0] for key, counts in _value_counts(field, values).items()
    }


def _names(field: Column, names: Column, source: str) -> dict[Key, str]:
    for key, spellings in _value_counts(field, names.keys).items():
        if len(spellings) > 1:
            raise LabelError(
                f"Class {key} of {source} has several names in '{names.name}': "
                f"{listed(spellings)}. Give each class one name."
            )
    known = [
        None if key is None else text for key, text in zip(names.keys, names.texts, strict=True)
    ]
    return _per_class(field, known)


def _colours(field: Column, colours: Column, source: str) -> dict[Key, str]:
    given, usable = _per_class(field, colours.texts), {}
    for key, text in given.items():
        with suppress(LabelError):
            usable[key] = parse_colour(text)
    if others := [text for key, text in given.items() if key not in usable]:
        log.warning(f"Ignored colours in {source} that are not #rrggbb: {listed(others, 5)}.")
    return usable


def _colour_in_channels(field: Column, columns: Sequence[Column]) -> Column | None:
    """ArcGIS's RED, GREEN and BLUE, which unlike bands are the same throughout a class."""
    channels = [find_column(columns, name) for name in ("red", "green", "blue")]
    levels = [c.texts for c in channels if c and c.kind == "ids" and c.distinct <= {*range(256)}]
    if len(levels) < 3 or len(set(zip(field.keys, *levels, strict=True))) > len(set(field.keys)):
        return None
    colours = [
        hex_colour(*rgb) if all(map(is_number, rgb)) else "" for rgb in zip(*levels, strict=True)
    ]
    return Column("colour", np.array(colours, object))
