"""Support vector machines, which vote one class against another as libsvm does."""

from typing import Any

import numpy as np

from rsclass.kernels.batches import LOG2_E
from rsclass.kernels.dense import BLOCK, pack_layer
from rsclass.kernels.svm import LINEAR, RBF, SVM, Scratch, vote_in_pairs
from rsclass.methods.base import ROUNDING, Learner, Prediction, padded, require, score_rows
from rsclass.methods.layers import Rechecked, scaling_rows
from rsclass.methods.learners import Scaling

USUAL_SLOPE = 2.0  # a pixel on the margin then has a probability of 0.88


def _run(svm: SVM, pixels: np.ndarray, probabilities: bool) -> Prediction:
    count = pixels.shape[1]
    winners = np.empty(padded(count), np.uint16)
    scores = score_rows(len(svm.block_starts) - 1, count) if probabilities else None
    vote_in_pairs(pixels, svm, Scratch.of(svm), winners, scores)
    if scores is not None:
        scores = scores[:, :count]
        scores /= scores.sum(axis=0)
    return Prediction(winners[:count], scores)


def kernel_kind(kernel: str, degree: int) -> int:
    return {"rbf": RBF, "linear": LINEAR}.get(kernel, int(degree))


def as_layer(
    support: np.ndarray, kind: int, gamma: float, constant: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's weights on a pixel's bands and squared length, and its bias."""
    if kind != RBF:
        return np.pad(gamma * support, ((0, 0), (0, 1))), np.full(len(support), float(constant))
    gamma /= np.log(2)  # -gamma |x - v|^2, expanded, and in base 2
    weights = np.column_stack([2 * gamma * support, np.full(len(support), -gamma)])
    return weights, -gamma * (support**2).sum(axis=1)


def load(learner: Learner, bands: int, classes: int) -> Rechecked[SVM]:
    support = learner.array("support", np.float64, None, bands)
    counts = learner.array("counts", np.int32, classes)
    dual = learner.array("coefficients", np.float64, classes - 1, len(support))
    intercepts = learner.array("intercepts", np.float64, classes * (classes - 1) // 2)
    gamma, constant, platt_slope = learner.array("numbers", np.float64, 3).tolist()
    require(
        classes > 1 and counts.min() >= 0 and counts.sum() == len(support),
        "its vectors are miscounted",
    )
    require(0 < gamma < 1e12 and 0 < platt_slope < 1e6, "its kernel's numbers are out of range")
    kernel = learner.choice("kernel", "rbf", "linear", "poly")
    kind = kernel_kind(kernel, learner.choice("degree", *range(1, 11)))
    weights, biases = as_layer(support, kind, gamma, constant)
    vectors, coefficients = [], []
    for members in np.split(np.arange(len(support)), np.cumsum(counts)[:-1]):
        vectors.append(pack_layer(weights[members], biases[members]))
        terms = np.pad(dual[:, members], ((0, 0), (0, -len(members) % BLOCK)))
        coefficients.append(
            pack_layer(dual[:, members] @ support[members] if kind == LINEAR else terms).ravel()
        )
    exact = SVM(
        scaling_rows(learner, bands),
        kind,
        np.concatenate(vectors),
        np.cumsum([0, *map(len, vectors)], dtype=np.int64),
        np.concatenate(coefficients),
        intercepts,
        platt_slope,
    )
    # Only the RBF's terms all have one sign, which is what bounds the rounding of their sum.
    if kernel != "rbf" or np.abs(biases).max(initial=0) > 1e4:
        return Rechecked(_run, exact)
    quick = exact._replace(
        vectors=exact.vectors.astype(np.float32),
        coefficients=exact.coefficients.astype(np.float32),
        tolerance=(
            ROUNDING * (10 + np.sqrt(counts.max()) + 4 * np.sqrt(bands)),
            ROUNDING * gamma * LOG2_E * 2 * np.sqrt(bands),
        ),
    )
    return Rechecked(_run, exact, quick)


def export_svm(svc: Any, scaling: Scaling, gamma: float | None = None) -> Learner:
    # With two classes, scikit-learn flips the signs so that a positive margin means the second.
    sign = -1 if len(svc.classes_) == 2 else 1
    arrays = {
        "support": svc.support_vectors_,
        "counts": svc.n_support_.astype(np.int32),
        "coefficients": sign * svc.dual_coef_,
        "intercepts": sign * svc.intercept_,
        "numbers": np.array([gamma or svc.gamma, svc.coef0, USUAL_SLOPE], np.float64),
    }
    settings = {"kernel": svc.kernel, "degree": int(svc.degree)}
    return Learner("machines", scaling.arrays | arrays, settings)
