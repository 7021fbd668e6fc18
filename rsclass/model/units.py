"""Notice an image in other units than a model's training pixels.

Brightness alone cannot tell an offset from cloud, or a scale from open water. So short of a gap
that no light explains, an image is refused only when it resembles no class as it is, and does once
converted in one of the ways that products really differ. Sentinel-2's offset, which haze can
disguise, also shows in the darkest values: see `dark_end`.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rsclass import settings
from rsclass.errors import ImageError, listed
from rsclass.methods import parametric
from rsclass.methods.signatures import regularised
from rsclass.model.dark_end import DarkEnd
from rsclass.model.model import Model
from rsclass.raster.products import is_product_metadata
from rsclass.raster.products.baseline import may_have_offset
from rsclass.raster.scene import Scene
from rsclass.raster.survey import survey

log = logging.getLogger(__name__)

Conversion = tuple[float, float]  # scale and offset

_SAME: Conversion = (1.0, 0.0)
# Cloud is at most some ten times brighter than land, and water some thirty times darker.
_GROSSLY_BRIGHTER, _GROSSLY_DARKER = 20, 60
_LANDSAT: Conversion = (2.75e-5, -0.2)
_AXES = 6


@dataclass(frozen=True)
class _Values:
    """The spread of some pixels over all their bands."""

    low: float
    high: float
    typical: float  # of a pixel's brightest band
    eight_bit: bool

    @classmethod
    def of(cls, sample: np.ndarray, scene: Scene) -> "_Values":
        low, high = np.sort(sample, axis=None)[[sample.size // 200, -1 - sample.size // 200]]
        # Dark water stays under 255 in 16-bit integers too.
        may_be_bytes = scene.bands[0].dtype not in (np.int16, np.uint16)
        typical = np.abs(sample).max(axis=0).mean()
        return cls(float(low), float(high), float(typical), may_be_bytes and _are_bytes(sample))

    @classmethod
    def trained(cls, model: Model) -> "_Values | None":
        ranges = np.array([(band.low, band.high) for band in model.used_bands], float)
        eight_bit = _are_bytes(ranges)
        if np.isnan(ranges).any():
            # Imported signatures have only their means to show. Angles do not depend on scale.
            if model.features or model.method == "sam":
                return None
            ranges = np.array([signature.mean for signature in model.signatures])
        low, high = float(ranges.min()), float(ranges.max())
        return cls(low, high, max(-low, high), eight_bit) if ranges.any() else None

    def __str__(self) -> str:
        return f"from {self.low:.6g} to {self.high:.6g}"

    def encodings(self) -> Iterator[Conversion]:
        """The ways to reflectance from the units that these values may be in."""
        if self.high < 20:
            yield _SAME
        elif self.high <= 255:
            yield 1 / 255, 0.0
        if self.high >= 20 and not self.eight_bit:
            yield 1e-4, 0.0
        # Sentinel-2's offset of 1,000 leaves no value much below it.
        if 0.09 < self.low < self.high < 20:
            yield 1.0, -0.1
        if self.low > 900:
            yield 1e-4, -0.1
        if self.is_like_landsat:
            yield _LANDSAT

    @property
    def is_like_landsat(self) -> bool:
        """Collection 2 stores zero reflectance as 7,273."""
        return self.low > 5000


def require_same_units(model: Model, scene: Scene) -> None:
    """Refuse `scene`, whose bands are the model's, if it seems to be in other units."""
    trained = _Values.trained(model)
    if trained is None or not (sample := _sample(scene)).size:
        return
    seen = _Values.of(sample, scene)
    ranges = f"its values run {seen}, and the training pixels' {trained}"
    if forgotten := _forgotten_conversion(model, scene, seen.typical / trained.typical):
        raise ImageError(
            f"The model was trained on values converted by {_flags(forgotten)}, and {scene} "
            f"declares no conversion: {ranges}. Pass the same options or, if its values need none, "
            "--scale 1."
        )

    distances = _distances(model)
    is_gross = _is_gross(seen, trained)
    as_it_is = distances(sample)
    # In a few components, a pixel with an offset may well pass for one of a brighter class.
    in_components = bool(model.recipe and model.recipe.components)
    options = list(_conversions(model, scene, seen, trained))
    if not is_gross:
        _require_band_magnitudes(model, scene, sample)
    if not is_gross and len(sample) > 2 and (known := DarkEnd.of_model(model)):
        dark = DarkEnd.of_sample(sample, scene.bands)
        shift = _offset_between(dark, scene, known, model)
        # Labelled pixels may just be bright, so against them any better fit will do.
        enough = 0.9 if shift < 0 else -1
        if shift and not _fits_better(as_it_is, distances(sample + shift), enough):
            raise ImageError(_offset_refusal(scene, shift, ranges))
    may_be_offset = any(_is_offset(option, seen, trained) for option in options)
    if _resemblance(as_it_is) > 0.25 and not (is_gross or in_components or may_be_offset):
        return
    converted = [distances(sample * scale + offset) for scale, offset in options]
    best = min(range(len(options)), key=lambda option: np.median(converted[option]))
    flags = _flags(_on_top_of(scene, options[best]))
    before, after = _resemblance(as_it_is), _resemblance(converted[best])
    is_nearer = np.median(converted[best]) < 0.6 * np.median(as_it_is)
    # Clusters tile all of a scene's values, so a shifted image still falls near some of them.
    is_telling = (before < 0.05 and is_nearer) or after > max(0.95, before + 0.3)
    if after > 0.4 and (after > 10 * before or (in_components and is_nearer)):
        remedy = f"With {flags} they match its classes"
    elif _is_offset(options[best], seen, trained) and is_telling:
        remedy = f"With {flags}, for Sentinel-2's offset, they come much nearer to its classes"
    elif is_gross:
        if options[best] == _SAME:
            power = 10.0 ** round(np.log10(trained.typical / seen.typical / 2))
            flags = _flags(_on_top_of(scene, (power, 0.0)))
        remedy = f"Convert them with --scale and --offset ({flags} gives the right magnitude)"
    else:
        if np.isfinite(as_it_is).all() and before < 0.05:
            hint = "" if options[best] == _SAME else f" If it is the units, try {flags}."
            log.warning(
                f"Hardly any pixel of {scene} resembles a class: {ranges}. Cloud, another season "
                f"or other units may be the cause.{hint}"
            )
        return
    raise ImageError(
        f"{scene} seems to be in other units than the model: {ranges}. {remedy}. "
        "If the units are the same, pass --trust-units."
    )


