"""Cases that are the rows of a table: their ids, their patients, and any images that they name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.estimators.risk.sketch import row_hashes
from fedgauge.inputs.cases.base import Cases, Data, Roles
from fedgauge.inputs.cases.unnamed_ids import apparent_patients
from fedgauge.inputs.tables.cells import name_key, numbers
from fedgauge.inputs.tables.sources import is_database_url, load_table
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray, fingerprint_arrays

if TYPE_CHECKING:  # The small install has no image libraries.
    from fedgauge.inputs.cases.images import ImageCases

ROW = "row"
PATH = "path"
PATIENT = "patient"
_IMAGE_SUFFIXES = (".npz", ".png", ".jpg", ".jpeg", ".dcm")
_ROWS_TO_RECOGNISE = 20


@dataclass(frozen=True)
class Export:
    """A table as it was read and, if its column ``path`` names images, one image for each row."""

    table: Table
    images: ImageCases | None = None

    @classmethod
    def read(
        cls, data: Data | Export, names: Collection[str], roles: Roles, with_images: bool = False
    ) -> Export:
        """Read `data`, unless that has been done. `names` are the columns that are expected."""
        if isinstance(data, Export):
            return data
        named = filter(None, (roles.id_column, *roles.group_by, *((PATH, PATIENT) * with_images)))
        text = [name for name in named if name_key(name) not in map(name_key, names)]
        is_file = not (isinstance(data, pd.DataFrame) or is_database_url(data) or roles.query)
        path = Path(str(data)) if is_file else None
        if path and (path.is_dir() or path.suffix.lower() in _IMAGE_SUFFIXES):
            raise InputError(f"{path}: a table is needed here, not images. Give a CSV file.")
        table = load_table(
            data, names, text, query=roles.query, encoding=roles.encoding, sheet=roles.sheet
        )
        if with_images and table.find(PATH):
            return _with_images(table, path.parent if path else Path())
        return cls(table)


def _with_images(table: Table, folder: Path) -> Export:
    """A column "path" may hold anything, so it counts only if it names files that are there."""
    names = table.text(PATH).iloc[:: len(table) // _ROWS_TO_RECOGNISE + 1]
    if not any(Path(name).suffix or "/" in name for name in names):
        return Export(table)
    why = "this install has no image libraries"
    if find_spec("pydicom"):
        from fedgauge.inputs.cases.images import ImageCases

        if ImageCases.are_listed(names, folder):
            images = ImageCases.of_rows(table, folder)
            cells = images.table.cells.set_axis(table.cells.columns, axis="columns")
            return Export(replace(images.table, cells=cells, account=images.account), images)
        why = f'no image was found at the paths that it gives, which are relative to "{folder}"'
    text = f'The column "{PATH}" was not used: {why}.'
    unread = Message("images_not_read", text, "caution", (PATH,), count=1, unit="columns")
    return Export(replace(table, account=(*table.account, unread)))


class RowCases(Cases):
    """Every row of an export, including those that the model cannot be used on.

    Attributes
    ----------
    has_ids : bool
        Whether a column names the patients. If not, `ids` are the row numbers, from 1.
    """

    def __init__(self, export: Export, id_column: str | None) -> None:
        table = self.table = export.table
        self.images = export.images
        self.account = table.account
        if not id_column and table.find(PATH):
            id_column = table.find(PATIENT)
        self.has_ids = bool(id_column)
        self.id_name = id_column or ROW
        if id_column:
            self.ids = table.text(id_column, "the id")
            self.patients = patient_numbers(self.ids)
        else:
            self.patients = np.arange(len(table))
            self.ids = pd.Series(self.patients + 1)
        if self.images is not None:
            self.unit = "images"
            self.patients = self.images.patients_given(self.patients)

    @property
    @abstractmethod
    def inputs(self) -> FloatArray:
        """What the model reads of each row, of shape (n_cases, n_inputs)."""

    @property
    def identifying_inputs(self) -> FloatArray:
        """The `inputs` by which an audit sheet recognises a row."""
        return self.inputs[:, :1]

    @property
    def digest(self) -> str:
        return fingerprint_arrays({"features": self.inputs.T})[:12]

    def patients_among(self, rows: IntArray) -> Patients:
        if self.has_ids or self.images is not None:
            return super().patients_among(rows)
        if len(rows) == len(self):
            return self._apparent_patients
        return apparent_patients(self.table.cells.iloc[rows])

    @cached_property
    def _apparent_patients(self) -> Patients:
        return apparent_patients(self.table.cells)

    def row_checks(self, rows: IntArray) -> list[str] | None:
        if self.has_ids and self.ids.is_unique:
            return None
        return _codes(self.identifying_inputs[rows])

    def rows_have_changed(self, rows: IntArray, written: np.ndarray) -> BoolArray:
        """The sheet may have been drawn for another score of the same table, so each is tried."""
        checks = self.row_checks(rows)
        if checks is None:
            return np.zeros(len(rows), dtype=bool)
        changed = (written != "") & (written != np.array(checks))
        if changed.any() and self.identifying_inputs.shape[1] == 1:
            for _, cells in self.table.cells.iloc[rows].items():
                other = np.array(_codes(numbers(cells, measured=True)[0][:, None]))
                if ((written == "") | (written == other)).all():
                    return np.zeros(len(rows), dtype=bool)
        return np.asarray(changed)


def _codes(values: FloatArray) -> list[str]:
    """The letter keeps a spreadsheet from taking a code for a number."""
    return [f"r{value >> 40:06x}" for value in row_hashes(values.astype(np.float32)).tolist()]


def patient_numbers(ids: pd.Series) -> IntArray:
    """A number for each row that is equal for equal ids. An empty id is a patient of its own."""
    return np.where(ids == "", np.arange(len(ids)), len(ids) + ids.factorize()[0])


def patients_of(table: Table, id_column: str | None) -> Patients:
    """A table's patients: by its id column or, if none is named, as they appear to be."""
    if id_column and table.find(id_column):
        return Patients.of(patient_numbers(table.text(id_column)))
    return apparent_patients(table.cells)
