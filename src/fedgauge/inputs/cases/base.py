"""What a table's rows and a set of images have in common, once they are read for a release."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account
from fedgauge.inputs.tables.score_layout import LABEL
from fedgauge.inputs.tables.table import Table
from fedgauge.outcomes.base import Labels
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray

if TYPE_CHECKING:  # The small install has no image libraries.
    from fedgauge.inputs.cases.images import ImageCases

# A path, a database's URL or a DataFrame.
Data: TypeAlias = str | PathLike[str] | pd.DataFrame


def require_data(data: object) -> None:
    """Raise `InputError` unless `data` is of a type that can be read."""
    if isinstance(data, str | PathLike | pd.DataFrame):
        return
    kind = type(data).__name__
    if hasattr(data, "predict_proba"):
        line = "table = X.assign(score=model.predict_proba(X)[:, 1], label=y)"
    elif hasattr(data, "predict"):
        line = "table = X.assign(score=model.predict(X), label=y)"
    elif hasattr(data, "forward"):
        line = 'table = pd.DataFrame(model(x).softmax(1).detach(), columns=["score_a", "score_b"])'
    elif hasattr(data, "to_pandas"):
        line = "table = data.to_pandas()"
    else:
        line = 'table = pd.DataFrame({"score": scores, "label": outcomes})'
    raise InputError(
        f"The data must be a path or a DataFrame, not {kind}. fedgauge judges a model by its "
        f"scores, so put those in a table first:\n    {line}"
    )


@dataclass(frozen=True)
class Roles:
    """The columns and the class that a user names, and how to read their file.

    The attributes are the flags of the same names. `read_labels` is False for a command that
    ignores the outcomes. `finding` names the one that is being judged, of a multi-label model.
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
    horizon: float | None = None
    time_column: str | None = None
    event_column: str | None = None
    per_patient: str | None = None
    finding: str | None = None

    def refuse_follow_up(self) -> None:
        """Raise `InputError` if follow-up times were asked for, of a model that has no horizon."""
        if self.horizon is not None or self.time_column or self.event_column:
            raise InputError(
                "--horizon, --time-column and --event-column are for one score of a time-to-event "
                "outcome. Give --horizon with a table of such scores, or leave them out."
            )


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
    labels, label_name : Labels and str
        The outcomes that came with the data, and the column that they were sought in.
    class_names : list of str
    positive : str or None
        Of two classes, the disease, if that is known.
    account : tuple of Message
        What the reader left out or reinterpreted.
    images : ImageCases or None
        The image of each case, if it has one.
    unit : str
        What messages call the cases.
    """

    table: Table
    id_name: str
    ids: pd.Series
    patients: IntArray
    labels: Labels
    label_name: str
    class_names: list[str]
    positive: str | None
    account: Account
    images: ImageCases | None = None
    unit: str = "patients"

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
    def read_labels(self, table: Table, column: str) -> Labels:
        """Read the outcomes in a column of any table, such as an audit sheet."""

    @property
    def sheet_columns(self) -> list[str]:
        """The columns that a clinician fills in. The last is the one that `read_labels` takes."""
        return [LABEL]

    def patients_among(self, rows: IntArray) -> Patients:
        """The patients of some of the cases, as they would be if those were all the cases."""
        return Patients.of(self.patients[rows])

    def row_checks(self, rows: IntArray) -> list[str] | None:
        """A code for the contents of each of these cases, if their ids do not identify them."""
        return None

    def rows_have_changed(self, rows: IntArray, written: np.ndarray) -> BoolArray:
        """Which of these cases no longer have the `row_checks` that are `written` in a sheet."""
        return np.zeros(len(rows), dtype=bool)
