"""Make a model from labelled pixels."""

from rsclass.methods.learners import fit_learner
from rsclass.methods.priors import class_shares
from rsclass.model.model import Model
from rsclass.samples import Samples
from rsclass.training.auto import search
from rsclass.training.cleaning import cleaned
from rsclass.training.spec import ModelSpec


def fit(samples: Samples, spec: ModelSpec) -> Model:
    samples = cleaned(samples, spec)
    if spec.scorer.name == "auto":
        return search(samples, spec).model
    model = spec.signature_model(samples)
    if spec.scorer.kind != "learner":
        return model
    examples = spec.examples_to_fit(samples)
    learner = fit_learner(
        spec.scorer, examples.values, examples.classes, spec.parameters, spec.seed, examples.groups
    )
    return spec.with_learner(model, learner, class_shares(examples))
