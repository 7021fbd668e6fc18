"""From the values in a raster of classes to positions in a legend."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rsclass.errors import RsclassError
from rsclass.kernels.counting import look_up
from rsclass.raster.file import Raster

_UNKNOWN = 0xFFFF  # the position of a value that is no class


class Lookup:
    """`positions` has each value that the raster may hold; any other is an `error`."""

    def __init__(
        self, raster: Raster, positions: Mapping[Any, int], missing: int, error: type[RsclassError]
    ) -> None:
        self._path, self._missing, self._error = raster.path, missing, error
        self._codes, self._positions = np.array(sorted(positions.items())).T
        dtype = np.dtype(raster.dtypes[0])
        self._table = self._search(every_value(dtype)) if dtype.itemsize <= 2 else None

    def __call__(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The positions, as uint16, and `missing` where a value is not `known`."""
        if self._table is None:
            positions = np.where(known, self._search(values), np.uint16(self._missing))
        else:
            positions = np.empty(values.shape, np.uint16)
            look_up(bits(values), known.ravel(), self._table, self._missing, positions.ravel())
        if positions.max() == _UNKNOWN:
            raise self._error(
                f"{self._path} holds the value {values[positions == _UNKNOWN][0]}, which is not in "
                "its legend. If you edited the map, remove its RSCLASS tags (gdal_edit -unsetmd)."
            )
        return positions

    def _search(self, values: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted(self._codes[:-1], values)
        found = self._codes[nearest] == values
        return np.where(found, self._positions[nearest], _UNKNOWN).astype(np.uint16)


def every_value(dtype: np.dtype) -> np.ndarray:
    """All the values of a type of one or two bytes, in the order of their bits."""
    return np.arange(1 << 8 * dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


def bits(values: np.ndarray) -> np.ndarray:
    """Flat indexes into `every_value`."""
    return values.ravel().view(f"u{values.itemsize}")
