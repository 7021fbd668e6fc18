"""What a model records of its training images, of which its labelled pixels may be untypical."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ImageError
from rsclass.model.dark_end import DARK_FLOOR, DarkEnd
from rsclass.model.model import Model
from rsclass.model.units.values import sample_of
from rsclass.raster.products.baseline import may_have_offset
from rsclass.raster.scene import Scene
from rsclass.samples import Samples


def with_training_images(model: Model, scenes: Sequence[Scene], samples: Samples) -> Model:
    """`model`, with what `TrainingImages` reads. `scenes` have all of its bands."""
    if samples.coordinates is None or not scenes:
        return model
    used = [at for at, band in enumerate(model.bands) if band.used]
    images = [_whole(replace(s, bands=tuple(s.bands[at] for at in used))) for s in scenes]
    landmarks = []
    for number, first in zip(*np.unique(samples.scenes, return_index=True), strict=True):
        row, column = map(int, images[number].grid.positions(*samples.coordinates[first]))
        landmarks.append([row, column, _digest(images[number], row, column)])
    record: dict[str, object] = {"landmarks": landmarks}
    # Only where the labels leave a doubt is it worth reading blocks that hold none.
    if (labelled := DarkEnd.of_model(model)) and labelled.may_be_lifted:
        record["has_dark_values"] = any(map(_has_dark_values, images))
    return replace(model, provenance={**model.provenance, **record})


@dataclass(frozen=True)
class TrainingImages:
    provenance: Mapping[str, Any]

    @property
    def are_recent(self) -> bool:
        return any(may_have_offset(str(name), {}) for name in self._listed("images"))

    @property
    def lack_offset(self) -> bool:
        return self.provenance.get("has_dark_values") is True

    def include(self, scene: Scene) -> bool:
        """In the same units. A labelled pixel tells that, whereas many files share a name."""
        image = _whole(scene)
        for landmark in self._listed("landmarks"):
            match landmark:
                case [int(row), int(column), digest] if (
                    0 <= row < image.grid.height
                    and 0 <= column < image.grid.width
                    and _digest(image, row, column) == digest
                ):
                    return True
        return False

    def may_include(self, scene: Scene) -> bool:
        """A model from 0.1.0 has only the names to go by."""
        if "landmarks" in self.provenance:
            return self.include(scene)
        return Path(scene.bands[0].raster.path).name in self._listed("images")

    def _listed(self, key: str) -> list[Any]:
        return found if isinstance(found := self.provenance.get(key), list) else []


def _whole(scene: Scene) -> Scene:
    return replace(scene, grid=scene.extent, masks=())


def _digest(image: Scene, row: int, column: int) -> str:
    values = image.read(Window(column, row, 1, 1)).values
    return hashlib.sha256(values.astype("<f4").tobytes()).hexdigest()[:16]


def _has_dark_values(image: Scene) -> bool:
    with suppress(ImageError):  # in a part that training has no other need of
        if (sample := sample_of(image)).size:
            return DarkEnd.of_sample(sample, image.bands).floor <= DARK_FLOOR
    return False
