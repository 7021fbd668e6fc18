"""Does an image fit the training scene decisively better in other units than the given ones?

Cloud, haze and season make an image fit badly too, but then no other reading fits well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from rsclass.inspection.encodings import ENCODINGS, LEVEL_1, Conversion, decibel_readings
from rsclass.inspection.statistics import SceneStatistics

DECISIVE = 2.0  # times nearer
_NEAR = 1.3  # spreads: as near as another day's light leaves a scene
# Water, shade and plants are this dark in some band, in any season and through haze.
_DARK_OBJECTS = 0.095
_SHARP_FLOOR = 0.01  # of reflectance, from a band's darkest hundredth to its darkest quarter


@dataclass(frozen=True)
class OtherUnits:
    """Some bands of an image seem to be in other units than the training's."""

    bands: tuple[int, ...]
    what: str | None = None  # they seem to be in
    remedy: Conversion | None = None  # that was shown to fit, and no other as well


@dataclass(frozen=True)
class _Reading:
    what: str
    bands: np.ndarray  # which it converts
    pixels: np.ndarray
    conversion: Conversion | None = None
    needs: float = DECISIVE  # times nearer than the given reading
    # Chosen from many to suit this image, so weather too may be made to fit a little.
    is_tailored: bool = False


def other_units(
    training: SceneStatistics,
    seen: SceneStatistics,
    *,
    spectral: Sequence[bool] = (),
    offsets_known: tuple[bool, bool] = (False, False),
    suspects: Sequence[tuple[str, Conversion]] = (),
) -> OtherUnits | None:
    """`spectral` tells the image's own bands from added layers, where names do. `offsets_known`
    says whether the training's and the image's offsets were declared, and are off already.
    `suspects` are conversions to try besides the known encodings."""
    metric = training.by_level
    if (given := metric.misfit(seen.pixels)) < metric.usual:
        return None
    main = np.array(spectral, bool) if any(spectral) else _of_one_image(training)
    readings = [
        *(_converted(what, seen, main | True, conversion) for what, conversion in suspects),
        *_encoded_readings(training, seen, main, offsets_known),
        *_decimal_readings(training, seen),
        *_radar_readings(training, seen),
    ]
    if fits := given <= DECISIVE * metric.usual:
        # Then only the training scene itself can fit decisively better.
        gap = training.gaps(seen.quantiles).sum()
        readings = [
            replace(r, needs=2 * DECISIVE) for r in readings if _gaps(r, training).sum() < gap
        ]
    better = []
    for reading in readings:
        own = metric.misfit(reading.pixels)
        near = DECISIVE * metric.usual if reading.is_tailored else max(_NEAR, 3 * metric.usual)
        if own < near and own * reading.needs < given:
            better.append((own, reading))
    if not better:
        bands = _gross_bands(training, seen, main, 300 if fits else 15)
        return OtherUnits(bands) if bands else None
    (own, best), *others = sorted(better, key=lambda fit: fit[0] * (1 + fit[1].is_tailored))
    rivals = [rival for fit, rival in others if fit < 1.5 * own]
    # One odd band can spoil the right reading's fit, but not that of its usual band.
    usual_gap = np.median(_gaps(best, training))
    rivals += [rival for rival in readings if 3 * np.median(_gaps(rival, training)) < usual_gap]
    has_rival = any(_differ(rival, best, training) for rival in rivals)
    remedy = best.conversion if best.bands.all() and not has_rival else None
    bands = tuple(np.flatnonzero(best.bands).tolist())
    return OtherUnits(bands, None if has_rival else best.what, remedy)


def _encoded_readings(
    training: SceneStatistics, seen: SceneStatistics, main: np.ndarray, known: tuple[bool, bool]
) -> Iterator[_Reading]:
    """From each encoding that the image may have to each that the training may have had."""
    trained = [e for e in ENCODINGS.values() if _can_hold(e, training, main, known[0])]
    for (what, theirs), ours in product(ENCODINGS.items(), trained):
        if ours == theirs:
            continue
        conversion = theirs.then(ours.inverse)
        nearer = training.gaps(conversion(seen.quantiles)) < training.gaps(seen.quantiles)
        is_gross, is_shift = not 0.05 < conversion.scale < 20, conversion.scale == 1
        some = nearer if is_gross else nearer & main
        if some.any() and not some[main].all() and _can_hold(theirs, seen, some, known[1]):
            part = _converted(what, seen, some, conversion)
            yield replace(part, needs=2 * DECISIVE, is_tailored=not is_gross)
        if not _can_hold(theirs, seen, main, known[1]):
            continue
        added = nearer & (conversion(seen.low) > 0) if is_shift else nearer
        whole = _converted(what, seen, main | added, conversion)
        is_dark = _has_dark_objects(theirs, seen, main) and _has_dark_objects(ours, training, main)
        if LEVEL_1 in (ours, theirs):
            whole = replace(whole, conversion=None)
        if is_shift and is_dark:
            yield _offset_reading(whole, training, seen, main, theirs, ours)
        else:
            # A few times darker or brighter is water or cloud, unless it fits closely.
            yield replace(whole, is_tailored=not (is_gross or (is_dark and conversion.offset)))


