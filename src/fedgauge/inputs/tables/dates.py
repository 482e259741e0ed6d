"""Reading a table's column of dates, and accounting for those that cannot be used."""

from datetime import date

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.date_spellings import parse_dates
from fedgauge.inputs.tables.table import Table
from fedgauge.records import BoolArray

# Systems write a day in 1900 or in 1970 for a date that is not known.
_EARLIEST = np.datetime64("1971-01-01")
# At most this many rows, this many days from all the others, are taken for typing errors.
_MOST_STRAY_ROWS = 10
_STRAY_GAP_DAYS = 730


def read_dates(
    table: Table, column: str, date_format: str | None, today: date
) -> tuple[np.ndarray, Account]:
    """Read each row's day, as it is written. Times of day and offsets from UTC are ignored.

    Parameters
    ----------
    table : Table
    column : str
        The column's name.
    date_format : str, optional
        A format of `strptime`, or a name in `serial_dates.EPOCHS`. By default it is inferred, and
        a column that could be read in two ways is an error.
    today : date
        The day of the export. A later date cannot be right.

    Returns
    -------
    days : ndarray of datetime64[D], shape (n_rows,)
        NaT where a date is missing, unreadable or implausible.
    account : Account
        The rows whose day is NaT.
    """
    codes, written = table.text(column, "the date").factorize()
    where = f'{table.source}: column "{column}"'
    last_day = np.datetime64(today, "D")
    distinct_days, notes = parse_dates(written, date_format, last_day, where)
    days = distinct_days[codes]

    is_missing = np.asarray(written == "")[codes]
    is_unreadable = np.isnat(days) & ~is_missing
    is_future = days > last_day
    is_absurd = days < _EARLIEST
    days[is_future | is_absurd] = np.datetime64("NaT", "D")
    is_absurd |= _strays(days)
    days[is_absurd] = np.datetime64("NaT", "D")

    account: Account = ()
    for code, found, why in [
        ("missing_dates", is_missing, "they have no date"),
        ("unreadable_dates", is_unreadable, "their date cannot be read"),
        ("future_dates", is_future, f"their date is after {today}"),
        ("absurd_dates", is_absurd, "their date is years from all others"),
    ]:
        rows = np.flatnonzero(found)
        if len(rows):
            example = f'{table.where(int(rows[0]))}: "{written[codes[rows[0]]]}"'
            account += left_out(code, rows, "rows", f"{why} ({example})", "caution")
    if np.isnat(days).mean() > 0.5:
        commonest = max(account, key=lambda entry: entry.count or 0)
        raise InputError(
            f"{where} has no usable date in most rows. {commonest.text} Correct it, or state "
            '--date-format, like "%d.%m.%Y".'
        )
    return days, notes + account


def _strays(days: np.ndarray) -> BoolArray:
    """Find a few rows at either end that are years from all the others."""
    known = np.sort(days[~np.isnat(days)])
    is_stray = np.zeros(len(days), dtype=bool)
    for gap in np.flatnonzero(np.diff(known).astype(int) > _STRAY_GAP_DAYS):
        rows_before = gap + 1
        rows_after = len(known) - rows_before
        if rows_before <= _MOST_STRAY_ROWS < rows_after:
            is_stray |= days <= known[gap]
        elif rows_after <= _MOST_STRAY_ROWS < rows_before:
            is_stray |= days > known[gap]
    return is_stray
