"""Finding the patients of a table whose id column the user did not name."""

import numpy as np
import pandas as pd

from fedgauge.disclosure.identifiers import name_identifies
from fedgauge.inputs.cases.copies import patients_from_copies
from fedgauge.inputs.tables.cells import name_key
from fedgauge.patients import Patients

_MIN_DISTINCT = 20  # a column "name" with fewer values is a ward's or a drug's, not a patient's


def apparent_patients(cells: pd.DataFrame) -> Patients:
    """Group rows by a column whose name says that it identifies, or else by being exact copies.

    Of several such columns, the one with the most different values is taken, since two patients
    may share a name but not a record number.
    """
    numbers = None
    most = _MIN_DISTINCT - 1
    for name in cells.columns:
        if name_identifies(name_key(name)):
            codes, distinct = pd.factorize(cells[name].replace("", None))
            if len(distinct) > most:
                most = len(distinct)
                numbers = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    if numbers is None:
        return patients_from_copies(cells)
    return Patients(len(cells)) if most == len(cells) else Patients.of(numbers)
