"""Edits to a model's classes and signatures. Each gives a new model that is still consistent."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rsclass.errors import ModelError, OptionError
from rsclass.legend import Legend
from rsclass.methods.regions import box_limits
from rsclass.methods.signatures import Signature, regularised
from rsclass.methods.table import METHODS, SIGNATURE_PARAMETERS
from rsclass.model.model import Model
from rsclass.model.rule_files import class_priors
from rsclass.samples import Moments, total_moments

log = logging.getLogger(__name__)


def rearranged(
    model: Model,
    legend: Legend,
    groups: Sequence[tuple[int, Sequence[int]]],
    *,
    drop_learner: bool = False,
) -> Model:
    """The model with the classes of `legend`.

    Each group makes one signature: its class's position in `legend`, and the old signatures that
    are pooled into it. Old signatures in no group are deleted.
    """
    groups = sorted(groups, key=lambda group: group[0])
    moves = {
        (model.signatures[i].class_index, class_index)
        for class_index, members in groups
        for i in members
    }
    if drop_learner:
        model = without_learner(model)
    elif model.learner and moves != {
        (class_index, class_index) for class_index in range(len(model.legend))
    }:
        raise ModelError(
            f"The model's {model.learner_method} learner was fitted to these classes in this "
            "order, and cannot follow a merge, a deletion or a reordering. Pass --drop-learner to "
            "keep the signatures alone. To keep the learner, recode its map with rsclass smooth."
        )
    elif model.learner and len(groups) != len(model.signatures):
        log.info(f"The {model.learner_method} learner is unchanged: it does not use signatures.")
    signatures = [
        _pooled([model.signatures[i] for i in members], class_index, model.parameters.get("box"))
        for class_index, members in groups
    ]
    rules = model.rules
    if isinstance(rules.priors, Mapping):
        priors = _moved_priors(model, groups).tolist()
        rules = replace(rules, priors=dict(zip(map(str, legend.ids), priors, strict=True)))
    return replace(model, legend=legend, signatures=regularised(signatures), rules=rules)


def without_learner(model: Model) -> Model:
    if model.learner is None:
        return model
    method = "maxlike" if METHODS[model.method].kind == "learner" else model.method
    rules = model.rules
    if rules.parametric == model.learner_method:
        rules = replace(rules, parametric=None)
    still_used = {item.name for item in (*SIGNATURE_PARAMETERS, *METHODS[method].parameters)}
    log.warning(f"The {model.learner_method} learner is left out: maxlike takes its place.")
    return replace(
        model,
        method=method,
        parameters={name: text for name, text in model.parameters.items() if name in still_used},
        rules=rules,
        learner=None,
        learner_method=None,
    )


def with_limits(model: Model, members: Sequence[int], band: int, low: float, high: float) -> Model:
    """Set one band of some signatures' boxes. Their other bands keep the limits that they have."""
    if not -1e100 < low <= high < 1e100:
        raise OptionError(f"A box takes its lower limit, then its upper, not {low:g} and {high:g}.")
    signatures = list(model.signatures)
    for index in members:
        box = _box(signatures[index], model.parameters.get("box")).copy()
        box[:, band] = low, high
        signatures[index] = replace(signatures[index], box=box)
    return replace(model, signatures=tuple(signatures))


def _box(signature: Signature, kind: str | None) -> np.ndarray:
    return box_limits(signature, kind or ("2sd" if signature.minimum is None else "minmax"))


def _pooled(parts: list[Signature], class_index: int, box_kind: str | None) -> Signature:
    """The signature of all the parts' pixels together."""
    if len(parts) == 1:
        return replace(parts[0], class_index=class_index)
    counted = all(part.count for part in parts)
    if not counted:
        log.warning("Signatures with no pixel counts are merged with equal weights.")
    total = total_moments(_moments(part, part.count if counted else None) for part in parts)
    ranged = all(part.minimum is not None and part.maximum is not None for part in parts)
    box = None
    if any(part.box is not None for part in parts):
        boxes = np.array([_box(part, box_kind) for part in parts])
        box = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
    regions = {(r.bands, r.vertices.tobytes()): r for part in parts for r in part.regions}
    return Signature(
        class_index,
        total.mean,
        total.count if counted else None,
        total.covariance if all(part.covariance is not None for part in parts) else None,
        total.minimum if ranged else None,
        total.maximum if ranged else None,
        box,
        tuple(regions.values()),
    )


def _moments(part: Signature, count: int | None) -> Moments:
    count = count or 1_000_000  # so many that the divisor's "less one" is of no weight
    bands = len(part.mean)
    covariance = np.zeros((bands, bands)) if part.covariance is None else part.covariance
    low, high = (part.mean if end is None else end for end in (part.minimum, part.maximum))
    return Moments(count, part.mean, covariance * (count - 1), low, high)


def _moved_priors(model: Model, groups: Sequence[tuple[int, Sequence[int]]]) -> np.ndarray:
    """A class's prior is shared among the signatures that it keeps, and goes where they go."""
    old = class_priors(model)
    assert old is not None
    kept = [(class_index, model.signatures[i]) for class_index, members in groups for i in members]
    before, counts = np.array([(s.class_index, s.count or 1) for _, s in kept]).T
    shares = old[before] * counts / np.bincount(before, counts)[before]
    return np.bincount([class_index for class_index, _ in kept], shares) / shares.sum()
