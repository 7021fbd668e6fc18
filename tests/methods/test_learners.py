"""One conformance suite over all learners, against the libraries that fit them."""

import pickle
import sys
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest
from reference import UNCLASSIFIED, Reference, chain
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import multivariate_t
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from support import (
    DATA,
    needs_data,
    read_raster,
    refusal,
    run,
    synthetic_scene,
    write_scene,
)
from svm_reference import pair_margins

import rsclass
from rsclass.errors import ModelError
from rsclass.methods.converting import learner_from
from rsclass.methods.learners import fit_learner, load_learner
from rsclass.methods.table import METHODS, method_names

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def forest(trees, **options):
    return ensemble.RandomForestClassifier(trees, random_state=0, **options)


class WalkedForest(ClassifierMixin, BaseEstimator):
    """Our own trees, whose growth test_forest checks, applied as their layout is documented."""

    def __init__(self, spec):
        self.spec = spec

    def fit(self, x, y):
        name, *pairs = self.spec.split()
        self.classes_, parameters = np.unique(y), dict(pair.split("=") for pair in pairs)
        self.arrays_ = fit_learner(METHODS[name], x, y, parameters, 0).arrays
        return self

    def predict_proba(self, x):
        trees, votes = SimpleNamespace(**self.arrays_), 0
        for root, (start, stop) in zip(trees.starts, pairwise(trees.value_starts), strict=False):
            node = np.full(len(x), root)
            while (inner := trees.left[node] >= 0).any():
                is_left = x[np.arange(len(x)), trees.band[node]] <= trees.threshold[node]
                node = np.select([~inner, is_left], [node, trees.left[node]], trees.right[node])
            outcomes = np.vstack([np.eye(len(self.classes_)), trees.values[start:stop]])
            votes += outcomes[trees.outcome[node]]
        return votes / (len(trees.starts) - 1)

    def predict(self, x):
        return self.predict_proba(x).argmax(axis=1)


class PairwiseVote(ClassifierMixin, BaseEstimator):
    """Our own support vectors, whose optimum test_svm_fitting checks, applied as libsvm does."""

    def __init__(self, kernel):
        self.kernel = kernel

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.learner_ = fit_learner(METHODS["svm"], x, y, {"kernel": self.kernel}, 0)
        return self

    def predict(self, x):
        first, second = np.triu_indices(len(self.classes_), 1)
        winners = np.where(pair_margins(self.learner_, x) > 0, first, second)
        return np.array([np.bincount(row).argmax() for row in winners])


class OurRegression(linear_model.LogisticRegression):
    """The library's prediction from our weights, whose optimum test_logistic_fitting checks."""

    def fit(self, x, y):
        self.classes_, self.n_features_in_ = np.unique(y), x.shape[1]
        arrays = fit_learner(METHODS["logistic"], x, y, {}, 0).arrays
        rows = slice(1 if len(self.classes_) == 2 else 0, None)
        self.coef_, self.intercept_ = arrays["weights0"][rows], arrays["biases0"][rows]
        return self


class GaussianTree(ClassifierMixin, BaseEstimator):
    """The network by Prim's algorithm, and each band's density given its parent by Bayes' rule."""

    def fit(self, x, y):
        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        self.means_, bands = [x[y == c].mean(axis=0) for c in self.classes_], x.shape[1]
        parts = [(n, np.atleast_2d(np.cov(x[y == c].T))) for c, n in enumerate(self.counts_)]
        pooled = sum(n * covariance for n, covariance in parts) / len(y)
        if len(y) - len(parts) < bands:
            pooled = 0.95 * pooled + 0.05 * np.diag(np.diag(pooled))
        self.covariances_ = [((n - 1) * matrix + 2 * pooled) / (n + 1) for n, matrix in parts]
        gain = -sum(
            n * np.log1p(-(matrix**2) / np.outer(*2 * [np.diag(matrix)]) + np.eye(bands))
            for n, matrix in zip(self.counts_, self.covariances_, strict=True)
        )
        self.edges_, inside = [], np.arange(bands) == 0
        while not inside.all():
            open_edges = np.where(np.outer(inside, ~inside), gain, -1)
            self.edges_.append(list(np.unravel_index(open_edges.argmax(), gain.shape)))
            inside[self.edges_[-1][1]] = True
        return self

    def predict_proba(self, x):
        def log_density(c, bands):
            offsets = x[:, bands] - self.means_[c][bands]
            covariance = self.covariances_[c][np.ix_(bands, bands)]
            squares = (offsets * np.linalg.solve(covariance, offsets.T).T).sum(axis=1)
            return -(squares + np.linalg.slogdet(covariance)[1]) / 2

        logs = [
            np.log(n)
            + log_density(c, [0])
            + sum(log_density(c, edge) - log_density(c, edge[:1]) for edge in self.edges_)
            for c, n in enumerate(self.counts_)
        ]
        return softmax(np.transpose(logs), axis=1)

    def predict(self, x):
        return self.predict_proba(x).argmax(axis=1)


