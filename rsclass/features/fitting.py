"""From a request to a recipe that suits the scenes at hand."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rsclass import limits
from rsclass.dates import split_period
from rsclass.errors import OptionError, listed
from rsclass.features.rasters import FeatureRaster, raster_names
from rsclass.features.recipe import ExtraRaster, Feature, Recipe
from rsclass.features.request import INDICES, PATCH_KINDS, WINDOW_KINDS, Request
from rsclass.features.roles import find_role, find_typed
from rsclass.features.source import FeatureSource
from rsclass.methods.projection import Projection, principal_components
from rsclass.methods.signatures import informative_bands
from rsclass.raster.bands import StoredBand
from rsclass.raster.scene import Scene
from rsclass.samples import Moments, total_moments

log = logging.getLogger(__name__)

_LIKENESS_AXES = 3
_LIKENESS_SHARE = 0.5  # of the scene's spread


def fit_features(
    request: Request,
    scenes: Sequence[Scene],
    names: Sequence[str],
    offered: Sequence[StoredBand],
    sample: np.ndarray,
) -> list[FeatureSource]:
    """A source for each scene, all with one recipe that starts with the bands.

    `names` and `sample` (bands, pixels) are of the scenes' bands. `offered` are all the first
    image's, which users count by. `useful_features` drops the bands where components replace them.
    """
    request = request.for_bands(len(names))
    features = [Feature(name, "band", (i,)) for i, name in enumerate(names)]
    components, layers = None, list(names)
    if request.components:
        components = principal_components(sample, request.components)
        layers = [f"PC{number}" for number in range(1, len(components.weights) + 1)]
        features += [Feature(name, "component", (i,)) for i, name in enumerate(layers)]
        share = components(sample).var(axis=1, ddof=1).sum() / len(names)
        log.info(
            f"{len(layers)} principal components replace the {len(names)} bands, "
            f"and hold {share:.1%} of their variance."
        )
    features += _indices(request, names, offered, scenes[0].bands)
    features += [
        Feature(f"{kind}{width}({name})", kind, (i,), width)
        for kind, width in request.windows
        for i, name in enumerate(layers)
    ]

    overlays = [
        tuple(
            FeatureRaster.open(path, scene.grid, categorical=kind == "category")
            for kind, path in request.rasters
        )
        for scene in scenes
    ]
    rasters = []
    for number, name in enumerate(raster_names([path for _, path in request.rasters])):
        raster, opened = _extra_raster(name, number, [each[number] for each in overlays])
        rasters.append(raster)
        features += opened
    limits.require_within(len(features), limits.BANDS, "features", "Add pca=10 to --features.")
    has_patches = any(kind in PATCH_KINDS for kind, _ in request.windows)
    likeness = _likeness(sample) if has_patches else None
    recipe = Recipe(tuple(features), components, tuple(rasters), likeness)
    return [
        FeatureSource(scene, recipe, opened) for scene, opened in zip(scenes, overlays, strict=True)
    ]


def useful_features(recipe: Recipe, moments: Sequence[Moments]) -> list[int]:
    """The positions of the features to keep, given the moments of each class."""
    categories = recipe.positions("category")
    replaced = recipe.positions("band") if recipe.components else []
    measured = sorted(set(range(len(recipe.features))) - {*categories, *replaced})
    parts = [part.take(measured) for part in moments]
    kept = [measured[i] for i in informative_bands(parts, recipe.take(measured).names)]
    # Two categories mirror each other, but both stay: a third, met later, is neither.
    seen = total_moments(moments).maximum > 0
    return sorted([*kept, *(position for position in categories if seen[position])])


def standardised(recipe: Recipe, pixels: Moments) -> Recipe:
    """The recipe with unit deviations, so that no feature rules a distance by its units.

    Categories stay 0 or 1. Components share one spread, or the last, mostly noise, would weigh
    as much as the first.
    """
    variances = np.diag(pixels.covariance)
    features = []
    for position, feature in enumerate(recipe.features):
        peers = [position]
        if recipe.components and feature.kind in ("component", *WINDOW_KINDS):
            same_kind = recipe.positions(feature.kind)
            peers = [i for i in same_kind if recipe.features[i].number == feature.number]
        centre, spread = float(pixels.mean[position]), float(np.sqrt(variances[peers].mean()))
        scaled = replace(feature, name=f"z({feature.name})", centre=centre, spread=spread)
        features.append(feature if feature.kind == "category" else scaled)
    return replace(recipe, features=tuple(features))


def _likeness(sample: np.ndarray) -> Projection:
    """The first components, in units of the distance at which pixels stop being alike."""
    axes = principal_components(sample, _LIKENESS_AXES)
    unit = _LIKENESS_SHARE * np.sqrt(len(sample))
    return Projection(axes.weights / unit, axes.biases / unit)


def _indices(
    request: Request,
    names: Sequence[str],
    offered: Sequence[StoredBand],
    used: Sequence[StoredBand],
) -> Iterator[Feature]:
    for index in request.indices:
        for suffix, of_period, choices in _periods(offered, used):
            bands = [used[at] for at in of_period]
            found = [find_role(role, request.roles, choices, bands) for role in INDICES[index]]
            pair = tuple(of_period[position] for position in found if position is not None)
            if len(set(pair)) < 2:
                first, second = INDICES[index]
                raise OptionError(
                    f"{index} needs the {first} and {second} bands, and it is not clear which they "
                    f"are among {listed(names[at] for at in of_period)}. "
                    f"Say so: --features {index},{first}=BAND,{second}=BAND."
                )
            if of_period[0] == 0:
                both = f"{names[pair[0]]} and {names[pair[1]]}"
                log.info(f"{index}{suffix} is the normalised difference of {both}.")
            yield Feature(index + suffix, "index", pair)
    for typed in request.differences:
        for _, of_period, choices in _periods(offered, used, whole=any(map(split_period, typed))):
            pair = tuple(
                of_period[find_typed(band, choices, [used[at] for at in of_period])]
                for band in typed
            )
            yield Feature(f"nd({names[pair[0]]}:{names[pair[1]]})", "index", pair)


def _periods(
    offered: Sequence[StoredBand], used: Sequence[StoredBand], *, whole: bool = False
) -> Iterator[tuple[str, list[int], Sequence[StoredBand]]]:
    """A series has an index for each period: its suffix, its places in `used`, and its bands."""
    if whole or not all(band.date and split_period(band.name) for band in offered):
        yield "", list(range(len(used))), offered
        return
    by_start = defaultdict(list)
    for at, band in enumerate(used):
        by_start[band.date].append(at)
    # A period that only repeats its neighbour has lost its bands.
    most = max(map(len, by_start.values()))
    for start, of_period in by_start.items():
        choices = [b for b in offered if b.date == start]
        if len(of_period) == most:
            yield (
                f"_{start}",
                of_period,
                [replace(b, name=str(b).rpartition("_")[0]) for b in choices],
            )


def _extra_raster(
    name: str, number: int, overlays: Sequence[FeatureRaster]
) -> tuple[ExtraRaster, list[Feature]]:
    raster = overlays[0].raster
    path = os.fspath(Path(raster.path).resolve()) if Path(raster.path).is_file() else raster.path
    if overlays[0].categorical:
        codes = sorted(set().union(*(overlay.codes() for overlay in overlays)))
        features = [Feature(f"{name}={code}", "category", (number,), code) for code in codes]
        return ExtraRaster(name, path, 1), features
    ranges = np.array([overlay.ranges() for overlay in overlays])
    ends = zip(ranges.min(axis=(0, 2)).tolist(), ranges.max(axis=(0, 2)).tolist(), strict=True)
    return ExtraRaster(name, path, raster.count, tuple(ends)), [
        Feature(name if raster.count == 1 else f"{name}:{band}", "raster", (number,), band)
        for band in range(1, raster.count + 1)
    ]
