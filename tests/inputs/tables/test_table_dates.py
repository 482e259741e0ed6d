"""Dates as Oracle, SAS, Stata, SPSS and spreadsheets store them: read rightly, or refused."""

from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from fedgauge import InputError
from fedgauge.inputs.tables.dates import read_dates
from fedgauge.inputs.tables.sources import load_table

TODAY = date(2025, 1, 1)
DAYS = pd.date_range("2023-11-03", "2024-06-20", freq="4D")
SINCE_1960 = (DAYS - pd.Timestamp("1960-01-01")).days.astype(float)
SPSS_SECONDS = [86_400.0 * (day - date(1582, 10, 14)).days for day in DAYS.date]


def days_of(data, date_format=None, today=TODAY):
    if not hasattr(data, "suffix"):
        data = pd.DataFrame({"day": data, "x": 1})
    return read_dates(load_table(data), "day", date_format, today)[0].tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%d-%b-%y",
        "%d-%b-%y 10.15.00.000000 AM +01:00",
        "%d%b%Y",
        "%d%b%y",
        "%d%b%Y:23:59:59",
        "%A, %B %-d, %Y",
        "%a %d.%m.%Y",
        "%-d. %-m. %Y",
        "%b %d %Y 12:00AM",
        "%Y%m%d2330",
        "%Y%m%d233000-0500",
        "%Y%m%dT233000Z",
    ],
)
def test_spellings_in_capitals(spelling):
    assert days_of(DAYS.strftime(spelling).str.upper()) == list(DAYS.date)


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%y/%m/%d", "%y-%b-%d", "%d%m%Y", "%Y年%m月%d日"])
def test_other_spellings_are_read_once_they_are_stated(spelling):
    with pytest.raises(InputError, match="State --date-format"):
        days_of(DAYS.strftime(spelling))
    assert days_of(DAYS.strftime(spelling), spelling) == list(DAYS.date)


def test_a_few_mistyped_dates_are_left_out():
    written = ["2014-01-02", "2024-13-45", *DAYS.strftime("%Y-%m-%d")]
    assert days_of(written) == [None, None, *DAYS.date]


@settings(max_examples=150)
@given(
    start=st.dates(date(2005, 1, 1), date(2024, 1, 1)),
    step=st.integers(1, 31),
    count=st.integers(1, 12),
    spelling=st.sampled_from(["%y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%m/%d/%Y"]),
)
def test_an_open_order_is_read_rightly_or_refused(start, step, count, spelling):
    days = [start + timedelta(step * i) for i in range(count)]
    written = [day.strftime(spelling) for day in days]
    assert days_of(written, spelling) == days
    try:
        found = days_of(written)
    except InputError as error:
        assert "--date-format" in str(error)
    else:
        assert found == days


def test_a_two_digit_year_in_either_order_is_refused():
    with pytest.raises(InputError, match='"24-01-13".*"%y-%m-%d" or "%d-%m-%y"'):
        days_of([f"24-01-{day}" for day in range(13, 24)])


@pytest.mark.parametrize("date_format", [None, "%Y-%m-%dT%H:%M:%S%z"])
def test_offsets_that_change_with_summer_time(date_format):
    late = (DAYS + pd.Timedelta(hours=23)).tz_localize("America/Chicago")
    assert days_of([moment.isoformat() for moment in late], date_format) == list(DAYS.date)


@pytest.mark.parametrize(
    ("serial", "date_format"),
    [
        (45292, "excel"),  # Each is 1 January 2024, by its program's manual.
        (45292.99, "excel"),
        (43830, "excel-1904"),
        (23376, "sas"),
        (23376, "Stata"),
        (2019686400, "sas-seconds"),
        (2019686400000, "stata-ms"),
        (13923446400, "spss"),
        (19723, "unix-days"),
        (1704067200, "unix"),
    ],
)
def test_serial_numbers(serial, date_format):
    assert days_of([serial], date_format) == [date(2024, 1, 1)]


