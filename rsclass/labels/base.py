"""What every kind of labels offers, once laid on a grid."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike
from rasterio.windows import Window

from rsclass.legend import Legend


@dataclass(frozen=True)
class LabelledPixels:
    """The labels in one window. A pixel with several points appears once for each."""

    pixels: np.ndarray  # flat indexes into the window
    classes: np.ndarray  # positions in the legend
    groups: np.ndarray | None  # the feature of each; None for a raster
    contested: int  # pixels left out because polygons of two classes cover them


class Labels(Protocol):
    """It pickles, and is safe to use from any thread."""

    @property
    def kind(self) -> Literal["polygons", "points", "raster"]: ...

    @property
    def legend(self) -> Legend: ...

    @property
    def files(self) -> list[str]: ...

    @property
    def fingerprint(self) -> str:
        """A digest of the content, which survives a copy under another name."""
        ...

    @property
    def labelled_features(self) -> np.ndarray:
        """The groups that have a class, whether or not they cover a pixel; none for a raster."""
        ...

    def group_name(self, group: int) -> str:
        """How a user finds a feature or, in a raster, the patch at a flat index of the grid."""
        ...

    def explain_idle(
        self, used: np.ndarray, on_nodata: ArrayLike = (), eroded: ArrayLike = ()
    ) -> list[str]:
        """A sentence for each cause that kept features from being `used`."""
        ...

    def touches(self, window: Window) -> bool:
        """False only if the window surely has no label."""
        ...

    def within(self, window: Window) -> LabelledPixels: ...
