"""Know a training image again by one labelled pixel, since many files share a name."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.model.model import Model
from rsclass.raster.products.baseline import may_have_offset
from rsclass.raster.scene import Scene
from rsclass.samples import Samples


def with_landmarks(model: Model, scenes: Sequence[Scene], samples: Samples) -> Model:
    """`scenes` have all of the model's bands."""
    if samples.coordinates is None or not scenes:
        return model
    landmarks = []
    for number, first in zip(*np.unique(samples.scenes, return_index=True), strict=True):
        scene = scenes[number]
        used = tuple(own for own, band in zip(scene.bands, model.bands, strict=True) if band.used)
        row, column = map(int, scene.extent.positions(*samples.coordinates[first]))
        landmarks.append([row, column, _digest(replace(scene, bands=used), row, column)])
    return replace(model, provenance={**model.provenance, "landmarks": landmarks})


def was_trained_on(model: Model, scene: Scene) -> bool:
    """And in the same units."""
    for landmark in _recorded(model, "landmarks"):
        match landmark:
            case [int(row), int(column), digest] if (
                0 <= row < scene.extent.height
                and 0 <= column < scene.extent.width
                and _digest(scene, row, column) == digest
            ):
                return True
    return False


def has_recent_training(model: Model) -> bool:
    return any(may_have_offset(str(name), {}) for name in _recorded(model, "images"))


def _recorded(model: Model, key: str) -> list[Any]:
    return found if isinstance(found := model.provenance.get(key), list) else []


def _digest(scene: Scene, row: int, column: int) -> str:
    values = replace(scene, grid=scene.extent, masks=()).read(Window(column, row, 1, 1)).values
    return hashlib.sha256(values.astype("<f4").tobytes()).hexdigest()[:16]
