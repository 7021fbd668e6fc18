"""A date whose unnamed bands come in another order is refused, and a season is not."""

import numpy as np
import pytest
import rasterio
from seasons import days_from, simulate_season, with_gaps, write_dates
from support import DATA, needs_data, refusal, run

from rsclass.series.order import find_reordered

DAYS = days_from("2021-05-01", 6, 10)


@pytest.mark.parametrize("order", [[5, 4, 3, 2, 1, 0], [0, 1, 3, 2, 4, 5]])
def test_the_reordered_date_is_named(tmp_path, order):
    values = np.array([own[:, ::4, ::4] for _, own, _, _ in simulate_season(DAYS)], "uint16")
    output = "-o", tmp_path / "stack.tif", "--overwrite"
    run("composite", *write_dates(tmp_path, DAYS, values, names=None), *output)
    values[3:] = values[3:, order]
    files = write_dates(tmp_path, DAYS, values, names=None)
    assert f"{files[3]} seem to be in another order" in refusal("composite", *files, *output)
    run("composite", *files, *output, "--by-position")


@needs_data
def test_on_real_dates():
    paths = sorted(DATA.glob("tanzania-s2-gaps/*.tif"))
    values = with_gaps(np.array([rasterio.open(path).read()[:, ::3, ::3] for path in paths], float))
    values, days = values.reshape(*values.shape[:2], -1), days_from("2020-01-01", len(paths))
    valid = ~np.isnan(values).any(axis=1)
    assert find_reordered(days, values, valid) is None
    values[12] = values[12, ::-1].copy()
    assert find_reordered(days, values, valid) == days[12]
