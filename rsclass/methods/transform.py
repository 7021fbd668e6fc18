"""A learner behind a transform of each pixel, so that the model still takes the plain bands.

The transform fills a table of rows: the bands under asinh, which is a logarithm that also takes
zero and negative values; then differences of earlier rows; then order statistics of those. The
learner sees some of the rows, and projections of some.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from rsclass.kernels import aligned
from rsclass.kernels.transform import SORT_LANES, compress, order_statistics, subtract_rows
from rsclass.methods.base import Learner, Prediction, Predictor, padded, predict_in_parts, require
from rsclass.methods.learners import load_learner
from rsclass.methods.projection import Projection

MOST_ROWS = 1 << 15
_VALUES_AT_ONCE = 1 << 20
_BATCH = 1024  # the trees' own


@dataclass(frozen=True)
class Transform:
    scales: np.ndarray
    centres: np.ndarray
    pairs: np.ndarray  # (differences, 2)
    windows: np.ndarray  # the rows that are sorted together, padded with -1
    ranks: np.ndarray  # those that each window gives, likewise
    kept: np.ndarray
    projected: np.ndarray
    weights: np.ndarray  # (axes, projected)
    biases: np.ndarray

    @cached_property
    def row_count(self) -> int:
        return len(self.scales) + len(self.pairs) + int(np.count_nonzero(self.ranks >= 0))

    @cached_property
    def width(self) -> int:
        return len(self.kept) + len(self.biases)

    @cached_property
    def step(self) -> int:
        """The pixels to take at once, whose rows stay in the cache."""
        return _BATCH * max(_VALUES_AT_ONCE // _BATCH // (self.row_count + self.width), 1)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """(bands, pixels) as float32 (width, pixels)."""
        bands, count = pixels.shape
        rows = np.empty((self.row_count, padded(count)), np.float32)
        batch = aligned((1, 256), np.float64)
        compress(np.ascontiguousarray(pixels), self.scales, self.centres, batch, rows)
        if self.row_count > bands:
            subtract_rows(self.pairs, bands, rows)
            ordered = aligned((self.windows.shape[1], SORT_LANES), np.float32)
            order_statistics(self.windows, self.ranks, bands + len(self.pairs), ordered, rows)
        rows = rows[:, :count]
        features = np.empty((self.width, count), np.float32)
        rows.take(self.kept, axis=0, out=features[: len(self.kept)], mode="clip")
        if len(self.biases):
            features[len(self.kept) :] = Projection(self.weights, self.biases)(rows[self.projected])
        return features

    def table(self, values: np.ndarray) -> np.ndarray:
        """(pixels, bands) as the float64 (pixels, width) that learners are fitted to."""
        table = np.empty((len(values), self.width))
        for at in range(0, len(values), self.step):
            table[at : at + self.step] = self(values[at : at + self.step].T).T
        return table

    def before(self, learner: Learner) -> Learner:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return Learner("transformed", arrays, members=(learner,))


@dataclass(frozen=True)
class Transformed:
    transform: Transform
    learner: Predictor

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        if pixels.shape[1] > self.transform.step:
            return predict_in_parts(self, pixels, self.transform.step, probabilities)
        return self.learner.predict(self.transform(pixels), probabilities=probabilities)


def load(learner: Learner, bands: int, classes: int) -> Transformed:
    windows = learner.array("windows", np.int32, None, None)
    projected = learner.array("projected", np.int32, None)
    weights = learner.array("weights", np.float64, None, len(projected))
    transform = Transform(
        learner.array("scales", np.float64, bands),
        learner.array("centres", np.float64, bands),
        learner.array("pairs", np.int32, None, 2),
        windows,
        learner.array("ranks", np.int32, len(windows), None),
        learner.array("kept", np.int32, None),
        projected,
        weights,
        learner.array("biases", np.float64, len(weights)),
    )
    _check(transform)
    require(len(learner.members) == 1, "its transform needs one learner")
    inner = load_learner(learner.members[0], transform.width, classes)
    return Transformed(transform, inner)


def _check(transform: Transform) -> None:
    bands, pairs = len(transform.scales), transform.pairs
    require(transform.scales.min() > 1e-100, "a band's scale is not positive")
    sizes = transform.row_count, transform.width, len(transform.projected)
    require(transform.width and max(sizes) <= MOST_ROWS, "it has no features, or too many")
    require(len(transform.projected) or not len(transform.biases), "its axes have no inputs")
    earlier = (pairs >= 0) & (pairs < bands + np.arange(len(pairs))[:, None])
    require(earlier.all(), "a difference takes an unknown row")
    require((transform.windows < bands + len(pairs)).all(), "a window takes an unknown row")
    for lists in (transform.windows, transform.ranks):
        require(((lists[:, 1:] < 0) | (lists[:, :-1] >= 0)).all(), "a window has a gap")
    lengths = np.count_nonzero(transform.windows >= 0, axis=1)
    require((transform.ranks < lengths[:, None]).all(), "a rank lies outside its window")
    used = np.append(transform.kept, transform.projected)
    require(used.min() >= 0 and used.max() < transform.row_count, "a feature is unknown")
