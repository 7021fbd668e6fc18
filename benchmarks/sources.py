"""The small real scenes, with labels, from which the workloads are grown."""

import csv
import json
import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import rasterize
from rasterio.warp import transform_geom

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("RSCLASS_DATA", ROOT.parent / "shared" / "data"))
SAMPLE = ROOT / "sample_data"
ORIGIN = "real scenes" if DATA.is_dir() else "sample_data"

LANDSAT_BANDS = ("B1", "B2", "B3", "B4", "B5", "B7")
SENTINEL_BANDS = ("B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12")


@dataclass(frozen=True)
class Source:
    counts: np.ndarray  # (bands, rows, columns), whole numbers
    labels: np.ndarray  # (rows, columns), 0 where unlabelled
    band_names: tuple[str, ...]
    gain: int  # spreads the counts over a 16-bit sensor's range


def landsat() -> Source:
    """The valid part of the Raleigh scene: 2,371 labelled pixels in 6 classes."""
    if not DATA.is_dir():
        return sample()
    folder, valid = DATA / "nc-landsat7", np.s_[:, 49:395, 58:433]
    counts = np.concatenate(
        [_read(folder / f"lsat7_2000_{band[1]}0.tif")[valid] for band in LANDSAT_BANDS]
    )
    labels = _read(folder / "landsat96_labelled_pixels.tif")[valid][0].clip(0)
    return Source(counts, labels.astype(np.uint8), LANDSAT_BANDS, gain=40)


def sentinel() -> Source:
    """Ten Sentinel-2 bands, labelled with 20 clusters of 200 pixels."""
    from sklearn.cluster import KMeans

    if DATA.is_dir():
        with rasterio.open(DATA / "para-sentinel2" / "sen2.tif") as scene:
            indexes = [scene.descriptions.index(band) + 1 for band in SENTINEL_BANDS]
            counts, gain = np.rint(scene.read(indexes) * 10_000), 1
    else:
        counts, gain = _interpolate_bands(sample().counts, len(SENTINEL_BANDS)), 40
    clusters = KMeans(20, random_state=0).fit_predict(counts.reshape(len(counts), -1).T) + 1
    labels = _thin(clusters.reshape(counts.shape[1:]), share=1, most=200)
    return Source(counts, labels, SENTINEL_BANDS, gain)


def hyperspectral() -> Source:
    """The 200 bands of Indian Pines, with a tenth of each class's labels."""
    names = tuple(f"B{number}" for number in range(1, 201))
    if not DATA.is_dir():
        olinda = sample()
        labels = _thin(olinda.labels, share=1, most=170)
        return Source(_interpolate_bands(olinda.counts, len(names)), labels, names, olinda.gain)
    folder = DATA / "indian-pines"
    labels = _thin(_read(folder / "indian_pines_gt.tif")[0], share=0.1)
    return Source(_read(folder / "indian_pines.bsq"), labels, names, gain=1)


def gewata() -> Source:
    """Landsat 7 reflectance in Ethiopia, with 1,000 pixels of each of its polygons' 3 classes."""
    if not DATA.is_dir():
        return sample()
    folder = DATA / "gewata-landsat7"
    rows = list(csv.DictReader((folder / "trainingPoly.csv").read_text().splitlines()))
    names = sorted({row["Class"] for row in rows})
    shapes = [(shapely.from_wkt(row["WKT"]), names.index(row["Class"]) + 1) for row in rows]
    with rasterio.open(folder / "GewataB1.tif") as band:
        labels = rasterize(shapes, band.shape, transform=band.transform, dtype="uint8")
    counts = np.concatenate([_read(folder / f"Gewata{band}.tif") for band in LANDSAT_BANDS])
    return Source(counts, _thin(labels, share=1, most=1000), LANDSAT_BANDS, gain=2)


def slovenia() -> Source:
    """All 13 Sentinel-2 bands, with land-use parcels, less a class of 11 pixels."""
    if not DATA.is_dir():
        return sample()
    folder = DATA / "slovenia-sentinel2"
    with rasterio.open(folder / "scene_3.tif") as scene:
        counts, names = np.rint(scene.read() * 10_000), scene.descriptions
    labels = _read(folder / "lulc.tif")[0]
    return Source(counts, _thin(labels * (labels > 1), share=1, most=600), names, gain=4)


def jasper() -> Source:
    """The 198 bands of Jasper Ridge, with 500 pixels of each of its 4 dominant covers."""
    if not DATA.is_dir():
        return sample()
    counts = _read(DATA / "jasper-ridge" / "jasper.img")
    labels = _thin(_read(DATA / "jasper-ridge" / "dominant_class.tif")[0], share=1, most=500)
    return Source(counts, labels, tuple(f"B{n + 1}" for n in range(len(counts))), gain=4)


def sample() -> Source:
    """The Olinda scene of sample_data, with its training polygons."""
    features = json.loads((SAMPLE / "training.geojson").read_bytes())["features"]
    shapes = [(feature["geometry"], feature["properties"]["id"]) for feature in features]
    with rasterio.open(SAMPLE / "olinda.tif") as scene:
        shapes = [(transform_geom("EPSG:4326", scene.crs, shape), id_) for shape, id_ in shapes]
        labels = rasterize(shapes, scene.shape, transform=scene.transform, dtype="uint8")
        return Source(scene.read(), labels, LANDSAT_BANDS, gain=40)


def _read(path: Path) -> np.ndarray:
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(path) as raster,
    ):
        return raster.read()


def _interpolate_bands(counts: np.ndarray, bands: int) -> np.ndarray:
    known = np.arange(len(counts))
    wanted = np.linspace(0, known[-1], bands)
    weights = np.array([np.interp(wanted, known, unit) for unit in np.eye(len(counts))])
    return np.rint(np.tensordot(weights.T, counts, 1)).astype(np.uint16)


def _thin(labels: np.ndarray, share: float, most: int | None = None) -> np.ndarray:
    """Keep a seeded share of each class, and at most `most` pixels of it."""
    random = np.random.default_rng(0)
    kept = np.zeros(labels.shape, np.uint8)
    for label in np.unique(labels[labels > 0]):
        places = random.permutation(np.flatnonzero(labels == label))
        kept.flat[places[: math.ceil(share * len(places))][:most]] = label
    return kept
