"""A hospital's export, read against a release's schema."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.estimators.risk.sketch import row_hashes
from fedgauge.inputs.account import Account
from fedgauge.inputs.cases.base import Cases, Data, Roles
from fedgauge.inputs.cases.copies import patients_from_copies
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.sources import is_database_url, load_table
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.records import IntArray, fingerprint_arrays

ROW = "row"
_IMAGE_SUFFIXES = (".npz", ".png", ".jpg", ".jpeg", ".dcm")


class TableCases(Cases):
    """Every row of an export, including those that the model cannot be used on.

    Attributes
    ----------
    encoded : Encoded
        The rows as the model's inputs.
    has_ids : bool
        Whether a column names the patients. If not, `ids` are the row numbers, from 1.
    """

    def __init__(self, table: Table, schema: TableSchema, roles: Roles) -> None:
        if roles.positive_class is not None:
            raise InputError("A positive class is for images. A table's release knows its outcome.")
        self.schema = schema
        self.class_names = ["0", "1"]
        self.positive = "1"
        self.table = table
        self._outcome = schema.outcome.with_labels(roles.positive_label, roles.negative_label)
        self.encoded = encode(table, schema, checked_later=True)
        self.account = table.account

        id_column = roles.id_column or (schema.id_column and table.find(schema.id_column))
        self.has_ids = bool(id_column)
        self.id_name = id_column or ROW
        if id_column:
            self.ids = table.text(id_column, "the id")
            self.patients = patient_numbers(self.ids)
        else:
            self.patients = np.arange(len(table))
            self.ids = pd.Series(self.patients + 1)

        if roles.label_column:
            table.column(roles.label_column, "the outcome")
        self.labels = np.full(len(table), UNLABELLED)
        if roles.read_labels:
            column = roles.label_column or schema.outcome.column
            self.labels, account = self._labels_with_account(table, column)
            self.account += account

    @property
    def digest(self) -> str:
        return fingerprint_arrays({"features": self.encoded.features.T})[:12]

    def read_labels(self, table: Table, column: str) -> IntArray:
        return self._labels_with_account(table, column)[0]

    def _labels_with_account(self, table: Table, column: str) -> tuple[IntArray, Account]:
        outcome = self._outcome.model_copy(update={"column": column})
        labels, account = outcome.read_with_account(table, LABEL_FLAGS)
        if (outcome.positive or outcome.negative) and table.find(column) and (labels < 0).all():
            # A sheet or an export may hold 1 and 0 in place of the stated labels.
            return Outcome(column=column).read_with_account(table, LABEL_FLAGS)
        return labels, account

    def patients_among(self, rows: IntArray) -> Patients:
        if self.has_ids:
            return super().patients_among(rows)
        cells = self.table.cells
        return patients_from_copies(cells if len(rows) == len(cells) else cells.iloc[rows])

    def row_checks(self, rows: IntArray) -> list[str] | None:
        if self.has_ids and self.ids.is_unique:
            return None
        # The letter keeps a spreadsheet from taking the code for a number.
        return [f"r{value >> 40:06x}" for value in row_hashes(self.encoded.features[rows]).tolist()]


def patient_numbers(ids: pd.Series) -> IntArray:
    """A number for each row that is equal for equal ids. An empty id is a patient of its own."""
    return np.where(ids == "", np.arange(len(ids)), len(ids) + ids.factorize()[0])


def patients_of(table: Table, id_column: str | None) -> Patients:
    """A table's patients: by its id column or, if it has none, by the rows that are copies."""
    if id_column and table.find(id_column):
        return Patients.of(patient_numbers(table.text(id_column)))
    return patients_from_copies(table.cells)


def read_export(data: Data, names: list[str], id_column: str | None, roles: Roles) -> Table:
    """Read a table of patients, which must have at least one of the columns in `names`."""
    named = filter(None, (roles.id_column or id_column, *roles.group_by))
    text = [name for name in named if name_key(name) not in map(name_key, names)]
    is_file = not (isinstance(data, pd.DataFrame) or is_database_url(data) or roles.query)
    path = Path(str(data)) if is_file else None
    if path and (path.is_dir() or path.suffix.lower() in _IMAGE_SUFFIXES):
        raise InputError(
            f"{path}: this release is for a table of patients, not for images. Give a CSV file."
        )
    table = load_table(
        data, names, text, query=roles.query, encoding=roles.encoding, sheet=roles.sheet
    )
    if not any(map(table.find, names)):
        raise InputError(
            f"{table.source}: has none of the model's columns ({listing(names, 4)}). Its own are "
            f"{listing(table.cells.columns, 4)}. Check that it has a header, and is meant for "
            f"this release.{table.encoding_hint}"
        )
    return table
