"""Choose among specs by cross-validation, and fit the choice to all the samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.auto import search
from rsclass.training.fitting import fit
from rsclass.training.folds import warn_unvalidated
from rsclass.training.options import ValidationOptions
from rsclass.training.spec import ModelSpec
from rsclass.training.validation import Validation, cross_validate, model_trial


@dataclass(frozen=True)
class Selection:
    model: Model
    refit: Callable[[Samples], Model]  # to other samples, with no choice made again
    validation: Validation | None  # of the whole procedure, its choices included
    tables: dict[str, Any]  # the grid and the leaderboard, as JSON


def select(samples: Samples, specs: Sequence[ModelSpec], options: ValidationOptions) -> Selection:
    spec, validation, tables = specs[0], None, {}
    # auto validates itself, unless it is asked for a nested cross-validation.
    implied = spec.method != "auto" and (options.cv_block or options.learning_curve)
    if options.cv or options.grid or implied:
        validations = validate(samples, specs, options.cv)
        best, validation = best_of(validations)
        spec = specs[best]
        if options.grid:
            rows: list[dict[str, Any]] = [
                {"parameters": s.parameters, "accuracy": v.accuracy.mean, "chosen": s is spec}
                for s, v in zip(specs, validations, strict=True)
            ]
            tables["grid"] = sorted(rows, key=lambda row: -row["accuracy"])
    if spec.scorer.name != "auto":
        return Selection(fit(samples, spec), partial(fit, spec=spec), validation, tables)
    found = search(samples, spec)
    if validation is None and spec.method == "auto":
        validation = found.validation
        warn_unvalidated(samples, validation.folds)
    tables["leaderboard"] = found.leaderboard
    return Selection(found.model, found.refit, validation, tables)


def validate(samples: Samples, specs: Sequence[ModelSpec], count: int | None) -> list[Validation]:
    """Each spec on the same folds."""
    folds = specs[0].folds(samples, count)
    warn_unvalidated(samples, folds)
    return cross_validate(samples, [model_trial(partial(fit, spec=s)) for s in specs], folds)


def best_of(validations: Sequence[Validation]) -> tuple[int, Validation]:
    """The most accurate (the first, in a tie), and the validation of choosing in that way.

    The winner's own score is flattered by the choice, so each fold is scored with the winner
    of the other folds.
    """
    first = validations[0]
    folds = first.folds.numbers[first.rows]
    hits = np.array([np.bincount(folds, item.hits * item.weights) for item in validations])
    totals = hits.sum(axis=1, keepdims=True)
    winners = (totals - hits).argmax(axis=0)[folds], np.arange(len(folds))
    predicted = np.array([item.predicted for item in validations])[winners]
    best = int(totals.argmax())
    return best, replace(validations[best], predicted=predicted)
