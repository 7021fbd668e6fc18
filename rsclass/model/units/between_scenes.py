"""Notice training scenes in other units than each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsclass.errors import ImageError
from rsclass.model.dark_end import DarkEnd, offset_beside
from rsclass.model.units.values import Values, are_far_apart, is_recent, offset_is_known, sample_of
from rsclass.raster.scene import Scene


def require_common_units(scenes: Sequence[Scene]) -> None:
    """Refuse training scenes that no light could make as different as they are."""
    samples = ((scene, sample_of(scene)) for scene in scenes if scenes[1:])
    known_samples = [(scene, sample) for scene, sample in samples if sample.size]
    for scene, sample in known_samples[1:]:
        first, theirs = known_samples[0]
        seen, known = Values.of(sample, scene), Values.of(theirs, first)
        is_gross = are_far_apart(seen, replace(known, typical=max(known.high, -known.low)))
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
    if len(one[1]) < 3 or offset_is_known(one[0]):
        return False
    is_likely = is_recent(one[0])
    is_lifted = dark.is_lifted_from(theirs, is_likely=is_likely)
    return is_lifted and (is_likely or dark.floor - theirs.floor > 0.85)


def _floors_differ_by_offset(first: np.ndarray, second: np.ndarray) -> bool:
    """Sentinel-2's offset lifts every band's darkest values alike; haze lifts blue the most."""
    lower, upper = sorted((np.percentile(s, 1, axis=1) for s in (first, second)), key=np.min)
    step = offset_beside(upper.min())
    alike = np.abs((upper - lower) / step - 1) < 0.15
    return bool(lower.min() < 0.8 * step and upper.min() > 0.95 * step and alike.mean() > 0.6)
