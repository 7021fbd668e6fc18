"""The tables of a change, as rows for the terminal and for the report."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rsclass.markup import command_line
from rsclass.report.area_tables import unit_of
from rsclass.report.tables import (
    MOST_MATRIX_CLASSES,
    Document,
    Rows,
    area_table,
    facts,
    figure,
    largest_off_diagonal,
    plain,
    table,
)


def describe_change(document: Mapping[str, Any], output: object) -> Iterator[Any]:
    if document["kind"] == "maps":
        if len(document["balance"]) > MOST_MATRIX_CLASSES:
            yield plain("The largest changes; --json gives the whole matrix.")
            yield table(*largest_rows(document), text_columns=2)
        else:
            for unit in dict.fromkeys(["pixels", unit_of(document)[1]]):
                yield table(*matrix_rows(document, unit))
        yield table(*balance_rows(document))
    else:
        yield area_table(document)
    yield facts(change_facts(document))
    yield plain("\n".join([caution(document), *(f"  {line}" for line in steps(document, output))]))


def matrix_rows(document: Mapping[str, Any], unit: str) -> Rows:
    matrix = document["matrix" if unit == "pixels" else "matrix_ha"]
    names, pattern = [row["name"] for row in document["balance"]], _pattern(unit)
    rows = [
        [name, *(figure(amount, pattern) for amount in row)]
        for name, row in zip(names, matrix, strict=True)
    ]
    return [f"{unit.capitalize()} from \\ to", *names], rows


def largest_rows(document: Document) -> Rows:
    names, hectares = [row["name"] for row in document["balance"]], document["matrix_ha"]
    rows = [
        [names[old], names[new], figure(pixels), figure(hectares and hectares[old][new], ",.2f")]
        for pixels, old, new in largest_off_diagonal(document["matrix"])
    ]
    return ["From", "To", "Pixels", "Hectares"], rows


def balance_rows(document: Mapping[str, Any]) -> Rows:
    unit = unit_of(document)[1]
    ending, pattern = "pixels" if unit == "pixels" else "ha", _pattern(unit)
    sums = ["before", "after", "gain", "loss"]
    rows = [
        [
            row["name"],
            *(figure(row[f"{name}_{ending}"], pattern) for name in sums),
            figure(row[f"net_{ending}"], f"+{pattern}"),
        ]
        for row in document["balance"]
    ]
    return [unit.capitalize(), *map(str.capitalize, sums), "Net"], rows


def changed(document: Mapping[str, Any]) -> tuple[str, str]:
    """The amount that changed, and its share of what both dates show."""
    key, unit, pattern = unit_of(document)
    amount = document["changed_pixels" if key == "pixels" else "changed_ha"]
    share = amount / sum(row[key] for row in document["classes"])
    return f"{amount:{pattern}} {unit}", f"{share:.1%}"


def change_facts(document: Mapping[str, Any]) -> list[tuple[str, object]]:
    key, unit, pattern = unit_of(document)
    if document["kind"] == "images":
        noise = document["unchanged_magnitude"]
        shift = math.hypot(*document["shift_pixels"])
        return [
            ("Changed above a magnitude of", f"{document['threshold']:.2f} (--threshold)"),
            ("Median magnitude where unchanged", f"{noise:.2f}"),
            ("Misregistration corrected", f"{shift:.2f} pixels" if shift else ""),
        ]
    unclassified = document["unclassified"][key]
    return [
        ("Changed", "{} ({})".format(*changed(document))),
        ("Unclassified in either map", f"{unclassified:{pattern}} {unit}" if unclassified else ""),
        ("Classes paired by", document["matched_by"]),
    ]


def caution(document: Mapping[str, Any]) -> str:
    cause = {
        "maps": "each error in either map shows as change",
        "images": "crops, water levels and unmasked cloud show as change",
    }[document["kind"]]
    return f"These are mapped areas, and {cause}. To estimate the true areas:"


def steps(document: Mapping[str, Any], output: object) -> list[str]:
    name = command_line([str(output)])
    level = "   (--level 1 adds up each class's loss)" if document["kind"] == "maps" else ""
    return [
        f"rsclass sample {name} -o points.gpkg   (then label the points)",
        f"rsclass accuracy {name} -l points.gpkg{level}",
    ]


def _pattern(unit: str) -> str:
    return ",.0f" if unit == "pixels" else ",.2f"
