"""What a federation site says about its columns, so that a schema can be agreed."""

import math

import numpy as np
import pandas as pd

from fedgauge.estimators.bins import rounded_apart
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories, is_date, numbers
from fedgauge.metrics.auc import auc
from fedgauge.records import FloatArray, IntArray, Number, Record

MOST_CATEGORIES = 100


class ColumnSummary(Record):
    """Aggregates of one column. Values that fewer than `min_cell` patients have are withheld."""

    n: int
    filled: int
    numeric: int
    dates: int
    distinct: int
    whole: bool = False  # every number is an integer
    serial: bool = False  # the numbers mostly follow one another
    percentiles: list[float] = []  # 1, 25, 50, 75, 99
    counts: dict[str, int] = {}
    separation: Number = math.nan  # the best AUC that the column reaches alone
    decided: Number = math.nan  # the share of patients whose outcome one of its values settles


def inner_percentiles(values: FloatArray) -> list[float]:
    """Rounded percentiles. The outer two step inwards, so they are never the extremes."""
    low = np.percentile(values, 1, method="higher")
    high = np.percentile(values, 99, method="lower")
    return rounded_apart([low, *np.percentile(values, [25, 50, 75]), high], high - low).tolist()


def describe_column(
    column: pd.Series, labels: IntArray, min_cell: int, named: bool
) -> ColumnSummary:
    """Summarise a column. `named` marks one that the study calls categorical."""
    values, text = numbers(column)
    observed = values[~np.isnan(values)]
    distinct = np.unique(observed)
    filled = len(observed) + int(text.sum())
    counts, dates, kinds = {}, 0, len(distinct)
    codes = np.where(np.isnan(values), -1, 0)
    could_be_dates = len(distinct) > 0 and distinct[0] >= 19000101
    if named or text.any() or could_be_dates or len(distinct) <= 12:
        codes, keys = categories(column)
        sizes = np.bincount(codes[codes >= 0], minlength=len(keys))
        common = [i for i in np.argsort(-sizes, kind="stable") if sizes[i] >= min_cell]
        dates = sum(int(k) for key, k in zip(keys, sizes, strict=True) if is_date(key))
        kinds = len(keys)
        counts = {
            keys[i]: int(sizes[i]) for i in common[: MOST_CATEGORIES + 1] if not is_date(keys[i])
        }
    enough = len(observed) >= min_cell
    separation, decided = _leakage(values, codes, labels, min_cell)
    return ColumnSummary(
        n=len(column),
        filled=filled,
        numeric=len(observed),
        dates=dates,
        distinct=kinds,
        whole=enough and bool((distinct % 1 == 0).all()),
        serial=enough and len(distinct) > 1 and bool(np.median(np.diff(observed)) in (-1, 1)),
        percentiles=inner_percentiles(observed) if enough else [],
        counts=counts,
        separation=separation,
        decided=decided,
    )


def _leakage(
    values: FloatArray, codes: IntArray, labels: IntArray, min_cell: int
) -> tuple[float, float]:
    """Being missing counts as a value here: a date of death gives itself away by being there."""
    known = labels != UNLABELLED
    values, codes, labels = values[known], codes[known] + 1, labels[known]
    if len(labels) < min_cell or labels.min() == labels.max():
        return math.nan, math.nan
    sizes, positives = np.bincount(codes), np.bincount(codes, labels)
    prevalence = labels.mean()
    rate = np.where(sizes >= min_cell, positives / np.maximum(sizes, 1), prevalence)
    separation = auc(rate[codes], labels)
    observed = ~np.isnan(values)
    if 2 * observed.sum() > len(labels):
        separation = float(
            np.fmax(separation, 0.5 + abs(auc(values[observed], labels[observed]) - 0.5))
        )
    by_chance = np.where(rate > 0.5, prevalence, 1 - prevalence) ** sizes
    settled = (np.minimum(rate, 1 - rate) < 0.005) & (by_chance < 1e-4)
    return round(separation, 2), round(float(sizes[settled].sum() / len(labels)), 2)
