"""Drop the samples that an old or coarse map has wrong."""

import logging

import numpy as np

from rsclass.samples import Samples
from rsclass.training.spec import ModelSpec
from rsclass.training.suspects import judge

log = logging.getLogger(__name__)


def cleaned(samples: Samples, spec: ModelSpec) -> Samples:
    """Without those that a held-out forest contradicts, if the spec asks for that.

    Sureness is measured against each class's mean (Northcutt and others 2021). Dropping every
    error instead would empty the classes that are rare or hard.
    """
    if not spec.drop_contradicted:
        return samples
    verdicts = judge(samples, spec.folds(samples), spec.seed)
    scores, labels, count = verdicts.probabilities, verdicts.classes, len(samples.legend)
    assert scores is not None
    tested = np.bincount(labels, minlength=count)
    of_label = scores[labels, np.arange(len(labels))]
    means = np.where(tested, np.bincount(labels, of_label, count) / tested.clip(1), 1)
    is_other = (scores >= means[:, None]).any(axis=0) & (of_label < means[labels])
    dropped = verdicts.rows[is_other & (verdicts.predicted != labels)]
    share = samples.class_weights[samples.classes[dropped]].sum() / verdicts.weights.sum()
    log.info(f"Left out {share:.0%} of the labelled pixels, which a held-out forest contradicts.")
    return samples.take(np.delete(np.arange(len(samples)), dropped))
