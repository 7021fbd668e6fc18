"""Training on a series, and mapping another year."""

import csv
from datetime import date

import numpy as np
import pytest
from seasons import BANDS, SHAPE, TRUTH, cloudy_values, days_from, write_dates
from support import DATA, UTM, needs_data, read_raster, refusal, run, run_json, write_raster

import rsclass

DAYS = {2020: days_from("2020-01-04", 36), 2021: days_from("2021-01-09", 30, 12)}
YEAR = "--series", "--start", "2020-01-01", "--end", "2020-12-31"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    for year, days in DAYS.items():
        write_dates(folder / str(year), days, cloudy_values(days, seed=year))
    labels = write_raster(folder / "labels.tif", TRUTH * (np.indices(SHAPE)[0] < 10), nodata=0)
    run("train", folder / "2020", *YEAR, "--every", "1m", "-l", labels, "-o", folder / "m.rsc")
    return folder


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mapped(model, *arguments):
    run("classify", *arguments, "--model", model, "-o", "map.tif", "--overwrite")
    return read_raster("map.tif")


def refused(model, *arguments):
    return refusal("classify", *arguments, "--model", model, "-o", "refused.tif")


def write_csv(name, header, rows):
    with open(name, "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([header, *rows])
    return name


@pytest.mark.parametrize("recipe", [["-m", "forest"], ["--features", "mean=3", "--context"]])
def test_a_series_gives_the_map_of_its_stack(folder, recipe):
    learning = "-l", folder / "labels.tif", *recipe
    run("composite", folder / "2020", *YEAR[1:], "--every", "61d", "-o", "stack.tif")
    run("train", "stack.tif", *learning, "-o", "stack.rsc")
    run("train", folder / "2020", *YEAR, "--every", "61d", *learning, "-o", "series.rsc")
    expected = mapped("stack.rsc", "stack.tif", "--probabilities", "expected.tif")
    with rsclass.using(tile_size=16):
        found = mapped("series.rsc", folder / "2020", "--probabilities", "found.tif")
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(read_raster("found.tif"), read_raster("expected.tif"))
    np.testing.assert_array_equal(mapped("series.rsc", "stack.tif"), expected)


def test_an_index_is_made_for_each_period(folder):
    features = "ndvi,nd=red:nir,nd=nir_2020-07-01:nir_2020-01-01"
    options = rsclass.SeriesOptions(start="2020-01-01", end="2020-12-31", every="6m")
    result = rsclass.train(
        folder / "2020", folder / "labels.tif", series=options, features=[features]
    )
    column = dict(zip(result.model.variables, result.samples.values.T, strict=True))

    def difference(first, second):
        return pytest.approx(
            (column[first] - column[second]) / (column[first] + column[second]), abs=1e-6
        )

    for start in "2020-01-01", "2020-07-01":
        assert column[f"ndvi_{start}"] == difference(f"nir_{start}", f"red_{start}")
    across = "nir_2020-07-01", "nir_2020-01-01"
    assert column["nd({}:{})".format(*across)] == difference(*across)


def test_embeddings_are_many_small_bands(tmp_path):
    """As AlphaEarth's: 64 signed bytes, with -128 as nodata, in a file for each year."""
    random = np.random.default_rng(0)
    centres, names = random.normal(0, 30, (4, 64)), [f"A{number:02}" for number in range(64)]
    values = (np.moveaxis(centres[TRUTH], -1, 0) + random.normal(0, 40, (2, 64, *SHAPE))).clip(
        -127, 127
    )
    values[..., 0, :] = -128
    years = [date(2022, 1, 1), date(2023, 1, 1)]
    first, second = write_dates(
        tmp_path / "years", years, values.astype("int8"), names=names, nodata=-128
    )
    labels = write_raster("labels.tif", TRUTH * (np.indices(SHAPE)[0] < 10), nodata=0)
    run("train", first, "-l", labels, "-m", "auto", "-p", "budget=1", "-o", "m.rsc")
    found = mapped("m.rsc", second)
    assert (found[0] == 255).all() and np.mean(found[1:] == TRUTH[1:]) > 0.97
    run("composite", "years", "--every", "12m", "-o", "stack.tif")
    stack = read_raster("stack.tif")
    assert stack.dtype == "int8" and np.array_equal(
        stack, values.astype("int8").reshape(stack.shape)
    )


def test_another_year(folder):
    model, both = folder / "m.rsc", [folder / "2020", folder / "2021"]
    found = mapped(model, *both, "--start", "2021-01-01")
    assert np.mean(found == TRUTH) > 0.97
    np.testing.assert_array_equal(mapped(model, folder / "2021"), found)
    assert "--start: 2020-01-01, 2021-01-01" in refused(model, *both)
    assert run_json("info", model)["season"]["every"] == "1m"

    run("classify", "--each", *both, "--model", model, "--out-dir", "maps")
    np.testing.assert_array_equal(read_raster("maps/2021.tif"), found)
    run("signatures", "export", model, "-o", "classes.json")
    run("signatures", "import", "classes.json", "-o", "again.rsc")
    np.testing.assert_array_equal(mapped("again.rsc", folder / "2021"), found)


def test_too_little_of_the_season_is_refused(folder):
    files = sorted((folder / "2021").iterdir())
    message = refused(folder / "m.rsc", *files[:20])
    assert "4 of the 12 periods" in message and "2021-09-01 to 2021-09-30" in message
    assert "too little" in refused(folder / "m.rsc", files[0])
    overcast = write_dates(folder / "overcast", DAYS[2021][20:], np.zeros((10, 2, *SHAPE), "u2"))
    assert "4 of the 12 periods" in refused(folder / "m.rsc", *files[:20], *overcast)
    spring = sorted((folder / "2020").iterdir())[:12]
    assert "too little" in refusal("train", *spring, *YEAR, "-l", folder / "labels.tif", "-o", "m")


def test_a_period_that_training_lacked_at_an_end_is_not_read_later(folder):
    late = sorted((folder / "2020").iterdir())[9:]
    run("train", *late, *YEAR, "--every", "1m", "-l", folder / "labels.tif", "-o", "late.rsc")
    np.testing.assert_array_equal(mapped("late.rsc", folder / "2020"), mapped("late.rsc", *late))


def test_the_two_kinds_do_not_mix(folder):
    scene = write_raster("scene.tif", cloudy_values(DAYS[2020][8:9], cloud=0)[0], names=BANDS)
    assert "trained on a series" in refused(folder / "m.rsc", scene)
    run("train", scene, "-l", folder / "labels.tif", "-o", "scene.rsc")
    assert "of 30 dates" in refused("scene.rsc", folder / "2021" / "*.tif")
    assert "--start is for" in refused("scene.rsc", scene, "--start", "2021-01-01")
    run("train", scene, "-l", folder / "labels.tif", "--every", "1m", "-o", "m.rsc", status=2)


def test_another_year_in_other_units_or_bands_is_refused(folder, tmp_path):
    values = cloudy_values(DAYS[2021])
    write_dates(tmp_path / "real", DAYS[2021], np.float32(values / 1e4))
    assert "--scale 10000" in refused(folder / "m.rsc", "real")
    assert np.mean(mapped(folder / "m.rsc", "real", "--scale", 10000) == TRUTH) > 0.97
    write_dates(tmp_path / "turned", DAYS[2021], values[:, ::-1], names=BANDS[::-1])
    assert np.mean(mapped(folder / "m.rsc", "turned") == TRUTH) > 0.97
    write_dates(tmp_path / "other", DAYS[2021], values, names=["green", "nir"])
    assert "conflict" in refused(folder / "m.rsc", "other")


def test_a_season_out_of_step_is_said_to_be_unlike_the_training(folder):
    def share(start):
        years = folder / "2020", folder / "2021", "--start", start, "--overwrite"
        return run_json("classify", *years, "--model", folder / "m.rsc", "-o", "a.tif")[
            "unlike_share"
        ]

    assert share("2021-01-01") < 0.25 < share("2020-06-01")


@pytest.mark.parametrize(("cloud", "every"), [(0, "10d"), (0.25, "22d"), (0.6, "61d")])
def test_the_cloudier_the_longer_the_default_period(tmp_path, cloud, every):
    write_dates(tmp_path / "dates", DAYS[2020], cloudy_values(DAYS[2020], cloud=cloud))
    found = run_json("info", "dates", *YEAR[:4], "2020-12-25")["every"]
    assert int(found[:-1]) == pytest.approx(int(every[:-1]), rel=0.1)


def test_clusters_of_a_series_are_its_seasons(folder):
    run(
        "cluster",
        folder / "2020",
        *YEAR,
        "-k",
        3,
        "-m",
        "kmeans",
        "-o",
        "a.tif",
        "--save-model",
        "k.rsc",
    )
    for clusters in read_raster("a.tif"), mapped("k.rsc", folder / "2021"):
        assert (
            len(np.unique(clusters)) == 3 == len(set(zip(clusters.flat, TRUTH.flat, strict=True)))
        )


def test_unnamed_bands_that_were_chosen_keep_their_places(folder, tmp_path):
    values = cloudy_values(DAYS[2020])
    write_dates(tmp_path / "dates", DAYS[2020], values[:, [0, 0, 1]], names=None)
    result = run_json("train", "dates", *YEAR, "-b", 3, "-l", folder / "labels.tif", "-o", "m.rsc")
    assert result["variables"][0] == "band3_2020-01-01"
    assert np.mean(mapped("m.rsc", "dates") == TRUTH) > 0.97


@pytest.mark.parametrize("season", [[], ["--start", "2020-01-01", "--end", "2020-12-31"]])
def test_a_label_is_read_in_its_own_season(tmp_path, season):
    """The crops rotate, so one place has another class in each year."""
    write_dates(tmp_path / "dates", DAYS[2020], cloudy_values(DAYS[2020]))
    write_dates(tmp_path / "dates", DAYS[2021], np.roll(cloudy_values(DAYS[2021]), 12, axis=-1))
    truths = {2020: TRUTH, 2021: np.roll(TRUTH, 12, axis=-1), 2015: TRUTH}
    rows = [
        [*UTM["transform"] @ (column + 0.5, row + 0.5), f"{year}-01-01", f"{year + 1}-01-01", id_]
        for year, truth in truths.items()
        for (row, column), id_ in np.ndenumerate(truth[: 1 if year == 2015 else 3])
    ]
    labels = write_csv("points.csv", ["x", "y", "from", "to", "class"], rows)
    learning = "-l", labels, "-m", "forest", "--every", "2m", "-o", "m.rsc"
    done = run("train", "dates", "--series", *season, *learning)
    assert "Left out the 36 labels that start on 2015-01-01" in done.stderr
    assert "5 folds of 108 points" in done.stdout
    model = run_json("info", "m.rsc")
    assert [each["count"] for each in model["signatures"]] == [72] * 3
    assert model["season"]["periods"] == 6
    for year in DAYS:
        assert np.mean(mapped("m.rsc", "dates", "--start", f"{year}-01-01") == truths[year]) > 0.97


@pytest.mark.parametrize("kind", ["dated", "numbered", "numbered with its ends"])
def test_a_table_of_periods_maps_a_series(tmp_path, kind):
    days, later = days_from("2020-01-15", 12, 30), days_from("2021-01-15", 12, 30)
    periods = days if kind == "dated" else [f"t{number:02}" for number in range(1, 13)]
    header = ["class", *(f"{band}_{period}" for band in BANDS for period in periods)]
    values = cloudy_values(days, cloud=0).swapaxes(0, 1).reshape(24, -1)
    rows = np.vstack([TRUTH.ravel(), values]).T.tolist()
    if "ends" in kind:
        header, rows = ["start_date", "end_date", *header], [[days[0], days[-1], *r] for r in rows]
    run("train", write_csv("samples.csv", header, rows), "-o", "m.rsc")
    files = write_dates(tmp_path / "dates", later, cloudy_values(later, cloud=0.02))
    assert np.mean(mapped("m.rsc", "dates") == TRUTH) > 0.9
    assert ("takes a date for each" if kind == "numbered" else "too little") in refused(
        "m.rsc", *files[:6]
    )

    table = write_csv("test.csv", [name.replace("2020", "2021") for name in header], rows)
    assert run_json("accuracy", "m.rsc", "-l", table)["overall_accuracy"] > 0.99
    if kind == "numbered":
        stack = write_raster("stack.tif", values.reshape(24, *SHAPE))
        assert np.mean(mapped("m.rsc", stack) == TRUTH) > 0.99


def test_places_of_different_years_train_together(folder):
    rows = [[folder / str(year), folder / "labels.tif"] for year in DAYS]
    scenes = write_csv("scenes.csv", ["image", "labels"], rows)
    model = rsclass.train(scenes=scenes, series=rsclass.SeriesOptions(every="2m")).model
    assert [signature.count for signature in model.signatures] == [240] * 3
    assert model.season.start == date(2020, 1, 4)


def test_the_report_follows_each_class_through_the_season(folder, tmp_path):
    run(
        "train",
        folder / "2020",
        *YEAR,
        "-l",
        folder / "labels.tif",
        "-o",
        "m.rsc",
        "--report",
        "r.html",
    )
    assert "Each class through the season" in (tmp_path / "r.html").read_text()


@needs_data
def test_a_forest_on_the_default_periods_stands_another_year():
    data = DATA / "slovenia-s2-ndvi-series"
    dates, cover = (
        (data / "ndvi", "--exclude", data / "cloud" / "*"),
        read_raster(data / "lulc.tif"),
    )
    year = "--series", "--start", "2016-01-01", "--end", "2016-12-31"
    run("train", *dates, *year, "-l", data / "lulc.tif", "-m", "forest", "-o", "m.rsc")
    assert np.mean((mapped("m.rsc", *dates, "--start", "2017-01-01") == cover)[cover > 0]) > 0.8
