"""The groups of pixels that are held out together: places, or spatial blocks."""

import numpy as np

from rsclass.errors import OptionError
from rsclass.labels.patches import components
from rsclass.samples import Samples

_LEAST_BLOCK_PIXELS = 5


def places(samples: Samples) -> np.ndarray:
    """The samples' groups, with those joined that cover the same ground in several scenes."""
    if samples.coordinates is None or not np.ptp(samples.scenes):
        return samples.groups
    spots = samples.groups.max() + 1 + _numbered(samples.coordinates)
    return components(samples.groups, samples.groups, spots)


def blocks(samples: Samples, side: float, pixel_size: float = 0) -> np.ndarray:
    """Squares of `side` map units. A place that fits in one goes whole to that of its centre."""
    if samples.coordinates is None:
        raise OptionError("--cv-block needs coordinates. Give the table the columns x and y.")
    if side < _LEAST_BLOCK_PIXELS * pixel_size:
        raise OptionError(
            f"--cv-block {side:g} would test pixels beside those that were learnt. It is in map "
            f"units, and a pixel is {pixel_size:g}: give {_LEAST_BLOCK_PIXELS * pixel_size:g} "
            "or more."
        )
    offsets = samples.coordinates - samples.coordinates.min(axis=0)
    if side > offsets.max():
        raise OptionError(
            f"--cv-block {side:g} puts all the labels in one block: they span {offsets.max():g} "
            "map units. Give a smaller size."
        )
    _, groups = np.unique(places(samples), return_inverse=True)
    low, high = np.full((groups.max() + 1, 2), np.inf), np.zeros((groups.max() + 1, 2))
    np.minimum.at(low, groups, offsets)
    np.maximum.at(high, groups, offsets)
    fits = (high - low).max(axis=1, keepdims=True) < side
    return _numbered(np.where(fits[groups], (low + high)[groups] / 2, offsets) // side)


def _numbered(points: np.ndarray) -> np.ndarray:
    return np.unique(points, axis=0, return_inverse=True)[1].ravel()
