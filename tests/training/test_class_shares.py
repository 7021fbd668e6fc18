"""Neither the cap nor the method may change what the classes' shares mean."""

import numpy as np
import pytest
from support import read_raster, run, write_raster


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
