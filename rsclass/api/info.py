"""Describe a model, a map or an image."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.errors import ImageError
from rsclass.methods.signatures import Signature
from rsclass.model.file import is_model, read_model
from rsclass.model.model import Model
from rsclass.model.signature_names import signature_ids
from rsclass.raster.file import Raster
from rsclass.raster.grid import Grid, crs_name
from rsclass.raster.maps import MapCodes
from rsclass.raster.opening import ImagePaths, expand_paths, open_image
from rsclass.raster.options import ImageOptions
from rsclass.raster.products import is_product_metadata
from rsclass.raster.provenance import read_provenance
from rsclass.tables import is_table


def info(paths: ImagePaths, *, reading: ImageOptions | None = None) -> dict[str, Any]:
    """A JSON-ready description, whose "kind" is "model", "map" or "image"."""
    first, *others = expand_paths(paths)
    if not others and is_model(first):
        return describe_model(read_model(first))
    may_be_map = not others and Path(first).is_file() and not is_product_metadata(Path(first))
    if may_be_map and (codes := MapCodes.tagged_in(raster := _open_raster(first))):
        return {
            "kind": "map",
            **_describe_grid(raster.grid),
            **codes.legend.to_json(),
            "unclassified": codes.unclassified,
            "nodata": codes.nodata,
            "provenance": read_provenance(raster),
        }
    image = open_image(paths, reading)
    scene = image.scene()
    used = {(band.raster, band.index): band for band in scene.bands}
    bands = [
        {
            "name": band.name,
            "file": band.raster.path,
            "index": band.index,
            "dtype": band.dtype.name,
            "nodata": band.nodata if math.isfinite(band.nodata or 0) else str(band.nodata),
            "scale": band.scale,
            "offset": band.offset,
            "used": (band.raster, band.index) in used,
        }
        for band in (used.get((band.raster, band.index), band) for band in image.bands)
    ]
    return {"kind": "image", **_describe_grid(scene.grid), "bands": bands}


def _open_raster(path: str) -> Raster:
    try:
        return Raster(path)
    except ImageError as error:
        from rsclass.vectors.reading import has_layers

        if is_table(path) or not has_layers(path):
            raise
        raise ImageError(
            f"{path} holds vectors, and info takes an image, a map or a model. "
            "Give labels to train or accuracy with -l."
        ) from error


def describe_model(model: Model) -> dict[str, Any]:
    description = {
        "kind": "model",
        "method": model.method,
        "parameters": dict(model.parameters),
        "rules": model.stated_rules,
        "bands": [asdict(band) for band in model.bands],
        "variables": model.variables,
        **model.legend.to_json(),
        "signatures": [
            {"signature": number, **_describe_signature(signature, model)}
            for number, signature in zip(signature_ids(model), model.signatures, strict=True)
        ],
        "provenance": dict(model.provenance),
    }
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
        "id": model.legend[signature.owner].id,
        "name": model.legend[signature.owner].name,
        "count": signature.count,
        "shrinkage": signature.shrinkage,
        **{name: None if array is None else array.tolist() for name, array in arrays.items()},
    }


def _describe_grid(grid: Grid) -> dict[str, Any]:
    a, b, _, d, e, _ = grid.transform[:6]
    return {
        "width": grid.width,
        "height": grid.height,
        "crs": crs_name(grid.crs) if grid.crs else None,
        "pixel_size": [math.hypot(a, d), math.hypot(b, e)],
        "bounds": list(grid.bounds),
    }
