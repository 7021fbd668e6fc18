"""What became of each class between two maps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.assessment.class_map import ClassMap, count_pairs
from rsclass.errors import LabelError, listed
from rsclass.legend import LARGEST_ID, LandClass, Legend
from rsclass.legend.colours import hex_colour
from rsclass.legend.matching import MATCH_REMEDY, match, merge, no_common_class
from rsclass.raster.engine import sweep
from rsclass.raster.maps import ClassAreas
from rsclass.raster.tile import Tile

_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


@dataclass(frozen=True)
class Transitions:
    """Two maps on one grid, and a from-to class for each pair of their classes."""

    before: ClassMap
    after: ClassMap
    classes: Legend  # of both maps
    class_indexes: tuple[list[int], list[int]]  # there, of each map's own classes
    matched_by: str
    pairs: np.ndarray  # (from-to classes, 2): positions in `classes`
    table: np.ndarray  # the from-to position, by the two maps' own positions

    @classmethod
    def between(cls, before: ClassMap, after: ClassMap, by: str | None) -> "Transitions":
        for from_text, other in ((before, after), (after, before)):
            if by != "id" and not (from_text.legend.ids_given or other.legend.names_given):
                raise LabelError(
                    f"{from_text} was trained on text labels, numbered in sorted order as "
                    f"{listed(from_text.legend)}, and {other} has only numbers. If they mean the "
                    "same, pass --match id; if not, name them with smooth --recode."
                )
        if by is None and not before.legend.ids_given:
            by = "name"
        legends = before.legend, after.legend
        found = match(*legends, by).require_agreement(before, after, MATCH_REMEDY)
        if not any(found.partners):
            remedy = "Give them one legend, with smooth --recode."
            raise no_common_class((before, after), *legends, found.by, remedy)
        classes, first, second = merge(*legends, found)
        # The pairs that the maps do not show are classes too, since a reference point may be one.
        offered = np.ones((len(classes), len(classes)), bool)
        if offered.size > limits.CLASSES:
            rows, columns = np.nonzero(_cross_tabulate(before, after)[:-2, :-2])
            offered[:] = False
            offered[np.take(first, rows), np.take(second, columns)] = True
        count = int(offered.sum())
        remedy = "Merge classes first, with smooth --level or --recode."
        limits.require_within(count, limits.CLASSES, "kinds of transition", remedy)
        table = np.full((len(first) + 2, len(second) + 2), count, np.uint16)
        table[:-2, :-2] = (
            (offered.cumsum() - 1).reshape(offered.shape).clip(0)[np.ix_(first, second)]
        )
        table[-1] = table[:, -1] = count + 1
        return cls(before, after, classes, (first, second), found.by, np.argwhere(offered), table)

    def positions(self, window: Window, before: np.ndarray) -> np.ndarray:
        """Unclassified in either map is unclassified, and so is nodata nodata."""
        cells = before * np.uint32(self.table.shape[1]) + self.after.positions(window)
        return self.table.ravel().take(cells)

    @property
    def legend(self) -> Legend:
        """From class 3 to class 12 is 312. Level 1 joins all that a class lost, as 399."""
        numbers = self.classes.ids
        if min(numbers) < 0 or _base(numbers) * (max(numbers) + 1) > LARGEST_ID:
            numbers = list(range(1, len(numbers) + 1))
        base, items = _base(numbers), []
        for row, column in self.pairs.tolist():
            old, new = self.classes[row], self.classes[column]
            code = numbers[row] * base + numbers[column]
            if row == column:
                items.append(LandClass(code, f"stable {old.name}", _mixed(old.rgb, _WHITE, 0.75)))
            else:
                lost = LandClass(numbers[row] * base + base - 1, f"{old.name} lost", old.colour)
                # The new class's colour, in a shade for each class that it replaced.
                colour = _mixed(new.rgb, _BLACK, 0.8 * (row - (row > column)) / (len(numbers) - 1))
                items.append(LandClass(code, f"{old.name} to {new.name}", colour, lost))
        return Legend(tuple(items))


@dataclass(frozen=True)
class MapChange:
    """The change that two maps show, which includes the errors of both."""

    areas: ClassAreas  # of the from-to classes
    classes: Legend
    matched_by: str
    pairs: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        """Pixels from each of `classes` (rows) to each (columns)."""
        return self._square(self.areas.pixels)

    def to_json(self) -> dict[str, Any]:
        hectares = None if self.areas.hectares is None else self._square(self.areas.hectares)
        in_pixels = _balance(self.matrix)
        in_hectares = dict.fromkeys(in_pixels) if hectares is None else _balance(hectares)
        balance = [
            {"id": item.id, "name": item.name, "colour": item.colour}
            | {f"{name}_pixels": values[at] for name, values in in_pixels.items()}
            | {f"{name}_ha": values and values[at] for name, values in in_hectares.items()}
            for at, item in enumerate(self.classes)
        ]
        return {
            "kind": "maps",
            "basis": "mapped",
            "matched_by": self.matched_by,
            "changed_pixels": sum(in_pixels["loss"]),
            "changed_ha": None if hectares is None else sum(_balance(hectares)["loss"]),
            "row_ids": self.classes.ids,
            "column_ids": self.classes.ids,
            "matrix": self.matrix.tolist(),
            "matrix_ha": None if hectares is None else hectares.tolist(),
            "balance": balance,
            **self.areas.to_json(),
        }

    def _square(self, amounts: np.ndarray) -> np.ndarray:
        square = np.zeros((len(self.classes), len(self.classes)), amounts.dtype)
        square[*self.pairs.T] = amounts[:-2]
        return square


def _balance(matrix: np.ndarray) -> dict[str, Any]:
    moved = matrix - np.diag(np.diag(matrix))
    gain, loss = moved.sum(axis=0), moved.sum(axis=1)
    sums = {"before": matrix.sum(axis=1), "after": matrix.sum(axis=0), "gain": gain, "loss": loss}
    return {name: values.tolist() for name, values in (sums | {"net": gain - loss}).items()}


def _cross_tabulate(before: ClassMap, after: ClassMap) -> np.ndarray:
    shape = len(before.legend) + 2, len(after.legend) + 2

    def count(tile: Tile) -> np.ndarray:
        return count_pairs(tile.values, after.positions(tile.window), shape)

    parts = sweep(before, count, before.windows, task="Comparing")
    return sum((counts for _, counts in parts), np.zeros(shape, np.int64))


def _base(numbers: list[int]) -> int:
    """A power of ten, whose nines are no class's number."""
    return 10 ** max(len(str(max(numbers) + 1)), 2)


def _mixed(colour: Iterable[int], other: Iterable[int], share: float) -> str:
    return hex_colour(*(a + (b - a) * share for a, b in zip(colour, other, strict=True)))