def _offset_between(seen: DarkEnd, scene: Scene, trained: DarkEnd, model: Model) -> float:
    """What to add to the scene's values if only it, or only the training, seems offset; else 0."""
    if seen.is_lifted_from(trained, is_likely=_is_recent(scene)) and not _offset_is_known(scene):
        return -seen.step
    is_likely = any(may_have_offset(name, {}) for name in _training_images(model))
    is_known = any(band.offset for band in model.used_bands)
    return seen.step if trained.is_lifted_from(seen, is_likely=is_likely) and not is_known else 0


def _is_recent(scene: Scene) -> bool:
    return any(may_have_offset(band.raster.path, band.raster.tags) for band in scene.bands)


def _offset_is_known(scene: Scene) -> bool:
    has_metadata = any(is_product_metadata(Path(file)) for file in scene.image_files)
    return any(band.offset for band in scene.bands) or (has_metadata and not scene.units_given)


def _training_images(model: Model) -> list[str]:
    names = model.provenance.get("images")
    return list(map(str, names)) if isinstance(names, list) else []


def _fits_better(as_it_is: np.ndarray, shifted: np.ndarray, enough: float) -> bool:
    """Bright ground has no dark end either, but then the classes match it as it is."""
    return _resemblance(as_it_is) > enough and np.median(as_it_is) < np.median(shifted)


def _offset_refusal(scene: Scene, shift: float, ranges: str) -> str:
    sides = "It seems to have", "the training image has"
    if shift > 0:
        sides = "The training image seems to have", "this one has"
    return (
        f"{scene} seems to be in other units than the model: {ranges}. {sides[0]} the offset that "
        f"Sentinel-2 adds since January 2022, as no band goes much below {abs(shift):g}, and "
        f"{sides[1]} not. If so, pass {_flags(_on_top_of(scene, (1, shift)))} to match them. If "
        "thin cloud or bright ground is the cause, pass --trust-units."
    )


