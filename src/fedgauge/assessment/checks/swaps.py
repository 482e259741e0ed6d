"""Finding two columns of a table that hold each other's values."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from fedgauge.assessment.checks.columns import are_swapped, outside_range
from fedgauge.inputs.tables.cells import numbers
from fedgauge.inputs.tables.schema import UNKNOWN, Column, category_codes
from fedgauge.inputs.tables.table import Table
from fedgauge.records import FloatArray, IntArray

_MAX_COLUMNS = 12
_MAX_ROWS = 2000


def broken_pairs(table: Table, broken: Sequence[Column]) -> list[tuple[str, str]]:
    """The pairs among the `broken` columns in which each would be sound in the other's place."""
    first_rows = table.rows(np.arange(min(len(table), _MAX_ROWS)))
    return [
        (one.name, other.name)
        for one, other in combinations(broken[:_MAX_COLUMNS], 2)
        if _fits(first_rows, one, other) and _fits(first_rows, other, one)
    ]


def _fits(table: Table, held: Column, expected: Column) -> bool:
    if expected.kind == "category":
        codes = category_codes(table, held.name, expected)
        mostly_known = (codes >= 0).sum() > 9 * (codes == UNKNOWN).sum()
        return held.categories != expected.categories and bool(mostly_known)
    values, is_text = numbers(table.column(held.name))
    values = values[~np.isnan(values)]
    return len(values) > is_text.sum() and bool(outside_range(expected, values).mean() < 0.15)


def pairs_with_exchanged_shares(
    columns: Sequence[Column], codes: Mapping[str, IntArray]
) -> list[tuple[str, str]]:
    """The pairs of columns that have the same categories, and each other's shares of them."""
    alike: dict[tuple[str, ...], dict[str, tuple[FloatArray, FloatArray]]] = {}
    for column in columns:
        if column.kind == "category":
            own = codes[column.name]
            counts = np.bincount(own[own >= 0], minlength=column.width).astype(float)
            group = alike.setdefault(tuple(column.categories), {})
            group[column.name] = counts, np.array(column.shares)
    return [
        (one, other)
        for group in alike.values()
        for one, other in combinations(group, 2)
        if are_swapped(group[one], group[other])
    ]
