"""Real time-to-event tables, with the scores of a model that fedgauge did not train."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.places import data_folder

HORIZONS = {
    "fosp_colorectal": 3.0,
    "metabric": 10.0,
    "ovarian": 3.0,
    "rotterdam_gbsg": 5.0,
}  # years


@cache
def survival_table(table: str) -> pd.DataFrame:
    """Every site but the largest, on which a logistic model of the event by the horizon trains."""
    rows = pd.read_csv(data_folder() / f"tables/{table}_survival.csv.gz")
    rows = rows.drop(columns="date", errors="ignore").sample(frac=1, random_state=0)
    horizon = HORIZONS[table]
    inputs = pd.get_dummies(rows.drop(columns=["center", "time", "event"]), dtype=float)
    is_training_site = rows.center == rows.center.mode()[0]
    has_event = (rows.event == 1) & (rows.time <= horizon)
    trains = is_training_site & (has_event | (rows.time > horizon))
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(C=0.1))
    model.fit(inputs[trains], has_event[trains])
    rows = rows.assign(score=model.predict_proba(inputs)[:, 1], center=rows.center.astype(str))
    return rows[~is_training_site]


def auc_at_horizon(rows: pd.DataFrame, horizon: float) -> float:
    """The cumulative/dynamic AUC, weighted for censoring by a plain Kaplan-Meier estimate."""
    time = rows.time.to_numpy()
    is_event = rows.event.to_numpy() == 1
    is_case = is_event & (time <= horizon)
    is_control = ~is_case & (time >= horizon)
    censorings, counts = np.unique(time[~is_event], return_counts=True)
    at_risk = [((time > t) | ((time == t) & ~is_event)).sum() for t in censorings]
    uncensored = np.append(1, np.cumprod(1 - counts / at_risk))
    weights = np.where(is_case, 1 / uncensored[np.searchsorted(censorings, time)].clip(1e-9), 1)
    used = is_case | is_control
    return roc_auc_score(is_case[used], rows.score[used], sample_weight=weights[used])
