"""What a federation site says about its columns, so that a schema can be agreed."""

import math

import numpy as np
import pandas as pd

from fedgauge.disclosure.cells import cases_per_cell, patients_in
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.extremes import inner_limits, usual_range
from fedgauge.disclosure.identifiers import name_identifies, values_identify
from fedgauge.estimators.bins import rounded_apart
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories, is_date, name_key, numbers
from fedgauge.metrics.auc import auc
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray, Number, Record

MOST_CATEGORIES = 100


def _says_nothing_of_identifiers(summary: "ColumnSummary", min_cell: int) -> str | None:
    if summary.identifies and (summary.counts or summary.percentiles):
        return "it describes a column that identifies people"
    return None


@declares(
    "For each column: how many cells are filled, rounded quartiles, a rounded range that is no "
    "patient's own value, the categories that min_cell patients share, and how well the column "
    "alone predicts the outcome. Of a column that identifies people, only its name.",
    no_small_cell("counts"),
    _says_nothing_of_identifiers,
)
class ColumnSummary(Record):
    """Aggregates of one column. Values that fewer than `min_cell` patients have are withheld."""

    n: int
    filled: int = 0
    numeric: int = 0
    dates: int = 0
    distinct: int = 0
    identifies: bool = False  # it holds names or record numbers, and so is not described
    whole: bool = False  # every number is an integer
    serial: bool = False  # the numbers mostly follow one another
    percentiles: list[float] = []  # 1, 25, 50, 75, 99
    counts: dict[str, int] = {}
    separation: Number = math.nan  # the best AUC that the column reaches alone
    decided: Number = math.nan  # the share of patients whose outcome one of its values settles


def published_percentiles(values: FloatArray, patients: Patients, min_cell: int) -> list[float]:
    """The rounded quartiles within the `usual_range`, or none if too few patients have a value."""
    low, high = usual_range(values, patients, min_cell)
    if math.isnan(low):
        return []
    quartiles = np.nanpercentile(values, [25, 50, 75])
    quartiles = np.clip(quartiles, *inner_limits(values, patients, min_cell))
    return [low, *np.clip(rounded_apart(quartiles, high - low), low, high).tolist(), high]


def identifies_people(
    column: pd.Series, patients: Patients, min_cell: int, holds_codes: bool = False
) -> bool:
    """Whether a column's name or its text shows it to hold names or record numbers.

    `holds_codes` is the data owner's word that values which look like record numbers are not.
    """
    if name_identifies(name_key(str(column.name))):
        return True
    if holds_codes or not numbers(column)[1].any():
        return False
    codes, keys = categories(column)
    if any(map(is_date, keys)):
        return False
    is_rare = patients_in(codes, patients, len(keys)) < min_cell
    return values_identify(keys, float(is_rare[codes[codes >= 0]].mean()))


def describe_column(
    column: pd.Series,
    labels: IntArray,
    patients: Patients,
    min_cell: int,
    is_categorical: bool = False,
    holds_codes: bool = False,
) -> ColumnSummary:
    """Summarise a column, so that the summary may leave its site.

    Parameters
    ----------
    column : Series
        The cells, under the column's name.
    labels : ndarray of shape (n_rows,)
        The outcomes, from which leakage is measured.
    is_categorical : bool
        Whether the study says so, even if the cells are numbers.
    holds_codes : bool
        As for `identifies_people`.
    """
    if identifies_people(column, patients, min_cell, holds_codes):
        return ColumnSummary(n=len(column), identifies=True)
    values, text = numbers(column)
    observed = values[~np.isnan(values)]
    distinct = np.unique(observed)
    counts = {}
    dates = 0
    kinds = len(distinct)
    codes = np.where(np.isnan(values), -1, 0)
    could_be_dates = len(distinct) > 0 and distinct[0] >= 19000101
    if is_categorical or text.any() or could_be_dates or len(distinct) <= 12:
        codes, keys = categories(column)
        sizes = np.bincount(codes[codes >= 0], minlength=len(keys))
        is_common = patients_in(codes, patients, len(keys)) >= min_cell
        common = [i for i in np.argsort(-sizes, kind="stable") if is_common[i]]
        dates = sum(int(size) for key, size in zip(keys, sizes, strict=True) if is_date(key))
        kinds = len(keys)
        counts = {
            keys[i]: int(sizes[i]) for i in common[: MOST_CATEGORIES + 1] if not is_date(keys[i])
        }
    percentiles = published_percentiles(values, patients, min_cell)
    separation, decided = _leakage(values, codes, labels, cases_per_cell(patients, min_cell))
    is_described = bool(percentiles)
    return ColumnSummary(
        n=len(column),
        filled=len(observed) + int(text.sum()),
        numeric=len(observed),
        dates=dates,
        distinct=kinds,
        whole=is_described and bool((distinct % 1 == 0).all()),
        serial=is_described and len(distinct) > 1 and np.median(np.diff(observed)) in (-1, 1),
        percentiles=percentiles,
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
