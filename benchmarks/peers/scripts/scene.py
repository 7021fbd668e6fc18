"""Read a scene and write rasters by windows, with a thread and a set of handles to a core."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

Layouts = dict[str, tuple[int, str]]  # each output's band count and type
FILL = {"uint8": 255, "float32": np.nan}


class Scene:
    """One file or a file per band, on the finest grid."""

    def __init__(self, paths: list[str]) -> None:
        self._paths, self._local = paths, threading.local()
        self.grid = max(self.files, key=lambda file: file.width)
        height, width = self.grid.block_shapes[0]
        self.tiled = width != self.grid.width
        self.step = (max(height, 512), max(width, 512)) if self.tiled else (32, width)

    @property
    def files(self) -> list[Any]:
        if not hasattr(self._local, "files"):
            self._local.files = [rasterio.open(path) for path in self._paths]
        return self._local.files

    def read(self, window: Window, resample: bool = True) -> list[np.ndarray]:
        parts = []
        for file in self.files:
            factor = self.grid.width // file.width
            part = file.read(window=Window(*(value // factor for value in window.flatten())))
            parts.append(
                part.repeat(factor, 2).repeat(factor, 1) if resample and factor > 1 else part
            )
        return parts

    def stack(self, window: Window) -> np.ndarray:
        parts = self.read(window)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def each_window(self, work: Callable[[Window], Any], start: Any = None) -> list[Any]:
        height, width = self.step
        windows = [
            Window(left, top, width, height).crop(*self.grid.shape)
            for top in range(0, self.grid.height, height)
            for left in range(0, self.grid.width, width)
        ]
        with (
            rasterio.Env(GDAL_CACHEMAX=64 << 20),
            ThreadPoolExecutor(os.cpu_count(), initializer=start) as pool,
        ):
            return list(pool.map(work, windows))

    def sweep(
        self,
        work: Callable[[np.ndarray, Window], list[np.ndarray]],
        outputs: Layouts,
        halo: int = 0,
    ) -> None:
        """Write what `work` makes of each tile, with the libraries' pools held to one thread."""
        from threadpoolctl import threadpool_limits

        writing = threading.Lock()

        def one(window: Window) -> None:
            left, top = min(halo, window.col_off), min(halo, window.row_off)
            size = (window.width + left + halo, window.height + top + halo)
            wider = Window(window.col_off - left, window.row_off - top, *size).crop(
                *self.grid.shape
            )
            for raster, bands in zip(rasters, work(self.stack(wider), wider), strict=False):
                bands = bands[:, top : top + window.height, left : left + window.width]
                with writing:
                    raster.write(bands, window=window)

        profile = {key: self.grid.profile[key] for key in ("width", "height", "crs", "transform")}
        profile |= {"compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}
        profile |= {"interleave": "band", "tiled": self.tiled, "blockysize": self.step[0]}
        profile |= {"blockxsize": self.step[1]} if self.tiled else {}
        with ExitStack() as stack:
            rasters = [
                stack.enter_context(
                    rasterio.open(path, "w", count=count, dtype=kind, nodata=FILL[kind], **profile)
                )
                for path, (count, kind) in outputs.items()
            ]
            self.each_window(one, lambda: threadpool_limits(1))


def by_pixel(
    predict: Callable[[np.ndarray], list[np.ndarray]],
    tile: np.ndarray,
    batch: int,
    valid: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Apply a function of (pixels, bands) to a tile's valid pixels, a batch at a time."""
    pixels = tile.reshape(len(tile), -1)
    if valid is not None and valid.all():
        valid = None
    if valid is not None:
        pixels = pixels.compress(valid.ravel(), axis=1)
    parts = [predict(pixels.T[start : start + batch]) for start in range(0, pixels.shape[1], batch)]
    layers = []
    for values in zip(*parts, strict=True):
        layer = np.concatenate([value.reshape(len(value), -1).T for value in values], axis=1)
        if valid is not None:
            layer, known = (
                np.full((len(layer), valid.size), FILL[layer.dtype.name], layer.dtype),
                layer,
            )
            layer[:, valid.ravel()] = known
        layers.append(layer.reshape(-1, *tile.shape[1:]))
    return layers  # none if no pixel is valid, and GDAL then fills the tile with nodata


def valid_pixels(tile: np.ndarray, nodata: float | None) -> np.ndarray | None:
    return None if nodata is None else (tile != nodata).all(axis=0)
