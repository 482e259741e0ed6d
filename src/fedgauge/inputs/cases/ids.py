"""Which column of a table names the patients."""

import numpy as np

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
        if not plan.one_row_per_patient and (table.rows(np.arange(1)).text(name) != "").any():
            return name  # which spares reading a long column twice
        ids = table.text(name)
        filled = ids[ids != ""]
        if len(filled) and (not plan.one_row_per_patient or filled.is_unique):
            return name
    return None
