"""Hold a scene against the training scene before any sweep: its units, its order of bands, and how
much of it is new."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsclass.bands import Band
from rsclass.errors import ImageError, listed
from rsclass.inspection.encodings import Conversion
from rsclass.inspection.order import other_order
from rsclass.inspection.statistics import SIZE, SceneStatistics
from rsclass.inspection.units import other_units
from rsclass.model.matching import match_bands
from rsclass.model.model import Model
from rsclass.raster.opening import Image, open_image
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.raster.patches import inspected
from rsclass.raster.scene import Scene

log = logging.getLogger(__name__)

_TRIED_PIXELS = 160  # that each other reading is tried on
_MOST_SPARE_BANDS = 16
_MUCH_UNLIKE = 0.25
_TRUST = "If the units are the same, pass --trust-units."


@dataclass(frozen=True)
class Inspected:
    scene: Scene
    unlike_share: float | None


def open_for(model: Model, paths: ImagePaths, reading: ImageOptions | None) -> Inspected:
    """The image's bands that the model uses, known to be in its units and order."""
    image = open_image(paths, reading)
    scene = image.scene(match_bands(model.bands, model.image_band_count, image))
    return Inspected(scene, inspect_against(model, scene, image))


def inspect_against(model: Model, scene: Scene, image: Image | None = None) -> float | None:
    """The share of `scene` that is unlike the training, if the model can tell.

    `scene` has the model's bands. With its `image`, other pairings of the bands are tried too.
    """
    training = model.training_scene or _from_signatures(model)
    if training is None or not scene.sample.size:
        return None
    if not scene.units_trusted:
        _require_like(training, model.used_bands, scene, image)
        _require_training_conversion(training, model.used_bands, scene)
    share = training.by_shape.unlike_share(SceneStatistics.of(scene.sample, SIZE // 2).pixels)
    known = "training scene" if model.training_scene else "model's classes"
    if share > _MUCH_UNLIKE:
        log.warning(
            f"About {share:.0%} of {scene} is unlike anything in the {known}, so the map is not to "
            "be trusted there. Mask any cloud, and train with labels from it too (train --scenes)."
        )
    else:
        amount = f"About {share:.0%}" if share >= 0.01 else "Under 1%"
        log.info(f"{amount} of {scene} is unlike the {known}.")
    return share


def require_alike(scenes: Sequence[Scene], images: Sequence[Image] = ()) -> None:
    """Refuse scenes that are in other units than the first, or with `images` in another order."""
    first = scenes[0]
    for number, scene in enumerate(scenes[1:], 1):
        if first.sample.size and scene.sample.size and not first.units_trusted:
            image = images[number] if images else None
            _require_like(SceneStatistics.of(first.sample), first.bands, scene, image, first)


def training_statistics(scenes: Sequence[Scene], labelled: np.ndarray) -> SceneStatistics:
    """The `labelled` pixels, (bands, pixels), add the rare classes that a sample may miss."""
    samples = np.hstack([*(s.sample for s in scenes if s.sample.size), labelled[:, :1]])
    pooled = SceneStatistics.of(samples, SIZE * min(len(scenes), 3)).pixels
    rare = SceneStatistics.of(labelled, pooled.shape[1] // 8 + 1).pixels
    return SceneStatistics(np.hstack([pooled, rare]))


def _require_like(
    training: SceneStatistics,
    trained: Sequence[Band],
    scene: Scene,
    image: Image | None,
    peer: Scene | None = None,
) -> None:
    """Like a model's training, or like a `peer`, which the same options convert."""
    seen, stored_units = SceneStatistics.of(scene.sample, _TRIED_PIXELS), _conversion(scene.bands)
    name, suspects = str(peer or "the model"), []
    if stored_units and (theirs := _conversion(trained)):
        suspects = [
            ("converted otherwise than in training", stored_units.inverse.then(theirs)),
            ("converted once too often", stored_units.inverse),
            ("without the offset that was taken off them", Conversion(1, -stored_units.offset)),
        ]
    found = other_units(
        training,
        seen,
        spectral=[band.measures_light for band in trained],
        offsets_known=(any(b.offset for b in trained), any(b.offset for b in scene.bands)),
        suspects=suspects,
    )
    if found is None:
        if image and not _are_sure(trained, scene.bands, image):
            _require_same_order(training, name, scene, seen, image)
        return
    bands = list(found.bands)
    which = "" if len(bands) == len(trained) else f"in {listed(trained[at] for at in bands)}, "
    likeness = f" They look like {found.what}." if found.what else ""
    if found.remedy and stored_units and not peer:
        remedy = f"With {stored_units.then(found.remedy)} they match."
    else:
        remedy = "Declare their scale and offset in the file (gdal_edit -scale -offset)."
    raise ImageError(
        f"{scene} seems to be in other units than {name}: {which}its values run "
        f"{_span(seen, bands)}, and the training's {_span(training, bands)}.{likeness} "
        f"{remedy} {_TRUST}"
    )


def _require_same_order(
    training: SceneStatistics, name: str, scene: Scene, seen: SceneStatistics, image: Image
) -> None:
    metric = training.by_shape
    if (misfit := metric.misfit(seen.pixels)) < metric.usual:
        return
    in_use, offered = [band.place for band in scene.bands], list(scene.bands)
    spare = [band for band in image.chosen() if band.place not in in_use and band.number]
    # Another sensor may count its bands otherwise.
    if 0 < len(spare) <= _MOST_SPARE_BANDS and misfit > 1.5 * metric.usual:
        offered = [image.converted(b) for b in image.bands if b.place in in_use or b in spare]
        wider = inspected(replace(scene, bands=tuple(offered), fill=()), image.options.nodata)
        seen = SceneStatistics.of(wider.sample, _TRIED_PIXELS) if wider.sample.size else seen
        offered = offered if wider.sample.size else list(scene.bands)
    given = [[band.place for band in offered].index(place) for place in in_use]
    if found := other_order(training, seen, given):
        listing = [band.place for band in image.bands]
        numbers = ",".join(str(listing.index(offered[at].place) + 1) for at in found.bands)
        remedy = "Check which band is which, and list them in the training's order with -b."
        if found.is_sure:
            remedy = f"With -b {numbers} --by-position they match."
        raise ImageError(
            f"The bands of {scene} seem to be in another order than those of {name}. {remedy} "
            "If the order is right, pass --by-position."
        )


def _require_training_conversion(
    training: SceneStatistics, trained: Sequence[Band], scene: Scene
) -> None:
    """A slight conversion hides in the weather, so one that may be forgotten is asked about."""
    theirs = _conversion(trained)
    if (
        scene.units_given
        or _conversion(scene.bands) != Conversion()
        or theirs in (None, Conversion())
    ):
        return
    seen, everything = SceneStatistics.of(scene.sample, _TRIED_PIXELS), list(range(len(trained)))
    misfit = training.by_level.misfit
    if theirs and misfit(theirs(seen.pixels)) < 1.5 * misfit(seen.pixels) and theirs.scale > 0.05:
        raise ImageError(
            f"The model was trained on values converted by {theirs}, and {scene} declares no "
            f"conversion: its values run {_span(seen, everything)}, and the training's "
            f"{_span(training, everything)}. Pass the same options or, if it needs none, --scale 1."
        )


def _are_sure(trained: Sequence[Band], offered: Sequence[Band], image: Image) -> bool:
    """Whether the user or the files leave no doubt of the pairing. Bare numbers do."""
    return image.options.by_position or all(
        (ours.centre and theirs.centre) or (ours.name and theirs.name and not ours.number)
        for ours, theirs in zip(trained, offered, strict=True)
    )


def _conversion(bands: Sequence[Band]) -> Conversion | None:
    """The one that all of them have."""
    conversions = {Conversion(band.scale, band.offset) for band in bands}
    return conversions.pop() if len(conversions) == 1 else None


def _span(scene: SceneStatistics, bands: list[int]) -> str:
    return f"from {scene.low[bands].min():.6g} to {scene.high[bands].max():.6g}"


def _from_signatures(model: Model) -> SceneStatistics | None:
    """For imported signatures and older models: pixels as their classes would have."""
    random, recipe, count = np.random.default_rng(0), model.features, len(model.used_bands)
    ranges = np.array([(band.low, band.high) for band in model.used_bands], float)
    axes = recipe.components if recipe else None
    of_bands = recipe.positions("component" if axes else "band") if recipe else list(range(count))
    # Spectra from a library have any scale, and angles do not depend on it.
    is_scaleless = np.isnan(ranges).any() and (model.method == "sam" or axes)
    if (
        not model.has_signatures
        or is_scaleless
        or len(of_bands) < (len(axes.biases) if axes else count)
    ):
        return None
    parts, size = [], max(SIZE // len(model.signatures), 1)
    for signature in model.signatures:
        mean, covariance = signature.mean[of_bands], signature.covariance
        spread = (
            np.diag((mean / 10) ** 2)
            if covariance is None
            else covariance[np.ix_(of_bands, of_bands)]
        )
        parts.append(random.multivariate_normal(mean, spread, size, "ignore", method="eigh"))
    centres, spreads = recipe.take(of_bands).scaling if recipe else (0, 1)
    values = np.vstack(parts) * spreads + centres
    if axes:  # what they leave out is taken from low in each band's range, as most land is
        usual = ranges @ [0.75, 0.25]
        values = (
            usual + (values - axes.biases - axes.weights @ usual) @ np.linalg.pinv(axes.weights).T
        )
    return SceneStatistics.of(values.T)
