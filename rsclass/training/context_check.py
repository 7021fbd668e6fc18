"""Whether context makes a map worse, as it does where classes change from pixel to pixel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rsclass.methods.options import Rules
from rsclass.model.context import build_context
from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.folds import Folds
from rsclass.training.prediction import context_pixels, model_trial
from rsclass.training.reading import Origin
from rsclass.training.validation import ClusteredMean

_MOST_PIXELS = 1_000_000


def context_harms(
    samples: Samples, folds: Folds, origin: Origin, fit: Callable[[Samples], Model]
) -> bool:
    """By clear evidence, on as much of one fold as is quick to map."""
    learnt, rows = samples.take(folds.numbers != 0), np.flatnonzero(folds.numbers == 0)
    model = replace(fit(learnt), rules=Rules(context=True))
    context = build_context(model)
    assert context is not None
    while context_pixels(held := samples.take(rows), origin, context[0].halo) > _MOST_PIXELS:
        rows = rows[: len(rows) // 2]

    def hits(model: Model) -> np.ndarray:
        return 1.0 * (model_trial(lambda _: model, origin)(learnt, held).winners == held.classes)

    losses = hits(replace(model, rules=Rules(context=False))) - hits(model)
    loss = ClusteredMean.of(losses, folds.groups[rows], held.class_weights[held.classes])
    return loss.mean > loss.margin(0.9)
