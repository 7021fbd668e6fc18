"""The options of training. This module stays light, because `--help` imports it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rsclass.errors import OptionError

MOST_FOLDS = 100
DEFAULT_SUGGESTIONS = 30


@dataclass(frozen=True, kw_only=True)
class ValidationOptions:
    """Each field is the command-line option of the same name."""

    cv: int | None = None
    cv_block: float | None = None
    grid: Mapping[str, Sequence[object]] = field(default_factory=dict)
    learning_curve: bool = False

    def __post_init__(self) -> None:
        if self.cv is not None and not 2 <= self.cv <= MOST_FOLDS:
            raise OptionError(f"--cv takes from 2 to {MOST_FOLDS} folds, not {self.cv}.")
        if self.cv_block is not None and not 0 < self.cv_block < math.inf:
            raise OptionError(f"--cv-block must be a length above 0, not {self.cv_block}.")
        for name, values in self.grid.items():
            if isinstance(values, str) or not values:
                raise OptionError(f"The grid must give {name} a list of one value or more.")
