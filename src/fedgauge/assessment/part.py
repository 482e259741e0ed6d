"""Some rows of an export, checked as if they were a file of their own."""

from dataclasses import dataclass

from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.label_status import LabelStatus
from fedgauge.messages import Message
from fedgauge.outcomes.base import Labels
from fedgauge.patients import Patients
from fedgauge.records import IntArray


@dataclass(frozen=True)
class Part:
    """A whole file, a subgroup or a period.

    Attributes
    ----------
    given_rows, rows : ndarray of int
        All its rows, and those of them that the model can be used on.
    data : DataChecks
        The data checks of those rows.
    left_out : list of Message
        Why the others were left out.
    label_status : str
        Which of the rows have a label.
    lacking_labels : int
        How many should have one, and have none.
    labels, patients : Labels and Patients
        Those of `rows`.
    """

    given_rows: IntArray
    rows: IntArray
    data: DataChecks
    left_out: list[Message]
    label_status: LabelStatus
    lacking_labels: int
    labels: Labels
    patients: Patients


def usable(
    data: DataChecks, rows: IntArray, n_cases: int
) -> tuple[IntArray, DataChecks, list[Message]]:
    """The `rows` that the model can be used on, their checks, and why the others are left out.

    `data` are the checks of all the export's `n_cases`.
    """
    if len(rows) < n_cases:
        data = data.subset(rows)
    kept, left_out = data.usable_rows()
    if len(kept) < len(rows):
        return rows[kept], data.subset(kept), left_out
    return rows, data, left_out
