"""Try the candidates that a budget allows, and keep the ensemble that validation prefers."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rsclass.errors import OptionError
from rsclass.methods.base import Prediction, Predictor
from rsclass.methods.ensemble import combine
from rsclass.methods.learners import Examples, load_learner
from rsclass.methods.trials import run_trials
from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.candidates import Candidate, Size, candidates_for
from rsclass.training.ensemble_selection import Library, select_ensemble
from rsclass.training.spec import ModelSpec
from rsclass.training.validation import Validation, cross_validate

log = logging.getLogger(__name__)

_SEARCH_SHARE = 0.8  # of the budget; the rest is for fitting the chosen members to every pixel
_FEWEST_PER_CLASS = 50  # thinning stops here
_MOST_PROBABILITIES = 1 << 20  # pixels times classes, held for each candidate
_TIMED_PIXELS = 4096


@dataclass(frozen=True)
class Search:
    model: Model
    refit: Callable[[Samples], Model]  # the members that were chosen, to other samples
    validation: Validation  # each fold by an ensemble that was chosen without it
    leaderboard: list[dict[str, Any]]  # kept out of the model, since its timings never repeat


def search(samples: Samples, spec: ModelSpec) -> Search:
    spec.signature_model(samples)  # refuses bad rules before the work
    budget = spec.scorer.arguments(spec.parameters)["budget"]
    examples, folds = spec.examples(samples), spec.folds(samples)
    size = Size.of(examples)
    rows, candidates, work = plan_search(examples, folds.numbers, budget)
    speeds: dict[Candidate, float | None] = {}

    def trial(candidate: Candidate, learnt: Samples, held: Samples) -> Prediction:
        predictor = load_learner(candidate.fit(spec.examples(learnt)), size.bands, size.classes)
        if candidate not in speeds:
            speeds[candidate] = _speed(predictor, held.pixels)
        return predictor.predict(held.pixels, probabilities=True)

    trials = [partial(trial, candidate) for candidate in candidates]
    tried = cross_validate(samples.take(rows), trials, folds.take(rows), "Trying methods")
    rows = rows[tried[0].rows]
    library = Library(
        np.array([each.probabilities for each in tried], np.float32),
        np.array([candidate.pixel_work(size) for candidate in candidates]),
        np.array([candidate.fit_work(size) / (budget - work) for candidate in candidates]),
        samples.classes[rows],
        folds.groups[rows],
        np.ones(len(rows)) if examples.weights is None else examples.weights[rows],
    )
    mixed = np.empty(library.probabilities.shape[1:])
    for fold in range(len(folds)):
        held = folds.numbers[rows] == fold
        mixed[:, held] = library.take(held).mixed(select_ensemble(library.take(~held), spec.seed))
    validation = Validation(samples, folds, rows, mixed.argmax(axis=0), mixed)

    shares = select_ensemble(library, spec.seed)
    chosen = {
        candidates[at]: float(shares[at]) for at in np.argsort(-shares, stable=True) if shares[at]
    }
    findings = {
        "chosen": ", ".join(f"{member} ({share:.0%})" for member, share in chosen.items()),
        "candidates": len(candidates),
        "work": round(work + sum(member.fit_work(size) for member in chosen), 1),
        "held_out_accuracy": float(validation.hits.mean()),
    }
    refit = partial(_fit_members, spec, chosen, findings)
    leaderboard = _leaderboard(candidates, library, [speeds[c] for c in candidates], shares)
    return Search(refit(samples), refit, validation, leaderboard)


def plan_search(
    examples: Examples, folds: np.ndarray, budget: float
) -> tuple[np.ndarray, list[Candidate], float]:
    """The pixels to search on, the candidates to try, and the work that this is counted as.

    It goes by sizes alone: by no clock, so that it repeats, and by no score, so that the
    selection is the only choice that the labels steer.
    """
    size, count = Size.of(examples), int(folds.max()) + 1
    allowance = _SEARCH_SHARE * budget
    known = candidates_for(size.bands)
    eligible = [c for c in known if c.fit_work(size) <= budget - allowance]

    def work(candidate: Candidate, pixels: int) -> float:
        learnt = replace(size, pixels=pixels * (count - 1) / count)
        return count * candidate.fit_work(learnt) + pixels * candidate.pixel_work(learnt)

    essential = [candidate for candidate in eligible if candidate.essential]
    pixels = min(size.pixels, _MOST_PROBABILITIES / size.classes)
    floor = _FEWEST_PER_CLASS * size.classes
    while pixels > floor and sum(work(c, int(pixels)) for c in essential) > allowance:
        pixels *= 0.9
    rows = _thinned(examples, folds, pixels / size.pixels)

    chosen, spent = [], 0.0
    for candidate in eligible:
        if spent + (cost := work(candidate, len(rows))) <= allowance:
            chosen.append(candidate)
            spent += cost
    if not chosen:
        raise OptionError(f"budget={budget:g} is too small to try any method here. Raise it.")
    if left_out := sorted({c.method for c in known} - {c.method for c in chosen}):
        log.info(f"The budget leaves out {', '.join(left_out)}. -p budget=N raises it.")
    return rows, chosen, spent


def _thinned(examples: Examples, folds: np.ndarray, share: float) -> np.ndarray:
    """The same share of each class in each fold, rounded up so that none is lost."""
    strata = examples.classes * (folds.max() + 2) + folds + 1
    order = np.lexsort((np.random.default_rng(examples.seed).random(len(strata)), strata))
    sizes = np.bincount(strata)
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return np.sort(order[ranks < share * sizes[strata[order]]])


def _speed(predictor: Predictor, pixels: np.ndarray) -> float | None:
    """Millions of pixels in a second of this thread's time; None if its clock is too coarse."""
    batch = pixels.take(np.arange(_TIMED_PIXELS), axis=1, mode="wrap")
    predictor.predict(pixels[:, :1].copy())  # loads the kernel
    started = time.thread_time()
    predictor.predict(batch)
    seconds = time.thread_time() - started
    return _TIMED_PIXELS / seconds / 1e6 if seconds else None


def _fit_members(
    spec: ModelSpec, shares: Mapping[Candidate, float], findings: dict[str, Any], samples: Samples
) -> Model:
    examples = spec.examples(samples)
    members = run_trials(lambda member: member.fit(examples), list(shares), "Fitting")
    learner = members[0] if len(members) == 1 else combine(members, list(shares.values()))
    return spec.with_learner(spec.signature_model(samples), replace(learner, findings=findings))


def _leaderboard(
    candidates: Sequence[Candidate],
    library: Library,
    speeds: Sequence[float | None],
    shares: np.ndarray,
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [
        {
            "method": candidate.method,
            "parameters": candidate.parameters(),
            "accuracy": library.estimate(library.hits(alone)).mean,
            "mpx_per_second": speed,
            "share": float(share),
        }
        for candidate, alone, speed, share in zip(
            candidates, np.eye(len(candidates)), speeds, shares, strict=True
        )
    ]
    return sorted(rows, key=lambda row: -row["accuracy"])
