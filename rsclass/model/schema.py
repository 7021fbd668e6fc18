"""The manifest of a model file, key by key. docs/formats.md describes it."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rsclass.inspection.statistics import SceneStatistics
from rsclass.legend import Legend
from rsclass.methods.base import Learner, require
from rsclass.methods.learners import load_learner
from rsclass.methods.options import Rules
from rsclass.methods.signatures import Region, Signature
from rsclass.model.model import Model, ModelBand
from rsclass.season import Season

if TYPE_CHECKING:
    from rsclass.features.recipe import Recipe

FORMAT, VERSION = "rsclass model", 2
BAND_KEYS = (
    *("name", "position", "used", "scale", "offset", "low", "high", "source"),
    *("sensor", "number", "colour", "wavelength"),
)

Arrays = dict[str, np.ndarray]  # by entry of the zip

_SIGNATURE_ARRAYS = ("mean", "covariance", "minimum", "maximum", "box", "shrunk")


def to_manifest(model: Model) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {}
    scene = model.training_scene
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "bands": [band_json(band) for band in model.bands],
        "image_band_count": model.image_band_count,
        "features": model.features and model.features.to_json(),
        "season": model.season and model.season.to_json(),
        "legend": model.legend.to_json(),
        "has_signatures": model.has_signatures,
        "priors_for_maxlike_only": model.priors_for_maxlike_only,
        "signatures": [
            _signature_json(signature, f"signatures/{index}", arrays)
            for index, signature in enumerate(model.signatures)
        ],
        "method": model.method,
        "parameters": dict(model.parameters),
        "rules": model.stated_rules,
        "learner_method": model.learner_method,
        "learner": model.learner and _learner_json(model.learner, "learner", arrays),
        "training_scene": scene and _store({"pixels": scene.pixels}, "training_scene", arrays),
        "labels_fingerprint": model.labels_fingerprint,
        "labels_sketch": model.labels_sketch,
        "provenance": dict(model.provenance),
    }
    return manifest, arrays


def from_manifest(manifest: Mapping[str, Any], arrays: Arrays) -> Model:
    # Half of a surrogate pair is valid JSON, but cannot be printed. File names may hold one.
    json.dumps({**manifest, "provenance": None}, ensure_ascii=False).encode()
    bands, scene = tuple(map(band_from, manifest["bands"])), manifest["training_scene"]
    model = Model(
        bands=bands,
        image_band_count=int(manifest["image_band_count"]),
        legend=Legend.from_json(manifest["legend"]),
        signatures=tuple(_signature(item, arrays) for item in manifest["signatures"]),
        method=manifest["method"],
        parameters=manifest["parameters"],
        rules=rules_from(manifest["rules"]),
        learner=manifest["learner"] and _learner(manifest["learner"], arrays),
        learner_method=manifest["learner_method"],
        features=recipe_from(manifest["features"], bands),
        season=season_from(manifest.get("season")),
        has_signatures=bool(manifest["has_signatures"]),
        priors_for_maxlike_only=bool(manifest.get("priors_for_maxlike_only")),
        training_scene=SceneStatistics(arrays[scene["pixels"]]) if scene else None,
        labels_fingerprint=str(manifest["labels_fingerprint"]),
        labels_sketch=str(manifest["labels_sketch"]),
        provenance=dict(manifest["provenance"]),
    )
    if model.learner is not None:
        load_learner(model.learner, len(model.variables), len(model.legend))
    return model


def band_json(band: ModelBand) -> dict[str, Any]:
    return {key: getattr(band, key) for key in BAND_KEYS}


def band_from(item: Mapping[str, Any]) -> ModelBand:
    return ModelBand(**{key: item[key] for key in BAND_KEYS if key in item})


def rules_from(stated: Mapping[str, Any]) -> Rules:
    rules = Rules(**stated)
    is_stored = isinstance(rules.priors, dict) or rules.priors in (None, "equal", "sample")
    require(is_stored and rules.regions is None, "its rules name a file")
    return rules


def season_from(item: Mapping[str, Any] | None) -> Season | None:
    return Season.from_json(item) if item else None


def recipe_from(item: Mapping[str, Any] | None, bands: tuple[ModelBand, ...]) -> "Recipe | None":
    if not item:
        return None
    from rsclass.features.recipe import Recipe

    return Recipe.from_json(item, sum(band.used for band in bands))


def _signature_json(signature: Signature, folder: str, arrays: Arrays) -> dict[str, Any]:
    held = {name: a for name in _SIGNATURE_ARRAYS if (a := getattr(signature, name)) is not None}
    return {
        "owner": signature.class_index,
        "count": signature.count,
        "shrinkage": signature.shrinkage,
        "regions": [{"bands": r.bands, "vertices": r.vertices.tolist()} for r in signature.regions],
        "arrays": _store(held, folder, arrays),
    }


def _signature(item: dict[str, Any], arrays: Arrays) -> Signature:
    regions = []
    for region in item["regions"]:
        x_band, y_band = region["bands"]
        regions.append(Region((x_band, y_band), np.array(region["vertices"], np.float64)))
    held: dict[str, Any] = {name: arrays[entry] for name, entry in item["arrays"].items()}
    return Signature(
        item["owner"],
        count=item["count"],
        shrinkage=item["shrinkage"],
        regions=tuple(regions),
        **held,
    )


def _learner_json(learner: Learner, folder: str, arrays: Arrays) -> dict[str, Any]:
    return {
        "family": learner.family,
        "arrays": _store(dict(learner.arrays), folder, arrays),
        "settings": learner.settings,
        "findings": learner.findings,
        "members": [
            _learner_json(member, f"{folder}/{index}", arrays)
            for index, member in enumerate(learner.members)
        ],
    }


def _learner(item: dict[str, Any], arrays: Arrays) -> Learner:
    importances = item["findings"].get("importances", [])
    require(all(type(share) is float for share in importances), "an importance is not a number")
    return Learner(
        item["family"],
        # Each array serves once, so a small file cannot stand for a huge ensemble.
        {name: arrays.pop(entry) for name, entry in item["arrays"].items()},
        dict(item["settings"]),
        tuple(_learner(member, arrays) for member in item["members"]),
        dict(item["findings"]),
    )


def _store(held: Arrays, folder: str, arrays: Arrays) -> dict[str, str]:
    arrays |= {f"{folder}/{name}.npy": array for name, array in held.items()}
    return {name: f"{folder}/{name}.npy" for name in held}