class StudentDensities(ClassifierMixin, BaseEstimator):
    """SciPy's densities for our own fit."""

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.arrays_ = fit_learner(METHODS["student"], x, y, {}, 0).arrays
        return self

    def predict_proba(self, x):
        logs = [
            multivariate_t(mean, np.linalg.inv(whitening.T @ whitening), df=1).logpdf(x)
            for mean, whitening in zip(
                self.arrays_["means"], self.arrays_["whitening"], strict=True
            )
        ]
        return softmax(np.transpose(logs) + np.log(self.arrays_["priors"]), axis=1)

    def predict(self, x):
        return self.predict_proba(x).argmax(axis=1)


class ShuffledRBM(neural_network.BernoulliRBM):
    def fit(self, x, y=None):
        return super().fit(x[np.random.default_rng(0).permutation(len(x))])


def walked(*specs):
    return {spec: lambda x, y, spec=spec: WalkedForest(spec) for spec in specs}


def network(y, hidden, activation="relu", solver="adam", rate=0.003):
    options = {"batch_size": min(max(len(y) // 16, 16), 200), "max_iter": 8, "random_state": 0}
    return scaled(
        neural_network.MLPClassifier(
            hidden, activation, solver=solver, learning_rate_init=rate, **options
        )
    )


def booster(y):
    options = {"min_child_samples": 3, "min_data_in_bin": 3 if len(y) > 500 else 1}
    return lightgbm.LGBMClassifier(
        n_estimators=4, max_delta_step=10, n_jobs=1, verbose=-1, **options
    )


def nearest(**options):
    return scaled(neighbors.KNeighborsClassifier(**{"weights": "distance", **options}))


def pooled_inverse(x, y):
    z = StandardScaler().fit_transform(x)
    parts = [np.cov(z[y == c].T) * np.mean(y == c) for c in np.unique(y)]
    return np.linalg.inv(sum(parts))


# Each method as a user would type it, and the library's estimator with the same settings.
DEFAULTS = {
    "knn": lambda x, y: nearest(),
    "mlp hidden=20,7 epochs=8 patience=0": lambda x, y: network(y, (20, 7)),
    **walked("forest trees=9", "bagging trees=3", "extra-trees trees=9"),
    "tree": lambda x, y: tree.DecisionTreeClassifier(random_state=0),
    "adaboost rounds=5 depth=5": lambda x, y: ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=5), n_estimators=5, random_state=0
    ),
    "boost rounds=4 leaf=3": lambda x, y: booster(y),
    "svm": lambda x, y: PairwiseVote("rbf"),
    "logistic": lambda x, y: scaled(OurRegression()),
    "perceptron": lambda x, y: scaled(
        linear_model.SGDClassifier(
            "perceptron",
            penalty=None,
            learning_rate="constant",
            eta0=1,
            average=True,
            random_state=0,
        )
    ),
    "bayes": lambda x, y: scaled(naive_bayes.GaussianNB()),
    "bayesnet": lambda x, y: GaussianTree(),
    "student": lambda x, y: StudentDensities(),
    "rbm hidden=9 epochs=3": lambda x, y: make_pipeline(
        StandardScaler(),
        FunctionTransformer(lambda z: expit(3 * z[:, :, None] - (-4, 0, 4)).reshape(len(z), -1)),
        ShuffledRBM(9, learning_rate=0.02, n_iter=3, random_state=0),
        linear_model.LogisticRegression(C=100, max_iter=1000),
    ),
    "vote members=tree,knn,bayes weights=2,1.5,1": lambda x, y: ensemble.VotingClassifier(
        [(name, DEFAULTS[name](x, y)) for name in ("tree", "knn", "bayes")], weights=[2, 1.5, 1]
    ),
}
VARIANTS = {
    "knn k=1": lambda x, y: nearest(n_neighbors=1),
    "knn k=40 weights=uniform": lambda x, y: nearest(n_neighbors=40, weights="uniform"),
    "knn metric=manhattan": lambda x, y: nearest(metric="manhattan"),
    "knn metric=mahalanobis": lambda x, y: nearest(
        metric="mahalanobis", metric_params={"VI": pooled_inverse(x, y)}
    ),
    "mlp hidden=9 activation=tanh epochs=8": lambda x, y: network(y, (9,), "tanh"),
    "mlp hidden=9,9,9 activation=logistic solver=sgd epochs=8": lambda x, y: network(
        y, (9, 9, 9), "logistic", "sgd", 0.03
    ),
    **walked("forest trees=9 leaf=4", "forest trees=9 depth=2", "forest trees=9 splits=random"),
    "tree leaf=100000": lambda x, y: tree.DecisionTreeClassifier(min_samples_leaf=100000),
    "svm kernel=linear": lambda x, y: PairwiseVote("linear"),
    "svm kernel=poly": lambda x, y: PairwiseVote("poly"),
    "vote members=forest,logistic voting=soft forest.trees=9": lambda x, y: (
        ensemble.VotingClassifier(
            [("forest", WalkedForest("forest trees=9")), ("logistic", DEFAULTS["logistic"](x, y))],
            voting="soft",
        )
    ),
}
ESTIMATORS = DEFAULTS | VARIANTS
# Their probabilities are ours, not the library's.
OWN_SCORES = ("svm", "perceptron", "adaboost", "vote members=tree")


@cache
def examples(classes, bands):
    """Training rows, their classes, and other pixels of the same scene."""
    image, truth = synthetic_scene(classes, bands, (24, max(2 * classes, 60)), "float64", noise=20)
    values, labels = image.reshape(bands, -1).T, truth.ravel().astype(int) - 1
    training = np.arange(len(labels)) < len(labels) // (3 if classes < 100 else 6)
    return values[training], labels[training], values[~training][:1500]


@cache
def fitted(spec, classes, bands):
    x, y, _ = examples(classes, bands)
    name, *pairs = spec.split()
    learner = fit_learner(METHODS[name], x, y, dict(pair.split("=") for pair in pairs), 0)
    return load_learner(learner, bands, classes), ESTIMATORS[spec](x, y).fit(x, y)


def assert_conforms(predictor, estimator, pixels, *, same_scores):
    ours = predictor.predict(np.ascontiguousarray(pixels.T), probabilities=True)
    plain = predictor.predict(np.ascontiguousarray(pixels.T))
    np.testing.assert_array_equal(plain.winners, ours.winners)
    np.testing.assert_allclose(ours.probabilities.sum(axis=0), 1)
    assert ours.probabilities.min() >= 0
    pixels = pixels.astype(float)
    differing = ours.winners != estimator.predict(pixels)
    if same_scores:
        theirs = estimator.predict_proba(pixels)
        np.testing.assert_allclose(ours.probabilities.T, theirs, atol=2e-5)
        differing &= theirs[np.arange(len(theirs)), ours.winners] < theirs.max(axis=1) - 1e-12
    assert not differing.any()


def test_every_learner_is_covered():
    assert {spec.split()[0] for spec in DEFAULTS} == set(method_names("learner")) - {"auto"}


@pytest.mark.parametrize("spec", ESTIMATORS)
@pytest.mark.parametrize(("classes", "bands"), [(5, 6), (2, 3)])
def test_labels_equal_the_library(spec, classes, bands):
    pixels = examples(classes, bands)[2]
    assert_conforms(
        *fitted(spec, classes, bands), pixels, same_scores=not spec.startswith(OWN_SCORES)
    )


@pytest.mark.parametrize("spec", DEFAULTS)
@pytest.mark.parametrize(("classes", "bands"), [(300, 4), (3, 1), (4, 200)])
def test_extreme_shapes(spec, classes, bands):
    pixels = examples(classes, bands)[2][:300]
    assert_conforms(
        *fitted(spec, classes, bands), pixels, same_scores=not spec.startswith(OWN_SCORES)
    )


@pytest.mark.parametrize("spec", DEFAULTS)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
def test_each_data_type(spec, dtype):
    pixels = examples(5, 6)[2].astype(dtype)
    assert_conforms(*fitted(spec, 5, 6), pixels, same_scores=not spec.startswith(OWN_SCORES))


@pytest.mark.parametrize("spec", DEFAULTS)
def test_any_subset_in_any_order_and_after_pickling(spec):
    predictor, pixels = fitted(spec, 5, 6)[0], examples(5, 6)[2].T
    whole = predictor.predict(pixels.copy(), probabilities=True)
    for count in (0, 1, 33):
        some = np.random.default_rng(count).permutation(pixels.shape[1])[:count]
        part = pickle.loads(pickle.dumps(predictor)).predict(
            pixels.take(some, axis=1), probabilities=True
        )
        np.testing.assert_array_equal(part.winners, whole.winners[some])
        np.testing.assert_array_equal(part.probabilities, whole.probabilities[:, some])


@pytest.mark.parametrize("spec", ["svm", "mlp hidden=20,7 epochs=8 patience=0", "forest trees=9"])
def test_pixels_a_hair_from_a_boundary(spec):
    """float32 alone would get about half of these wrong."""
    predictor, estimator = fitted(spec, 5, 6)
    near, far = examples(5, 6)[2][:200], examples(5, 6)[2][200:400]
    own = estimator.predict(near)
    apart = own != estimator.predict(far)
    for _ in range(32):
        middle = (near + far) / 2
        same = (estimator.predict(middle) == own)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    pixels = np.vstack([near[apart], far[apart]])
    assert len(pixels) > 100
    np.testing.assert_array_equal(
        predictor.predict(pixels.T.copy()).winners, estimator.predict(pixels)
    )


@pytest.mark.parametrize("name", ["knn", "svm", "tree", "bayes", "bayesnet", "student", "logistic"])
def test_units_do_not_matter(name):
    x, y, pixels = examples(5, 6)
    units = 2.0 ** np.array([-40, -10, 0, 3, 20, 30])
    predictor = load_learner(fit_learner(METHODS[name], x * units, y, {}, 0), 6, 5)
    expected = fitted(name, 5, 6)[0].predict(pixels.T.copy()).winners
    np.testing.assert_array_equal(predictor.predict((pixels * units).T.copy()).winners, expected)


@pytest.mark.parametrize("name", ["svm", "perceptron"])
def test_calibrated_confidence_is_about_the_accuracy(name):
    image, truth = synthetic_scene(4, 4, (100, 60), "float64", noise=22)
    values, labels = image.reshape(4, -1), truth.ravel().astype(int) - 1
    learner = fit_learner(METHODS[name], values.T[:1500], labels[:1500], {}, 0)
    found = load_learner(learner, 4, 4).predict(values[:, 1500:].copy(), probabilities=True)
    accuracy = np.mean(found.winners == labels[1500:])
    assert accuracy < 0.95
    assert found.probabilities.max(axis=0).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize(("k", "weights"), [(1, "uniform"), (9, "uniform"), (9, "distance")])
@pytest.mark.parametrize("count", [0, 500])
def test_hamming_neighbours_include_every_tie(k, weights, count):
    random = np.random.default_rng(0)
    x, y = random.choice([0, 7, 200], (150, 5)).astype(float), random.integers(4, size=150)
    pixels = random.choice(np.uint8([0, 7, 9, 200, 255]), (count, 5), p=[0.3, 0.3, 0.05, 0.3, 0.05])
    parameters = {"k": str(k), "weights": weights, "metric": "hamming"}
    predictor = load_learner(fit_learner(METHODS["knn"], x, y, parameters, 0), 5, 4)
    found = predictor.predict(pixels.T.copy(), probabilities=True)
    distances = cdist(pixels, x, "hamming")
    votes = 1.0 * (distances <= np.sort(distances)[:, [k - 1]])
    if weights == "distance":
        votes /= distances + 1e-30
    shares = votes @ np.eye(4)[y] / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.probabilities.T, shares, atol=1e-12)
    np.testing.assert_array_equal(found.winners, found.probabilities.argmax(axis=0))


