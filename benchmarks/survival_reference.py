"""`python -m benchmarks.survival_reference`: time-to-event metrics, beside scikit-survival's.

scikit-survival is under the GPL, and is no dependency of fedgauge. Install it to run this.
"""

import logging

import pandas as pd
from sksurv import metrics
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import fedgauge
from benchmarks.survival_tables import HORIZONS, survival_table


def reference(rows: pd.DataFrame, horizon: float) -> pd.Series:
    """scikit-survival's value of each metric, under fedgauge's name for it."""
    outcomes = Surv.from_arrays(rows.event == 1, rows.time)
    times, survival = kaplan_meier_estimator(outcomes["event"], outcomes["time"])
    _, auc = metrics.cumulative_dynamic_auc(outcomes, outcomes, rows.score, [horizon])
    c_index, *_ = metrics.concordance_index_ipcw(outcomes, outcomes, rows.score, tau=horizon)
    _, (brier,) = metrics.brier_score(outcomes, outcomes, 1 - rows.score, [horizon])
    risk = 1 - survival[times <= horizon][-1]
    return pd.Series({"auc": auc, "c_index": c_index, "brier": brier, "prevalence": risk})


def differences(table: str) -> pd.Series:
    """How far each of fedgauge's values lies from the reference, on all of a table's patients."""
    rows = survival_table(table)[["score", "time", "event"]].dropna()
    found = fedgauge.validate(rows, horizon=HORIZONS[table], one_row_per_patient=True).estimates
    expected = reference(rows, HORIZONS[table])
    return (found.set_index("metric").estimate[expected.index] - expected).abs()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    by_table = pd.DataFrame({table: differences(table) for table in HORIZONS}).T
    print(by_table.to_string(float_format="{:.6f}".format))
