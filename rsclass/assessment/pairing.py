"""Which class of the reference is which class of the map."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.assessment.options import AssessmentOptions
from rsclass.errors import OptionError
from rsclass.legend import Legend
from rsclass.legend.matching import MATCH_REMEDY, completed, match, merge, no_common_class
from rsclass.schemes import read_scheme
from rsclass.staging import PathLike


@dataclass(frozen=True)
class Pairing:
    legend: Legend  # the classes of both sides
    by: str
    map_classes: Legend
    reference_classes: Legend
    map_positions: np.ndarray  # in `legend`, of each of the map's classes
    reference_positions: np.ndarray

    def of_map(self, positions: np.ndarray) -> np.ndarray:
        """A map's own positions, unclassified and nodata too, as positions in the legend."""
        return np.append(self.map_positions, len(self.legend) + np.arange(2))[positions]

    def to_json(self) -> dict[str, Any]:
        def members(classes: Legend, positions: np.ndarray, at: int) -> list[dict[str, Any]]:
            return [
                {"id": classes[i].id, "name": classes[i].name}
                for i in np.flatnonzero(positions == at).tolist()
            ]

        classes = [
            {
                "id": item.id,
                "map": members(self.map_classes, self.map_positions, at),
                "reference": members(self.reference_classes, self.reference_positions, at),
            }
            for at, item in enumerate(self.legend)
        ]
        return {"by": self.by, "classes": classes}


def pair_classes(
    mapped: Legend,
    reference: Legend,
    options: AssessmentOptions,
    names: tuple[str, str],
    scheme: PathLike | None = None,
) -> Pairing:
    """Pair the map's classes by id, or by name where the reference is text.

    `names` are those of the two files. `scheme` gives the names and parents that the map lacks.
    """
    mapped.refuse_clusters(names[0])
    if scheme is not None:
        described = match(read_scheme(scheme).legend, mapped, "name").partners
        mapped = replace(mapped, classes=tuple(map(completed, mapped, described)))
    if options.match == "id" and not reference.ids_given:
        raise OptionError(f"The classes of {names[1]} are text, and have no id. Leave --match out.")
    offered = list(mapped)
    if options.level:  # the reference may be labelled at a coarser level already
        offered += dict.fromkeys(above for item in mapped for above in item.lineage[-2::-1])
    found = match(offered, reference, options.match).require_agreement(*names, MATCH_REMEDY)
    if not any(found.partners):
        unnamed = found.by == "name" and not mapped.names_given
        remedy = "Name the map's with --legend FILE." if unnamed else "Check --field."
        raise no_common_class(names, mapped, reference, found.by, remedy)
    legend, of_map, of_reference = merge(mapped, reference, found)
    moves = list(range(len(legend)))
    if options.level:
        legend, moves = legend.at_level(options.level)
    positions = np.take(moves, of_map), np.take(moves, of_reference)
    return Pairing(legend, found.by, mapped, reference, *positions)
