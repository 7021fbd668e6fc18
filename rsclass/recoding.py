"""Recode tables: the class that each class, or each cluster, becomes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rsclass.errors import LabelError, listed
from rsclass.legend import LandClass, Legend, name_key, parse_colour, parse_id
from rsclass.staging import PathLike
from rsclass.tables import BLANKS, is_number, read_table


@dataclass(frozen=True)
class Target:
    """What a class becomes, known by its id, its name or both."""

    id: int | None = None
    name: str | None = None
    colour: str | None = None


def recode_legend(legend: Legend, path: PathLike) -> tuple[Legend, list[int]]:
    """The legend after a CSV table's recoding, and each old class's position in it.

    The columns are `from` and `to`, each an id or a name, and optionally `name` and `colour`.
    A class recoded to "unclassified" has the new legend's length as its position.
    """
    table = read_table(path)
    columns = [table.find("from", "old", "cluster"), table.find("to", "new")]
    if None in columns:
        raise LabelError(
            f"{table.path} has the columns {listed(table.header)}. A recode table needs "
            "'from' and 'to', and may have 'name' and 'colour'."
        )
    columns += [table.find("name"), table.find("colour", "color")]
    targets: dict[int, Target | None] = {}
    for line, row in zip(table.lines, table.rows, strict=True):
        old, new, name, colour = ("" if column is None else row[column] for column in columns)
        try:
            position = legend.find(old)
            target = _target(new, name, colour, legend)
            if targets.setdefault(position, target) != target:
                raise LabelError(f"Class {legend[position]} is recoded twice. Keep one row.")
        except LabelError as error:
            raise LabelError(f"{table.path}, line {line}: {error}") from error
    try:
        return recoded(legend, targets)
    except LabelError as error:
        raise LabelError(f"{table.path}: {error}") from error


def recoded(legend: Legend, targets: dict[int, Target | None]) -> tuple[Legend, list[int]]:
    """`targets` is by position, with None for unclassified. Other classes stay as they are."""
    if not targets:
        raise LabelError("It recodes no class. Add a row for each class to change.")
    staying = [item for position, item in enumerate(legend) if position not in targets]
    if legend.clusters and staying:
        raise LabelError(
            f"Cluster {listed(item.id for item in staying)} is left out. "
            "Recode every cluster, to a class or to 'unclassified'."
        )
    # A cluster's number and colour say nothing about the class that happens to share its id.
    known = () if legend.clusters else legend.classes
    numbered = _numbered(targets, known)
    renumbered = () if legend.clusters else _renumbered(legend, numbered, staying)
    classes = _classes([*numbered.values()], staying, [*known, *renumbered])
    if not classes:
        raise LabelError("It leaves no class, as all become unclassified. Keep at least one.")
    position_of = {item.id: position for position, item in enumerate(classes)}
    positions = [
        position_of[numbered[position].id or 0]
        if position in numbered
        else (len(classes) if position in targets else position_of[item.id])
        for position, item in enumerate(legend)
    ]
    all_given = not staying and all(target.id is not None for target in targets.values() if target)
    return Legend(tuple(classes), ids_given=legend.ids_given or all_given), positions


def _target(new: str, name: str, colour: str, legend: Legend) -> Target | None:
    new, name, colour = ("" if cell in BLANKS else cell for cell in (new, name, colour))
    class_id = parse_id(new)
    is_unclassified_code = class_id == 0 and 0 not in legend.ids and not name
    if is_unclassified_code or "unclassified" in (name_key(new), name_key(name)):
        return None
    if not (new or name) or (class_id is None and is_number(new)):
        raise LabelError(f"'to' must be a whole number, a name or 'unclassified', not '{new}'.")
    if class_id is None and new and name and name_key(new) != name_key(name):
        raise LabelError(f"'{new}' and '{name}' are two names for one class. Make 'to' an id.")
    name = name if class_id is not None else name or new
    return Target(class_id, name or None, parse_colour(colour) if colour else None)


def _numbered(targets: dict[int, Target | None], known: Sequence[LandClass]) -> dict[int, Target]:
    """A name alone means the class that has it, or else a new one after the highest id."""
    real = {position: target for position, target in targets.items() if target}
    renamed = {t.id: t.name for t in real.values() if t.id is not None and t.name}
    id_of = {name_key(item.name): item.id for item in known if item.id not in renamed}
    id_of |= {name_key(name): class_id for class_id, name in renamed.items()}
    highest = max([0, *(item.id for item in known), *(t.id or 0 for t in real.values())])
    new = sorted({name_key(t.name or "") for t in real.values() if t.id is None} - id_of.keys())
    id_of |= {key: class_id for class_id, key in enumerate(new, highest + 1)}
    return {
        position: t if t.id is not None else replace(t, id=id_of[name_key(t.name or "")])
        for position, t in real.items()
    }


def _renumbered(
    legend: Legend, targets: dict[int, Target], staying: list[LandClass]
) -> list[LandClass]:
    """The classes that move alone to a new id, and so take their name, colour and parent along."""
    arrivals = Counter([*(target.id for target in targets.values()), *(c.id for c in staying)])
    existing = {ancestor.id for item in legend for ancestor in item.lineage}
    return [
        replace(item, id=new, name=item.name if item.is_named else str(new))
        for item, new in ((legend[position], t.id or 0) for position, t in targets.items())
        if arrivals[new] == 1 and new not in existing and item.id not in arrivals
    ]


def _classes(
    targets: list[Target], staying: list[LandClass], known: Sequence[LandClass]
) -> list[LandClass]:
    """By ascending id. A class keeps its colour and parent for as long as it keeps its name."""
    names = {item.id: item.name for item in staying if item.is_named}
    colours: dict[int, str] = {}
    for target in targets:
        for held, value in ((names, target.name), (colours, target.colour)):
            if value and name_key(first := held.setdefault(target.id or 0, value)) != name_key(
                value
            ):
                raise LabelError(
                    f"Class {target.id} would be both '{first}' and '{value}'. Keep one."
                )
    ids = sorted({item.id for item in staying} | {target.id or 0 for target in targets})
    same = {
        ancestor.id: ancestor
        for item in known
        for ancestor in item.lineage
        if name_key(names.get(ancestor.id, ancestor.name)) == name_key(ancestor.name)
    }
    names |= {class_id: item.name for class_id, item in same.items()}
    colours = {class_id: item.colour for class_id, item in same.items()} | colours
    built = Legend.build((i, names.get(i), colours.get(i)) for i in ids)
    return [
        replace(item, parent=same[item.id].parent) if item.id in same else item for item in built
    ]
