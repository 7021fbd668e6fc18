"""`auto` in a year whose weather differs from the training's."""

import numpy as np
import pytest
from seasons import days_from, write_dates
from support import read_raster, run, write_raster

ROWS, COLUMNS = np.indices((40, 48))
GRASS = COLUMNS % 24 >= 18  # the rest is forest
LEARNT = ROWS < 20


def write_year(folder, year, snowy, cloudy):
    """Monthly NDVI. Grass is a little paler than forest in summer, and far paler under snow."""
    random = np.random.default_rng(year)
    days = days_from(f"{year}-01-16", 12, 30)
    values = []
    for day in days:
        ndvi = 0.55 - 0.15 * np.cos((day.month - 1) * np.pi / 6)
        ndvi -= 0.07 * GRASS * (day.month in (6, 7, 8))
        if day.month in snowy:
            ndvi = np.where(GRASS, 0.05, 0.25)
        values.append([ndvi + random.normal(0, 0.05, GRASS.shape)])
    clear = [at for at, day in enumerate(days) if day.month not in cloudy]
    values = np.float32(values)[clear]
    write_dates(folder, [days[at] for at in clear], values, names=["NDVI"], nodata=None)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snow")
    dates = write_year(folder / "dates", 2021, snowy=(1, 11, 12), cloudy=())
    labels = write_raster(folder / "labels.tif", np.uint8((1 + GRASS) * LEARNT), nodata=0)
    season = "--series", "--start", "2021-01-01", "--end", "2021-12-31", "--every", "1m"
    run(
        "train",
        dates,
        *season,
        "-l",
        labels,
        "-m",
        "auto",
        "-p",
        "budget=1",
        "-o",
        folder / "m.rsc",
    )
    return folder / "m.rsc"


@pytest.mark.parametrize(
    ("snowy", "cloudy"),
    [((1, 11, 12), ()), ((1,), ()), ((1,), (10, 11)), ((1, 2), (4, 11))],
    ids=["the same", "less snow", "and a cloudy autumn", "later snow"],
)
def test_no_class_vanishes_when_the_snow_falls_in_other_months(model, tmp_path, snowy, cloudy):
    dates = write_year(tmp_path / "dates", 2022, snowy, cloudy)
    run("classify", dates, "--start", "2022-01-01", "--model", model, "-o", tmp_path / "map.tif")
    found = read_raster(tmp_path / "map.tif").squeeze()
    assert np.mean(found[GRASS & ~LEARNT] == 2) > 0.9
    assert np.mean(found[~GRASS & ~LEARNT] == 1) > 0.9
