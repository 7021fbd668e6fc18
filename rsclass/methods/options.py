"""The options of the decision chain. This module stays light, because `--help` imports it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from rsclass.errors import OptionError, require_choice
from rsclass.methods.table import method_names
from rsclass.staging import PathLike

OVERLAP_CHOICES = ("parametric", "order", "unclassified")
UNCLASSIFIED_CHOICES = ("parametric", "unclassified")
# Each way to use context, with the default, least and greatest of its size in pixels.
CONTEXT_SIZES = {"smooth": (11, 1, 31), "superpixels": (10, 3, 32)}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Each field is the command-line option of the same name. None keeps the model's default."""

    overlap: str | None = None
    unclassified: str | None = None
    parametric: str | None = None
    regions: PathLike | None = None
    priors: PathLike | Mapping[str, float] | None = None  # "equal", "sample", a file, or by class
    reject: float | None = None
    max_distance: float | None = None
    min_confidence: float | None = None
    context: bool | None = None  # a method or a size implies it
    context_method: str | None = None
    context_size: int | None = None
    level: int | None = None
    feature_rasters: Mapping[str, PathLike] | None = None  # by the names that the model has

    def __post_init__(self) -> None:
        require_choice("--overlap", self.overlap, OVERLAP_CHOICES)
        require_choice("--unclassified", self.unclassified, UNCLASSIFIED_CHOICES)
        require_choice("--parametric", self.parametric, method_names("rule", "learner"))
        require_choice("--context-method", self.context_method, CONTEXT_SIZES)
        if self.reject is not None and not 0 < self.reject < 1:
            raise OptionError(f"--reject takes a probability such as 0.01, not {self.reject}.")
        if self.max_distance is not None and not 0 < self.max_distance < math.inf:
            raise OptionError(f"--max-distance must be above 0, not {self.max_distance}.")
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise OptionError(f"--min-confidence must be from 0 to 1, not {self.min_confidence}.")
        if self.level is not None and not (type(self.level) is int and self.level > 0):
            raise OptionError(f"--level must be a whole number from 1, not {self.level}.")
        self._settle_context()
        paths = {name: os.fspath(path) for name, path in (self.feature_rasters or {}).items()}
        object.__setattr__(self, "feature_rasters", paths or None)

    def _settle_context(self) -> None:
        if not isinstance(self.context, bool | None):
            raise OptionError(f"context is True or False, not '{self.context}'.")
        if self.context is None and (self.context_method or self.context_size is not None):
            object.__setattr__(self, "context", True)
        _, low, high = CONTEXT_SIZES[self.context_method or "smooth"]
        size = self.context_size
        if size is not None and not (type(size) is int and low <= size <= high):
            raise OptionError(f"--context-size must be from {low} to {high} pixels, not {size}.")
