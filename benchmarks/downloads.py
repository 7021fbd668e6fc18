"""The inputs of the whole jobs: real scenes grown into products, laid out as they are downloaded.

Their labels are model-labelled: each takes the commonest k-means cluster of its pixels.
"""

import json
import shutil
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio.transform import from_origin
from scipy import ndimage

from benchmarks import series, sources
from benchmarks.workloads import FOLDER, SENTINEL_20_M, TILE, Recipe, grown_strip, mirrored

CRS, WEST, NORTH = "EPSG:32633", 300_000, 5_000_000
CLASSES, POLYGONS, POLYGON_SIDE, POINTS = 8, 200, 5, 500
YEAR = [date(2021, 1, 1) + timedelta(15 * number) for number in range(24)]

_COG = {"driver": "COG", "compress": "deflate", "predictor": 2, "overviews": "none"}
_CLEAR, _CLOUD = 4, 9  # in Sentinel-2's scene classification


def downloaded(write: Callable[[Path, int], None], side: int) -> Path:
    """The folder of a job's inputs, made once. Its files.json tells the peer what lies where."""
    folder = FOLDER / f"job-{write.__name__}-{side}"
    if not (folder / "files.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write(folder, side)
    return folder


def product(folder: Path, side: int) -> None:
    """A zipped Sentinel-2 Level-2A product in lossless JPEG 2000, a tenth of it cloud."""
    source, tile = sources.sentinel(), "T33TWL_20230601T100031"
    root = folder / "S2A_MSIL2A_20230601T100031_N0509_R122_T33TWL_20230601T140000.SAFE"
    images = root / "GRANULE" / "L2A_T33TWL_A041480_20230601T100030" / "IMG_DATA"
    layers = dict(zip(source.band_names, _grown(source, side), strict=True))
    layers["SCL"] = np.where(_clouds(side, 0.1, 0), _CLOUD, _CLEAR).astype(np.uint8)
    paths = []
    for name, values in layers.items():
        step, block = (2, 640) if name in {*SENTINEL_20_M, "SCL"} else (1, 1024)
        paths.append(images / f"R{step}0m" / f"{tile}_{_padded(name)}_{step}0m.jp2")
        jpeg = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100, "resolutions": 5}
        _write(paths[-1], values, 10, step, blockxsize=block, blockysize=block, **jpeg)
    offsets = (f'<BOA_ADD_OFFSET band_id="{at}">-1000</BOA_ADD_OFFSET>' for at in range(13))
    (root / "MTD_MSIL2A.xml").write_text(
        f"<Product><IMAGE_FILE>{tile}</IMAGE_FILE>{''.join(offsets)}"
        "<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE></Product>"
    )
    with ZipFile(archive := folder / "product.zip", "w") as zipped:
        for path in root.rglob("*.*"):
            zipped.write(path, path.relative_to(folder))
    shutil.rmtree(root)
    _write_labels(folder, source.counts, side, 10)
    _list(folder, [[f"/vsizip/{archive}/{path.relative_to(folder)}" for path in paths]])


def year(folder: Path, side: int) -> None:
    """24 dates as a catalogue serves them: a compressed file for each band, and a cloud mask."""
    real, dates = series.cloudy_dates(), []
    bands = [sources.SENTINEL_BANDS.index(band) for band in series.SeriesRecipe().bands]
    rows, columns = (mirrored(length, side) for length in real.shape[2:])
    for number, day in enumerate(YEAR):
        values = real[number % len(real), bands][:, rows][:, :, columns] * np.uint16(10)
        is_clear = ndimage.minimum_filter(values.all(axis=0), 3)
        values = np.where(is_clear, values, np.uint16(6000))
        values += np.random.default_rng(number).integers(0, 10, values.shape, np.uint16)
        layers = dict(zip(series.SeriesRecipe().bands, values, strict=True))
        layers["SCL"] = np.where(is_clear, _CLEAR, _CLOUD).astype(np.uint8)
        dates.append([folder / "dates" / f"{day}_{_padded(name)}.tif" for name in layers])
        for path, (name, layer) in zip(dates[-1], layers.items(), strict=True):
            _write(path, layer, 10, 1 + (name in {*SENTINEL_20_M, "SCL"}), nodata=0, **_COG)
    clear = real.all(axis=1, keepdims=True)
    _write_labels(folder, (real * clear).sum(axis=0) / clear.sum(axis=0).clip(1), side, 10)
    _list(folder, dates)


