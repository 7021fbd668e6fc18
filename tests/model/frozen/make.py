"""Train a frozen model for each name that has none, from a synthetic scene.

Run as `python tests/model/frozen/make.py` after adding a row. Never remake a released file: they
prove that the models which users hold still open.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

from support import read_raster, run, synthetic_scene, write_raster  # noqa: E402

OPTIONS = {
    "signatures": "-m feature-space --priors sample --reject 0.01",
    "forest": "-m forest -p trees=3",
    "boost": "-m boost -p rounds=3",
    "mlp": "-m mlp -p hidden=6",
    "knn": "-m knn",
    "svm": "-m svm",
    "bayes": "-m bayes",
    "vote": "-m vote -p members=tree,logistic,maxlike",
    "features": "-m maxlike --features ndvi,mean=3",
    "components": "-m logistic --features pca=2",
    "spatial": "-m forest -p trees=3 --features spatial --context",
    "context": "-m maxlike --context",
    "auto": "-m auto -p budget=5 --cv-block 150",
    "auto-context": "-m auto -p budget=5 --cv-block 150 --features ndvi --context",
    "auto-recipe": "-m auto -p budget=1",
}

values, truth = synthetic_scene(classes=3, bands=3, shape=(16, 24), dtype="uint8")
image = HERE / "image.tif"
if not image.exists():
    write_raster(image, values, names=["green", "red", "nir"])
with tempfile.TemporaryDirectory() as scratch:
    labels = write_raster(Path(scratch, "labels.tif"), truth * (np.arange(16) < 6)[:, None])
    for name, options in OPTIONS.items():
        if not (model := HERE / f"{name}.rsc").exists():
            run("train", image, "-l", labels, "-o", model, *options.split())
            run("classify", image, "--model", model, "-o", Path(scratch, f"{name}.tif"))
            np.savetxt(HERE / f"{name}.txt", read_raster(Path(scratch, f"{name}.tif")), "%d")
