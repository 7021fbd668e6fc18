"""An undeclared change of units is refused with its date, and weather is not."""

import numpy as np
import pytest
import rasterio
from seasons import days_from, simulate_season, with_gaps, write_dates
from support import DATA, needs_data, refusal, run, run_json

from rsclass.series.steps import find_step

DAYS = days_from("2021-11-01", 8, 20)
CHANGES = {
    "offset": lambda values: values + 1000,
    "reflectance": lambda values: values / 1e4,
    "counts": lambda values: (values / 1e4 + 0.2) / 2.75e-5,
}


@pytest.fixture(scope="module")
def dates():
    """Dark enough for reflectance x 10,000, with the clouds left in."""
    return np.array([values[:, ::4, ::4] for _, values, _, _ in simulate_season(DAYS)]) / 3


def step_in(values, days=None):
    values = values.reshape(*values.shape[:2], -1)
    days = days or days_from("2020-01-01", len(values))
    return find_step(days, values, ~np.isnan(values).any(axis=1))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("changed", [slice(1, None), slice(5, None), slice(6, None), slice(3, 4)])
def test_the_first_changed_date_is_named(dates, change, changed):
    values = dates.copy()
    values[changed] = CHANGES[change](values[changed])
    assert step_in(values, DAYS).after == DAYS[changed][0]


def test_one_clear_date_is_enough(dates):
    values = np.where(dates < 2600, dates, np.nan)
    values[-1] += 1000
    assert step_in(values, DAYS).after == DAYS[-1]


def test_haze_and_overcast_days_are_no_step(dates):
    values = dates.copy()
    values[2] += np.array([1200, 900, 700, 400, 150, 100])[:, None, None]
    values[6:] = np.random.default_rng(0).normal(6000, 300, values[6:].shape)
    assert step_in(values) is None


def test_commands_refuse_it_or_show_it(tmp_path, dates):
    values = dates + 1000 * (np.arange(8) >= 5)[:, None, None, None]
    files = write_dates(tmp_path, DAYS, values.astype("uint16"), names=None)
    command = "composite", *files, "-o", tmp_path / "stack.tif"
    message = refusal(*command)
    assert f"change on {DAYS[5]}" in message and "offset of -1000" in message
    assert run_json("info", "--series", *files)["step"]["date"] == str(DAYS[5])
    run(*command, "--trust-units")


@pytest.mark.parametrize(
    ("names", "is_refused"), [(["B04", "B08"], True), (["ndvi", "evi"], False)]
)
def test_the_offset_in_two_bands_unless_they_are_indices(tmp_path, dates, names, is_refused):
    values = dates[:, 2:4] + 1000 * (np.arange(8) >= 5)[:, None, None, None]
    files = write_dates(tmp_path, DAYS, values.astype("uint16"), names=names)
    step = run_json("info", "--series", *files)["step"]
    assert (step and step["date"]) == (str(DAYS[5]) if is_refused else None)


def test_an_offset_that_is_declared_and_not_there(tmp_path, dates):
    """As in some of Earth Search's items. This land is too bright to fall below zero."""
    files = write_dates(tmp_path, DAYS, (dates + 700).astype("uint16"), names=None)
    for number, path in enumerate(files):
        with rasterio.open(path, "r+") as dataset:
            dataset.scales, dataset.offsets = [1e-4] * 6, [-0.1 * (number >= 5)] * 6
    command = "composite", *files, "-o", tmp_path / "stack.tif"
    assert "agree without their metadata's offset: pass --scale 0.0001." in refusal(*command)
    run(*command, "--scale", 0.0001)


@needs_data
def test_on_real_dates():
    def read(pattern):
        paths = sorted(DATA.glob(pattern))
        return np.array([rasterio.open(path).read()[:, ::3, ::3] for path in paths], float)

    cloudy = read("mato-grosso-modis-cube/[bnmr][lie][urd]*.tif").swapaxes(0, 1)
    assert step_in(read("slovenia-s2-ndvi-series/ndvi/*")) is None
    for values in (
        with_gaps(read("tanzania-s2-gaps/*.tif")) * 10,
        np.where(cloudy < -1e4, np.nan, cloudy),
    ):
        assert step_in(values) is None
        values[12:] += 1000
        assert step_in(values).after == days_from("2020-01-01", 13)[-1]
