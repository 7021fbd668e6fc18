"""Training polygons that are probably mislabelled."""

from typing import Any

import numpy as np

from rsclass.samples import Samples
from rsclass.training.validation import Validation

_LEAST_SHARE = 0.75  # of its pixels, taken for one other class
_LEAST_CLASS_ACCURACY = 0.5  # of the rest of its class; below this, the classes are just confused
# A few pixels are often all wrong by chance, so the model must also be sure of them.
_FEW_PIXELS = 5
_LEAST_CONFIDENCE = 0.99


def suspects(validation: Validation) -> list[dict[str, Any]]:
    """The groups, as they were drawn, that look like another class, worst first."""
    labelled, classes, hits = validation.samples, validation.classes, validation.hits
    legend, scores = labelled.legend, validation.probabilities
    confidence = np.zeros(len(hits)) if scores is None else scores.max(axis=0)
    groups = labelled.groups[validation.rows]
    _, units, sizes = np.unique(
        groups * len(legend) + classes, return_inverse=True, return_counts=True
    )
    class_sizes, class_hits = np.bincount(classes), np.bincount(classes, hits)
    members = np.split(np.argsort(units, kind="stable"), np.cumsum(sizes)[:-1])
    found = []
    for unit in np.flatnonzero(np.bincount(units, hits) <= (1 - _LEAST_SHARE) * sizes):
        own = members[unit]
        label, votes = classes[own[0]], np.bincount(validation.predicted[own])
        rival, others = int(votes.argmax()), class_sizes[label] - len(own)
        recognised = class_hits[label] - hits[own].sum() >= _LEAST_CLASS_ACCURACY * others
        convincing = len(own) >= _FEW_PIXELS or confidence[own].mean() >= _LEAST_CONFIDENCE
        agreed = rival < len(legend) and votes[rival] >= _LEAST_SHARE * len(own)
        if agreed and recognised and convincing:
            x, y = _a_pixel(labelled, validation.rows[own])
            found.append(
                {
                    "group": labelled.group_names[int(groups[own[0]])],
                    "id": legend[label].id,
                    "name": legend[label].name,
                    "looks_like_id": legend[rival].id,
                    "looks_like": legend[rival].name,
                    "share": float(votes[rival] / len(own)),
                    "samples": len(own),
                    "x": x,
                    "y": y,
                }
            )
    return sorted(found, key=lambda item: (-item["share"], -item["samples"]))


def _a_pixel(samples: Samples, rows: np.ndarray) -> list[float] | list[None]:
    """The one nearest the middle, since the middle itself may lie outside the polygon."""
    if samples.coordinates is None:
        return [None, None]
    points = samples.coordinates[rows]
    return points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()].tolist()
