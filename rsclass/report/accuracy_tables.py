"""The words and cells that describe an assessment, for the terminal and the page alike."""

import math
from collections.abc import Iterator
from textwrap import fill
from typing import Any

from rsclass.assessment.crosstab import UNCLASSIFIED
from rsclass.report.tables import (
    MOST_MATRIX_CLASSES,
    Document,
    Rows,
    facts,
    figure,
    largest_off_diagonal,
    plain,
    table,
)

_MOST_NAMED_COLUMNS = 8
_ESTIMATORS = {
    "olofsson": "weighted by the mapped area of each class (Olofsson and others 2014)",
    "stehman": "weighted by the area of strata that differ from the map's classes (Stehman 2014)",
    "simple-random": "that of the sample as a whole, since each point stands for as much land",
}


def describe_accuracy(document: Document) -> Iterator[Any]:
    """From `Assessment.to_json()`."""
    if len(document["column_ids"]) > MOST_MATRIX_CLASSES:
        yield plain("The commonest errors; --csv and --json give the whole matrix.")
        yield table(*confusion_cells(document), text_columns=2)
    else:
        yield table(*_matrix_cells(document), text_columns=2)
    yield table(*class_cells(document))
    if document["design"]:
        yield table(*area_cells(document))
    if pairing_needs_table(document):
        yield table(*pairing_cells(document), text_columns=3)
    yield facts(overall_facts(document))
    yield plain(fill(method_text(document), 100))


def _matrix_cells(document: Document) -> Rows:
    names, matrix = row_names(document), document["matrix"]
    headers = names[: len(document["column_ids"])]
    if len(headers) > _MOST_NAMED_COLUMNS:
        headers = list(map(str, document["column_ids"]))
    rows = [
        [str(row_id), name, *map(figure, row), figure(sum(row))]
        for row_id, name, row in zip(document["row_ids"], names, matrix, strict=True)
    ]
    totals = [figure(sum(column)) for column in zip(*matrix, strict=True)]
    rows.append(["", "Total", *totals, figure(document["samples"])])
    return ["Id", "Map \\ reference", *headers, "Total"], rows


def confusion_cells(document: Document) -> Rows:
    names, largest = row_names(document), largest_off_diagonal(document["matrix"])
    rows = [[names[mapped], names[truth], figure(count)] for count, mapped, truth in largest]
    return ["Mapped as", "Reference", "Samples"], rows


def describe_sample(document: Document) -> Iterator[Any]:
    """From `SampleResult.to_json()`."""
    classes = document["classes"]
    amount = "pixels" if classes[0]["area_ha"] is None else "area_ha"
    total = sum(item[amount] for item in classes)
    rows = [
        [
            item["name"],
            figure(item["pixels"]),
            percent(item[amount] / total),
            figure(item["points"]),
        ]
        for item in classes
    ]
    yield table(["Class", "Pixels", "Share", "Points"], rows)
    yield plain(
        f"A {document['design']} sample of {document['points']:,} points, which should give the "
        f"overall accuracy a standard error of {document['expected_standard_error']:.3f}.\n"
        "Fill in its 'reference' column in QGIS, then give it to rsclass accuracy with -l."
    )


def overall_facts(document: Document) -> list[tuple[str, object]]:
    return [
        ("Overall accuracy", with_doubt(document, "overall_accuracy")),
        ("Kappa", kappa_text(document)),
        ("Disagreement", disagreement_text(document)),
        ("Samples", samples_text(document)),
        ("Classes", document["pairing"] and f"paired by {document['pairing']['by']}"),
    ]


def row_names(document: Document) -> list[str]:
    names = [*(item["name"] for item in document["classes"]), UNCLASSIFIED]
    return names[: len(document["row_ids"])]


def percent(value: float | None) -> str:
    return figure(value, ".1%")


def doubt(source: Document, key: str, pattern: str = ".1%") -> str:
    """The 95% interval of a figure, or nothing."""
    if (half := source.get(f"{key}_ci95")) is not None:
        return f"± {half:{pattern}}"
    if (interval := source.get(f"{key}_interval")) is not None:
        return f"{interval[0]:{pattern}}".rstrip("%") + f" to {interval[1]:{pattern}}"
    return ""


def with_doubt(source: Document, key: str) -> str:
    value, spread = percent(source[key]), doubt(source, key)
    return f"{value} ({spread})" if " to " in spread else f"{value} {spread}".strip()


