"""The parametric signature rules. Each is a weighted squared distance to the signatures' means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsclass.errors import ModelError
from rsclass.kernels import aligned
from rsclass.kernels.batches import batch_for
from rsclass.kernels.signatures import OUTLIER, Scoring, best_class
from rsclass.methods.base import (
    ROUNDING,
    Prediction,
    padded,
    recheck,
    score_rows,
    softmax,
    take_padded,
)
from rsclass.methods.signatures import Signature, class_starts, pooled_covariance
from rsclass.methods.table import Measure


@dataclass(frozen=True)
class SignatureRule:
    """Signature s scores constants[s] - |weights[s] x + biases[s]|^2 / 2."""

    measure: Measure
    weights: np.ndarray | None  # lower triangles, their diagonals, or None for the identity
    biases: np.ndarray
    constants: np.ndarray
    starts: np.ndarray  # see `class_starts`
    means: np.ndarray
    posteriors_add: bool = False  # or else a class scores as its best signature
    parents: np.ndarray | None = None  # each row's one column off the diagonal, if it has no other

    @classmethod
    def around(
        cls, measure: Measure, means: np.ndarray, weights: np.ndarray | None, starts: np.ndarray
    ) -> "SignatureRule":
        # The kernel takes two bands at a time.
        odd = (0, means.shape[1] % 2)
        means = np.ascontiguousarray(np.pad(means, [(0, 0), odd]))
        if weights is not None:
            weights = np.ascontiguousarray(np.pad(weights, [(0, 0)] + [odd] * (weights.ndim - 1)))
        return cls(measure, weights, -_times(weights, means), np.zeros(len(means)), starts, means)

    @property
    def has_probabilities(self) -> bool:
        return self.measure in ("mahalanobis", "pooled")

    def predict(
        self,
        pixels: np.ndarray,
        *,
        probabilities: bool = False,
        distances: bool = False,
        allowed: np.ndarray | None = None,
        beyond: float | None = None,
    ) -> Prediction:
        """`allowed` (signatures, padded pixels) limits who may win, but not the probabilities.

        Pixels further than `beyond` from their winner are outliers; this is not for angles.
        """
        if probabilities and allowed is not None:
            limited = self.predict(pixels, distances=distances, allowed=allowed, beyond=beyond)
            everyone = self.predict(pixels, probabilities=True)
            return replace(limited, probabilities=everyone.probabilities)

        def exactly(unsure: np.ndarray) -> Prediction:
            among = None if allowed is None else take_padded(allowed, unsure)
            return self._run(pixels.take(unsure, axis=1), np.float64, among, beyond)

        if probabilities or distances or self._rounding is None:
            result = self._run(pixels, np.float64, allowed, beyond, probabilities, distances)
        else:
            result = self._run(pixels, np.float32, allowed, beyond)
            recheck(result, exactly)
        outliers = None if beyond is None else result.winners & OUTLIER != 0
        np.bitwise_and(result.winners, OUTLIER - 1, out=result.winners)
        return replace(result, outliers=outliers)

    def _run(
        self,
        pixels: np.ndarray,
        real: type[np.floating],
        allowed: np.ndarray | None,
        beyond: float | None,
        probabilities: bool = False,
        distances: bool = False,
    ) -> Prediction:
        count, classes = pixels.shape[1], len(self.starts) - 1
        winners = np.empty(padded(count), np.uint16)
        squares = np.empty(padded(count)) if distances else None
        scores = score_rows(classes, count) if probabilities else None
        batch = batch_for(self.biases.shape[1], real)
        rounding = self._rounding if real is np.float32 else None
        weights = self.weights
        if weights is not None and self.parents is not None:
            rows = np.arange(len(self.parents))
            slopes = weights[:, rows, self.parents] * (self.parents != rows)
            weights = np.concatenate([weights[:, rows, rows], slopes], axis=1).copy()
        scoring = Scoring(
            biases=self.biases.astype(real),
            constants=(self.constants - self.constants.max()).astype(real),
            floor=float(np.finfo(real).min) / 100,
            by_angle=self.measure == "angle",
            posteriors_add=self.posteriors_add,
            tolerance=rounding or (0.0, 0.0),
        )
        best_class(
            pixels,
            scoring,
            batch,
            aligned((len(self.biases), batch.shape[1]), real),
            winners,
            weights=None if weights is None else weights.astype(real, copy=False),
            parents=self.parents,
            firsts=None if classes == len(self.biases) else self.starts,
            limit=None if beyond is None else float(beyond) ** 2,
            allowed=allowed,
            winner_squares=squares,
            scores=scores,
        )
        return Prediction(
            winners[:count],
            None if scores is None else softmax(scores)[:, :count],
            None if squares is None else self._distances(squares[:count]),
        )

    @cached_property
    def _rounding(self) -> tuple[float, float] | None:
        """(a, b) such that float32 gets the gap to a score of -s right within a + b s.

        None where that is too coarse to settle most pixels, or float32's range is too small.
        """
        weights, bands = self.weights, self.biases.shape[1]
        magnitudes = None if weights is None else np.abs(weights)
        # z = W x + b is out by about eps (|W| |x| + |b|), and x = mean + inv(W) z.
        at_mean = np.linalg.norm(2 * _times(magnitudes, np.abs(self.means)), axis=1).max()
        growth = 1.0
        if weights is not None and weights.ndim == 3:
            inverse = np.linalg.inv(weights + np.eye(bands) * (weights == 0))
            growth = np.linalg.norm(np.abs(weights) @ np.abs(inverse), axis=(1, 2)).max()
        # |z| <= usual / 2 + z^2 / (2 usual), which is tight near a usual distance.
        usual = np.sqrt(bands) if weights is not None else np.linalg.norm(self.means.std(axis=0))
        if not (1e-9 < usual < 1e12 and (magnitudes is None or magnitudes.max() < 1e12)):
            return None
        # A row's error grows as sqrt(bands), but the errors of the rows cancel in |z|^2 as quickly.
        eps = 5 * ROUNDING
        # Adding the squares need not cancel: in a flat spectrum, every sum rounds the same way.
        slope = eps * (at_mean / usual + 2 * growth + 2) + bands * ROUNDING
        return (float(eps * at_mean * usual / 2), float(slope)) if slope < 0.02 else None

    def _distances(self, squares: np.ndarray) -> np.ndarray:
        length = np.sqrt(squares, out=squares)
        # Between unit vectors, the chord gives the angle more exactly than the cosine does.
        return 2 * np.arcsin(np.minimum(length / 2, 1)) if self.measure == "angle" else length


def nearest_centre(centres: np.ndarray) -> SignatureRule:
    starts = np.arange(len(centres) + 1, dtype=np.int64)
    return SignatureRule.around("euclidean", centres, None, starts)


def mindist(signatures: Sequence[Signature]) -> SignatureRule:
    return replace(nearest_centre(_means(signatures)), starts=class_starts(signatures))


def sam(signatures: Sequence[Signature]) -> SignatureRule:
    means = _means(signatures)
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    if not lengths.all():
        raise ModelError("A signature is zero in every band and has no angle. Use another method.")
    if means.shape[1] == 1:
        raise ModelError("The spectral angle needs two bands or more. Use another method.")
    return replace(
        nearest_centre(means / lengths), measure="angle", starts=class_starts(signatures)
    )


def mahalanobis(signatures: Sequence[Signature], covariance: str = "class") -> SignatureRule:
    matrices = [s.usable_covariance for s in signatures if s.usable_covariance is not None]
    if len(matrices) < len(signatures):
        raise ModelError(
            "These signatures have no covariances, which the Gaussian rules and --reject need. "
            "Use -m mindist or -m sam."
        )
    if covariance == "pooled":
        matrices = [pooled_covariance(signatures)]
    try:
        factors = np.linalg.cholesky(np.array(matrices))
    except np.linalg.LinAlgError as error:
        raise ModelError(
            "A covariance in the model is not positive definite. Train again."
        ) from error
    # Inverting with a unit diagonal keeps the precision of bands on very different scales.
    diagonal = np.diagonal(factors, axis1=1, axis2=2)
    weights = np.tril(np.linalg.inv(factors / diagonal[:, :, None])) / diagonal[:, None, :]
    return SignatureRule.around(
        "pooled" if covariance == "pooled" else "mahalanobis",
        _means(signatures),
        np.broadcast_to(weights, (len(signatures), *weights.shape[1:])),
        class_starts(signatures),
    )


def maxlike(signatures: Sequence[Signature], priors: np.ndarray | None = None) -> SignatureRule:
    """`priors` are per class, and each is shared among its signatures by pixel count."""
    rule = mahalanobis(signatures)
    class_indexes = np.array([signature.class_index for signature in signatures])
    counts = np.array([signature.count or 1 for signature in signatures], float)
    shares = (
        counts
        / np.bincount(class_indexes, counts)[class_indexes]
        * (1 if priors is None else priors[class_indexes])
    )
    # -0.5 ln det S is the sum of the logs on the diagonal of the inverse Cholesky factor.
    assert rule.weights is not None
    diagonal = np.diagonal(rule.weights, axis1=1, axis2=2)[:, : len(signatures[0].mean)]
    return replace(
        rule, constants=np.log(shares) + np.log(diagonal).sum(axis=1), posteriors_add=True
    )


def _times(weights: np.ndarray | None, vectors: np.ndarray) -> np.ndarray:
    if weights is None:
        return vectors
    return weights * vectors if weights.ndim == 2 else np.einsum("sij,sj->si", weights, vectors)


def _means(signatures: Sequence[Signature]) -> np.ndarray:
    return np.array([signature.mean for signature in signatures])
