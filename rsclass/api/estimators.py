"""Models from scikit-learn and LightGBM estimators that were fitted elsewhere."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rsclass import __version__
from rsclass.errors import LabelError, OptionError, listed
from rsclass.inspection.statistics import SceneStatistics
from rsclass.legend import Legend
from rsclass.methods.signatures import Signature, regularised
from rsclass.model.matching import with_ranges
from rsclass.model.model import Model, ModelBand
from rsclass.samples import Moments, total_moments


def from_sklearn(
    estimator: Any,
    pixels: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    band_names: Sequence[str] | None = None,
    class_names: Mapping[int, str] | None = None,
) -> Model:
    """A model that predicts as `estimator` does.

    Whole-number labels are the class ids; text labels get ids from 1 in sorted order.
    With the training `pixels`, (samples, bands), and their `labels`, the model also has signatures,
    so that the signature rules, context, distances and the check of units work.
    """
    from rsclass.methods.converting import learner_from, method_name

    if (pixels is None) != (labels is None):
        raise OptionError("Give both the training pixels and their labels, or neither.")
    method = method_name(estimator)
    learner = learner_from(estimator if pixels is None else _with_gamma(estimator, pixels))
    classes, count = np.asarray(estimator.classes_), int(estimator.n_features_in_)
    names = getattr(estimator, "feature_names_in_", None) if band_names is None else band_names
    # LightGBM makes up the names Column_0, Column_1 and so on.
    if names is None or names[0] == "Column_0":
        names = [None] * count
    if len(names) != count:
        raise OptionError(
            f"There are {len(names)} band names, and the estimator has {count} bands."
        )
    bands = tuple(ModelBand(name and str(name), place) for place, name in enumerate(names))

    provenance: dict[str, Any] = {"rsclass": __version__, "estimator": type(estimator).__name__}
    if pixels is None or labels is None:
        # A model must have means. See `Model.has_signatures`.
        signatures = tuple(
            Signature(class_index, np.zeros(count)) for class_index in range(len(classes))
        )
        scene = None
    else:
        moments = _moments(np.asarray(pixels, np.float64), np.asarray(labels), classes, count)
        signatures = regularised(
            [Signature.of(class_index, part) for class_index, part in enumerate(moments)]
        )
        scene = SceneStatistics.of(np.asarray(pixels).T)
        bands = with_ranges(bands, total_moments(moments), list(range(count)))
    legend = _legend(classes, class_names or {})
    return Model(
        bands,
        count,
        legend,
        signatures,
        method,
        learner=learner,
        learner_method=method,
        has_signatures=scene is not None,
        training_scene=scene,
        provenance=provenance,
    )


def _legend(classes: np.ndarray, names: Mapping[int, str]) -> Legend:
    """A legend in the order of `classes`, which are whole numbers or text."""
    values = classes.tolist()
    if is_text := all(isinstance(value, str) for value in values):
        given = dict(enumerate(values, 1))
    elif all(isinstance(value, int | float) and value % 1 == 0 for value in values):
        given = dict.fromkeys(map(int, values), "")
    else:
        raise LabelError(f"A class is a whole number or a name, but these are {listed(values)}.")
    if unknown := [key for key in names if key not in given]:
        raise LabelError(f"class_names has {listed(unknown)}, but the ids are {listed(given)}.")
    entries = ((number, names.get(number, name), None) for number, name in given.items())
    return Legend.build(entries, ids_given=not is_text)


def _moments(
    pixels: np.ndarray, labels: np.ndarray, classes: np.ndarray, bands: int
) -> list[Moments]:
    if labels.ndim != 1 or pixels.shape != (len(labels), bands):
        raise LabelError(
            f"The pixels are {pixels.shape} and the labels {labels.shape}. "
            f"They must be (samples, {bands}) and (samples,)."
        )
    if set(labels.tolist()) != set(classes.tolist()):
        raise LabelError(
            f"The labels hold {listed(dict.fromkeys(labels.tolist()))}, and the estimator knows "
            f"{listed(classes)}. Give the labels that it was fitted to."
        )
    if not np.isfinite(pixels).all():
        raise LabelError("The training pixels hold NaN or infinity. Leave those rows out.")
    return [Moments.of(pixels[labels == label]) for label in classes]


def _with_gamma(estimator: Any, pixels: Any) -> Any:
    """An SVC keeps the number behind gamma="scale" in private, but its training pixels give it."""
    is_pipeline = hasattr(estimator, "steps")
    svc = estimator[-1] if is_pipeline else estimator
    if getattr(svc, "gamma", None) != "scale" or not hasattr(svc, "support_"):
        return estimator
    if np.shape(pixels) == svc.shape_fit_:
        scaled = is_pipeline and len(estimator) > 1
        seen = np.asarray(estimator[:-1].transform(pixels) if scaled else pixels, np.float64)
        if np.allclose(seen[svc.support_], svc.support_vectors_):
            result = copy.deepcopy(estimator)
            (result[-1] if is_pipeline else result).gamma = float(1 / (seen.shape[1] * seen.var()))
            return result
    raise LabelError("These are not the pixels that the SVC was fitted to. Give those, in order.")
