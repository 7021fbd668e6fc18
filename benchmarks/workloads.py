"""Grow real scenes into benchmark workloads: `python -m benchmarks.workloads NAME...`.

A scene is mirrored until it fills the workload, and seeded noise is added so that no pixel
repeats. Files are cached in RSCLASS_BENCH_DIR; workloads that differ only in layout hold the
same pixels.
"""

import math
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.io import DatasetWriter
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks import series, sources
from benchmarks.sources import Source

FOLDER = Path(os.environ.get("RSCLASS_BENCH_DIR", sources.ROOT / "build" / "bench")).resolve()
if not sources.DATA.is_dir():
    FOLDER /= "from-sample"

TILE = 512
BY_BAND = (("interleave", "band"),)
DIFFERENCED = (("predictor", 2),)
SENTINEL_20_M = {"B5", "B6", "B7", "B8A", "B11", "B12"}


@dataclass(frozen=True)
class Recipe:
    source: Callable[[], Source]
    side: int
    width: int | None = None  # where it is not square
    dtype: str = "uint16"  # uint8 is free of noise; float32 is reflectance
    compress: str = "none"
    tile: int | None = TILE  # None for strips
    options: tuple[tuple[str, object], ...] = ()  # more of GDAL's creation options
    units: tuple[float, float] | None = None  # declared scale and offset
    file_per_band: bool = False
    coarse_bands: frozenset[str] = frozenset()  # at half the resolution
    jpeg2000: bool = False  # of files per band, lossless, as in a Sentinel-2 product
    nodata: int | None = None  # fills a third of the scene
    training_pixels: int | None = None  # by default, those of the source
    disputed_share: float = 0  # of the labels, repeated on a mirrored copy under another class

    @property
    def shape(self) -> tuple[int, int]:
        return self.side, self.width or self.side


@dataclass(frozen=True)
class Workload:
    name: str
    images: tuple[Path, ...]
    labels: Path  # a raster on the image's grid; 0 is unlabelled
    pixels: int


MEDIUM = Recipe(sources.landsat, 4096)
LANDSAT = Recipe(sources.landsat, 7800)
SENTINEL = Recipe(sources.sentinel, 10980)
HYPER = Recipe(sources.hyperspectral, 1000, tile=None)

