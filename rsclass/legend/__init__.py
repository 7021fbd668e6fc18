"""The classes of a model or a map: ids, names, colours, parents and order."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

from rsclass import limits
from rsclass.errors import LabelError, OptionError, listed
from rsclass.legend.colours import fill_colours
from rsclass.legend.colours import parse_colour as parse_colour

log = logging.getLogger(__name__)

# Ids are stored in GeoTIFF's 32-bit types, whose two highest values stay free for our codes.
LARGEST_ID = 2**31 - 3
MOST_LEVELS = 10

# In a cell, "1.000" may be a thousand; databases pad with more zeros than that.
_WHOLE = re.compile(r"([+-]?[0-9]{1,18})([.,]0{0,2}|\.0{4,})?")


@dataclass(frozen=True)
class LandClass:
    id: int
    name: str
    colour: str  # "#rrggbb"
    parent: "LandClass | None" = None  # the class that holds this one, a level up

    @classmethod
    def from_json(cls, document: dict[str, Any], levels: int = MOST_LEVELS) -> "LandClass":
        if not levels:
            raise LabelError(f"A class scheme has at most {MOST_LEVELS} levels.")
        parent = cls.from_json(document["parent"], levels - 1) if "parent" in document else None
        return cls(document["id"], document["name"], document["colour"], parent)

    def to_json(self) -> dict[str, Any]:
        entry = {"id": self.id, "name": self.name, "colour": self.colour}
        return entry if self.parent is None else {**entry, "parent": self.parent.to_json()}

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.is_named else str(self.id)

    @property
    def is_named(self) -> bool:
        return self.name != str(self.id)

    @property
    def lineage(self) -> list["LandClass"]:
        """The class at each level, from level 1 down to this one."""
        return [*(self.parent.lineage if self.parent else []), self]

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return red, green, blue


@dataclass(frozen=True)
class Legend:
    """Classes in signature order. Arrays of classes hold positions in this order, not ids."""

    classes: tuple[LandClass, ...]
    clusters: bool = False  # spectral clusters that nobody has named yet
    ids_given: bool = True  # False where the classes came as text, and rsclass numbered them

    def __post_init__(self) -> None:
        limits.require_within(
            len(self), limits.CLASSES, "classes", "Check that the right field holds the class."
        )
        if shared := [class_id for class_id, times in Counter(self.ids).items() if times > 1]:
            raise LabelError(f"Two classes have the id {shared[0]}. Give each its own.")
        for item in (ancestor for leaf in self for ancestor in leaf.lineage):
            if type(item.id) is not int or abs(item.id) > LARGEST_ID:
                raise LabelError(f"Class id {item.id} is not a whole number within ±{LARGEST_ID}.")
            if not isinstance(item.name, str):
                raise LabelError(f"The name of class {item.id} is not text.")
            if not re.fullmatch(r"#[0-9a-fA-F]{6}", item.colour):
                raise LabelError(f"The colour '{item.colour}' of class {item} is not #rrggbb.")

    @classmethod
    def build(
        cls,
        entries: Iterable[tuple[int, str | None, str | None]],
        *,
        clusters: bool = False,
        ids_given: bool = True,
    ) -> "Legend":
        """A legend from (id, name, colour), with defaults for the names and colours missing."""
        entries = list(entries)
        names = [name or str(class_id) for class_id, name, _ in entries]
        colours = fill_colours(names, [colour for *_, colour in entries], clusters=clusters)
        classes = map(LandClass, (int(class_id) for class_id, *_ in entries), names, colours)
        return cls(tuple(classes), clusters, ids_given)

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Legend":
        classes = tuple(LandClass.from_json(item) for item in document["classes"])
        return cls(classes, bool(document["clusters"]), bool(document.get("ids_given", True)))

    def to_json(self) -> dict[str, Any]:
        classes = [item.to_json() for item in self]
        return {"classes": classes, "clusters": self.clusters, "ids_given": self.ids_given}

    def __len__(self) -> int:
        return len(self.classes)

    def __iter__(self) -> Iterator[LandClass]:
        return iter(self.classes)

    def __getitem__(self, position: int) -> LandClass:
        return self.classes[position]

    @property
    def ids(self) -> list[int]:
        return [item.id for item in self]

    @property
    def names(self) -> list[str]:
        return [item.name for item in self]

    @property
    def names_given(self) -> bool:
        return not self.clusters and any(item.is_named for item in self)

    def refuse_clusters(self, source: object) -> None:
        if self.clusters:
            raise LabelError(
                f"{source} holds spectral clusters, which are not classes until they are named. "
                "Name them with rsclass signatures name, and use that model or its map."
            )

    def take(self, positions: Iterable[int]) -> "Legend":
        return replace(self, classes=tuple(self[position] for position in positions))

    @property
    def levels(self) -> int:
        return max((len(item.lineage) for item in self), default=1)

    def at_level(self, level: int) -> tuple["Legend", list[int]]:
        """The coarser legend, by ascending id, and each class's position in it.

        Level 1 is the coarsest. A class that is no finer than `level` stays as it is.
        """
        remedy = "Parents come from --legend, on train or on signatures edit."
        if not 1 <= level <= self.levels:
            held = f"levels 1 to {self.levels}" if self.levels > 1 else f"no parents. {remedy}"
            raise OptionError(f"There is no level {level}: the classes have {held.rstrip('.')}.")
        if self.levels == 1:
            log.warning(f"The classes have no parents, so level 1 changes nothing. {remedy}")
        coarse = [item.lineage[:level][-1] for item in self]
        by_id = {item.id: item for item in coarse}
        legend = replace(self, classes=tuple(by_id[class_id] for class_id in sorted(by_id)))
        return legend, [legend.ids.index(item.id) for item in coarse]

    def find(self, text: str) -> int:
        """The position of the class that a user wrote as its id or its name."""
        if (class_id := parse_id(text)) is not None and class_id in self.ids:
            return self.ids.index(class_id)
        keys = [name_key(name) for name in self.names]
        if keys.count(name_key(text)) == 1:
            return keys.index(name_key(text))
        if name_key(text) in keys:
            raise LabelError(f"Several classes are named '{text}'. Give an id: {listed(self)}.")
        raise LabelError(f"There is no class '{text}'. The classes are {listed(self)}.")


def name_key(name: str) -> str:
    """What two spellings of one class name share: case, spacing and accents' encoding aside."""
    return " ".join(normalize("NFKC", name).casefold().split())


def parse_id(text: str) -> int | None:
    """The id in a cell such as "41" or "41.0", or None if it holds anything else."""
    whole = _WHOLE.fullmatch(text.strip())
    return int(whole[1]) if whole else None
