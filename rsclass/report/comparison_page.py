"""The report of a comparison of maps or methods."""

from pathlib import Path

from rsclass.assessment.comparison import Comparison
from rsclass.assessment.significance import p_text
from rsclass.report import comparison_tables as words
from rsclass.report.accuracy_plots import map_plots, ranking_plot
from rsclass.report.accuracy_tables import doubt, percent
from rsclass.report.page import (
    Block,
    Caution,
    Headlines,
    HeatMap,
    HtmlTable,
    Section,
    plot_style,
    write_page,
)
from rsclass.report.tables import Document, figure

_MOST_HEADLINES, _MOST_PICTURED, _MOST_PLOTTED = 4, 4, 60


def write_comparison_page(path: Path, comparison: Comparison, command: str | None) -> None:
    document = comparison.to_json()
    entries = words.ranked(document)
    figures = [
        (entry["name"], percent(entry["overall_accuracy"]), doubt(entry, "overall_accuracy"))
        for entry in comparison.ranked[:_MOST_HEADLINES]
    ]
    summary: list[Block] = [Headlines(figures), comparison.conclusion]
    with plot_style():
        plots = [ranking_plot(entries)] if len(entries) <= _MOST_PLOTTED else []
        sections = [
            Section("Summary", [*summary, *map(Caution, comparison.cautions)]),
            Section("Overall accuracy", [HtmlTable(*words.ranking_cells(document)), *plots]),
            Section("Are the differences real?", _tests(document)),
            Section("Class by class", [_classes(document)]),
            *(
                Section(item.name, map_plots(item.geography, item.crosstab))
                for item in comparison.inputs
                if item.geography and len(entries) <= _MOST_PICTURED
            ),
        ]
    title = f"Comparison of {'methods' if comparison.kind == 'methods' else 'maps'}"
    against = f"Against {entries[0]['reference']}" if comparison.kind == "paired" else ""
    write_page(path, title, sections, subtitle=against, command=command)


def _tests(document: Document) -> list[Block]:
    if not (pairs := document["pairs"]):
        return []
    rows = [
        [
            f"{pair['first']} against {pair['second']}",
            outcome["test"],
            f"{100 * pair['difference']:+.1f}" if outcome is pair else "",
            figure(outcome["z"], ".2f"),
            p_text(outcome["p_adjusted"]),
            figure(pair["class_rankings"]["statistic"], ".2f") if outcome is pair else "",
        ]
        for pair in pairs
        for outcome in (pair, pair["customary"])
        if outcome
    ]
    caption = (
        "The gap is in percentage points of overall accuracy. Spearman's r is near 1 where the "
        "two find the same classes hard."
    )
    if pairs[0]["customary"]:
        caption += " The second test of each pair is customary to quote, but does not decide."
    headers = ["Pair", "Test", "Gap", "z", "Chance", "Spearman's r"]
    return [
        *words.verdicts(document),
        HtmlTable(headers, rows, 2, caption),
        words.method_text(document),
    ]


def _classes(document: Document) -> HeatMap:
    rows = [
        (name, [(figure(score, ".3f"), (score or 0) ** 3) for score in scores])
        for name, scores in words.class_scores(document).items()
    ]
    caption = "F1, which is 1 where a class is found wherever it is and shown nowhere else."
    return HeatMap(["Class", *(entry["name"] for entry in words.ranked(document))], rows, caption)
