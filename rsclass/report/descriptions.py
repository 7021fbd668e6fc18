"""What `info` and `train` show of a model, a map or an image."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from rich.console import RenderableType

from rsclass.errors import listed
from rsclass.report.series_tables import date_table, describe_periods
from rsclass.report.tables import facts, figure, plain, signature_table, table

_MOST_IMPORTANCES_SHOWN = 12


def describe(description: Mapping[str, Any]) -> Iterator[RenderableType]:
    """From the result of `info()`."""
    parts = {"model": _model, "map": _map, "image": _image, "series": _series}
    return parts[description["kind"]](description)


def _model(model: Mapping[str, Any]) -> Iterator[RenderableType]:
    learner = dict(model.get("learner", {}))
    importances = learner.pop("importances", None)
    if caveat := learner.pop("out_of_bag_error_is", None):
        learner["out_of_bag_error"] = f"{figure(learner['out_of_bag_error'], '.1%')} ({caveat})"
    left_out = (band["name"] or band["position"] + 1 for band in model["bands"] if not band["used"])
    yield facts(
        [
            ("Method", model["method"]),
            ("Parameters", model["parameters"]),
            ("Rules", model["rules"]),
            ("Season", model.get("season")),
            ("Bands", listed(model["variables"])),
            ("Left out", listed(left_out)),
            *(
                (
                    name.replace("_", " ").capitalize(),
                    f"{value:.4g}" if type(value) is float else value,
                )
                for name, value in learner.items()
                if name != "method"
            ),
        ]
    )
    # Subclasses go by such numbers as 4.2.
    signatures = [{**item, "id": item["signature"]} for item in model["signatures"]]
    yield signature_table({**model, "signatures": signatures})
    if importances:
        ranked = sorted(zip(importances, model["variables"], strict=False), reverse=True)
        rows = [[name, figure(share, ".1%")] for share, name in ranked[:_MOST_IMPORTANCES_SHOWN]]
        yield table(["Band", "Importance"], rows)
    if "tree" in model:
        yield plain("\n".join(model["tree"]))


def _map(class_map: Mapping[str, Any]) -> Iterator[RenderableType]:
    made = class_map["provenance"]
    codes = [(name.capitalize(), class_map[name]) for name in ("unclassified", "nodata")]
    how = [(name.capitalize(), made.get(name)) for name in ("command", "image", "method", "rules")]
    steps, step = [], made.get("smoothed")
    while isinstance(step, Mapping):
        steps.append(("Smoothed", {key: value for key, value in step.items() if key != "after"}))
        step = step.get("after")
    yield facts([*_grid(class_map), *codes, *how, *reversed(steps)])
    rows = [
        [str(item["id"]), item["name"], item["colour"], item.get("parent", {}).get("name", "")]
        for item in class_map["classes"]
    ]
    width = 3 + any(row[3] for row in rows)
    headers = ["Id", "Class", "Colour", "Parent"]
    yield table(headers[:width], [row[:width] for row in rows], text_columns=width)


def _image(image: Mapping[str, Any]) -> Iterator[RenderableType]:
    masks = [("Masks", ", ".join(image["masks"]))] if image["masks"] else []
    counted = [] if image["valid_pixels"] is None else [("Valid pixels", image["valid_pixels"])]
    yield facts([*_grid(image), *masks, *counted])
    rows = [
        [
            str(number),
            band["name"] or "",
            band["colour"] or "",
            PurePath(band["file"]).name,
            band["dtype"],
            "yes" if band["used"] else "no",
            "" if band["nodata"] is None else f"{float(band['nodata']):g}",
            f"{band['scale']:g}",
            f"{band['offset']:g}",
        ]
        for number, band in enumerate(image["bands"], 1)
    ]
    headers = ["Band", "Name", "Colour", "File", "Type", "Used", "Nodata", "Scale", "Offset"]
    yield table(headers, rows, text_columns=6)


def _series(series: Mapping[str, Any]) -> Iterator[RenderableType]:
    names = (band["name"] or number for number, band in enumerate(series["bands"], 1))
    yield facts([*_grid(series), ("Bands", listed(names))])
    yield from describe_periods(series)
    yield date_table(series)


def _grid(raster: Mapping[str, Any]) -> list[tuple[str, object]]:
    return [
        ("Size", f"{raster['width']:,} x {raster['height']:,} pixels"),
        ("CRS", raster["crs"] or "none"),
        ("Pixel size", " x ".join(f"{side:.6g}" for side in raster["pixel_size"])),
        ("Bounds", " ".join(f"{edge:.10g}" for edge in raster["bounds"])),
    ]
