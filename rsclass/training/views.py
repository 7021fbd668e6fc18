"""The features that `auto` shows its members. Each is a `Transform` of single pixels."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rsclass.methods.learners import Examples
from rsclass.methods.projection import class_scatter, shrunk
from rsclass.methods.season_features import Profiles, season_rows
from rsclass.methods.table import METHODS
from rsclass.methods.transform import Transform

_KNEE = 0.5  # of a band's mean size: asinh is a line below, and a logarithm above
_MOST_KEPT = 96  # beside axes; a tree's cost grows with its features
_MOST_FISHER_AXES = 15
_MOST_PROJECTED = 600
_MOST_VALUES = 1 << 21  # that a transform is fitted to


@dataclass(frozen=True)
class View:
    name: str
    season: tuple[str, ...] = ()  # see `season_rows`
    # Principal components and Fisher's axes go "beside" the rows or "instead" of them, or the rows
    # are "whitened" by the covariance within classes. "quantiles" keeps only those of a season.
    form: Literal["rows", "beside", "instead", "whitened", "quantiles"] = "rows"
    components: int = 0
    shrinkage: float = 0.03

    def size(self, bands: int, classes: int, is_series: bool) -> tuple[int, int]:
        """Roughly the rows that it projects, and the features that it gives."""
        rows = bands * (1 + is_series * len(self.season) // 2)
        axes = min(self.components, rows) + min(classes - 1, _MOST_FISHER_AXES)
        return {
            "rows": (0, rows),
            "beside": (bands, min(rows, _MOST_KEPT) + axes),
            "instead": (rows, min(rows, axes)),
            "whitened": (rows, rows),
            "quantiles": (0, min(rows, _MOST_KEPT)),
        }[self.form]

    def fit(self, examples: Examples, profiles: Profiles) -> Transform:
        season = season_rows(profiles, examples.bands, self.season)
        none = np.empty(0, np.int32)
        transform = Transform(
            *_compression(examples, profiles),
            *(season.pairs, season.windows, season.ranks),
            *(none, none, np.empty((0, 0)), np.empty(0)),
        )
        rows = np.arange(transform.row_count, dtype=np.int32)
        if self.form == "quantiles" and len(season.quantiles):
            dated = [at for profile in profiles for at in profile.values()]
            rows = np.append(np.delete(rows[: examples.bands], dated), season.quantiles)
        transform = replace(transform, kept=rows)
        if self.form == "rows" or (self.form == "instead" and len(rows) <= _MOST_FISHER_AXES):
            return transform

        some = examples.take(_some_of_each_class(examples, _MOST_VALUES // len(rows)))
        some = replace(some, values=transform.table(some.values))
        kept = np.arange(0)
        if self.form in ("beside", "quantiles"):
            kept = _most_useful(some, _MOST_KEPT)
        if self.form == "quantiles":
            return replace(transform, kept=rows[kept])
        if self.form == "beside":
            some = replace(some, values=some.values[:, : examples.bands])
        projected = _most_useful(some, _MOST_PROJECTED)
        some = replace(some, values=some.values[:, projected])
        scaling = some.scaling()
        weights = self._axes(scaling(some.clipped), some.classes).T / scaling.deviation
        return replace(
            transform,
            kept=rows[kept],
            projected=rows[projected],
            weights=np.ascontiguousarray(weights),
            biases=-weights @ scaling.mean,
        )

    def _axes(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(bands, axes), for standardised values. Every class weighs the same."""
        means, within = class_scatter(values, classes)
        # More is needed where pixels are few beside the independent directions that they vary in.
        dimensions = within.trace() ** 2 / (np.square(within).sum() or 1)
        shrinkage = min(self.shrinkage + 2 * dimensions / len(classes), 1)
        variances, directions = np.linalg.eigh(shrunk(within, shrinkage))
        whitening = directions / np.sqrt(variances)
        if self.form == "whitened":
            return whitening @ directions.T  # the rotation that stays nearest to the bands
        means -= means.mean(axis=0)
        parting = np.linalg.svd(means @ whitening, full_matrices=False)[2]
        fisher = whitening @ parting[: min(len(means) - 1, _MOST_FISHER_AXES)].T
        components = np.linalg.eigh(within + means.T @ means / len(means))[1][:, ::-1]
        axes = np.hstack([components[:, : self.components], fisher])
        return np.linalg.qr(axes)[0] if self.form == "instead" else axes


def _compression(examples: Examples, profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """Scales and centres. A band has the same in every period, so that periods compare."""
    sizes, means = np.abs(examples.clipped).mean(axis=0), examples.clipped.mean(axis=0)
    for positions in (list(profile.values()) for profile in profiles):
        sizes[positions], means[positions] = sizes[positions].mean(), means[positions].mean()
    scales = np.where(sizes > 1e-90, _KNEE * sizes, 1)
    return scales, np.arcsinh(means / scales)


def _some_of_each_class(examples: Examples, most: int) -> np.ndarray:
    order = np.random.default_rng(examples.seed).permutation(len(examples.classes))
    order = order[np.argsort(examples.classes[order], kind="stable")]
    classes = examples.classes[order]
    turns = np.arange(len(order)) - np.searchsorted(classes, classes)
    return np.sort(order[np.argsort(turns, kind="stable")[: max(most, 5 * examples.class_count)]])


def _most_useful(examples: Examples, most: int) -> np.ndarray:
    """The positions of the features that a small forest gains most from."""
    if examples.bands <= most:
        return np.arange(examples.bands)
    forest = examples.fit(METHODS["extra-trees"], {"trees": "24"})
    return np.sort(np.argsort(forest.findings["importances"], kind="stable")[-most:])
