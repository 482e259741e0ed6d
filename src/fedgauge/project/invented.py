"""Invented patients for examples. They are drawn from a release's aggregates, and from no row."""

import numpy as np
import pandas as pd

from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.records import FloatArray

_LEVELS = (0.01, 0.25, 0.5, 0.75, 0.99)  # of the quantiles that a schema keeps
_LEAST_SHARE = 0.001  # for a category whose share is withheld or rounded to zero


def invented_patients(schema: TableSchema, count: int) -> pd.DataFrame:
    """Return `count` rows with each predictor in `schema`, and with no id and no outcome.

    Each column is drawn by itself, so the columns are not correlated as real patients' are.
    """
    rng = np.random.default_rng(0)
    columns = {}
    for column in schema.columns:
        if column.categories:
            weights = np.fmax(column.shares, _LEAST_SHARE)
            columns[column.name] = rng.choice(column.categories, count, p=weights / weights.sum())
        else:
            columns[column.name] = _numbers(column, rng.random(count))
    return pd.DataFrame(columns)


def _numbers(column: Column, levels: FloatArray) -> FloatArray:
    quantiles = np.array([column.low, *column.quartiles, column.high])
    known_levels = _LEVELS if column.quartiles else (_LEVELS[0], _LEVELS[-1])
    values = np.interp(levels, known_levels, quantiles)
    is_flag = (column.low, column.high) == (0, 1) and np.isin(quantiles, (0, 1)).all()
    if is_flag:
        return values.round()
    return np.array([float(f"{value:.3g}") for value in values])
