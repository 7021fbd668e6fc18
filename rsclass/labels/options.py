"""How to read labels. This module stays light, because the command line's help imports it."""

from dataclasses import dataclass

from rsclass.errors import require_choice
from rsclass.staging import PathLike

ZERO_CHOICES = ("class", "unlabelled")


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """Each field is the command-line option of the same name."""

    field: str | None = None
    name_field: str | None = None
    layer: str | None = None
    layers_as_classes: bool = False  # each layer or file is one class, named after it
    legend: PathLike | None = None  # a file or a built-in scheme with names, colours and parents
    zero: str | None = None  # what 0 means in a label raster; by default, what its pixels show

    def __post_init__(self) -> None:
        require_choice("--zero", self.zero, ZERO_CHOICES)