def test_equidistant_neighbours_favour_the_earlier_class():
    x, y = np.array([[0.0], [2.0], [4.0]]), np.array([1, 0, 2])
    predictor = load_learner(fit_learner(METHODS["knn"], x, y, {"k": "1"}, 0), 1, 3)
    assert predictor.predict(np.array([[1.0, 3.0]])).winners.tolist() == [0, 0]


@pytest.mark.parametrize(
    "name", ["knn", "svm", "logistic", "bayes", "bayesnet", "rbm", "boost", "mlp", "forest"]
)
def test_balancing_finds_more_of_a_rare_class(name):
    random = np.random.default_rng(0)
    y = np.repeat([0, 1], [570, 30])
    x, rare = random.normal(size=(600, 2)) + y[:, None], random.normal(size=(2, 500)) + 1
    shape = {
        "forest": {"leaf": "10", "trees": "20"},
        "boost": {"rounds": "20"},
        "mlp": {"epochs": "20"},
    }
    plain, balanced = (
        load_learner(
            fit_learner(METHODS[name], x, y, {"balance": word, **shape.get(name, {})}, 0), 2, 2
        )
        .predict(rare)
        .winners.mean()
        for word in ("no", "yes")
    )
    assert balanced > plain + 0.1


@pytest.mark.parametrize("spec", DEFAULTS)
def test_through_the_commands(tmp_path, spec):
    """Saved, loaded and tiled; with thresholds; and as the parametric rule of the chain."""
    image, labels = write_scene(tmp_path, dtype="float64", noise=20, labelled_rows=8)
    pixels, truth = read_raster(image).reshape(5, -1).T, read_raster(labels).ravel()
    name, *pairs = spec.split()
    options = [item for pair in pairs for item in ("-p", pair)]
    run("train", image, "-l", labels, "-m", name, *options, "-o", tmp_path / "model.rsc")
    x, y = pixels[truth > 0], truth[truth > 0].astype(int) - 1
    expected = ESTIMATORS[spec](x, y).fit(x, y).predict(pixels)

    def classify(*options):
        model, output = tmp_path / "model.rsc", tmp_path / "map.tif"
        run("classify", image, "--model", model, "-o", output, "--overwrite", *options)
        return read_raster(output).ravel().astype(int) - 1

    with rsclass.using(tile_size=19):
        np.testing.assert_array_equal(classify("-j", 3), expected)
    extras = ["--probabilities", tmp_path / "p.tif", "--confidence", tmp_path / "c.tif"]
    classes = classify("--min-confidence", 0.7123, "--reject", 0.05, *extras)
    probabilities = read_raster(tmp_path / "p.tif").reshape(4, -1).T
    confidence = probabilities[np.arange(len(pixels)), expected]
    np.testing.assert_array_equal(read_raster(tmp_path / "c.tif").ravel(), confidence)
    reference = Reference(x, y)
    failed = (confidence < 0.7123) | reference.outliers(pixels, expected, 0.05)
    np.testing.assert_array_equal(classes, np.where(failed, UNCLASSIFIED, expected))

    hits = reference.in_boxes(pixels)
    scores = probabilities + (expected[:, None] == np.arange(4))
    blank = hits.any(axis=1) & ~(scores * hits).any(axis=1)
    scores[blank] = reference.scores("maxlike", pixels[blank])
    decided = chain(hits, scores, "parametric", "parametric")[0]
    np.testing.assert_array_equal(classify("-m", "parallelepiped"), decided)


