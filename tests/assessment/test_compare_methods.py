import numpy as np
import pytest
from fields import field_scene
from scipy import stats
from support import run_json

from rsclass import compare, train
from rsclass.api.compare_methods import compare_methods
from rsclass.errors import OptionError
from rsclass.training.selection import validate
from rsclass.training.spec import ModelSpec


def test_methods_score_as_in_train_and_polygons_are_the_pairs(tmp_path):
    image, labels = field_scene(tmp_path, gap=10, own=3)
    methods, parameters = ["mindist", "mahalanobis", "sam"], {"mahalanobis.covariance": "pooled"}
    result = compare_methods(image, labels, methods=methods, parameters=parameters)
    options = ["-m", "mahalanobis", "-p", "covariance=pooled", "--cv", 5]
    alone = run_json("train", image, "-l", labels, "-o", tmp_path / "m.rsc", *options)
    assert result.methods[1]["matrix"] == alone["validation"]["matrix"]

    trained = train(image, labels)
    specs = [ModelSpec(trained.origin, method) for method in ("mindist", "sam")]
    first, second = validate(trained.samples, specs, 5)
    gaps = np.bincount(first.groups, first.hits - second.hits)
    pair = result.outcomes["mindist", "sam"].to_json()
    assert pair["p"] == pytest.approx(stats.wilcoxon(gaps[gaps != 0]).pvalue)
    assert pair["p_adjusted"] >= pair["p"]


def test_single_samples_take_the_sign_test(tmp_path):
    # The classes differ in brightness alone, which the spectral angle cannot see.
    values = np.random.default_rng(0).normal(np.repeat([50, 100], 40), 2, (2, 80)).T
    rows = [f"{'ab'[at // 40]},{red},{nir}" for at, (red, nir) in enumerate(values)]
    (table := tmp_path / "t.csv").write_text("\n".join(["class,red,nir", *rows]))
    [pair] = compare(table, methods=["sam", "mindist"]).to_json()["pairs"]
    assert pair["verdict"].startswith("mindist is more accurate than sam")
    assert pair["test"] == "sign (McNemar)"


@pytest.mark.parametrize(
    ("methods", "parameters", "complaint"),
    [
        (["sam"], {}, "two methods or more"),
        (["sam", "sam"], {}, "each once"),
        (["sam", "forrest"], {}, "Did you mean 'forest'"),
        (["forest", "sam"], {"trees": 5}, "forest.trees=5"),
        (["forest", "sam"], {"svm.c": 5}, "not being compared"),
        (["forest", "sam"], {"forest.cap": 5}, "same pixels"),
    ],
)
def test_bad_requests_are_refused_before_reading(methods, parameters, complaint):
    with pytest.raises(OptionError, match=complaint):
        compare_methods("absent.tif", "absent.gpkg", methods=methods, parameters=parameters)
