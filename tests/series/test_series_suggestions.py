"""Labels that are suggested for another year are learnt from that year."""

import numpy as np
from assessed import label_sample
from seasons import TRUTH, cloudy_values, days_from, write_dates
from support import read_raster, run, write_raster


def test_points_of_another_year_are_read_in_it(tmp_path):
    rotated = TRUTH % TRUTH.max() + 1
    for year, truth in ((2023, TRUTH), (2024, rotated)):
        days = days_from(f"{year}-01-05", 24, 15)
        write_dates(tmp_path / "dates", days, cloudy_values(days, cloud=0, truth=truth))
    dates, model, points = tmp_path / "dates/*.tif", tmp_path / "m.rsc", tmp_path / "points.gpkg"
    labels = write_raster(tmp_path / "truth.tif", TRUTH)
    train = ["train", dates, "--series", "--start", "2023-01-01", "--end", "2023-12-31"]
    run(*train, "-l", labels, "-m", "forest", "-o", model)

    run("suggest", dates, "--model", model, "--start", "2024-01-01", "-n", 12, "-o", points)
    done = label_sample(points, labels, rotated, tmp_path / "done.gpkg")
    run(*train, "-l", done, "-m", "mindist", "-o", model, "--overwrite")
    run("classify", dates, "--model", model, "--start", "2023-01-01", "-o", tmp_path / "map.tif")
    assert np.mean(read_raster(tmp_path / "map.tif") == TRUTH) > 0.99
