"""Fit a support vector machine with our own solver, to the optimum that libsvm finds."""

from dataclasses import replace

import numpy as np

from rsclass import settings
from rsclass.kernels.smo import Problem, Scratch, solve_pairs
from rsclass.kernels.svm import LINEAR
from rsclass.methods.base import Learner
from rsclass.methods.calibration import fit_platt_slope, halves
from rsclass.methods.learners import Examples, Scaling
from rsclass.methods.svm import USUAL_SLOPE, as_layer, kernel_kind, load
from rsclass.methods.trials import run_trials

_CONSTANT = 1.0  # of the polynomial


def fit_svm(
    examples: Examples, *, kernel: str, c: float, gamma: float | None, degree: int
) -> Learner:
    scaling, gamma = examples.scaling(), gamma or 1 / examples.bands

    def fitted(part: Examples, platt_slope: float) -> Learner:
        arrays = _solve(part, scaling, kernel_kind(kernel, degree), c, gamma)
        arrays |= scaling.arrays | {"numbers": np.array([gamma, _CONSTANT, platt_slope])}
        findings = {"support_vectors": len(arrays["support"])}
        return Learner("machines", arrays, {"kernel": kernel, "degree": degree}, findings=findings)

    # Margins on an SVM's own training pixels are too good to calibrate with.
    first, second = halves(examples)
    trial = load(fitted(first, USUAL_SLOPE), examples.bands, examples.class_count)
    platt_slope = fit_platt_slope(
        lambda slope: replace(trial, exact=trial.exact._replace(platt_slope=slope), quick=None),
        second,
        (0.25, 16),
    )
    return fitted(examples, platt_slope)


def _solve(
    examples: Examples, scaling: Scaling, kind: int, c: float, gamma: float
) -> dict[str, np.ndarray]:
    examples = examples.take(np.argsort(examples.classes, kind="stable"))
    points, classes = scaling(examples.values), examples.class_count
    weights, biases = as_layer(points, kind, *((1, 0) if kind == LINEAR else (gamma, _CONSTANT)))
    problem = Problem(
        np.ascontiguousarray(np.column_stack([points, np.square(points).sum(axis=1)])),
        np.ascontiguousarray(np.column_stack([biases, weights])),
        c * (np.ones(len(points)) if examples.weights is None else examples.weights),
        np.searchsorted(examples.classes, np.arange(classes + 1)),
        kind,
    )
    pairs = np.column_stack(np.triu_indices(classes, 1))
    coefficients, intercepts = np.zeros((classes - 1, len(points))), np.empty(len(pairs))

    def solve(part: slice) -> None:
        solve_pairs(problem, pairs[part], Scratch.of(problem), coefficients, intercepts[part])

    workers = settings.current().workers
    step = len(pairs) if workers == 1 else -(-len(pairs) // (8 * workers))
    run_trials(solve, [slice(at, at + step) for at in range(0, len(pairs), step)], "Fitting")
    if not np.isfinite(intercepts).all():
        raise ValueError("its kernel's values are too large")
    support = coefficients.any(axis=0)
    return {
        "support": points[support],
        "counts": np.bincount(examples.classes[support], minlength=classes).astype(np.int32),
        "coefficients": np.ascontiguousarray(coefficients[:, support]),
        "intercepts": intercepts,
    }
