"""Subgroups of a site's cases: by a category, by bands of a number, or by the month of a date."""

from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import categories, is_date, natural_order, numbers, tidy
from fedgauge.inputs.tables.dates import read_dates
from fedgauge.inputs.tables.table import Table
from fedgauge.records import FloatArray, IntArray

_MOST_GROUPS = 200
_MISSING = "(missing)"


def groups_by(table: Table, asked: str, date_format: str | None = None) -> dict[str, IntArray]:
    """Divide a table's rows into the subgroups that one `--group-by` option asks for.

    Parameters
    ----------
    asked : str
        A column's name, or a numeric column and the edges of its bands, such as "age:50,65,80".
    date_format : str, optional
        How a column of dates is written. Dates are grouped by month.

    Returns
    -------
    dict of ndarray
        The row indices of each group, by a name such as "sex=F" or "age=50 to under 65". Empty
        groups are left out, and rows with a missing value form the last group.
    """
    column, _, edges = asked.rpartition(":")
    if table.find(asked) or not column:  # a column's own name may contain a colon
        return {
            f"{asked}={value}": rows for value, rows in _by_value(table, asked, date_format).items()
        }
    return {f"{column}={band}": rows for band, rows in _by_band(table, column, edges).items()}


def by_patient(
    groups: dict[str, IntArray], patients: IntArray, rule: str | None, times: FloatArray | None
) -> dict[str, IntArray]:
    """Where a `rule` judges each patient once, put all their rows in one of a column's `groups`.

    It is the group of their first row that has a value or, under the rule "last", of their last.
    Without their `times`, the rows are in order of time.
    """
    if rule is None:
        return groups
    group_of_row = pd.Series(np.nan, range(len(patients)))
    for number, (name, rows) in enumerate(groups.items()):
        group_of_row.iloc[rows] = np.nan if name.endswith(f"={_MISSING}") else number
    order = np.arange(len(patients)) if times is None else np.argsort(times, kind="stable")
    in_order = group_of_row.iloc[order].groupby(patients[order])
    settled = in_order.transform("last" if rule == "last" else "first").sort_index()
    return _rows_of_groups(list(groups), settled.fillna(len(groups) - 1).to_numpy(dtype=int))


def _by_band(table: Table, column: str, written_edges: str) -> dict[str, IntArray]:
    values, is_text = numbers(table.column(column, "to group by"))
    edges = np.unique(pd.to_numeric(written_edges.split(","), errors="coerce"))
    if is_text.any() or not np.isfinite(edges).all() or len(edges) > _MOST_GROUPS:
        raise InputError(
            f'{table.source}: bands need a column of numbers and their edges, like "age:50,65,80". '
            f'"{column}:{written_edges}" is not that.'
        )
    inner_bands = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    names = [f"under {edges[0]:g}", *inner_bands, f"{edges[-1]:g} or over", _MISSING]
    band_of_row = np.where(np.isnan(values), len(names) - 1, np.digitize(values, edges))
    return _rows_of_groups(names, band_of_row)


def _by_value(table: Table, column: str, date_format: str | None) -> dict[str, IntArray]:
    cells = table.column(column, "to group by")
    codes, keys = categories(cells)
    labels = _category_labels(cells, codes, keys)
    if keys and all(is_date(key) for key in keys):
        days = read_dates(table, column, date_format, date.today())[0]
        codes, months = pd.factorize(pd.Series(days).dt.strftime("%Y-%m"))
        labels = list(months)
    distinct = set(labels)
    if len(distinct) > _MOST_GROUPS:
        raise InputError(
            f'{table.source}: column "{column}" has {len(distinct)} values, too many to '
            f'group by. For numbers, give bands, like "{column}:50,65,80".'
        )
    names = [*natural_order(distinct - {_MISSING}), _MISSING]
    group_of_code = [names.index(label) for label in labels]
    group_of_code.append(len(names) - 1)  # a missing cell has the code -1, which indexes this
    return _rows_of_groups(names, np.array(group_of_code)[codes])


def _category_labels(cells: pd.Series, codes: IntArray, keys: list[str]) -> list[str]:
    """Label each category. A text category is spelt as in its first row."""
    present, first_rows = np.unique(codes, return_index=True)
    is_text = cells.dtype == "str"
    return [
        tidy(cells.iloc[row]) if is_text else keys[code]
        for code, row in zip(present, first_rows, strict=True)
        if code >= 0
    ]


def _rows_of_groups(names: list[str], group_of_row: IntArray) -> dict[str, IntArray]:
    return {
        names[group]: np.flatnonzero(group_of_row == group) for group in np.unique(group_of_row)
    }
