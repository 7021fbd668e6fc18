"""What the inspection of a scene found, for notes and for `info`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    kind: Literal["fill", "lossy_rim", "empty_bands"]
    message: str
    bands: tuple[str, ...] = ()