def test_numbers_need_their_origin():
    for numbers in ([19723], [2023, 2024], [1, 2, 3], range(45292, 45392)):
        with pytest.raises(InputError, match="--date-format.*excel"):
            days_of(numbers)
    mixed = ["2024-01-30", "45292", "2024-01-31"]
    assert (days_of(mixed)[1], days_of(mixed, "excel")[1]) == (None, date(2024, 1, 1))


@pytest.mark.parametrize("date_format", [None, "%d/%m/%Y"])
def test_a_spreadsheet_that_swapped_day_and_month(tmp_path, date_format):
    def saved(cells):
        pd.DataFrame({"day": cells, "x": 1}).to_excel(tmp_path / "a.xlsx", index=False)
        return tmp_path / "a.xlsx"

    swapped = [date(d.year, d.day, d.month) if d.day <= 12 else f"{d:%d/%m/%Y}" for d in DAYS]
    with pytest.raises(InputError, match="swapped their day and month"):
        days_of(saved(swapped), date_format)
    partly_text = [*DAYS[:30], *DAYS[30:].strftime("%d/%m/%Y")]
    assert days_of(saved(partly_text), date_format) == list(DAYS.date)


def test_months_in_another_language_are_not_dropped():
    with pytest.raises(InputError, match="(Dez|Mai).*cannot be read as dates"):
        days_of(DAYS.strftime("%d-%b-%Y").str.replace("Dec", "Dez").str.replace("May", "Mai"))


@pytest.mark.parametrize("date_format", ["DD/MM/YYYY", "%Y-%Q", "%Y%Y"])
def test_a_format_that_cannot_be_used(date_format):
    with pytest.raises(InputError, match="Give one like"):
        days_of(DAYS.strftime("%d/%m/%Y"), date_format)


@pytest.mark.parametrize(
    ("suffix", "display", "values", "period"),
    [
        ("dta", "%tdnn/dd/CCYY", SINCE_1960, "D"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", SINCE_1960 * 86_400_000 + 86_399_000, "D"),
        ("dta", "%tm", (DAYS.year - 1960) * 12.0 + DAYS.month - 1, "M"),
        ("dta", "%tq", (DAYS.year - 1960) * 4.0 + DAYS.quarter - 1, "Q"),
        ("xpt", "MONYY7.", SINCE_1960, "D"),
        ("xpt", "E8601DN10.", SINCE_1960 * 86_400, "D"),
        ("xpt", "DTDATE9.", SINCE_1960 * 86_400, "D"),
        ("sav", "MOYR8", SPSS_SECONDS, "D"),
        ("sav", "DATETIME20", SPSS_SECONDS, "D"),
    ],
)
def test_display_formats_and_a_far_off_date(tmp_path, suffix, display, values, period):
    write = {"dta": "write_dta", "xpt": "write_xport", "sav": "write_sav"}[suffix]
    rows = pd.DataFrame({"day": [6.3e15, None, *values], "x": 1})
    getattr(pyreadstat, write)(rows, tmp_path / f"a.{suffix}", variable_format={"day": display})
    expected = DAYS.to_period(period).start_time
    assert days_of(tmp_path / f"a.{suffix}") == [None, None, *expected.date]
    assert load_table(tmp_path / f"a.{suffix}").text("day").iloc[2].startswith("2023-1")


@pytest.mark.parametrize(
    ("kind", "far"),
    [
        (pa.date32(), 10**8),
        (pa.timestamp("ms"), 10**16),
        (pa.timestamp("ms", "Europe/Paris"), 10**16),
    ],
)
def test_a_far_off_date_in_parquet(tmp_path, kind, far):
    steps_in_a_day = 1 if kind == pa.date32() else 86_400_000
    column = pa.array([far, 19723 * steps_in_a_day, 19724 * steps_in_a_day], kind)
    parquet.write_table(pa.table({"day": column, "x": [1, 2, 3]}), tmp_path / "a.parquet")
    assert days_of(tmp_path / "a.parquet") == [None, date(2024, 1, 1), date(2024, 1, 2)]
