"""Support vector machines, which vote one class against another as libsvm does."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.kernels import Kernel, aligned
from rsclass.methods.base import (
    ROUNDING,
    Learner,
    Prediction,
    batch_for,
    padded,
    require,
    score_rows,
)
from rsclass.methods.calibration import fit_sharpness, halves
from rsclass.methods.layers import BLOCK, Rechecked, pack_layer, scaling_rows
from rsclass.methods.learners import Examples, Scaling

_vote_in_pairs = Kernel("machines.vote_in_pairs")
_LINEAR, _RBF = 0, -1  # as in the kernel
_USUAL_SHARPNESS = 2.0  # a pixel on the margin then has a probability of 0.88


@dataclass(frozen=True)
class Machine:
    scaling: np.ndarray
    kind: int
    vectors: np.ndarray
    block_starts: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    sharpness: float
    tolerance: float = 0.0
    tolerance_per_square: float = 0.0

    def run(self, pixels: np.ndarray, probabilities: bool) -> Prediction:
        (bands, count), classes = pixels.shape, len(self.block_starts) - 1
        winners = np.empty(padded(count), np.uint16)
        scores = score_rows(classes, count) if probabilities else None
        shapes = (
            (bands + 1,),
            (BLOCK * int(np.diff(self.block_starts).max()),),
            (classes, -(-(classes - 1) // BLOCK) * BLOCK),
            (classes,),
            (classes,),
        )
        dtype = self.vectors.dtype
        scratch = (aligned((*shape, 64 // dtype.itemsize), dtype) for shape in shapes)
        _vote_in_pairs(pixels, *vars(self).values(), batch_for(bands), *scratch, winners, scores)
        if scores is not None:
            scores = scores[:, :count]
            scores /= scores.sum(axis=0)
        return Prediction(winners[:count], scores)


def load(learner: Learner, bands: int, classes: int) -> Rechecked:
    support = learner.array("support", np.float64, None, bands)
    counts = learner.array("counts", np.int32, classes)
    dual = learner.array("coefficients", np.float64, classes - 1, len(support))
    intercepts = learner.array("intercepts", np.float64, classes * (classes - 1) // 2)
    gamma, constant, sharpness = learner.array("numbers", np.float64, 3).tolist()
    require(
        classes > 1 and counts.min() >= 0 and counts.sum() == len(support),
        "its vectors are miscounted",
    )
    require(0 < gamma < 1e12 and 0 < sharpness < 1e6, "its kernel's numbers are out of range")
    kernel = learner.choice("kernel", "rbf", "linear", "poly")
    kind = {"rbf": _RBF, "linear": _LINEAR}.get(kernel, learner.choice("degree", *range(1, 11)))

    if kernel == "rbf":
        # -gamma |x - v|^2, expanded, and in base 2.
        gamma /= np.log(2)
        weights = np.column_stack([2 * gamma * support, np.full(len(support), -gamma)])
        biases = -gamma * (support**2).sum(axis=1)
    else:
        weights, biases = np.pad(gamma * support, ((0, 0), (0, 1))), np.full(len(support), constant)
    vectors, coefficients = [], []
    for own in np.split(np.arange(len(support)), np.cumsum(counts)[:-1]):
        vectors.append(pack_layer(weights[own], biases[own]))
        terms = np.pad(dual[:, own], ((0, 0), (0, -len(own) % BLOCK)))
        coefficients.append(
            pack_layer(dual[:, own] @ support[own] if kind == _LINEAR else terms).ravel()
        )
    exact = Machine(
        scaling_rows(learner, bands),
        int(kind),
        np.concatenate(vectors),
        np.cumsum([0, *map(len, vectors)], dtype=np.int64),
        np.concatenate(coefficients),
        intercepts,
        sharpness,
    )
    # Only the RBF's terms all have one sign, which is what bounds the rounding of their sum.
    if kernel != "rbf" or np.abs(biases).max(initial=0) > 1e4:
        return Rechecked(exact, None)
    quick = replace(
        exact,
        vectors=exact.vectors.astype(np.float32),
        coefficients=exact.coefficients.astype(np.float32),
        tolerance=float(ROUNDING * (10 + np.sqrt(counts.max()) + 4 * np.sqrt(bands))),
        tolerance_per_square=float(ROUNDING * gamma * 2 * np.sqrt(bands)),
    )
    return Rechecked(exact, quick)


def fit_svm(
    examples: Examples, *, kernel: str, c: float, gamma: float | None, degree: int
) -> Learner:
    from sklearn.svm import SVC

    scaling = examples.scaling()

    def fitted(part: Examples) -> Any:
        machine = SVC(C=c, kernel=kernel, gamma=gamma or 1 / part.bands, degree=degree, coef0=1)
        return machine.fit(scaling(part.values), part.classes, sample_weight=part.weights)

    # Margins on a machine's own training pixels are too good to calibrate with.
    first, second = halves(examples)
    trial = load(export_machine(fitted(first), scaling), examples.bands, examples.class_count).exact
    assert isinstance(trial, Machine)
    sharpness = fit_sharpness(
        lambda factor: Rechecked(replace(trial, sharpness=factor), None), second, (0.25, 16)
    )
    machine = fitted(examples)
    findings = {"support_vectors": len(machine.support_)}
    return replace(export_machine(machine, scaling, sharpness), findings=findings)


def export_machine(
    machine: Any, scaling: Scaling, sharpness: float = _USUAL_SHARPNESS, gamma: float | None = None
) -> Learner:
    # With two classes, scikit-learn flips the signs so that a positive margin means the second.
    sign = -1 if len(machine.classes_) == 2 else 1
    arrays = {
        "support": machine.support_vectors_,
        "counts": machine.n_support_.astype(np.int32),
        "coefficients": sign * machine.dual_coef_,
        "intercepts": sign * machine.intercept_,
        "numbers": np.array([gamma or machine.gamma, machine.coef0, sharpness], np.float64),
    }
    settings = {"kernel": machine.kernel, "degree": int(machine.degree)}
    return Learner("machines", scaling.arrays | arrays, settings)
