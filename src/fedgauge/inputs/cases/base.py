"""What the cases of both tracks have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from fedgauge.inputs.account import Account
from fedgauge.inputs.tables.table import Table
from fedgauge.records import IntArray

Data: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class Roles:
    """The columns and the class that a user names, and how to read their file."""

    id_column: str | None = None
    label_column: str | None = None
    group_by: tuple[str, ...] = ()
    positive_class: str | None = None
    site: str | None = None
    read_labels: bool = True
    by_period: bool = False  # keep what would be left out or refused, for a period's checks
    encoding: str | None = None
    sheet: str | None = None


class Cases(ABC):
    table: Table  # the columns that came with the cases
    id_name: str
    ids: pd.Series
    labels: IntArray  # those that came with the data; -1 where unknown
    class_names: list[str]
    positive: str | None  # of two classes, the disease, if that is known
    account: Account  # of all that was given and not taken as it stood

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def name(self) -> str:
        """Of the file or folder."""
        return Path(self.table.source).name

    @property
    @abstractmethod
    def digest(self) -> str: ...

    @abstractmethod
    def read_labels(self, table: Table, column: str) -> IntArray: ...
