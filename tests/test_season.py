from datetime import date

import pytest

from rsclass.errors import OptionError
from rsclass.season import Season

day = date.fromisoformat


def season(start, end, every):
    return Season.regular(day(start), day(end), every)


def test_both_ends_count():
    days = season("2018-06-01", "2018-07-31", "30d")
    assert days.starts == (day("2018-06-01"), day("2018-07-01"), day("2018-07-31"))
    asked = ["2018-05-31", "2018-06-01", "2018-06-30", "2018-07-31", "2018-08-01"]
    assert [days.period_of(day(text)) for text in asked] == [None, 0, 0, 2, None]


def test_months_do_not_drift_after_a_short_one():
    starts = season("2021-01-31", "2021-04-30", "1m").starts
    assert [start.day for start in starts] == [31, 28, 31, 30]


@pytest.mark.parametrize("every", ["30d", "61d", "1m", "3m", "all"])
@pytest.mark.parametrize("years", [(2016, 2017), (2019, 2020)])
def test_a_year_moves_to_a_year(every, years):
    trained, other = (season(f"{year}-01-01", f"{year}-12-31", every) for year in years)
    assert trained.every == every
    assert trained.in_year(years[1]) == trained.moved_to(other.start) == other
    assert Season.from_json(trained.to_json()) == trained


def test_a_leap_day_adds_no_period():
    assert len(season("2019-01-01", "2019-12-31", "73d").in_year(2020)) == 5


@pytest.mark.parametrize("every", ["30", "0d", "1y", "-1m"])
def test_other_periods_are_refused(every):
    with pytest.raises(OptionError, match="as in 30d"):
        season("2021-01-01", "2021-12-31", every)
