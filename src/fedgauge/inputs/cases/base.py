"""What a table's rows and a set of images have in common, once they are read for a release."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.records import IntArray

# A path, a database's URL or a DataFrame.
Data: TypeAlias = str | PathLike[str] | pd.DataFrame


def require_data(data: object) -> None:
    """Raise `InputError` unless `data` is of a type that can be read."""
    if not isinstance(data, str | PathLike | pd.DataFrame):
        raise InputError(f"The data must be a path or a DataFrame, not {type(data).__name__}.")


@dataclass(frozen=True)
class Roles:
    """The columns and the class that a user names, and how to read their file.

    The attributes are the flags of the same names. `read_labels` is False for a command that
    ignores the outcomes.
    """

    id_column: str | None = None
    label_column: str | None = None
    score_column: str | None = None
    positive_label: tuple[str, ...] = ()
    negative_label: tuple[str, ...] = ()
    group_by: tuple[str, ...] = ()
    positive_class: str | None = None
    site: str | None = None
    read_labels: bool = True
    encoding: str | None = None
    sheet: str | None = None
    query: str | None = None


class Cases(ABC):
    """A site's cases: rows of a table, or images.

    Attributes
    ----------
    table : Table
        The columns that came with the cases.
    id_name, ids : str and pandas.Series
        The column that names each case in an audit sheet, and its values.
    patients : ndarray of shape (n_cases,)
        A number that is equal for the cases of one patient.
    labels : ndarray of shape (n_cases,)
        The class numbers that came with the data, and -1 where unknown.
    class_names : list of str
    positive : str or None
        Of two classes, the disease, if that is known.
    account : tuple of Message
        What the reader left out or reinterpreted.
    """

    table: Table
    id_name: str
    ids: pd.Series
    patients: IntArray
    labels: IntArray
    class_names: list[str]
    positive: str | None
    account: Account

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def name(self) -> str:
        """The name of the file or folder."""
        return Path(self.table.source).name

    @property
    @abstractmethod
    def digest(self) -> str:
        """A short fingerprint of the data, for the report."""

    @abstractmethod
    def read_labels(self, table: Table, column: str) -> IntArray:
        """Read a column of any table as class numbers, with -1 where unknown."""

    def patients_among(self, rows: IntArray) -> Patients:
        """The patients of some of the cases, as they would be if those were all the cases."""
        return Patients.of(self.patients[rows])

    def row_checks(self, rows: IntArray) -> list[str] | None:
        """A code for the contents of each of these cases, if their ids do not identify them."""
        return None
