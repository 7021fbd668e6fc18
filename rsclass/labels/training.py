"""Gather the labelled pixels of one or more scenes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from rsclass.errors import LabelError, listed
from rsclass.grid import grow
from rsclass.labels.base import Labels
from rsclass.labels.joining import join_legends
from rsclass.labels.patches import join_pieces
from rsclass.labels.reservoir import Batch, PrioritySampler, Reservoir
from rsclass.labels.sketch import sketch
from rsclass.labels.sparse import LabelledSource, LabelledTile
from rsclass.legend import Legend
from rsclass.raster.engine import plan, sweep
from rsclass.raster.tile import Source, Tile
from rsclass.samples import Moments, Samples, rows_by_class, total_moments

log = logging.getLogger(__name__)

_SCENE_STEP = 1 << 44  # a sample's key is its scene times this, plus its flat index there
_WORKING_BYTES = 48  # per labelled pixel, besides its values
_MOMENT_VALUES = 1 << 18  # converted to float64 at a time
_FEWER_BANDS = "If only some bands are nodata there, leave those out with -b."
_LESS_EROSION = "If the labels are narrow, lower --erode."


@dataclass(frozen=True)
class WindowSamples:
    """What one window gave."""

    classes: dict[int, tuple[Moments, Batch]]
    features: np.ndarray  # those that gave a pixel
    masked_features: np.ndarray  # those with a pixel that is not valid
    eroded_features: np.ndarray  # those that lost a pixel to erosion
    seams: np.ndarray | None
    contested: int
    on_nodata: int


def extract_samples(
    scenes: Sequence[tuple[Source, Labels]], *, cap: int | None, seed: int, erode: int = 0
) -> Samples:
    """The valid pixels under the labels: moments of all, and up to `cap` per class as samples.

    Samples are in the order of scenes, rows and columns, and a pixel counts once however many
    features lie on it. `fingerprint` holds that of each scene's labels, parted by spaces.
    """
    legend, all_positions = join_legends([labels for _, labels in scenes])
    sampler = PrioritySampler(cap, seed)
    reservoirs = [Reservoir(sampler) for _ in legend]
    moments: dict[int, Moments] = {}
    seams, used, causes = [], [], []
    for number, ((image, labels), positions) in enumerate(zip(scenes, all_positions, strict=True)):
        scene_seams, features, idle = _gather_scene(
            LabelledSource(image, labels, erode), number, positions, sampler, reservoirs, moments
        )
        seams.append(scene_seams)
        used.append((labels, image.grid, features))
        causes += idle
    if not moments:
        causes.append(_LESS_EROSION if erode else "Check its masks.")
        raise LabelError(
            f"No label in {listed(labels.files[0] for _, labels in scenes)} lies on a valid pixel "
            f"of the image. {causes[0]}"
        )
    unit, *others = {labels.kind.replace("raster", "patches") for _, labels in scenes}
    present = sorted(moments)
    batches = [reservoirs[position].select() for position in present]
    classes, values, groups, names, coordinates, numbers = _as_rows(batches, scenes, seams)
    full_moments = [moments[position] for position in present]
    return Samples(
        legend.take(present),
        values,
        classes,
        groups,
        dict(enumerate(names)),
        coordinates,
        numbers,
        [part.count for part in full_moments] / np.bincount(classes),
        report_empty(legend, present, _LESS_EROSION if erode else _FEWER_BANDS),
        " ".join(labels.fingerprint for _, labels in scenes),
        sketch(used),
        full_moments,
        "places" if others else unit,
    )


def report_empty(legend: Legend, present: Sequence[int], remedy: str = _FEWER_BANDS) -> Legend:
    """The classes that are not `present`, of which the user is warned."""
    empty = legend.take(sorted(set(range(len(legend))) - set(present)))
    for item in empty:
        log.warning(
            f"Class {item} has no valid pixels. It is LEFT OUT, and no map will show it. {remedy}"
        )
    return empty


def _gather_scene(
    source: LabelledSource,
    number: int,
    positions: np.ndarray,
    sampler: PrioritySampler,
    reservoirs: list[Reservoir],
    moments: dict[int, Moments],
) -> tuple[list[np.ndarray], np.ndarray, list[str]]:
    """Add a scene's pixels to `reservoirs` and `moments`. Return its patches' seams, the features
    that gave a pixel, and why the others gave none."""
    image, labels = source.image, source.labels
    # Fixed, since rounding in the moments follows the cut.
    tiling = plan(source, extra_bytes=_WORKING_BYTES + image.layout.pixel_bytes, fixed=True)
    windows = [window for window in tiling.windows if labels.touches(grow(window, 1))]
    thresholds = [reservoirs[position].threshold for position in positions]
    extract = partial(_window_samples, image.grid.width, number, sampler, thresholds)
    used, masked, eroded = ([np.empty(0, np.int64)] for _ in range(3))
    seams, contested, on_nodata = [], 0, 0
    for _, found in sweep(source, extract, windows, task="Reading samples"):
        for class_index, (part, batch) in found.classes.items():
            position = int(positions[class_index])
            moments[position] = moments[position] + part if position in moments else part
            reservoirs[position].add(batch)
            thresholds[class_index] = reservoirs[position].threshold
        used.append(found.features)
        masked.append(found.masked_features)
        eroded.append(found.eroded_features)
        seams += [] if found.seams is None else [found.seams]
        contested += found.contested
        on_nodata += found.on_nodata
    features = np.concatenate(used)
    causes = labels.explain_idle(features, np.concatenate(masked), np.concatenate(eroded))
    for sentence in causes:
        log.warning(sentence)
    _report_losses(labels.files[0], contested, on_nodata)
    return seams, features, causes


def _window_samples(
    width: int, scene: int, sampler: PrioritySampler, thresholds: list[int], tile: Tile
) -> WindowSamples:
    tile = cast(LabelledTile, tile)
    labelled, window = tile.labelled, tile.window
    valid = tile.valid.ravel()[labelled.pixels]
    pixels, classes = labelled.pixels[valid], labelled.classes[valid]
    assert labelled.groups is not None
    groups, contested = labelled.groups[valid], labelled.contested
    features = masked = eroded = np.empty(0, np.int64)
    if tile.seams is None:
        agreed, first = _settle_repeats(pixels, classes)
        contested += len(np.unique(pixels[~agreed]))
        features, masked = np.unique(groups[agreed]), np.unique(labelled.groups[~valid])
        eroded = np.unique(tile.eroded)
        pixels, classes, groups = pixels[first], classes[first], groups[first]

    flat = tile.values.reshape(len(tile.values), tile.valid.size)
    corner = scene * _SCENE_STEP + window.row_off * width + window.col_off
    found = {}
    for position, rows in rows_by_class(classes):
        members = pixels[rows]
        keys = corner + members + members // window.width * (width - window.width)
        chosen = sampler.select(keys, thresholds[position])
        batch = Batch(keys[chosen], groups[rows[chosen]], flat[:, members[chosen]].T)
        found[position] = _moments(flat, members), batch
    return WindowSamples(
        found, features, masked, eroded, tile.seams, contested, int(np.count_nonzero(~valid))
    )


def _settle_repeats(pixels: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which labels meet no other class on their pixel, and the first of them on each pixel."""
    _, first, which = np.unique(pixels, return_index=True, return_inverse=True)
    disputed = np.zeros(len(first), bool)
    disputed[which[classes != classes[first][which]]] = True
    return ~disputed[which], first[~disputed]


