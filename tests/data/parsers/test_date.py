import datetime as dt
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitflow.data.parsers.date import DateFormat
from fitflow.data.sources.dataframe import convert_dataframe
from fitflow.settings.errors import InputError


def count_days(*date):
    return (dt.datetime(*date) - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1)


def format_dates(start, end, step_days, form):
    return pd.date_range(start, end, freq=f"{step_days}D").strftime(form).tolist()


@pytest.mark.parametrize(
    "text",
    ["2014-10-13", "2014/10/13", "2014.10.13", "20141013T000000", "2014年10月13日", "13/10/2014", "10/13/14",
     "13.10.2014", "13-Oct-2014", "Oct 13, 2014", "Monday, 13 October 2014", "2014-10-13T00:00:00+02:00",
     "10/13/2014 12:00 AM", "14年10月13日", "2014年10月13日 星期一", "2014-Oct-13", "13 oktober 2014",
     "13 de octubre de 2014", "13. Oktober 2014", "13 октября 2014",
     "二〇一四年十月十三日", "2014-10-13 00:00:00 EDT"],
)  # fmt: skip
def test_date_spellings_parse(parse_cells, text):
    assert parse_cells([text])["x"] == [count_days(2014, 10, 13)]


def test_unknown_month_names_raise(infer_parser):
    with pytest.raises(InputError, match="unknown month names: Chwefror, Ionawr.*--drop"):
        infer_parser([f"{day} {month} 2020" for day in range(1, 9) for month in ("Ionawr", "Chwefror")])


def test_order_is_inferred_for_column_or_requested(parse_cells):
    assert parse_cells(["01/02/2024", "25/12/2024"])["x"][0] == count_days(2024, 2, 1)
    assert parse_cells(["01/02/2024", "12/25/2024"])["x"][0] == count_days(2024, 1, 2)
    for cells in (["01/02/2024", "03/04/2024"], ["01/02/2024", "25/12/2024", "12/25/2024"]):
        with pytest.raises(InputError, match="01/02/2024.*--date-order dmy or --date-order mdy"):
            parse_cells(cells)
    assert parse_cells(["01/02/2024"], date_order="dmy")["x"] == [count_days(2024, 2, 1)]


@pytest.mark.parametrize("form", ["%y/%m/%d", "%d/%m/%y", "%m-%d-%y", "%y.%m.%d"])
@pytest.mark.parametrize(("start", "end"), [("2021-03-05", "2022-06-01"), ("1931-01-17", "2018-06-01")])
def test_short_years_get_position_and_century_from_column(parse_cells, form, start, end):
    step_days = 3 if start > "2" else 67
    expected = (pd.date_range(start, end, freq=f"{step_days}D") - pd.Timestamp(0)).days.tolist()
    assert parse_cells(format_dates(start, end, step_days, form))["x"] == expected


def test_undecidable_year_position_raises(parse_cells):
    with pytest.raises(InputError, match="--date-order ymd"):
        parse_cells(["23/10/14"])
    assert parse_cells(["23/10/14"], date_order="ymd")["x"] == [count_days(2023, 10, 14)]


@pytest.mark.parametrize(
    ("first_year", "last_year", "cell", "expected"),
    [
        (1925, 2019, "15/06/35", count_days(1935, 6, 15)),
        (1925, 2019, "15/06/21", count_days(2021, 6, 15)),
        (2030, 2090, "15/06/75", count_days(2075, 6, 15)),
        (1880, 2019, "15/06/10", np.nan),
    ],
)
def test_training_fixes_century(parse_cells, first_year, last_year, cell, expected):
    training_cells = [f"25/03/{year}" for year in range(first_year, last_year + 1)]
    np.testing.assert_equal(parse_cells([cell], training_cells)["x"], [expected])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("dtype", [str, object, None])
def test_training_fixes_time_zone(infer_parser, zone, dtype):
    moments = pd.date_range("2023-01-01", periods=200, freq="43h", tz=zone)
    parser = infer_parser([moment.isoformat() for moment in moments])
    for noon in (pd.Timestamp("2024-01-15 12:00", tz=zone), pd.Timestamp("2024-07-15 12:00", tz=zone)):
        spellings = [noon, noon.tz_convert("UTC"), noon.tz_localize(None)]
        columns = [convert_dataframe(pd.Series([each], dtype=dtype).to_frame("x"))["x"] for each in spellings]
        columns.append(pa.array([noon.value // 10**6]))
        values = [parser.parse(cells).fields["x"][0] for cells in columns]
        assert values == [count_days(noon.year, noon.month, 15, 12)] * 4


@pytest.mark.parametrize("name", ["sale date", "sold", "listed_on", "成交日期", "成交时间"])
def test_serial_numbers_are_dates_under_date_name(parse_cells, name):
    assert parse_cells(["41925", "2014-10-14"], ["41925", "41926"], name=name)[name] == [16356, 16357]


def test_date_converts_to_serial_number_in_numeric_column(parse_cells):
    assert parse_cells(["41925", "2014-10-13"], ["41000", "42000"], name="when")["when"] == [41925, 41925]
    np.testing.assert_equal(parse_cells(["2014-10-13"], ["41000", "42000"], name="price")["price"], [np.nan])


@pytest.mark.parametrize("year", [1935, 1969, 2014])
@pytest.mark.parametrize("divisor", [1, 10**3, 10**6])
def test_unix_time_parses_in_any_unit(year, divisor):
    values, _ = DateFormat().parse(pa.array([pd.Timestamp(year, 6, 15).value // divisor]))
    assert values.tolist() == [count_days(year, 6, 15)]


@pytest.mark.parametrize("cell", ["2019", "20141345", "31/02/2020", "2014-10-13 25:00", "0"])
def test_invalid_date_is_unreadable(cell):
    values, unreadable = DateFormat("dmy").parse(pa.array([cell]))
    assert np.isnan(values[0]) and unreadable[0]


@pytest.mark.parametrize(("name", "separator"), [("x", "-"), ("x", "/"), ("version", ".")])
def test_three_part_codes_are_not_dates(infer_parser, name, separator):
    codes = [separator.join(map(str, parts)) for parts in itertools.product(range(13, 19), range(1, 5), range(10, 15))]
    assert infer_parser(codes, name=name).kind == "category"


@given(
    st.dates(dt.date(1900, 1, 1), dt.date(2099, 1, 1)), st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y", "%Y%m%d"])
)
def test_formatted_dates_round_trip(date, form):
    values, _ = DateFormat("dmy").parse(pa.array([date.strftime(form)]))
    assert values.tolist() == [count_days(date.year, date.month, date.day)]
