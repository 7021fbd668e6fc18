"""Labels that are polygons or points."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import shapely
from numpy.typing import ArrayLike
from rasterio.windows import Window

from rsclass.errors import LabelError, listed
from rsclass.grid import Grid
from rsclass.labels.base import LabelledPixels
from rsclass.labels.classes import NO_CLASS, read_classes
from rsclass.labels.columns import Column
from rsclass.labels.options import LabelOptions
from rsclass.legend import Legend, name_key
from rsclass.schemes.styles import read_qgis_style
from rsclass.vectors.layer import FeatureNames, Layer, only
from rsclass.vectors.placing import place
from rsclass.vectors.shapes import Shapes, feature_batches

_LINES = (1, 2, 5)  # shapely's type ids
_NOBODY = np.iinfo(np.int64).max


@dataclass(frozen=True)
class VectorLabels:
    """A group is a feature. They are numbered from 0 through all the layers, nulls included."""

    legend: Legend
    files: list[str]
    fingerprint: str
    field: str  # the column that holds the class
    feature_classes: np.ndarray  # per group, its position in the legend or NO_CLASS
    attributes: dict[str, np.ndarray]  # per group
    shapes: Shapes  # of the features that have a class
    feature_names: tuple[FeatureNames, ...]
    geometry_types: np.ndarray  # per group, shapely's type id, or -1 for none
    grid: Grid

    @property
    def kind(self) -> Literal["polygons", "points"]:
        return "polygons" if len(self.shapes.polygon_features) else "points"

    @property
    def labelled_features(self) -> np.ndarray:
        return np.flatnonzero(self.feature_classes != NO_CLASS)

    def group_name(self, group: int) -> str:
        for names in self.feature_names:
            if group < len(names):
                return names[group]
            group -= len(names)
        raise IndexError(group)

    def only(self, groups: np.ndarray) -> "VectorLabels":
        """Just these features, under the same legend and the same numbers."""
        kept = np.isin(np.arange(len(self.feature_classes)), groups)
        classes = np.where(kept, self.feature_classes, NO_CLASS)
        return replace(self, feature_classes=classes, shapes=self.shapes.only(kept))

    def explain_idle(
        self, used: np.ndarray, on_nodata: ArrayLike = (), eroded: ArrayLike = ()
    ) -> list[str]:
        idle = np.setdiff1d(self.labelled_features, used)
        if not len(idle):
            return []
        shapes = self.only(idle).shapes
        types, near, covering = self.geometry_types[idle], *shapes.features_in(self.grid.window)
        causes = {
            ("has", "have", "no geometry"): types < 0,
            ("is a line,", "are lines,", "which cannot label pixels"): np.isin(types, _LINES),
            ("lies", "lie", "outside the image"): ~np.isin(idle, near),
            ("is", "are", "too thin to hold a pixel's centre"): ~np.isin(idle, covering),
            ("lies", "lie", "on nodata or masked pixels"): np.isin(idle, on_nodata),
            ("is", "are", "too narrow for --erode"): np.isin(idle, eroded),
            ("is", "are", "overlapped by other features"): np.ones(len(idle), bool),
        }
        first_cause, sentences = np.argmax(list(causes.values()), axis=0), []
        for number, (one, several, what) in enumerate(causes):
            if len(features := idle[first_cause == number]):
                verb = one if len(features) == 1 else several
                sentences.append(f"{self._listed(features)} {verb} {what}.")
        return sentences

    def _listed(self, features: np.ndarray) -> str:
        """Such as "Polygons 3, 12 of a.shp"."""
        names = [self.group_name(feature) for feature in features[:10]]
        if len(self.feature_names) > 1:
            more = f" and {len(features) - 10:,} more" if len(features) > 10 else ""
            return names[0][0].upper() + ", ".join(names)[1:] + more
        [layer] = self.feature_names
        lines = np.isin(self.geometry_types[features], (-1, *_LINES)).any()
        noun = layer.unit if layer.unit == "line" or lines else self.kind[:-1]
        plural = "s" if len(features) > 1 else ""
        return f"{noun.title()}{plural} {listed(layer.numbers[features], 10)} of {layer.source}"

    def touches(self, window: Window) -> bool:
        return self.shapes.touches(window)

    def within(self, window: Window) -> LabelledPixels:
        pixels, groups = self.shapes.points_within(window)
        contested = 0
        if self.kind == "polygons":
            covered, first_features, contested = self._burn(window)
            pixels, groups = (
                np.concatenate([covered, pixels]),
                np.concatenate([first_features, groups]),
            )
        return LabelledPixels(pixels, self.feature_classes[groups], groups, contested)

    def _burn(self, window: Window) -> tuple[np.ndarray, np.ndarray, int]:
        """Where polygons of one class overlap, the first of them gets the pixel."""
        first_features = np.full(window.height * window.width, _NOBODY)
        contested = np.zeros(len(first_features), bool)
        for pixels, features in self.shapes.polygon_pixels(window):
            np.minimum.at(first_features, pixels, features)
            differ = self.feature_classes[first_features[pixels]] != self.feature_classes[features]
            contested[pixels[differ]] = True
        covered = np.flatnonzero((first_features != _NOBODY) & ~contested)
        return covered, first_features[covered], int(np.count_nonzero(contested))


def label_layers(layers: Sequence[Layer], grid: Grid, options: LabelOptions) -> VectorLabels:
    source = listed(layers, 3)
    if not any(map(len, layers)):
        raise LabelError(f"{source} has no features. Save the edits to the layer, then try again.")
    attributes = _joined_attributes(layers)
    columns = [Column(name, values) for name, values in attributes.items()]
    if options.layers_as_classes:
        names = np.array([layer.name for layer in layers], object).repeat(list(map(len, layers)))
        columns, options = [Column("layer", names)], replace(options, field="layer")
    remedy = ", or name the classes after the files with --layers-as-classes" if layers[1:] else ""
    files = list(dict.fromkeys(file for layer in layers for file in layer.files))
    style = None
    if len(layers) == 1 and (beside := Path(files[0]).with_suffix(".qml")).is_file():
        style = read_qgis_style(beside)
    classes = read_classes(columns, options, source, remedy, style)
    for layer in layers:
        headings = map(name_key, layer.attributes)
        if (
            len(layer)
            and not options.layers_as_classes
            and name_key(classes.columns[0]) not in headings
        ):
            raise LabelError(f"{layer} has no column '{classes.columns[0]}'. Add it{remedy}.")

    ends = np.cumsum([len(layer) for layer in layers])
    labelled = [
        replace(layer, geometries=only(layer.geometries, positions != NO_CLASS))
        for layer, positions in zip(layers, np.split(classes.positions, ends[:-1]), strict=True)
    ]
    shapes = place(labelled, grid)
    if not (len(shapes.points) or len(shapes.polygon_features)):
        raise LabelError(f"{source} holds lines, but labels are polygons or points. Buffer them.")
    digest = hashlib.sha256(classes.positions.astype("<i4").tobytes())
    for layer in labelled:
        for rows in feature_batches(layer.geometries):
            digest.update(shapely.get_coordinates(layer.geometries[rows]).astype("<f8").tobytes())
    geometries = np.concatenate([layer.geometries for layer in layers])
    return VectorLabels(
        classes.legend,
        [*files, str(options.legend)] if options.legend else files,
        digest.hexdigest(),
        classes.columns[0],
        classes.positions,
        attributes,
        shapes,
        tuple(layer.features for layer in layers),
        np.where(shapely.is_empty(geometries), -1, shapely.get_type_id(geometries)),
        grid,
    )


def _joined_attributes(layers: Sequence[Layer]) -> dict[str, np.ndarray]:
    """Columns of one name, in any letter case, end to end; null where a layer lacks one."""
    if len(layers) == 1:
        return layers[0].attributes
    names = {name_key(name): name for layer in layers for name in layer.attributes}
    folded = [{name_key(name): v for name, v in layer.attributes.items()} for layer in layers]
    return {
        name: np.concatenate(
            [
                columns.get(key, np.full(len(layer), None))
                for layer, columns in zip(layers, folded, strict=True)
            ],
            dtype=object,
        )
        for key, name in names.items()
    }
