"""Learn a model from labelled pixels."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rsclass.api.scenes import labelled_scenes
from rsclass.errors import OptionError, OutputError, RsclassError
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
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.samples import Samples
from rsclass.series.options import SeriesOptions
from rsclass.staging import PathLike, Staging
from rsclass.training.assessment import assess
from rsclass.training.options import ValidationOptions
from rsclass.training.reading import LabelledScene, Origin, read_samples
from rsclass.training.selection import select
from rsclass.training.spec import ModelSpec, grid_points, sample_cap

log = logging.getLogger(__name__)

MOST_EROSION = 100
MOST_SAVED_SAMPLES = 1_000_000  # of a class


@dataclass(frozen=True)
class TrainResult:
    model: Model
    samples: Samples
    origin: Origin
    assessment: dict[str, Any]  # what validation found, as JSON

    def to_json(self) -> dict[str, Any]:
        empty = [{"id": item.id, "name": item.name} for item in self.samples.empty_classes]
        return {**describe_model(self.model), "empty_classes": empty, **self.assessment}


def train(
    image: ImagePaths | Sequence[LabelledScene] = (),
    labels: PathLike | Sequence[PathLike] | None = None,
    output: PathLike | None = None,
    *,
    scenes: PathLike | None = None,
    method: str = "maxlike",
    parameters: Mapping[str, object] | None = None,
    features: Sequence[str] = (),
    series: SeriesOptions | None = None,
    rules: Rules | None = None,
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    validating: ValidationOptions | None = None,
    erode: int = 0,
    drop_contradicted: bool = False,
    save_samples: PathLike | None = None,
    save_suspects: PathLike | None = None,
    report: PathLike | None = None,
    command: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> TrainResult:
    """Fit `method` to the pixels of `image` under `labels`, and write the model to `output`.

    `image` may instead be several `LabelledScene`s, or a CSV table of samples; or `scenes` names
    a CSV list of scenes. `rules` become the model's defaults for `classify`. `validating` asks
    for cross-validation, a grid search or a learning curve. `command` is quoted in the `report`.
    `erode` and `drop_contradicted` clean labels that come from a coarser or an older map.
    With `series`, `image` is many dates of one place.
    The model is written first, and stays if another output fails.
    """
    rules, validating = rules or Rules(), validating or ValidationOptions()
    points = grid_points(method, parameters or {}, validating.grid, rules)
    if not 0 <= erode <= MOST_EROSION:
        raise OptionError(f"--erode takes from 0 to {MOST_EROSION} pixels, not {erode}.")
    if save_suspects is not None:
        from rsclass.vectors.writing import vector_driver

        vector_driver(save_suspects)
    outputs = [output, save_samples, save_suspects, report]
    Staging(outputs, overwrite=overwrite)  # refuses before the reading, too
    labelled = labelled_scenes(image, labels, scenes)
    read = partial(
        read_samples,
        labelled,
        reading,
        labelling,
        features=features,
        series=series,
        erode=erode,
        seed=seed,
    )
    samples, origin = read(cap=sample_cap(points[0]))
    Staging(outputs, inputs=[*origin.files, scenes, *rule_files(rules)], overwrite=overwrite)

    specs = [
        ModelSpec(origin, method, p, rules, seed, validating.cv_block, drop_contradicted)
        for p in points
    ]
    with Staging([output], overwrite=overwrite) as staging:
        chosen = select(samples, specs, validating)
        model = chosen.model
        _check(model, rules)
        if output is not None:
            write_model(model, staging.path(output))

    assessment = {}
    thorough = validating != ValidationOptions() or bool(report or save_suspects)
    if thorough or output is not None or chosen.tables:
        curve = validating.learning_curve or report is not None
        assessment = assess(samples, chosen, thorough=thorough, curve=curve)
    result = TrainResult(model, samples, origin, assessment)

    extras = {
        save_samples: partial(_write_samples, result, read),
        save_suspects: partial(_write_suspects, result),
        report: partial(_write_report, result, Path(output or report or "").stem, command),
    }
    _write_extras(extras, output, overwrite)
    return result


def _check(model: Model, rules: Rules) -> None:
    if rules.min_confidence is not None:
        require_probabilities(model, "--min-confidence")
    for complaint in idle_rules(model, rules):
        log.warning(f"{complaint} It is stored for classify -m.")
    # A model that cannot classify is refused now, not later.
    build_chain(model)
    if model.learner is None:
        explain_shrinkage(model.signatures, model.legend, model.variables)


def _write_extras(
    extras: Mapping[PathLike | None, Callable[[Path], None]],
    model: PathLike | None,
    overwrite: bool,
) -> None:
    failures = []
    for path, write in extras.items():
        try:
            if path is not None:
                with Staging([path], overwrite=overwrite) as staging:
                    write(staging.path(path))
        except RsclassError as error:
            failures.append(str(error))
    if failures:
        raise OutputError(" ".join([*failures, f"The model is in {model}." if model else ""]))


def _write_samples(
    result: TrainResult, read: Callable[..., tuple[Samples, Origin]], path: Path
) -> None:
    """The fit holds a capped sample; the export reads again for the rest."""
    samples, labelled = result.samples, sum(part.count for part in result.samples.moments)
    if len(samples) < labelled:
        with hushed:  # it has all been said once
            samples, _ = read(cap=MOST_SAVED_SAMPLES)
    if len(samples) < labelled:
        log.warning(
            f"{path.name} holds {len(samples):,} of the {labelled:,} labelled pixels: it is capped "
            f"at {MOST_SAVED_SAMPLES:,} of each class, drawn at random."
        )
    write_sample_table(path, samples, result.origin.variables)


def _write_suspects(result: TrainResult, path: Path) -> None:
    from rsclass.training.suspect_layer import write_suspects

    if "suspects" not in result.assessment:
        raise OutputError(
            f"{path.name} is not written: the labels are too few to hold any out. Label more."
        )
    write_suspects(path, result.assessment["suspects"], [s.grid for s in result.origin.scenes])


def _write_report(result: TrainResult, name: str, command: str | None, path: Path) -> None:
    from rsclass.report.training_page import write_training_page

    document = result.to_json()
    write_training_page(path, name, document, result.model, result.samples, result.origin, command)
