import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import read_raster, refusal, run, run_json, synthetic_scene, write_raster

import rsclass

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IMAGE, TRUTH = synthetic_scene(noise=22)
PIXELS = IMAGE.reshape(len(IMAGE), -1).T.astype(float)
X, Y = PIXELS[:700], np.array([0, 40, 0, 7, 300])[TRUTH.ravel()[:700]]
ESTIMATORS = [
    RandomForestClassifier(15, random_state=0),
    LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1),
    GaussianNB(),
    SVC(gamma=0.001),
    make_pipeline(StandardScaler(), LogisticRegression()),
    make_pipeline(StandardScaler(), MLPClassifier((12,), max_iter=30, random_state=0)),
]


@pytest.fixture(scope="module")
def bayes():
    return GaussianNB().fit(X, Y)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: str(estimator)[:60])
def test_a_converted_estimator_predicts_as_it_did(estimator):
    estimator = clone(estimator).fit(X, Y)
    layers = ["probabilities"] if hasattr(estimator, "predict_proba") else []
    result = rsclass.classify_pixels(PIXELS, rsclass.from_sklearn(estimator), layers=layers)
    assert np.array_equal(result.classes, estimator.predict(PIXELS))
    if layers:
        assert np.allclose(result.probabilities, estimator.predict_proba(PIXELS), atol=1e-4)


@pytest.mark.parametrize("estimator", [SVC(), make_pipeline(StandardScaler(), SVC())])
def test_the_default_gamma_comes_from_the_training_pixels(estimator):
    estimator = clone(estimator).fit(X, Y)
    model = rsclass.from_sklearn(estimator, X, Y)
    assert np.array_equal(rsclass.classify_pixels(PIXELS, model).classes, estimator.predict(PIXELS))
    with pytest.raises(rsclass.ModelError, match="gamma"):
        rsclass.from_sklearn(estimator)
    with pytest.raises(rsclass.LabelError, match="not the pixels"):
        rsclass.from_sklearn(estimator, X[::-1], Y[::-1])


def test_text_labels_get_ids_in_sorted_order():
    names = np.array(["", "water", "crop", "urban", "forest"])[TRUTH.ravel()[:700]]
    estimator = GaussianNB().fit(X, names)
    result = rsclass.classify_pixels(PIXELS, rsclass.from_sklearn(estimator, X, names))
    assert result.legend.names == ["crop", "forest", "urban", "water"]
    assert not result.legend.ids_given  # so a reference's own numbers are not paired with them
    found = np.array(result.legend.names)[result.classes - 1]
    assert np.array_equal(found, estimator.predict(PIXELS))


def test_a_saved_model_serves_the_command(bayes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rsclass.save_model(rsclass.from_sklearn(bayes, class_names={7: "water"}), "model.rsc")
    classify = "classify", write_raster("image.tif", IMAGE), "--model", "model.rsc", "-o", "map.tif"
    for words in (
        *("-m maxlike", "-m mindist", "-m sam", "-m parallelepiped", "-m feature-space"),
        *("--reject 0.01", "--max-distance 3", "--distance d.tif", "--context"),
    ):
        assert "needs signatures" in refusal(*classify, *words.split())
    assert "water" in run(*classify).stdout
    assert np.array_equal(read_raster("map.tif").ravel(), bayes.predict(PIXELS))
    with pytest.raises(rsclass.OutputError, match="already exists"):
        rsclass.save_model(rsclass.from_sklearn(bayes), "model.rsc")


def test_a_model_without_signatures_shows_no_means_and_is_assessed(bayes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rsclass.save_model(rsclass.from_sklearn(bayes, band_names=list("abcde")), "model.rsc")
    write_raster("image.tif", IMAGE)
    for words in (
        "signatures export model.rsc -o out.json",
        "signatures export model.rsc -o out.csv",
        "signatures plot model.rsc --out-dir plots",
        "signatures separability model.rsc",
        "cluster image.tif -p init=model.rsc -o out.tif",
        "unmix image.tif --endmembers model.rsc -o out.tif",
    ):
        assert "needs signatures" in refusal(*words.split())
    assert [item["mean"] for item in run_json("info", "model.rsc")["signatures"]] == [None] * 4
    assert "mean" not in run("info", "model.rsc").stdout
    np.savetxt("t.csv", np.c_[Y, X], "%d", ",", header="class,a,b,c,d,e", comments="")
    found = run_json("accuracy", "model.rsc", "-l", "t.csv")
    assert found["overall_accuracy"] == pytest.approx(bayes.score(X, Y))


def test_training_pixels_bring_signatures_and_the_check_of_units(bayes):
    model = rsclass.from_sklearn(bayes, X, Y)
    means = np.array([X[label == Y].mean(axis=0) for label in bayes.classes_])
    nearest = np.linalg.norm(PIXELS[:, None] - means, axis=2).argmin(axis=1)
    result = rsclass.classify_pixels(PIXELS, model, method="mindist")
    assert np.array_equal(result.classes, bayes.classes_[nearest])
    with pytest.raises(rsclass.ImageError, match="other units"):
        rsclass.classify_array(IMAGE * 100, model)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda e: rsclass.from_sklearn(GaussianNB()), "not fitted"),
        (lambda e: rsclass.from_sklearn(GaussianProcessClassifier()), "These can"),
        (lambda e: rsclass.from_sklearn(make_pipeline(PCA(), GaussianNB()).fit(X, Y)), "PCA"),
        (lambda e: rsclass.from_sklearn(e, X), "or neither"),
        (lambda e: rsclass.from_sklearn(e, X.T, Y), r"\(samples, 5\)"),
        (lambda e: rsclass.from_sklearn(e, X, Y + 1), "that it was fitted to"),
        (lambda e: rsclass.from_sklearn(e, X * np.nan, Y), "NaN"),
        (lambda e: rsclass.from_sklearn(e, band_names=["red"]), "1 band names"),
        (lambda e: rsclass.from_sklearn(e, class_names={1: "a"}), "the ids are 0, 7, 40, 300"),
    ],
)
def test_mistakes_are_explained(bayes, call, cause):
    with pytest.raises(rsclass.RsclassError, match=cause):
        call(bayes)
