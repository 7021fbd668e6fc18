"""Assess a map, a model or an error matrix."""

import logging

from rsclass.assessment.inputs import AssessmentInput
from rsclass.assessment.map_input import map_inputs
from rsclass.assessment.options import AssessmentOptions
from rsclass.assessment.result import Assessment
from rsclass.assessment.summary import write_summary
from rsclass.errors import OptionError, RsclassError
from rsclass.labels.opening import LabelPaths
from rsclass.labels.options import LabelOptions
from rsclass.model.file import is_model
from rsclass.raster.options import expand_paths
from rsclass.staging import PathLike, Staging
from rsclass.tables import is_table

log = logging.getLogger(__name__)


class AccuracyTooLowError(RsclassError):
    """The overall accuracy is below the least that was asked for."""


def accuracy(
    map: PathLike,
    labels: LabelPaths | None = None,
    *,
    labelling: LabelOptions | None = None,
    assessing: AssessmentOptions | None = None,
    min_accuracy: float | None = None,
    csv: PathLike | None = None,
    report: PathLike | None = None,
    command: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Assessment:
    """Assess `map` against the reference `labels`.

    `map` may instead be a model, with a CSV table of samples as `labels`; or, with no `labels`,
    a CSV error matrix or table of map and reference classes. Below `min_accuracy`, it raises and
    writes nothing. `command` is shown at the foot of the `report`.
    """
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise OptionError(f"--min-accuracy is a fraction such as 0.85, not {min_accuracy:g}.")
    Staging([report, csv], overwrite=overwrite)  # refuses before the reading, too
    labelling = labelling or LabelOptions()
    inputs = read_input(map, labels, labelling, assessing or AssessmentOptions())
    result = Assessment.of(inputs, seed)
    for caution in result.cautions:
        log.warning(caution)
    if min_accuracy is not None and round(result.overall_accuracy, 12) < min_accuracy:
        raise AccuracyTooLowError(
            f"The overall accuracy of {map} is {result.overall_accuracy:.6g}, below the "
            f"{min_accuracy:g} required. Nothing was written; leave --min-accuracy out to see "
            "where it errs."
        )
    with Staging(
        [report, csv], inputs=[*inputs.files, labelling.legend], overwrite=overwrite
    ) as staging:
        if csv is not None:
            write_summary(staging.path(csv), [result.to_json()])
        if report is not None:
            from rsclass.report.accuracy_page import write_accuracy_page

            write_accuracy_page(staging.path(report), result, command)
    return result


def read_input(
    subject: PathLike,
    labels: LabelPaths | None,
    labelling: LabelOptions,
    assessing: AssessmentOptions,
    *,
    need_groups: bool = False,
) -> AssessmentInput:
    if is_table(subject):
        from rsclass.assessment.table_input import table_input

        if labels:
            raise OptionError(f"{subject} is a table, which holds its own reference. Leave -l out.")
        assessing.allow_only("a table", "design", "areas", "pixel_size")
        if labelling != LabelOptions(field=labelling.field):
            raise OptionError(f"{subject} is a table; of the label options it takes only --field.")
        return table_input(subject, labelling.field, assessing)
    if not labels:
        raise OptionError(f"{subject} needs a reference. Give it with -l.")
    if is_model(subject):
        from rsclass.assessment.model_input import model_input

        assessing.allow_only("a model", "match", "level")
        if len(tables := expand_paths(labels)) > 1:
            raise OptionError("A model is assessed on one table. Join the tables into one.")
        return model_input(subject, tables[0], labelling, assessing)
    return map_inputs([subject], labels, labelling, assessing, need_groups=need_groups)[0]
