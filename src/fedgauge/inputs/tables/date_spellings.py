"""Turning dates as people and programs write them into days, and refusing ambiguous ones."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.tables.serial_dates import EPOCHS
from fedgauge.records import FloatArray

# The last digit of a date, and then the time: " 08:15", ":08:15:00" (SAS), " 08.15.00" (Oracle),
# "T081500", or an offset alone.
_TIME = r"(\d)(?:(?:[\sT,:]+|\s+at\s+)\d{1,2}(?::\d\d|\.\d\d(?:\D|$)).*|T\d{4}.*|Z|\+\d\d:?\d\d)$"
_HL7_TIME = r"^((?:19|20)\d{6})\d{4}(?:\d\d(?:\.\d+)?)?(?:[+-]\d{4})?$"
_OFFSET = r"\s*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_SERIAL = r"-?\d+(?:[.,]\d+)?"
_ISO_DAY = r"\d{4}-\d\d-\d\d"

_MONTHS = (
    "january february march april may june july august september october november december sept"
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_SHORT_MONTHS = {name: name[:3] for name in _MONTHS.split()}
_IGNORED_WORDS = {"st", "nd", "rd", "th", "of"}
_IGNORED_WORDS |= {word for name in _WEEKDAYS.split() for word in (name, name[:3])}

# Formats of a date's fields, as `_fields` writes them.
_CLEAR_FORMATS = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %d %y"]
_MONTH_FORMATS = ["%Y %m", "%m %Y", "%Y %b", "%b %Y"]
_DAY_FIRST = ["%d %m %Y", "%d %m %y"]
_MONTH_FIRST = ["%m %d %Y", "%m %d %y"]
_NAMED_YEAR_LAST = ["%d %b %y"]
_SHORT_YEAR_FIRST = ["%y %m %d", "%y %b %d"]

# An order of day and month is accepted if the dates against it, which may be typing errors, are
# at most this share of the dates for it.
_MOST_CONTRADICTIONS = 0.1
# So many different values that cannot be read are another way of writing dates, not typing errors.
_FEWEST_OF_ANOTHER_SPELLING = 3

FORMAT_ADVICE = f'like "%d/%m/%Y", or for numbers, one of {", ".join(EPOCHS)}'


def parse_dates(
    written: pd.Index, date_format: str | None, today: np.datetime64, where: str
) -> np.ndarray:
    """Read the different values of a column of dates.

    Parameters
    ----------
    written : Index of str
    date_format : str, optional
        A format of `strptime`, or the name of an epoch. Written dates need none, unless
        they could be read in two ways. Numbers always do.
    today : datetime64
        A reading that gives later dates is less plausible than one that does not.
    where : str
        The file and the column, for errors.

    Returns
    -------
    ndarray of datetime64[D]
        NaT where a value cannot be read.
    """
    without_time = written.str.replace(_TIME, r"\1", regex=True)
    codes, texts = without_time.str.replace(_HL7_TIME, r"\1", regex=True).factorize()
    if not date_format:
        days = _infer(texts, today, where)[codes]
    elif date_format.lower() in EPOCHS:
        days = _fill(EPOCHS[date_format.lower()].days(_serials(texts)), _iso_days(texts))[codes]
    else:
        has_time = re.search("%[HIM]", date_format) is not None
        days = _read_stated(written if has_time else texts[codes], date_format, where)
        if not date_format.startswith("%Y"):
            # A real date cell is read as 2024-01-31, whichever way its program displayed it.
            days = _fill(days, _iso_days(texts)[codes])
    _refuse_swapped(texts, days[np.unique(codes, return_index=True)[1]], where)
    return days


def _fill(days: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(days), others, days)


def _read(texts: pd.Index, formats: Iterable[str]) -> np.ndarray:
    """Read each text by the first format that fits it."""
    days = np.full(len(texts), "NaT", dtype="datetime64[D]")
    for date_format in formats:
        found = pd.to_datetime(texts, format=date_format, errors="coerce")
        days = _fill(days, found.to_numpy().astype("datetime64[D]"))
    return days


def _iso_days(texts: pd.Index) -> np.ndarray:
    return _read(texts.where(texts.str.fullmatch(_ISO_DAY)), ["%Y-%m-%d"])


def _serials(texts: pd.Index) -> FloatArray:
    numerals = texts.where(texts.str.fullmatch(_SERIAL)).str.replace(",", ".")
    return np.asarray(numerals.astype("float64"))


def _read_stated(texts: pd.Index, date_format: str, where: str) -> np.ndarray:
    # Offsets are removed, since pandas refuses a column in which they change with summer time.
    local_format = re.sub(r"\s*%:?[zZ]$", "", date_format)
    if local_format != date_format and re.search("%[HIM]", date_format):
        offset = r"\s*[A-Z]+$" if date_format.endswith("%Z") else _OFFSET
        texts = texts.str.replace(offset, "", regex=True)
    advice = f"Give one {FORMAT_ADVICE}."
    if not re.search("%[YyGcx]", local_format):
        raise InputError(f'{where}: --date-format "{date_format}" has no year. {advice}')
    try:
        return _read(texts, [local_format])
    except (ValueError, re.error):
        raise InputError(
            f'{where}: --date-format "{date_format}" cannot be used. {advice}'
        ) from None


def _fields(text: str) -> str:
    """Separate a date's fields by single spaces: "Mon, 1st JANUARY 2024" is "1 jan 2024"."""
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])\d\d", text):
        return f"{text[:4]} {text[4:6]} {text[6:]}"
    words = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return " ".join(_SHORT_MONTHS.get(word, word) for word in words if word not in _IGNORED_WORDS)


