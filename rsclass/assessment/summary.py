"""Assessments as CSV. Every file has the same columns, so those of many maps stack."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rsclass.assessment.crosstab import UNCLASSIFIED
from rsclass.staging import PathLike
from rsclass.tables import write_table

HEADER = ("map", "measure", "class_id", "class", "reference_id", "value", "low95", "high95")

_OF_MAP = (
    "samples overall_accuracy kappa kappa_variance quantity_disagreement allocation_disagreement "
    "estimator reference reference_is_training"
).split()
_OF_CLASS = (
    "users_accuracy producers_accuracy f1 area_share area_ha area_pixels mapped_area_ha"
).split()


def write_summary(path: PathLike, documents: Iterable[Mapping[str, Any]]) -> None:
    """From `Assessment.to_json()`: a row for each figure."""
    write_table(path, HEADER, (row for document in documents for row in summary_rows(document)))


def summary_rows(document: Mapping[str, Any]) -> Iterator[list[object]]:
    def figures(source: Mapping[str, Any], keys: list[str], *item: object) -> list[list[object]]:
        return [
            [name, key, *item, None, source[key], *(source.get(f"{key}_interval") or [None] * 2)]
            for key in keys
            if key in source
        ]

    name, classes = document["map"], document["classes"]
    yield from figures(document, _OF_MAP, None, None)
    for item in classes:
        yield from figures(item, _OF_CLASS, item["id"], item["name"])
    names = [*(item["name"] for item in classes), UNCLASSIFIED]
    for row_id, row_name, row in zip(document["row_ids"], names, document["matrix"], strict=False):
        for column_id, count in zip(document["column_ids"], row, strict=True):
            yield [name, "count", row_id, row_name, column_id, count, None, None]
    for caution in document["cautions"]:
        yield [name, "caution", None, None, None, caution, None, None]
