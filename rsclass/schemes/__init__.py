"""Class schemes: legend files, the built-in ones beside this module, and matching to them."""

import logging
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from rsclass import limits
from rsclass.errors import LabelError, listed, suggest
from rsclass.legend import MOST_LEVELS, LandClass, Legend, name_key, parse_colour, parse_id
from rsclass.legend.matching import match
from rsclass.schemes.styles import attribute_categories, read_colour_table, read_qgis_style
from rsclass.staging import PathLike
from rsclass.tables import BLANKS, read_table

log = logging.getLogger(__name__)

BUILT_IN = ("anderson", "ccap", "cowardin")

# A wetlands inventory code goes on after the class, with a subclass, a second class and modifiers:
# E2EM1P, PFO1/SS1A, E1UBL6. Farmed wetland, Pf, has a modifier and no class.
_WETLAND_CODE = re.compile(
    r"([MERL][1-5]|P)([A-Z]{2}(?=\d?(/[A-Z]{0,2}\d?)?([A-Z](/\w+|\w{0,3}))?[a-z]?$)|(?=[bdfhrsx]{1,2}$))"
)


@dataclass(frozen=True)
class Scheme:
    name: str
    path: str
    legend: Legend  # the classes of every level
    codes: dict[int, str]  # by position: another spelling that labels may use

    def match(self, legend: Legend, source: str) -> tuple[Legend, list[int]]:
        """The scheme's classes that `legend` uses, and each of its classes' position in them.

        A class is matched by its name or code, or else by its id.
        """
        partners = self._by_name(legend, source)
        if legend.ids_given:
            partners = self._or_by_id(legend, partners, source)
        pairs = list(zip(legend, partners, strict=True))
        if unmatched := [item if legend.ids_given else item.name for item, p in pairs if not p]:
            raise LabelError(
                f"{source} has classes that the legend {self.name} lacks: {listed(unmatched)}. "
                f"Give each an id or a name of the legend; rsclass signatures legend {self.name} "
                "lists them."
            )
        changed = [
            f"{item} is {partner}"
            for item, partner in pairs
            if partner and (item.id != partner.id or not _abbreviates(item, partner))
        ]
        if changed and legend.ids_given:
            log.warning(f"In the legend {self.name}, {listed(changed)}.")
        matched = Legend(tuple(sorted(set(filter(None, partners)), key=lambda item: item.id)))
        return matched, [matched.ids.index(partner.id) for partner in partners if partner]

    def _by_name(self, legend: Legend, source: str) -> list[LandClass | None]:
        coded = {
            replace(self.legend[i], name=code): self.legend[i] for i, code in self.codes.items()
        }
        if self.name == "cowardin":
            legend = replace(legend, classes=tuple(map(_without_modifiers, legend)))
        by_name, by_code = (
            match(known, legend, "name").candidates for known in (self.legend, coded)
        )
        partners = []
        for item, named, codes in zip(legend, by_name, by_code, strict=True):
            if len(found := named or [coded[code] for code in codes]) > 1:
                raise LabelError(
                    f"'{item.name}' in {source} may be {listed(found)} of the legend {self.name}. "
                    "Give it one of these ids."
                )
            partners.append(found[0] if found else None)
        return partners

    def _or_by_id(
        self, legend: Legend, by_name: list[LandClass | None], source: str
    ) -> list[LandClass | None]:
        rows = list(zip(legend, by_name, match(self.legend, legend, "id").partners, strict=True))
        for item, named, same_id in rows:
            # A user's own legend may rename a class, but a standard's ids meet others' by chance.
            if self.name in BUILT_IN and same_id and not (named or _abbreviates(item, same_id)):
                raise LabelError(
                    f"{source} has the class {item}, but in the legend {self.name} that id is "
                    f"{same_id}. Use the legend's ids or names. If the ids are right, pass their "
                    "column as --name-field too."
                )
        if any(named and named.id != item.id for item, named, _ in rows):
            # The labels are numbered otherwise than the legend, so an id alone proves nothing.
            return [named if item.is_named else None for item, named, _ in rows]
        return [named or same_id for _, named, same_id in rows]


