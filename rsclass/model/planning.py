"""From a model and a user's choices to the decision chain that they describe."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.errors import OptionError, suggest
from rsclass.methods import parametric
from rsclass.methods.base import Predictor, require
from rsclass.methods.chain import Chain
from rsclass.methods.learners import load_learner
from rsclass.methods.options import Rules
from rsclass.methods.priors import ASSUMED, Reweighted
from rsclass.methods.signatures import class_starts
from rsclass.methods.table import METHODS, Method, checked_parameters, find_method
from rsclass.model.model import Model
from rsclass.model.rule_files import class_priors, with_rules
from rsclass.staging import PathLike

_NO_CONTEXT: dict[str, Any] = dict.fromkeys(("context", "context_method", "context_size"))


def reconfigured(
    model: Model, method: str | None, parameters: Mapping[str, object] | None, rules: Rules
) -> Model:
    """The model with the choices of one `classify` laid over its defaults."""
    chosen = find_method(method or model.method, "rule", "regions", "learner")
    result = with_rules(replace(model, method=chosen.name, rules=_standing(model, rules)), rules)
    rule = parametric_method(result)
    if parameters and rule is chosen and rule.kind == "learner":
        raise OptionError(f"The parameters of {rule.name} are fixed by training. Give -p to train.")
    adjustable = tuple(p for m in (chosen, rule) if m.kind != "learner" for p in m.parameters)
    given = checked_parameters(parameters, adjustable, chosen.name)
    result = replace(result, parameters={**model.parameters, **given})
    result = replace(result, rules=replace(result.rules, feature_rasters=_rasters(model, rules)))
    if complaints := idle_rules(result, rules):
        raise OptionError(complaints[0])
    # A stored threshold goes with the measure or the probabilities that it was chosen for.
    if rules.max_distance is None and _measure(result) != _measure(model):
        result = replace(result, rules=replace(result.rules, max_distance=None))
    if not has_probabilities(result):
        result = replace(result, rules=replace(result.rules, min_confidence=None, **_NO_CONTEXT))
    return result


def parametric_method(model: Model) -> Method:
    """The method that scores classes: the model's own, or the one behind its regions."""
    if METHODS[model.method].kind != "regions":
        return METHODS[model.method]
    return METHODS[model.rules.parametric or model.learner_method or "maxlike"]


def has_probabilities(model: Model) -> bool:
    return parametric_method(model).has_probabilities


def require_probabilities(model: Model, option: str) -> None:
    if not has_probabilities(model):
        raise OptionError(_no_probabilities(model, option))


def idle_rules(model: Model, rules: Rules) -> list[str]:
    """A sentence for each of `rules` that the model's method would ignore."""
    complaints = []
    if METHODS[model.method].kind != "regions":
        complaints += [
            f"--{name} applies to -m parallelepiped and -m feature-space, not to {model.method}. "
            "Leave it out."
            for name in ("overlap", "unclassified", "parametric")
            if getattr(rules, name) is not None
        ]
    if rules.regions is not None and not METHODS[model.method].takes_regions:
        complaints.append(
            f"--regions applies to -m feature-space, not to {model.method}. Leave it out."
        )
    asked = {
        "--priors": rules.priors is not None,
        "--min-confidence": rules.min_confidence is not None,
        "--context": rules.context,
    }
    if not has_probabilities(model):
        complaints += [_no_probabilities(model, option) for option in asked if asked[option]]
    return complaints


def build_chain(model: Model) -> Chain:
    """The chain of the model's method, parameters and rules."""
    method, rule, rules = METHODS[model.method], parametric_method(model), model.rules
    _check_spatial_rules(model)
    gaussian = None
    if not model.has_signatures:
        _check_learner_suffices(model)
    elif rule.name == "maxlike" or rule.kind == "learner" or rules.reject is not None:
        gaussian = parametric.maxlike(model.signatures, class_priors(model))
    regions = None
    if method.kind == "regions":
        regions = method.function(model.signatures, **method.arguments(model.parameters))
    return Chain(
        gaussian if gaussian and rule.name == "maxlike" else _with_priors(model, rule),
        class_starts(model.signatures),
        gaussian,
        regions,
        rules.overlap or "parametric",
        rules.unclassified or "parametric",
        None if rules.reject is None else _chi_quantile(rules.reject, len(model.variables)),
        rules.max_distance,
        rules.min_confidence,
    )


