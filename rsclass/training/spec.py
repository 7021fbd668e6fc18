"""What model to make, apart from the samples that it is made from."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rsclass import __version__, limits
from rsclass.errors import LabelError, OptionError
from rsclass.methods.base import Learner
from rsclass.methods.learners import Examples, accepted_parameters
from rsclass.methods.options import Rules
from rsclass.methods.priors import ASSUMED
from rsclass.methods.table import (
    METHODS,
    SAMPLING_PARAMETERS,
    SIGNATURE_PARAMETERS,
    Method,
    checked_parameters,
    find_method,
    parse_parameters,
)
from rsclass.model.model import Model
from rsclass.model.rule_files import with_rules
from rsclass.samples import Samples
from rsclass.training.folds import DEFAULT_FOLDS, Folds, joined_groups, make_folds
from rsclass.training.reading import Origin
from rsclass.training.subclasses import fit_signatures

MOST_GRID_POINTS = 500


@dataclass(frozen=True)
class ModelSpec:
    """Validation fits the same spec to a part of the samples as `train` does to them all."""

    origin: Origin
    method: str = "maxlike"
    parameters: Mapping[str, str] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    seed: int = 0
    cv_block: float | None = None
    drop_contradicted: bool = False

    @property
    def scorer(self) -> Method:
        return _scorer(self.method, self.rules)

    def examples(self, samples: Samples) -> Examples:
        """The arrays of these samples."""
        groups = joined_groups(samples)
        return Examples.of(samples.values, samples.classes, self.parameters, self.seed, groups)

    def examples_to_fit(self, samples: Samples) -> Examples:
        """Unless the classes are to be balanced, they keep their shares of the labelled pixels."""
        examples = self.examples(samples)
        return examples if examples.balance else self.examples(samples.in_proportion(self.seed))

    def folds(self, samples: Samples, count: int | None = None) -> Folds:
        pixel = self.origin.pixel_size
        return make_folds(samples, count or DEFAULT_FOLDS, self.seed, self.cv_block, pixel)

    def signature_model(self, samples: Samples) -> Model:
        """The quick part of a fit, which finds what is wrong with the rules. Unless the method
        needs `with_learner`, it is the whole."""
        if len(samples.legend) == 1 and not self._leaves_unclassified:
            raise LabelError(
                f"The labels give one class, {samples.legend[0]}, so the whole map would be that "
                "class. Label the other classes too, or map this one alone with --reject 0.01."
            )
        model = Model(
            self.origin.bands,
            self.origin.image_band_count,
            samples.legend,
            fit_signatures(samples, self.origin.variables, self.parameters, self.seed),
            self.method,
            self.parameters,
            features=self.origin.features,
            season=self.origin.season,
            training_scene=self.origin.statistics,
            labels_fingerprint=samples.fingerprint,
            labels_sketch=samples.sketch,
            provenance={"rsclass": __version__, "seed": self.seed, **self.origin.provenance},
        )
        return with_rules(model, self.rules)

    def with_learner(self, model: Model, learner: Learner, class_shares: np.ndarray) -> Model:
        learner = replace(learner, arrays={**learner.arrays, ASSUMED: class_shares})
        return replace(model, learner=learner, learner_method=self.scorer.name)

    @property
    def _leaves_unclassified(self) -> bool:
        rules = self.rules
        bounded = METHODS[self.method].kind == "regions" and rules.unclassified == "unclassified"
        return bounded or rules.reject is not None or rules.max_distance is not None


def training_parameters(method: str, given: Mapping[str, object], rules: Rules) -> dict[str, str]:
    """Check the method and its parameters before any work."""
    parts = {find_method(method, "rule", "regions", "learner"), _scorer(method, rules)}
    accepted = [parameter for part in parts for parameter in accepted_parameters(part, given)]
    return checked_parameters(given, (*SIGNATURE_PARAMETERS, *accepted), method)


def grid_points(
    method: str, fixed: Mapping[str, object], grid: Mapping[str, Sequence[object]], rules: Rules
) -> list[dict[str, str]]:
    """The parameters of each combination, checked. An empty grid has one."""
    count = math.prod(len(values) for values in grid.values())
    limits.require_within(count, MOST_GRID_POINTS, "combinations in --grid", "Try fewer values.")
    points = [
        training_parameters(method, {**fixed, **dict(zip(grid, values, strict=True))}, rules)
        for values in itertools.product(*grid.values())
    ]
    if len(points[0]) < len(fixed) + len(grid):
        raise OptionError("A parameter is given by both -p and --grid. Keep one of them.")
    if len(set(map(sample_cap, points))) > 1:
        raise OptionError("cap cannot be searched: it decides the samples. Use --learning-curve.")
    return points


def sample_cap(parameters: Mapping[str, str]) -> int:
    return parse_parameters(SAMPLING_PARAMETERS, parameters)["cap"]


def _scorer(method: str, rules: Rules) -> Method:
    """The method that scores classes: the one named, or the one behind its regions."""
    return METHODS[(rules.parametric or "maxlike") if METHODS[method].kind == "regions" else method]
