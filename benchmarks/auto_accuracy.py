"""The accuracy of `-m auto` on ground that training never saw, beside scikit-learn's forest.

Run `python -m benchmarks.auto_accuracy [NAME ...]`. It needs the scenes in RSCLASS_DATA.
"""

import csv
import logging
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedGroupKFold

import rsclass
from benchmarks.sources import DATA, SAMPLE
from rsclass.labels.opening import open_labels
from rsclass.raster.opening import open_scene

SEEDS = range(100, 103)  # none had a part in choosing the recipe
PLOTS, GAP = 5, 5  # for each class of a reference map; pixels between them and the test
TABLE_ROWS = 3000

# The folder, the image, the labels, and their field where it must be named.
SCENES = {
    "Olinda": (SAMPLE, "olinda.tif", "training.geojson", None),
    "Chiapas": (DATA / "chiapas-landsat7", "LE70220491999322*.gtif", "training_data.shp", "class"),
    "Pará": (DATA / "para-sentinel2", "sen2.tif", "training_polygons.geojson", None),
    "Raleigh": (DATA / "nc-landsat7", "lsat7_2000_*.tif", "strata.tif", None),
    "Jasper Ridge": (DATA / "jasper-ridge", "jasper.img", "dominant_class.tif", None),
    "Indian Pines": (DATA / "indian-pines", "indian_pines.bsq", "indian_pines_gt.tif", None),
    # These three had no part in it either.
    "Slovenia": (DATA / "slovenia-sentinel2", "scene_5.tif", "lulc.tif", None),
    "Rondônia": (DATA / "rondonia-landsat8", "LC08_*.tif", "endmembers.shp", "class"),
    "Taizhou": (DATA / "taizhou-change", "taizhou_*.tif", "truth.tif", None),
}
SERIES = {
    "Mato Grosso series": "mato-grosso-modis-samples",
    "Rondônia series": "rondonia-s2-samples",
    "Maipo series": "maipo-landsat8-samples",
}

Scores = Iterator[tuple[float, float]]  # for each split, the accuracy of auto and of the forest


def scene_scores(name: str, scratch: Path) -> Scores:
    """Trained on half of each class's polygons or points, or on 3 x 3 plots of a reference map."""
    folder, pattern, labels, field = SCENES[name]
    image = sorted(folder.glob(pattern))
    scene = open_scene(image)
    grid, tile = scene.grid, scene.read(scene.grid.window)
    found = open_labels([folder / labels], grid, rsclass.LabelOptions(field=field))
    labelled = found.within(grid.window)
    truth, features = np.zeros((2, *tile.valid.shape), np.int32)
    truth.flat[labelled.pixels] = labelled.classes + 1
    truth[~tile.valid] = 0
    if labelled.groups is not None:
        features.flat[labelled.pixels] = labelled.groups + 1
    profile = {"crs": grid.crs, "transform": grid.transform, "dtype": "int32", "nodata": 0}

    for seed in SEEDS:
        learnt = _chosen(truth, features, np.random.default_rng(seed))
        near = learnt if features.any() else ndimage.maximum_filter(learnt, 2 * GAP + 1)
        tested = (truth > 0) & ~near
        path, output = scratch / "labels.tif", scratch / "map.tif"
        with rasterio.open(path, "w", "GTiff", grid.width, grid.height, 1, **profile) as dataset:
            dataset.write(truth * learnt, 1)
        model = rsclass.train(image, path, method="auto").model
        rsclass.classify(image, model, output, overwrite=True)
        with rasterio.open(output) as dataset:
            ours = np.mean(dataset.read(1)[tested] == truth[tested])
        forest = _forest().fit(tile.values[:, learnt].T, truth[learnt])
        yield ours, forest.score(tile.values[:, tested].T, truth[tested])


def _chosen(truth: np.ndarray, features: np.ndarray, random: np.random.Generator) -> np.ndarray:
    learnt = np.zeros(truth.shape, bool)
    for class_id in np.unique(truth[truth > 0]):
        inside = truth == class_id
        if features.any():
            learnt |= inside & np.isin(
                features, random.permutation(np.unique(features[inside]))[::2]
            )
        else:
            centres = np.zeros_like(learnt)
            centres.flat[random.choice(np.flatnonzero(inside), PLOTS)] = True
            learnt |= inside & ndimage.maximum_filter(centres, 3)
    return learnt


def series_scores(name: str, scratch: Path) -> Scores:
    """Three folds of whole fields, or of cells a tenth of a degree wide."""
    with (DATA / SERIES[name] / "samples.csv").open() as file:
        rows = list(csv.DictReader(file))
    rows = [rows[at] for at in np.random.default_rng(SEEDS[0]).permutation(len(rows))[:TABLE_ROWS]]
    # Maipo's columns are b, the date and the band.
    names = {key: re.sub(r"^b(\d)(\d)$", r"B\2_t0\1", key) for key in rows[0]}
    names = {key: new for key, new in names.items() if re.search(r"_t?[\d-]+$", new)}
    values = np.array([[row[key] for key in names] for row in rows], float)
    classes = np.unique([row["class"] for row in rows], return_inverse=True)[1]
    places = [
        row.get("field") or str([round(float(row[key]), 1) for key in ("longitude", "latitude")])
        for row in rows
    ]
    groups = np.unique(places, return_inverse=True)[1]
    table, header = scratch / "table.csv", ",".join(["class", "group", *names.values()])
    folds = StratifiedGroupKFold(3, shuffle=True, random_state=SEEDS[0])
    for learnt, tested in folds.split(values, classes, groups):
        columns = np.column_stack([classes + 1, groups, values])[learnt]
        np.savetxt(table, columns, "%.10g", ",", header=header, comments="")
        yield _table_scores(table, values, classes + 1, learnt, tested)


def statlog_scores(name: str, scratch: Path) -> Scores:
    paths = [DATA / "statlog-landsat" / f"{part}.csv" for part in ("train", "test")]
    parts = [np.loadtxt(path, delimiter=",", skiprows=1) for path in paths]
    rows = np.vstack(parts)
    split = np.split(np.arange(len(rows)), [len(parts[0])])
    yield _table_scores(paths[0], rows[:, :-1], rows[:, -1], *split)


def _table_scores(
    table: Path, values: np.ndarray, ids: np.ndarray, learnt: np.ndarray, tested: np.ndarray
) -> tuple[float, float]:
    model = rsclass.train(table, method="auto").model
    ours = np.mean(rsclass.classify_pixels(values[tested], model).classes == ids[tested])
    return ours, _forest().fit(values[learnt], ids[learnt]).score(values[tested], ids[tested])


def _forest() -> RandomForestClassifier:
    return RandomForestClassifier(random_state=0)


def main() -> None:
    known = dict.fromkeys(SCENES, scene_scores) | dict.fromkeys(SERIES, series_scores)
    known["Statlog"] = statlog_scores
    if not DATA.is_dir():
        sys.exit(f"There is no folder {DATA}. Set RSCLASS_DATA to the real scenes.")
    if not set(sys.argv[1:]) <= set(known):
        sys.exit(f"Name any of: {', '.join(known)}.")
    logging.disable(logging.WARNING)
    print("| Accuracy, % | `auto` | Forest |\n|---|--:|--:|")
    for name in sys.argv[1:] or known:
        with TemporaryDirectory() as scratch:
            ours, forest = 100 * np.mean(list(known[name](name, Path(scratch))), axis=0)
        print(f"| {name} | {ours:.2f} | {forest:.2f} |", flush=True)


if __name__ == "__main__":
    main()
