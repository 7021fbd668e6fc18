"""The page that `train --report` writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from rsclass.errors import listed
from rsclass.grid import Grid
from rsclass.model.model import Model
from rsclass.report import training_summary as summary
from rsclass.report.map_figure import key_of_gaps, map_figure
from rsclass.report.page import (
    ACCENT,
    Block,
    Caution,
    Facts,
    Headlines,
    HeatMap,
    HtmlTable,
    Plot,
    Section,
    plot_style,
    write_page,
)
from rsclass.report.preview import preview
from rsclass.report.signature_plots import signature_figures
from rsclass.report.tables import figure
from rsclass.samples import Samples
from rsclass.training.reading import Origin

_MOST_MATRIX_CLASSES = 60

_CAPTIONS = {
    "Through the season": "Each class through the season. Classes part where the curves do.",
    "Spectral profiles": "Each class's spectrum. Classes part in the bands where the curves do.",
    "Histograms": "The labelled pixels in each band. Two peaks suggest two kinds in one class.",
    "Feature space": "The classes in two bands. Where ellipses overlap, these two are not enough.",
    "Dendrogram": "The classes that join furthest to the left are the most alike.",
    "Composites": "The image in colour, with the labelled pixels.",
}


def write_training_page(
    path: Path,
    name: str,
    result: Mapping[str, Any],
    model: Model,
    samples: Samples,
    origin: Origin,
    command: str | None,
) -> None:
    """`result` is `TrainResult.to_json()`."""
    picture = preview(origin.sources[0], model) if origin.sources else None
    signatures = signature_figures(model, samples, origin.scenes[0] if origin.scenes else None)
    with plot_style():
        drawn = [] if picture is None else [_map(result, picture, origin.sources[0].grid)]
        sections = _sections(result, drawn, signatures)
        write_page(path, f"Training report: {name}", sections, command=command)


def _sections(
    result: Mapping[str, Any], drawn: Sequence[Plot], signatures: Mapping[str, Figure]
) -> list[Section]:
    return [
        Section("Summary", _overview(result)),
        Section("Map", drawn),
        Section("Validation", _validation(result) if "validation" in result else []),
        Section("Choice of model", _choice(result)),
        Section("Would more samples help?", _curve(result) if "learning_curve" in result else []),
        Section("Labels to check", _suspects(result) if "suspects" in result else []),
        Section("Signatures", [Plot(each, _CAPTIONS[name]) for name, each in signatures.items()]),
    ]


def _overview(result: Mapping[str, Any]) -> list[Block]:
    pixels = sum(signature["count"] for signature in result["signatures"])
    figures = [
        ("Method", result["method"], summary.typed(result["parameters"])),
        ("Classes", str(len(result["classes"])), f"in {len(result['variables'])} bands"),
        ("Labelled pixels", figure(pixels), ""),
    ]
    cautions = []
    if validation := result.get("validation"):
        accuracy = figure(validation["overall_accuracy"], ".1%")
        figures.insert(
            0, ("Cross-validated accuracy", accuracy, f"95%: {summary.interval(validation)}")
        )
    else:
        cautions.append("This model is not validated: its classes are labelled in too few places.")
    if empty := [item["name"] for item in result["empty_classes"]]:
        cautions.append(f"Left out for want of valid pixels: {listed(empty)}.")
    source = result["provenance"]
    facts = [
        ("Images", listed(source.get("images", ()))),
        ("Labels", listed(dict.fromkeys(source.get("labels", ())))),
        ("Samples", source.get("samples")),
        ("Bands", listed(result["variables"])),
        ("Rules", summary.typed(result["rules"])),
        ("Chosen", result.get("learner", {}).get("chosen")),
    ]
    return [Headlines(figures), *map(Caution, cautions), Facts(facts)]


def _map(result: Mapping[str, Any], picture: np.ndarray, grid: Grid) -> Plot:
    key = [(item["name"], item["colour"]) for item in result["classes"]] + key_of_gaps(picture)
    caption = f"A preview of {result['provenance']['images'][0]}, classified pixel by pixel."
    return Plot(map_figure([picture], grid), caption, key)


def _validation(result: Mapping[str, Any]) -> list[Block]:
    colours = [item["colour"] for item in result["validation"]["classes"]]
    blocks: list[Block] = [
        " ".join(summary.score_sentences(result)),
        "This measures the model on places like the labelled ones. The accuracy of the map, and "
        "the areas of its classes, need a random sample of it: see rsclass sample and accuracy.",
        HtmlTable(*summary.class_rows(result), text_columns=2, colours=colours),
    ]
    if len(colours) <= _MOST_MATRIX_CLASSES:
        blocks.append(_matrix(result["validation"]))
    return blocks


def _matrix(validation: Mapping[str, Any]) -> HeatMap:
    names = [item["name"] for item in validation["classes"]]
    totals = [item["samples"] for item in validation["classes"]]
    counts: list[tuple[str, Sequence[int]]] = list(zip(names, validation["matrix"], strict=True))
    if any(validation["unclassified"]):
        counts.append(("unclassified", validation["unclassified"]))
    rows: list[Any] = [
        (name, [(figure(n), n / (total or 1)) for n, total in zip(row, totals, strict=True)])
        for name, row in counts
    ]
    rows.append(("Total", [(figure(total), None) for total in totals]))
    caption = "Held-out pixels: predictions in rows, labels in columns, shaded by share of column."
    return HeatMap(["Predicted", *names], rows, caption)


def _choice(result: Mapping[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    if "leaderboard" in result:
        caption = "Each method alone. Speed is millions of pixels a second on one core, roughly."
        blocks.append(HtmlTable(*summary.leaderboard_rows(result), caption=caption))
    if "grid" in result:
        blocks.append(HtmlTable(*summary.grid_rows(result), caption="Each on the same folds."))
    return blocks


def _curve(result: Mapping[str, Any]) -> list[Block]:
    curve = result["learning_curve"]
    groups, accuracy, margin = (
        np.array([point[name] for point in curve["points"]])
        for name in ("groups", "accuracy", "accuracy_ci95")
    )
    drawing = Figure(figsize=(6.5, 3))
    axes = drawing.add_subplot(xscale="log", ylabel="Held-out accuracy")
    low, high = (accuracy - margin).clip(0), (accuracy + margin).clip(max=1)
    axes.fill_between(groups, low, high, color=ACCENT, alpha=0.15, linewidth=0)
    axes.plot(groups, accuracy, "o-", color=ACCENT)
    axes.set_xticks(groups, [figure(count) for count in groups])
    axes.set_xlabel(f"{result['validation']['held_out'].capitalize()} learnt from")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    return [curve["advice"], Plot(drawing, "The learning curve, with its 95% interval.")]


def _suspects(result: Mapping[str, Any]) -> list[Block]:
    if not result["suspects"]:
        return ["No labelled place looks clearly like another class."]
    return [
        summary.suspects_sentence(result),
        HtmlTable(*summary.suspect_rows(result), text_columns=3),
    ]
