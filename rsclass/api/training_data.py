"""From the images and labels that a user names to labelled pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rsclass.errors import OptionError, no_valid_pixels
from rsclass.features.fitting import fit_features, useful_features
from rsclass.features.request import Request, parse_features
from rsclass.features.source import FeatureSource
from rsclass.labels.opening import open_labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.sample_table import is_sample_table, read_sample_table
from rsclass.labels.sketch import SKETCH
from rsclass.labels.training import gather_training
from rsclass.methods.signatures import informative_bands
from rsclass.model.matching import describe_bands, match_bands, with_ranges
from rsclass.model.model import ModelBand
from rsclass.model.units import require_common_units
from rsclass.raster.bands import Band
from rsclass.raster.opening import expand_paths, open_image
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.raster.scene import Scene
from rsclass.raster.survey import survey
from rsclass.samples import Moments, TrainingSet, total_moments
from rsclass.staging import PathLike

_SURVEY_PIXELS, _SURVEY_PATCHES = 20_000, 24


@dataclass(frozen=True)
class LabelledScene:
    """An image with its labels, or a table of samples with none."""

    image: ImagePaths
    labels: PathLike | Sequence[PathLike] | None = None
    mask: PathLike | None = None


@dataclass(frozen=True)
class TrainingData:
    training: TrainingSet  # of the bands in use, or of the features
    bands: tuple[ModelBand, ...]
    image_band_count: int
    scenes: list[Scene]  # none for a table
    files: list[str]
    provenance: dict[str, object]
    features: dict[str, object] | None = None  # the recipe, for the model


def read_training_data(
    sources: Sequence[LabelledScene],
    reading: ImageOptions,
    labelling: LabelOptions,
    *,
    features: Sequence[str] = (),
    cap: int,
    seed: int,
) -> TrainingData:
    request, paths = parse_features(features), expand_paths(sources[0].image)
    if len(sources) == len(paths) == 1 and not sources[0].labels and is_sample_table(paths[0]):
        if request:
            raise OptionError(f"{paths[0]} is a table of samples. --features needs an image.")
        data = _from_table(paths[0], reading, labelling, cap, seed)
    else:
        data = _from_scenes(sources, reading, labelling, request, cap, seed)
    data = replace(
        data, provenance={**data.provenance, "labels_fingerprint": data.training.fingerprint}
    )
    if request:
        return data
    kept = informative_bands(data.training.moments, [str(band) for band in data.bands])
    return replace(
        data,
        training=data.training.take_bands(kept),
        bands=with_ranges(data.bands, total_moments(data.training.moments), kept),
    )


def _from_table(
    path: str, reading: ImageOptions, labelling: LabelOptions, cap: int, seed: int
) -> TrainingData:
    if reading != ImageOptions(bands=reading.bands):
        raise OptionError(f"{path} is a table of samples; of the image options it takes only -b.")
    training, names = read_sample_table(path, labelling, reading.bands, cap=cap, seed=seed)
    bands = tuple(ModelBand(name, position) for position, name in enumerate(names))
    files = [path, str(labelling.legend)] if labelling.legend else [path]
    return TrainingData(training, bands, len(bands), [], files, {"samples": Path(path).name})


def _from_scenes(
    sources: Sequence[LabelledScene],
    reading: ImageOptions,
    labelling: LabelOptions,
    request: Request | None,
    cap: int,
    seed: int,
) -> TrainingData:
    images = [open_image(s.image, replace(reading, mask=s.mask or reading.mask)) for s in sources]
    scenes = [images[0].scene()]
    bands, offered = describe_bands(images[0], scenes[0].bands), len(images[0].bands)
    scenes += [image.scene(match_bands(bands, offered, image)) for image in images[1:]]
    labels = []
    for source, scene in zip(sources, scenes, strict=True):
        if not source.labels:
            raise OptionError(f"{scene} needs labels. Give polygons, points or a raster with -l.")
        labels.append(open_labels(source.labels, scene.grid, labelling))
    if not reading.trust_units:
        require_common_units(scenes)

    recipe = None
    read: Sequence[Scene | FeatureSource] = scenes
    if request:
        bands, read = _with_features(request, scenes, bands, images[0].bands, seed)
    training = gather_training(list(zip(read, labels, strict=True)), cap=cap, seed=seed)
    if isinstance(read[0], FeatureSource):
        bands = _with_ranges_in_use(bands, total_moments(training.moments))
        kept = useful_features(read[0].recipe, training.moments)
        training, recipe = training.take_bands(kept), read[0].recipe.take(kept).to_json()
    return TrainingData(
        training,
        bands,
        offered,
        scenes,
        [path for source in read for path in source.files]
        + [p for own in labels for p in own.files],
        {
            "images": [Path(scene.bands[0].raster.path).name for scene in scenes],
            "labels": [Path(own.files[0]).name for own in labels],
            "ids_from_labels": any(own.has_ids for own in labels),
            SKETCH: training.sketch,
        },
        recipe,
    )


def _with_features(
    request: Request,
    scenes: list[Scene],
    bands: tuple[ModelBand, ...],
    offered: Sequence[Band],
    seed: int,
) -> tuple[tuple[ModelBand, ...], list[FeatureSource]]:
    """Features are made from the bands in use, so a sample of the scenes settles those first."""
    size = max(_SURVEY_PIXELS // len(scenes), 1000)
    sample = np.hstack(
        [survey(scene, len(bands), size, patches=_SURVEY_PATCHES, seed=seed) for scene in scenes]
    )
    if not sample.size:
        raise no_valid_pixels(scenes[0])
    overall = Moments.of(sample.T)
    kept = informative_bands([overall], [str(band) for band in bands])
    scenes = [replace(scene, bands=tuple(scene.bands[i] for i in kept)) for scene in scenes]
    names = [str(bands[i]) for i in kept]
    sources = fit_features(request, scenes, names, offered, sample[kept])
    return with_ranges(bands, overall, kept), sources


def _with_ranges_in_use(bands: Sequence[ModelBand], pixels: Moments) -> tuple[ModelBand, ...]:
    """`pixels` start with the bands in use."""
    ends = zip(pixels.minimum.tolist(), pixels.maximum.tolist(), strict=True)
    ranges = (next(ends) if band.used else (band.low, band.high) for band in bands)
    return tuple(
        replace(band, low=low, high=high) for band, (low, high) in zip(bands, ranges, strict=True)
    )
