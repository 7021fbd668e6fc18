"""How to assess and to sample. This module stays light: the command line's help imports it."""

from dataclasses import dataclass

from rsclass.errors import OptionError, require_choice
from rsclass.staging import PathLike

DESIGNS = ("stratified", "random")
MATCHES = ("id", "name")
ALLOCATIONS = ("minimum", "proportional", "equal")

STANDARD_ERROR, EXPECTED_ACCURACY, MINIMUM_POINTS = 0.02, 0.8, 50


@dataclass(frozen=True, kw_only=True)
class AssessmentOptions:
    """Each field is the command-line option of the same name."""

    design: str | None = None  # by default, the one that the reference records, if any
    match: str | None = None  # by default, ids where the reference has them
    level: int | None = None
    nodata: float | None = None  # of the map
    areas: PathLike | None = None  # the strata's sizes, beside a table
    pixel_size: float | None = None  # in metres, beside a table

    def __post_init__(self) -> None:
        require_choice("--design", self.design, (*DESIGNS, "none"))
        require_choice("--match", self.match, MATCHES)
        if self.pixel_size is not None and not 0 < self.pixel_size < 1e7:
            raise OptionError(f"--pixel-size is a length in metres, not {self.pixel_size:g}.")

    def allow_only(self, subject: str, *names: str) -> None:
        for name, value in vars(self).items():
            if value is not None and name not in names:
                option = "--" + name.replace("_", "-")
                raise OptionError(f"{option} does not apply to {subject}. Leave it out.")


@dataclass(frozen=True, kw_only=True)
class SamplingOptions:
    """Each field is the command-line option of the same name."""

    design: str = "stratified"
    size: int | None = None
    standard_error: float | None = None  # of the overall accuracy; sets the size
    allocation: str | None = None
    minimum: int | None = None
    expected_accuracy: tuple[str, ...] = ()  # "0.8" for every class, "forest=0.9" for one

    def __post_init__(self) -> None:
        require_choice("--design", self.design, DESIGNS)
        require_choice("--allocation", self.allocation, ALLOCATIONS)
        if self.size is not None and self.standard_error is not None:
            raise OptionError("--standard-error sets the size. Give it or -n, not both.")
        error = self.standard_error
        if error is not None and not 0 < error < 0.5:
            raise OptionError(f"--standard-error is a fraction such as 0.01, not {error:g}.")
        if self.design == "random" and (self.allocation or self.minimum):
            raise OptionError(
                "A random sample has no strata. Leave --allocation and --minimum out."
            )
        if self.minimum is not None and self.allocation not in (None, "minimum"):
            raise OptionError(
                f"--minimum does not apply to --allocation {self.allocation}. Leave it out."
            )
