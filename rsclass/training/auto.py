"""`-m auto`: a fixed recipe, which gives way to a selected ensemble as the labels allow."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rsclass.dates import profiles
from rsclass.errors import LabelError
from rsclass.methods.base import Prediction, Predictor
from rsclass.methods.ensemble import combine
from rsclass.methods.learners import load_learner
from rsclass.methods.season_features import Profiles
from rsclass.methods.trials import run_trials
from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.candidates import Candidate, Size, candidates_for
from rsclass.training.context_check import context_harms
from rsclass.training.ensemble_selection import Library, select_ensemble, trust
from rsclass.training.folds import Folds
from rsclass.training.spec import ModelSpec
from rsclass.training.validation import Validation, cross_validate

log = logging.getLogger(__name__)

_FITTING_SHARE = 0.2  # of the budget, for fitting the chosen members to every pixel
_ONE_SEASON_SAY = 0.5  # of what validation would have, since it cannot test another year
_LEAST_SAY_ON_CONTEXT = 0.3
_LEAST_EFFORT = 0.01  # of the budget, so that the leaderboard shows the cheapest methods
_FEWEST_PER_CLASS = 50  # thinning stops here
_MOST_PROBABILITIES = 1 << 20  # pixels times classes, held for each candidate
_TIMED_PIXELS = 2048


@dataclass(frozen=True)
class Search:
    model: Model
    refit: Callable[[Samples], Model]  # the members that were chosen, to other samples
    validation: Validation | None  # of single pixels, each fold by an ensemble chosen without it
    leaderboard: list[dict[str, Any]]  # kept out of the model, since its timings never repeat


def search(samples: Samples, spec: ModelSpec) -> Search:
    spec.signature_model(samples)  # refuses bad rules before the work
    size = Size(len(samples), samples.values.shape[1], len(samples.legend), bool(_profiles(spec)))
    has_image = bool(spec.origin.sources)  # a table has no neighbours to validate context with
    is_one_season = size.is_series and has_image
    known = candidates_for(size, is_one_season)
    try:
        folds = spec.folds(samples)
    except LabelError:
        if spec.cv_block is not None:
            raise
        log.warning("There is no accuracy: too few classes lie in two places. Label more places.")
        recipe = [candidate for candidate in known if candidate.prior]
        refit = partial(_fit_members, spec, _chosen(recipe, _priors(recipe)), has_image, {})
        return Search(refit(samples), refit, None, [])

    if folds.block and not spec.cv_block:  # the labels are a map, whose shares are the true ones
        known = [replace(candidate, balanced=False) for candidate in known]
    say = trust(samples.classes, folds.groups) * (_ONE_SEASON_SAY if is_one_season else 1)
    budget = spec.scorer.arguments(spec.parameters)["budget"]
    count, candidates, work = plan_search(known, size, len(folds), budget, say)
    rows = _thinned(samples.classes, folds.numbers, count / size.pixels, spec.seed)
    probabilities, tested, speeds = _try(candidates, samples.take(rows), folds.take(rows), spec)
    rows = rows[tested]
    weights = spec.examples(samples).weights
    library = Library(
        probabilities,
        np.array([candidate.pixel_work(size) for candidate in candidates]),
        np.array([c.fit_work(size) * (not c.prior) for c in candidates]) / _FITTING_SHARE / budget,
        _priors(candidates),
        samples.classes[rows],
        folds.groups[rows],
        samples.class_weights[samples.classes[rows]] if weights is None else weights[rows],
    )
    mixed = np.empty(library.probabilities.shape[1:])
    for fold in range(len(folds)):
        held = folds.numbers[rows] == fold
        shares = select_ensemble(library.take(~held), say, spec.seed)
        mixed[:, held] = library.take(held).mixed(shares)
    validation = Validation(samples, folds, rows, mixed.argmax(axis=0), mixed)

    shares = select_ensemble(library, say, spec.seed)
    chosen = _chosen(candidates, shares)
    findings = {
        "candidates": len(candidates),
        "work": round(work + sum(member.fit_work(size) for member in chosen), 1),
        "held_out_accuracy": validation.accuracy.mean,
    }
    refit = partial(_fit_members, spec, chosen, has_image, findings)
    is_open = has_image and spec.rules.context is None and say > _LEAST_SAY_ON_CONTEXT
    if is_open and context_harms(samples, folds, spec.origin, refit):
        log.info("Context made the map worse at held-out labels, so the model goes without.")
        refit = partial(_fit_members, spec, chosen, False, findings)
    leaderboard = _leaderboard(candidates, library, speeds, shares)
    return Search(refit(samples), refit, validation, leaderboard)


def plan_search(
    known: Sequence[Candidate], size: Size, folds: int, budget: float, say: float
) -> tuple[int, list[Candidate], float]:
    """How many pixels to search on, the candidates to try, and the work that this is counted as.

    It goes by sizes alone: by no clock, so that it repeats, and by no score, so that the
    selection is the only choice that the labels steer. The recipe is always tried. The rest get
    little of the budget while validation has little `say`, since they would change nothing.
    """

    def work(candidates: Iterable[Candidate], pixels: float) -> float:
        learnt = replace(size, pixels=pixels * (folds - 1) / folds)
        return sum(folds * c.fit_work(learnt) + pixels * c.pixel_work(learnt) for c in candidates)

    chosen = [candidate for candidate in known if candidate.prior]
    others = [c for c in known if not c.prior and c.fit_work(size) <= _FITTING_SHARE * budget]
    allowance, effort = (1 - _FITTING_SHARE) * budget, max(say**2, _LEAST_EFFORT)
    essential = [candidate for candidate in others if candidate.essential]
    pixels = min(size.pixels, _MOST_PROBABILITIES / size.classes)
    while (
        pixels > _FEWEST_PER_CLASS * size.classes
        and work(chosen, pixels) + effort * work(essential, pixels) > allowance
    ):
        pixels *= 0.9

    spare = effort * (allowance - work(chosen, pixels))
    for candidate in others:
        if (cost := work([candidate], pixels)) <= spare:
            chosen.append(candidate)
            spare -= cost
    if say > 0.5 and (left_out := sorted({c.method for c in known} - {c.method for c in chosen})):
        log.info(f"The budget leaves out {', '.join(left_out)}. -p budget=N raises it.")
    return round(pixels), chosen, work(chosen, pixels)


def _profiles(spec: ModelSpec) -> Profiles:
    return list(profiles(spec.origin.variables).values())


def _priors(candidates: Sequence[Candidate]) -> np.ndarray:
    priors = np.array([candidate.prior for candidate in candidates], float)
    return priors / priors.sum()


def _chosen(candidates: Sequence[Candidate], shares: np.ndarray) -> dict[Candidate, float]:
    order = np.argsort(-shares, stable=True)
    return {candidates[at]: float(shares[at]) for at in order if shares[at]}


def _thinned(classes: np.ndarray, folds: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The same share of each class in each fold, rounded up so that none is lost."""
    strata = classes.astype(np.int64) * (folds.max() + 2) + folds + 1
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    sizes = np.bincount(strata)
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return np.sort(order[ranks < share * sizes[strata[order]]])


