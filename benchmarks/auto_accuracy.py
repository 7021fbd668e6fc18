"""The accuracy of `train -m auto` beside single methods: the table in docs/model-choice.md.

Run `python -m benchmarks.auto_accuracy [NAME ...]`. It needs the scenes in RSCLASS_DATA.
"""

import logging
import sys
from dataclasses import replace

import numpy as np

import rsclass
from benchmarks.sources import DATA, SAMPLE
from rsclass.methods.trials import run_trials
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.samples import Samples
from rsclass.training.auto import search
from rsclass.training.fitting import fit
from rsclass.training.folds import deal_folds
from rsclass.training.spec import ModelSpec
from rsclass.training.validation import ClusteredMean

SEED = 0
SINGLES = "maxlike mahalanobis mindist sam bayes logistic knn tree forest svm mlp boost"
# The folder, the image, the labels, and their field where it must be named.
SCENES = {
    "Olinda": (SAMPLE, "olinda.tif", "training.geojson", None),
    "Chiapas": (DATA / "chiapas-landsat7", "LE70220491999322*.gtif", "training_data.shp", "class"),
    "Pará": (DATA / "para-sentinel2", "sen2.tif", "training_polygons.geojson", None),
    "North Carolina": (DATA / "nc-landsat7", "lsat7_2000_*.tif", "landsat96_polygons.shp", None),
    "Gewata": (DATA / "gewata-landsat7", "GewataB*.tif", "trainingPoly.csv", None),
    "Slovenia": (DATA / "slovenia-sentinel2", "scene_4.tif", "lulc.tif", None),
    "Jasper Ridge": (DATA / "jasper-ridge", "jasper.img", "dominant_class.tif", None),
    "Indian Pines": (DATA / "indian-pines", "indian_pines.bsq", "indian_pines_gt.tif", None),
}


def split(name: str) -> tuple[ModelSpec, Samples, Samples]:
    """What to train on and what to test: Statlog's own parts, or a third of a scene's groups."""
    if name == "Statlog":
        read, test = (
            rsclass.train(DATA / "statlog-landsat" / table) for table in ("train.csv", "test.csv")
        )
        return ModelSpec(read.origin, "auto", seed=SEED), read.samples, test.samples
    folder, image, labels, field = SCENES[name]
    labelling = rsclass.LabelOptions(field=field)
    read = rsclass.train(sorted(folder.glob(image)), folder / labels, labelling=labelling)
    tested = deal_folds(read.samples.classes, read.samples.groups, 3, SEED) == 0
    spec = ModelSpec(read.origin, "auto", seed=SEED)
    return spec, read.samples.take(~tested), read.samples.take(tested)


def table_row(name: str) -> str:
    spec, learnt, test = split(name)

    def hits(model: Model) -> np.ndarray:
        decision = build_chain(model).decide(test.pixels)
        return (decision.classes == test.classes).astype(float)

    def alone(method: str, parameters: dict[str, str]) -> np.ndarray:
        return hits(fit(learnt, replace(spec, method=method, parameters=parameters)))

    def percent(scores: np.ndarray) -> str:
        return f"{100 * scores.mean():.{2 if name == 'Statlog' else 1}f}"

    found = search(learnt, spec)
    auto = hits(found.model)
    leader = found.leaderboard[0]
    picked = alone(leader["method"], leader["parameters"])
    methods = SINGLES.split()
    singles = dict(zip(methods, run_trials(lambda m: alone(m, {}), methods, name), strict=True))
    best = max(singles, key=lambda method: singles[method].mean())
    gap = ClusteredMean.of(auto - singles[best], test.groups)
    print(name, found.model.learner.findings, file=sys.stderr)
    cells = (
        name,
        f"{gap.groups:,}",
        percent(auto),
        percent(singles["forest"]),
        f"{percent(picked)} `{leader['method']}`",
        f"{percent(singles[best])} `{best}`",
        f"{100 * gap.mean:+.1f} ± {100 * gap.error:.1f}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    known = ["Statlog", *SCENES]
    if not DATA.is_dir():
        sys.exit(f"There is no folder {DATA}. Set RSCLASS_DATA to the real scenes.")
    if not set(sys.argv[1:]) <= set(known):
        sys.exit(f"Name any of: {', '.join(known)}.")
    logging.disable(logging.WARNING)
    print(
        "| Data | Test groups | `auto` | `forest` | Validation's pick | Best in hindsight | Gap |"
    )
    print("|---|--:|--:|--:|---|---|--:|")
    for name in sys.argv[1:] or known:
        print(table_row(name), flush=True)


if __name__ == "__main__":
    main()
