"""Dates in Stata, SAS and SPSS files, which are numbers that a display format marks as dates.

pyreadstat converts only some of these formats, and fails on a date past the year 9999.
"""

import re

import numpy as np
import pandas as pd

from fedgauge.inputs.tables.serial_dates import EPOCHS
from fedgauge.records import FloatArray

# For each program: the start of a display format, and what the numbers count. The first match
# decides. Times of day and durations are seconds, or in Stata milliseconds.
_FORMATS = {
    "Stata": [
        (r"%-?tcHH:MM(:SS)?$", "time-ms"),
        (r"%-?t[cC]", "stata-ms"),
        (r"%-?t?d", "stata"),
        (r"%-?tw", "weeks"),
        (r"%-?tm", "months"),
        (r"%-?tq", "quarters"),
        (r"%-?th", "half-years"),
    ],
    "SAS": [
        (r"TIME|TOD|HHMM|(IS|E|B)8601TM", "time"),
        (r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|EURDFDT|(IS|E|B)8601D[NTXZ]", "sas-seconds"),
        (r"DT(DATE|MONYY|WKDATX|YEAR|YYQC)", "sas-seconds"),
        (r"DDMMYY|MMDDYY|MMYY|YYMM|YYMON|YYQ|NLDATE|EURDF|(IS|E|B)8601DA", "sas"),
        (r"(DATE|MONYY|WEEKDAT[EX]|WORDDAT[EX]|JULIAN|WEEK[UVW]|MINGUO|NENGO)[\d.]*$", "sas"),
        (r"(DAY|DOWNAME|JULDAY|MONNAME|MONTH|QTRR?|WEEKDAY|YEAR)[\d.]*$", "sas"),
    ],
    "SPSS": [
        (r"D?TIME", "time"),
        (r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", "spss"),
    ],
}
_MONTHS_IN_A_STEP = {"months": 1, "quarters": 3, "half-years": 6}


def with_dates(
    frame: pd.DataFrame, program: str, display_formats: dict[str, str | None]
) -> pd.DataFrame:
    """Give each column that is displayed as a date or a duration that type.

    `program` is "Stata", "SAS" or "SPSS". A date outside the years 1 to 9999 stays a number.
    """
    frame = frame.copy(deep=False)
    for name, display_format in display_formats.items():
        matching = (
            kind for start, kind in _FORMATS[program] if re.match(start, display_format or "")
        )
        kind = next(matching, None)
        if kind and pd.api.types.is_numeric_dtype(frame[name]):
            counts = frame[name].to_numpy(dtype=np.float64, na_value=np.nan)
            times = pd.Series(_times(counts, kind), frame.index)
            is_far_off = times.isna() & ~np.isnan(counts)
            frame[name] = (
                times.astype(object).mask(is_far_off, counts) if is_far_off.any() else times
            )
    return frame


def _times(counts: FloatArray, kind: str) -> np.ndarray:
    if kind in ("time", "time-ms"):
        return EPOCHS["unix" if kind == "time" else "unix-ms"].moments(counts) - np.datetime64(
            0, "s"
        )
    return EPOCHS[kind].moments(counts) if kind in EPOCHS else _first_days(counts, kind)


def _first_days(counts: FloatArray, period: str) -> np.ndarray:
    """The first day of each of Stata's periods, which it counts from 1960."""
    valid = np.abs(counts) < 10_000
    steps = np.where(valid, counts, 0).astype(np.int64)
    if period == "weeks":  # Stata's years have 52 weeks, and each begins on 1 January.
        years, weeks = np.divmod(steps, 52)
        days = (np.datetime64("1960") + years.astype("m8[Y]")) + (7 * weeks).astype("m8[D]")
    else:
        days = np.datetime64("1960-01") + (steps * _MONTHS_IN_A_STEP[period]).astype("m8[M]")
    return np.where(valid, days.astype("datetime64[s]"), np.datetime64("NaT", "s"))
