"""The library that `auto` tries, and the work that each candidate is counted as.

Work is a formula in the size of the job. Its constants make a unit about a second of one core.
"""

from collections.abc import Callable
from dataclasses import dataclass

from rsclass.methods.base import Learner
from rsclass.methods.ensemble import fit_member
from rsclass.methods.learners import Examples
from rsclass.methods.table import METHODS

Formula = Callable[[float, int, int], float]  # of training pixels, bands and classes

_RULE: tuple[Formula, Formula] = (
    lambda n, b, c: 0.002 + 6e-10 * n * b * b,
    lambda n, b, c: 0.05 + 3e-5 * c * b * b,
)
# Seconds to fit, and microseconds to classify a pixel.
_WORK: dict[str, tuple[Formula, Formula]] = {
    "maxlike": _RULE,
    "mahalanobis": _RULE,
    "bayes": (lambda n, b, c: 0.003 + 2e-8 * n * b, lambda n, b, c: 0.04 + 2e-4 * c * b),
    "logistic": (lambda n, b, c: 0.02 + 3e-7 * n * c * b, lambda n, b, c: 0.04 + 2e-4 * c * b),
    "knn": (lambda n, b, c: 0.003 + 6e-6 * n, lambda n, b, c: 0.1 + 0.007 * (n * b) ** 0.5),
    "forest": (
        lambda n, b, c: 0.18 + 4e-5 * n * b**0.5,
        lambda n, b, c: 0.05 + 0.008 * b + 0.003 * n**0.5,
    ),
    "svm": (
        lambda n, b, c: 0.01 + 2.5e-10 * n * n * (b + 10),
        lambda n, b, c: 0.1 + 1e-5 * n * (b + 10),
    ),
    "mlp": (lambda n, b, c: 0.7 + 6e-6 * n * (b + 20), lambda n, b, c: 0.13 + 0.005 * b),
    "boost": (
        lambda n, b, c: c * (0.05 + 0.003 * b + 3e-7 * n * (b + 50)),
        lambda n, b, c: 0.17 * c + 0.01 * b,
    ),
}


@dataclass(frozen=True)
class Size:
    pixels: float
    bands: int
    classes: int

    @classmethod
    def of(cls, examples: Examples) -> "Size":
        return cls(len(examples.classes), examples.bands, examples.class_count)


@dataclass(frozen=True)
class Candidate:
    method: str
    settings: str = ""  # as they would be typed after -p
    essential: bool = False  # the search goes to fewer pixels before it goes without this
    fit_factor: float = 1.0  # these scale the method's formulas
    pixel_factor: float = 1.0

    def __str__(self) -> str:
        return f"{self.method} {self.settings}".strip()

    def parameters(self) -> dict[str, str]:
        return dict(setting.split("=") for setting in self.settings.split())

    def fit(self, examples: Examples) -> Learner:
        return fit_member(METHODS[self.method], examples, self.parameters())

    def fit_work(self, size: Size) -> float:
        return self.fit_factor * _WORK[self.method][0](size.pixels, size.bands, size.classes)

    def pixel_work(self, size: Size) -> float:
        microseconds = _WORK[self.method][1](size.pixels, size.bands, size.classes)
        return self.pixel_factor * microseconds / 1e6


def candidates_for(bands: int) -> list[Candidate]:
    """In the order in which they claim the budget."""

    def svm(c: int, narrowing: float, essential: bool = False) -> Candidate:
        settings = f"c={c} gamma={narrowing / bands:.3g}"
        return Candidate("svm", settings, essential, 1 + narrowing / 6, 1 + narrowing / 20)

    return [
        Candidate("maxlike", "", True),
        Candidate("mahalanobis", "covariance=pooled", True),
        Candidate("bayes", "", True),
        Candidate("knn", "", True),
        Candidate("logistic", "", True),
        Candidate("forest", "splits=random", True, 0.5, 2.5),
        svm(10, 1, True),
        svm(10, 4, True),
        svm(100, 0.25, True),
        Candidate("forest", "", True),
        Candidate("boost"),
        Candidate("knn", "metric=manhattan", pixel_factor=3),
        svm(1, 1),
        svm(100, 1),
        svm(3, 12),
        Candidate("mlp", "epochs=150"),
        Candidate("knn", "k=25", pixel_factor=1.7),
        Candidate("logistic", "c=0.1"),
        Candidate("knn", "k=10 metric=mahalanobis", pixel_factor=3),
        svm(100, 4),
        svm(1, 0.25),
        Candidate("boost", "leaves=8", False, 0.45, 0.7),
        Candidate("forest", "leaf=5", False, 0.9, 1.5),
        Candidate("mlp", "hidden=128 decay=0.01 epochs=150"),
        Candidate("forest", "trees=500 splits=random", False, 2.5, 12),
        Candidate("boost", "rounds=300 rate=0.05", False, 3, 3),
    ]
