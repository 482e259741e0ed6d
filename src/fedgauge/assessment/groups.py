"""Subgroups of a site's cases: by ward, by sex, or by the month of a date."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import categories, is_date, natural_order, numbers, tidy
from fedgauge.inputs.tables.table import Table
from fedgauge.records import IntArray

_MOST = 200
_ISO_MONTH = re.compile(r"(\d{4})[-/](\d\d)\b")


def groups_by(table: Table, asked: str) -> dict[str, IntArray]:
    """The rows of each COLUMN=VALUE, for a column or for bands such as "age:50,65,80"."""
    column, _, edges = asked.rpartition(":")
    if table.find(asked) or not column:
        return {f"{asked}={value}": rows for value, rows in _by_value(table, asked).items()}
    return {f"{column}={band}": rows for band, rows in _by_band(table, column, edges).items()}


def _by_band(table: Table, column: str, written: str) -> dict[str, IntArray]:
    values, text = numbers(table.column(column, "to group by"))
    edges = np.unique(pd.to_numeric(written.split(","), errors="coerce"))
    if text.any() or not np.isfinite(edges).all() or len(edges) > _MOST:
        raise InputError(
            f'{table.source}: bands need a column of numbers and their edges, like "age:50,65,80". '
            f'"{column}:{written}" is not that.'
        )
    between = (f"{low:g} to under {high:g}" for low, high in pairwise(edges))
    names = [f"under {edges[0]:g}", *between, f"{edges[-1]:g} or over", "(missing)"]
    band = np.where(np.isnan(values), len(edges) + 1, np.digitize(values, edges))
    return {names[place]: np.flatnonzero(band == place) for place in np.unique(band)}


def _by_value(table: Table, column: str) -> dict[str, IntArray]:
    """Each group's rows, under the first spelling of its value."""
    cells = table.column(column, "to group by")
    codes, keys = categories(cells)
    found, first = np.unique(codes, return_index=True)
    names = [
        keys[c] if cells.dtype != "str" else tidy(cells.iloc[at])
        for c, at in zip(found, first, strict=True)
        if c >= 0
    ]
    if keys and all(map(is_date, keys)):
        months = [_ISO_MONTH.match(key) for key in keys]
        if all(months):
            names = [f"{month[1]}-{month[2]}" for month in months if month]
        elif len(keys) > 24:
            raise InputError(
                f'{table.source}: to group "{column}" by month, write dates such as '
                f'"{names[0]}" as YYYY-MM-DD.'
            )
    if len(set(names)) > _MOST:
        raise InputError(
            f'{table.source}: column "{column}" has {len(set(names))} values, too many to '
            f'group by. For numbers, give bands, like "{column}:50,65,80".'
        )
    order = [*natural_order(set(names)), "(missing)"]
    group = np.array([*map(order.index, names), len(order) - 1])[codes]
    return {
        name: rows
        for place, name in enumerate(order)
        if len(rows := np.flatnonzero(group == place))
    }