def test_signature_rules_vote_too(tmp_path):
    x, y, pixels = examples(5, 6)
    parameters = {"members": "maxlike,mindist,sam", "weights": "1.5,1,1"}
    found = load_learner(fit_learner(METHODS["vote"], x, y, parameters, 0), 6, 5).predict(
        pixels.T.copy()
    )
    first, second, third = (
        Reference(x, y).scores(rule, pixels).argmax(axis=1)
        for rule in ("maxlike", "mindist", "sam")
    )
    np.testing.assert_array_equal(found.winners, np.where(second == third, second, first))


def test_a_missing_libomp_gets_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text(
        "raise OSError('Library not loaded: @rpath/libomp.dylib')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm")
    image, labels = write_scene(tmp_path)
    message = refusal("train", image, "-l", labels, "-m", "boost", "-o", tmp_path / "m.rsc")
    assert "brew install libomp" in message and "write" not in message


def test_tree_rules(tmp_path):
    image, labels = write_scene(tmp_path, classes=2, bands=2, noise=3, seed=1)
    command = ["train", image, "-l", labels, "-o", tmp_path / "model.rsc", "--overwrite", "-m"]
    pixels, truth = read_raster(image).reshape(2, -1).T, read_raster(labels).ravel()
    x, y = pixels[truth > 0], truth[truth > 0]
    run(*command, "tree", "-p", "depth=1")
    stump = tree.DecisionTreeClassifier(max_depth=1, random_state=0).fit(x, y).tree_
    rule = f"band {stump.feature[0] + 1} <= {stump.threshold[0]:g}: {stump.value[1].argmax() + 1}"
    assert rule in run("info", tmp_path / "model.rsc").stdout


