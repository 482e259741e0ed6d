"""The gate for a study's tables, from which its figures and its MLflow metrics are made too."""

import numpy as np
import pandas as pd

from fedgauge.disclosure.cells import is_mixed, is_small
from fedgauge.disclosure.gate import DisclosureError

TABLES = {
    "estimates": "Each estimate for each outside site, beside the measured value.",
    "estimator_errors": "Each estimator's mean error over the sites.",
    "errors_by_site": "Each estimator's mean error at each site.",
    "sites": "Each site's numbers of patients and of events, and its factors for OFA.",
    "site_performance": "The models' measured metrics at each site.",
    "model_comparison": "Those metrics, averaged over the same sites for every model.",
    "feature_importance": "How much the model relies on each column.",
    "federation_gain": "The federated model's AUC less that of each site's own, and its mean.",
    "left_out": "Each site's figures for a model that the others trained, and their mean.",
    "ofa_lines": "OFA's fitted lines.",
    "ofa_sites": "Each site's place on those lines.",
    "ofa_factors": "The fit of the line with each choice of factors.",
    "agreement_lines": "FedAgree's fitted lines.",
    "class_performance": "Each class's number of images, recall and precision at each site.",
    "confusion_matrix": "Each site's confusion matrix.",
    "absences": "The rounds that a site missed.",
}
"""What each table holds, by its name."""

_NOT_ABOUT_OUTCOMES = ["n", "labelled", "missing"]


def let_out_table(name: str, table: pd.DataFrame, min_cell: int) -> pd.DataFrame:
    """Return a study's table, without the figures of any group whose outcomes may not be given.

    Raises
    ------
    DisclosureError
        If the table is not among `TABLES`.
    """
    if name not in TABLES:
        raise DisclosureError(f'Disclosure control refused "{name}", which declares no contents.')
    if not {"labelled", "events"} <= set(table.columns):
        return table
    is_unsafe = [
        pd.notna(events) and (is_small(n, min_cell) or not is_mixed(events, n - events, min_cell))
        for n, events in zip(table["labelled"], table["events"], strict=True)
    ]
    if not any(is_unsafe):
        return table
    figures = table.select_dtypes("number").columns.difference(_NOT_ABOUT_OUTCOMES)
    table = table.astype(dict.fromkeys(figures, float))
    table.loc[is_unsafe, figures] = np.nan
    return table
