"""From the images and labels that a user names to labelled pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rsclass.credentials import file_name
from rsclass.dates import profiles
from rsclass.errors import OptionError, listed, no_valid_pixels
from rsclass.features.fitting import fit_features, useful_features
from rsclass.features.recipe import Recipe
from rsclass.features.request import Request, parse_features
from rsclass.features.source import FeatureSource
from rsclass.inspection.statistics import SceneStatistics
from rsclass.labels.base import Labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.sample_table import is_sample_table, read_sample_table
from rsclass.methods.signatures import informative_bands
from rsclass.model.inspection import require_alike, training_statistics
from rsclass.model.matching import describe_bands, match_bands, with_ranges
from rsclass.model.model import ModelBand
from rsclass.raster.bands import StoredBand
from rsclass.raster.opening import open_image
from rsclass.raster.options import ImageOptions, ImagePaths, expand_paths
from rsclass.raster.scene import Scene
from rsclass.raster.survey import survey
from rsclass.samples import Moments, Samples, total_moments
from rsclass.season import Season
from rsclass.series.options import SeriesOptions
from rsclass.staging import PathLike
from rsclass.training.label_sets import extract_sets, open_label_sets

_SURVEY_PIXELS, _SURVEY_PATCHES = 20_000, 24


@dataclass(frozen=True)
class LabelledScene:
    """An image with its labels, or a table of samples with none."""

    image: ImagePaths
    labels: PathLike | Sequence[PathLike] | None = None
    mask: PathLike | None = None


@dataclass(frozen=True)
class Origin:
    """Where samples came from, and how their variables are made."""

    bands: tuple[ModelBand, ...]
    image_band_count: int
    variables: list[str]  # the bands in use, or the features
    files: list[str]
    provenance: dict[str, object]
    statistics: SceneStatistics  # of the bands in use
    scenes: Sequence[Scene] = ()  # with all of `bands`; none for a table
    sources: Sequence[Scene | FeatureSource] = ()  # the variables over each scene
    features: Recipe | None = None
    season: Season | None = None

    @property
    def pixel_size(self) -> float:
        return max((abs(s.grid.transform.determinant) ** 0.5 for s in self.scenes), default=0)


def read_samples(
    labelled: Sequence[LabelledScene],
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    *,
    features: Sequence[str] = (),
    series: SeriesOptions | None = None,
    erode: int = 0,
    cap: int,
    seed: int,
) -> tuple[Samples, Origin]:
    """Constant and duplicated variables are left out."""
    reading, labelling = reading or ImageOptions(), labelling or LabelOptions()
    request, paths = parse_features(features), expand_paths(labelled[0].image)
    if len(labelled) > 1 or len(paths) > 1 or labelled[0].labels or not is_sample_table(paths[0]):
        extract = partial(extract_sets, cap=cap, seed=seed, erode=erode)
        if unlabelled := [each.image for each in labelled if not each.labels]:
            image = listed(expand_paths(unlabelled[0]), 1)
            raise OptionError(f"{image} needs labels. Give polygons, points or a raster with -l.")
        opened = (
            _open_series(labelled, reading, labelling, series)
            if series
            else _open_scenes(labelled, reading, labelling)
        )
        return _from_scenes(opened, request, extract, seed)
    path = paths[0]
    if request or erode:
        option = "--features" if request else "--erode"
        raise OptionError(f"{path} is a table of samples. {option} needs an image.")
    if reading != ImageOptions(bands=reading.bands):
        raise OptionError(f"{path} is a table of samples; of the image options it takes only -b.")
    samples, names = read_sample_table(path, labelling, reading.bands, cap=cap, seed=seed)
    season = _table_season(path, names, series)
    kept = informative_bands(samples.moments, names)
    bands = [ModelBand(name, position) for position, name in enumerate(names)]
    return samples.take_variables(kept), Origin(
        with_ranges(bands, total_moments(samples.moments), kept),
        len(bands),
        [names[i] for i in kept],
        [path, str(labelling.legend)] if labelling.legend else [path],
        {"samples": file_name(path)},
        SceneStatistics.of(samples.values.T[kept]),
        season=season,
    )


def _table_season(path: str, names: list[str], series: SeriesOptions | None) -> Season | None:
    season = None
    if profiles(names):
        from rsclass.series.tables import table_season

        season = table_season(path, names)
    if series and season is None:
        raise OptionError(
            f"{path} is no table of a series, whose columns are all named as in B04_2024-03-31 or "
            "B04_t01. Choose those with -b, or leave out --series."
        )
    if series and series != SeriesOptions():
        raise OptionError(f"The columns of {path} are its periods. Choose among them with -b.")
    return season


class _Opened(NamedTuple):
    scenes: list[Scene]
    labels: list[list[Labels]]  # of each scene
    bands: tuple[ModelBand, ...]
    band_count: int
    offered: Sequence[StoredBand]  # that features may name
    season: Season | None = None


def _open_scenes(
    labelled: Sequence[LabelledScene], reading: ImageOptions, labelling: LabelOptions
) -> _Opened:
    images = [open_image(s.image, replace(reading, mask=s.mask or reading.mask)) for s in labelled]
    scenes = [images[0].scene()]
    bands, offered = describe_bands(images[0], scenes[0].bands), images[0].bands
    scenes += [image.scene(match_bands(bands, len(offered), image)) for image in images[1:]]
    pairs = zip(labelled, scenes, strict=True)
    labels = [open_label_sets(given.labels or (), scene.grid, labelling) for given, scene in pairs]
    require_alike(scenes, images)
    return _Opened(scenes, labels, bands, len(offered), offered)


def _open_series(
    labelled: Sequence[LabelledScene],
    reading: ImageOptions,
    labelling: LabelOptions,
    options: SeriesOptions,
) -> _Opened:
    """Each season of each place is a scene."""
    from rsclass.series.labelled import LabelledSeason, read_seasons
    from rsclass.series.models import describe_series

    parts: list[LabelledSeason] = []
    firsts = []
    for given in labelled:
        firsts.append(len(parts))
        open_labels = partial(open_label_sets, given.labels or (), options=labelling)
        masked = replace(reading, mask=given.mask or reading.mask)
        like = parts[0].contents if parts else None
        parts += read_seasons(given.image, open_labels, masked, options, like)
    scenes: list[Scene] = [part.contents.series() for part in parts]
    require_alike([scenes[at] for at in firsts])
    contents, labels = parts[0].contents, [part.labels for part in parts]
    return _Opened(scenes, labels, *describe_series(contents), scenes[0].bands, contents.season)


def _from_scenes(
    opened: _Opened, request: Request | None, extract: Callable[..., Samples], seed: int
) -> tuple[Samples, Origin]:
    scenes, labels, bands, count, offered, season = opened
    sources: Sequence[Scene | FeatureSource]
    if request:
        bands, derived = _with_features(request, scenes, bands, offered, seed)
        samples = extract(derived, labels)
        kept = useful_features(derived[0].recipe, samples.moments)
        recipe = derived[0].recipe.take(kept)
        sources = [replace(source, recipe=recipe) for source in derived]
        variables, features = recipe.names, recipe
        in_use = [source.scene for source in derived]
        labelled_pixels = samples.values.T[: len(in_use[0].bands)]
    else:
        samples = extract(scenes, labels)
        kept = informative_bands(samples.moments, [str(band) for band in bands])
        bands = with_ranges(bands, total_moments(samples.moments), kept)
        sources = in_use = [scene.take(kept) for scene in scenes]
        labelled_pixels = samples.values.T[kept]
        variables, features = [str(bands[i]) for i in kept], None
    files = [path for part in (*scenes, *sources) for path in part.files]
    files += [path for sets in labels for each in sets for path in each.files]
    provenance: dict[str, object] = {
        "images": [file_name(str(scene)) for scene in scenes],
        "labels": [file_name(each.files[0]) for sets in labels for each in sets],
    }
    statistics = training_statistics(in_use, labelled_pixels)
    origin = Origin(
        bands, count, variables, files, provenance, statistics, scenes, sources, features, season
    )
    return samples.take_variables(kept), origin


def _with_features(
    request: Request,
    scenes: list[Scene],
    bands: tuple[ModelBand, ...],
    offered: Sequence[StoredBand],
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
    scenes = [scene.take(kept) for scene in scenes]
    names = [str(bands[i]) for i in kept]
    sources = fit_features(request, scenes, names, offered, sample[kept])
    return with_ranges(bands, overall, kept), sources
