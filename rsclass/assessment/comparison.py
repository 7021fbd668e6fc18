"""Whether maps or methods differ in accuracy, by the test that suits their samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from rsclass.assessment import significance
from rsclass.assessment.estimates import Z95
from rsclass.assessment.inputs import AssessmentInput
from rsclass.assessment.result import Assessment
from rsclass.assessment.significance import Outcome
from rsclass.errors import listed
from rsclass.legend import name_key

Entry = Mapping[str, Any]  # with a name, an overall accuracy and classes
Pair = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    kind: str  # "paired", "independent", "methods" or "summaries"
    entries: Sequence[Entry]
    outcomes: Mapping[Pair, Outcome] = field(default_factory=dict)  # adjusted by Holm's method
    # Tests that are customary to quote, but do not decide: McNemar's, or Congalton's on kappa.
    customary: Mapping[Pair, Outcome] = field(default_factory=dict)
    omnibus: Outcome | None = None
    inputs: Sequence[AssessmentInput] = ()

    @property
    def ranked(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: -entry["overall_accuracy"])

    @property
    def cautions(self) -> list[str]:
        """Each once, with the names of those that it concerns unless it concerns them all."""
        concerned: dict[str, list[str]] = {}
        for entry in self.entries:
            for caution in entry.get("cautions", ()):
                concerned.setdefault(caution, []).append(entry["name"])
        return [
            caution if len(names) == len(self.entries) else f"{listed(names)}: {caution}"
            for caution, names in concerned.items()
        ]

    @property
    def conclusion(self) -> str:
        best, *others = (entry["name"] for entry in self.ranked)
        if not self.outcomes:
            return "Summaries lack the samples, so their differences are not tested."
        beaten = [other for other in others if self._beats(best, other)]
        if beaten == others:
            return (
                f"{best} is the {'most' if others[1:] else 'more'} accurate, by more than chance."
            )
        if rivals := [other for other in others if self._beats(other, best)]:
            return (
                f"{best} has the most pixels right, but {listed(rivals)} does better in more of "
                "the labelled areas. A few large ones account for the gap."
            )
        close = listed(other for other in others if other not in beaten)
        lead = f"{best} scores highest, but these samples cannot tell it from {close}."
        return f"{lead} It is more accurate than {listed(beaten)}." if beaten else lead

    def to_json(self) -> dict[str, Any]:
        named = {entry["name"]: entry for entry in self.entries}
        pairs = list(self.outcomes)
        rankings = significance.holm([_class_rankings(named[a], named[b]) for a, b in pairs])
        return {
            "kind": self.kind,
            "methods" if self.kind == "methods" else "maps": list(self.entries),
            "pairs": [
                {
                    "first": a,
                    "second": b,
                    "difference": named[a]["overall_accuracy"] - named[b]["overall_accuracy"],
                    **self.outcomes[a, b].to_json(),
                    "verdict": significance.verdict(self.outcomes[a, b], a, b),
                    "customary": self.customary[a, b].to_json() if self.customary else None,
                    "class_rankings": ranking.to_json(),
                }
                for (a, b), ranking in zip(pairs, rankings, strict=True)
            ],
            "omnibus": self.omnibus.to_json() if self.omnibus else None,
            "conclusion": self.conclusion,
            "cautions": self.cautions,
        }

    def _beats(self, one: str, other: str) -> bool:
        forward = (one, other) in self.outcomes
        outcome = self.outcomes[(one, other) if forward else (other, one)]
        return outcome.significant and ((outcome.z or 0) > 0) == forward


def compare_paired(assessments: Sequence[Assessment]) -> Comparison:
    """The crosstabs have the same rows."""
    pairs = list(combinations((item.inputs for item in assessments), 2))
    names = [(a.name, b.name) for a, b in pairs]
    customary = {}
    if pairs[0][0].design is not None:
        customary = _adjusted(names, [_mcnemar(*pair) for pair in pairs])
    outcomes = _adjusted(names, [_paired_test(*pair) for pair in pairs])
    inputs = [item.inputs for item in assessments]
    return Comparison("paired", _entries(assessments), outcomes, customary, None, inputs)


def compare_independent(assessments: Sequence[Assessment]) -> Comparison:
    """Each has a reference of its own."""
    pairs = list(combinations(assessments, 2))
    names = [(a.inputs.name, b.inputs.name) for a, b in pairs]
    inputs, omnibus, customary = [item.inputs for item in assessments], None, {}
    if all(item.design is None and item.crosstab.groups is not None for item in inputs):
        scores = [item.crosstab.group_scores()[0] for item in inputs]
        tests = [significance.mann_whitney(*pair) for pair in combinations(scores, 2)]
        omnibus = significance.kruskal_wallis(scores) if scores[2:] else None
    else:
        tests = [_overall_test(*pair) for pair in pairs]
    kappas = all(item.estimates.kappa is not None for item in assessments)
    if kappas and not any(item.crosstab.is_clustered for item in inputs):
        customary = _adjusted(names, [_kappa_test(*pair) for pair in pairs])
    outcomes = _adjusted(names, tests)
    return Comparison("independent", _entries(assessments), outcomes, customary, omnibus, inputs)


def class_score(item: Entry) -> float | None:
    """A class's F1, or None where the reference has none of it."""
    users, producers = item.get("users_accuracy"), item.get("producers_accuracy")
    if not (users and producers):
        return None if producers is None else 0.0
    return float(2 * users * producers / (users + producers))


