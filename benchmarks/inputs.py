"""The files that the capitalised words of a command stand for, made once in a run."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.warp import transform_geom

from benchmarks.calls import Call, Files
from benchmarks.cases import SETTINGS, Case
from benchmarks.process import run
from benchmarks.workloads import FOLDER, Workload

POINT_COUNT = 1000

MAPS = {"MAP": "maxlike", "REFERENCE": "mindist", "RIVAL": "sam"}
OUTPUTS = {
    "OUTPUT": "output.tif",
    "PROBABILITIES": "probabilities.tif",
    "NEW": "model.rsc",
    "SAMPLE": "sample.gpkg",
    "PAGE": "page.html",
    "PLOTS": "plots",
}


def files_of(case: Case, data: Workload, outputs: Path) -> Files:
    makers = {
        "LABELS": lambda: data.labels,
        "POINTS": lambda: _points(data),
        "MODEL": lambda: _model(data, case.method, training_options(case)),
        "SPECKLED": lambda: _clusters(data).with_suffix(".tif"),
    }
    files = {"IMAGE": list(data.images)}
    for word in case.command.split():
        if word in OUTPUTS:
            files[word] = [outputs / OUTPUTS[word]]
        elif word in MAPS:
            files[word] = [_map(data, MAPS[word])]
        elif word in makers:
            files[word] = [makers[word]()]
    return files


def training_options(case: Case) -> str:
    return f"{SETTINGS.get(case.method, '')} {case.training}".strip()


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(dir=FOLDER)


def _path(data: Workload, ending: str) -> Path:
    return Path(_scratch().name, f"{data.name}-{ending}".replace(" ", ""))


def _rsclass(template: str, data: Workload, made: Path, **more: Path) -> Path:
    files = {"IMAGE": list(data.images), "LABELS": [data.labels], "MADE": [made]}
    run(Call.parse(template, files | {word: [path] for word, path in more.items()}).command_line())
    return made


@cache
def _model(data: Workload, method: str, options: str) -> Path:
    made = _path(data, f"{method}{options}.rsc")
    return _rsclass(f"train IMAGE -l LABELS -o MADE -m {method} {options}", data, made)


@cache
def _clusters(data: Workload) -> Path:
    template = "cluster IMAGE -k 20 -o MAP --save-model MADE"
    return _rsclass(template, data, _path(data, "clusters.rsc"), MAP=_path(data, "clusters.tif"))


@cache
def _map(data: Workload, rule: str) -> Path:
    template = f"classify IMAGE --model MODEL -o MADE -m {rule}"
    return _rsclass(template, data, _path(data, f"{rule}.tif"), MODEL=_model(data, "maxlike", ""))


@cache
def _points(data: Workload) -> Path:
    """Random points, with the classes of REFERENCE."""
    with rasterio.open(_map(data, MAPS["REFERENCE"])) as raster:
        rows, columns = np.random.default_rng(0).integers(raster.shape, size=(POINT_COUNT, 2)).T
        places = zip(*raster.xy(rows, columns), raster.read(1)[rows, columns], strict=True)
    points = [({"type": "Point", "coordinates": (x, y)}, id_) for x, y, id_ in places]
    return _geojson(_path(data, "points.geojson"), points, raster.crs)


def _geojson(path: Path, labelled: list[tuple[dict, float]], crs: rasterio.CRS) -> Path:
    in_degrees = transform_geom(crs, "EPSG:4326", [shape for shape, _ in labelled])
    features = [
        {"type": "Feature", "geometry": shape, "properties": {"id": int(id_)}}
        for shape, (_, id_) in zip(in_degrees, labelled, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