def _moments(flat: np.ndarray, pixels: np.ndarray) -> Moments:
    step = max(_MOMENT_VALUES // len(flat), 1024)
    parts = (flat.take(pixels[at : at + step], axis=1).T for at in range(0, len(pixels), step))
    return total_moments(map(Moments.of, parts))


def _report_losses(source: str, contested: int, on_nodata: int) -> None:
    if contested:
        log.warning(f"Left out {contested:,} pixels to which {source} gives more than one class.")
    if on_nodata:
        log.info(f"Left out {on_nodata:,} pixels labelled in {source} that are nodata or masked.")


def _as_rows(
    batches: list[Batch], scenes: Sequence[tuple[Source, Labels]], seams: list[list[np.ndarray]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str], np.ndarray, np.ndarray]:
    """Classes, values, groups, the groups' names, coordinates and scenes, in the keys' order."""
    everything = Batch.joined(batches)
    order = np.argsort(everything.keys)
    everything = everything.take(order)
    classes = np.arange(len(batches)).repeat([len(batch) for batch in batches])[order]
    scene_numbers, pixels = np.divmod(everything.keys, _SCENE_STEP)
    groups, coordinates = np.empty(len(order), np.int64), np.empty((len(order), 2))
    names: list[str] = []
    for number, (image, labels) in enumerate(scenes):
        in_scene = slice(*np.searchsorted(scene_numbers, [number, number + 1]))
        rows, columns = np.divmod(pixels[in_scene], image.grid.width)
        coordinates[in_scene] = np.column_stack(image.grid.coordinates(rows + 0.5, columns + 0.5))
        found = everything.groups[in_scene]
        if labels.kind == "raster" and len(found):
            # A patch goes by the first of its samples.
            patches = join_pieces(found, seams[number])
            _, first, which = np.unique(patches, return_index=True, return_inverse=True)
            found = pixels[in_scene][first][which]
        distinct, which = np.unique(found, return_inverse=True)
        groups[in_scene] = len(names) + which
        names += map(labels.group_name, distinct.tolist())
    values = np.ascontiguousarray(everything.values, np.float64)
    return classes, values, groups, names, coordinates, scene_numbers
