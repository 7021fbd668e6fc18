"""Fit any learner by name, and load any fitted one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from rsclass.errors import LabelError, OptionError
from rsclass.methods.base import Learner, Predictor, require
from rsclass.methods.parameters import Parameter
from rsclass.methods.table import SAMPLING_PARAMETERS, Method, find_method, parse_parameters
from rsclass.methods.trials import fitting
from rsclass.samples import Moments, rows_by_class
from rsclass.waiting import interruptibly

# The name in a model's file, and the module here whose `load(learner, bands, classes)` reads it.
FAMILIES = {
    "trees": "trees",
    "dense": "dense",
    "neighbours": "neighbours",
    "machines": "svm",
    "gaussians": "gaussians",
    "student": "student",
    "transformed": "transform",
    "ensemble": "ensemble",
}

_REACH = 5  # an outlier is this many times the span of the classes' quartiles beyond it
_MOST_STRETCH = 1e4  # keeps scaled outliers within what the kernels can square


@dataclass(frozen=True)
class Scaling:
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def none(cls, bands: int) -> "Scaling":
        return cls(np.zeros(bands), np.ones(bands))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.deviation

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {"mean": self.mean, "deviation": self.deviation}


@dataclass(frozen=True)
class Examples:
    """What a learner is fitted to. Every class from 0 to the highest has a pixel."""

    values: np.ndarray  # (pixels, bands), float64
    classes: np.ndarray
    seed: int
    parameters: Mapping[str, str]  # all that were given, as typed
    balance: bool = False
    groups: np.ndarray | None = None  # see `Samples`

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        classes: np.ndarray,
        parameters: Mapping[str, str],
        seed: int,
        groups: np.ndarray | None,
    ) -> "Examples":
        balance = parse_parameters(SAMPLING_PARAMETERS, parameters)["balance"] == "yes"
        return cls(values, classes.astype(np.int64), seed, parameters, balance, groups)

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def bands(self) -> int:
        return self.values.shape[1]

    @property
    def weights(self) -> np.ndarray | None:
        """Per pixel, averaging 1, where classes are balanced."""
        if not self.balance:
            return None
        counts = np.bincount(self.classes)
        return (len(self.classes) / len(counts) / counts)[self.classes]

    @cached_property
    def clipped(self) -> np.ndarray:
        """The values, with outliers such as saturated pixels pulled in towards the classes."""
        parts = (self.values[rows] for _, rows in rows_by_class(self.classes))
        quartiles = np.concatenate([_quartiles(part) for part in parts])
        low, high = quartiles.min(axis=0), quartiles.max(axis=0)
        reach = np.where(high > low, _REACH * (high - low), np.inf)
        return self.values.clip(low - reach, high + reach)

    def moments(self) -> list[Moments]:
        return [Moments.of(self.values[rows]) for _, rows in rows_by_class(self.classes)]

    def scaling(self) -> Scaling:
        """To zero mean and unit deviation, but for outliers, which would squeeze the classes."""
        deviation = np.maximum(self.clipped.std(axis=0), self.values.std(axis=0) / _MOST_STRETCH)
        varies = np.ptp(self.values, axis=0) > 0
        return Scaling(self.clipped.mean(axis=0), np.where(varies, deviation, 1))

    def fit(self, method: Method, parameters: Mapping[str, str]) -> Learner:
        arguments = method.arguments(parameters)
        try:
            with fitting:
                return method.function(self, **arguments)
        except ValueError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise LabelError(
                f"{method.name} cannot be fitted to these pixels: {cause}. Use another method."
            ) from error

    def take(self, rows: np.ndarray) -> "Examples":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, values=self.values[rows], classes=self.classes[rows], groups=groups)


def _quartiles(values: np.ndarray) -> np.ndarray:
    """Of each column. A sort is several times as quick as the selection in `np.percentile`."""
    shares, below = np.modf((len(values) - 1) * np.array([0.25, 0.75]))
    low, high = np.sort(values, axis=0)[np.array([below, below + (shares > 0)], int)]
    return low + (high - low) * shares[:, None]


def accepted_parameters(method: Method, given: Mapping[str, object]) -> tuple[Parameter, ...]:
    """A method's parameters; for a vote, also its members' under such names as forest.trees."""
    if method.kind != "learner":
        return method.parameters
    accepted = method.parameters + SAMPLING_PARAMETERS
    if any(parameter.name == "members" for parameter in method.parameters):
        members = given.get("members", method.parameters[0].default)
        names = members if isinstance(members, list | tuple) else str(members).split(",")
        vote_weights(names, given.get("weights", "equal"))
        for name in names:
            if (member := find_method(name.strip(), "rule", "learner")).combines:
                raise OptionError(f"{member.name} cannot be a member of a vote. Leave it out.")
            accepted += tuple(replace(p, name=f"{member.name}.{p.name}") for p in member.parameters)
    return accepted


def vote_weights(members: Sequence[str], weights: Any) -> list[float]:
    parts = weights if isinstance(weights, list | tuple) else str(weights).split(",")
    with suppress(ValueError):
        amounts = [1.0] * len(members) if weights == "equal" else list(map(float, parts))
        if len(amounts) == len(members) and all(0 < amount < 1e9 for amount in amounts):
            return amounts
    raise OptionError(
        f"weights={weights} must give each of the {len(members)} members a number above 0."
    )


def fit_learner(
    method: Method,
    values: np.ndarray,
    classes: np.ndarray,
    parameters: Mapping[str, str],
    seed: int,
    groups: np.ndarray | None = None,
) -> Learner:
    """`values` is (pixels, bands); `classes` counts from 0 and leaves none out."""
    if classes.max() == 0:
        raise LabelError(
            f"{method.name} needs two classes or more, and the labels give one. Label another."
        )
    examples = Examples.of(values, classes, parameters, seed, groups)
    return interruptibly(lambda: examples.fit(method, parameters))


def load_learner(learner: Learner, bands: int, classes: int) -> Predictor:
    """Check every array against the others, and prepare them for the kernel."""
    require(learner.family in FAMILIES, "its learner's family is unknown")
    if (bands, classes) not in learner.loaded:
        family = import_module(f"rsclass.methods.{FAMILIES[learner.family]}")
        learner.loaded[bands, classes] = family.load(learner, bands, classes)
    return learner.loaded[bands, classes]
