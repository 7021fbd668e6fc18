"""A scene's labels as training takes them: with the forms that have been filled in since."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rsclass.errors import LabelError
from rsclass.grid import Grid
from rsclass.labels.base import Labels
from rsclass.labels.columns import FORM_COLUMNS
from rsclass.labels.opening import LabelPaths, open_labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.training import extract_samples
from rsclass.raster.options import expand_paths
from rsclass.raster.tile import Source
from rsclass.samples import Samples


def open_label_sets(paths: LabelPaths, grid: Grid, options: LabelOptions) -> list[Labels]:
    """The forms of `suggest` and `sample` have their own columns, so each is read by itself."""
    files = list(dict.fromkeys(expand_paths(paths)))
    forms = [file for file in files if len(files) > 1 and _is_form(file)]
    if not forms:
        return [open_labels(paths, grid, options)]
    others = [file for file in files if file not in forms]
    first = [open_labels(others, grid, options)] if others else []
    return [*first, open_labels(forms, grid, LabelOptions(legend=options.legend))]


def extract_sets(
    sources: Sequence[Source], sets: Sequence[Sequence[Labels]], cap: int, seed: int, erode: int = 0
) -> Samples:
    """`sets` are each source's labels. Polygons and patches lose `erode` pixels at their edges."""
    pairs = [
        (source, each) for source, labels in zip(sources, sets, strict=True) for each in labels
    ]
    samples = extract_samples(pairs, cap=cap, seed=seed, erode=erode)
    scenes = np.arange(len(sets)).repeat([len(labels) for labels in sets])
    return replace(samples, scenes=scenes[samples.scenes])


def _is_form(path: str) -> bool:
    from rsclass.vectors.reading import read_layers

    with suppress(LabelError):  # it is a raster, or `open_labels` will say what is wrong
        return set(FORM_COLUMNS) <= read_layers(path, None)[0].attributes.keys()
    return False
