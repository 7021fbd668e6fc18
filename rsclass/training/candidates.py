"""The library that `auto` tries, and the work that each candidate is counted as.

Work is a formula in the size of the job. A unit is at most about a second of one core.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rsclass.methods.base import Learner
from rsclass.methods.ensemble import fit_member
from rsclass.methods.learners import Examples
from rsclass.methods.priors import class_shares
from rsclass.methods.season_features import Profiles
from rsclass.methods.table import METHODS
from rsclass.methods.trees import with_shared_thresholds
from rsclass.methods.weather import Weather
from rsclass.samples import rows_by_class
from rsclass.training.views import View

Formula = Callable[[float, int, int], float]  # of training pixels, bands and classes

_RULE: tuple[Formula, Formula] = (
    lambda n, b, c: 0.002 + 6e-10 * n * b * b,
    lambda n, b, c: 0.05 + 3e-5 * c * b * b,
)
# Seconds to fit, and microseconds to classify a pixel.
_WORK: dict[str, tuple[Formula, Formula]] = {
    "maxlike": _RULE,
    "mahalanobis": _RULE,
    "student": (lambda n, b, c: 0.005 + 2e-9 * n * b * (b + 50), _RULE[1]),
    "logistic": (lambda n, b, c: 0.15 + 3e-7 * n * c * b, lambda n, b, c: 0.04 + 2e-4 * c * b),
    "knn": (lambda n, b, c: 0.1 + 6e-6 * n, lambda n, b, c: 0.1 + 0.007 * (n * b) ** 0.5),
    "extra-trees": (
        lambda n, b, c: 0.05 + 8e-6 * n * b**0.5,
        lambda n, b, c: 0.05 + 0.008 * b + 0.007 * n**0.5,
    ),
    "forest": (
        lambda n, b, c: 0.05 + 1.2e-5 * n * b**0.5,
        lambda n, b, c: 0.05 + 0.008 * b + 0.003 * n**0.5,
    ),
    "svm": (
        lambda n, b, c: 0.15 + 2.5e-10 * n * n * (b + 10),
        lambda n, b, c: 0.1 + 1e-5 * n * (b + 10),
    ),
    "mlp": (lambda n, b, c: 0.7 + 6e-6 * n * (b + 20), lambda n, b, c: 0.13 + 0.005 * b),
    "boost": (
        lambda n, b, c: c * (0.05 + 0.003 * b + 3e-7 * n * (b + 50)),
        lambda n, b, c: 0.17 * c + 0.01 * b,
    ),
}

_SEASON = ("quantiles", "parts")
_LOG = View("log bands")
_LOG_SEASON = View("log bands and season", _SEASON)
_AXES = View("class axes", (), "instead", 5)
_MORE_AXES = View("components and class axes", (), "instead", 20)
_SEASON_AXES = View("class axes of the season", (*_SEASON, "changes"), "instead")
_RATIO_AXES = View("class axes of ratios", (*_SEASON, "ratios"), "instead", shrinkage=0.08)
_RICH = View("log bands and axes", (*_SEASON, "changes", "ratios"), "beside", 10)
_WHITENED = View("whitened bands", (), "whitened", shrinkage=0.3)
_QUANTILES = View("quantiles of the season", ("quantiles", "ratios"), "quantiles")

_FEWEST_TO_SEARCH = 50  # pixels; a fold must hold enough for every method
_BAG = 1500, 5000  # pixels: half of all, within these bounds
_AUGMENTED_PIXELS = 1500  # fewer are repeated, each time in other weather
# Weather blurs the classes, and the commonest would take the overlap. Shares go to this power.
_AUGMENTED_SHARES = 2 / 3


@dataclass(frozen=True)
class Size:
    pixels: float
    bands: int
    classes: int
    is_series: bool = False


@dataclass(frozen=True)
class Candidate:
    method: str
    settings: str = ""  # as they would be typed after -p
    view: View | None = None  # None is the plain bands
    prior: float = 0.0  # its share of the vote until validation knows better
    essential: bool = False  # the search goes to fewer pixels before it goes without this
    fit_factor: float = 1.0  # these scale the method's formulas
    pixel_factor: float = 1.0
    balanced: bool = False  # the sizes of drawn polygons say little of the classes' areas
    bagged: bool = False  # a tree's time grows with its pixels, so each takes only some
    weather: Weather | None = None

    def __str__(self) -> str:
        name = " ".join([self.method, *map("=".join, self.parameters().items())])
        return f"{name} on {self.view.name}" if self.view else name

    def parameters(self) -> dict[str, str]:
        given = dict(setting.split("=") for setting in self.settings.split())
        return given | {"balance": "yes"} if self.balanced else given

    def fit(self, examples: Examples, profiles: Profiles) -> Learner:
        examples = replace(examples, balance=examples.balance or self.balanced)
        if self.weather:
            random = np.random.default_rng(examples.seed)
            examples = examples.take(_resampled(examples.classes, self.priors(examples), random))
            examples = replace(examples, values=self.weather.applied(examples, profiles, random))
        method = METHODS[self.method]
        if self.bagged:
            bag = int(np.clip(len(examples.classes) // 2, *_BAG))
            method = replace(method, preset={**method.preset, "most_drawn": bag})
        if self.view is None:
            return fit_member(method, examples, self.parameters())
        transform = self.view.fit(examples, profiles)
        seen = replace(examples, values=transform.table(examples.values))
        learner = fit_member(method, seen, self.parameters())
        if self.method == "extra-trees":
            learner = with_shared_thresholds(learner)
        return transform.before(learner)

    def priors(self, examples: Examples) -> np.ndarray:
        """The classes' shares, as its probabilities assume them."""
        shares = class_shares(examples, balanced=self.balanced)
        if self.weather:
            shares = shares**_AUGMENTED_SHARES / np.sum(shares**_AUGMENTED_SHARES)
        return shares

    def fit_work(self, size: Size) -> float:
        pixels, rows, features = self._shape(size)
        projecting = 2e-10 * rows * rows * (pixels + 10 * rows) + 6e-8 * pixels * (rows + features)
        return projecting + self.fit_factor * _WORK[self.method][0](pixels, features, size.classes)

    def pixel_work(self, size: Size) -> float:
        pixels, rows, features = self._shape(size)
        deciding = self.pixel_factor * _WORK[self.method][1](pixels, features, size.classes)
        return (deciding + 3e-5 * rows * features + 0.002 * (rows + features)) / 1e6

    def _shape(self, size: Size) -> tuple[float, int, int]:
        """The pixels that it learns from, the rows that it projects, and its features."""
        pixels = max(size.pixels, _AUGMENTED_PIXELS) if self.weather else size.pixels
        if self.view is None:
            return pixels, 0, size.bands
        return pixels, *self.view.size(size.bands, size.classes, size.is_series)


