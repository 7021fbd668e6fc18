from datetime import date, datetime

import pytest

from rsclass.dates import find_date, profiles, split_date


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("S2A_MSIL2A_20230615T101031_N0509_R022_T33TVM_20230701T161500", "2023-06-15"),
        ("LC08_L2SP_190028_20200229_20200822_02_T1_SR_B4", "2020-02-29"),
        ("LC08_190028_20200229", "2020-02-29"),
        ("LE70220492000123EDC00", "2000-05-02"),
        ("HLS.S30.T33TVM.2021032T100249.v2.0.B04", "2021-02-01"),
        ("MOD13Q1.A2013257.h12v10.061.2021234010203", "2013-09-14"),
        ("MOD13Q1.061__250m_16_days_NDVI_doy2012258_aid0001", "2012-09-14"),
        ("ndvi_2021_03_09", "2021-03-09"),
        ("X2021.03.09", "2021-03-09"),
        ("2021-03-09T10:02:49.024Z", "2021-03-09"),
        ("scene_20210309100249", "2021-03-09"),
        ("global_monthly_2021_03_mosaic", "2021-03-01"),
        ("export_2021-03-09-0000000000-0000023296", "2021-03-09"),
        ("tile_20219999_20210309", "2021-03-09"),
    ],
)
def test_dates_as_providers_write_them(name, expected):
    assert find_date(name) == date.fromisoformat(expected)


@pytest.mark.parametrize(
    "name",
    [
        "dem",
        "cover_2021",
        "cover_2021_250m",
        "cover_2021_10m",
        "B04",
        "2021-02-30",
        "A2021366",
        "03-09-2021",
        "201028",
        None,
    ],
)
def test_what_is_no_date(name):
    assert find_date(name) is None


def test_the_rest_of_a_name():
    assert split_date("S2_20150711T100008_NDVI") == (datetime(2015, 7, 11, 10, 0, 8), "S2_NDVI")
    assert split_date("nir_2015-07-11")[1] == "nir"


def test_profiles_run_in_order_of_time():
    assert profiles(["a_t10", "slope", "a_t2", "b_t2", None]) == {"a": {2: 2, 10: 0}, "b": {2: 3}}
    found = profiles(["B2_2021-02-01", "B2_2020-12-01"])
    assert list(found["B2"].items()) == [(date(2020, 12, 1), 1), (date(2021, 2, 1), 0)]
    assert profiles(["a_t01", "b_t01"]) == profiles(["a_t01", "a_2020-01-01"]) == {}
