"""What `train` reports of the model that it chose: accuracy, suspect labels, a learning curve."""

import logging
from typing import Any

from rsclass.errors import RsclassError
from rsclass.model.context import build_context
from rsclass.samples import Samples
from rsclass.training.curve import learning_curve
from rsclass.training.folds import warn_unvalidated
from rsclass.training.prediction import context_pixels, model_trial
from rsclass.training.selection import Selection
from rsclass.training.suspects import judge, suspects
from rsclass.training.validation import Validation, cross_validate

log = logging.getLogger(__name__)

# Unasked, a model is validated only where that takes about a second.
_QUICK_LEARNERS = ("forest", "extra-trees", "tree", "knn", "svm", "bayes", "logistic")
_QUICK_VALUES = {"learner": 60_000, "rule": 1_000_000, "regions": 1_000_000}
_QUICK_CONTEXT_PIXELS = 1_000_000


def assess(samples: Samples, chosen: Selection, *, thorough: bool, curve: bool) -> dict[str, Any]:
    """As JSON. `thorough` validates at any cost, and checks the labels."""
    spec, model, validation = chosen.spec, chosen.model, chosen.validation
    trial = model_trial(chosen.refit, spec.origin)
    # auto's search scores single pixels, with no rule.
    with_rules = chosen.is_nested or not (model.stated_rules or build_context(model))
    if (validation is None or not with_rules) and (thorough or _is_quick(samples, chosen)):
        try:
            folds = spec.folds(samples)
            [validation] = cross_validate(samples, [trial], folds, level=model.rules.level)
            with_rules = True
        except RsclassError as error:
            log.log(
                logging.WARNING if thorough else logging.DEBUG, f"There is no validation. {error}"
            )
    if validation is None:
        return chosen.tables
    notes = {
        "nested": chosen.is_nested and "leaderboard" in chosen.tables,
        "with_rules": with_rules,
    }
    found = chosen.tables | {"validation": validation.to_json() | notes}
    if thorough:
        warn_unvalidated(samples, validation.folds)
    if thorough or "leaderboard" in found:
        found["suspects"] = suspects(_verdicts(samples, chosen, validation))
    if curve:
        # A choice among models is not made again for each point.
        [full] = (
            cross_validate(samples, [trial], validation.folds, level=model.rules.level)
            if chosen.tables
            else [validation]
        )
        found["learning_curve"] = learning_curve(full, chosen.refit, spec)
    return found


def _verdicts(samples: Samples, chosen: Selection, validation: Validation) -> Validation:
    """Only a strong model's validation keeps its probabilities."""
    if chosen.validation is not None and chosen.validation.probabilities is not None:
        return chosen.validation
    return judge(samples, validation.folds, chosen.spec.seed)


def _is_quick(samples: Samples, chosen: Selection) -> bool:
    spec, context = chosen.spec, build_context(chosen.model)
    around = context_pixels(samples, spec.origin, context[0].halo) if context else 0
    if spec.scorer.name == "auto":  # whose budget bounds a fit
        return around <= _QUICK_CONTEXT_PIXELS
    is_slow = spec.scorer.kind == "learner" and spec.scorer.name not in _QUICK_LEARNERS
    is_small = samples.values.size <= _QUICK_VALUES[spec.scorer.kind]
    return is_small and around <= _QUICK_CONTEXT_PIXELS and not (is_slow or spec.parameters)