def _standing(model: Model, rules: Rules) -> Rules:
    """The model's own rules, but a size of context goes with the method it was chosen for."""
    if rules.context_method in (None, model.rules.context_method or "smooth"):
        return model.rules
    return replace(model.rules, context_size=None)


def _rasters(model: Model, rules: Rules) -> dict[str, PathLike]:
    stored, given = model.rules.feature_rasters or {}, rules.feature_rasters or {}
    for name in stored.keys() - given.keys():
        # A model may come from anyone, so it leads to a file on disk and never to an address.
        if not Path(stored[name]).is_file():
            raise OptionError(f"There is no {stored[name]}. Give --feature-raster {name}=FILE.")
    return {**stored, **given}


def _check_spatial_rules(model: Model) -> None:
    names = [raster.name for raster in model.features.rasters] if model.features else []
    if unknown := sorted((model.rules.feature_rasters or {}).keys() - set(names)):
        name = unknown[0]
        raise OptionError(f"The model has no extra raster '{name}'. {suggest(name, names)}")
    if model.rules.level is not None and model.rules.level > model.legend.levels:
        model.legend.at_level(model.rules.level)  # refuses, with the remedy


def _check_learner_suffices(model: Model) -> None:
    uses = {
        f"-m {model.method}": model.method != model.learner_method,
        "--reject": model.rules.reject is not None,
        "--max-distance": model.rules.max_distance is not None,
        "--context": model.rules.context,
    }
    for option, given in uses.items():
        if given:
            model.require_signatures(option)


def _with_priors(model: Model, rule: Method) -> Predictor:
    predictor = _predictor(model, rule)
    if model.rules.priors is None or model.priors_for_maxlike_only or not rule.has_probabilities:
        return predictor
    priors = class_priors(model)
    priors = np.ones(len(model.legend)) if priors is None else priors
    if isinstance(predictor, parametric.SignatureRule):
        logs = np.log(priors).repeat(np.diff(predictor.starts))
        return replace(predictor, constants=predictor.constants + logs)
    if model.learner is None or ASSUMED not in model.learner.arrays:
        raise OptionError(
            f"This {rule.name} does not record the classes' shares, which --priors needs. "
            "Train it again with this version."
        )
    assumed = model.learner.array(ASSUMED, np.float64, len(priors))
    require(assumed.min() > 0, "a class's share is not above 0")
    return Reweighted(predictor, priors / assumed)


def _predictor(model: Model, rule: Method) -> Predictor:
    if rule.kind == "rule":
        return rule.function(model.signatures, **rule.arguments(model.parameters))
    if model.learner is None or rule.name != model.learner_method:
        held = f"a {model.learner_method} learner" if model.learner else "signatures only"
        raise OptionError(f"The model holds {held}. To use {rule.name}, train with -m {rule.name}.")
    return load_learner(model.learner, len(model.variables), len(model.legend))


def _measure(model: Model) -> str:
    rule = parametric_method(model)
    is_pooled = (
        rule.kind == "rule" and rule.arguments(model.parameters).get("covariance") == "pooled"
    )
    return "pooled" if is_pooled else rule.measure


def _no_probabilities(model: Model, option: str) -> str:
    remedies = {
        "--context": "Clean the map with rsclass smooth.",
        "--min-confidence": "Use --max-distance in its place.",
    }
    remedy = remedies.get(option, "Use -m maxlike, or a method such as forest.")
    return f"{option} needs probabilities, and {parametric_method(model).name} has none. {remedy}"


def _chi_quantile(alpha: float, bands: int) -> float:
    from scipy.special import chdtri

    return float(np.sqrt(chdtri(bands, alpha)))
