"""Describe a model, a map or an image."""

import math
from dataclasses import asdict, replace
from typing import Any

from rsclass.errors import ImageError
from rsclass.grid import Grid, crs_name
from rsclass.model.description import describe_model
from rsclass.model.file import is_model, read_model
from rsclass.raster.engine import plan, sweep
from rsclass.raster.file import Raster
from rsclass.raster.listing import is_one_raster
from rsclass.raster.maps import MapCodes
from rsclass.raster.opening import open_image
from rsclass.raster.options import ImageOptions, ImagePaths, expand_paths
from rsclass.raster.provenance import read_provenance
from rsclass.raster.scene import Scene
from rsclass.raster.tile import Tile
from rsclass.series.options import SeriesOptions
from rsclass.tables import is_table


def info(
    paths: ImagePaths, *, reading: ImageOptions | None = None, series: SeriesOptions | None = None
) -> dict[str, Any]:
    """A JSON-ready description, whose "kind" is "model", "map", "image" or "series"."""
    if series is not None:
        return _describe_series(paths, reading or ImageOptions(), series)
    first, *others = expand_paths(paths)
    if not others and is_model(first):
        return describe_model(read_model(first))
    may_be_map = not others and is_one_raster(first)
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
    scene, masked = image.scene(), bool(image.options.mask or image.options.exclude)
    used = {band.place: band for band in scene.bands}
    bands = [
        {
            "name": band.name,
            "sensor": band.sensor,
            "colour": band.colour,
            "wavelength_um": band.wavelength,
            "file": band.raster.path,
            "index": band.index,
            "dtype": band.dtype.name,
            "nodata": band.nodata if math.isfinite(band.nodata or 0) else str(band.nodata),
            "scale": band.scale,
            "offset": band.offset,
            "used": band.place in used,
        }
        for band in (used.get(band.place, band) for band in image.bands)
    ]
    return {
        "kind": "image",
        **_describe_grid(scene.grid),
        "bands": bands,
        **_inspection(scene, masked),
    }


def _inspection(scene: Scene, masked: bool) -> dict[str, Any]:
    """With the valid pixels, which are counted only under a mask, as that reads the whole scene."""
    counts = sweep(scene, _valid_count, plan(scene).windows, task="Counting")
    return {
        "findings": [asdict(finding) for finding in scene.findings],
        "masks": [path for mask in scene.masks for path in mask.region.files[:1]],
        "valid_pixels": sum(count for _, count in counts) if masked else None,
    }


def _valid_count(tile: Tile) -> int:
    return tile.valid_count


def _describe_series(
    paths: ImagePaths, reading: ImageOptions, options: SeriesOptions
) -> dict[str, Any]:
    from rsclass.series.reading import read_series

    # A step in the units is shown, not refused.
    contents = read_series(paths, replace(reading, trust_units=True), options)
    frame = contents.cube.frame
    bands = [
        {"name": band.name, "dtype": band.dtype.name, "scale": band.scale, "offset": band.offset}
        for band in frame.bands
    ]
    return {"kind": "series", **_describe_grid(frame.grid), "bands": bands, **contents.to_json()}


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


def _describe_grid(grid: Grid) -> dict[str, Any]:
    a, b, _, d, e, _ = grid.transform[:6]
    return {
        "width": grid.width,
        "height": grid.height,
        "crs": crs_name(grid.crs) if grid.crs else None,
        "pixel_size": [math.hypot(a, d), math.hypot(b, e)],
        "bounds": list(grid.bounds),
    }
