"""Reading a table's column of dates, and accounting for those that cannot be used."""

from datetime import date

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.date_spellings import FORMAT_ADVICE, parse_dates
from fedgauge.inputs.tables.table import Table

# Systems write a day in 1900 or in 1970 for a date that is not known.
_EARLIEST = np.datetime64("1971-01-01")
# At most this many rows, this many days before all the others, are taken for typing errors. Else
# one mistyped year would begin a history with years of empty periods.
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
    cells = table.column(column, "the date")
    where = f'{table.source}: column "{column}"'
    last_day = np.datetime64(today, "D")
    if cells.dtype.kind == "M":
        days = cells.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
        is_missing = np.isnat(days)
    else:
        cells = table.text(column)
        codes, written = cells.factorize()
        days = parse_dates(written, date_format, last_day, where)[codes]
        is_missing = np.asarray(written == "")[codes]

    is_unreadable = np.isnat(days) & ~is_missing
    is_future = days > last_day
    is_absurd = days < _EARLIEST
    days[is_future | is_absurd] = np.datetime64("NaT", "D")
    is_absurd |= days < _first_day(days)
    days[is_absurd] = np.datetime64("NaT", "D")

    account: Account = ()
    for code, found, why in [
        ("missing_dates", is_missing, "they have no date"),
        ("unreadable_dates", is_unreadable, "their date cannot be read"),
        ("future_dates", is_future, f"their date is after {today}"),
        ("absurd_dates", is_absurd, "their date is years before all others"),
    ]:
        rows = np.flatnonzero(found)
        if len(rows):
            shown = cells.iloc[rows[:1]].astype("str").fillna("").item()
            example = f'{table.where(int(rows[0]))}: "{shown}"'
            account += left_out(code, rows, "rows", f"{why} ({example})", "caution")
    if np.isnat(days).mean() > 0.5:
        commonest = max(account, key=lambda entry: entry.count or 0)
        raise InputError(
            f"{where} has no usable date in most rows. {commonest.text} Correct it, or state "
            f"--date-format, {FORMAT_ADVICE}."
        )
    return days, account


def _first_day(days: np.ndarray) -> np.datetime64:
    """The day on which the rows begin, apart from a few that are years before all the others."""
    known = np.sort(days[~np.isnat(days)])
    after_gaps = 1 + np.flatnonzero(np.diff(known).astype(int) > _STRAY_GAP_DAYS)
    starts = [n for n in after_gaps if n <= _MOST_STRAY_ROWS < len(known) - n]
    return known[starts[-1]] if starts else _EARLIEST
