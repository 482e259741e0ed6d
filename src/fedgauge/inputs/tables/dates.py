"""A column of dates, as people write them."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.table import Table

_TIME = r"[\sT,]+\d{1,2}:\d\d.*$"  # the day is the one on the hospital's own clock
_EARLIEST = np.datetime64("1971-01-01")  # systems write 1900 or 1970 for a date that is not known
_STRAY_DAYS, _STRAY_CASES = 730, 10


def read_dates(
    table: Table, column: str, date_format: str | None, today: date
) -> tuple[np.ndarray, Account]:
    """Each row's day. It is NaT, and accounted for, where it is missing or cannot be right."""
    codes, written = table.text(column, "the date").factorize()
    where = f'{table.source}: column "{column}"'
    days = _stated(written, date_format, where) if date_format else _guessed(written, where)
    days, empty = days.to_numpy().astype("datetime64[D]")[codes], np.asarray(written == "")[codes]
    faults = {
        "missing_dates": (empty, "they have no date"),
        "unreadable_dates": (np.isnat(days) & ~empty, "their date cannot be read"),
        "future_dates": (days > np.datetime64(today), f"their date is after {today}"),
        "absurd_dates": (days < _EARLIEST, "their date is years from all others"),
    }
    days[faults["future_dates"][0] | faults["absurd_dates"][0]] = np.datetime64("NaT")
    faults["absurd_dates"][0][stray := _strays(days)] = True
    days[stray] = np.datetime64("NaT")
    account: Account = ()
    for code, (found, why) in faults.items():
        if found.any():
            example = f'{table.where(first := int(found.argmax()))}: "{written[codes[first]]}"'
            account += left_out(
                code, np.flatnonzero(found), "rows", f"{why} ({example})", "caution"
            )
    if np.isnat(days).mean() > 0.5:
        raise InputError(
            f"{where} has no usable date in most rows. {max(account, key=lambda e: e.count or 0).text} "
            'Correct it, or state --date-format, like "%d.%m.%Y".'
        )
    return days, account


def _stated(written: pd.Index, date_format: str, where: str) -> pd.DatetimeIndex:
    text = written if "%M" in date_format else written.str.replace(_TIME, "", regex=True)
    try:
        return pd.to_datetime(text, format=date_format, errors="coerce").tz_localize(None)
    except ValueError as error:
        raise InputError(
            f'{where}: --date-format "{date_format}" cannot be used: {error}'
        ) from None


def _guessed(written: pd.Index, where: str) -> pd.DatetimeIndex:
    """Read with the day first and with the month first. The dates must rule one out."""
    codes, text = written.str.replace(_TIME, "", regex=True).factorize()
    first, second = (_read_as(text, day_first) for day_first in (True, False))
    differ = first.notna() & second.notna() & (first != second)
    for_first, for_second = (a.notna() & b.isna() for a, b in ((first, second), (second, first)))
    few, many = sorted([for_first.sum(), for_second.sum()])
    if (differ.any() and not many) or few > 0.1 * many:
        example = text[(differ if differ.any() else for_first).argmax()]
        raise InputError(
            f'{where} has dates such as "{example}", and it is not clear whether the day or the '
            'month comes first. State --date-format, like "%d/%m/%Y" or "%m/%d/%Y".'
        )
    return (first if for_first.sum() >= for_second.sum() else second)[codes]


def _read_as(text: pd.Index, day_first: bool) -> pd.DatetimeIndex:
    """Each spelling that pandas knows, held to this order wherever the order is open."""
    days = pd.Series(pd.NaT, index=text, dtype="datetime64[s]")
    for _, alike in days.groupby(text.str.replace(r"\d", "0", regex=True).str.count(r"\w")):
        for example in alike.index[:: len(alike) // 20 + 1]:
            if pd.isna(days[example]) and (form := _form(example, day_first)):
                days = days.fillna(
                    pd.Series(pd.to_datetime(text, format=form, errors="coerce"), text)
                )
    return pd.DatetimeIndex(days)


def _form(example: str, day_first: bool) -> str | None:
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(example)
        if form is None and example[-2:].isdigit() and not example[-3:].isdigit():  # 31/12/24
            form = guess_datetime_format(f"{example[:-2]}20{example[-2:]}")
            form = form and form.replace("%Y", "%y")
    if form and form[:2] in ("%d", "%m") and "%d" in form and "%m" in form:
        lead, follow = ("%d", "%m") if day_first else ("%m", "%d")
        return lead + form[2:].replace(lead, follow)
    return form if form and ("%Y" in form or "%y" in form) else None


def _strays(days: np.ndarray) -> np.ndarray:
    """A few cases at either end, years from all the others."""
    known = np.sort(days[~np.isnat(days)])
    stray = np.zeros(len(days), dtype=bool)
    for gap in np.flatnonzero(np.diff(known).astype(int) > _STRAY_DAYS):
        before, after = gap + 1, len(known) - gap - 1
        if before <= _STRAY_CASES < after:
            stray |= days <= known[gap]
        elif after <= _STRAY_CASES < before:
            stray |= days > known[gap]
    return stray
