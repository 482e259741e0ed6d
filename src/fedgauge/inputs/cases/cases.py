"""A site's cases: rows of a table or images, each with its patient."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from fedgauge.inputs.account import Account
from fedgauge.inputs.cases.given_scores import GivenScores
from fedgauge.inputs.tables.schema import Encoded, TableSchema, encode
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray, Json
from fedgauge.stays import Stays

if TYPE_CHECKING:  # The small install has no image libraries.
    from fedgauge.inputs.cases.images import SiteImages

ROW = "row"

_ROWS_TO_SEE_REPEATS = 10_000


@dataclass(frozen=True)
class Cases:
    """Every case that was read, including those that the model cannot be used on.

    A model reads one or more of `images`, `scores` and `encoded`. The others are None.

    Attributes
    ----------
    table : Table
        The columns that came with the cases.
    id_name, ids : str and pandas.Series
        The column that names each case in an audit sheet, and its values. Without such a column
        they are "row" and the row numbers, from 1.
    patients : ndarray of shape (n_cases,)
        A number that is equal for the cases of one patient.
    patient_column : str or None
        The column that names the patients, if there is one.
    account : tuple of Message
        What the reader left out or reinterpreted.
    unit : str
        What messages call the cases.
    images : SiteImages or None
        The image of each case.
    usual_images : dict or None
        The `ImageSchema` of a release's validation images, if it was made from scores.
    scores : GivenScores or None
        A model's scores, if the table holds them.
    schema, encoded : TableSchema and Encoded, or None
        The columns that a release expects, and the rows as those inputs.
    values : ndarray of shape (n_cases, n_values)
        The numbers by which the data, and each row, can be recognised later.
    stays : Stays or None
        For an early-warning score, each case is a patient, and these are their scores over time.
    """

    table: Table
    id_name: str
    ids: pd.Series
    patients: IntArray
    patient_column: str | None = None
    account: Account = ()
    unit: str = "patients"
    images: SiteImages | None = None
    usual_images: Json | None = None
    scores: GivenScores | None = None
    schema: TableSchema | None = None
    encoded: Encoded | None = None
    values: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    stays: Stays | None = None

    @classmethod
    def of_table(cls, table: Table, id_column: str | None) -> Self:
        """The rows of a table. Without an `id_column`, each is a patient of its own."""
        if id_column is None:
            numbers = np.arange(len(table))
            return cls(table, ROW, pd.Series(numbers + 1), numbers, account=table.account)
        cells = table.codes(id_column, "the id")
        if cells.iloc[:_ROWS_TO_SEE_REPEATS].is_unique:
            ids = table.text(id_column)
            return cls(table, id_column, ids, patient_numbers(ids), id_column, table.account)
        # Where ids repeat, it is far quicker to tidy each different cell once.
        codes, distinct = cells.factorize(use_na_sentinel=False)
        tidy = replace(table, cells=distinct.to_frame(index=False, name=cells.name)).text(id_column)
        is_as_written = cells.dtype == "str" and tidy.tolist() == distinct.tolist()
        ids = cells if is_as_written else tidy.iloc[codes].set_axis(cells.index)
        numbers = (len(ids) + tidy.factorize()[0])[codes]
        without_id = np.flatnonzero((tidy == "").to_numpy()[codes])
        numbers[without_id] = without_id
        return cls(table, id_column, ids, numbers, id_column, table.account)

    def with_scores(self, scores: GivenScores, account: Account) -> Self:
        """The same cases with a model's `scores`, and the `account` of reading them."""
        return replace(self, scores=scores, values=scores.values, account=self.account + account)

    def encoded_by(self, schema: TableSchema) -> Self:
        """The same cases, with their rows as the inputs of a release's `schema`."""
        encoded = encode(self.table, schema, checked_later=True)
        return replace(self, schema=schema, encoded=encoded, values=encoded.features)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def name(self) -> str:
        """The name of the file or folder."""
        return Path(self.table.source).name

    @property
    def are_images(self) -> bool:
        """Whether the model reads the images themselves, and nothing of the table."""
        return self.images is not None and self.scores is None

    @property
    def row_unit(self) -> str:
        """What a count of the cases is of, if it is not of patients."""
        return "rows" if self.images is None else "images"

    @cached_property
    def lacks_id(self) -> BoolArray:
        """The rows that cannot be given to a patient: they have no id, and other ids repeat."""
        if self.patient_column is None or self.images is not None:
            return np.zeros(len(self), dtype=bool)
        is_empty = (self.ids == "").to_numpy()
        return np.asarray(is_empty & (is_empty.any() and not self.ids[~is_empty].is_unique))

    def patients_among(self, rows: IntArray) -> Patients:
        """The patients of some of the cases, as they would be if those were all the cases."""
        return Patients.of(self.patients[rows])

    def known_by_row(self) -> Self:
        """The same cases and patients, for a sheet that names them by their row numbers."""
        return replace(self, id_name=ROW, ids=pd.Series(np.arange(len(self)) + 1))


def patient_numbers(ids: pd.Series) -> IntArray:
    """A number for each row that is equal for equal ids. An empty id is a patient of its own."""
    return np.where(ids == "", np.arange(len(ids)), len(ids) + ids.factorize()[0])
