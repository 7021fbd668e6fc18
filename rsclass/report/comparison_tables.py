"""The words and cells that describe a comparison, for the terminal and the page alike."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

from rsclass.assessment.comparison import class_score, distinct_names
from rsclass.assessment.significance import p_text
from rsclass.legend import name_key
from rsclass.report.accuracy_tables import doubt, percent
from rsclass.report.tables import Document, Rows, figure, plain, table

MOST_SIDE_BY_SIDE = 8


def describe_comparison(document: Document) -> Iterator[Any]:
    """From `Comparison.to_json()`."""
    yield table(*ranking_cells(document))
    if len(ranked(document)) <= MOST_SIDE_BY_SIDE:
        yield table(*class_cells(document))
    if document["pairs"]:
        yield plain("\n".join(verdicts(document)))
        yield plain(fill(method_text(document), 100))
    yield plain(fill(document["conclusion"], 100, break_on_hyphens=False))


def ranked(document: Document) -> list[Document]:
    """The best first. Summaries keep their order, which may be that of years."""
    entries = document.get("maps") or document["methods"]
    if document["kind"] == "summaries":
        return list(entries)
    return sorted(entries, key=lambda entry: -entry["overall_accuracy"])


def ranking_cells(document: Document) -> Rows:
    of_maps = "maps" in document
    rows = [
        [
            entry["name"],
            percent(entry["overall_accuracy"]),
            doubt(entry, "overall_accuracy"),
            *([figure(entry.get("kappa"), ".3f")] if of_maps else []),
            figure(entry["samples"]),
        ]
        for entry in ranked(document)
    ]
    subject, kappa = ("Map", ["Kappa"]) if of_maps else ("Method", [])
    return [subject, "Overall accuracy", "95% interval", *kappa, "Samples"], rows


def class_scores(document: Document) -> dict[str, list[float | None]]:
    """Each class's F1 in each of the ranked entries."""
    entries = ranked(document)
    scores: dict[str, list[float | None]] = {}
    spellings: dict[str, str] = {}
    # A map that lacks a class of a numbered reference knows it only by its id.
    named = {
        str(item["id"]): item["name"]
        for entry in entries
        if document["kind"] == "paired" and entry["pairing"] and entry["pairing"]["by"] == "id"
        for item in entry["classes"]
        if item["name"] != str(item["id"])
    }
    for column, entry in enumerate(entries):
        for name, item in zip(distinct_names(entry["classes"]), entry["classes"], strict=True):
            name = named.get(name, name)
            name = spellings.setdefault(name_key(name), name)
            scores.setdefault(name, [None] * len(entries))[column] = class_score(item)
    return scores


def class_cells(document: Document) -> Rows:
    rows = [
        [name, *(figure(score, ".3f") for score in scores)]
        for name, scores in class_scores(document).items()
    ]
    return ["F1 of class", *(entry["name"] for entry in ranked(document))], rows


def verdicts(document: Document) -> list[str]:
    lines = []
    if omnibus := document["omnibus"]:
        finding = "They are not all alike" if omnibus["significant"] else "They may all be alike"
        lines.append(f"{finding}: {p_text(omnibus['p'])} by the {omnibus['test']} test.")
    lines += [pair["verdict"] for pair in document["pairs"]]
    for pair in document["pairs"]:
        if (ranking := pair["class_rankings"])["significant"]:
            how = "the same" if ranking["statistic"] > 0 else "different"
            lines.append(
                f"{pair['first']} and {pair['second']} find {how} classes hard "
                f"(Spearman's r = {ranking['statistic']:.2f}, {p_text(ranking['p_adjusted'])})."
            )
    return lines


def method_text(document: Document) -> str:
    first = ranked(document)[0]
    if document["kind"] == "methods":
        text = (
            f"Each method was cross-validated on the same {first['folds']} folds of "
            f"{first['groups']:,} {first['held_out']}, and scored on what it had not seen."
        )
    elif document["kind"] == "paired":
        unit = first["unit"]
        text = f"All were judged on the same {first['groups']:,} {unit}, one against one."
        if first["design"]:
            text += " Each point is weighted by the area that it stands for."
    else:
        text = "Each was judged on samples of its own, which are taken to be independent."
    text += " A gap counts when p is below 0.05."
    if len(document["pairs"]) > 1:
        text += " The p-values allow for the number of pairs (Holm's method)."
    return text