def require_common_units(scenes: Sequence[Scene]) -> None:
    """Refuse training scenes that no light could make as different as they are."""
    samples = ((scene, _sample(scene)) for scene in scenes if scenes[1:])
    known_samples = [(scene, sample) for scene, sample in samples if sample.size]
    for scene, sample in known_samples[1:]:
        first, theirs = known_samples[0]
        seen, known = _Values.of(sample, scene), _Values.of(theirs, first)
        is_gross = _is_gross(seen, replace(known, typical=max(known.high, -known.low)))
        pair = (scene, sample), (first, theirs)
        is_offset = _alone_has_offset(*pair) or _alone_has_offset(*pair[::-1])
        if is_gross or is_offset or _floors_differ_by_offset(sample, theirs):
            raise ImageError(
                f"{scene} seems to be in other units than {first}: its values run {seen}, and the "
                f"other's {known}. Convert one, or declare its scale and offset in the file. "
                "If the units are the same, pass --trust-units."
            )


def _alone_has_offset(one: tuple[Scene, np.ndarray], other: tuple[Scene, np.ndarray]) -> bool:
    """Training may well take in thin cloud on purpose, so it takes more of a gap, or a name."""
    dark, theirs = (DarkEnd.of_sample(sample, scene.bands) for scene, sample in (one, other))
    if len(one[1]) < 3 or _offset_is_known(one[0]):
        return False
    is_likely = _is_recent(one[0])
    is_lifted = dark.is_lifted_from(theirs, is_likely=is_likely)
    return is_lifted and (is_likely or dark.floor - theirs.floor > 0.85)


def _floors_differ_by_offset(first: np.ndarray, second: np.ndarray) -> bool:
    """Sentinel-2's offset lifts every band's darkest values alike; haze lifts blue the most."""
    lower, upper = sorted((np.percentile(s, 1, axis=1) for s in (first, second)), key=np.min)
    step = 1000 if upper.min() > 20 else 0.1
    alike = np.abs((upper - lower) / step - 1) < 0.15
    return bool(lower.min() < 0.8 * step and upper.min() > 0.95 * step and alike.mean() > 0.6)


def _require_band_magnitudes(model: Model, scene: Scene, sample: np.ndarray) -> None:
    """One band in units of its own, such as elevation, can hide the others' gap."""
    off = []
    for band, values in zip(model.used_bands, sample, strict=True):
        reach, typical = max(abs(band.low or 0), abs(band.high or 0)), np.abs(values).mean()
        if reach and typical and not 1e-3 < typical / reach < 100:
            seen = f"{values.min():.6g} to {values.max():.6g}"
            off.append(f"{band} ({seen}; trained on {band.low:.6g} to {band.high:.6g})")
    if 2 * len(off) > len(sample):
        raise ImageError(
            f"Some bands of {scene} seem to be in other units than the model: {listed(off, 3)}. "
            "Declare their scale in the file. If the units are the same, pass --trust-units."
        )


def _sample(scene: Scene) -> np.ndarray:
    # Of a large scene, thin strips tell as much as squares, for a quarter of the reading.
    rows = 128 if scene.grid.height * scene.grid.width > 1 << 22 else 512
    # A few tiles are not worth a trip to a cluster.
    with settings.using(scheduler=None):
        return survey(scene, len(scene.bands), 1500, patches=4, seed=0, rows=rows)


def _are_bytes(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and 20 <= values.max() <= 255 and not (values % 1).any())


def _forgotten_conversion(model: Model, scene: Scene, ratio: float) -> Conversion | None:
    """The training's conversion, if the scene has none and may well need it."""
    if scene.units_given or any((band.scale, band.offset) != _SAME for band in scene.bands):
        return None
    for band in model.used_bands:
        # Only where the scale is huge or tiny does magnitude show if it was applied already.
        shows = not 1e-3 < abs(band.scale) < 1e3
        applied = shows and ratio > 0 and abs(np.log(ratio)) < abs(np.log(ratio * abs(band.scale)))
        if (band.scale, band.offset) != _SAME and not applied:
            return band.scale, band.offset
    return None


