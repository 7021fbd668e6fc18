"""Assess a map against a raster or GeoJSON points; given two, add McNemar's test."""

import json
import math
from pathlib import Path

import numpy as np
from job import INPUTS, LABELS, OPTIONS, option
from scene import Scene

maps = Scene(INPUTS)


def tabulate(mapped: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return np.bincount((mapped.astype(np.uint16) << 8 | reference).ravel(), minlength=1 << 16)


if LABELS.endswith(".geojson"):
    from rasterio.warp import transform

    features = json.loads(Path(LABELS).read_bytes())["features"]
    degrees = np.transpose([item["geometry"]["coordinates"] for item in features])
    points = sorted(
        zip(*transform("EPSG:4326", maps.grid.crs, *degrees), features, strict=True),
        key=lambda point: point[1],
    )
    reference = np.array([item["properties"]["id"] for *_, item in points], np.uint8)
    mapped = [np.concatenate(list(file.sample(p[:2] for p in points))) for file in maps.files]
    counts = tabulate(mapped[0], reference)
    if len(mapped) == 2:
        first, second = (codes == reference for codes in mapped)
        z = (first.sum() - second.sum()) / math.sqrt((first != second).sum())
        print("McNemar's p:", math.erfc(abs(z) / math.sqrt(2)))
else:
    truth = Scene([LABELS])
    counts = sum(maps.each_window(lambda window: tabulate(maps.stack(window), truth.stack(window))))

matrix = counts.reshape(256, 256)
used = np.flatnonzero(matrix.sum(axis=0) + matrix.sum(axis=1))
matrix = matrix[np.ix_(used, used)]
if "--report" in OPTIONS:
    from pictures import figure, write_page

    preview = maps.grid.read(1, out_shape=(1024, 1024))
    write_page(option("--report"), matrix, [figure("imshow", preview), figure("imshow", matrix)])
shares = matrix / matrix.sum()
chance = shares.sum(axis=0) @ shares.sum(axis=1)
print(matrix, (shares.trace() - chance) / (1 - chance), sep="\n")
