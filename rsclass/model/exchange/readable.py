"""A model's signatures as JSON that people can read and edit."""

import json
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.errors import listed
from rsclass.legend import LandClass, Legend, parse_colour
from rsclass.methods.base import require
from rsclass.methods.options import Rules
from rsclass.methods.signatures import Region, Signature
from rsclass.model.editing import without_learner
from rsclass.model.exchange import common
from rsclass.model.migration import facts_in_provenance
from rsclass.model.model import Model, ModelBand
from rsclass.model.schema import (
    BAND_KEYS,
    band_from,
    band_json,
    recipe_from,
    rules_from,
    season_from,
)

_ARRAYS = ("mean", "minimum", "maximum", "box", "covariance")
_OPTIONAL = (
    "image_band_count",
    "features",
    "season",
    "method",
    "parameters",
    "rules",
    "provenance",
)


def read(path: Path) -> Model:
    document = json.loads(path.read_text(encoding="utf-8-sig"))
    _require_keys(document, "bands", "classes", "format", "clusters", "ids_given", *_OPTIONAL)
    classes = document["classes"]
    for item in classes:
        _require_keys(item, "id", "name", "colour", "parent", "signatures")
        require(type(item["id"]) is int, f"the id {item['id']!r} is not a whole number")
    plain = Legend.build(
        (c["id"], c.get("name"), c.get("colour") and parse_colour(c["colour"])) for c in classes
    )
    linked = (
        replace(unlinked, parent=LandClass.from_json(item["parent"]))
        if item.get("parent")
        else unlinked
        for unlinked, item in zip(plain, classes, strict=True)
    )
    bands = tuple(
        _band(band) if isinstance(band, dict) else ModelBand(band, position)
        for position, band in enumerate(document["bands"])
    )
    signatures = tuple(
        _signature(class_index, entry)
        for class_index, item in enumerate(classes)
        for entry in item["signatures"]
    )
    _require_keys(stated := document.get("rules", {}), *(field.name for field in fields(Rules)))
    provenance = dict(document.get("provenance", {}))
    facts = facts_in_provenance(provenance)
    gaussian = all(signature.covariance is not None for signature in signatures)
    model = Model(
        bands,
        int(document.get("image_band_count", len(bands))),
        Legend(
            tuple(linked),
            bool(document.get("clusters")),
            bool(document.get("ids_given", facts["ids_given"])),
        ),
        signatures,
        document.get("method", "maxlike" if gaussian else "mindist"),
        document.get("parameters", {}),
        rules_from(stated),
        features=recipe_from(document.get("features"), bands),
        season=season_from(document.get("season")),
        labels_fingerprint=str(facts["labels_fingerprint"]),
        labels_sketch=str(facts["labels_sketch"]),
        provenance=provenance,
    )
    json.dumps(provenance, allow_nan=False)  # or it could not be saved
    return common.finished(model)


def write(model: Model, path: Path, band_names: list[str]) -> None:
    model = without_learner(model)
    classes = [
        item.to_json()
        | {"signatures": [_describe(s) for s in model.signatures if s.class_index == class_index]}
        for class_index, item in enumerate(model.legend)
    ]
    document = {
        "format": "rsclass signatures",
        "bands": [band_json(band) for band in model.bands],
        "image_band_count": model.image_band_count,
        "features": model.features and model.features.to_json(),
        **({"season": model.season.to_json()} if model.season else {}),
        "method": model.method,
        "parameters": dict(model.parameters),
        "rules": model.stated_rules,
        "clusters": model.legend.clusters,
        "ids_given": model.legend.ids_given,
        "classes": classes,
        "provenance": model.training_record,
    }
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # A row of numbers reads best on one line. No JSON string holds a raw line break.
    text = re.sub(r"\[\n([-+.,0-9e\s]+)\]", lambda row: f"[{' '.join(row[1].split())}]", text)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _describe(signature: Signature) -> dict[str, Any]:
    arrays = {name: a.tolist() for name in _ARRAYS if (a := getattr(signature, name)) is not None}
    regions = [
        {"bands": [band + 1 for band in region.bands], "polygon": region.vertices.tolist()}
        for region in signature.regions
    ]
    return {"count": signature.count, **arrays, "regions": regions}


def _band(item: dict[str, Any]) -> ModelBand:
    _require_keys(item, *BAND_KEYS)
    for key in ("name", "position"):
        require(key in item, f"a band has no '{key}'")
    return band_from(item)


def _signature(class_index: int, entry: dict[str, Any]) -> Signature:
    _require_keys(entry, "count", "regions", *_ARRAYS)
    require(entry.get("mean") is not None, "a signature has no mean")
    arrays: dict[str, Any] = {
        name: np.array(entry[name], np.float64) for name in _ARRAYS if entry.get(name) is not None
    }
    regions = tuple(_region(item) for item in entry.get("regions", ()))
    return Signature(class_index, count=entry.get("count"), regions=regions, **arrays)


def _region(item: dict[str, Any]) -> Region:
    import shapely

    (x_band, y_band), corners = item["bands"], np.array(item["polygon"], np.float64)
    require(corners.ndim == 2 and np.isfinite(corners).all(), "a region is not a list of [x, y]")
    if len(corners) > 3:
        polygon = shapely.Polygon(corners)
        convex = polygon.is_valid and polygon.area >= polygon.convex_hull.area * (1 - 1e-9)
        require(convex, "a region is not convex; split it, or give it to classify --regions")
    return Region((x_band - 1, y_band - 1), corners)


def _require_keys(item: dict[str, Any], *known: str) -> None:
    """A misspelt key must not pass for one left out."""
    require(isinstance(item, dict), f"an object with {listed(known[:2])} is missing")
    unknown = [key for key in item if key not in known]
    require(not unknown, f"'{listed(unknown)}' is not among the keys {listed(known)}")
