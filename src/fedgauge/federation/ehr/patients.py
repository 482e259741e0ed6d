"""Who the patients of a site's table are: by what was declared, or else after a question."""

from collections.abc import Iterable

from fedgauge.errors import InputError
from fedgauge.inputs.cases.cases import patient_numbers
from fedgauge.inputs.cases.ids import patient_column
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.plans.options import Plan
from fedgauge.suggestions.questions import PatientOptions, ask_about_ids, ask_about_patients

STUDY_PARAMETERS = PatientOptions('"id_column"', '"one_row_per_patient: true"')


def declared_patients(table: Table, id_column: str | None, one_row_per_patient: bool) -> Patients:
    """Group a table's rows by `id_column`, if it has that, or else by a column of a default name.

    `one_row_per_patient` overrules only a default name.
    """
    column = _id_column(table, id_column, one_row_per_patient)
    if column is None:
        return Patients(len(table))
    return Patients.of(patient_numbers(table.text(column)))


def settle_patients(
    table: Table,
    id_column: str | None,
    one_row_per_patient: bool,
    label_column: str,
    other_roles: Iterable[str],
    options: PatientOptions,
) -> None:
    """Raise `InputError` if the rows may belong to patients in another way than is declared.

    The data's owner is asked, before any step runs, so that no coordinator can answer for a site.

    Parameters
    ----------
    other_roles : iterable of str
        The columns that cannot name the patient, because they were declared to be something else.
    options : PatientOptions
        What the owner types to answer.
    """
    declared = table.find(id_column) if id_column else None
    if one_row_per_patient:
        if declared and declared_patients(table, declared, False).repeat:
            raise InputError(
                f"{table.source}: {options.one_row_per_patient} contradicts the ids in "
                f'"{declared}", which repeat. Leave out either it or {options.id_column}.'
            )
    elif column := _id_column(table, declared, False):
        ask_about_ids(table, column, column == declared, options)
    else:
        ask_about_patients(table, [label_column], [], other_roles, options)


def _id_column(table: Table, id_column: str | None, one_row_per_patient: bool) -> str | None:
    if one_row_per_patient:
        return table.find(id_column) if id_column else None
    return patient_column(table, Plan(), id_column)
