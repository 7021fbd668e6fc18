"""The files that the capitalised words of a command stand for, made once in a run."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio.warp import transform_geom

from benchmarks.calls import Call, Files
from benchmarks.cases import SETTINGS, Case
from benchmarks.process import run
from benchmarks.workloads import FOLDER, Workload

POINT_COUNT, ZONE_COUNT = 1000, 100_000

MAPS = {"MAP": "maxlike", "REFERENCE": "mindist", "RIVAL": "sam"}
OUTPUTS = {
    "OUTPUT": "output.tif",
    "PROBABILITIES": "probabilities.tif",
    "NEW": "model.rsc",
    "SAMPLE": "sample.gpkg",
    "TABLE": "table.csv",
    "PACKAGE": "polygons.gpkg",
    "SHAPEFILE": "polygons.shp",
    "PAGE": "page.html",
    "PLOTS": "plots",
}


def files_of(case: Case, data: Workload, outputs: Path) -> Files:
    makers = {
        "LABELS": lambda: data.labels,
        "POINTS": lambda: _points(data),
        "ZONES": lambda: _zones(data),
        "LATER": lambda: _later(data),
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


@cache
def _zones(data: Workload) -> Path:
    """Twelve-sided fields, 14 to 40 pixels wide, at random: so many overlap."""
    random, made = np.random.default_rng(0), _path(data, "zones.gpkg")
    count = min(ZONE_COUNT, data.pixels // 600)
    with rasterio.open(data.images[0]) as image:
        centres = shapely.points(random.uniform(image.bounds[:2], image.bounds[2:], (count, 2)))
    zones = shapely.buffer(centres, random.uniform(7, 20, count) * image.res[0], quad_segs=3)
    options = {"geometry_type": "Polygon", "crs": image.crs.to_wkt()}
    pyogrio.raw.write(made, shapely.to_wkb(zones), [], [], **options)
    return made


@cache
def _later(data: Workload) -> Path:
    """The image under other light, with noise, and with an eighth of each block turned round."""
    random, made = np.random.default_rng(0), _path(data, "later.tif")
    with rasterio.open(data.images[0]) as image, rasterio.open(made, "w", **image.profile) as later:
        later.descriptions = image.descriptions
        for _, window in image.block_windows(1):
            values = image.read(window=window)
            values[:, :128, :256] = values[:, :128, :256][:, ::-1, ::-1].copy()
            noise = random.random(values.shape, np.float32) * 200 + 300
            later.write((values * np.float32(0.9) + noise).astype(values.dtype), window=window)
    return made


def _geojson(path: Path, labelled: list[tuple[dict, float]], crs: rasterio.CRS) -> Path:
    in_degrees = transform_geom(crs, "EPSG:4326", [shape for shape, _ in labelled])
    features = [
        {"type": "Feature", "geometry": shape, "properties": {"id": int(id_)}}
        for shape, (_, id_) in zip(in_degrees, labelled, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