def class_cells(document: Document) -> Rows:
    shown = 2 if document["intervals"] else 1
    rows = [
        [
            item["name"],
            *(
                cell
                for key in ("users_accuracy", "producers_accuracy")
                for cell in [percent(item[key]), doubt(item, key)][:shown]
            ),
            figure(item["f1"], ".3f"),
        ]
        for item in document["classes"]
    ]
    pairs = [[name, "95% interval"][:shown] for name in ("User's", "Producer's")]
    return ["Class", *pairs[0], *pairs[1], "F1"], rows


def area_key(document: Document) -> str:
    return "area_pixels" if "area_pixels" in document["classes"][0] else "area_ha"


def area_cells(document: Document) -> Rows:
    key, classes = area_key(document), document["classes"]
    # Hundredths of a hectare mean something only on a small map.
    pattern = ",.0f" if key == "area_pixels" or sum(c[key] for c in classes) > 2000 else ",.2f"
    mapped = classes[0]["mapped_area_ha"] is not None
    rows = [
        [
            item["name"],
            *([figure(item["mapped_area_ha"], pattern)] if mapped else []),
            figure(item[key], pattern),
            doubt(item, key, pattern),
            with_doubt(item, "area_share"),
        ]
        for item in classes
    ]
    estimated = f"Estimated {key.removeprefix('area_')}"
    return ["Class", *(["Mapped ha"] if mapped else []), estimated, "95% interval", "Share"], rows


def pairing_needs_table(document: Document) -> bool:
    """Whether the two class lists are anything but the same."""
    if not (pairing := document["pairing"]):
        return False
    keys = ["name"] if pairing["by"] == "name" else ["id", "name"]
    sides = [
        [[[item[key] for key in keys] for item in pair[side]] for side in ("map", "reference")]
        for pair in pairing["classes"]
    ]
    return any(ours != theirs or len(ours) != 1 for ours, theirs in sides)


def pairing_cells(document: Document) -> Rows:
    def members(items: list[Document], with_ids: bool) -> str:
        return ", ".join(
            f"{item['id']} {item['name']}"
            if with_ids and item["name"] != str(item["id"])
            else item["name"]
            for item in items
        )

    pairing = document["pairing"]
    rows = [
        [
            item["name"],
            members(pair["map"], True) or "none",
            members(pair["reference"], pairing["by"] == "id") or "none",
        ]
        for item, pair in zip(document["classes"], pairing["classes"], strict=True)
    ]
    return ["Class", "In the map", "In the reference"], rows


def kappa_text(document: Document) -> str:
    if document["kappa"] is None:
        return "n/a"
    variance = document["kappa_variance"]
    dependent = document["intervals"] in ("bootstrap", None)
    return (
        f"{document['kappa']:.3f} (variance {variance:.3g}, standard error "
        f"{math.sqrt(variance):.2g}{', if pixels were independent' if dependent else ''})"
    )


def disagreement_text(document: Document) -> str:
    quantity, allocation = (document[f"{kind}_disagreement"] for kind in ("quantity", "allocation"))
    return f"{percent(quantity)} in quantity, {percent(allocation)} in allocation"


def samples_text(document: Document) -> str:
    unit, samples = document["unit"], figure(document["samples"])
    if unit in ("points", "pixels"):
        return f"{samples} {unit}"
    return samples if unit == "rows" else f"{samples} pixels in {document['groups']:,} {unit}"


def method_text(document: Document) -> str:
    if document["design"]:
        keys = ("users_accuracy_ci95", "producers_accuracy_ci95")
        flat = any(item.get(key) == 0 for item in document["classes"] for key in keys)
        caveat = " An accuracy with ± 0 is not certain: the sample may have missed rare cases."
        return (
            f"The reference is a {document['design']} probability sample. Each estimate is "
            f"{_ESTIMATORS[document['estimator']]}.{caveat if flat else ''}"
        )
    intervals = {
        "wilson": "Intervals (Wilson's) take the samples to be independent.",
        "bootstrap": f"Intervals come from resampling whole {document['unit']}.",
        None: "Every labelled pixel was counted, so there are no intervals.",
    }
    return (
        "The reference is not known to be a probability sample, so these figures describe its "
        f"samples alone, and no areas are estimated. {intervals[document['intervals']]}"
    )
