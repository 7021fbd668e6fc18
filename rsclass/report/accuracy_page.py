"""The accuracy report: a page for somebody who must rely on the map."""

from pathlib import Path

from rsclass.assessment.result import Assessment
from rsclass.grid import crs_name
from rsclass.report import accuracy_tables as words
from rsclass.report.accuracy_plots import area_plot, class_accuracy_plot, map_plots
from rsclass.report.accuracy_tables import percent
from rsclass.report.page import (
    Block,
    Caution,
    Facts,
    Headlines,
    HeatMap,
    HtmlTable,
    Section,
    plot_style,
    write_page,
)
from rsclass.report.tables import Document, figure, largest_off_diagonal

_MOST_PLOTTED = 60  # classes
_MOST_IN_MATRIX = 100


def write_accuracy_page(path: Path, assessment: Assessment, command: str | None) -> None:
    document, inputs = assessment.to_json(), assessment.inputs
    with plot_style():
        pictures = map_plots(inputs.geography, inputs.crosstab) if inputs.geography else []
        sections = [
            Section("Summary", _summary(document)),
            Section("The map", pictures[:1]),
            Section("Areas", _areas(document)),
            Section("Accuracy of each class", _classes(document)),
            Section("Error matrix", _matrices(document)),
            Section("Where the errors are", pictures[1:]),
            Section("Method", _method(document, assessment)),
        ]
    against = f", against {document['reference']}" if document["reference"] else ""
    subtitle = Path(document["map"]).name + against
    write_page(path, "Accuracy assessment", sections, subtitle=subtitle, command=command)


def _summary(document: Document) -> list[Block]:
    interval = words.doubt(document, "overall_accuracy")
    figures = [
        (
            "Overall accuracy",
            percent(document["overall_accuracy"]),
            interval and f"{interval}, at 95%",
        ),
        ("Reference", figure(document["samples"]), _sample_kind(document)),
        ("Classes", figure(len(document["classes"])), ""),
        ("Kappa", figure(document["kappa"], ".3f"), "beyond chance"),
    ]
    return [Headlines(figures), _findings(document), *map(Caution, document["cautions"])]


def _sample_kind(document: Document) -> str:
    kind = words.samples_text(document).partition(" ")[2] or "samples"
    return f"{kind}, {document['design']}" if document["design"] else kind


def _findings(document: Document) -> str:
    scope = "of the mapped area" if document["design"] else "of the reference samples"
    estimated = "an estimated " if document["design"] else ""
    text = f"The map is right on {estimated}{percent(document['overall_accuracy'])} {scope}."
    scored = [item for item in document["classes"] if item["f1"] is not None]
    best, worst = (pick(scored, key=lambda item: item["f1"]) for pick in (max, min))
    if best["f1"] > worst["f1"]:
        text += f" It does best on “{best['name']}” and worst on “{worst['name']}”."
    if errors := largest_off_diagonal(document["matrix_shares"]):
        (share, row, column), names = errors[0], words.row_names(document)
        text += (
            f" Its largest error is to show “{names[row]}” where the reference has "
            f"“{names[column]}” ({percent(share)} {scope})."
        )
    return text


def _colours(document: Document) -> list[str]:
    return [item["colour"] for item in document["classes"]]


def _areas(document: Document) -> list[Block]:
    if not document["design"]:
        return []
    classes = document["classes"]
    return [
        "Counting a map's pixels misstates areas, because its errors do not cancel. These "
        "estimates use the reference sample to correct that, and are the figures to quote.",
        HtmlTable(*words.area_cells(document), colours=_colours(document)),
        *([area_plot(classes, words.area_key(document))] if len(classes) <= _MOST_PLOTTED else []),
    ]


def _classes(document: Document) -> list[Block]:
    classes = document["classes"]
    return [
        "User's accuracy is how often the map is right where it shows a class. Producer's "
        "accuracy is how much of the class on the ground the map finds. F1 combines the two.",
        HtmlTable(*words.class_cells(document), colours=_colours(document)),
        *([class_accuracy_plot(classes)] if len(classes) <= _MOST_PLOTTED else []),
    ]


def _matrices(document: Document) -> list[Block]:
    if len(document["classes"]) > _MOST_IN_MATRIX:
        return ["With so many classes, the matrix is too large for a page. The CSV output has it."]
    caption = (
        "Numbers of samples. Rows are the map and columns the reference, so the diagonal is "
        "right. Shading shows each cell's share of its row."
    )
    blocks: list[Block] = [_heat_map(document, "matrix", ",d", caption)]
    if document["design"]:
        caption = "The same as estimated shares of the area, from which the accuracies come."
        blocks.append(_heat_map(document, "matrix_shares", ".2%", caption))
    return blocks


def _heat_map(document: Document, key: str, pattern: str, caption: str) -> HeatMap:
    matrix, names = document[key], words.row_names(document)
    rows: list[tuple[str, list[tuple[str, float | None]]]] = []
    for name, row in zip(names, matrix, strict=True):
        # The root keeps small errors visible.
        cells = [(format(cell, pattern), cell and (cell / sum(row)) ** 0.5) for cell in row]
        rows.append((name, [*cells, (format(sum(row), pattern), None)]))
    totals = [sum(column) for column in zip(*matrix, strict=True)]
    rows.append(("Total", [(format(total, pattern), None) for total in [*totals, sum(totals)]]))
    return HeatMap(["Map \\ reference", *names[: len(totals)], "Total"], rows, caption)


def _method(document: Document, assessment: Assessment) -> list[Block]:
    pairs: list[tuple[str, object]] = []
    if geography := assessment.inputs.geography:
        grid, made = geography.class_map.grid, geography.class_map.provenance
        pairs += [
            ("Map", f"{grid.width:,} x {grid.height:,} pixels, {crs_name(grid.crs)}"),
            ("Image", made.get("image")),
            ("Classifier", made.get("method")),
        ]
    pairs += words.overall_facts(document)[1:]
    blocks: list[Block] = [words.method_text(document), Facts(pairs)]
    if strata := document["strata"]:
        rows = [
            [item["name"], *(figure(item[key]) for key in ("pixels", "area_ha", "samples"))]
            for item in strata
        ]
        blocks.append(HtmlTable(["Stratum", "Pixels", "Hectares", "Samples"], rows))
    if words.pairing_needs_table(document):
        blocks.append(HtmlTable(*words.pairing_cells(document), 3, "How the classes were paired."))
    return blocks
