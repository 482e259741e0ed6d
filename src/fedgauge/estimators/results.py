"""The one shape that every estimator returns, and the long table made of them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pandas as pd

from fedgauge.records import Number, Record

LEVEL = 0.9
"""The share of cases in which an interval is meant to hold the truth."""

GLOBAL = "global"
INTERVALS = ["low", "high", "future_low", "future_high"]
FIGURES = ["estimate", *INTERVALS, "r2", "oss", "truth"]
COLUMNS = [
    *["site", "n", "model", "metric", "estimator", *FIGURES],
    *["n_labelled", "seed", "simulated", "note"],
]


class Estimate(Record):
    """One estimator's answer for one metric. An undefined one is NaN, and `note` says why."""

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
    note: str = ""

    def noting(self, *notes: str) -> Self:
        return self.model_copy(update={"note": join_notes(self.note, *notes)})

    def withheld(self) -> Self:
        note = "withheld: it is a share of fewer than min_cell cases"
        return type(self)(estimator=self.estimator, metric=self.metric, model=self.model, note=note)


def join_notes(*notes: str) -> str:
    return "; ".join(dict.fromkeys(note for note in notes if note))


def results_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Give rows the documented columns, in order and with stable types."""
    table = pd.DataFrame(list(rows)).reindex(columns=COLUMNS)
    text = ["site", "model", "metric", "estimator", "note"]
    return table.astype(
        dict.fromkeys(text, "str")
        | dict.fromkeys(FIGURES, "float64")
        | {"n": "Int64", "n_labelled": "int64", "seed": "Int64", "simulated": "bool"}
    )
