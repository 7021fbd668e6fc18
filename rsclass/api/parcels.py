"""One class for each of the user's parcels, from the mean probabilities of its pixels."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from rsclass.api.mapping import Classification
from rsclass.assessment.zones import Zones, open_zones
from rsclass.grid import Grid
from rsclass.legend import LandClass
from rsclass.methods.chain import Decision
from rsclass.model.tile_classifier import TileClassifier
from rsclass.raster.engine import plan, sweep
from rsclass.raster.tile import Tile
from rsclass.staging import PathLike
from rsclass.vectors.shapes import Shapes
from rsclass.vectors.styles import style_by_class
from rsclass.vectors.writing import unused_name, vector_driver, write_layer

# Probabilities are added as whole multiples of its inverse, so no cut into tiles changes a sum.
_STEPS = 2.0**24


@dataclass(frozen=True)
class ParcelClasses:
    shapes: Shapes
    pixels: np.ndarray  # valid ones, in each parcel
    probabilities: np.ndarray  # (classes, parcels)
    classes: np.ndarray  # positions; unclassified where too unsure, or with no pixel
    confidence: np.ndarray


@dataclass(frozen=True, kw_only=True)
class ParcelClassifier(TileClassifier):
    """A pixel in a parcel takes the parcel's decision, and any other keeps its own."""

    parcels: ParcelClasses

    def decide_tile(self, tile: Tile) -> tuple[Tile, Decision]:
        tile, decision = super().decide_tile(tile)
        parcel = np.full(tile.valid.size, -1)
        for pixels, features in self.parcels.shapes.polygon_pixels(tile.window):
            np.maximum.at(parcel, pixels, features)  # the later of two that overlap
        parcel = parcel[tile.valid.ravel()]
        inside = np.flatnonzero(parcel >= 0)
        for name in ("classes", *self.wanted & {"probabilities", "confidence"}):
            getattr(decision, name)[..., inside] = getattr(self.parcels, name)[..., parcel[inside]]
        return tile, decision


def open_parcels(path: PathLike, grid: Grid, output: PathLike | None) -> Zones:
    if output is not None:
        vector_driver(output)
    return open_zones(path, grid)


def by_parcel(job: Classification, parcels: Zones) -> tuple[Classification, ParcelClasses]:
    """Sweep the parcels for their classes, and return the job that maps them."""
    scoring = replace(job.classifier, wanted=frozenset(["probabilities"]))
    classes, tiling = len(scoring.codes.legend), job.tiling
    if not scoring.halo:  # a context keeps its own cut, on which superpixels depend
        tiling = plan(job.source, extra_bytes=scoring.working_bytes + 32)
    windows = list(filter(parcels.shapes.touches, tiling.windows))
    totals, add = np.zeros((classes + 1, len(parcels))), partial(_sums, scoring, parcels.shapes)
    for _, parts in sweep(job.source, add, windows, halo=scoring.halo, task="Scoring parcels"):
        for features, sums in parts:
            totals[:, features] += sums

    pixels = (totals[-1] / _STEPS).astype(np.int64)
    parcels.warn(pixels == 0, "hold the centre of no valid pixel, so they get no class")
    means = totals[:-1] / np.maximum(totals[-1], 1)
    confidence = means.max(axis=0)
    is_sure = (confidence > 0) & (confidence >= (scoring.chain.min_confidence or 0))
    chosen = np.where(is_sure, means.argmax(axis=0), classes).astype(np.uint16)
    found = ParcelClasses(parcels.shapes, pixels, means, chosen, confidence)
    return replace(job, classifier=ParcelClassifier(**vars(job.classifier), parcels=found)), found


def _sums(
    scoring: TileClassifier, shapes: Shapes, tile: Tile
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Batches of parcels, with the sums of each class's probability and then of 1."""
    tile, decision = scoring.decide_tile(tile)
    assert decision.probabilities is not None
    valid_before, parts = np.append(0, tile.valid.cumsum()), []
    for starts, lengths, features in shapes.runs(tile.window):
        features, local = np.unique(features, return_inverse=True)
        first, stop, sums = valid_before[starts], valid_before[starts + lengths], []
        for layer in decision.probabilities:
            running = np.append(0, np.rint(np.fmax(layer, 0) * _STEPS).cumsum(dtype=np.float64))
            sums.append(np.bincount(local, running[stop] - running[first], len(features)))
        sums.append(np.bincount(local, (stop - first) * _STEPS, len(features)))
        parts.append((features, np.array(sums)))
    return parts


def write_parcels(
    staged: Path, output: PathLike, parcels: Zones, found: ParcelClasses, job: Classification
) -> None:
    """The parcels with their own columns, and class_id, class_name, confidence and pixels."""
    codes, is_empty = job.classifier.codes, found.pixels == 0
    classes = [*codes.legend, LandClass(codes.unclassified, "unclassified", "#000000")]
    added = {
        "class_id": np.array([item.id for item in classes], np.int32)[found.classes],
        "class_name": np.array([item.name for item in classes], object)[found.classes],
        "confidence": found.confidence.round(6),
    }
    columns = {name: np.ma.array(values, mask=is_empty) for name, values in added.items()}
    fields = parcels.with_columns(columns | {"pixels": found.pixels})
    write_layer(staged, fields, parcels.layer.geometries, parcels.layer.crs)
    drawn = [classes[position] for position in np.unique(found.classes[~is_empty])]
    style_by_class(staged, output, unused_name("class_id", parcels.layer.attributes), drawn)
