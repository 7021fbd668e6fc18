"""Which of an image's bands stand for a model's."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from rsclass.errors import ImageError, listed
from rsclass.model.dark_end import DarkEnd
from rsclass.model.model import Model, ModelBand
from rsclass.raster.band_names import band_number, find_bands, same_band
from rsclass.raster.bands import Band
from rsclass.raster.opening import Image
from rsclass.raster.products.baseline import OFFSET, has_undeclared_offset
from rsclass.samples import Moments

log = logging.getLogger(__name__)


def describe_bands(image: Image, bands: Sequence[Band]) -> tuple[ModelBand, ...]:
    """A model's record of `bands`, which came from `image`."""
    places = [(band.raster, band.index) for band in image.bands]
    return tuple(
        ModelBand(
            band.name,
            places.index((band.raster, band.index)),
            scale=band.scale,
            offset=band.offset,
            source=band.source,
        )
        for band in bands
    )


def with_ranges(
    bands: Sequence[ModelBand], pixels: Moments, used: list[int]
) -> tuple[ModelBand, ...]:
    return tuple(
        replace(band, used=i in used, low=float(pixels.minimum[i]), high=float(pixels.maximum[i]))
        for i, band in enumerate(bands)
    )


def match_bands(wanted: Sequence[ModelBand], image_band_count: int, image: Image) -> list[Band]:
    """The image's band for each band in use: by name where there are names, else by position."""
    used = [band for band in wanted if band.used]
    if not (image.options.bands or image.options.by_position):
        image = _in_training_order(image, wanted)
    offered = image.chosen() if image.options.bands else list(image.bands)
    if not image.options.by_position:
        found = find_bands([band.name for band in offered], [band.name for band in used])
        if len(set(found) - {None}) == len(used):
            matched = [offered[position] for position in found if position is not None]
            if found != sorted(found, key=lambda position: position or 0):
                log.info(f"Bands matched by name, in the model's order: {listed(matched)}.")
            return matched

    both = f"The model has: {listed(used, 30)}. The image has: {listed(offered, 30)}."
    chosen = image.chosen()
    positions = [band.position for band in wanted]
    # Two sensors' products agree on their spectral bands sooner than on the others.
    in_order = len(chosen) == len(wanted) and positions == sorted(positions)
    by_spectrum = in_order and image.options.by_position
    if not (image.options.bands or by_spectrum) and len(offered) == image_band_count:
        matched = [offered[band.position] for band in used]
    elif len(chosen) == len(wanted):
        matched = [band for band, twin in zip(chosen, wanted, strict=True) if twin.used]
    elif len(chosen) == len(used):
        matched = chosen
    else:
        raise ImageError(
            f"The model needs {len(used)} bands and the image has {len(chosen)}. {both} "
            "Give the missing files, or choose bands with -b."
        )
    pairs = [(ours.name, theirs.name) for ours, theirs in zip(used, matched, strict=True)]
    if image.options.by_position:
        return matched
    if any(ours and theirs and not same_band(ours, theirs) for ours, theirs in pairs):
        raise ImageError(
            f"The bands' names conflict. {both} If these are the same bands under other names, "
            "put them in the model's order (with -b) and pass --by-position."
        )
    if any(bool(ours) != bool(theirs) for ours, theirs in pairs):
        if any(_in_shell_order(names) for names in zip(*pairs, strict=True)):
            raise ImageError(
                "Only one side names its bands, and in alphabetical order, not by number. "
                f"{both} Put the image's in the model's order (with -b) and pass --by-position."
            )
        log.info(f"Bands matched by position, since only one side names them. {both}")
    return matched


def match_model(model: Model, image: Image) -> list[Band]:
    """The image's band for each that the model uses, less Sentinel-2's offset if that is sure."""
    bands = match_bands(model.bands, model.image_band_count, image)
    options = image.options
    if options.units_given or options.trust_units or not all(map(has_undeclared_offset, bands)):
        return bands
    # With features, all that is known may be each band's minimum, which one stray pixel can set.
    trained = None if model.features else DarkEnd.of_model(model)
    if trained is None or trained.clear_floor >= 0.7:
        return bands
    scale = trained.step / OFFSET
    log.info(
        "These Sentinel-2 files are from after January 2022, so they hold an offset that the "
        f"training image did not: read with scale {scale:g} and offset {-trained.step:g}."
    )
    return [replace(band, scale=scale, offset=-trained.step) for band in bands]


def _in_training_order(image: Image, wanted: Sequence[ModelBand]) -> Image:
    """The same files in another order may hold bands with no names, or with the same ones."""
    order = list(dict.fromkeys(b.source for b in sorted(wanted, key=lambda band: band.position)))
    places = [at for at, band in enumerate(image.bands) if band.source in order]
    if len(order) < 2 or {image.bands[at].source for at in places} != set(order):
        return image
    bands = list(image.bands)
    moved = sorted((bands[at] for at in places), key=lambda band: order.index(band.source))
    for at, band in zip(places, moved, strict=True):
        bands[at] = band
    if tuple(bands) != image.bands:
        log.info(f"Files matched by name, in the model's order: {listed(order)}.")
    return replace(image, bands=tuple(bands))


def _in_shell_order(names: Sequence[str | None]) -> bool:
    """Whether band numbers stand as a wildcard sorts them: B11 before B2, or B8A after B12."""
    numbers = [number[1:] for name in names if (number := band_number(name or ""))]
    values = [int(number.rstrip("A")) for number in numbers]
    is_sorted = numbers == sorted(numbers) or numbers == sorted(numbers, key=lambda n: n.zfill(2))
    return len(numbers) == len(names) and is_sorted and values != sorted(values)
