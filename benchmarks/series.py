"""Grow the cloudy Tanzania dates into series workloads: a file for each date, 15 days apart."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

from benchmarks import sources

SIDE = 2048
GRID = {
    "width": SIDE,
    "height": SIDE,
    "crs": "EPSG:32737",
    "transform": from_origin(500_000, 9_200_000, 20, 20),
}
_SIX_BANDS = ("B2", "B3", "B4", "B8", "B11", "B12")
_CLASSES, _PIXELS_A_CLASS = 10, 500


@dataclass(frozen=True)
class SeriesRecipe:
    dates: int = 20
    bands: tuple[str, ...] = _SIX_BANDS
    compress: str = "none"


SERIES = {
    "series": SeriesRecipe(),
    "series-70": SeriesRecipe(dates=70),
    "series-10-bands": SeriesRecipe(bands=sources.SENTINEL_BANDS),
    "series-deflate": SeriesRecipe(compress="deflate"),
}
UNTUNED = {"series-zstd": SeriesRecipe(13, ("B3", "B4", "B5", "B8A", "B11"), "zstd")}


def write_series(folder: Path, recipe: SeriesRecipe) -> np.ndarray:
    """Write the dates, and return labels for the top left corner."""
    folder.mkdir(exist_ok=True)
    real = cloudy_dates()[:, [sources.SENTINEL_BANDS.index(band) for band in recipe.bands]]
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": recipe.compress}
    profile = {"count": len(recipe.bands), "dtype": "uint16", "nodata": 0, **layout, **GRID}
    growth = [(0, 0), *((0, SIDE - length) for length in real.shape[2:])]
    for number in range(recipe.dates):
        values = np.pad(real[number % len(real)], growth, "symmetric")
        noise = np.random.default_rng(number).integers(0, 4, values.shape, np.uint16)
        day = date(2021, 1, 1) + timedelta(15 * number)
        with rasterio.open(folder / f"S2_{day}.tif", "w", **profile) as raster:
            raster.write((values + noise) * values.all(axis=0))
            raster.descriptions = recipe.bands
    return cluster_labels(real)


def cluster_labels(real: np.ndarray) -> np.ndarray:
    """Some pixels of each cluster of the dates' clear mean."""
    from sklearn.cluster import KMeans

    clear = real.all(axis=1, keepdims=True)
    mean = (real * clear).sum(axis=0) / clear.sum(axis=0).clip(1)
    clusters = KMeans(_CLASSES, random_state=0).fit_predict(mean.reshape(len(mean), -1).T)
    labels = np.zeros(mean.shape[1:], np.uint8)
    for cluster in range(_CLASSES):
        places = np.random.default_rng(0).permutation(np.flatnonzero(clusters == cluster))
        labels.flat[places[:_PIXELS_A_CLASS]] = cluster + 1
    return labels


def cloudy_dates() -> np.ndarray:
    """(dates, bands, rows, columns), with 0 under clouds."""
    if sources.DATA.is_dir():
        paths = sorted((sources.DATA / "tanzania-s2-gaps").glob("*.tif"))
        return np.array([rasterio.open(path).read() for path in paths])
    scene = sources.sentinel().counts[:, :140, :169].astype(np.uint16) + 1
    clouds = np.random.default_rng(0).random((21, 1, 7, 9)) < 0.26
    return scene * ~clouds.repeat(20, 2).repeat(20, 3)[..., :169]
