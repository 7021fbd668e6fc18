"""Small series for tests, and an independent reference for their composites."""

import warnings
from datetime import date, timedelta

import numpy as np
import rasterio
from support import SAMPLE, write_raster

BANDS = ("red", "nir")
SHAPE = (20, 36)
TRUTH = np.broadcast_to(np.arange(SHAPE[1]) // 12 + 1, SHAPE).astype("uint8")


def days_from(start, count, step=10):
    return [date.fromisoformat(start) + timedelta(step * number) for number in range(count)]


def cloudy_values(days, *, cloud=0.25, seed=0, truth=TRUTH):
    """(dates, bands, rows, columns) with 0 under clouds. Classes differ only in when they peak."""
    random = np.random.default_rng(seed)
    ordinals = np.array([day.timetuple().tm_yday for day in days])[:, None, None]
    green = np.exp(-(((ordinals - 90 * truth.astype(int)) / 50) ** 2))
    values = np.stack([900 - 600 * green, 1800 + 2200 * green], axis=1)
    values *= random.normal(1, 0.06, values.shape)
    values *= random.random((len(days), 1, *SHAPE)) >= cloud
    return values.astype("uint16")


def write_dates(folder, days, values, name="scene_{day}.tif", **profile):
    folder.mkdir(exist_ok=True)
    profile = {"nodata": 0, "names": BANDS, **profile}
    pairs = zip(days, values, strict=True)
    return [write_raster(folder / name.format(day=day), own, **profile) for day, own in pairs]


def with_gaps(values):
    return np.where((values == 0).any(axis=1, keepdims=True), np.nan, values)


def reference(values, periods, count, reduce=np.nanmedian):
    """(periods, bands, ...) of `values`, whose gaps are NaN, given each date's period."""
    periods, out = np.array(periods), np.full((count, *values.shape[1:]), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for period in set(periods) & set(range(count)):
            out[period] = reduce(values[periods == period], axis=0)
    for series in out.reshape(count, -1).T:
        if len(known := np.flatnonzero(~np.isnan(series))):
            series[:] = np.interp(range(count), known, series[known])
    return out


def simulate_season(days):
    """The sample scene on each day, with its clouds. Vegetation greens, and peaks in June."""
    with rasterio.open(SAMPLE / "olinda.tif") as scene:
        image, grid = scene.read() * 30.0, {"crs": scene.crs, "transform": scene.transform}
    leaves = ((image[3] - image[2]) / (image[3] + image[2])).clip(0)
    rows, columns = np.indices(leaves.shape)
    for day in days:
        random = np.random.default_rng(day.toordinal())
        values = image * random.normal(1, 0.02, image.shape)
        values[3] *= 1 + leaves * np.cos((day.month - 6) * np.pi / 6)
        row, column = random.uniform(0, leaves.shape)
        cloud = np.hypot(rows - row, columns - column) < 100
        yield day, np.where(cloud, 8000, values).astype("uint16"), cloud, grid
