"""The one table of methods. Options, help, the QGIS forms and the conformance tests all read it.

It imports no method, so that `--help` stays quick.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from importlib import import_module
from typing import Any, Literal

from rsclass import limits
from rsclass.errors import OptionError, suggest
from rsclass.methods.parameters import Parameter, choice, number, series, text, whole

Kind = Literal["rule", "regions", "learner", "clusterer"]
Measure = Literal["euclidean", "angle", "mahalanobis", "pooled"]


@dataclass(frozen=True)
class Method:
    name: str
    kind: Kind
    where: str  # "module.function" in this package, which builds or fits it
    summary: str
    parameters: tuple[Parameter, ...] = ()
    _: KW_ONLY
    preset: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for its function
    measure: Measure = "mahalanobis"  # of --distance
    has_probabilities: bool = True
    takes_regions: bool = False  # from a file
    combines: bool = False  # other methods, and so cannot be a member of a vote

    @property
    def function(self) -> Any:
        module, name = self.where.rsplit(".", 1)
        return getattr(import_module(f"rsclass.methods.{module}"), name)

    def arguments(self, given: Mapping[str, str]) -> dict[str, Any]:
        """Keyword arguments for `function`: this method's own parameters, typed, with defaults."""
        return {**parse_parameters(self.parameters, given), **self.preset}


