"""Composites: statistics of each period's valid dates, and straight lines across the gaps.

Periods come one at a time, so only one period's dates are ever in memory. Dates are sorted by a
network of comparisons, which has no branches and so runs on many pixels at once.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.simd import load, maximum, minimum, smaller_number, store

CHUNK = 256  # pixels at a time
MEAN = -1.0  # in place of a quantile


class Statistics(NamedTuple):
    """Layers run statistic by statistic, and band by band within each."""

    quantiles: ndarray  # from 0 to 1, or MEAN
    scales: ndarray  # of each band, from stored values to the output's
    offsets: ndarray
    largest: ndarray  # the one stored value that sorts last


class Latest(NamedTuple):
    """What each pixel had in its latest period with a valid date."""

    values: ndarray  # (layers, pixels), not rounded
    periods: ndarray  # int32; -1 before the first


class Scratch(NamedTuple):
    dates: ndarray  # (dates, CHUNK)
    counts: ndarray  # (CHUNK,), int32
    ranks: ndarray  # (statistics, CHUNK), int32
    shares: ndarray  # (statistics, CHUNK): of the way from that rank to the next
    values: ndarray  # (2, CHUNK)


@kernel
def add_period(
    stack: ndarray,
    valid: ndarray,
    network: ndarray,
    statistics: Statistics,
    period: int,
    latest: Latest,
    scratch: Scratch,
    out: ndarray,
) -> None:
    """Write `period` of `out` (periods, layers, pixels), and mend the gaps that it closes.

    `stack` is (dates, bands, pixels). A pixel with no `valid` date repeats its latest value.
    """
    dates, bands, pixels = stack.shape
    for start in range(0, pixels, CHUNK):
        size = min(CHUNK, pixels - start)
        counts, before = scratch.counts[:size], latest.periods[start : start + size]
        _count(valid, start, counts)
        _rank(counts, statistics.quantiles, scratch)
        earliest = np.int32(period)
        for i in range(size):
            earliest = min(earliest, before[i] if counts[i] > 0 else np.int32(period))

        for band in range(bands):
            for day in range(dates):
                row = scratch.dates[day, :size]
                _load(stack[day, band, start:], valid[day, start:], statistics.largest[0], row)
            for step in range(network.shape[0]):
                _order(scratch.dates[network[step, 0]], scratch.dates[network[step, 1]])
            units = statistics.scales[band], statistics.offsets[band]
            for which in range(statistics.quantiles.size):
                layer, values = which * bands + band, scratch.values[0, :size]
                if statistics.quantiles[which] == MEAN:
                    _mean(scratch.dates, dates, counts, values)
                else:
                    _quantile(scratch, dates, statistics.quantiles[which], which, values)
                last = latest.values[layer, start:]
                for gap in range(earliest + 1, period):
                    target = out[gap, layer, start:]
                    _bridge(last, before, values, counts, gap, period, stack, units, target)
                newest, target = scratch.values[1], out[period, layer, start:]
                _carry(values, counts, last, newest)
                for i in range(size):
                    last[i] = value = newest[i]
                    target[i] = _converted(value, stack, units)
        for i in range(size):
            before[i] = np.int32(period) if counts[i] > 0 else before[i]


@jit
def _count(valid: ndarray, start: int, counts: ndarray) -> None:
    counts[:] = 0
    for day in range(valid.shape[0]):
        row = valid[day, start:]
        for i in range(counts.size):
            counts[i] += row[i]


@jit
def _rank(counts: ndarray, quantiles: ndarray, scratch: Scratch) -> None:
    """Where each quantile lies among a pixel's sorted dates, as in NumPy's linear method."""
    for which in range(quantiles.size):
        ranks, shares, quantile = scratch.ranks[which], scratch.shares[which], quantiles[which]
        for i in range(counts.size):
            place = quantile * np.int32(counts[i] - 1)
            ranks[i], shares[i] = np.int32(place), place - np.floor(place)


@jit
def _load(values: ndarray, valid: ndarray, largest: float, row: ndarray) -> None:
    for i in range(row.size):
        value = values[i]
        row[i] = value if valid[i] else largest


@jit
def _order(low: ndarray, high: ndarray) -> None:
    for line in range(CHUNK * low.itemsize // 64):
        at = line * (64 // low.itemsize)
        first, second = load(low, at, 64), load(high, at, 64)
        if isinstance(low[0], (np.float32, np.float64)):
            store(low, at, smaller_number(first, second))
            store(high, at, smaller_number(first * -1, second * -1) * -1)
        else:
            store(low, at, minimum(first, second))
            store(high, at, maximum(first, second))


@jit
def _mean(ordered: ndarray, dates: int, counts: ndarray, values: ndarray) -> None:
    for i in range(values.size):
        total = 0.0
        for day in range(min(counts[i], dates)):
            total += ordered[day, i]
        values[i] = total / counts[i]


@jit
def _quantile(scratch: Scratch, dates: int, quantile: float, which: int, values: ndarray) -> None:
    ranks, shares, real = scratch.ranks[which], scratch.shares[which], values.dtype.type
    values[:] = 0
    for day in range(int(quantile * (dates - 1)) + 1 if dates else 0):
        row, following = scratch.dates[day], scratch.dates[min(day + 1, dates - 1)]
        for i in range(values.size):
            low, high, share = real(row[i]), real(following[i]), shares[i]
            value = low + ((high - low) * share if share > 0 else real(0))
            values[i] += value if ranks[i] == np.int32(day) else real(0)


@jit
def _carry(values: ndarray, counts: ndarray, last: ndarray, newest: ndarray) -> None:
    """Not straight into `last`, which LLVM would do by a masked store. That is slow on AMD."""
    for i in range(values.size):
        value, kept = values[i], last[i]
        newest[i] = value if counts[i] > 0 else kept


@jit
def _bridge(
    last: ndarray,
    before: ndarray,
    values: ndarray,
    counts: ndarray,
    gap: int,
    period: int,
    stack: ndarray,
    units: tuple[float, float],
    target: ndarray,
) -> None:
    """Put period `gap` on the line from the `last` values to these, where it lies between them."""
    real = values.dtype.type
    for i in range(values.size):
        since, kept = real(before[i]), target[i]
        line = last[i] + (values[i] - last[i]) * ((real(gap) - since) / (real(period) - since))
        value = target.dtype.type(_converted(values[i] if since < 0 else line, stack, units))
        target[i] = value if (counts[i] > 0) & (since < real(gap)) else kept


@jit
def _converted(value: float, stack: ndarray, units: tuple[float, float]) -> float:
    """Integers stay whole, so that a series has the very values of its stack on disk."""
    is_real = isinstance(stack.dtype.type(0), (np.float32, np.float64))
    return (value if is_real else np.rint(value)) * units[0] + units[1]
