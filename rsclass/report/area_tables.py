"""What areas and polygons print."""

from collections.abc import Iterator, Mapping
from typing import Any

from rsclass.report.tables import area_table, figure, plain, table


def unit_of(document: Mapping[str, Any]) -> tuple[str, str, str]:
    """The key, the name and the format of an amount: hectares, or pixels with no CRS."""
    if document["unclassified"]["area_ha"] is None:
        return "pixels", "pixels", ",.0f"
    return "area_ha", "hectares", ",.2f"


def describe_areas(document: Mapping[str, Any]) -> Iterator[Any]:
    yield area_table(document)
    if zones := document.get("zones"):
        key, unit, pattern = unit_of(document)
        held = [{item["id"]: item[key] for item in zone["classes"]} for zone in zones]
        classes = [
            item for item in document["classes"] if any(item["id"] in amounts for amounts in held)
        ]
        rows = (
            [
                "" if zone["zone"] is None else str(zone["zone"]),
                zone["commonest"]["name"] if zone["commonest"] else "n/a",
                figure(zone[key], pattern),
                *(figure(amounts.get(item["id"], 0), pattern) for item in classes),
            ]
            for zone, amounts in zip(zones, held, strict=True)
        )
        headers = ["Zone", "Commonest", f"Mapped {unit}", *(item["name"] for item in classes)]
        yield table(headers, rows, text_columns=2)
        if len(zones) < document["zone_count"]:
            yield plain(
                f"The first {len(zones)} of {document['zone_count']:,} zones. -o FILE has them all."
            )
    yield plain(
        "These are mapped areas, not estimates: they include the map's errors.\n"
        "For areas with confidence intervals, run sample, then accuracy."
    )


def describe_polygons(document: Mapping[str, Any]) -> Iterator[Any]:
    key, unit, pattern = unit_of(document)
    rows = (
        [str(row["id"]), row["name"], figure(row["polygons"]), figure(row[key], pattern)]
        for row in [*document["classes"], {"name": "unclassified", **document["unclassified"]}]
        if row["polygons"]
    )
    yield table(["Id", "Class", "Polygons", unit.capitalize()], rows, text_columns=2)
