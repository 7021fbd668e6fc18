"""A whole job in one process, from downloaded files to a page.

It holds the scenes in memory, so that no file is decoded twice.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compositing
import numpy as np
import pyogrio
import rasterio
import shapely
from estimators import fitted
from job import LABELS, LIBRARY, METHOD, OUTPUT, TASK
from pictures import error_matrix, figure, write_page
from rasterio.features import rasterize
from scene import by_pixel
from threadpoolctl import threadpool_limits

FOLDER = Path(LABELS).parent
DATES = json.loads((FOLDER / "files.json").read_bytes())
CLOUDS = [0, 1, 3, 8, 9, 10]
ROWS = 64
BATCH = 16_384 if METHOD == "maxlike" else 1 << 20

pool = ThreadPoolExecutor(os.cpu_count())
with rasterio.open(DATES[0][0]) as first:
    grid = {key: first.profile[key] for key in ("height", "width", "crs", "transform")}
strips = [slice(top, top + ROWS) for top in range(0, grid["height"], ROWS)]


def read(path: str) -> np.ndarray:
    with rasterio.open(path) as raster:
        return raster.read(1)


def stacked(layers: list[np.ndarray], rows: slice) -> np.ndarray:
    """A strip of one date on the finest grid, with 0 under any clouds."""
    half = slice(rows.start // 2, rows.stop // 2)
    parts = [
        layer[rows] if len(layer) == grid["height"] else layer[half].repeat(2, 1).repeat(2, 0)
        for layer in layers
    ]
    if TASK == "change":
        return np.array(parts)
    return np.array(parts[:-1]) * ~np.isin(parts[-1], CLOUDS, kind="sort")


def variables(dates: list[list[str]]) -> list[np.ndarray]:
    """Each strip's bands, or those of its 30-day periods."""
    loaded = [list(pool.map(read, paths)) for paths in dates]

    def of(rows: slice) -> np.ndarray:
        if len(dates) == 1:
            return stacked(loaded[0], rows)
        stack = np.array([stacked(layers, rows) for layers in loaded])
        periods = np.arange(len(dates)) // 2
        bands = compositing.composite(stack.reshape(*stack.shape[:2], -1), periods)
        return bands.astype(np.uint16).reshape(-1, *stack.shape[2:])

    return list(pool.map(of, strips))


def features(name: str) -> tuple[np.ndarray, np.ndarray]:
    _, _, shapes, [ids] = pyogrio.raw.read(FOLDER / f"{name}.gpkg")
    return shapely.from_wkb(shapes), ids


def mapped(dates: list[list[str]], path: Path) -> np.ndarray:
    tiles = variables(dates)
    shapes, shape = zip(*features("training"), strict=True), (grid["height"], grid["width"])
    labels = rasterize(shapes, shape, transform=grid["transform"], dtype="uint8")
    pixels = np.hstack([t[:, labels[rows] > 0] for t, rows in zip(tiles, strips, strict=True)]).T
    is_clear = pixels[:, 0] > 0
    classes, ranks = np.unique(labels[labels > 0][is_clear], return_inverse=True)
    model = fitted(METHOD, pixels[is_clear].astype(float), ranks)

    def predict(pixels: np.ndarray) -> list[np.ndarray]:
        if LIBRARY == "spectral":
            return [classes[model.classify_image(pixels[:, None].astype(float)).ravel() - 1]]
        return [classes[model.predict(pixels.astype(np.float32, order="C")).astype(int)]]

    with ThreadPoolExecutor(os.cpu_count(), initializer=lambda: threadpool_limits(1)) as workers:
        pieces = workers.map(lambda tile: by_pixel(predict, tile, BATCH, tile[0] > 0)[0][0], tiles)
        return written(np.vstack(list(pieces)), path)


def written(codes: np.ndarray, path: Path) -> np.ndarray:
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}
    with rasterio.open(path, "w", count=1, dtype="uint8", nodata=255, **grid, **layout) as out:
        out.write(codes, 1)
    return codes


def counted(codes: np.ndarray) -> np.ndarray:
    return sum(pool.map(lambda rows: np.bincount(codes[rows].ravel(), minlength=256), strips))


output = Path(OUTPUT)
codes = mapped(DATES[-1:] if TASK == "change" else DATES, output)
step = len(codes) // 1024 + 1
if TASK == "change":
    before = mapped(DATES[:1], output.with_name("before.tif"))
    changes = written(before * 10 + codes, output.with_name("change.tif"))
    matrix = counted(changes)[:100].reshape(10, 10)
    plots = [figure("imshow", each[::step, ::step]) for each in (before, codes, changes)]
else:
    points, reference = features("validation")
    found = codes[rasterio.transform.rowcol(grid["transform"], *shapely.get_coordinates(points).T)]
    matrix = error_matrix(found[found < 255], reference[found < 255])
    plots = [figure("imshow", codes[::step, ::step]), figure("imshow", matrix)]
    plots.append(figure("bar", range(len(matrix)), counted(codes)[: len(matrix)]))
write_page(str(output.with_suffix(".html")), matrix, plots)
