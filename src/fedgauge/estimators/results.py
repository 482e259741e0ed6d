"""The one shape that every estimator returns, and the long table made of them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.metrics.intervals import interval
from fedgauge.metrics.metric import Metric
from fedgauge.records import Json, Number, Record

GLOBAL = "global"
INTERVALS = ["low", "high", "future_low", "future_high"]
FIGURES = ["estimate", *INTERVALS, "r2", "oss", "truth"]
COLUMNS = [
    "site",
    "n",
    "model",
    "metric",
    "estimator",
    *FIGURES,
    "n_labelled",
    "seed",
    "simulated",
    "note",
]


@declares("Each estimate has an interval and notes.")
class Estimate(Record):
    """One estimator's answer for one metric. An undefined one is NaN, and a note says why.

    The fields are the columns of the results table, which docs/results.md describes. `notes` holds
    a text for each code, and logic reads only the codes.
    """

    estimator: str
    metric: str
    model: str = GLOBAL
    estimate: Number = math.nan
    low: Number = math.nan
    high: Number = math.nan
    future_low: Number = math.nan
    future_high: Number = math.nan
    r2: Number = math.nan
    oss: Number = math.nan
    n_labelled: int = 0
    notes: dict[str, str] = {}

    @classmethod
    def with_intervals(
        cls, estimator: str, metric: Metric, value: float, size: float, future_size: float
    ) -> Self:
        """An estimate whose intervals follow from two effective sample sizes.

        `size` is for the value on these very cases, and `future_size` for the long-run value.
        """
        low, high = interval(value, size, metric.scale)
        future_low, future_high = interval(value, future_size, metric.scale)
        row = cls(
            estimator=estimator,
            metric=metric.name,
            estimate=value,
            low=low,
            high=high,
            future_low=future_low,
            future_high=future_high,
        )
        return row.noting(undefined=metric.undefined) if math.isnan(value) else row

    def changed(self, **fields: Any) -> Self:
        """A copy with other values in some fields."""
        return self.model_copy(update=fields)

    def noting(self, **notes: str) -> Self:
        """A copy with these notes added, by code. An empty note is skipped."""
        added = {code: text for code, text in notes.items() if text}
        return self.model_copy(update={"notes": self.notes | added})

    def without(self, *codes: str) -> Self:
        """A copy without the notes that have these codes."""
        kept = {code: text for code, text in self.notes.items() if code not in codes}
        return self.model_copy(update={"notes": kept})

    def withheld(self) -> Self:
        """A copy with no figures, for an estimate that may not leave its site."""
        blank = type(self)(estimator=self.estimator, metric=self.metric, model=self.model)
        return blank.noting(
            withheld="withheld: it would give away a share of fewer than min_cell patients"
        )

    @property
    def note(self) -> str:
        """All the notes as one text."""
        return "; ".join(self.notes.values())

    def row(self) -> Json:
        """The estimate as a row of the results table."""
        return {name: value for name, value in self if name != "notes"} | {"note": self.note}


def results_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Give rows the documented columns, in order and with stable types."""
    table = pd.DataFrame(list(rows)).reindex(columns=COLUMNS)
    text = ["site", "model", "metric", "estimator", "note"]
    return table.astype(
        dict.fromkeys(text, "str")
        | dict.fromkeys(FIGURES, "float64")
        | {"n": "Int64", "n_labelled": "int64", "seed": "Int64", "simulated": "bool"}
    )
