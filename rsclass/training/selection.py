"""Choose among specs by cross-validation, and fit the choice to all the samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rsclass.methods.options import Rules
from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.auto import search
from rsclass.training.cleaning import cleaned
from rsclass.training.fitting import fit
from rsclass.training.options import ValidationOptions
from rsclass.training.prediction import model_trial
from rsclass.training.spec import ModelSpec
from rsclass.training.validation import Validation, cross_validate


@dataclass(frozen=True)
class Selection:
    spec: ModelSpec
    model: Model
    refit: Callable[[Samples], Model]  # to other samples, with no choice made again
    validation: Validation | None
    is_nested: bool  # whether that is of the whole procedure, as `classify` would apply it
    tables: dict[str, Any]  # the grid and the leaderboard, as JSON


def select(samples: Samples, specs: Sequence[ModelSpec], options: ValidationOptions) -> Selection:
    spec, validation, tables = specs[0], None, {}
    # auto validates itself, unless it is asked for a nested cross-validation.
    implied = spec.method != "auto" and (options.cv_block or options.learning_curve)
    if is_nested := bool(options.cv or options.grid or implied):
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
        refit = partial(fit, spec=spec)
        return Selection(spec, refit(samples), refit, validation, is_nested, tables)
    found = search(cleaned(samples, spec), spec)
    tables["leaderboard"] = found.leaderboard
    # A score on the samples that were kept for agreeing with a model would flatter.
    validation = validation or (None if spec.drop_contradicted else found.validation)
    return Selection(
        spec,
        found.model,
        lambda part: found.refit(cleaned(part, spec)),
        validation,
        is_nested,
        tables,
    )


def validate(samples: Samples, specs: Sequence[ModelSpec], count: int | None) -> list[Validation]:
    """Each spec on the same folds."""
    first = specs[0]
    # A plain forest's probabilities can judge the labels too, which saves a second validation.
    judges = len(specs) == 1 and first.method == "forest" and first.rules == Rules()
    judges &= first.parameters.keys() <= {"trees", "cap"} and not first.drop_contradicted
    trials = [model_trial(partial(fit, spec=s), s.origin, probabilities=judges) for s in specs]
    return cross_validate(samples, trials, first.folds(samples, count), level=first.rules.level)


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
