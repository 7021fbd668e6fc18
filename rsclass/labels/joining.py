"""One legend for the labels of several scenes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsclass.errors import LabelError, listed
from rsclass.labels.base import Labels
from rsclass.labels.raster import ZERO_REMEDY, RasterLabels
from rsclass.legend import Legend, name_key
from rsclass.legend.matching import match, merge


def join_legends(all_labels: Sequence[Labels]) -> tuple[Legend, list[np.ndarray]]:
    """One legend by ascending id, and the position in it of each class of each of the labels."""
    binary = [item for item in all_labels if isinstance(item, RasterLabels) and item.zero_guessed]
    if binary and (without := [item for item in all_labels if 0 not in item.legend.ids]):
        raise LabelError(
            f"0 seems to be a class in {binary[0].files[0]}, but {without[0].files[0]} has no such "
            f"class. {ZERO_REMEDY}"
        )
    if numbered := [labels for labels in all_labels if labels.legend.ids_given]:
        joined = numbered[0].legend
        for labels in numbered:
            found = match(joined, labels.legend).require_agreement(
                "Earlier labels", labels.files[0]
            )
            joined, _, _ = merge(joined, labels.legend, found)
        classes = list(joined)
    else:
        firsts = {name_key(c.name): c for labels in reversed(all_labels) for c in labels.legend}
        classes = [replace(firsts[key], id=n) for n, key in enumerate(sorted(firsts), 1)]
    if len(all_labels) > 1:
        # Each legend chose its default colours alone, so two classes may have the same one.
        first_with = {item.colour: item for item in reversed(classes)}
        apart = Legend.build(
            (c.id, c.name, c.colour if first_with[c.colour] is c else None) for c in classes
        )
        classes = [replace(new, parent=old.parent) for old, new in zip(classes, apart, strict=True)]
    legend = Legend(tuple(classes), ids_given=bool(numbered))
    return legend, [_positions(labels, legend) for labels in all_labels]


def _positions(labels: Labels, legend: Legend) -> np.ndarray:
    candidates = match(legend, labels.legend).candidates
    for item, found in zip(labels.legend, candidates, strict=True):
        if len(found) != 1:
            raise LabelError(
                f"'{item.name}' in {labels.files[0]} has no id, and does not name one of the "
                f"classes that the other labels number: {listed(legend)}. Give all labels ids."
            )
    return np.searchsorted(legend.ids, [found[0].id for found in candidates])
