"""Find spectral clusters in an image, and map them."""

import logging
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from rsclass import limits
from rsclass.api.mapping import Classification, add_quicklook
from rsclass.credentials import file_name
from rsclass.errors import ImageError, OptionError, no_valid_pixels
from rsclass.features.fitting import fit_features, standardised, useful_features
from rsclass.features.recipe import Recipe
from rsclass.features.request import parse_features
from rsclass.features.source import FeatureSource
from rsclass.inspection.statistics import SceneStatistics
from rsclass.legend import Legend
from rsclass.methods.clustering import Assignment, Clustering, first_centres
from rsclass.methods.parametric import nearest_centre
from rsclass.methods.signatures import Signature, informative_bands, regularised
from rsclass.methods.table import checked_parameters, find_method
from rsclass.model.file import read_model, write_model
from rsclass.model.matching import describe_bands, with_ranges
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.raster.engine import sweep
from rsclass.raster.maps import ClassAreas
from rsclass.raster.opening import open_image
from rsclass.raster.options import ImageOptions, ImagePaths, OutputFormat
from rsclass.raster.scene import Scene
from rsclass.raster.survey import fixed_windows, survey
from rsclass.raster.tile import Source, Tile
from rsclass.samples import Moments, rows_by_class
from rsclass.series.options import SeriesOptions
from rsclass.staging import PathLike, Staging

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_SAMPLED_PATCHES = 48
_SAMPLE_VALUES = 1 << 22  # keeps the default sample of a hyperspectral image in bounds


@dataclass(frozen=True)
class ClusterResult:
    model: Model
    areas: ClassAreas
    clustering: Clustering

    def to_json(self) -> dict[str, Any]:
        run = self.clustering
        return {"passes": run.passes, "converged": bool(run.converged), **self.areas.to_json()}