def _try(
    candidates: Sequence[Candidate], samples: Samples, folds: Folds, spec: ModelSpec
) -> tuple[np.ndarray, np.ndarray, list[float | None]]:
    """Each candidate's held-out probabilities, the rows that they are of, and its speed."""
    speeds: dict[Candidate, float | None] = {}

    def trial(candidate: Candidate, learnt: Samples, held: Samples) -> Prediction:
        learner = candidate.fit(spec.examples_to_fit(learnt), _profiles(spec))
        predictor = load_learner(learner, held.values.shape[1], len(held.legend))
        if candidate not in speeds:
            speeds[candidate] = _speed(predictor, held.pixels)
        return predictor.predict(held.pixels, probabilities=True)

    trials = [partial(trial, candidate) for candidate in candidates]
    tried = cross_validate(samples, trials, folds, "Trying methods")
    probabilities = np.array([each.probabilities for each in tried], np.float32)
    return probabilities, tried[0].rows, [speeds[candidate] for candidate in candidates]


def _speed(predictor: Predictor, pixels: np.ndarray) -> float | None:
    """Millions of pixels in a second of this thread's time; None if its clock is too coarse."""
    batch = pixels.take(np.arange(_TIMED_PIXELS), axis=1, mode="wrap")
    predictor.predict(batch, probabilities=True)  # loads the kernels
    started = time.thread_time()
    predictor.predict(batch, probabilities=True)
    seconds = time.thread_time() - started
    return _TIMED_PIXELS / seconds / 1e6 if seconds else None


def _fit_members(
    spec: ModelSpec,
    shares: Mapping[Candidate, float],
    context: bool,
    findings: dict[str, Any],
    samples: Samples,
) -> Model:
    examples, periods = spec.examples_to_fit(samples), _profiles(spec)
    members = run_trials(lambda member: member.fit(examples, periods), list(shares), "Fitting")
    learner = members[0] if len(members) == 1 else combine(members, list(shares.values()))
    chosen = ", ".join(f"{member} ({share:.0%})" for member, share in shares.items())
    settings = {**learner.settings, "context": context}
    learner = replace(learner, settings=settings, findings={"chosen": chosen, **findings})
    assumed = [share * member.priors(examples) for member, share in shares.items()]
    return spec.with_learner(spec.signature_model(samples), learner, np.sum(assumed, axis=0))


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
            "features": candidate.view.name if candidate.view else "",
            "accuracy": library.estimate(library.hits(alone)).mean,
            "mpx_per_second": speed,
            "share": float(share),
        }
        for candidate, alone, speed, share in zip(
            candidates, np.eye(len(candidates)), speeds, shares, strict=True
        )
    ]
    return sorted(rows, key=lambda row: -row["accuracy"])
