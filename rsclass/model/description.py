"""A model as JSON for people and scripts to read."""

from typing import Any

import numpy as np

from rsclass.methods.signatures import Signature
from rsclass.model.model import Model
from rsclass.model.schema import band_json
from rsclass.model.signature_names import signature_ids


def describe_model(model: Model) -> dict[str, Any]:
    description = {
        "kind": "model",
        "method": model.method,
        "parameters": dict(model.parameters),
        "rules": model.stated_rules,
        "bands": [band_json(band) for band in model.bands],
        "variables": model.variables,
        **model.legend.to_json(),
        "signatures": [
            {"signature": number, **_describe_signature(signature, model)}
            for number, signature in zip(signature_ids(model), model.signatures, strict=True)
        ],
        "provenance": model.training_record,
    }
    if season := model.season:
        ends = {"start": str(season.start), "end": str(season.end), "every": season.every}
        description["season"] = {**(ends if season.dated else {}), "periods": len(season)}
    if model.learner is not None:
        description["learner"] = {"method": model.learner_method, **model.learner.findings}
    if model.learner is not None and model.learner_method == "tree":
        from rsclass.methods.tree_rules import tree_rules

        description["tree"] = tree_rules(model.learner, model.variables, model.legend.names)
    return description


def _describe_signature(signature: Signature, model: Model) -> dict[str, Any]:
    covariance = signature.covariance
    arrays = {
        "mean": signature.mean if model.has_signatures else None,
        "deviation": None if covariance is None else np.sqrt(np.diag(covariance)),
        "minimum": signature.minimum,
        "maximum": signature.maximum,
        "covariance": covariance,
        "box": signature.box,
    }
    return {
        "id": model.legend[signature.class_index].id,
        "name": model.legend[signature.class_index].name,
        "count": signature.count,
        "shrinkage": signature.shrinkage,
        **{name: None if array is None else array.tolist() for name, array in arrays.items()},
    }
