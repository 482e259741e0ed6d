"""Subgroups of a site's cases: by ward, by sex, or by the month of a date."""

import re

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import categories, is_date, natural_order, tidy
from fedgauge.inputs.tables.table import Table
from fedgauge.records import IntArray

_MOST = 200
_ISO_MONTH = re.compile(r"(\d{4})[-/](\d\d)\b")


def groups_of(table: Table, column: str) -> dict[str, IntArray]:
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
            "group by. Add a column of bands, and group by that."
        )
    order = [*natural_order(set(names)), "(missing)"]
    group = np.array([*map(order.index, names), len(order) - 1])[codes]
    return {
        name: rows
        for place, name in enumerate(order)
        if len(rows := np.flatnonzero(group == place))
    }