RECIPES = {
    "medium": MEDIUM,
    "medium-30k": replace(MEDIUM, training_pixels=30_000),
    # No two training pixels of the source are alike yet differ in class, so even without noise
    # a forest's leaves would be pure. Disputed labels make them mixed.
    "medium-uint8": replace(MEDIUM, dtype="uint8", disputed_share=0.02),
    "medium-float32": replace(MEDIUM, dtype="float32"),
    "medium-jpeg2000": replace(MEDIUM, file_per_band=True, jpeg2000=True),
    "float32": replace(MEDIUM, dtype="float32", side=1536),
    "landsat": LANDSAT,
    "landsat-deflate": replace(LANDSAT, compress="deflate"),
    "landsat-striped": replace(LANDSAT, compress="deflate", tile=None),
    "landsat-bands": replace(LANDSAT, file_per_band=True),
    "landsat-x10": replace(LANDSAT, side=24666),
    "sentinel": SENTINEL,
    "sentinel-nodata": replace(SENTINEL, nodata=0),
    "sentinel-float32": replace(SENTINEL, dtype="float32"),
    "sentinel-mixed": replace(SENTINEL, file_per_band=True, coarse_bands=frozenset(SENTINEL_20_M)),
    "hyper": HYPER,
    "hyper-deflate": replace(HYPER, compress="deflate", tile=TILE),
    # Nothing was tuned to these scenes, sizes or layouts.
    "gewata": Recipe(sources.gewata, 2311, 2897, "int16", "lzw", 256, DIFFERENCED, nodata=-9999),
    "slovenia": Recipe(
        sources.slovenia, 1733, 2129, "uint16", "zstd", None, BY_BAND, units=(2.5e-5, -0.1)
    ),
    "jasper": Recipe(sources.jasper, 613, 719, tile=None, options=BY_BAND),
}
VARIANTS = ("", "-nodata", "-float32", "-mixed")
RECIPES |= {
    f"ninth{v}": replace(RECIPES[f"sentinel{v}"], side=SENTINEL.side // 3) for v in VARIANTS
}
# Scenes as their makers left them, with labels on their grids.
UNGROWN = {
    "real-gewata": ("gewata-landsat7/GewataB?.tif", lambda: sources.gewata().labels),
    "real-slovenia": ("slovenia-sentinel2/scene_3.tif", lambda: sources.slovenia().labels),
    "real-tanzania": (
        "tanzania-s2-gaps/*.tif",
        lambda: series.cluster_labels(series.cloudy_dates()),
    ),
}
SEASONS = series.SERIES | series.UNTUNED
NAMES = ["small", *RECIPES, *SEASONS, *UNGROWN]


def workload(name: str) -> Workload:
    """Return a workload's files, making them if they are not cached."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    labels = FOLDER / f"{name}-labels.tif"
    if name in UNGROWN and sources.DATA.is_dir():
        pattern, read_labels = UNGROWN[name]
        return _ungrown(name, sorted(sources.DATA.glob(pattern)), labels, read_labels)
    if name == "small" or name in UNGROWN:
        return _ungrown(
            name, [sources.SAMPLE / "olinda.tif"], labels, lambda: sources.sample().labels
        )
    if name in SEASONS:
        if not labels.exists():
            print(f"Making the {name} workload in {FOLDER}", file=sys.stderr)
            corner = series.write_series(FOLDER / name, SEASONS[name])
            _write_labels(labels, corner, series.GRID)
        return Workload(name, tuple(sorted((FOLDER / name).glob("*.tif"))), labels, series.SIDE**2)
    recipe = RECIPES[name]
    # The labels appear last, so an interrupted run is not taken for a finished one.
    if not labels.exists():
        print(f"Making the {name} workload in {FOLDER}", file=sys.stderr)
        source = recipe.source()
        _write_images(name, recipe, source)
        for band in list((FOLDER / name).glob("*.tif")) if recipe.jpeg2000 else ():
            lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
            rasterio.shutil.copy(band, band.with_suffix(".jp2"), **lossless)
            band.unlink()
        _write_labels(labels, _grow_labels(recipe, source), _grid(recipe))
    images = [FOLDER / f"{name}.tif"]
    if recipe.file_per_band:
        images = sorted((FOLDER / name).glob("*.jp2" if recipe.jpeg2000 else "*.tif"))
    return Workload(name, tuple(images), labels, math.prod(recipe.shape))


def _ungrown(
    name: str, images: list[Path], labels: Path, read_labels: Callable[[], np.ndarray]
) -> Workload:
    with rasterio.open(images[0]) as scene:
        grid = {key: scene.profile[key] for key in ("width", "height", "crs", "transform")}
    if not labels.exists():
        _write_labels(labels, read_labels(), grid)
    return Workload(name, tuple(images), labels, grid["width"] * grid["height"])


def _grid(recipe: Recipe, step: int = 1) -> dict[str, Any]:
    transform = from_origin(300_000, 4_000_000, 30 * step, 30 * step)
    height, width = (length // step for length in recipe.shape)
    return {"width": width, "height": height, "crs": "EPSG:32617", "transform": transform}


def mirrored(length: int, wanted: int) -> np.ndarray:
    """Indexes that run to and fro along an axis."""
    return np.pad(np.arange(length), (0, max(0, wanted - length)), "symmetric")[:wanted]


def grown_strip(recipe: Recipe, source: Source, top: int) -> np.ndarray:
    bands, height, width = source.counts.shape
    rows = mirrored(height, recipe.side)[top : top + TILE]
    columns = mirrored(width, recipe.shape[1])
    strip = np.empty((bands, len(rows), len(columns)), recipe.dtype)
    random = np.random.default_rng(top)
    for counts, band in zip(source.counts, strip, strict=True):
        values = counts[rows].astype(np.float32).take(columns, axis=1)
        if recipe.dtype != "uint8":
            # With no gain, noise of under one count would be rounded away.
            values += random.random(values.shape, np.float32) * (4 if source.gain == 1 else 1)
            values *= source.gain / 10_000 if recipe.dtype == "float32" else source.gain
        band[:] = values
    if recipe.nodata is not None:
        # A slanting swath edge, on the side away from the labels.
        edge = len(columns) * 5 // 6 - np.arange(top, top + len(rows)) // 3
        np.copyto(strip, recipe.nodata, where=np.arange(len(columns)) >= edge[:, None])
    return strip


def _create(path: Path, recipe: Recipe, band_names: tuple[str, ...], step: int) -> DatasetWriter:
    path.parent.mkdir(exist_ok=True)
    tiling = {"tiled": True, "blockxsize": recipe.tile, "blockysize": recipe.tile}
    raster = rasterio.open(
        path,
        "w",
        count=len(band_names),
        dtype=recipe.dtype,
        nodata=recipe.nodata,
        compress=recipe.compress,
        num_threads="all_cpus",
        **(tiling if recipe.tile else {}),
        **dict(recipe.options),
        **_grid(recipe, step),
    )
    raster.descriptions = band_names
    if recipe.units:
        raster.scales, raster.offsets = ([value] * raster.count for value in recipe.units)
    return raster


def _write_images(name: str, recipe: Recipe, source: Source) -> None:
    names = source.band_names
    files = [(FOLDER / f"{name}.tif", slice(None), 1)]
    if recipe.file_per_band:
        files = [
            (FOLDER / name / f"{band}.tif", slice(i, i + 1), 1 + (band in recipe.coarse_bands))
            for i, band in enumerate(names)
        ]
    with rasterio.Env(GDAL_CACHEMAX=256 << 20), ExitStack() as stack:
        outputs = [
            (stack.enter_context(_create(path, recipe, names[bands], step)), bands, step)
            for path, bands, step in files
        ]
        for top in range(0, recipe.side, TILE):
            strip = grown_strip(recipe, source, top)
            for raster, bands, step in outputs:
                part = strip[bands, ::step, ::step]
                raster.write(part, window=Window(0, top // step, raster.width, part.shape[1]))


def _grow_labels(recipe: Recipe, source: Source) -> np.ndarray:
    """Labels for the top left corner; more training pixels come from more mirrored copies."""
    if recipe.disputed_share:
        return np.hstack([source.labels, _dispute(source.labels, recipe.disputed_share)[:, ::-1]])
    if recipe.training_pixels is None:
        return source.labels
    copies = math.ceil(math.sqrt(recipe.training_pixels / np.count_nonzero(source.labels)))
    rows, columns = (mirrored(length, length * copies) for length in source.labels.shape)
    labels = source.labels[np.ix_(rows, columns)]
    places = np.random.default_rng(0).permutation(np.flatnonzero(labels))
    labels.flat[places[recipe.training_pixels :]] = 0
    return labels


def _dispute(labels: np.ndarray, share: float) -> np.ndarray:
    """A seeded share of the labelled pixels, each given the next class."""
    places = np.random.default_rng(0).permutation(np.flatnonzero(labels))
    places = places[: round(share * len(places))]
    classes = np.unique(labels[labels > 0])
    disputed = np.zeros_like(labels)
    disputed.flat[places] = np.roll(classes, -1)[np.searchsorted(classes, labels.flat[places])]
    return disputed


def _write_labels(path: Path, corner: np.ndarray, grid: dict[str, Any]) -> None:
    staged = path.with_suffix(".part")
    options = {"tiled": True, "compress": "deflate", "nodata": 0, "dtype": "uint8", "count": 1}
    with rasterio.open(staged, "w", driver="GTiff", **options, **grid) as raster:
        raster.write(corner, 1, window=Window(0, 0, corner.shape[1], corner.shape[0]))
    staged.replace(path)


if __name__ == "__main__":
    if not sys.argv[1:] or set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"Name one or more workloads: {' '.join(NAMES)}")
    for wanted in sys.argv[1:]:
        made = workload(wanted)
        print(*made.images, "-l", made.labels)
