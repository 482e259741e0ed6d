"""What a federation site says about its columns, so that a schema can be agreed."""

import math

import numpy as np
import pandas as pd

from fedgauge.disclosure.cells import patients_in
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.extremes import inner_limits, usual_range
from fedgauge.disclosure.identifiers import are_long_integers, name_identifies, values_identify
from fedgauge.estimators.bins import rounded_apart
from fedgauge.inputs.tables.cells import categories, is_date, name_key, numbers
from fedgauge.inputs.tables.leakage import Leakage, measure_leakage
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray, Record

MOST_CATEGORIES = 100


def _says_nothing_of_identifiers(summary: "ColumnSummary", min_cell: int) -> str | None:
    if summary.identifies and (summary.counts or summary.percentiles):
        return "it describes a column that identifies people"
    return None


@declares(
    "For each column: how many cells are filled, how many different values it has, whether they "
    "are whole or serial numbers, rounded quartiles, a usual range that uses none of the most "
    "extreme patients' values, and the categories that min_cell patients share. Of a column that "
    "identifies people, only its name.",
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
    leakage: Leakage | None = None


def published_percentiles(values: FloatArray, patients: Patients, min_cell: int) -> list[float]:
    """The rounded quartiles within the `usual_range`, or none if too few patients have a value."""
    low, high = usual_range(values, patients, min_cell)
    if math.isnan(low):
        return []
    quartiles = np.nanpercentile(values, [25, 50, 75])
    quartiles = np.clip(quartiles, *inner_limits(values, patients, min_cell))
    return [low, *np.clip(rounded_apart(quartiles, high - low), low, high).tolist(), high]


def identifies_people(
    column: pd.Series,
    patients: Patients,
    min_cell: int,
    holds_codes: bool = False,
    table: pd.DataFrame | None = None,
) -> bool:
    """Whether a column's name or its values show it to hold names or record numbers.

    `holds_codes` is the data owner's word that values which look like these are categories.
    `table` holds the same rows' other columns, which tell a shared code from one person's number.
    """
    if name_identifies(name_key(str(column.name))):
        return True
    if holds_codes:
        return False
    values, is_text = numbers(column)
    if not (is_text.any() or are_long_integers(values)):
        return False
    codes, keys = categories(column)
    if any(map(is_date, keys)):
        return False
    others = None if table is None else table.drop(columns=column.name)
    return values_identify(codes, keys, patients, min_cell, others, is_text=bool(is_text.any()))


def describe_column(
    column: pd.Series,
    labels: IntArray,
    patients: Patients,
    min_cell: int,
    is_categorical: bool = False,
    holds_codes: bool = False,
    table: pd.DataFrame | None = None,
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
    holds_codes, table
        As for `identifies_people`.
    """
    if identifies_people(column, patients, min_cell, holds_codes, table):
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
        leakage=measure_leakage(values, codes, labels, patients, min_cell),
    )
