"""A few digests of labels' places, to notice the same features in another file, format or CRS.

Maps carry them, so none is of a single point, which trying every pixel would find.
"""

from collections.abc import Iterable

import numpy as np

from rsclass.grid import Grid
from rsclass.labels.base import Labels
from rsclass.labels.reservoir import scramble

SKETCH = "labels_sketch"  # its key in a model's provenance

_SIZE, _DIGITS = 64, 10
_POINTS_TOGETHER = 4
_STEPS = 16  # in a pixel, for a polygon's bounds
# Drawn shapes often end on pixel edges, where a reprojection's rounding must not tip them.
_PHASE = 0.37


def sketch(scenes: Iterable[tuple[Labels, Grid, np.ndarray]]) -> str:
    """The lowest digests of the given features: a random sample that any file of them agrees on."""
    digests = np.unique(np.concatenate([_digests(*scene) for scene in scenes]))
    return " ".join(f"{digest:0{_DIGITS}x}" for digest in digests[:_SIZE].tolist())


def trained_share(provenance: object, labels: Labels, grid: Grid) -> float:
    """Roughly how much of `labels` went into training, from 0 to 1."""
    known = str(provenance.get(SKETCH, "")).split() if isinstance(provenance, dict) else []
    if not known:
        return 0
    ours = sketch([(labels, grid, labels.labelled_features)]).split()
    # Beyond the last digest of a full sketch, nothing is known.
    compared = [digest for digest in ours if len(known) < _SIZE or digest <= known[-1]]
    return len(set(compared) & set(known)) / max(len(compared), 1)


def _digests(labels: Labels, grid: Grid, features: np.ndarray) -> np.ndarray:
    """One for each polygon and each run of a few points; none for a raster."""
    if (shapes := getattr(labels, "shapes", None)) is None:
        return np.empty(0, np.uint64)
    # Counted from the CRS's origin, so that a crop of the image gives the same places.
    corner = np.floor(_PHASE - np.array(~grid.transform @ (0, 0)))
    boxes = shapes.boxes[:, np.isin(shapes.polygon_features, features)]
    points = shapes.points[np.isin(shapes.point_features, features)]
    boxes = np.floor((boxes + np.tile(corner, 2)[:, None]) * _STEPS + _PHASE)
    points = np.unique(_mixed((points + corner).T))
    count = max(len(points) - _POINTS_TOGETHER + 1, 0)
    runs = np.array([points[at : at + count] for at in range(_POINTS_TOGETHER)])
    return np.concatenate([_mixed(boxes), _mixed(runs)]) >> np.uint64(64 - 4 * _DIGITS)


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """A well-scattered digest of each column of eight-byte numbers."""
    digest = np.zeros(numbers.shape[1], np.uint64)
    for row in numbers:
        digest = scramble(digest + np.ascontiguousarray(row).view(np.uint64))
    return digest
