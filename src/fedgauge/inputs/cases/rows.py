"""The patients of a study's table."""

from fedgauge.inputs.cases.cases import patient_numbers
from fedgauge.inputs.cases.ids import patient_column
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.plans.defaults import PATH
from fedgauge.plans.options import Plan

__all__ = ["PATH", "patients_of"]


def patients_of(table: Table, id_column: str | None) -> Patients:
    """A table's patients, by its id column or by one of a default name."""
    column = patient_column(table, Plan(), id_column)
    return (
        Patients(len(table)) if column is None else Patients.of(patient_numbers(table.text(column)))
    )
