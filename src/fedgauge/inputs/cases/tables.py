"""A hospital's export, read against a release's schema."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.account import Account
from fedgauge.inputs.cases.base import Cases, Roles
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.inputs.tables.value_account import rows_with_predictors, values_account
from fedgauge.records import IntArray, fingerprint_arrays


class TableCases(Cases):
    def __init__(self, data: Path | pd.DataFrame, schema: TableSchema, roles: Roles) -> None:
        if roles.positive_class is not None:
            raise InputError("A positive class is for images. A table's release knows its outcome.")
        self.schema, self.class_names, self.positive = schema, ["0", "1"], "1"
        table = _read(data, schema, roles)
        self.given = table  # `predict` also reports on the rows that are left out below
        encoded = encode(table, schema, checked_later=True)
        rows, empty = rows_with_predictors(table, encoded, schema)
        if roles.by_period:
            rows, empty = np.arange(len(table)), ()
        if empty:
            table = table.rows(rows)
            encoded = encode(table, schema, checked_later=True)
        self.table, self.encoded = table, encoded
        self.account = table.account + empty + values_account(table, encoded, schema)
        id_column = roles.id_column or (schema.id_column and table.find(schema.id_column))
        self.has_ids, self.id_name = bool(id_column), id_column or "row"
        self.ids = table.text(id_column, "the id") if id_column else pd.Series(rows + 1)
        if roles.label_column:
            table.column(roles.label_column, "the outcome")
        self.labels = np.full(len(table), UNLABELLED)
        if roles.read_labels:
            self.labels = self.read_labels(table, roles.label_column or schema.outcome.column)

    def keep(self, rows: IntArray, why: Account) -> None:
        self.table, self.encoded = self.table.rows(rows), self.encoded.rows(rows)
        self.ids, self.labels = self.ids.iloc[rows], self.labels[rows]
        self.account += why

    @property
    def digest(self) -> str:
        return fingerprint_arrays({"features": self.encoded.features.T})[:12]

    def read_labels(self, table: Table, column: str) -> IntArray:
        outcome = self.schema.outcome.model_copy(update={"column": column})
        labels = outcome.read(table)
        if (outcome.positive or outcome.negative) and table.find(column) and (labels < 0).all():
            return type(outcome)(column=column).read(table)  # 1 and 0, not the study's codes
        return labels


def _read(data: Path | pd.DataFrame, schema: TableSchema, roles: Roles) -> Table:
    names = [column.name for column in schema.columns]
    named = filter(None, (roles.id_column or schema.id_column, *roles.group_by))
    text = [name for name in named if name_key(name) not in map(name_key, names)]
    if isinstance(data, pd.DataFrame):
        table = table_from_frame(data, "the DataFrame", text, names)
    elif data.is_dir() or data.suffix.lower() in (".npz", ".png", ".jpg", ".jpeg", ".dcm"):
        raise InputError(
            f"{data}: this release is for a table of patients, not for images. Give a CSV file."
        )
    else:
        table = read_table(data, names, text, roles.encoding, roles.sheet)
    if not any(map(table.find, names)):
        raise InputError(
            f"{table.source}: has none of the model's columns ({listing(names, 4)}). Its own are "
            f"{listing(table.cells.columns, 4)}. Check that it has a header, and is meant for "
            f"this release.{table.encoding_hint}"
        )
    return table
