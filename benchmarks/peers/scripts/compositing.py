"""Period medians with their gaps filled, in NumPy."""

import numpy as np


def median(stack: np.ndarray, library: str) -> np.ndarray:
    """Of (dates, bands, pixels), with 0 as nodata. Sorting is faster than np.nanmedian."""
    valid = stack.all(axis=1, keepdims=True)
    counts = valid.sum(axis=0, dtype=np.int16)
    if library == "nanmedian":
        return np.nanmedian(np.where(valid, stack, np.float32("nan")), axis=0)
    if len(stack) <= 2:
        middle = (stack * valid).sum(axis=0, dtype=np.float32) / counts.clip(1).astype(np.float32)
    else:
        ordered = np.sort(np.where(valid, stack, 65535), axis=0)
        low, high = (
            np.take_along_axis(ordered, at[None] // 2, 0)[0] for at in (counts - 1, counts)
        )
        middle = (low.astype(np.float32) + high) / 2
    middle[:, counts[0] == 0] = np.nan
    return middle


def composite(stack: np.ndarray, period_of: np.ndarray, library: str = "numpy") -> np.ndarray:
    """(periods x bands, pixels), with straight lines across gaps, and 0 where no date is clear."""
    medians = np.array([median(stack[period_of == p], library) for p in range(period_of[-1] + 1)])
    known, count = ~np.isnan(medians[:, 0]), len(medians)
    axis = np.arange(count, dtype=np.int16)[:, None]
    before = np.maximum.accumulate(np.where(known, axis, -1))
    after = np.minimum.accumulate(np.where(known, axis, count)[::-1])[::-1]
    period, pixel = np.nonzero(~known & known.any(axis=0))
    before, after = before[period, pixel], after[period, pixel]
    before, after = np.where(before < 0, after, before), np.where(after == count, before, after)
    share = ((period - before) / (after - before).clip(1)).astype(np.float32)[:, None]
    first, last = medians[before, :, pixel], medians[after, :, pixel]
    medians[period, :, pixel] = first + (last - first) * share
    medians[..., ~known.any(axis=0)] = 0
    return np.rint(medians, out=medians).reshape(-1, medians.shape[2])
