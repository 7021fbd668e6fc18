"""Learn a model from labelled pixels."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rsclass.api.model_choice import (
    Chooser,
    Findings,
    grid_points,
    labelled_scenes,
    make_recipe,
    sample_cap,
)
from rsclass.api.training_data import LabelledScene, TrainingData, read_training_data
from rsclass.assessment.validation_options import ValidationOptions
from rsclass.labels.options import LabelOptions
from rsclass.labels.sample_table import write_sample_table
from rsclass.methods.options import Rules
from rsclass.methods.signatures import explain_shrinkage
from rsclass.methods.trials import hushed
from rsclass.model.description import describe_model
from rsclass.model.file import write_model
from rsclass.model.model import Model
from rsclass.model.planning import build_chain, idle_rules, require_probabilities
from rsclass.model.rule_files import rule_files
from rsclass.model.units.training_images import with_landmarks
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.samples import Samples
from rsclass.staging import PathLike, Staging

log = logging.getLogger(__name__)

MOST_SAVED_SAMPLES = 1_000_000  # of a class


@dataclass(frozen=True)
class TrainResult:
    model: Model
    data: TrainingData
    findings: Findings

    def to_json(self) -> dict[str, Any]:
        empty = [{"id": item.id, "name": item.name} for item in self.data.training.empty_classes]
        return {**describe_model(self.model), "empty_classes": empty, **self.findings.to_json()}


def train(
    image: ImagePaths | Sequence[LabelledScene] = (),
    labels: PathLike | Sequence[PathLike] | None = None,
    output: PathLike | None = None,
    *,
    scenes: PathLike | None = None,
    method: str = "maxlike",
    parameters: Mapping[str, object] | None = None,
    features: Sequence[str] = (),
    rules: Rules | None = None,
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    validating: ValidationOptions | None = None,
    save_samples: PathLike | None = None,
    report: PathLike | None = None,
    command: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> TrainResult:
    """Fit `method` to the pixels of `image` under `labels`, and write the model to `output`.

    `image` may instead be several `LabelledScene`s, or a CSV table of samples; or `scenes` names
    a CSV list of scenes. `rules` become the model's defaults for `classify`. `validating` asks
    for cross-validation, a grid search or a learning curve. `command` is quoted in the `report`.
    """
    rules, validating = rules or Rules(), validating or ValidationOptions()
    points = grid_points(method, parameters, validating.grid, rules)
    outputs = [output, save_samples, report]
    Staging(outputs, overwrite=overwrite)  # refuses before the reading, too
    sources, reading = labelled_scenes(image, labels, scenes), reading or ImageOptions()
    read = partial(
        read_training_data,
        sources,
        reading,
        labelling or LabelOptions(),
        features=features,
        seed=seed,
    )
    data = read(cap=sample_cap(points[0]))
    inputs = [*data.files, scenes, *rule_files(rules)]
    with Staging(outputs, inputs=inputs, overwrite=overwrite) as staging:
        recipe = make_recipe(data, method, points[0], rules, seed, validating.cv_block)
        model = recipe.without_learner()
        _check_rules(model, rules)
        chooser = Chooser(recipe, data, validating, for_report=report is not None)
        if (recipe := chooser.tuned(points)).parameters != model.parameters:
            model = recipe.without_learner()
        explain_shrinkage(model.signatures, model.legend, model.variables)
        model, findings = chooser.finished(model)
        model = with_landmarks(model, data.scenes, data.training.samples)
        build_chain(model)  # a model that cannot classify is refused now, not later
        result = TrainResult(model, data, findings)

        if output is not None:
            write_model(model, staging.path(output))
        if save_samples is not None:
            samples = _every_sample(data, read, save_samples)
            write_sample_table(staging.path(save_samples), samples, model.variables)
        if report is not None:
            from rsclass.api.training_report import first_scene, write_report

            scene = first_scene(model, sources[0], reading) if data.scenes else None
            name = Path(output or report).stem
            write_report(staging.path(report), name, result.to_json(), model, data, scene, command)
    return result


def _check_rules(model: Model, rules: Rules) -> None:
    if rules.min_confidence is not None:
        require_probabilities(model, "--min-confidence")
    for complaint in idle_rules(model, rules):
        log.warning(f"{complaint} It is stored for classify -m.")


def _every_sample(data: TrainingData, read: Callable[..., TrainingData], path: PathLike) -> Samples:
    """The fit holds a capped sample; the export reads again for the rest."""
    samples, labelled = data.training.samples, sum(part.count for part in data.training.moments)
    if len(samples) < labelled:
        with hushed("rsclass"):  # it has all been said once
            samples = read(cap=MOST_SAVED_SAMPLES).training.samples
    if len(samples) < labelled:
        log.warning(
            f"{path} holds {len(samples):,} of the {labelled:,} labelled pixels: it is capped at "
            f"{MOST_SAVED_SAMPLES:,} of each class, drawn at random."
        )
    return samples
