"""Notice an image in other units than a model's training pixels.

Brightness alone cannot tell an offset from cloud, or a scale from open water. So short of a gap
that no light explains, an image is refused only when it resembles no class as it is, and does once
converted in one of the ways that products really differ. Sentinel-2's offset, which haze can
disguise, also shows in the darkest values: see `dark_end`.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rsclass.errors import ImageError, listed
from rsclass.methods import parametric
from rsclass.methods.signatures import regularised
from rsclass.model.dark_end import DarkEnd
from rsclass.model.model import Model
from rsclass.model.units.training_images import has_recent_training, was_trained_on
from rsclass.model.units.values import (
    SAME,
    Values,
    are_far_apart,
    is_recent,
    offset_is_known,
    sample_of,
)
from rsclass.raster.products.base import Conversion
from rsclass.raster.scene import Scene

log = logging.getLogger(__name__)

_AXES = 6


def require_same_units(model: Model, scene: Scene, sample: np.ndarray | None = None) -> None:
    """Refuse `scene`, whose bands are the model's, if it seems to be in other units."""
    trained = Values.trained(model)
    if trained is None or not (sample := sample_of(scene) if sample is None else sample).size:
        return
    check = _Check(model, trained, scene, sample)
    check.require_training_conversion()
    if not check.is_gross:
        check.require_band_magnitudes()
        check.require_same_offset()
    if check.is_in_doubt():
        check.require_no_better_conversion()


class _Check:
    """A sample of a scene, beside what a model knows of its training pixels."""

    def __init__(self, model: Model, trained: Values, scene: Scene, sample: np.ndarray) -> None:
        self.model, self.trained, self.scene, self.sample = model, trained, scene, sample
        self.seen = Values.of(sample, scene)
        self.is_gross = are_far_apart(self.seen, trained)
        self.ranges = f"its values run {self.seen}, and the training pixels' {trained}"
        self.distances = _distances(model)
        self.as_it_is = self.distances(sample)
        # In a few components, a pixel with an offset may well pass for one of a brighter class.
        self.in_components = bool(model.recipe and model.recipe.components)

    def require_training_conversion(self) -> None:
        ratio = self.seen.typical / self.trained.typical
        if forgotten := _forgotten_conversion(self.model, self.scene, ratio):
            raise ImageError(
                f"The model was trained on values converted by {_flags(forgotten)}, and "
                f"{self.scene} declares no conversion: {self.ranges}. Pass the same options or, "
                "if its values need none, --scale 1."
            )

    def require_band_magnitudes(self) -> None:
        """One band in units of its own, such as elevation, can hide the others' gap."""
        off = []
        for band, values in zip(self.model.used_bands, self.sample, strict=True):
            reach, typical = max(abs(band.low or 0), abs(band.high or 0)), np.abs(values).mean()
            if reach and typical and not 1e-3 < typical / reach < 100:
                seen = f"{values.min():.6g} to {values.max():.6g}"
                off.append(f"{band} ({seen}; trained on {band.low:.6g} to {band.high:.6g})")
        if 2 * len(off) > len(self.sample):
            raise ImageError(
                f"Some bands of {self.scene} seem to be in other units than the model: "
                f"{listed(off, 3)}. Declare their scale in the file. If the units are the same, "
                "pass --trust-units."
            )

    def require_same_offset(self) -> None:
        if len(self.sample) < 3 or not (known := DarkEnd.of_model(self.model)):
            return
        dark = DarkEnd.of_sample(self.sample, self.scene.bands)
        if not (shift := _offset_between(dark, self.scene, known, self.model)):
            return
        # Bright ground has no dark end either, but then the classes match it as it is. Labelled
        # pixels may just be bright, so against them any better fit will do.
        fits_better = np.median(self.as_it_is) < np.median(self.distances(self.sample + shift))
        if fits_better and (shift > 0 or _resemblance(self.as_it_is) > 0.9):
            return
        one, other = "It seems to have", "the training image has"
        if shift > 0:
            one, other = "The training image seems to have", "this one has"
        raise self._refusal(
            f"{one} the offset that Sentinel-2 adds since January 2022, as no band goes much below "
            f"{abs(shift):g}, and {other} not. If so, pass {self._flags((1, shift))} to match "
            "them. If thin cloud or bright ground is the cause, pass --trust-units."
        )

    def is_in_doubt(self) -> bool:
        may_be_offset = any(map(self._is_offset, self._conversions()))
        is_unlike = _resemblance(self.as_it_is) <= 0.25
        return is_unlike or may_be_offset or self.is_gross or self.in_components

    def require_no_better_conversion(self) -> None:
        tried = {c: self.distances(self.sample * c[0] + c[1]) for c in self._conversions()}
        best = min(tried, key=lambda conversion: np.median(tried[conversion]))
        remedy = self._remedy(best, tried[best])
        if remedy and (self.is_gross or not was_trained_on(self.model, self.scene)):
            raise self._refusal(f"{remedy}. If the units are the same, pass --trust-units.")
        if np.isfinite(self.as_it_is).all() and _resemblance(self.as_it_is) < 0.05:
            hint = "" if best == SAME else f" If it is the units, try {self._flags(best)}."
            log.warning(
                f"Hardly any pixel of {self.scene} resembles a class: {self.ranges}. Cloud, "
                f"another season or other units may be the cause.{hint}"
            )

    def _remedy(self, best: Conversion, converted: np.ndarray) -> str | None:
        """None if the `converted` distances are too little of a gain to blame the units."""
        flags = self._flags(best)
        before, after = _resemblance(self.as_it_is), _resemblance(converted)
        is_nearer = np.median(converted) < 0.6 * np.median(self.as_it_is)
        if after > 0.4 and (after > 10 * before or (self.in_components and is_nearer)):
            return f"With {flags} they match its classes"
        # Clusters tile all of a scene's values, so a shifted image still falls near some of them.
        is_telling = (before < 0.05 and is_nearer) or after > max(0.95, before + 0.3)
        if self._is_offset(best) and is_telling:
            return f"With {flags}, for Sentinel-2's offset, they come much nearer to its classes"
        if not self.is_gross:
            return None
        if best == SAME:
            power = 10.0 ** round(np.log10(self.trained.typical / self.seen.typical / 2))
            flags = self._flags((power, 0.0))
        return f"Convert them with --scale and --offset ({flags} gives the right magnitude)"

    def _conversions(self) -> Iterator[Conversion]:
        yield SAME
        for scale, offset in self.seen.encodings():
            for their_scale, their_offset in self.trained.encodings():
                yield scale / their_scale, (offset - their_offset) / their_scale
        # The scene's own conversion may be the fault: undo it, and apply the training's.
        ours, theirs = self.model.used_bands[0], self.scene.bands[0]
        scale = ours.scale / theirs.scale
        yield scale, ours.offset - theirs.offset * scale

    def _is_offset(self, conversion: Conversion) -> bool:
        """Whether this takes off Sentinel-2's offset, just above which only the image stops."""
        scale, offset = conversion
        step = -offset if scale == 1 else 0
        return self.trained.low < 0.8 * step and 0.95 * step < self.seen.low < 1.4 * step

    def _flags(self, conversion: Conversion) -> str:
        """The options that apply `conversion` on top of the scene's own."""
        band, (scale, offset) = self.scene.bands[0], conversion
        return _flags((band.scale * scale, band.offset * scale + offset))

    def _refusal(self, advice: str) -> ImageError:
        return ImageError(
            f"{self.scene} seems to be in other units than the model: {self.ranges}. {advice}"
        )


