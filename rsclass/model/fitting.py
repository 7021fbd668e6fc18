"""Make a model from labelled pixels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rsclass.errors import OptionError
from rsclass.methods.base import Learner
from rsclass.methods.learners import Examples, accepted_parameters, fit_learner
from rsclass.methods.options import Rules
from rsclass.methods.parameters import Parameter
from rsclass.methods.regions import best_plane, with_hull
from rsclass.methods.table import (
    METHODS,
    SIGNATURE_PARAMETERS,
    Method,
    checked_parameters,
    find_method,
    parse_parameters,
)
from rsclass.model.model import Model
from rsclass.model.planning import parametric_method
from rsclass.model.rule_files import find_variable, with_rules
from rsclass.model.subclasses import fit_signatures
from rsclass.samples import TrainingSet, rows_by_class


@dataclass(frozen=True)
class Recipe:
    """How to make a model, so that validation fits to a part exactly what is fitted to all."""

    training: TrainingSet
    # Makes a `Model` of signatures, a method and its parameters: it knows the bands and legend.
    assemble: Callable[..., Model]
    method: str
    parameters: Mapping[str, str]
    rules: Rules
    seed: int
    learn: Callable[[Examples], Learner] | None = None  # in place of the method's own fit

    @property
    def examples(self) -> Examples:
        samples = self.training.samples
        return Examples.of(
            samples.values, samples.classes, self.parameters, self.seed, samples.groups
        )

    def on(self, rows: np.ndarray) -> "Recipe":
        """For these samples alone, among which is every class."""
        return replace(self, training=self.training.take(rows))

    def without_learner(self) -> Model:
        """The quick part of the fit."""
        signatures, members = fit_signatures(self.training, self.parameters, self.seed)
        model = self.assemble(signatures=signatures, method=self.method, parameters=self.parameters)
        return with_rules(_with_hulls(model, self.training.samples.values, members), self.rules)

    def with_learner(self, model: Model) -> Model:
        """Fit the learner that the model's method or its chain calls for, if any."""
        method, samples = parametric_method(model), self.training.samples
        if method.kind != "learner":
            return model
        if self.learn:
            learner = self.learn(self.examples)
        else:
            learner = fit_learner(
                method, samples.values, samples.classes, self.parameters, self.seed, samples.groups
            )
        return replace(model, learner=learner, learner_method=method.name)

    def fit(self) -> Model:
        return self.with_learner(self.without_learner())


def training_parameters(
    method: str, given: Mapping[str, object] | None, rules: Rules
) -> dict[str, str]:
    """Check the method and its parameters before any work."""
    chosen = find_method(method, "rule", "regions", "learner")
    accepted: tuple[Parameter, ...] = SIGNATURE_PARAMETERS
    for part in (chosen, *_behind(chosen, rules)):
        accepted += accepted_parameters(part, given or {})
    return checked_parameters(given, accepted, method)


def _with_hulls(model: Model, values: np.ndarray, members: np.ndarray) -> Model:
    """Give each signature the convex hull of its own pixels in the plane of two bands."""
    asked = parse_parameters(SIGNATURE_PARAMETERS, model.parameters)["plane"]
    if asked != "auto":
        x_band, y_band = (find_variable(model.variables, band) for band in asked.split(","))
        if x_band == y_band:
            raise OptionError(f"plane={asked} names one band twice.")
    elif len(model.variables) > 1:
        x_band, y_band = best_plane(model.signatures)
    else:
        return model
    signatures = (
        with_hull(model.signatures[index], values[rows], (x_band, y_band))
        for index, rows in rows_by_class(members)
    )
    return replace(model, signatures=tuple(signatures))


def _behind(method: Method, rules: Rules) -> list[Method]:
    return [METHODS[rules.parametric or "maxlike"]] if method.kind == "regions" else []
