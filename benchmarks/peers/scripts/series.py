"""Composite a file for each date in NumPy, and write the stack, or train or map on it."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import compositing
import numpy as np
import rasterio
from job import INPUTS, LABELS, LIBRARY, METHOD, MODEL, OUTPUT, TASK, option
from rasterio.windows import Window

days = np.array([path[-14:-4] for path in INPUTS], "M8[D]")
step = 10_000 if option("--every") == "all" else int(option("--every").rstrip("d"))
period_of = (days - days[0]).astype(int) // step
local, writing = threading.local(), threading.Lock()


def composite(window: Window) -> np.ndarray:
    if not hasattr(local, "files"):
        local.files = [rasterio.open(path) for path in INPUTS]
    stack = np.array([file.read(window=window).reshape(file.count, -1) for file in local.files])
    return compositing.composite(stack, period_of, LIBRARY)


def train() -> None:
    from estimators import fitted

    with rasterio.open(LABELS) as raster:
        labels = raster.read(1)
    rows, columns = np.nonzero(labels)
    corner = Window(0, 0, columns.max() + 1, rows.max() + 1)
    pixels = composite(corner)[:, rows * corner.width + columns].T
    classes, ranks = np.unique(labels[rows, columns], return_inverse=True)
    MODEL.write_bytes(pickle.dumps((fitted(METHOD, pixels, ranks), classes)))
    print(len(ranks))


def sweep() -> None:
    from threadpoolctl import threadpool_limits

    model, classes = pickle.loads(MODEL.read_bytes()) if TASK == "classify" else (None, None)

    def one(window: Window) -> None:
        layers = composite(window)
        if TASK == "classify":
            layers = classes[model.predict(np.ascontiguousarray(layers.T)).astype(int)]
        layers = layers.astype(out.dtypes[0]).reshape(-1, window.height, window.width)
        with writing:
            out.write(layers, window=window)

    with rasterio.open(INPUTS[0]) as first:
        profile = first.profile | {"interleave": "band", "compress": "none"}
        profile["count"] *= period_of[-1] + 1
        windows = [window for _, window in first.block_windows(1)]
    if TASK == "classify":
        profile |= {"count": 1, "dtype": "uint8", "compress": "deflate", "zlevel": 1}
    with (
        rasterio.Env(GDAL_CACHEMAX=64 << 20),
        rasterio.open(OUTPUT, "w", **profile) as out,
        ThreadPoolExecutor(os.cpu_count(), initializer=lambda: threadpool_limits(1)) as pool,
    ):
        list(pool.map(one, windows))


train() if TASK == "train" else sweep()