def read_scheme(source: PathLike) -> Scheme:
    """A built-in scheme by name, or a style, a colour table, or a table with a column `id`."""
    name = path = os.fspath(source)
    if name.lower().replace("-", "") in BUILT_IN and not Path(name).is_file():
        name = name.lower().replace("-", "")
        path = str(Path(__file__).with_name(f"{name}.csv"))
    elif not Path(name).suffix and not Path(name).exists():
        raise LabelError(f"There is no file or built-in legend '{name}'. {suggest(name, BUILT_IN)}")
    if legend := _foreign_legend(Path(path)):
        return Scheme(name, path, legend, {})
    table = read_table(path)
    headings = (("id", "value"), ("name", "class"), ("colour", "color"), ("parent",), ("code",))
    columns = [table.find(*spellings) for spellings in headings]
    if columns[0] is None:
        raise LabelError(
            f"{path} is not a legend: its columns are {listed(table.header)}. Give it the column "
            "'id', and any of 'name', 'colour', 'parent' and 'code'."
        )
    table.require_rows()
    if others := [heading for i, heading in enumerate(table.header) if i not in columns]:
        log.info(f"Ignored columns of {path}: {listed(others)}.")
    entries: dict[int, tuple[int, str, str]] = {}
    parents: list[str] = []
    codes: dict[int, str] = {}
    for position, (line, row) in enumerate(zip(table.lines, table.rows, strict=True)):
        cell, text, colour, parent, code = ("" if i is None else row[i] for i in columns)
        try:
            if (class_id := parse_id(cell)) is None:
                raise LabelError(f"The id '{cell}' is not a whole number. Correct it.")
            if class_id in entries:
                raise LabelError(f"The id {class_id} is in an earlier row too. Keep one row.")
            entries[class_id] = class_id, text, "" if colour in BLANKS else parse_colour(colour)
        except LabelError as error:
            raise LabelError(f"{path}, line {line}: {error}") from error
        parents.append(parent)
        if code not in BLANKS:
            codes[position] = code
    try:
        return Scheme(name, path, _with_parents(Legend.build(entries.values()), parents), codes)
    except LabelError as error:
        raise LabelError(f"In {path}: {error}") from error


def _foreign_legend(path: Path) -> Legend | None:
    suffix = path.suffix.lower()
    if suffix == ".qml":
        if not (categories := read_qgis_style(path)[1]):
            raise LabelError(
                f"{path} has no classes. Style the layer by unique values, and save it."
            )
    elif suffix == ".dbf":
        categories = attribute_categories(read_table(path))
    elif suffix in (".txt", ".clr", ".lut", ".rules", "") and path.is_file():
        categories = read_colour_table(path)
    else:
        return None
    numbered = all(isinstance(value, int) for value in categories)
    return Legend.build(
        (int(value), name, colour) if numbered else (number, str(value), colour)
        for number, (value, (name, colour)) in enumerate(categories.items(), 1)
    )


def _with_parents(flat: Legend, cells: list[str]) -> Legend:
    # Legend files often mark the top level with a parent of 0.
    none = BLANKS if 0 in flat.ids else BLANKS | {"0"}
    parents = [None if cell in none else flat.find(cell) for cell in cells]

    def linked(position: int, *below: int) -> LandClass:
        if position in below:
            raise LabelError(
                f"Class {flat[position]} is its own ancestor. Leave a top class's parent empty."
            )
        limits.require_within(len(below) + 1, MOST_LEVELS, "or more levels", "Remove some parents.")
        parent = parents[position]
        above = None if parent is None else linked(parent, position, *below)
        return replace(flat[position], parent=above)

    return Legend(tuple(map(linked, range(len(flat)))))


def _without_modifiers(item: LandClass) -> LandClass:
    return replace(item, name=code[0]) if (code := _WETLAND_CODE.match(item.name)) else item


def _abbreviates(item: LandClass, full: LandClass) -> bool:
    """Whether each word of a name, if it has one, starts a word of the other: "decid. forest"."""
    starts, words = (re.findall(r"[^\W_]+", name_key(one.name)) for one in (item, full))
    return not item.is_named or all(any(w.startswith(start) for w in words) for start in starts)
