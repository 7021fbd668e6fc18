"""Every layout of a series gives the same stack, which is NumPy's."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from scipy.io import netcdf_file
from seasons import BANDS, SHAPE, cloudy_values, days_from, reference, with_gaps, write_dates
from support import DATA, UTM, needs_data, refusal, run, run_json, write_raster

import rsclass

DAYS = days_from("2021-03-01", 9)
VALUES = cloudy_values(DAYS, cloud=0.5)
PERIODS = [number // 2 for number in range(9)]
EXPECTED = reference(with_gaps(VALUES), PERIODS, 5)
NAMES = tuple(f"{band}_{day}" for day in DAYS[::2] for band in BANDS)


def stack_of(folder, *arguments, every="20d"):
    run("composite", *arguments, "--every", every, "-o", folder / "stack.out.tif", "--overwrite")
    with rasterio.open(folder / "stack.out.tif") as stack:
        return stack.read(masked=True, out_dtype="float64").filled(np.nan), stack.descriptions


def assert_near(found, expected=EXPECTED, tolerance=0.501):
    np.testing.assert_allclose(found, expected.reshape(found.shape), rtol=0, atol=tolerance)


def by_date(folder):
    return write_dates(folder, DAYS, VALUES)[::-1]


def by_band_and_date(folder):
    return [
        write_raster(folder / f"S2{'AB'[d % 2]}_{day:%Y%m%d}_{band}.tif", VALUES[d, b], nodata=0)
        for d, day in enumerate(DAYS)
        for b, band in list(enumerate(BANDS))[:: -1 if d % 2 else 1]
    ]


def by_band(folder):
    names = [f"X{day:%Y.%m.%d}" for day in DAYS]
    return [
        write_raster(folder / f"{band}.tif", VALUES[:, b], names=names, nodata=0)
        for b, band in enumerate(BANDS)
    ]


def by_folder(folder):
    for day, values in zip(DAYS, VALUES, strict=True):
        (folder / str(day)).mkdir()
        for band, own in zip(BANDS, values, strict=True):
            write_raster(folder / str(day) / f"{band}.tif", own, nodata=0)
    return [folder / "*" / "red.tif", folder / "*" / "nir.tif"]


def by_tag(folder):
    paths = write_dates(folder, range(9), VALUES, "export_{day}_2024-01-01.tif")
    for path, day in zip(paths, DAYS, strict=True):
        with rasterio.open(path, "r+") as dataset:
            dataset.update_tags(ACQUISITION_DATE=str(day), TIFFTAG_DATETIME="2024:01:01 00:00:00")
    return [folder]


def from_earth_engine(folder):
    names = [f"LC08_190028_{day:%Y%m%d}_{band}" for day in DAYS for band in BANDS]
    return [write_raster(folder / "all.tif", VALUES.reshape(-1, *SHAPE), names=names, nodata=0)]


def in_tiles(folder):
    east = UTM["transform"] @ Affine.translation(16, 0)
    return [
        *write_dates(folder, DAYS, VALUES[..., 16:], "T33TWM_{day}.tif", transform=east),
        *write_dates(folder, DAYS, VALUES[..., :20], "T33TVM_{day}.tif"),
    ]


def in_two_passes(folder):
    top = np.arange(SHAPE[0])[:, None] < 9
    return [
        *write_dates(folder, DAYS, VALUES * top, "S2A_{day}.tif"),
        *write_dates(folder, DAYS, VALUES * ~top, "S2B_{day}.tif"),
    ]


def in_netcdf(folder):
    with netcdf_file(folder / "cube.nc", "w") as file:
        axes = {
            "time": [day.toordinal() - DAYS[0].toordinal() + 0.4 for day in DAYS],
            "lat": 46 - np.arange(SHAPE[0]) / 100,
            "lon": 14 + np.arange(SHAPE[1]) / 100,
        }
        units = "days since 2021-3-1 00:00:00", "degrees_north", "degrees_east"
        for (name, values), unit in zip(axes.items(), units, strict=True):
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = values, unit
        for b, band in enumerate(BANDS):
            variable = file.createVariable(band, "h", tuple(axes))
            variable[:], variable._FillValue = VALUES[:, b], np.int16(0)
    return [folder / "cube.nc"]


LAYOUTS = [by_date, by_band_and_date, by_band, by_folder, by_tag, from_earth_engine]


@pytest.mark.parametrize("layout", [*LAYOUTS, in_tiles, in_two_passes, in_netcdf])
def test_layouts(tmp_path, layout):
    values, names = stack_of(tmp_path, *layout(tmp_path))
    assert names == NAMES
    assert_near(values)


def test_the_season_s_ends_count_and_other_dates_do_not(tmp_path):
    values, names = stack_of(tmp_path, *by_date(tmp_path), "--start", DAYS[1], "--end", DAYS[5])
    assert names[::2] == tuple(f"red_{day}" for day in DAYS[1:6:2])
    assert_near(values, reference(with_gaps(VALUES[1:6]), PERIODS[:5], 3))


def test_statistics_and_counts(tmp_path):
    values, names = stack_of(tmp_path, *by_date(tmp_path), "--stat", "max,count", "--stat", "p25")
    kinds = "red_max", "nir_max", "red_p25", "nir_p25", "count"
    assert names[:5] == tuple(f"{kind}_{DAYS[0]}" for kind in kinds)
    values, seen = values.reshape(5, 5, *SHAPE), ~np.isnan(EXPECTED[0, 0])
    assert_near(values[:, :2], reference(with_gaps(VALUES), PERIODS, 5, np.nanmax))
    counts = np.add.reduceat(VALUES[:, 0] > 0, range(0, 9, 2), dtype=int)
    np.testing.assert_array_equal(values[:, 4], np.where(seen, counts, np.nan))
    alone, _ = stack_of(tmp_path, *by_date(tmp_path), "--stat", "count")
    np.testing.assert_array_equal(alone, values[:, 4])


def test_masks_apply_to_their_own_date_or_else_to_all(tmp_path):
    clouds = (VALUES[:, 0] == 0).astype("uint8")
    files = write_dates(tmp_path, DAYS, np.where(VALUES, VALUES, 7000), nodata=None)
    write_dates(tmp_path / "sky", DAYS, clouds, "{day:%Y%m%d}.tif", nodata=None, names=None)
    layered = write_raster(tmp_path / "layers.tif", 4 + 5 * clouds, names=map(str, DAYS))
    lake = np.indices(SHAPE)[0] < 3
    always = "--exclude", write_raster(tmp_path / "lake.tif", lake.astype("uint8"))
    for masks in [tmp_path / "sky" / "*.tif"], [layered, "--exclude-preset", "scl"]:
        values, _ = stack_of(tmp_path, *files, "--exclude", *masks, *always)
        assert_near(values, np.where(lake, np.nan, EXPECTED))
    options = "--exclude", tmp_path / "sky" / "*.tif", "--exclude-preset", "fmask"
    assert "only 0 and 1" in refusal("info", "--series", *files, *options)


def test_a_mask_may_be_among_the_files_or_the_bands(tmp_path):
    clouds, cloudy = (VALUES[:, :1] == 0).astype("uint16"), np.where(VALUES, VALUES, 7000)
    write_dates(tmp_path / "a", DAYS, cloudy[:, 1], "S2_{day}_NDVI.tif", nodata=None, names=None)
    write_dates(tmp_path / "a", DAYS, clouds, "S2_{day}_CLM.tif", nodata=None, names=None)
    values, names = stack_of(tmp_path, tmp_path / "a", "--exclude", tmp_path / "a" / "*CLM.tif")
    assert names[0] == f"NDVI_{DAYS[0]}"
    assert_near(values, EXPECTED[:, 1])
    write_dates(tmp_path / "b", DAYS, np.hstack([cloudy, clouds]), nodata=None, names=None)
    flags = "--exclude", tmp_path / "b" / "*.tif", "--exclude-band", 3
    assert_near(stack_of(tmp_path, tmp_path / "b", *flags)[0])


def test_a_shared_type_and_scale_are_kept_and_others_converted(tmp_path):
    def declare(paths, offset):
        for path in paths:
            with rasterio.open(path, "r+") as dataset:
                dataset.scales, dataset.offsets = (1e-4, 1e-4), (offset, offset)

    declare(files := write_dates(tmp_path, DAYS, VALUES), 0)
    assert_near(stack_of(tmp_path, *files)[0])
    with rasterio.open(tmp_path / "stack.out.tif") as stack:
        assert (set(stack.dtypes), set(stack.scales), stack.nodata) == ({"uint16"}, {1e-4}, 0)
    declare(write_dates(tmp_path, DAYS[5:], (VALUES + 1000 * (VALUES > 0))[5:].astype("u2")), -0.1)
    assert_near(stack_of(tmp_path, *files)[0], EXPECTED / 1e4, 1e-6)


def test_level_dates_are_neither_fill_nor_a_step(tmp_path):
    values = (
        np.full((3, 3, *SHAPE), 100, "uint16") + np.uint16([0, 1000, 2000])[:, None, None, None]
    )
    found, _ = stack_of(tmp_path, *write_dates(tmp_path, DAYS[:3], values, names=None), every="all")
    assert (found == 1100).all()


def test_a_median_never_becomes_nodata(tmp_path):
    values = np.arange(1, 7, dtype="int16").reshape(1, 1, 2, 3) * np.int16([[[[1]]], [[[-1]]]])
    found, _ = stack_of(tmp_path, *write_dates(tmp_path, DAYS[:2], values, names=["ndvi"]))
    assert (found == 1).all()


def test_the_same_at_any_tile_size_and_thread_count(tmp_path):
    files = by_date(tmp_path)
    with rsclass.using(tile_size=16, threads=2):
        result = rsclass.composite(files, tmp_path / "tiles.tif", every="20d")
    assert tuple(result.to_json()["bands"]) == NAMES
    with rasterio.open(tmp_path / "tiles.tif") as stack:
        found = stack.read(masked=True).astype(float).filled(np.nan)
    np.testing.assert_array_equal(found, stack_of(tmp_path, *files, "-j", 1)[0])


def test_what_was_understood_is_said(tmp_path):
    files = [*by_date(tmp_path), write_raster(tmp_path / "dem.tif", VALUES[0, 0])]
    found = run_json("info", "--series", *files, "--every", "20d")
    assert found["undated"] == [str(files[-1])]
    assert [day["date"] for day in found["dates"]] == list(map(str, DAYS))
    clear = VALUES[:, 0, (VALUES[:, 0] > 0).any(axis=0)] > 0
    expected = np.add.reduceat(clear.mean(axis=1), range(0, 9, 2))
    assert [period["clear"] for period in found["periods"]] == pytest.approx(expected, abs=0.006)
    shown = run("info", "--series", *files).output
    assert "dem.tif" in shown and "scene_2021-05-20.tif" in shown


@pytest.mark.parametrize("fill", [0, 9999])
def test_undeclared_fill_is_found_date_by_date(tmp_path, fill):
    values = cloudy_values(DAYS, cloud=0)
    values[2, :, :12, :20] = values[3, :, 8:] = values[4] = 0
    files = write_dates(tmp_path, DAYS, np.where(values, values, fill).astype("u2"), nodata=None)
    assert_near(stack_of(tmp_path, *files)[0], reference(with_gaps(values), PERIODS, 5))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--start", "2022-01-01"], "The dates run from 2021-03-01 to 2021-05-20"),
        (["--start", "1/3/2021"], "as in 2024-03-31"),
        (["--start", "2021-05-01", "--end", "2021-04-01"], "is before --start"),
        (["--stat", "mode"], "no statistic 'mode'"),
        (["--stat", "median,p50"], "twice"),
        (["--every", "1d", "--end", "2030-01-01"], "longer periods"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    assert cause in refusal("composite", *by_date(tmp_path), *options, "-o", tmp_path / "out.tif")


def test_bad_files(tmp_path):
    def refused(*arguments):
        return refusal("composite", *arguments, "-o", tmp_path / "out.tif")

    files = by_band_and_date(tmp_path)
    assert f"same bands, but {DAYS[0]}" in refused(*files[1:])
    assert "A series needs dates" in refused(write_raster(tmp_path / "a.tif", VALUES[0]))
    exported = write_dates(tmp_path, DAYS, VALUES, "export_20240101_{day}.tif")
    assert "seem to be of 2024-01-01" in refused(*exported)
    mask = write_raster(tmp_path / "clouds_2019-01-01.tif", np.zeros(SHAPE, "uint8"))
    assert "is of 2019-01-01" in refused(*files, "--exclude", mask)
    assert "is an input" in refusal("composite", *files, "-o", files[0], "--overwrite")


@needs_data
def test_real_clouds(tmp_path):
    files = sorted((DATA / "tanzania-s2-gaps").glob("*.tif"))
    values = with_gaps(np.array([rasterio.open(path).read([3, 7]) for path in files]))
    years = [int(path.name[5:9]) - 2016 for path in files]
    found, _ = stack_of(tmp_path, *files, "-b", "3,7", "--start", "2016-01-01", every="12m")
    assert_near(found, reference(values, years, 5))
