"""The spatial context that a model asks for."""

from rsclass.methods.context import GUIDE_AXES, Context
from rsclass.methods.options import CONTEXT_SIZES
from rsclass.methods.projection import Projection, discriminant_axes
from rsclass.model.model import Model
from rsclass.model.planning import parametric_method

_AUTO_SIZE, _AUTO_PATH_LENGTH = 7, 32
_AUTO_SHRINKAGE = 0.05  # in many bands, the guide's axes would otherwise be mostly noise


def build_context(model: Model) -> tuple[Context, Projection] | None:
    """The context, and what makes its guide from the model's variables.

    The learner of `auto` says whether to use it unasked. That goes with the learner and not with
    the rules, so that `classify -m maxlike` on the same model gives the textbook's map.
    """
    rules, default = model.rules, None
    if model.learner is not None and parametric_method(model).kind == "learner":
        default = model.learner.settings.get("context")
    if not (default if rules.context is None else rules.context):
        return None
    method, shrinkage = rules.context_method or "smooth", 0 if default is None else _AUTO_SHRINKAGE
    context = Context(method, rules.context_size or CONTEXT_SIZES[method][0])
    if default is not None and method == "smooth":
        context = Context(method, rules.context_size or _AUTO_SIZE, path_length=_AUTO_PATH_LENGTH)
    sharp = list(range(len(model.variables)))
    if model.features:
        # Means and textures have blurred the edges already.
        sharp = model.features.positions("band", "component", "index") or sharp
    return context, discriminant_axes(model.signatures, sharp, GUIDE_AXES, shrinkage)
