"""Which column of a table names the patients."""

from fedgauge.inputs.tables.table import Table
from fedgauge.plans.defaults import PATIENT_IDS
from fedgauge.plans.options import Plan


def patient_column(table: Table, plan: Plan, usual_id: str | None = None) -> str | None:
    """The column that names the patients: the user's, the release's, or one of a default name."""
    if plan.id_column:
        table.column(plan.id_column, "the id")
        return plan.id_column
    names = [*filter(None, [usual_id]), *PATIENT_IDS]
    for name in filter(None, map(table.find, names)):
        ids = table.text(name)
        filled = ids[ids != ""]
        if len(filled) and (filled.is_unique or not plan.one_row_per_patient):
            return name
    return None
