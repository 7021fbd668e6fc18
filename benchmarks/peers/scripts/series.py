"""Composite a file for each date in NumPy, and write the stack, or train or map on it."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import rasterio
from job import INPUTS, LABELS, LIBRARY, METHOD, MODEL, OUTPUT, TASK, option
from rasterio.windows import Window

days = np.array([path[-14:-4] for path in INPUTS], "M8[D]")
step = 10_000 if option("--every") == "all" else int(option("--every").rstrip("d"))
period_of = (days - days[0]).astype(int) // step
local, writing = threading.local(), threading.Lock()


def median(stack: np.ndarray) -> np.ndarray:
    """Of (dates, bands, pixels), with 0 as nodata. Sorting is faster than np.nanmedian."""
    valid = stack.all(axis=1, keepdims=True)
    counts = valid.sum(axis=0, dtype=np.int16)
    if LIBRARY == "nanmedian":
        return np.nanmedian(np.where(valid, stack, np.float32("nan")), axis=0)
    if len(stack) <= 2:
        middle = (stack * valid).sum(axis=0, dtype=np.float32) / counts.clip(1).astype(np.float32)
    else:
        ordered = np.sort(np.where(valid, stack, 65535), axis=0)
        low, high = (
            np.take_along_axis(ordered, at[None] // 2, 0)[0] for at in (counts - 1, counts)
        )
        middle = (low.astype(np.float32) + high) / 2
    middle[:, counts[0] == 0] = np.nan
    return middle


def composite(window: Window) -> np.ndarray:
    """(periods x bands, pixels), with straight lines across gaps, and 0 where no date is clear."""
    if not hasattr(local, "files"):
        local.files = [rasterio.open(path) for path in INPUTS]
    stack = np.array([file.read(window=window).reshape(file.count, -1) for file in local.files])
    medians = np.array([median(stack[period_of == p]) for p in range(period_of[-1] + 1)])
    known, count = ~np.isnan(medians[:, 0]), len(medians)
    axis = np.arange(count, dtype=np.int16)[:, None]
    before = np.maximum.accumulate(np.where(known, axis, -1))
    after = np.minimum.accumulate(np.where(known, axis, count)[::-1])[::-1]
    period, pixel = np.nonzero(~known & known.any(axis=0))
    before, after = before[period, pixel], after[period, pixel]
    before, after = np.where(before < 0, after, before), np.where(after == count, before, after)
    share = ((period - before) / (after - before).clip(1)).astype(np.float32)[:, None]
    first, last = medians[before, :, pixel], medians[after, :, pixel]
    medians[period, :, pixel] = first + (last - first) * share
    medians[..., ~known.any(axis=0)] = 0
    return np.rint(medians, out=medians).reshape(-1, medians.shape[2])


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
