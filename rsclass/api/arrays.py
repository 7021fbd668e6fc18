"""NumPy arrays in and out. Nothing here touches the disk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.io import MemoryFile
from rasterio.windows import Window

from rsclass import limits, settings
from rsclass.api.classify import Classifier
from rsclass.api.mapping import Classification, model_source
from rsclass.api.train import train
from rsclass.errors import ImageError, LabelError, OptionError, no_valid_pixels, suggest
from rsclass.legend import Legend
from rsclass.methods.options import Rules
from rsclass.model.inspection import open_for
from rsclass.model.model import Model
from rsclass.model.tile_classifier import MEASURES
from rsclass.raster.array import ArraySource
from rsclass.raster.options import ImageOptions
from rsclass.raster.tile import Source
from rsclass.staging import PathLike

_LAYERS = (*MEASURES, "reason")


@dataclass(frozen=True)
class ArrayMap:
    """`classes` holds class ids, and the codes `unclassified` and `nodata`, as a map file does."""

    classes: np.ndarray
    legend: Legend
    unclassified: int
    nodata: int
    # Those that were asked for. The measures are float32, and NaN where there is none.
    probabilities: np.ndarray | None = None  # a layer per class, in the legend's order
    confidence: np.ndarray | None = None
    distance: np.ndarray | None = None
    reason: np.ndarray | None = None


@contextmanager
def as_image(
    array: ArrayLike,
    *,
    band_names: Sequence[str] | None = None,
    nodata: float | None = None,
    transform: Affine | None = None,
    crs: Any = None,
) -> Iterator[str]:
    """A name under which any function of rsclass reads a copy of `array`, held in memory.

    `array` is (bands, rows, columns), or (rows, columns) for one band. A pixel is nodata where
    any band is NaN, `nodata`, or masked.
    """
    values = _as_bands(array)
    count, height, width = values.shape
    if band_names is not None and len(band_names) != count:
        raise OptionError(f"There are {len(band_names)} band names for {count} bands.")
    if nodata is not None and not rasterio.dtypes.in_dtype_range(nodata, values.dtype):
        raise OptionError(f"An array of {values.dtype} cannot hold the nodata value {nodata}.")
    shape = {"count": count, "height": height, "width": width, "dtype": values.dtype.name}
    place = {"transform": transform, "crs": crs, "nodata": nodata}
    # By default, GDAL takes the fourth of four bands of bytes for transparency.
    layout = {"driver": "GTiff", "interleave": "band", "photometric": "MINISBLACK"}
    # Only this process can see the copy, so no cluster can help.
    with MemoryFile(filename="array.tif") as file, settings.using(scheduler=None):
        with file.open(**shape, **place, **layout) as dataset:
            dataset.write(np.ma.getdata(values))
            if np.ma.is_masked(values):
                dataset.write_mask(~np.ma.getmaskarray(values).any(axis=0))
            if band_names is not None:
                dataset.descriptions = tuple(map(str, band_names))
        yield file.name


def train_array(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    method: str = "maxlike",
    parameters: Mapping[str, object] | None = None,
    features: Sequence[str] = (),
    rules: Rules | None = None,
    band_names: Sequence[str] | None = None,
    nodata: float | None = None,
    seed: int = 0,
) -> Model:
    """Fit to `image`, (bands, rows, columns), under `labels`, (rows, columns); 0 is unlabelled."""
    values, ids = _as_bands(image), np.ma.filled(labels, 0)
    if ids.shape != values.shape[1:]:
        raise LabelError(
            f"The image is {values.shape} and the labels are {ids.shape}. "
            "They must be (bands, rows, columns) and (rows, columns)."
        )
    with (
        as_image(values, band_names=band_names, nodata=nodata) as scene,
        as_image(ids, nodata=0) as reference,
    ):
        options: dict[str, Any] = {"parameters": parameters, "features": features, "rules": rules}
        return train(scene, reference, method=method, seed=seed, **options).model


def classify_array(
    image: ArrayLike,
    model: Model | PathLike,
    *,
    layers: Sequence[str] = (),
    method: str | None = None,
    parameters: Mapping[str, object] | None = None,
    rules: Rules | None = None,
    reading: ImageOptions | None = None,
    band_names: Sequence[str] | None = None,
    nodata: float | None = None,
) -> ArrayMap:
    """The map that `classify` would write of `image`, (bands, rows, columns).

    `layers` adds any of "probabilities", "confidence", "distance" and "reason".
    """
    classifier = _prepared(model, method, parameters, rules, layers)
    values, count = _as_bands(image), classifier.model.image_band_count
    if values.shape[2] == count != len(values) and band_names is None:
        raise ImageError(
            f"The array is {values.shape}, and the model's {count} bands must come first. "
            "Pass numpy.moveaxis(array, -1, 0), or use classify_pixels for (pixels, bands)."
        )
    with as_image(values, band_names=band_names, nodata=nodata) as name:
        scene = open_for(classifier.model, name, reading).scene
        return _classified(classifier, model_source(classifier.model, scene), layers)


def classify_pixels(
    pixels: ArrayLike,
    model: Model | PathLike,
    *,
    layers: Sequence[str] = (),
    method: str | None = None,
    parameters: Mapping[str, object] | None = None,
    rules: Rules | None = None,
) -> ArrayMap:
    """Classify the rows of `pixels`, (pixels, bands), as an estimator's `predict` does.

    The columns are in the order of training, and their units are taken on trust. A row with NaN
    or a masked value is nodata. Probabilities come as (pixels, classes).
    """
    classifier, table = _prepared(model, method, parameters, rules, layers), np.asanyarray(pixels)
    model = classifier.model
    if model.features or model.rules.context:
        raise OptionError("A model with features or context needs an image. Use classify_array.")
    if table.ndim != 2 or table.shape[1] != len(model.bands) or not len(table):
        raise ImageError(f"The pixels are {table.shape}, not (pixels, {len(model.bands)}).")
    # Rows are not neighbours, whatever the learner's default.
    classifier = replace(
        classifier, model=replace(model, rules=replace(model.rules, context=False))
    )
    columns = _as_bands(table.T[[band.used for band in model.bands], None])
    with settings.using(scheduler=None):
        result = _classified(classifier, ArraySource(columns), layers)
    flat: dict[str, Any] = {
        name: getattr(result, name)[..., 0, :].T for name in ("classes", *layers)
    }
    return replace(result, **flat)


def _prepared(
    model: Model | PathLike,
    method: str | None,
    parameters: Mapping[str, object] | None,
    rules: Rules | None,
    layers: Sequence[str],
) -> Classifier:
    for name in layers:
        if name not in _LAYERS:
            raise OptionError(
                f"layers is a list, and cannot hold '{name}'. {suggest(name, _LAYERS)}"
            )
    return Classifier.prepare(model, method, parameters, rules, layers)


def _classified(classifier: Classifier, source: Source, layers: Sequence[str]) -> ArrayMap:
    job = Classification.of(source, classifier.model, classifier.chain, layers)
    arrays: dict[str, np.ndarray] = {}
    valid = 0

    def keep(name: str, window: Window, piece: np.ndarray) -> None:
        if name not in arrays:
            shape = *piece.shape[:-2], source.grid.height, source.grid.width
            arrays[name] = np.empty(shape, piece.dtype)
        arrays[name][..., *window.toslices()] = piece

    for window, pieces in job.pieces(job.tiling.windows):
        valid += pieces["map"].counts[:-1].sum()
        for name, piece in pieces.items():
            if name in MEASURES:
                keep(name, window, piece if name == "probabilities" else piece[0])
            else:
                keep(name, window, piece.codes)
    if not valid:
        raise no_valid_pixels(source)
    codes = job.classifier.codes
    return ArrayMap(arrays.pop("map"), codes.legend, codes.unclassified, codes.nodata, **arrays)


def _as_bands(array: ArrayLike) -> np.ndarray:
    values = np.asanyarray(array)
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        raise ImageError(
            f"An image is an array of numbers, (bands, rows, columns), not {values.shape} of "
            f"{values.dtype}."
        )
    values = values[None] if values.ndim == 2 else values
    limits.require_within(len(values), limits.BANDS, "bands in the array", "Put the bands first.")
    # A GeoTIFF holds no booleans and no half floats.
    least = "float32" if values.dtype.kind == "f" else "uint8" if values.dtype == bool else "bool"
    return values.astype(np.promote_types(values.dtype, least), copy=False)
