"""Competing risks: how often the intervals hold, for death from pneumonia in the stroke trial.

A logistic model is fitted in the largest country. Each other country with enough such deaths stands
for a population: its own figures are the truth, and samples of its size are drawn from it.
"""

import logging

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedgauge
from benchmarks.places import data_folder
from benchmarks.summaries import show

HORIZON = 180  # days. Some survivors were last seen before then, and so are censored
METRICS = ["prevalence", "oe_ratio", "auc", "c_index", "brier"]
FEWEST_EVENTS = 10
SAMPLES = 100


def scored_countries() -> pd.DataFrame:
    """The event is 1 for death from pneumonia, 2 for any other death, and 0 if censored."""
    trial = pd.read_csv(data_folder() / "tables/ist_all_columns.csv.gz", low_memory=False)
    trial = trial.dropna(subset="TD")
    event = np.select([trial.DEAD4 == 1, trial.DIED == 1], [1, 2], 0)
    inputs = pd.get_dummies(trial[["AGE", "SEX", "RCONSC", "RSBP", "STYPE"]], dtype=float)
    trains = trial.COUNTRY.eq(trial.COUNTRY.mode()[0])
    model = make_pipeline(StandardScaler(), LogisticRegression())
    model.fit(inputs[trains], ((event == 1) & (trial.TD <= HORIZON))[trains])
    columns = {"country": trial.COUNTRY, "time": trial.TD, "event": event}
    return pd.DataFrame(columns | {"score": model.predict_proba(inputs)[:, 1]})[~trains]


def measured(rows: pd.DataFrame) -> pd.DataFrame:
    """The results table's measured rows, by metric."""
    options = {"horizon": HORIZON, "competing_label": 2, "one_row_per_patient": True}
    found = fedgauge.validate(rows[["score", "time", "event"]], **options).estimates
    return found[found.estimator == "measured"].set_index("metric").loc[METRICS]


def main() -> None:
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(0)
    held = {}
    for country, rows in scored_countries().groupby("country"):
        if ((rows.event == 1) & (rows.time <= HORIZON)).sum() >= FEWEST_EVENTS:
            truth = measured(rows).estimate
            draws = (rows.sample(frac=1, replace=True, random_state=rng) for _ in range(SAMPLES))
            holds = [truth.between(row.future_low, row.future_high) for row in map(measured, draws)]
            held[country] = pd.DataFrame(holds).mean()
    table = 100 * pd.DataFrame(held).T
    table.loc["all"] = table.mean()
    show({"How often the 90% interval held, in percent": table})


if __name__ == "__main__":
    main()
