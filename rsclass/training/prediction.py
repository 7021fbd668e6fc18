"""What a model's map would show at some samples."""

from collections.abc import Callable
from functools import partial

import numpy as np
from rasterio.windows import Window

from rsclass.grid import Grid
from rsclass.methods.base import Prediction
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.model.tile_classifier import TileClassifier
from rsclass.raster.engine import sweep
from rsclass.raster.tile import Tile
from rsclass.samples import Samples, rows_by_class
from rsclass.training.reading import Origin
from rsclass.training.validation import Trial

_CELL = 192  # pixels; samples in one cell are classified together


def model_trial(
    fit: Callable[[Samples], Model], origin: Origin, *, probabilities: bool = False
) -> Trial:
    """Score a model as `classify` would apply it. A table has no context to apply."""

    def trial(learnt: Samples, held: Samples) -> Prediction:
        model = fit(learnt)
        wanted = ["probabilities"] if probabilities else []
        classifier = TileClassifier.of(model, build_chain(model), wanted=wanted)
        if classifier.context and origin.sources:
            return Prediction(_in_context(classifier, held, origin))
        decision = classifier.decide(held.pixels)
        return Prediction(decision.classes, decision.probabilities if probabilities else None)

    return trial


def context_pixels(samples: Samples, origin: Origin, halo: int) -> int:
    """Roughly how many pixels must be classified to see the samples in their context."""
    return sum(
        (window.height + 2 * halo) * (window.width + 2 * halo)
        for number, source in enumerate(origin.sources)
        for window, _, _ in _windows(samples, number, source.grid)
    )


def _in_context(classifier: TileClassifier, samples: Samples, origin: Origin) -> np.ndarray:
    classes, work = np.empty(len(samples), np.uint16), partial(_tile_classes, classifier)
    for number, source in enumerate(origin.sources):
        parts = _windows(samples, number, source.grid)
        windows = [window for window, _, _ in parts]
        maps = sweep(source, work, windows, halo=classifier.halo, task="Classifying")
        for (_, rows, offsets), (_, piece) in zip(parts, maps, strict=True):
            classes[rows] = piece[*offsets]
    return classes


def _tile_classes(classifier: TileClassifier, tile: Tile) -> np.ndarray:
    core, decision = classifier.decide_tile(tile)
    return core.scatter(decision.classes, len(classifier.codes.legend))


def _windows(
    samples: Samples, scene: int, grid: Grid
) -> list[tuple[Window, np.ndarray, np.ndarray]]:
    """Small windows that hold a scene's samples, each with their rows and their pixels in it."""
    assert samples.coordinates is not None
    rows = np.flatnonzero(samples.scenes == scene)
    pixels = np.array(grid.positions(*samples.coordinates[rows].T)).astype(np.int64)
    cells = np.unique(pixels[0] // _CELL * grid.width + pixels[1] // _CELL, return_inverse=True)[1]
    parts = []
    for _, inside in rows_by_class(cells):
        corner = pixels[:, inside].min(axis=1, keepdims=True)
        offsets = pixels[:, inside] - corner
        (top, left), (height, width) = corner[:, 0].tolist(), (offsets.max(axis=1) + 1).tolist()
        parts.append((Window(left, top, width, height), rows[inside], offsets))
    return parts