def change(folder: Path, side: int) -> None:
    """Two Landsat scenes, in a compressed file for each band. A corner of the later has changed."""
    source = sources.landsat()
    before = _grown(source, side)
    after = (before * np.float32(0.9)).astype(np.uint16)
    after += np.random.default_rng(1).integers(300, 340, after.shape, np.uint16)
    after[:, : side // 4, : side // 4] = after[:, : side // 4, : side // 4][:, ::-1, ::-1].copy()
    dates = []
    for name, scene in (("before", before), ("after", after)):
        dates.append([folder / name / f"{band}.tif" for band in source.band_names])
        for path, values in zip(dates[-1], scene, strict=True):
            _write(path, values, 30, 1, nodata=0, blocksize=256, **_COG)
    _write_labels(folder, source.counts, side, 30, first=side // 4)
    _list(folder, dates)


def _grown(source: sources.Source, side: int) -> np.ndarray:
    recipe = Recipe(lambda: source, side)
    return np.hstack([grown_strip(recipe, source, top) for top in range(0, side, TILE)])


def _clouds(side: int, share: float, seed: int) -> np.ndarray:
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random((side // 16 + 1,) * 2), 4)
    return (field < np.quantile(field, share)).repeat(16, 0).repeat(16, 1)[:side, :side]


def _padded(band: str) -> str:
    return band if len(band) == 3 else f"B0{band[1]}"


def _write(path: Path, values: np.ndarray, metres: int, step: int, **profile: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    values = values[::step, ::step]
    profile |= {"height": len(values), "width": len(values), "count": 1, "dtype": values.dtype}
    transform = from_origin(WEST, NORTH, metres * step, metres * step)
    with rasterio.open(path, "w", crs=CRS, transform=transform, **profile) as raster:
        raster.write(values, 1)


def _write_labels(folder: Path, source: np.ndarray, side: int, metres: int, first: int = 0) -> None:
    """Small squares to train on and points to assess by, all over the rows from `first`."""
    from sklearn.cluster import KMeans

    smooth = ndimage.uniform_filter(source.astype(float), 3, axes=(1, 2))
    clusters = KMeans(CLASSES, random_state=0).fit_predict(smooth.reshape(len(smooth), -1).T) + 1
    rows, columns = (mirrored(length, side) for length in source.shape[1:])
    truth = clusters.reshape(source.shape[1:]).astype(np.uint8)[rows][:, columns]
    random = np.random.default_rng(0)
    for name, count, size in (("training", POLYGONS, POLYGON_SIDE), ("validation", POINTS, 1)):
        top, left = random.integers((first, 0), side - size, (count, 2)).T
        places = (truth[r : r + size, c : c + size] for r, c in zip(top, left, strict=True))
        ids = np.array([np.bincount(place.ravel()).argmax() for place in places])
        x, y = WEST + left * metres, NORTH - top * metres
        shapes = shapely.box(x, y - size * metres, x + size * metres, y)
        shapes = shapes if size > 1 else shapely.centroid(shapes)
        kind = {"geometry_type": shapes[0].geom_type, "crs": CRS}
        pyogrio.raw.write(folder / f"{name}.gpkg", shapely.to_wkb(shapes), [ids], ["id"], **kind)


def _list(folder: Path, dates: list[list[Any]]) -> None:
    (folder / "files.json").write_text(json.dumps(dates, default=str))
