"""Simulate the labelling loop, and training from a coarse map: the figures in docs/labelling.md.

Run `python -m benchmarks.labelling_loop [suggest | old-map] [METHOD]`. It needs RSCLASS_DATA.
A scene's land-cover map plays the analyst.
"""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio

import rsclass
from benchmarks.sources import DATA

SCENES = {
    "Raleigh": ("nc-landsat7", "lsat7_2000_*.tif", "strata.tif"),
    "Gewata": ("gewata-landsat7", "GewataB*.tif", "lulcGewata.tif"),
    "Slovenia": ("slovenia-sentinel2", "scene_4.tif", "lulc.tif"),
    "Jasper Ridge": ("jasper-ridge", "jasper.img", "dominant_class.tif"),
}
SEEDS, ROUNDS, BATCH, FIRST = 5, 4, 30, 2  # it starts from FIRST random points of each class
COARSE, SQUARE, GAP = 8, 64, 4  # pixels


class Scene:
    def __init__(self, name: str, folder: Path, method: str) -> None:
        place, pattern, truth = SCENES[name]
        self.files, self.folder, self.method = sorted((DATA / place).glob(pattern)), folder, method
        with rasterio.open(DATA / place / truth) as dataset:
            self.truth = dataset.read(1, masked=True).filled(0).astype(np.uint8)
        with rasterio.open(self.files[0]) as dataset:
            self.georeferencing = {"crs": dataset.crs, "transform": dataset.transform}
        mapped = self.map(self.train(self.write(self.truth), method="mindist"))
        self.truth[mapped == 255] = 0
        # The analyst can answer only where the map has a class.
        self.reading = rsclass.ImageOptions(mask=self.write(self.truth).rename(folder / "mask.tif"))

    def write(self, labels: np.ndarray) -> Path:
        path, (height, width) = self.folder / "labels.tif", labels.shape
        profile = {"count": 1, "dtype": "uint8", "nodata": 0, **self.georeferencing}
        with rasterio.open(path, "w", "GTiff", width, height, **profile) as dataset:
            dataset.write(labels, 1)
        return path

    def train(self, labels: Path | list[Path], **options) -> rsclass.Model:
        return rsclass.train(self.files, labels, **{"method": self.method, **options}).model

    def map(self, model: rsclass.Model) -> np.ndarray:
        rsclass.classify(self.files, model, self.folder / "map.tif", overwrite=True)
        with rasterio.open(self.folder / "map.tif") as dataset:
            return dataset.read(1)

    def accuracy(self, model: rsclass.Model, tested: np.ndarray) -> float:
        return 100 * np.mean((self.map(model) == self.truth)[tested & (self.truth > 0)])

    def only(self, pixels: np.ndarray) -> np.ndarray:
        labels = np.zeros_like(self.truth)
        labels.flat[pixels] = self.truth.flat[pixels]
        return labels


def one_loop(scene: Scene, seed: int) -> list[float]:
    """The accuracy with the suggested points, as many random ones, and twice as many."""
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(scene.truth))
    classes = scene.truth.flat[shuffled]
    first = np.concatenate([shuffled[classes == k][-FIRST:] for k in np.unique(classes)])
    labels, taken = [scene.write(scene.only(first))], list(first)
    for number in range(ROUNDS):
        form = scene.folder / f"{seed}-{number}.gpkg"
        model = scene.train(labels)
        found = rsclass.suggest(
            scene.files, model, form, labels=labels, size=BATCH, reading=scene.reading, seed=seed
        )
        pixels = [place["row"] * scene.truth.shape[1] + place["column"] for place in found.places]
        fill_in(form, scene.truth.flat[pixels])
        labels.append(form)
        taken += pixels
    models, count = [scene.train(labels)], ROUNDS * BATCH
    for size in (count, 2 * count):
        models.append(scene.train(scene.write(scene.only(np.r_[first, shuffled[:size]]))))
    tested = scene.only(np.r_[taken, shuffled[: 2 * count]]) == 0
    return [scene.accuracy(model, tested) for model in models]


def fill_in(form: Path, classes: np.ndarray) -> None:
    meta, _, shapes, columns = pyogrio.raw.read(form, layer="sample")
    columns[0] = np.array([str(k) if k else None for k in classes], object)
    options = {"geometry_type": "Point", "crs": meta["crs"]}
    form.unlink()
    pyogrio.raw.write(form, shapes, columns, meta["fields"], **options)


def loop_table(method: str) -> None:
    count = ROUNDS * BATCH
    print(f"| Scene | {count} suggested | {count} random | {2 * count} random |\n|---|--:|--:|--:|")
    for name in SCENES:
        with tempfile.TemporaryDirectory() as folder:
            scene = Scene(name, Path(folder), method)
            scores = np.mean([one_loop(scene, seed) for seed in range(SEEDS)], axis=0)
        print(f"| {name} |", *(f"{score:.1f} |" for score in scores), flush=True)


def coarsened(truth: np.ndarray) -> np.ndarray:
    """The commonest class of each cell."""
    height, width = truth.shape
    cells = np.pad(truth, ((0, -height % COARSE), (0, -width % COARSE)))
    cells = cells.reshape(len(cells) // COARSE, COARSE, -1, COARSE)
    votes = [(cells == k).sum(axis=(1, 3)) for k in range(truth.max() + 1)]
    coarse = np.argmax(votes, axis=0).astype(np.uint8)
    return coarse.repeat(COARSE, 0).repeat(COARSE, 1)[:height, :width]


def old_map_table(method: str) -> None:
    """Train on the black squares of a chessboard, and test inside the white ones."""
    trials = {
        "no cap": {"parameters": {} if method == "maxlike" else {"cap": 10**6}},
        "default": {},
        "--erode 2": {"erode": 2},
        "--drop-contradicted": {"drop_contradicted": True},
        "both": {"erode": 2, "drop_contradicted": True},
    }
    with tempfile.TemporaryDirectory() as folder:
        scene = Scene("Raleigh", Path(folder), method)
        rows, columns = np.indices(scene.truth.shape)
        black = (rows // SQUARE + columns // SQUARE) % 2 == 0
        inner = (np.minimum((rows + GAP) % SQUARE, (columns + GAP) % SQUARE) >= 2 * GAP) & ~black
        labels = scene.write(coarsened(scene.truth) * black)
        for name, options in trials.items():
            print(f"{name:20} {scene.accuracy(scene.train(labels, **options), inner):.1f}")


def main() -> None:
    if not DATA.is_dir():
        sys.exit(f"There is no folder {DATA}. Set RSCLASS_DATA to the real scenes.")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # of the scene that has no georeferencing
    job, method = [*sys.argv[1:], *["suggest", "forest"][len(sys.argv) - 1 :]]
    {"suggest": loop_table, "old-map": old_map_table}[job](method)


if __name__ == "__main__":
    main()