def _infer(texts: pd.Index, today: np.datetime64, where: str) -> np.ndarray:
    """Read written dates. Where the order of the fields is open, the column must settle it."""
    fields = pd.Index([_fields(text) for text in texts], dtype="str")
    days = _read(fields, _CLEAR_FORMATS + _MONTH_FORMATS)
    fields = fields.where(np.isnat(days))
    day_first = _read(fields, _DAY_FIRST)
    month_first = _read(fields, _MONTH_FIRST)
    named_month = _read(fields, _NAMED_YEAR_LAST)

    better_order = min(day_first, month_first, key=lambda days: np.isnat(days).sum())
    is_short = np.asarray(fields.str.fullmatch(r"\d\d? \w+ \d\d?"), dtype=bool)
    year_first = _read(fields[is_short], _SHORT_YEAR_FIRST)
    year_last = _fill(better_order, named_month)[is_short]
    _require_year_last(year_first, year_last, texts[is_short], today, where)
    days = _fill(days, named_month)
    days = _fill(days, _choose_day_or_month_first(day_first, month_first, texts, where))

    unread = texts[np.isnat(days) & texts.str.contains(r"\d")]
    if len(unread) >= _FEWEST_OF_ANOTHER_SPELLING:
        raise InputError(
            f'{where} has values such as "{unread[0]}" and "{unread[-1]}", which cannot be read as '
            f"dates. State --date-format, {FORMAT_ADVICE}. Or export the dates like 2024-01-31."
        )
    return days


def _require_year_last(
    first: np.ndarray, last: np.ndarray, texts: pd.Index, today: np.datetime64, where: str
) -> None:
    """Refuse dates such as 24-01-27, unless they are clearly worse with the year `first`.

    The wrong reading takes days for years, so it gives dates in the future, and spreads over
    more years.
    """
    if np.isnat(first).sum() >= len(first) / 2 or np.array_equal(first, last, equal_nan=True):
        return
    more_dates = np.count_nonzero(last <= today) - np.count_nonzero(first <= today)
    # Oracle and Excel write 27-JAN-24, so with a month's name a tie goes to that order.
    wins_a_tie = more_dates == 0 and texts.str.contains("[A-Za-z]").all()
    if (more_dates > 0 or wins_a_tie) and _count_years(last) <= _count_years(first):
        return
    example = texts[np.argmax(first != last)]
    middle = re.sub(r"\d+", "%m", re.sub("[A-Za-z]+", "%b", example.strip("0123456789")))
    raise InputError(
        f'{where} has dates such as "{example}", and it is not clear whether the two-digit year '
        f'comes first or last. State --date-format, like "%y{middle}%d" or "%d{middle}%y".'
    )


def _count_years(days: np.ndarray) -> int:
    return len(np.unique(days[~np.isnat(days)].astype("datetime64[Y]")))


def _choose_day_or_month_first(
    day_first: np.ndarray, month_first: np.ndarray, texts: pd.Index, where: str
) -> np.ndarray:
    """Choose between two readings. Only a date with a day after the 12th rules one out."""
    only_day_first = ~np.isnat(day_first) & np.isnat(month_first)
    only_month_first = np.isnat(day_first) & ~np.isnat(month_first)
    differ = ~np.isnat(day_first) & ~np.isnat(month_first) & (day_first != month_first)
    against, evidence = sorted([only_day_first.sum(), only_month_first.sum()])
    if (differ.any() and not evidence) or against > _MOST_CONTRADICTIONS * evidence:
        example = texts[np.argmax(differ if differ.any() else only_day_first)]
        raise InputError(
            f'{where} has dates such as "{example}", and it is not clear whether the day or the '
            'month comes first. State --date-format, like "%d/%m/%Y" or "%m/%d/%Y".'
        )
    return day_first if only_day_first.sum() >= only_month_first.sum() else month_first


def _refuse_swapped(texts: pd.Index, days: np.ndarray, where: str) -> None:
    """Refuse a column that a spreadsheet converted with the day and the month swapped.

    A spreadsheet that expects the other order turns 05/03/2024 into the wrong date, and leaves
    25/03/2024 as text. So its dates all have a day up to the 12th, and its texts a later one.
    """
    is_read = ~np.isnat(days)
    is_text = is_read & texts.str.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}")
    is_converted = is_read & ~is_text
    if not is_text.any() or not is_converted.any():
        return
    dates = pd.DatetimeIndex(days)
    could_swap = is_converted & (dates.day != dates.month)
    is_split_by_day = (dates.day[is_text] > 12).all() and (dates.day[is_converted] <= 12).all()
    if is_split_by_day and could_swap.any():
        raise InputError(
            f'{where} mixes texts such as "{texts[np.argmax(is_text)]}" with dates such as '
            f'"{texts[np.argmax(could_swap)]}", none of which is after the 12th of a month. '
            "A spreadsheet has probably swapped their day and month. Export the column again "
            "as YYYY-MM-DD, and do not open the file in a spreadsheet."
        )
