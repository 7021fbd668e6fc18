"""Neither the cap nor the method may change what the classes' shares mean."""

import json
from zipfile import ZipFile

import numpy as np
import pytest
from support import ROOT, read_raster, run, write_raster


@pytest.fixture
def share_of_rare(tmp_path):
    """The share of the map that goes to a class with a tenth of the pixels, 1.5 deviations off."""
    random = np.random.default_rng(0)
    truth = np.where(random.random((100, 100)) < 0.1, 2, 1).astype("uint8")
    image = write_raster(tmp_path / "i.tif", random.normal(1.5 * truth).astype("float32"))
    labels, model = write_raster(tmp_path / "l.tif", truth), tmp_path / "m.rsc"

    def share(training, classifying=""):
        run("train", image, "-l", labels, "-o", model, "--overwrite", *training.split())
        options = ["-o", tmp_path / "map.tif", "--overwrite", *classifying.split()]
        run("classify", image, "--model", model, *options)
        return np.mean(read_raster(tmp_path / "map.tif") == 2)

    return share


# Bayes' rule maps these shares, under the true priors and under equal ones.
TRUE_PRIORS, EQUAL_PRIORS = 0.036, 0.281


@pytest.mark.parametrize(
    "method", ["logistic", "knn -p k=50 -p weights=uniform", "forest -p leaf=25"]
)
def test_the_cap_keeps_the_shares_and_balancing_levels_them(share_of_rare, method):
    assert share_of_rare(f"-m {method} -p cap=1000") == pytest.approx(TRUE_PRIORS, abs=0.025)
    balanced = share_of_rare(f"-m {method} -p cap=1000 -p balance=yes")
    assert balanced == pytest.approx(EQUAL_PRIORS, abs=0.05)


@pytest.mark.parametrize(
    "method",
    [
        "logistic",
        "logistic -p balance=yes",
        "forest -p leaf=50",
        "mahalanobis -p covariance=pooled",
    ],
)
def test_priors_move_any_method_to_bayes_rule(share_of_rare, method):
    stored = f"-m {method} --priors sample"
    assert share_of_rare(stored) == pytest.approx(TRUE_PRIORS, abs=0.015)
    assert share_of_rare(stored, "--priors equal") == pytest.approx(EQUAL_PRIORS, abs=0.04)


@pytest.mark.parametrize("name", ["forest", "signatures"])
def test_priors_that_format_1_stored_stay_maxlikes_alone(tmp_path, name):
    frozen, path = ROOT / "tests/model/frozen", tmp_path / "old.rsc"
    with ZipFile(frozen / f"{name}.rsc") as old, ZipFile(path, "w") as new:
        for entry in old.namelist():
            content = old.read(entry)
            if entry.endswith(".json"):
                manifest = json.loads(content)
                ids = [item["id"] for item in manifest["legend"]["classes"]]
                manifest["rules"]["priors"] = {str(i): 1e40 if i == ids[0] else 1 for i in ids}
                content = json.dumps(manifest)
            new.writestr(entry, content)

    def mapped(model, method):
        options = ["-m", method, "-o", tmp_path / "map.tif", "--overwrite"]
        run("classify", frozen / "image.tif", "--model", model, *options)
        return read_raster(tmp_path / "map.tif").tolist()

    other = "forest" if name == "forest" else "mahalanobis"
    assert mapped(path, other) == mapped(frozen / f"{name}.rsc", other)
    assert mapped(path, "maxlike") != mapped(frozen / f"{name}.rsc", "maxlike")
