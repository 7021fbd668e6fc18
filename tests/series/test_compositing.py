from functools import partial

import numpy as np
import pytest
from seasons import reference

from rsclass.series.compositing import Compositor

REDUCERS = {
    "median": np.nanmedian,
    "mean": np.nanmean,
    "min": np.nanmin,
    "max": np.nanmax,
    "p10": partial(np.nanpercentile, q=10),
    "p97.5": partial(np.nanpercentile, q=97.5),
}


def composited(values, valid, periods, count, statistics):
    out = np.empty((count, len(statistics) * values.shape[1], values.shape[2]), values.dtype)
    compositor = Compositor(out, statistics, values.dtype, [(1, 0)] * values.shape[1])
    for period in range(count):
        compositor.add(values[periods == period], valid[periods == period])
    return np.where(compositor.valid, out, np.nan)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
def test_every_statistic_and_gap_is_numpy_s(dtype):
    random = np.random.default_rng(0)
    periods = np.array([1, 2, 2, 5, 5, 5, 5, 5, 6, 6, 6])
    low, high = (-1, 1) if "float" in dtype else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = random.uniform(low, high, (len(periods), 2, 600)).astype(dtype)
    values[..., :20] = high  # the value that also stands in for gaps while sorting
    valid = random.random((len(periods), 600)) < np.linspace(1, 0, 600)
    with_gaps = np.where(valid[:, None], values, np.nan).astype(float)
    if "float" in dtype:
        values = with_gaps.astype(dtype)
    expected = np.hstack([reference(with_gaps, periods, 8, how) for how in REDUCERS.values()])
    found = composited(values, valid, periods, 8, list(REDUCERS))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 if "float" in dtype else 0.51)


def test_any_number_of_dates_is_sorted():
    random = np.random.default_rng(0)
    for dates in [*range(1, 40), 64, 65, 137]:
        values = random.integers(0, 1000, (dates, 1, 200)).astype("uint16") * 2
        found = composited(values, np.ones((dates, 200), bool), np.zeros(dates), 1, ["median"])
        np.testing.assert_array_equal(found[0], np.median(values, axis=0))