def parse_parameters(parameters: tuple[Parameter, ...], given: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for parameter in parameters:
        value = given.get(parameter.name, parameter.default)
        try:
            values[parameter.name.replace("-", "_")] = parameter.convert(value)
        except ValueError:
            message = f"The parameter {parameter.name} must be {parameter.expects}, not '{value}'."
            raise OptionError(message) from None
    return values


def checked_parameters(
    given: Mapping[str, object] | None, parameters: tuple[Parameter, ...], method: str
) -> dict[str, str]:
    """`given` as a user would type it, once every name and value is known to be good."""
    typed = {
        name.strip().lower().replace("_", "-"): (
            ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()
        )
        for name, value in (given or {}).items()
    }
    known = list(dict.fromkeys(parameter.name for parameter in parameters))
    if unknown := [name for name in typed if name not in known]:
        name = unknown[0]
        raise OptionError(f"{method} has no parameter '{name}'. {suggest(name, known)}")
    parse_parameters(parameters, typed)
    return typed


def find_method(name: str, *kinds: Kind) -> Method:
    if name not in (names := method_names(*kinds)):
        raise OptionError(f"'{name}' is not a method here. {suggest(name, names)}")
    return METHODS[name]


def method_names(*kinds: Kind) -> list[str]:
    return [name for name, method in METHODS.items() if method.kind in kinds]


# Every `train` takes these, since every model holds signatures.
SIGNATURE_PARAMETERS = (
    whole("subclasses", 1, "spectral subclasses per class, at most", high=50),
    text(
        "plane", "auto", "the two bands of feature-space regions", r"auto|[^,]+,[^,]+", "two bands"
    ),
)
# Every learner takes these.
SAMPLING_PARAMETERS = (
    whole("cap", 5000, "pixels per class, at most, drawn at random"),
    choice("balance", "no|yes", "give every class the same weight, whatever its pixel count"),
)

_CLUSTERING = (
    whole("passes", 50, "passes over the pixels, at most", high=100_000),
    number("convergence", 0.99, "stop when this share of pixels keeps its cluster", 0, 1),
    text("sample", "100000", "pixels to fit on, or all", r"all|[1-9][0-9]{0,7}", "a count or all"),
)
_INIT = text("init", "spread", "first centres: spread, kmeans++ or a model file", r".+", "given")
_CRITERION = choice("criterion", "gini|entropy", "Gini impurity, or information gain")
_DEPTH = whole("depth", "full", "levels of a tree, at most", high=10_000)
_LEAF = whole("leaf", 1, "pixels in a leaf, at least")
_TREES = whole("trees", 100, "number of trees", high=10_000)
_SPLIT_BANDS = whole("split-bands", "sqrt", "bands tried at each split", high=limits.BANDS)
_ROUNDS = whole("rounds", 100, "rounds of boosting", high=10_000)
_C = number("c", 10, "cost of a training error; less is smoother")
_EPOCHS = whole("epochs", 500, "passes over the pixels, at most", high=1_000_000)
_MEMBER = text("members", "", "the methods that vote", r"[a-z-]+", "a method's name")

_ROWS = (
    Method(
        "auto",
        "learner",
        "",  # it chooses more than a learner: see rsclass.training.auto
        "the best map: an ensemble of learners, with features and context",
        (
            number(
                "budget",
                60,
                "effort of the search: at most about so many seconds of one core",
                1,
                1e6,
            ),
        ),
        combines=True,
    ),
    Method("maxlike", "rule", "parametric.maxlike", "Gaussian maximum likelihood"),
    Method(
        "mahalanobis",
        "rule",
        "parametric.mahalanobis",
        "least Mahalanobis distance",
        (choice("covariance", "class|pooled", "each class's own, or one for all"),),
    ),
    Method(
        "mindist",
        "rule",
        "parametric.mindist",
        "least Euclidean distance to the mean",
        measure="euclidean",
        has_probabilities=False,
    ),
    Method(
        "sam",
        "rule",
        "parametric.sam",
        "least spectral angle",
        measure="angle",
        has_probabilities=False,
    ),
    Method(
        "parallelepiped",
        "regions",
        "regions.parallelepiped",
        "a box around each class; see --overlap and --unclassified",
        (
            text(
                "box",
                "minmax",
                "minmax, or deviations about the mean such as 2sd",
                r"minmax|(?=.*[1-9])[0-9]{1,3}(\.[0-9]+)?sd",
                "minmax or such as 2sd",
            ),
        ),
    ),
    Method(
        "feature-space",
        "regions",
        "regions.feature_space",
        "polygons in the plane of two bands; see --overlap and --unclassified",
        takes_regions=True,
    ),
    Method(
        "knn",
        "learner",
        "neighbours.fit_knn",
        "k nearest neighbours",
        (
            whole("k", 5, "neighbours that vote", high=1000),
            choice("weights", "distance|uniform", "votes by inverse distance, or equal"),
            choice(
                "metric",
                "euclidean|mahalanobis|manhattan|hamming",
                "distance on scaled bands; hamming for categories",
            ),
        ),
    ),
    Method(
        "mlp",
        "learner",
        "mlp_fitting.fit_mlp",
        "multilayer perceptron",
        (
            series(whole("hidden", 64, "units in each hidden layer", high=4096), "64,32", 10),
            choice("activation", "relu|tanh|logistic", "the hidden units' function"),
            choice("solver", "adam|sgd", "Adam, or SGD with momentum"),
            number("rate", "auto", "learning rate: 0.003 for Adam, 0.03 for SGD", high=10),
            number("momentum", 0.9, "momentum of SGD", 0, 1),
            number("decay", 0.0001, "penalty on large weights", 0),
            _EPOCHS,
            whole("patience", 30, "stop after this many epochs with no gain; 0 never", 0),
        ),
    ),
    Method(
        "forest",
        "learner",
        "forest.fit_forest",
        "random forest",
        (
            _TREES,
            _DEPTH,
            _LEAF,
            _CRITERION,
            _SPLIT_BANDS,
            choice("splits", "best|random", "random splits make extremely randomised trees"),
        ),
    ),
    Method(
        "extra-trees",
        "learner",
        "forest.fit_forest",
        "extremely randomised trees",
        (_TREES, _DEPTH, _LEAF, _CRITERION, _SPLIT_BANDS),
        preset={"splits": "random"},
    ),
    Method(
        "tree", "learner", "tree_fitting.fit_tree", "one decision tree", (_DEPTH, _LEAF, _CRITERION)
    ),
    Method(
        "bagging",
        "learner",
        "forest.fit_bagging",
        "bagged trees",
        (_TREES, _DEPTH, _LEAF, _CRITERION),
    ),
    Method(
        "adaboost",
        "learner",
        "tree_fitting.fit_adaboost",
        "AdaBoost (SAMME) on trees",
        (
            _ROUNDS,
            whole(
                "depth",
                "auto",
                "levels of a tree, at most: 8, or fewer for few pixels",
                high=10_000,
            ),
            number("rate", 1, "learning rate", high=10),
        ),
    ),
    Method(
        "boost",
        "learner",
        "tree_fitting.fit_boost",
        "gradient boosting (LightGBM)",
        (
            _ROUNDS,
            whole("leaves", 31, "leaves of a tree, at most", 2, 4096),
            whole("leaf", "auto", "pixels in a leaf, at least: 20, or fewer for few pixels"),
            number("rate", 0.1, "learning rate", high=10),
        ),
    ),
    Method(
        "svm",
        "learner",
        "svm_fitting.fit_svm",
        "support vector machine",
        (
            choice("kernel", "rbf|linear|poly", "the kernel"),
            _C,
            number("gamma", "auto", "kernel width on scaled bands: 1 / bands", high=1e6),
            whole("degree", 3, "degree of the polynomial", high=10),
        ),
    ),
    Method(
        "logistic",
        "learner",
        "logistic_fitting.fit_logistic",
        "multinomial logistic regression",
        (_C,),
    ),
    Method("perceptron", "learner", "dense.fit_perceptron", "averaged perceptron", (_EPOCHS,)),
    Method("bayes", "learner", "gaussians.fit_bayes", "Gaussian naive Bayes"),
    Method(
        "bayesnet", "learner", "bayesnet.fit_bayesnet", "tree-augmented Gaussian Bayesian network"
    ),
    Method(
        "student",
        "learner",
        "student.fit_student",
        "maximum likelihood with heavy tails (Student's t)",
        (
            number("freedom", 1, "degrees of freedom; many make it Gaussian", 0.01, 1e6),
            number("pooling", 0.05, "share of a class's shape taken from all classes", 0.001, 1),
        ),
    ),
    Method(
        "rbm",
        "learner",
        "rbm.fit_rbm",
        "restricted Boltzmann machine under a logistic layer",
        (
            whole("steps", 3, "visible units for each band", high=32),
            whole("hidden", 64, "hidden units", high=4096),
            number("rate", 0.02, "learning rate", high=10),
            replace(_EPOCHS, default="30"),
            replace(_C, default="100"),
        ),
    ),
    Method(
        "vote",
        "learner",
        "ensemble.fit_vote",
        "a vote among other methods; set a member's parameter as forest.trees=50",
        (
            series(_MEMBER, "forest,svm,maxlike", 30),
            text(
                "weights",
                "equal",
                "equal, or a weight for each member",
                r"equal|[0-9]*\.?[0-9]+( *, *[0-9]*\.?[0-9]+)*",
                "equal, or numbers separated by commas",
            ),
            choice("voting", "hard|soft", "count the members' choices, or add their probabilities"),
        ),
        combines=True,
    ),
    Method(
        "isodata",
        "clusterer",
        "clustering.isodata",
        "ISODATA, which splits, merges and discards clusters",
        (
            *_CLUSTERING,
            _INIT,
            number("min-size", "auto", "discard below this many pixels (under 1: this share)", 0),
            number("split", "auto", "split above this deviation, in the bands' units", 0),
            number("merge", "auto", "merge centres nearer than this, in the bands' units", 0),
            whole("merges", 2, "merges in a pass, at most", 0),
        ),
    ),
    Method(
        "kmeans",
        "clusterer",
        "clustering.kmeans",
        "k-means, with exactly k clusters",
        (*_CLUSTERING, replace(_INIT, default="kmeans++")),
    ),
)

METHODS = {method.name: method for method in _ROWS}
