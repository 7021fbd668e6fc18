"""Cross-validate several methods on the same folds, and test whether they differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rsclass.api.scenes import labelled_scenes
from rsclass.assessment.significance import Outcome, holm, sign_test, wilcoxon
from rsclass.errors import OptionError, suggest
from rsclass.labels.options import LabelOptions
from rsclass.methods.options import Rules
from rsclass.methods.table import SAMPLING_PARAMETERS, checked_parameters
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.staging import PathLike
from rsclass.training.folds import warn_unvalidated
from rsclass.training.options import ValidationOptions
from rsclass.training.reading import LabelledScene, read_samples
from rsclass.training.selection import validate
from rsclass.training.spec import ModelSpec, sample_cap, training_parameters
from rsclass.training.validation import Validation


@dataclass(frozen=True)
class MethodComparison:
    methods: list[dict[str, Any]]  # each one's validation, as JSON
    outcomes: dict[tuple[str, str], Outcome]  # for each pair, adjusted by Holm's method
    files: list[str]


def compare_methods(
    image: ImagePaths | Sequence[LabelledScene] = (),
    labels: PathLike | Sequence[PathLike] | None = None,
    *,
    methods: Sequence[str],
    scenes: PathLike | None = None,
    parameters: Mapping[str, object] | None = None,
    features: Sequence[str] = (),
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    validating: ValidationOptions | None = None,
    seed: int = 0,
) -> MethodComparison:
    """Takes training data as `train` does. `parameters` have such names as ``forest.trees``.

    Polygons or blocks are the pairs of a Wilcoxon signed-rank test; single samples, those of a
    sign (McNemar) test.
    """
    validating = validating or ValidationOptions()
    if len(methods) < 2 or len(set(methods)) < len(methods):
        raise OptionError("Name two methods or more to compare, each once.")
    if validating.grid or validating.learning_curve:
        raise OptionError("--grid and --learning-curve belong to train. Leave them out.")
    shared, per_method = _by_method(methods, parameters or {})
    labelled = labelled_scenes(image, labels, scenes)
    samples, origin = read_samples(
        labelled, reading, labelling, features=features, cap=sample_cap(shared), seed=seed
    )
    specs = [
        ModelSpec(origin, name, shared | per_method[name], Rules(), seed, validating.cv_block)
        for name in methods
    ]
    validations = dict(zip(methods, validate(samples, specs, validating.cv), strict=True))
    warn_unvalidated(samples, validations[methods[0]].folds)
    pairs = list(combinations(methods, 2))
    outcomes = holm([_test(validations[first], validations[second]) for first, second in pairs])
    described = [
        {
            "name": name,
            "parameters": per_method[name],
            "mean_group_accuracy": float(group_accuracies(validation).mean()),
            **validation.to_json(),
        }
        for name, validation in validations.items()
    ]
    return MethodComparison(described, dict(zip(pairs, outcomes, strict=True)), origin.files)


def group_accuracies(validation: Validation) -> np.ndarray:
    _, groups, sizes = np.unique(validation.groups, return_inverse=True, return_counts=True)
    return np.bincount(groups, validation.hits) / sizes


def _test(first: Validation, second: Validation) -> Outcome:
    gaps = group_accuracies(first) - group_accuracies(second)
    if len(gaps) == len(first.rows):
        return sign_test(int((gaps > 0).sum()), int((gaps < 0).sum()))
    return wilcoxon(gaps)


def _by_method(
    methods: Sequence[str], parameters: Mapping[str, object]
) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """The parameters of the sample, which all share, and each method's own."""
    shared: dict[str, object] = {}
    per_method: dict[str, dict[str, object]] = {name: {} for name in methods}
    for name, value in parameters.items():
        method, dot, rest = name.partition(".")
        if name in (parameter.name for parameter in SAMPLING_PARAMETERS):
            shared[name] = value
        elif not dot:
            raise OptionError(f"Say whose parameter {name} is, as in {methods[0]}.{name}={value}.")
        elif method not in per_method:
            raise OptionError(f"'{method}' is not being compared. {suggest(method, methods)}")
        elif rest == "cap":
            raise OptionError(f"All the methods learn from the same pixels: write cap={value}.")
        else:
            per_method[method][rest] = value
    checked = {
        name: training_parameters(name, given, Rules()) for name, given in per_method.items()
    }
    return checked_parameters(shared, SAMPLING_PARAMETERS, "compare"), checked
