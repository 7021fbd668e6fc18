"""What `train` and `compare` share: from labelled pixels to recipes, and the choice among them."""

import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rsclass import __version__, limits
from rsclass.api.scenes import read_scene_list
from rsclass.api.training_data import LabelledScene, TrainingData
from rsclass.assessment.validation import (
    Validation,
    best_of,
    cross_validate,
    make_folds,
    warn_unvalidated,
)
from rsclass.assessment.validation_curve import learning_curve
from rsclass.assessment.validation_groups import blocks, places
from rsclass.assessment.validation_options import ValidationOptions
from rsclass.assessment.validation_suspects import suspects
from rsclass.errors import LabelError, OptionError
from rsclass.methods.folds import DEFAULT_FOLDS, deal_folds
from rsclass.methods.options import Rules
from rsclass.methods.table import METHODS, SAMPLING_PARAMETERS, parse_parameters
from rsclass.model.fitting import Recipe, training_parameters
from rsclass.model.model import Model
from rsclass.model.planning import parametric_method
from rsclass.staging import PathLike

log = logging.getLogger(__name__)

MOST_GRID_POINTS = 500


@dataclass(frozen=True)
class Findings:
    """What validation found, as JSON. A part that was not asked for is None."""

    validation: dict[str, Any] | None = None
    suspects: list[dict[str, Any]] | None = None
    grid: list[dict[str, Any]] | None = None
    leaderboard: list[dict[str, Any]] | None = None
    learning_curve: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if part is not None}


def labelled_scenes(
    image: Any, labels: PathLike | Sequence[PathLike] | None, scenes: PathLike | None = None
) -> list[LabelledScene]:
    """`labels` serve each scene that has none of its own."""
    if bool(image) == (scenes is not None):
        raise OptionError("Give either an image (or a table of samples), or --scenes FILE.csv.")
    if scenes is not None:
        image = [LabelledScene(row.image, row.labels, row.mask) for row in read_scene_list(scenes)]
    if isinstance(image, Sequence) and isinstance(image[0], LabelledScene):
        return [replace(scene, labels=scene.labels or labels) for scene in image]
    return [LabelledScene(image, labels)]


def sample_cap(parameters: Mapping[str, str]) -> int:
    return parse_parameters(SAMPLING_PARAMETERS, parameters)["cap"]


def grid_points(
    method: str,
    parameters: Mapping[str, object] | None,
    grid: Mapping[str, Sequence[object]],
    rules: Rules,
) -> list[dict[str, str]]:
    """The parameters of each combination, checked. An empty grid has one."""
    count = math.prod(len(values) for values in grid.values())
    limits.require_within(count, MOST_GRID_POINTS, "combinations in --grid", "Try fewer values.")
    fixed = dict(parameters or {})
    points = [
        training_parameters(method, fixed | dict(zip(grid, values, strict=True)), rules)
        for values in itertools.product(*grid.values())
    ]
    if len(points[0]) < len(fixed) + len(grid):
        raise OptionError("A parameter is given by both -p and --grid. Keep one of them.")
    if len(set(map(sample_cap, points))) > 1:
        raise OptionError("cap cannot be searched: it decides the samples. Use --learning-curve.")
    return points


def make_recipe(
    data: TrainingData,
    method: str,
    parameters: Mapping[str, str],
    rules: Rules,
    seed: int,
    block: float | None = None,
) -> Recipe:
    """Its samples are grouped as validation must hold them out."""
    samples = data.training.samples
    if block is None:
        groups = places(samples)
    else:
        sizes = [abs(scene.grid.transform.determinant) ** 0.5 for scene in data.scenes]
        groups = blocks(samples, block, max(sizes, default=0))
    assemble = partial(
        Model,
        data.bands,
        data.image_band_count,
        samples.legend,
        features=data.features,
        provenance={"rsclass": __version__, "seed": seed, **data.provenance},
    )
    training = replace(data.training, samples=replace(samples, groups=groups))
    return Recipe(training, assemble, method, parameters, rules, seed)


def describe_validation(
    validation: Validation, data: TrainingData, options: ValidationOptions
) -> dict[str, Any]:
    return {
        "held_out": held_out_unit(validation, options),
        "block": options.cv_block,
        **validation.to_json(),
        "capped": bool(validation.class_weights.max() > 1),
        "labelled_pixels": sum(part.count for part in data.training.moments),
    }


def held_out_unit(validation: Validation, options: ValidationOptions) -> str:
    if options.cv_block is not None:
        return "blocks"
    return "single samples" if validation.accuracy.groups == len(validation.rows) else "polygons"


class Chooser:
    """Validates a recipe as the options ask: first `tuned`, then `finished`."""

    def __init__(
        self, recipe: Recipe, data: TrainingData, options: ValidationOptions, *, for_report: bool
    ) -> None:
        self._recipe, self._data, self._options = recipe, data, options
        self._wants_curve = options.learning_curve or for_report
        self._folds: np.ndarray | None = None
        self._own: Validation | None = None  # of the recipe that is kept
        self._fair: Validation | None = None  # of the whole procedure, its choices included
        self._grid: list[dict[str, Any]] | None = None
        required = bool(options.cv or options.grid)
        if recipe.method != "auto":  # which validates itself, unless told to do more
            required = required or bool(options.cv_block or options.learning_curve)
        if required or (for_report and recipe.method != "auto"):
            try:
                samples = recipe.training.samples
                self._folds = make_folds(samples, options.cv or DEFAULT_FOLDS, recipe.seed)
            except LabelError as error:
                if required:
                    raise
                log.warning(f"The report has no validation. {error}")

    def tuned(self, points: Sequence[Mapping[str, str]]) -> Recipe:
        """The recipe with the best of these parameters."""
        if self._folds is None:
            return self._recipe
        recipes = [replace(self._recipe, parameters=point) for point in points]
        validations = cross_validate(recipes, self._folds)
        best, self._fair = best_of(validations)
        self._recipe, self._own = recipes[best], validations[best]
        if self._options.grid:
            rows = [
                {"parameters": dict(point), "accuracy": own.accuracy.mean, "chosen": at == best}
                for at, (point, own) in enumerate(zip(points, validations, strict=True))
            ]
            self._grid = sorted(rows, key=lambda row: -row["accuracy"])
        return self._recipe

    def finished(self, model: Model) -> tuple[Model, Findings]:
        """The model with its learner, if it takes one, and all that was found."""
        recipe, folds, own, fair = self._recipe, self._folds, self._own, self._fair
        samples, leaderboard = recipe.training.samples, None
        if parametric_method(model).name != "auto":
            model = recipe.with_learner(model)
        else:
            from rsclass.methods.auto import fit_members, search

            found = search(recipe.examples, **METHODS["auto"].arguments(recipe.parameters))
            model = replace(model, learner=found.learner, learner_method="auto")
            leaderboard = found.leaderboard
            # The curve refits the members that were chosen, and does not search again.
            recipe, own = replace(recipe, learn=partial(fit_members, found.shares)), None
            if fair is None and model.method == "auto":
                fair = Validation(samples, recipe.training.class_weights, **vars(found.held_out))
                folds = deal_folds(samples.classes, samples.groups, DEFAULT_FOLDS, recipe.seed)
                warn_unvalidated(samples, folds)
        if fair is None or folds is None:
            return model, Findings(leaderboard=leaderboard)
        nested = leaderboard is not None and self._fair is not None
        return model, Findings(
            describe_validation(fair, self._data, self._options) | {"nested": nested},
            suspects(fair, self._data.training.samples),
            self._grid,
            leaderboard,
            learning_curve(recipe, folds, own) if self._wants_curve else None,
        )