def cluster(
    image: ImagePaths,
    output: PathLike,
    *,
    k: int = 10,
    method: str = "isodata",
    parameters: Mapping[str, object] | None = None,
    features: Sequence[str] = (),
    series: SeriesOptions | None = None,
    save_model: PathLike | None = None,
    quicklook: PathLike | None = None,
    reading: ImageOptions | None = None,
    output_format: OutputFormat | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> ClusterResult:
    """Write a map of about `k` clusters, numbered from the darkest.

    With `features`, the bands and the features are all standardised first. With `series`, `image`
    is many dates of one place.
    """
    request = parse_features(features)
    clusterer = find_method(method, "clusterer")
    given = checked_parameters(parameters, clusterer.parameters, method)
    arguments = clusterer.arguments(given)
    size, start = arguments.pop("sample"), arguments.pop("init")
    if not 2 <= k <= limits.CLASSES:
        raise OptionError(f"-k must be from 2 to {limits.CLASSES:,}, not {k}.")
    start_model = None if start in ("spread", "kmeans++") else start

    if series:
        from rsclass.series.models import describe_series
        from rsclass.series.reading import read_series

        contents = read_series(image, reading or ImageOptions(), series).as_trained()
        contents.explain()
        scene: Scene = contents.series()
        offered, season = scene.bands, contents.season
        described, band_count = describe_series(contents)
    else:
        opened = open_image(image, reading)
        scene, offered, season = opened.scene(), opened.bands, None
        described, band_count = describe_bands(opened, scene.bands), len(offered)
    inputs = [
        *scene.files,
        start_model,
        *(path for _, path in (request.rasters if request else ())),
    ]
    with Staging([output, save_model, quicklook], inputs=inputs, overwrite=overwrite) as staging:
        count = int(size) if "sample" in given and size != "all" else None
        sample = _sample(scene, len(scene.bands), count, seed)
        overall = Moments.of(sample.T)
        kept = informative_bands([overall], [str(band) for band in described])
        bands = with_ranges(described, overall, kept)
        scene = scene.take(kept)
        source: Scene | FeatureSource = scene
        sample, recipe = sample[kept], None
        statistics = SceneStatistics.of(sample)
        if request:
            used = [str(band) for band in bands if band.used]
            (source,) = fit_features(request, [scene], used, offered, sample)
            # Only now are all the files behind the extra rasters known.
            Staging([output, save_model, quicklook], inputs=source.files, overwrite=True)
            source, sample = _standardised(source, count, seed)
            recipe = source.recipe
        else:
            sample = sample.astype(scene.dtype)  # exact, and the kernel is quicker on it
        pixels = _Pixels(source, sample, everywhere=size == "all")

        if start_model:
            centres = _centres_in(start_model, len(sample), recipe)
        else:
            centres = first_centres(pixels.sample, k, start, seed)
        clustering = clusterer.function(pixels.assign, centres, k, **arguments)
        _explain(clustering, method)

        signatures = regularised(pixels.signatures(clustering.centres, _brightness(recipe)))
        names = ((i, f"cluster {i}", None) for i in range(1, len(signatures) + 1))
        model = Model(
            bands,
            band_count,
            Legend.build(names, clusters=True),
            signatures,
            method="mindist",
            features=recipe,
            season=season,
            training_scene=statistics,
            provenance={"clustering": method, "k": k, "parameters": given, "seed": seed},
        )
        if save_model is not None:
            write_model(model, staging.path(save_model))
        areas = Classification.of(source, model, build_chain(model)).write(
            {"map": staging.path(output)},
            output_format or OutputFormat(),
            {"command": "cluster", "image": file_name(str(scene))},
        )
        add_quicklook(staging, output, areas, quicklook)
    return ClusterResult(model, areas, clustering)


@dataclass(frozen=True)
class _Pixels:
    """What clusters are fitted to: the sample, or every pixel of the scene."""

    source: Source
    sample: np.ndarray
    everywhere: bool

    def assign(self, centres: np.ndarray, earlier: np.ndarray | None) -> Assignment:
        parts = self._each(partial(Assignment.of, centres=centres, earlier=earlier))
        return reduce(operator.add, parts)

    def signatures(self, centres: np.ndarray, shade: list[int] | slice) -> list[Signature]:
        totals: dict[int, Moments] = {}
        for part in self._each(partial(_moments_by_cluster, centres=centres)):
            totals |= {i: totals[i] + more if i in totals else more for i, more in part.items()}
        by_brightness = sorted(totals.values(), key=lambda moments: moments.mean[shade].sum())
        return [
            Signature.of(class_index, moments) for class_index, moments in enumerate(by_brightness)
        ]

    def _each(self, function: Callable[[np.ndarray], Result]) -> Iterator[Result]:
        if not self.everywhere:
            return iter([function(self.sample)])
        # Fixed windows, because sums of floats depend on how they are cut.
        windows = fixed_windows(self.source, len(self.sample))
        results = sweep(self.source, partial(_on_pixels, function), windows, task="Clustering")
        return (result for _, result in results)


def _sample(source: Source, layers: int, count: int | None, seed: int) -> np.ndarray:
    count = count or min(100_000, _SAMPLE_VALUES // layers)
    sample = survey(source, layers, count, patches=_SAMPLED_PATCHES, seed=seed)
    if not sample.size:
        raise no_valid_pixels(source)
    return sample


def _standardised(
    source: FeatureSource, count: int | None, seed: int
) -> tuple[FeatureSource, np.ndarray]:
    """The useful features at unit deviation, and a sample of them."""
    sample = _sample(source, len(source.recipe.features), count, seed)
    overall = Moments.of(sample.T)
    kept = useful_features(source.recipe, [overall])
    recipe = standardised(source.recipe.take(kept), overall.take(kept))
    centres, spreads = recipe.scaling
    return replace(source, recipe=recipe), (sample[kept] - centres[:, None]) / spreads[:, None]


def _brightness(recipe: Recipe | None) -> list[int] | slice:
    """The variables whose sum orders the clusters: the bands, or else the first component."""
    return (recipe.positions("band") or [0]) if recipe else slice(None)


def _on_pixels(function: Callable[[np.ndarray], Result], tile: Tile) -> Result:
    return function(tile.pixels())


def _moments_by_cluster(pixels: np.ndarray, centres: np.ndarray) -> dict[int, Moments]:
    clusters = nearest_centre(centres).predict(pixels).winners
    return {at: Moments.of(pixels.take(rows, axis=1).T) for at, rows in rows_by_class(clusters)}


def _centres_in(path: PathLike, bands: int, recipe: Recipe | None) -> np.ndarray:
    model = read_model(path)
    model.require_signatures(f"-p init={path}")
    centres = np.array([signature.mean for signature in model.signatures])
    theirs = model.features
    if recipe or theirs:
        if not (recipe and theirs and recipe.measures_like(theirs)):
            raise OptionError(
                f"The model {path} has other features than this clustering. Give the same "
                "--features, without pca or patches, which are fitted to each scene."
            )
        (centre, spread), (their_centre, their_spread) = recipe.scaling, theirs.scaling
        return (centres * their_spread + their_centre - centre) / spread
    if centres.shape[1] != bands:
        raise ImageError(
            f"The model {path} has {centres.shape[1]} bands and the image has {bands}. "
            "Choose the model's bands with -b."
        )
    return centres


def _explain(clustering: Clustering, method: str) -> None:
    ending = "converged after" if clustering.converged else "stopped at the limit of"
    log.info(
        f"{method} {ending} {clustering.passes} passes, with {len(clustering.centres)} clusters; "
        f"{clustering.kept_share:.1%} of the pixels kept their cluster in the last pass."
    )