def _decimal_readings(training: SceneStatistics, seen: SceneStatistics) -> Iterator[_Reading]:
    """An added index or height is no reflectance, but is scaled by powers of ten as well."""
    powers = np.log10(np.fmax(training.magnitudes, 1e-30) / np.fmax(seen.magnitudes, 1e-30)).round()
    for power in sorted(set(powers[np.abs(powers) >= 2].tolist())):
        what = f"the training's values x {10.0**-power:g}"
        part = _converted(what, seen, powers == power, Conversion(10.0**power))
        yield replace(part, conversion=None, is_tailored=abs(power) < 3)


def _offset_reading(
    reading: _Reading,
    training: SceneStatistics,
    seen: SceneStatistics,
    main: np.ndarray,
    theirs: Conversion,
    ours: Conversion,
) -> _Reading:
    """Haze can hide the offset from the fit, but not from the darkest band: the offset lifts its
    sharp floor whole. Cloud blurs that floor, and makes all the bands rise and fall together."""
    encoding, lifted, other = (theirs, seen, training) if theirs.offset else (ours, training, seen)
    if not theirs.offset:
        reading = replace(
            reading, what="values without the Sentinel-2 offset that the training has"
        )
    low, dark, quartile = encoding(lifted.quantiles[:3, main])
    if (quartile - low).min() > _SHARP_FLOOR:
        is_cloud = lifted.rank_correlations[np.ix_(main, main)].min() > 0.6
        return replace(reading, is_tailored=bool(is_cloud))
    is_dark = other.quantiles[1, main].min() * encoding.scale < _DARK_OBJECTS
    return replace(reading, needs=0.0 if is_dark and dark.min() < _DARK_OBJECTS / 2 else DECISIVE)


def _radar_readings(training: SceneStatistics, seen: SceneStatistics) -> Iterator[_Reading]:
    is_radar = (np.fmin(seen.median, training.median) < -3) & (np.fmax(seen.low, training.low) >= 0)
    for what, values in decibel_readings(seen.pixels) if is_radar.any() else ():
        yield _Reading(what, is_radar, np.where(is_radar[:, None], values, seen.pixels))


def _can_hold(
    encoding: Conversion, scene: SceneStatistics, bands: np.ndarray, offset_is_known: bool
) -> bool:
    """Whether `bands` would be reflectance."""
    low, dark, *_, bright, _ = encoding(scene.quantiles[:, bands])
    if encoding.offset and (
        offset_is_known or low.min() < encoding.offset / 2 or dark.min() < encoding.offset / 20
    ):
        return False
    return bool(0.02 < np.abs(bright).max() < 1.6)


def _has_dark_objects(encoding: Conversion, scene: SceneStatistics, bands: np.ndarray) -> bool:
    """Whether the encoding's offset, if it has one, explains the scene's darkest values."""
    dark, bright = encoding(scene.quantiles[[1, -2]][:, bands])
    return not encoding.offset or dark.min() < _DARK_OBJECTS < bright.max()


def _gross_bands(
    training: SceneStatistics, seen: SceneStatistics, main: np.ndarray, times: float
) -> tuple[int, ...]:
    """Those further off than cloud or water could make them, though no known reading fits.

    Cloud is at most some ten `times` as bright as land, and water a tenth in its brightest band.
    """
    ours, theirs = training.magnitudes, seen.magnitudes
    is_brighter = theirs[main].max() > times * ours[main].max() > 0
    is_darker = (times * theirs < np.abs(training.quantiles[[1, -2]]).max(axis=0))[main].all()
    if (
        is_brighter
        or is_darker
        or _is_counts(training, seen, main)
        or _is_counts(seen, training, main)
    ):
        return tuple(np.flatnonzero(main).tolist())
    ratios = np.divide(theirs, ours, out=np.ones(len(ours)), where=(ours > 0) & (theirs > 0))
    return tuple(np.flatnonzero((ratios > 500) | (ratios < 1 / 2000)).tolist())


def _is_counts(scene: SceneStatistics, other: SceneStatistics, bands: np.ndarray) -> bool:
    """Whether only `scene` is above Landsat's zero throughout, and brighter than any cloud."""
    is_lifted = scene.quantiles[1, bands].min() > 7000 and scene.median[bands].max() > 12_000
    return bool(is_lifted and other.quantiles[1, bands].min() < 5000)


def _converted(
    what: str, seen: SceneStatistics, bands: np.ndarray, conversion: Conversion
) -> _Reading:
    pixels = np.where(bands[:, None], conversion(seen.pixels), seen.pixels)
    return _Reading(what, bands, pixels, conversion)


def _gaps(reading: _Reading, training: SceneStatistics) -> np.ndarray:
    return training.gaps(SceneStatistics(reading.pixels).quantiles)


def _differ(first: _Reading, second: _Reading, training: SceneStatistics) -> bool:
    """Whether two whole readings would make different maps."""
    gaps = np.abs(first.pixels - second.pixels).mean(axis=1) / training.spreads
    return bool(first.bands.all() and gaps.max() > 0.05)


def _of_one_image(scene: SceneStatistics) -> np.ndarray:
    """The bands of an image are of one magnitude, and each follows another. A layer added at
    either end, such as elevation, does not."""
    sizes, count = np.fmax(scene.magnitudes, 1e-30), len(scene.pixels)
    alike = np.abs(np.log(sizes / np.sort(sizes)[count // 2])) < np.log(30)
    if alike.sum() >= 5:
        likeness = np.abs(scene.rank_correlations - np.eye(count))[:, alike].max(axis=1)
        alike[[0, -1]] &= likeness[[0, -1]] > 0.6
    return np.asarray(alike)
