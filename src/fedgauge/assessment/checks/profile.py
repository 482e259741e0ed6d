"""The profile of some cases: how each column is distributed, and how the columns correlate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedgauge.estimators.risk.relations import rank_correlations, spreads
from fedgauge.inputs.tables.schema import UNKNOWN, Column, TableSchema
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Covariates

_MOST_ROWS = 50_000  # a random sample of this size shows a column's distribution


@dataclass(frozen=True)
class ColumnProfile:
    """One column of some cases.

    Attributes
    ----------
    values : ndarray
        The filled cells: numbers, or positions among the model's categories, or `UNKNOWN`.
    n_rows : int
        The number of cells, filled or not.
    """

    values: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, column: Column, inputs: FloatArray) -> Self:
        """Describe a column from the model's inputs that encode it, of shape (n_rows, width)."""
        filled = inputs[~np.isnan(inputs[:, 0])]
        if column.kind == "number":
            return cls(filled[:, 0], len(inputs))
        return cls(np.where(filled.any(axis=1), filled.argmax(axis=1), UNKNOWN), len(inputs))

    @property
    def n_empty(self) -> int:
        return self.n_rows - len(self.values)

    @cached_property
    def quartiles(self) -> FloatArray:
        return np.percentile(self.values, [25, 50, 75])

    @cached_property
    def ties(self) -> tuple[np.ndarray, IntArray]:
        """The distinct values in order, and how often each occurs."""
        return np.unique(self.values, return_counts=True)

    def category_counts(self, n_categories: int) -> IntArray:
        return np.bincount(self.values[self.values >= 0], minlength=n_categories)


@dataclass(frozen=True)
class Profile:
    """A file, a subgroup, a period or a study's site, as the data checks see it.

    Attributes
    ----------
    columns : dict of str to ColumnProfile
        In the order of the model's columns. One that the cases lack is empty.
    covariates : Covariates
        The rows that `columns` describes.
    """

    columns: dict[str, ColumnProfile]
    covariates: Covariates

    @classmethod
    def of(cls, schema: TableSchema, features: FloatArray) -> Self:
        """Describe cases from their encoded `features`, of shape (n_rows, n_inputs)."""
        if len(features) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(len(features), _MOST_ROWS, replace=False)
            features = features[np.sort(rows)]
        inputs = np.split(features, np.cumsum([c.width for c in schema.columns])[:-1], axis=1)
        columns = {
            column.name: ColumnProfile.of(column, encoded)
            for column, encoded in zip(schema.columns, inputs, strict=True)
        }
        return cls(columns, schema.covariates(features))

    @property
    def n_rows(self) -> int:
        return len(self.covariates.values)

    @cached_property
    def correlations(self) -> tuple[FloatArray, FloatArray]:
        """The rank correlation of each pair of inputs, and the number of rows behind it."""
        return rank_correlations(self.covariates.values)

    @cached_property
    def spreads(self) -> FloatArray:
        """The standard deviation of each input, on the [0, 1] scale."""
        return spreads(self.covariates)

    @cached_property
    def n_varying(self) -> IntArray:
        """For each input, the number of rows that differ from its median."""
        filled = (values[~np.isnan(values)] for values in self.covariates.values.T)
        return np.array([np.count_nonzero(v != np.median(v)) if len(v) else 0 for v in filled])
