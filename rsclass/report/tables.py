"""Tables for the terminal."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

Document = Mapping[str, Any]  # a result's JSON, or a part of it
Rows = tuple[list[str], list[list[str]]]  # the headers, and the rows
MOST_MATRIX_CLASSES = 30  # a wider matrix fits no screen
_MOST_BANDS_SHOWN = 8


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> Table:
    """The first `text_columns` align left, the rest right. Cells are never read as markup."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        justify: Any = "left" if index < text_columns else "right"
        result.add_column(plain(header), justify=justify, overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def plain(text: str) -> Text:
    """Users' text with nothing that a terminal would act on."""
    return Text(
        "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
    )


def figure(value: float | None, pattern: str = ",.0f") -> str:
    return "n/a" if value is None else format(value, pattern)


def largest_off_diagonal(matrix: Sequence[Sequence[float]]) -> list[tuple[float, int, int]]:
    """What stands in for a matrix that is too wide: amounts, with their rows and columns."""
    cells = (
        (amount, row, column)
        for row, amounts in enumerate(matrix)
        for column, amount in enumerate(amounts)
        if amount and row != column
    )
    return heapq.nlargest(MOST_MATRIX_CLASSES, cells, key=lambda cell: cell[0])


def area_table(areas: Mapping[str, Any]) -> Table:
    """From `ClassAreas.to_json()`. Shares are of the valid pixels."""
    valid = [*areas["classes"], {"name": "unclassified", **areas["unclassified"]}]
    amount = "pixels" if areas["nodata"]["area_ha"] is None else "area_ha"
    total = sum(row[amount] for row in valid)
    rows = [
        [
            str(row["id"]),
            row["name"],
            figure(row["pixels"]),
            *([figure(row["area_ha"], ",.2f")] if amount == "area_ha" else []),
            "" if row["id"] == areas["nodata"]["id"] else figure(row[amount] / (total or 1), ".1%"),
        ]
        for row in [*valid, {"name": "nodata", **areas["nodata"]}]
        if row["pixels"] or "colour" in row
    ]
    hectares = ["Hectares"] if amount == "area_ha" else []
    return table(["Id", "Class", "Pixels", *hectares, "Share"], rows, text_columns=2)


def signature_table(model: Mapping[str, Any]) -> Table:
    """From `describe_model()`: the statistics of each signature, in evenly spaced bands."""
    names = model["variables"]
    shown = range(0, len(names), -(-len(names) // _MOST_BANDS_SHOWN))
    rows = []
    for signature in model["signatures"]:
        heading = [str(signature["id"]), signature["name"], figure(signature["count"])]
        for label, key in (
            ("mean", "mean"),
            ("sd", "deviation"),
            ("min", "minimum"),
            ("max", "maximum"),
        ):
            if signature[key] is not None:
                rows.append([*heading, label, *(_four_digits(signature[key][i]) for i in shown)])
                heading = ["", "", ""]
    result = table(["Id", "Class", "Pixels", "", *(names[i] for i in shown)], rows, text_columns=2)
    if len(shown) < len(names):
        result.caption = f"{len(shown)} of {len(names)} bands; --json gives them all"
    return result


def facts(pairs: Iterable[tuple[str, object]]) -> Table:
    """Names and values, leaving out the empty ones."""
    result = Table.grid(padding=(0, 2))
    result.add_column(style="bold")
    result.add_column(overflow="fold")
    for name, value in pairs:
        if isinstance(value, Mapping):
            value = ", ".join(f"{key}={item}" for key, item in value.items())
        if value not in (None, ""):
            result.add_row(plain(name), plain(str(value)))
    return result


def _four_digits(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
