"""Which of an image's bands stand for a model's."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rsclass.bands import Band, pair_bands, same_band
from rsclass.bands.pairing import reaches
from rsclass.errors import ImageError, listed
from rsclass.model.model import ModelBand
from rsclass.raster.bands import StoredBand
from rsclass.raster.opening import Image
from rsclass.samples import Moments

log = logging.getLogger(__name__)


def describe_bands(image: Image, bands: Sequence[StoredBand]) -> tuple[ModelBand, ...]:
    """A model's record of `bands`, which came from `image`."""
    offered = [band.place for band in image.bands]
    return tuple(
        ModelBand(**band.identity(date=None), position=offered.index(band.place)) for band in bands
    )


def with_ranges(
    bands: Sequence[ModelBand], pixels: Moments, used: list[int]
) -> tuple[ModelBand, ...]:
    return tuple(
        replace(band, used=i in used, low=float(pixels.minimum[i]), high=float(pixels.maximum[i]))
        for i, band in enumerate(bands)
    )


def match_bands(
    wanted: Sequence[ModelBand],
    image_band_count: int,
    image: Image,
    sides: tuple[str, str] = ("model", "image"),
) -> list[StoredBand]:
    """The image's band for each band in use: by identity where it is known, else by position.

    `sides` are what messages call the holder of the `wanted` bands, and the image.
    """
    subject, other = sides
    used, options = [band for band in wanted if band.used], image.options
    if not (options.bands or options.by_position):
        image = _in_training_order(image, wanted)
    offered = image.chosen() if options.bands else list(image.bands)
    if not options.by_position and (paired := _by_identity(used, offered)):
        if any(
            offered[b.position : b.position + 1] != [partner]
            for b, partner in zip(used, paired, strict=True)
        ):
            log.info(f"Bands matched by name, in the {subject}'s order: {_labels(paired)}.")
        return paired

    both = f"The {subject} has: {_labels(used)}. The {other} has: {_labels(offered)}."
    chosen = image.chosen()
    positions = [band.position for band in wanted]
    # Two sensors' products agree on their spectral bands sooner than on the others.
    by_spectrum = options.by_position and len(chosen) == len(wanted) and _is_sorted(positions)
    if not (options.bands or by_spectrum) and len(offered) == image_band_count:
        matched = [offered[band.position] for band in used]
    elif len(chosen) == len(wanted):
        matched = [band for band, model_band in zip(chosen, wanted, strict=True) if model_band.used]
    elif len(chosen) == len(used):
        matched = chosen
    else:
        raise ImageError(
            f"The {subject} needs {len(used)} bands and the {other} has {len(chosen)}, in {image}. "
            f"{both} "
            + ("Give the missing files." if len(chosen) < len(used) else "Choose them with -b.")
        )
    if options.by_position:
        return matched
    remedy = f"put the {other}'s in the {subject}'s order (with -b) and pass --by-position."
    verdicts = list(map(same_band, used, matched, reaches(used)))
    if False in verdicts:
        raise ImageError(
            f"In {image}, the bands conflict. {both} If they are the same after all, {remedy}"
        )
    if any(
        bool(ours.name) != bool(theirs.name) for ours, theirs in zip(used, matched, strict=True)
    ):
        if _in_shell_order(used) or _in_shell_order(matched):
            raise ImageError(
                "Only one side names its bands, and in alphabetical order, not the spectrum's. "
                f"{both} To go on, {remedy}"
            )
        log.info(f"Bands matched by position, since only one side names them. {both}")
    return matched


def _by_identity(used: Sequence[ModelBand], offered: list[StoredBand]) -> list[StoredBand] | None:
    """Beside bands that pair, one of which nothing is known keeps its place."""
    found = pair_bands(used, offered)
    if all(at is None for at in found):
        return None
    for number, band in enumerate(used):
        at = band.position
        if found[number] is None and at < len(offered) and at not in found:
            is_unknown = not any(b.name or b.colour or b.wavelength for b in (band, offered[at]))
            found[number] = at if is_unknown else None
    return None if None in found else [offered[at or 0] for at in found]


def _labels(bands: Sequence[Band]) -> str:
    return listed((band.label for band in bands), 30)


def _is_sorted(keys: Sequence[Any]) -> bool:
    return list(keys) == sorted(keys)


def _in_training_order(image: Image, wanted: Sequence[ModelBand]) -> Image:
    """The same files in another order may hold bands with no names, or with the same ones."""
    order = list(dict.fromkeys(b.source for b in sorted(wanted, key=lambda band: band.position)))
    positions = [at for at, band in enumerate(image.bands) if band.source in order]
    if len(order) < 2 or {image.bands[at].source for at in positions} != set(order):
        return image
    bands = list(image.bands)
    moved = sorted((bands[at] for at in positions), key=lambda band: order.index(band.source))
    for at, band in zip(positions, moved, strict=True):
        bands[at] = band
    if tuple(bands) != image.bands:
        log.info(f"Files matched by name, in the model's order: {listed(order)}.")
    return replace(image, bands=tuple(bands))


def _in_shell_order(bands: Sequence[Band]) -> bool:
    """Whether they stand as a wildcard sorts them: B11 before B2, B8A after B12, nir before red."""
    if all(band.number for band in bands):
        numbers = [str(band.number)[1:] for band in bands]
        as_listed = _is_sorted(numbers) or _is_sorted([number.zfill(2) for number in numbers])
        return as_listed and not _is_sorted([int(number.rstrip("A")) for number in numbers])
    centres = [band.centre for band in bands]
    return all(centres) and _is_sorted([str(b).lower() for b in bands]) and not _is_sorted(centres)
