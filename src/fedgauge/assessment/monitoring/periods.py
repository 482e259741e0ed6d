"""Dividing an export into weeks, months or quarters."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.inputs import limits
from fedgauge.inputs.account import left_out
from fedgauge.inputs.tables.dates import read_dates
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.records import IntArray

LENGTHS = {"week": "W-SUN", "month": "M", "quarter": "Q"}

# The last few dates are taken to be mistyped if a gap of over a week, and of several times the
# usual gap between dates, lies before them.
_MIN_GAP_DAYS = 7
_UNUSUAL_GAP = 3
_MAX_MISTYPED = 3
_MAX_MISTYPED_SHARE = 0.001

# Rows without a date are a problem if they could be a noticeable part of one period, unless they
# are so few among all the rows that they are probably scattered over many.
_NOTICEABLE_PART = 0.1
_LARGE_PART = 0.5
_SCATTERED_SHARE = 0.01


@dataclass(frozen=True)
class Period:
    """A period, named like 2025-W09, 2025-03 or 2025-Q1, with its days and its rows."""

    name: str
    start: date
    end: date
    rows: IntArray

    def days_until(self, last_day: date) -> int:
        """The number of the period's days up to and including `last_day`."""
        return (min(self.end, last_day) - self.start).days + 1


@dataclass(frozen=True)
class Calendar:
    """An export's periods, its last day, and an account of the rows that have no usable date."""

    periods: list[Period]
    last_day: date
    undated: list[Message]

    @classmethod
    def of(
        cls, table: Table, column: str, date_format: str | None, length: str, as_of: date | None
    ) -> Self:
        """Divide a table by its date `column`. `as_of` is the day of the export, if it is known."""
        days, account = read_dates(table, column, date_format, as_of or date.today())
        last_day = as_of or last_plausible_day(days)
        late = np.flatnonzero(days > np.datetime64(last_day))
        if len(late):
            why = f"their date is long after all the others ({table.where(int(late[0]))})"
            account += left_out("absurd_dates", late, "rows", why, "caution")
            days[late] = np.datetime64("NaT", "D")
        first, last = (pd.Period(day, LENGTHS[length]) for day in (np.nanmin(days), last_day))
        limits.PERIODS.check((last - first).n + 1, table.source)
        periods = periods_of(days, length, last_day)

        usual = np.median([len(period.rows) for period in periods if len(period.rows)])
        lost = int(np.isnat(days).sum())
        are_scattered = lost <= _SCATTERED_SHARE * len(days) and lost <= _LARGE_PART * usual
        if lost > max(_NOTICEABLE_PART * usual, _MAX_MISTYPED) and not are_scattered:
            most = max(account, key=lambda entry: (entry.count or 0) * (entry.unit == "rows"))
            account = tuple(
                replace(entry, severity="problem") if entry is most else entry for entry in account
            )
        return cls(periods, last_day, list(account))


def last_plausible_day(days: np.ndarray) -> date:
    """The day on which an export ends, judged by its `days`, of which a few may be mistyped."""
    distinct, counts = np.unique(days[~np.isnat(days)], return_counts=True)
    gaps = np.diff(distinct).astype(int)
    if not len(gaps):
        return distinct[-1].item()
    rows_after_gap = np.cumsum(counts[::-1])[::-1][1:]
    are_few = rows_after_gap <= max(_MAX_MISTYPED, _MAX_MISTYPED_SHARE * counts.sum())
    is_long = gaps > max(_MIN_GAP_DAYS, _UNUSUAL_GAP * np.quantile(gaps, 0.9, method="lower"))
    breaks = np.flatnonzero(are_few & is_long)
    return distinct[breaks[0] if len(breaks) else -1].item()


def periods_of(days: np.ndarray, length: str, last_day: date | None = None) -> list[Period]:
    """Divide rows by their `days`, of which NaT belongs to no period.

    The periods run from that of the first row to that of `last_day`, or else of the last row.
    Empty periods are included.
    """
    dated = np.flatnonzero(~np.isnat(days))
    dated = dated[np.argsort(days[dated], kind="stable")]
    spans = pd.period_range(days[dated[0]], last_day or days[dated[-1]], freq=LENGTHS[length])
    starts = spans.start_time.to_numpy().astype("datetime64[D]")
    parts = np.split(dated, np.searchsorted(days[dated], starts[1:]))
    return [
        Period(_name(span, length), span.start_time.date(), span.end_time.date(), np.sort(rows))
        for span, rows in zip(spans, parts, strict=True)
    ]


def _name(span: pd.Period, length: str) -> str:
    if length == "quarter":
        return f"{span.year}-Q{span.quarter}"
    return str(span.start_time.strftime("%G-W%V" if length == "week" else "%Y-%m"))


def complete_until(last_day: date, delay: int | None) -> date | None:
    """The last day whose outcomes are all known, if they take `delay` days. None for no delay."""
    if delay is None:
        return None
    return last_day - timedelta(days=delay)
