"""Which class of one legend is which class of another. Nothing else decides that."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

from rsclass.errors import LabelError, listed
from rsclass.legend import LandClass, Legend, name_key, parse_id

MATCH_REMEDY = "Correct one of them, or say which to trust with --match id or --match name."


@dataclass(frozen=True)
class Match:
    by: str  # "id" or "name"
    candidates: list[list[LandClass]]  # for each class asked about, the known ones that it may be
    conflicts: list[str]  # where the ids and the names tell different stories

    @property
    def partners(self) -> list[LandClass | None]:
        return [found[0] if found else None for found in self.candidates]

    def require_agreement(self, first: object, second: object, remedy: str = "") -> "Match":
        """`first` and `second` are the files of the known classes and of the others."""
        if self.conflicts:
            raise LabelError(
                f"{first} and {second} disagree about their classes: {listed(self.conflicts, 6)}. "
                + (remedy or "Give each class the same id and name in both.")
            )
        return self


def match(known: Iterable[LandClass], other: Legend, by: str | None = None) -> Match:
    """Find each class of `other` among the `known` ones.

    Unless `by` says which to trust, given ids decide and the names must not contradict them.
    By name, a class with no name, or with a number for one, goes by that number.
    """
    with_id: dict[int | None, list[LandClass]] = defaultdict(list)
    with_name: dict[str, list[LandClass]] = defaultdict(list)
    for item in known:
        with_id[item.id].append(item)
        with_name[name_key(item.name)].append(item)
    checked, by = by is None, by or ("id" if other.ids_given else "name")
    candidates, conflicts = [], []
    for item in other:
        namesakes, same_id = with_name[name_key(item.name)], with_id[item.id]
        if by == "name":
            both = [found for found in namesakes if other.ids_given and found.id == item.id]
            candidates.append(both or namesakes or with_id[parse_id(item.name)])
            continue
        named_otherwise = [
            found
            for found in same_id
            if item.is_named and found.is_named and found not in namesakes
        ]
        candidates.append(
            [found for found in same_id if not checked or found not in named_otherwise]
        )
        if same_id and not candidates[-1]:
            conflicts.append(f"{item.id} is '{same_id[0].name}' and '{item.name}'")
        elif checked and namesakes and not same_id:
            conflicts.append(f"'{item.name}' is {namesakes[0].id} and {item.id}")
    return Match(by, candidates, conflicts)


def no_common_class(
    files: tuple[object, object], first: Legend, second: Legend, by: str, remedy: str
) -> LabelError:
    held = [listed(legend if legend.ids_given else legend.names) for legend in (first, second)]
    return LabelError(
        f"{files[0]} and {files[1]} have no class in common by {by}. The first has {held[0]}; "
        f"the second has {held[1]}. {remedy}"
    )


def merge(first: Legend, second: Legend, found: Match) -> tuple[Legend, list[int], list[int]]:
    """The classes of both by ascending id, and the position there of each class of each.

    `found` is `match(first, second)`. Matched by name, the classes that only `second` has get
    new ids.
    """
    pairs = list(zip(found.partners, second, strict=True))
    described = {partner: item for partner, item in pairs if partner}
    spare_ids = count(max(above.id for item in first for above in item.lineage) + 1)
    classes = [completed(item, described.get(item)) for item in first]
    classes += [
        completed(partner, item)
        if partner
        else replace(item, id=item.id if found.by == "id" else next(spare_ids))
        for partner, item in pairs
    ]
    keys = [item.id if found.by == "id" else name_key(item.name) for item in classes]
    with_key = dict(zip(reversed(keys), reversed(classes), strict=True))
    with_id = {item.id: item for item in with_key.values()}
    position_of = {class_id: position for position, class_id in enumerate(sorted(with_id))}
    positions = [position_of[with_key[key].id] for key in keys]
    legend = replace(first, classes=tuple(with_id[class_id] for class_id in position_of))
    return legend, positions[: len(first)], positions[len(first) :]


def completed(item: LandClass, partner: LandClass | None) -> LandClass:
    """A class with the name and the parents that only its partner knows."""
    if partner is None:
        return item
    name = partner.name if partner.is_named and not item.is_named else item.name
    return replace(item, name=name, parent=item.parent or partner.parent)
