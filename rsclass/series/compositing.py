"""From the dates of one window to its periods, on arrays."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from rsclass.errors import OptionError
from rsclass.kernels import aligned
from rsclass.kernels.series import CHUNK, MEAN, Latest, Scratch, Statistics, add_period

_QUANTILES = {"median": 0.5, "mean": MEAN, "min": 0.0, "max": 1.0}


def quantile_of(statistic: str) -> float:
    if statistic in _QUANTILES:
        return _QUANTILES[statistic]
    if re.fullmatch(r"p([0-9]{1,2}(\.[0-9]+)?|100)", statistic):
        return float(statistic[1:]) / 100
    raise OptionError(
        f"There is no statistic '{statistic}'. Choose from: {', '.join(_QUANTILES)}, count, "
        "or a percentile as in p90."
    )


class Compositor:
    """Fills `out` (periods, layers, pixels), given each period's dates in turn."""

    def __init__(
        self,
        out: np.ndarray,
        statistics: Sequence[str],
        stored: np.dtype,
        units: Sequence[tuple[float, float]],
    ) -> None:
        """`units` has each band's scale and offset, from `stored` values to those of `out`."""
        self._out, self._period, pixels = out, 0, max(out.shape[2], CHUNK)
        self._padded = _padded(out)
        self._real = real = np.promote_types(stored, np.float32)
        scales, offsets = np.array(units, real).T.copy()
        largest = np.array([np.inf if stored.kind == "f" else np.iinfo(stored).max], stored)
        quantiles = np.array([quantile_of(name) for name in statistics], float)
        self._statistics = Statistics(quantiles, scales, offsets, largest)
        self._latest = Latest(
            np.zeros((len(quantiles) * len(units), pixels), real), np.full(pixels, -1, np.int16)
        )

    @property
    def valid(self) -> np.ndarray:
        """The pixels that have had a valid date."""
        return self._latest.periods[: self._out.shape[2]] >= 0

    def add(self, stack: np.ndarray, valid: np.ndarray) -> None:
        """The next period's (dates, bands, pixels) and (dates, pixels). There may be no date."""
        count = len(self._statistics.quantiles)
        scratch = Scratch(
            dates=aligned((len(stack), CHUNK), stack.dtype),
            counts=np.empty(CHUNK, np.int16),
            ranks=np.empty((count, CHUNK), np.int16),
            shares=np.empty((count, CHUNK), self._real),
        )
        given = _padded(stack), _padded(valid.view(np.uint8)), _sorting_network(len(stack))
        add_period(*given, self._statistics, self._period, self._latest, scratch, self._padded)
        if self._padded is not self._out:
            self._out[:] = self._padded[..., : self._out.shape[2]]
        self._period += 1


def _padded(values: np.ndarray) -> np.ndarray:
    """With at least as many pixels as the kernel takes at once."""
    if values.shape[-1] >= CHUNK:
        return values
    padded = np.zeros((*values.shape[:-1], CHUNK), values.dtype)
    padded[..., : values.shape[-1]] = values
    return padded


@cache
def _sorting_network(size: int) -> np.ndarray:
    """The pairs to put in order, by Batcher's merge exchange (Knuth, TAOCP 3, 5.2.2 M)."""
    pairs: list[tuple[int, int]] = []
    top = stride = 1 << max(size - 1, 0).bit_length() >> 1
    while stride:
        merged, side, distance = top, 0, stride
        while distance:
            pairs += [(i, i + distance) for i in range(size - distance) if i & stride == side]
            distance, merged, side = merged - stride, merged >> 1, stride
        stride >>= 1
    return np.array(pairs, np.int64).reshape(-1, 2)