def test_the_cap_is_seeded_and_the_same_seed_gives_the_same_file(tmp_path):
    image, labels = write_scene(tmp_path)
    for name, seed, threads in (("a", 1, 1), ("b", 1, 2), ("c", 2, 1)):
        options = ["-m", "knn", "-p", "cap=20", "--seed", seed, "-j", threads]
        run("train", image, "-l", labels, *options, "-o", tmp_path / f"{name}.rsc")
    assert (tmp_path / "a.rsc").read_bytes() == (tmp_path / "b.rsc").read_bytes()
    first, other = (rsclass.read_model(tmp_path / f"{name}.rsc") for name in "ac")
    assert len(first.learner.arrays["samples"]) == 80
    assert first.signatures[0].count > 200
    assert not np.array_equal(first.learner.arrays["samples"], other.learner.arrays["samples"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("forest -p tres=5", "Did you mean 'trees'"),
        ("forest -p trees=0", "trees must be a whole number from 1"),
        ("svm -p c=nan", "c must be a number"),
        ("mlp -p hidden=64,x", "hidden must be up to 10 values"),
        ("knn -p metric=cosine", "one of euclidean, mahalanobis, manhattan"),
        ("vote -p members=forest,smv", "Did you mean 'svm'"),
        ("vote -p weights=1,2", "each of the 3 members"),
        ("vote -p svm.c=-1", "svm.c must be a number"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_file_is_opened(tmp_path, options, cause):
    assert cause in refusal(
        "train", "no.tif", "-l", "no.shp", "-o", tmp_path / "m.rsc", "-m", *options.split()
    )


@pytest.mark.parametrize(
    "estimator",
    [
        scaled(forest(5)),
        ensemble.BaggingClassifier(n_estimators=5, max_features=3, max_samples=12, random_state=0),
        lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
        make_pipeline(StandardScaler(with_mean=False), StandardScaler(), svm.SVC(gamma="auto")),
        LinearDiscriminantAnalysis(),
        linear_model.Perceptron(),
        naive_bayes.GaussianNB(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_converted_estimators(estimator):
    x, y, pixels = examples(5, 6)
    predictor = load_learner(learner_from(estimator.fit(x, y)), 6, 5)
    assert_conforms(predictor, estimator, pixels, same_scores=hasattr(estimator, "predict_proba"))


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (svm.SVC(), "gamma='scale'"),
        (make_pipeline(MinMaxScaler(), forest(2)), "MinMaxScaler"),
        (ensemble.BaggingClassifier(naive_bayes.GaussianNB(), 2), "not made of trees"),
        (ensemble.HistGradientBoostingClassifier(max_iter=1), "cannot be converted"),
    ],
)
def test_estimators_that_would_convert_wrongly_are_refused(estimator, cause):
    with pytest.raises(ModelError, match=cause):
        learner_from(estimator.fit(*examples(2, 3)[:2]))


@needs_data
@pytest.mark.parametrize(("name", "most"), [("forest", 0.096), ("knn", 0.10)])
def test_statlog_error_with_defaults(tmp_path, name, most):
    folder = DATA / "statlog-landsat"
    model, output = tmp_path / "model.rsc", tmp_path / "map.tif"
    run("train", folder / "pixels.tif", "-l", folder / "labels_train.tif", "-m", name, "-o", model)
    run("classify", folder / "pixels.tif", "--model", model, "-o", output)
    truth = read_raster(folder / "labels_test.tif")
    assert (read_raster(output) != truth)[truth > 0].mean() <= most