def _forgotten_conversion(model: Model, scene: Scene, ratio: float) -> Conversion | None:
    """The training's conversion, if the scene has none and may well need it."""
    if scene.units_given or any((band.scale, band.offset) != SAME for band in scene.bands):
        return None
    for band in model.used_bands:
        # Only where the scale is huge or tiny does magnitude show if it was applied already.
        shows = not 1e-3 < abs(band.scale) < 1e3
        applied = shows and ratio > 0 and abs(np.log(ratio)) < abs(np.log(ratio * abs(band.scale)))
        if (band.scale, band.offset) != SAME and not applied:
            return band.scale, band.offset
    return None


def _offset_between(seen: DarkEnd, scene: Scene, trained: DarkEnd, model: Model) -> float:
    """What to add to the scene's values if only it, or only the training, seems offset; else 0."""
    if seen.is_lifted_from(trained, is_likely=is_recent(scene)) and not offset_is_known(scene):
        shift = -seen.step
    elif any(band.offset for band in model.used_bands):
        return 0
    else:
        shift = seen.step * trained.is_lifted_from(seen, is_likely=has_recent_training(model))
    return shift if shift and not was_trained_on(model, scene) else 0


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


def _flags(conversion: Conversion) -> str:
    scale, offset = conversion
    has_offset = abs(offset) > 1e-9 * abs(scale)
    flags = [f"--scale {scale:.8g}"] * (abs(scale - 1) > 1e-12 or not has_offset)
    return " ".join(flags + [f"--offset {offset:.8g}"] * has_offset)
