"""Support vector machines, which vote one class against another as libsvm does."""

from dataclasses import replace
from typing import Any

import numpy as np

from rsclass.kernels.dense import BLOCK, pack_layer
from rsclass.kernels.svm import LINEAR, RBF, SVM, Scratch, vote_in_pairs
from rsclass.methods.base import ROUNDING, Learner, Prediction, padded, require, score_rows
from rsclass.methods.calibration import fit_platt_slope, halves
from rsclass.methods.layers import Rechecked, scaling_rows
from rsclass.methods.learners import Examples, Scaling

_USUAL_SLOPE = 2.0  # a pixel on the margin then has a probability of 0.88


def _run(svm: SVM, pixels: np.ndarray, probabilities: bool) -> Prediction:
    count = pixels.shape[1]
    winners = np.empty(padded(count), np.uint16)
    scores = score_rows(len(svm.block_starts) - 1, count) if probabilities else None
    vote_in_pairs(pixels, svm, Scratch.of(svm), winners, scores)
    if scores is not None:
        scores = scores[:, :count]
        scores /= scores.sum(axis=0)
    return Prediction(winners[:count], scores)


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
    kind = {"rbf": RBF, "linear": LINEAR}.get(kernel, learner.choice("degree", *range(1, 11)))

    if kernel == "rbf":
        # -gamma |x - v|^2, expanded, and in base 2.
        gamma /= np.log(2)
        weights = np.column_stack([2 * gamma * support, np.full(len(support), -gamma)])
        biases = -gamma * (support**2).sum(axis=1)
    else:
        weights, biases = np.pad(gamma * support, ((0, 0), (0, 1))), np.full(len(support), constant)
    vectors, coefficients = [], []
    for members in np.split(np.arange(len(support)), np.cumsum(counts)[:-1]):
        vectors.append(pack_layer(weights[members], biases[members]))
        terms = np.pad(dual[:, members], ((0, 0), (0, -len(members) % BLOCK)))
        coefficients.append(
            pack_layer(dual[:, members] @ support[members] if kind == LINEAR else terms).ravel()
        )
    exact = SVM(
        scaling_rows(learner, bands),
        int(kind),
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
            ROUNDING * gamma * 2 * np.sqrt(bands),
        ),
    )
    return Rechecked(_run, exact, quick)


def fit_svm(
    examples: Examples, *, kernel: str, c: float, gamma: float | None, degree: int
) -> Learner:
    from sklearn.svm import SVC

    scaling = examples.scaling()

    def fitted(part: Examples) -> Any:
        svc = SVC(C=c, kernel=kernel, gamma=gamma or 1 / part.bands, degree=degree, coef0=1)
        return svc.fit(scaling(part.values), part.classes, sample_weight=part.weights)

    # Margins on an SVM's own training pixels are too good to calibrate with.
    first, second = halves(examples)
    trial = load(export_svm(fitted(first), scaling), examples.bands, examples.class_count).exact
    platt_slope = fit_platt_slope(
        lambda factor: Rechecked(_run, trial._replace(platt_slope=factor)), second, (0.25, 16)
    )
    svc = fitted(examples)
    findings = {"support_vectors": len(svc.support_)}
    return replace(export_svm(svc, scaling, platt_slope), findings=findings)


def export_svm(
    svc: Any, scaling: Scaling, platt_slope: float = _USUAL_SLOPE, gamma: float | None = None
) -> Learner:
    # With two classes, scikit-learn flips the signs so that a positive margin means the second.
    sign = -1 if len(svc.classes_) == 2 else 1
    arrays = {
        "support": svc.support_vectors_,
        "counts": svc.n_support_.astype(np.int32),
        "coefficients": sign * svc.dual_coef_,
        "intercepts": sign * svc.intercept_,
        "numbers": np.array([gamma or svc.gamma, svc.coef0, platt_slope], np.float64),
    }
    settings = {"kernel": svc.kernel, "degree": int(svc.degree)}
    return Learner("machines", scaling.arrays | arrays, settings)