def _is_gross(seen: _Values, trained: _Values) -> bool:
    """Whether the gap is one that neither cloud nor water could explain."""
    return (
        seen.typical > trained.typical * _GROSSLY_BRIGHTER
        or 0 < seen.typical < trained.typical / _GROSSLY_DARKER
        or (seen.eight_bit and trained.high > 2000)
        or (trained.eight_bit and seen.typical > 500)
        or (trained.typical < 1 and seen.typical > 4)
        # Brighter than any cloud throughout, or far below Landsat's zero.
        or (seen.is_like_landsat and seen.typical > 11_000 and trained.low < 2500)
        or (trained.is_like_landsat and trained.high > 11_000 and seen.low < 2500)
    )


def _is_offset(conversion: Conversion, seen: _Values, trained: _Values) -> bool:
    """Whether this takes off Sentinel-2's offset, just above which only the image's values stop."""
    scale, offset = conversion
    step = -offset if scale == 1 else 0
    return trained.low < 0.8 * step and 0.95 * step < seen.low < 1.4 * step


def _distances(model: Model) -> Callable[[np.ndarray], np.ndarray]:
    """How far pixels lie from the nearest class, where 1 leaves room for another day's light."""
    recipe, own = model.recipe, _spectral_variables(model)
    if not own or any(signature.covariance is None for signature in model.signatures):
        return lambda pixels: np.full(pixels.shape[1], np.inf)
    signatures = [
        replace(s, mean=s.mean[own], covariance=s.covariance[np.ix_(own, own)])
        for s in model.signatures
        if s.covariance is not None
    ]
    rule = parametric.mahalanobis(regularised(signatures))
    matrices = rule.weights
    assert matrices is not None

    def distances(pixels: np.ndarray) -> np.ndarray:
        values = recipe.spectral(pixels, own) if recipe else pixels[own]
        # So few pixels are not worth a kernel, which a first run would have to compile.
        squares = np.full(values.shape[1], np.inf)
        for weights, biases in zip(matrices, rule.biases, strict=True):
            offsets = weights[:, : len(own)] @ values + biases[:, None]
            squares = np.minimum(squares, np.einsum("ij,ij->j", offsets, offsets))
        return np.sqrt(squares) / (2 + np.sqrt(2 * len(own)))

    return distances


def _spectral_variables(model: Model) -> list[int]:
    """A few bands, or else the first components. Many would react to any change of season."""
    recipe = model.recipe
    bands = recipe.positions("band") if recipe else list(range(len(model.used_bands)))
    if recipe and not bands:
        return recipe.positions("component")[:_AXES]
    return sorted({bands[i] for i in np.linspace(0, len(bands) - 1, _AXES, dtype=int)})


def _resemblance(distances: np.ndarray) -> float:
    return float(np.mean(distances < 1))


def _conversions(
    model: Model, scene: Scene, seen: _Values, trained: _Values
) -> Iterator[Conversion]:
    yield _SAME
    for scale, offset in seen.encodings():
        for their_scale, their_offset in trained.encodings():
            yield scale / their_scale, (offset - their_offset) / their_scale
    # The scene's own conversion may be the fault: undo it, and apply the training's.
    ours, theirs = model.used_bands[0], scene.bands[0]
    scale = ours.scale / theirs.scale
    yield scale, ours.offset - theirs.offset * scale


def _on_top_of(scene: Scene, conversion: Conversion) -> Conversion:
    band = scene.bands[0]
    return band.scale * conversion[0], band.offset * conversion[0] + conversion[1]


def _flags(conversion: Conversion) -> str:
    scale, offset = conversion
    has_offset = abs(offset) > 1e-9 * abs(scale)
    flags = [f"--scale {scale:.8g}"] * (abs(scale - 1) > 1e-12 or not has_offset)
    return " ".join(flags + [f"--offset {offset:.8g}"] * has_offset)
