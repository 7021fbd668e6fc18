"""Say whether maps, models or methods differ in accuracy."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rsclass import limits
from rsclass.api.accuracy import read_input
from rsclass.assessment.comparison import Comparison, compare_independent, compare_paired
from rsclass.assessment.gathering import is_summary, read_summaries, write_gathered
from rsclass.assessment.inputs import AssessmentInput
from rsclass.assessment.map_input import map_inputs
from rsclass.assessment.options import AssessmentOptions
from rsclass.assessment.result import Assessment
from rsclass.credentials import file_name
from rsclass.errors import LabelError, OptionError
from rsclass.labels.opening import LabelPaths
from rsclass.labels.options import LabelOptions
from rsclass.model.file import is_model
from rsclass.raster.options import ImageOptions, ImagePaths, expand_paths
from rsclass.staging import PathLike, Staging
from rsclass.tables import is_table
from rsclass.training.options import ValidationOptions

log = logging.getLogger(__name__)

MOST_TESTED = 50  # every pair is tested


def compare(
    inputs: ImagePaths = (),
    labels: LabelPaths | None = None,
    *,
    methods: Sequence[str] = (),
    independent: bool = False,
    scenes: PathLike | None = None,
    parameters: Mapping[str, object] | None = None,
    features: Sequence[str] = (),
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    assessing: AssessmentOptions | None = None,
    validating: ValidationOptions | None = None,
    csv: PathLike | None = None,
    report: PathLike | None = None,
    command: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Comparison:
    """Compare maps or models on the reference `labels`, or on one each if `independent`.

    With `methods`, `inputs` and `labels` are training data, and the methods are cross-validated.
    With no `labels`, `inputs` are error matrices, or the JSON or CSV outputs of `accuracy`.
    """
    labelling, assessing = labelling or LabelOptions(), assessing or AssessmentOptions()
    Staging([report, csv], overwrite=overwrite)  # refuses before the work, too
    if methods:
        from rsclass.api.compare_methods import compare_methods

        assessing.allow_only("methods")
        if independent:
            raise OptionError("Methods are compared on the same folds. Leave --independent out.")
        found = compare_methods(
            inputs,
            labels,
            methods=methods,
            scenes=scenes,
            parameters=parameters,
            features=features,
            reading=reading,
            labelling=labelling,
            validating=validating,
            seed=seed,
        )
        result = Comparison("methods", found.methods, found.outcomes)
        files = [*found.files, scenes]
    else:
        unused = [(reading, ImageOptions()), (validating, ValidationOptions())]
        if scenes or parameters or features or any(v not in (None, d) for v, d in unused):
            raise OptionError(
                "The options of images and training apply only to methods. Name two with -m."
            )
        paths = expand_paths(inputs) if inputs else []
        references = expand_paths(labels) if labels else []
        result, files = _compare_files(paths, references, independent, labelling, assessing, seed)

    for caution in result.cautions:
        log.warning(caution)
    with Staging([report, csv], inputs=[*files, labelling.legend], overwrite=overwrite) as staging:
        if csv is not None:
            write_gathered(staging.path(csv), result.entries)
        if report is not None:
            from rsclass.report.comparison_page import write_comparison_page

            write_comparison_page(staging.path(report), result, command)
    return result


def _compare_files(
    paths: list[str],
    references: list[str],
    independent: bool,
    labelling: LabelOptions,
    assessing: AssessmentOptions,
    seed: int,
) -> tuple[Comparison, list[PathLike | None]]:
    """Also returns the files that were read."""
    kinds = set(map(_kind, paths))
    if len(kinds) > 1:
        raise OptionError(f"Compare files of one kind, not {' with '.join(sorted(kinds))}.")
    if kinds == {"summaries"}:
        assessing.allow_only("summaries")
        if references:
            raise OptionError("Summaries are assessed already. Leave -l out.")
        return Comparison("summaries", read_summaries(paths)), list(paths)
    if len(paths) < 2:
        raise OptionError("Give two maps or more; or an image, and two methods with -m.")
    if repeated := [path for path, times in Counter(paths).items() if times > 1]:
        raise OptionError(f"{repeated[0]} is given twice. Give the maps each once.")
    limits.require_within(len(paths), MOST_TESTED, "maps", "Gather their summaries instead.")

    if independent and kinds != {"tables"}:
        if len(set(references)) != len(paths) or len(references) != len(paths):
            raise OptionError("With --independent, give each map its own -l, in the same order.")
        inputs = [
            read_input(path, reference, labelling, assessing, need_groups=True)
            for path, reference in zip(paths, references, strict=True)
        ]
    elif kinds == {"maps"} and references:
        inputs = map_inputs(paths, references, labelling, assessing, need_groups=True)
    else:
        inputs = [read_input(path, references, labelling, assessing) for path in paths]
        if kinds == {"models"}:
            _require_same_rows(inputs)
    if len({file_name(path) for path in paths}) == len(paths):
        inputs = [replace(item, name=file_name(item.name)) for item in inputs]
    assessments = [Assessment.of(item, seed) for item in inputs]
    test = compare_independent if independent or kinds == {"tables"} else compare_paired
    return test(assessments), [file for item in inputs for file in item.files]


def _kind(path: str) -> str:
    if is_summary(path):
        return "summaries"
    return "tables" if is_table(path) else "models" if is_model(path) else "maps"


def _require_same_rows(inputs: Sequence[AssessmentInput]) -> None:
    first = np.asarray(inputs[0].crosstab.groups)
    if any(not np.array_equal(np.asarray(item.crosstab.groups), first) for item in inputs):
        raise LabelError(
            f"The models use different rows of {inputs[0].reference_name}, since some rows lack "
            "a band's value. Remove those rows."
        )