def distinct_names(classes: Sequence[Entry]) -> list[str]:
    """Classes go by name in a comparison, so those that share one take their id too."""
    times = Counter(name_key(item["name"]) for item in classes)
    return [
        f"{item['name']} ({item['id']})" if times[name_key(item["name"])] > 1 else item["name"]
        for item in classes
    ]


def _entries(assessments: Sequence[Assessment]) -> list[Entry]:
    return [{"name": item.inputs.name, **item.to_json()} for item in assessments]


def _adjusted(names: list[Pair], outcomes: list[Outcome]) -> dict[Pair, Outcome]:
    return dict(zip(names, significance.holm(outcomes), strict=True))


def _paired_test(first: AssessmentInput, second: AssessmentInput) -> Outcome:
    if (design := first.design) is not None:
        # Counting points would let a small, heavily sampled class outvote most of the map.
        on_map, gaps = (
            first.crosstab.on_map,
            first.crosstab.correct.astype(float) - second.crosstab.correct,
        )
        extent = design.total(on_map)
        gap = design.total(gaps) / extent
        variance = design.variance((gaps - gap * on_map) / extent)
        count = int(design.counts[gaps != 0].sum())
        weighted = significance.z_test("area-weighted z", count, gap, variance)
        # The normal curve misjudges a handful of points, which cannot beat all falling one way.
        return replace(weighted, p=max(weighted.p, significance.sign_test(count, 0).p))
    if first.crosstab.is_clustered:
        return significance.wilcoxon(
            first.crosstab.group_scores()[0] - second.crosstab.group_scores()[0]
        )
    return _mcnemar(first, second)


def _mcnemar(first: AssessmentInput, second: AssessmentInput) -> Outcome:
    ours, theirs, counts = first.crosstab.correct, second.crosstab.correct, first.crosstab.counts
    return significance.sign_test(counts[ours & ~theirs].sum(), counts[theirs & ~ours].sum())


def _overall_test(first: Assessment, second: Assessment) -> Outcome:
    overall = [item.estimates.overall for item in (first, second)]
    halves = [item.half_width or np.ptp(item.interval or (0, 1)) / 2 for item in overall]
    variance = float(sum((half / Z95) ** 2 for half in halves))
    gap = first.overall_accuracy - second.overall_accuracy
    return significance.z_test("two-sample z", _samples(first, second), gap, variance)


def _kappa_test(first: Assessment, second: Assessment) -> Outcome:
    ours, theirs = first.estimates, second.estimates
    gap = (ours.kappa or 0) - (theirs.kappa or 0)
    variance = (ours.kappa_variance or 0) + (theirs.kappa_variance or 0)
    return significance.z_test("kappa z", _samples(first, second), gap, variance)


def _samples(*assessments: Assessment) -> int:
    return sum(item.inputs.crosstab.samples for item in assessments)


def _class_rankings(*entries: Entry) -> Outcome:
    """Whether two of them find the same classes easy and the same classes hard."""
    first, second = (
        {
            name_key(name): score
            for name, item in zip(distinct_names(entry["classes"]), entry["classes"], strict=True)
            if (score := class_score(item)) is not None
        }
        for entry in entries
    )
    shared = [name for name in first if name in second]
    return significance.spearman([first[n] for n in shared], [second[n] for n in shared])
