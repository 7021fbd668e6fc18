"""Pick the places to label next."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.api.classify import Classifier
from rsclass.api.mapping import model_source
from rsclass.api.model_inputs import open_for
from rsclass.assessment.sample_file import class_labels, require_unlabelled_form, write_form
from rsclass.errors import OptionError
from rsclass.labels.opening import LabelPaths
from rsclass.labels.options import LabelOptions
from rsclass.methods.trials import hushed
from rsclass.model.model import Model
from rsclass.model.planning import require_probabilities
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.raster.scene import Scene
from rsclass.series.options import DateLike
from rsclass.series.source import Series
from rsclass.staging import PathLike, Staging
from rsclass.training.label_sets import extract_sets, open_label_sets
from rsclass.training.options import DEFAULT_SUGGESTIONS
from rsclass.training.suggestion import suggest_places

log = logging.getLogger(__name__)

MOST_SUGGESTIONS = 1000
_KNOWN = 1000  # samples of a class


@dataclass(frozen=True)
class SuggestResult:
    """The most helpful first: `x`, `y`, `row`, `column`, `mapped`, `runner_up` and `margin`."""

    places: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return {"points": len(self.places), "places": self.places}


def suggest(
    image: ImagePaths,
    model: Model | PathLike,
    output: PathLike,
    *,
    labels: LabelPaths | None = None,
    size: int = DEFAULT_SUGGESTIONS,
    start: DateLike | None = None,
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> SuggestResult:
    """Write the `size` points whose labels would help `model` most to the GeoPackage `output`.

    `labels` are those that it was trained on. `train` reads `output` beside them, once its
    column `reference` is filled in. `start` is the first day of a series' season.
    """
    if size < 1:
        raise OptionError(f"-n must be one point or more, not {size}.")
    limits.require_within(size, MOST_SUGGESTIONS, "points", "Label in rounds, training between.")
    require_unlabelled_form(output)
    classifier = Classifier.prepare(model, None, None, None)
    model = classifier.model
    require_probabilities(model, "suggest")
    scene = open_for(model, image, reading, start).scene
    source = model_source(model, scene)
    sets = open_label_sets(labels, source.grid, labelling or LabelOptions()) if labels else []
    inputs = [*source.files, *classifier.files, *(path for each in sets for path in each.files)]
    with Staging([output], inputs=inputs, overwrite=overwrite) as staging:
        if sets:
            with hushed:  # train has said it
                known = extract_sets([source], [sets], _KNOWN, seed).values
        else:
            model.require_signatures("suggest without -l")
            known = np.array([signature.mean for signature in model.signatures])
        found = suggest_places(source, classifier.chain, sets, known, size, seed)
        mapped, runner_up = np.array(class_labels(model.legend), object)[found.classes]
        fields = {"mapped": mapped, "runner_up": runner_up, "margin": found.margins}
        path, hidden = staging.path(output), fields | _season_columns(scene, len(mapped))
        write_form(path, source.grid, model.legend, found.rows, found.columns, hidden)
    if len(mapped) < size:
        log.warning(f"The image has room for only {len(mapped):,} of the {size:,} points.")
    x, y = source.grid.coordinates(found.rows + 0.5, found.columns + 0.5)
    table = {"x": x, "y": y, "row": found.rows, "column": found.columns, **fields}
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    return SuggestResult([dict(zip(table, row, strict=True)) for row in rows])


def _season_columns(scene: Scene, count: int) -> dict[str, np.ndarray]:
    """Crops rotate, so training must read each point in the season for which it was labelled."""
    if not (isinstance(scene, Series) and scene.season.dated):
        return {}
    days = {"start_date": scene.season.start, "end_date": scene.season.end}
    return {name: np.full(count, day.isoformat(), object) for name, day in days.items()}
