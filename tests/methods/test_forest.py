"""Our tree-growing kernel, against scikit-learn's trees."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from support import synthetic_scene

from rsclass import limits, using
from rsclass.errors import LimitError
from rsclass.methods import forest, tree_fitting
from rsclass.methods.learners import fit_learner, load_learner
from rsclass.methods.table import METHODS

IMAGE, TRUTH = synthetic_scene(4, 5, (100, 80), "float32", noise=25)
VALUES, CLASSES = IMAGE.reshape(len(IMAGE), -1).T.astype(float), TRUTH.ravel().astype(int) - 1
X, Y, TEST_X, TEST_Y = VALUES[::3], CLASSES[::3], VALUES[1::3], CLASSES[1::3]


def fit(method="forest", x=X, y=Y, **parameters):
    return fit_learner(METHODS[method], x, y, {k: str(v) for k, v in parameters.items()}, 0)


def predict(learner, x):
    predictor = load_learner(learner, x.shape[1], Y.max() + 1)
    return predictor.predict(x.T.copy(), probabilities=True)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("step", [2**-10, 8])
def test_a_tree_is_the_librarys_on_the_same_draw(criterion, step):
    x = np.round(X / step) * step
    draws = np.bincount(np.random.default_rng([0, 0]).choice(len(Y), len(Y)), minlength=len(Y))
    # Large leaves keep out ties between bands, which each settles at random.
    library = DecisionTreeClassifier(criterion=criterion, max_depth=4, min_samples_leaf=60)
    library.fit(x, Y, sample_weight=draws)
    ours = fit("bagging", x, trees=1, depth=4, leaf=60, criterion=criterion)
    np.testing.assert_allclose(predict(ours, TEST_X).probabilities.T, library.predict_proba(TEST_X))
    assert ours.findings["importances"] == pytest.approx(library.feature_importances_)
    assert ours.findings["out_of_bag_error"] == pytest.approx(
        1 - library.score(x[draws == 0], Y[draws == 0])
    )


@pytest.mark.parametrize(
    ("splits", "kind"), [("best", RandomForestClassifier), ("random", ExtraTreesClassifier)]
)
def test_a_forest_is_as_large_and_as_accurate_as_the_librarys(splits, kind):
    ours, library = fit(trees=60, splits=splits), kind(60, random_state=0).fit(X, Y)
    nodes = sum(tree.tree_.node_count for tree in library.estimators_)
    assert len(ours.arrays["left"]) == pytest.approx(nodes, rel=0.04)
    accuracy = np.mean(predict(ours, TEST_X).winners == TEST_Y)
    assert accuracy == pytest.approx(library.score(TEST_X, TEST_Y), abs=0.01)
    assert ours.findings["importances"] == pytest.approx(library.feature_importances_, abs=0.03)


@pytest.mark.parametrize("splits", ["best", "random"])
def test_neighbouring_numbers_are_told_apart_and_equal_ones_share_a_leaf(splits):
    x = np.repeat([1, np.nextafter(1, 2), 7, 7], 30)[:, None]
    found = predict(fit(x=x, y=np.arange(4).repeat(30), splits=splits), x[::30]).probabilities
    expected = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]]
    np.testing.assert_allclose(found[:4].T, expected, atol=0.05)


def test_the_trees_are_the_same_on_any_number_of_threads():
    with using(threads=1):
        alone = fit(trees=7).arrays
    with using(threads=3):
        np.testing.assert_equal(fit(trees=7).arrays, alone)


@pytest.mark.parametrize("shape", [{}, {"leaf": 3}, {"splits": "random"}])
def test_trees_of_overlapping_classes_are_bounded(monkeypatch, shape):
    monkeypatch.setattr(forest, "TREE_BYTES", 10_000)
    noise = np.random.default_rng(0).permutation(Y)
    size = sum(array.nbytes for array in fit(y=noise, trees=20, **shape).arrays.values())
    assert 20 * 5_000 < size < 20 * 11_000


@pytest.mark.parametrize("shape", [{}, {"method": "adaboost", "rounds": 1, "depth": 99}])
def test_the_librarys_trees_are_bounded_too(monkeypatch, shape):
    monkeypatch.setattr(tree_fitting, "TREE_BYTES", 10_000)
    learner = fit(y=np.random.default_rng(0).permutation(Y), **{"method": "tree"} | shape)
    assert len(learner.arrays["left"]) == pytest.approx(10_000 / 24, abs=2)


@pytest.mark.parametrize("leaf", [1, 40])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_histogram_never_hides_the_best_split(criterion, leaf):
    """Stumps on one band, with rare classes, repeated values and several near-best places."""
    for seed in range(30):
        random = np.random.default_rng(seed)
        count = int(random.integers(200, 3000))
        x = random.integers(random.choice([50, 100_000]), size=(count, 1)) * 1.0
        waves = (np.sin(x[:, 0] / x.max() * random.uniform(1, 30)) > random.uniform(0, 0.9)) * 1
        y = np.where(random.random(count) < random.choice([0.01, 0.7]), np.arange(count) % 3, waves)
        draws = np.bincount(np.random.default_rng([0, 0]).choice(count, count), minlength=count)
        shape = {"criterion": criterion, "max_depth": 1, "min_samples_leaf": leaf}
        library = DecisionTreeClassifier(**shape).fit(x, y, sample_weight=draws)
        ours = fit("bagging", x, y, trees=1, depth=1, leaf=leaf, criterion=criterion)
        assert ours.arrays["threshold"][0] == library.tree_.threshold[0]


@pytest.mark.parametrize(
    ("method", "shape"),
    [("forest", {"trees": 10_000}), ("boost", {"rounds": 10_000}), ("mlp", {"hidden": "999,999"})],
)
def test_a_model_too_large_to_save_is_refused_before_the_work(monkeypatch, method, shape):
    monkeypatch.setattr(limits, "MODEL_BYTES", 1_000_000)
    with pytest.raises(LimitError, match="bytes in the model"):
        fit(method, **shape)


def test_a_lone_pixel_that_a_balanced_draw_takes_very_often_keeps_its_class():
    y = (np.arange(140_000) > 0).astype(int)
    learner = fit(x=y[:, None] * 1.0, y=y, trees=1, balance="yes")
    found = load_learner(learner, 1, 2).predict(np.array([[0.0, 1]]), probabilities=True)
    np.testing.assert_array_equal(found.probabilities, np.eye(2))
