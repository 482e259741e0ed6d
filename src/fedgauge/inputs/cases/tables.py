"""A hospital's export, read against a release's schema."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.base import Cases, Roles
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.records import IntArray, fingerprint_arrays


class TableCases(Cases):
    def __init__(self, data: Path | pd.DataFrame, schema: TableSchema, roles: Roles) -> None:
        self.schema, self.class_names, self.positive = schema, ["0", "1"], "1"
        self.table = table = _read(data, schema, roles)
        id_column = roles.id_column or (schema.id_column and table.find(schema.id_column))
        self.has_ids, self.id_name = bool(id_column), id_column or "row"
        numbered = pd.Series(np.arange(1, len(table) + 1))
        self.ids = table.text(id_column, "the id") if id_column else numbered
        if roles.label_column:
            table.column(roles.label_column, "the outcome")
        self.labels = np.full(len(table), UNLABELLED)
        if roles.read_labels:
            self.labels = self.read_labels(table, roles.label_column or schema.outcome.column)
        self.encoded = encode(table, schema, checked_later=True)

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
        table = table_from_frame(data, "the DataFrame", text)
    elif data.is_dir() or data.suffix.lower() in (".npz", ".png", ".jpg", ".jpeg"):
        raise InputError(
            f"{data}: this release is for a table of patients, not for images. Give a CSV file."
        )
    else:
        table = read_table(data, names, text)
    if not any(map(table.find, names)):
        raise InputError(
            f"{table.source}: has none of the model's columns ({listing(names, 4)}). Its own are "
            f"{listing(table.cells.columns, 4)}. Check that it has a header, and is meant for "
            "this release."
        )
    return table
