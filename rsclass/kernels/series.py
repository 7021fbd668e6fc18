"""Composites: statistics of each period's valid dates, and straight lines across the gaps.

Periods come one at a time, so only one period's dates are ever in memory. Dates are sorted by a
network of comparisons, which has no branches and so runs on many pixels at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.simd import (
    any_lane,
    convert,
    load,
    load_like,
    maximum,
    minimum,
    smaller_number,
    spread,
    store,
    where,
)

CHUNK = 512  # pixels at a time, and the fewest
LANES = 32  # of 16 bits
_ROUNDER = 1.5 * 2**23  # adding it leaves a float32 no fraction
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
    periods: ndarray  # int16; -1 before the first


class Scratch(NamedTuple):
    dates: ndarray  # (dates, CHUNK)
    counts: ndarray  # (CHUNK,), int16
    ranks: ndarray  # (statistics, CHUNK), int16
    shares: ndarray  # (statistics, CHUNK): of the way from that rank to the next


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
    for first in range(0, pixels, CHUNK):
        start = min(first, pixels - CHUNK)  # doing a pixel twice changes nothing
        _rank(valid, start, statistics.quantiles, scratch)
        for band in range(bands):
            for day in range(dates):
                for at in range(0, CHUNK, LANES):
                    flags = load(valid, (day, start + at), LANES)
                    own = load_like(stack, (day, band, start + at), flags)
                    store(scratch.dates, (day, at), where(flags > 0, own, statistics.largest[0]))
            for step in range(network.shape[0]):
                _order(scratch.dates[network[step, 0]], scratch.dates[network[step, 1]])
            units = statistics.scales[band], statistics.offsets[band]
            for which in range(statistics.quantiles.size):
                layer, quantile = which * bands + band, statistics.quantiles[which]
                for at in range(0, CHUNK, LANES):
                    if quantile == MEAN:
                        values = _mean(scratch, dates, at)
                    else:
                        values = _quantile(scratch, dates, quantile, which, at)
                    is_seen = load(scratch.counts, at, 64) > 0
                    _record(values, is_seen, (period, layer, start + at), latest, stack, units, out)
        for at in range(0, CHUNK, LANES):
            is_seen, before = load(scratch.counts, at, 64) > 0, load(latest.periods, start + at, 64)
            store(latest.periods, start + at, where(is_seen, period, before))


@jit
def _rank(valid: ndarray, start: int, quantiles: ndarray, scratch: Scratch) -> None:
    """Where each quantile lies among a pixel's sorted dates, as in NumPy's linear method."""
    for at in range(0, CHUNK, LANES):
        counts = spread(0, load(scratch.counts, at, 64))
        for day in range(len(valid)):
            counts += convert(load(valid, (day, start + at), LANES), np.int16)
        store(scratch.counts, at, counts)
        for which in range(quantiles.size):
            place = convert(counts - 1, np.float64) * quantiles[which]
            ranks = convert(place, np.int16)
            share = convert(place - convert(ranks, np.float64), scratch.shares.dtype)
            store(scratch.ranks, (which, at), ranks)
            store(scratch.shares, (which, at), share)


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
def _mean(scratch: Scratch, dates: int, at: int) -> Any:
    counts = load(scratch.counts, at, 64)
    total = spread(0, convert(counts, np.float64))
    for day in range(dates):
        own = convert(load_like(scratch.dates, (day, at), counts), np.float64)
        total += where(counts > day, own, 0)
    return convert(total / convert(counts, np.float64), scratch.shares.dtype)


@jit
def _quantile(scratch: Scratch, dates: int, quantile: float, which: int, at: int) -> Any:
    ranks = load(scratch.ranks, (which, at), 64)
    low = high = convert(spread(0, ranks), scratch.dates.dtype)
    for day in range(int(quantile * (dates - 1)) + 1 if dates else 0):
        low = where(ranks == day, load_like(scratch.dates, (day, at), ranks), low)
        following = load_like(scratch.dates, (min(day + 1, dates - 1), at), ranks)
        high = where(ranks == day, following, high)
    shares = load_like(scratch.shares, (which, at), ranks)
    first, second = convert(low, scratch.shares.dtype), convert(high, scratch.shares.dtype)
    return first + where(shares > 0, (second - first) * shares, 0)


@jit
def _record(
    values: Any,
    is_seen: Any,
    place: tuple[int, int, int],
    latest: Latest,
    stack: ndarray,
    units: tuple[float, float],
    out: ndarray,
) -> None:
    """Write a period's values, and put the gap before them on the line from the last values."""
    period, layer, at = place
    last, before = load_like(latest.values, (layer, at), values), load(latest.periods, at, 64)
    since = convert(before, latest.values.dtype)
    for gap in range(period - 1, -1, -1):
        is_open = is_seen & (before < gap)
        if not any_lane(is_open):
            break
        line = last + (values - last) * ((gap - since) / (period - since))
        mended = convert(_converted(where(before < 0, values, line), stack, units), out.dtype)
        kept = load_like(out, (gap, layer, at), values)
        store(out, (gap, layer, at), where(is_open, mended, kept))
    newest = where(is_seen, values, last)
    store(latest.values, (layer, at), newest)
    store(out, (period, layer, at), convert(_converted(newest, stack, units), out.dtype))


@jit
def _converted(values: Any, stack: ndarray, units: tuple[float, float]) -> Any:
    """Integers stay whole, so that a series has the very values of its stack on disk."""
    is_real = isinstance(stack.dtype.type(0), (np.float32, np.float64))
    return (values if is_real else values + _ROUNDER - _ROUNDER) * units[0] + units[1]