def _resampled(classes: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rows in these shares of the classes. None is repeated until all of its class are drawn."""
    counts = np.ceil(shares * max(len(classes), _AUGMENTED_PIXELS)).astype(int)
    drawn = [np.resize(random.permutation(rows), counts[at]) for at, rows in rows_by_class(classes)]
    return np.sort(np.concatenate(drawn))


def candidates_for(size: Size, is_one_season: bool = False) -> list[Candidate]:
    """In the order in which they claim the budget. Those with a prior are the fixed recipe."""

    def svm(c: int, narrowing: float, view: View | None, essential: bool = False) -> Candidate:
        bands = view.size(size.bands, size.classes, size.is_series)[1] if view else size.bands
        settings = f"c={c} gamma={narrowing / bands:.3g}"
        return Candidate("svm", settings, view, 0, essential, 1 + narrowing / 6, 1 + narrowing / 20)

    trees = Candidate("extra-trees", "trees=50", _RICH, 1, True, 0.5, 0.3, bagged=True)
    more_trees = Candidate("extra-trees", "trees=300", _RICH, fit_factor=3, pixel_factor=1.5)
    linear = Candidate("logistic", "c=0.1", _LOG_SEASON, 1, True)
    if is_one_season:
        # Validation cannot see that a member has learnt this year's weather. Members that measure
        # distances fail worst in another year, and the rest must not rely on single periods.
        # Quantiles need their extremes unblended, and noise costs trees more than it gains them.
        cloudy = Weather(jitter=0.7, gaps=0.25)
        noisy = replace(cloudy, noise=0.6)
        return [
            replace(trees, view=_QUANTILES, weather=Weather(swaps=0.3, gaps=0.25)),
            replace(trees, prior=0.5, weather=cloudy),  # the likeliest to rest on one period
            replace(linear, weather=noisy),
            replace(linear, settings="c=3", prior=0, weather=noisy),
            Candidate("mlp", "epochs=150 decay=0.01", _LOG_SEASON, weather=noisy),
            replace(more_trees, weather=cloudy),
        ]
    if size.is_series:
        first = [
            trees,
            linear,
            Candidate("student", "", _RATIO_AXES, 1, True),
            Candidate("student", "", _SEASON_AXES, essential=True),
            Candidate("mahalanobis", "covariance=pooled", _SEASON_AXES, essential=True),
            svm(10, 1, _LOG_SEASON, True),
        ]
    else:
        first = [trees, Candidate("student", "", _AXES, 1, True, balanced=True)]
    if size.pixels < _FEWEST_TO_SEARCH:
        return [candidate for candidate in first if candidate.prior]
    return [
        *first,
        Candidate("maxlike", essential=True),
        Candidate("mahalanobis", "covariance=pooled", essential=True),
        Candidate("student", "pooling=0.5", _MORE_AXES, essential=True),
        Candidate("knn", essential=True),
        Candidate("logistic", "", _LOG, essential=True),
        svm(10, 1, None, True),
        svm(10, 4, None, True),
        svm(10, 0.5, _WHITENED, True),
        Candidate("forest"),
        svm(100, 0.25, None),
        Candidate("mlp", "epochs=150 decay=0.01", _LOG),
        svm(3, 12, None),
        Candidate("knn", "metric=manhattan", pixel_factor=3),
        Candidate("boost"),
        more_trees,
        svm(1, 1, None),
        svm(100, 1, _LOG),
        Candidate("extra-trees"),
        Candidate("boost", "leaves=8", fit_factor=0.45, pixel_factor=0.7),
        Candidate("mlp", "hidden=128 decay=0.01 epochs=150"),
        Candidate("boost", "rounds=300 rate=0.05", fit_factor=3, pixel_factor=3),
    ]
