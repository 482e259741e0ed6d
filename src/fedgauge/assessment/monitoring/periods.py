"""Dealing cases to weeks, months or quarters, and deciding which of their labels may be used."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pandas as pd

from fedgauge.assessment.audit_sample import NEARLY_ALL, is_a_draw
from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.base import Cases
from fedgauge.records import IntArray

LENGTHS = {"week": "W-SUN", "month": "M", "quarter": "Q"}
Labels = Literal["none", "audit", "all", "unripe", "not_random"]


@dataclass(frozen=True)
class Period:
    name: str  # 2025-W09, 2025-03 or 2025-Q1
    start: date
    end: date
    rows: IntArray

    def labels(
        self, cases: Cases, labels: IntArray, complete_until: date | None, are_random: bool
    ) -> Labels:
        """Outcomes that happen to be known are no random sample: deaths are recorded first."""
        known = labels[self.rows] >= 0
        if not known.any():
            return "none"
        if complete_until is not None and self.end > complete_until:
            return "unripe"
        if known.mean() >= NEARLY_ALL:
            return "all"
        return "audit" if are_random or is_a_draw(cases, self.rows, known) else "not_random"


def periods_of(days: np.ndarray, length: str) -> list[Period]:
    """From the first case's period to the last one's, empty ones included."""
    if length not in LENGTHS:
        raise InputError(f'The period is "{length}". Choose from {listing(LENGTHS)}.')
    dated = np.flatnonzero(~np.isnat(days))
    dated = dated[np.argsort(days[dated], kind="stable")]
    spans = pd.period_range(days[dated[0]], days[dated[-1]], freq=LENGTHS[length])
    starts = spans.start_time.to_numpy().astype("datetime64[D]")
    parts = np.split(dated, np.searchsorted(days[dated], starts[1:]))
    form = {"week": "%G-W%V", "month": "%Y-%m"}.get(length)
    return [
        Period(
            span.start_time.strftime(form) if form else f"{span.year}-Q{span.quarter}",
            span.start_time.date(),
            span.end_time.date(),
            np.sort(rows),
        )
        for span, rows in zip(spans, parts, strict=True)
    ]


def complete_until(days: np.ndarray, as_of: date | None, delay: int | None) -> date | None:
    """The last day whose outcomes are all in. The export is as of its last date, unless stated."""
    if delay is None:
        return None
    if not (isinstance(delay, int) and 0 <= delay <= 36_500):
        raise InputError(f"The outcome delay is {delay!r}. Give a whole number of days, like 30.")
    last: date = as_of or days[~np.isnat(days)].max().item()
    return last - timedelta(days=delay)
