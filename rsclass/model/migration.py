"""Bring the documents of format 1 to the present format."""

from typing import Any

import numpy as np

from rsclass.bands import Band
from rsclass.bands.sensors import sensor_named_in, sensor_numbered
from rsclass.methods.signatures import Signature, is_singular, pooled_covariance, shrunk_towards


def migrate(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """In place."""
    manifest |= facts_in_provenance(manifest["provenance"]) | {"training_scene": None}
    manifest["priors_for_maxlike_only"] = "priors" in manifest["rules"]
    manifest["legend"]["ids_given"] = manifest.pop("ids_given")
    bands, sensor = manifest["bands"], sensor_named_in(str(manifest["provenance"].get("images")))
    if len(bands) == manifest["image_band_count"]:
        sensor = sensor or sensor_numbered([Band(band["name"]).number or "" for band in bands])
    for band in bands:
        band["sensor"] = sensor
    if manifest["learner"]:
        _store_usable_covariances(manifest["learner"], arrays)


def facts_in_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    """Take out those that steered behaviour, and now have keys of their own."""
    provenance.pop("landmarks", None)
    return {
        "ids_given": provenance.pop("ids_from_labels", None) is not False,
        "has_signatures": provenance.pop("signatures", None) != "none",
        "labels_fingerprint": provenance.pop("labels_fingerprint", ""),
        "labels_sketch": provenance.pop("labels_sketch", ""),
    }


def _store_usable_covariances(learner: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """The first votes of signature rules shrank their singular covariances on loading."""
    for member in learner["members"]:
        _store_usable_covariances(member, arrays)
    entries = learner["arrays"]
    if learner["family"] != "gaussians" or "covariances" not in entries or "usable" in entries:
        return
    means, counts, measured = (arrays[entries[key]] for key in ("means", "counts", "covariances"))
    rows = zip(means, counts.tolist(), measured, strict=True)
    signatures = [Signature(at, *row) for at, row in enumerate(rows)]
    pooled = pooled_covariance(signatures)
    usable = [shrunk_towards(s, pooled) if is_singular(s) else s for s in signatures]
    entries["usable"] = entries["covariances"] + ".usable"
    arrays[entries["usable"]] = np.array([signature.usable_covariance for signature in usable])
