"""Real drift: a model from the first months of COVID-19, monitored in Brazil until 2022.

`python -m benchmarks.maternal FILE.html` writes the timeline that docs/monitor.md shows.
"""

import logging
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedgauge
from benchmarks.places import data_folder

_IN_USE_FROM = "2020-07"


def main() -> None:
    logging.disable(logging.WARNING)
    rows = pd.read_csv(data_folder() / "tables/sivep_maternal.csv.gz")
    rows = rows.assign(id=rows.index)
    inputs = pd.get_dummies(rows.drop(columns=["center", "label", "date", "id"]), dtype=float)
    is_early = rows.date < _IN_USE_FROM
    trains = is_early & (rows.index % 2 == 0)
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(C=0.1))
    model.fit(inputs[trains], rows.label[trains])
    rows = rows[["id", "date", "label", "age"]].assign(score=model.predict_proba(inputs)[:, 1])

    with tempfile.TemporaryDirectory() as folder:
        validation = rows[is_early & ~trains]
        release = fedgauge.make_release(
            validation, Path(folder, "release"), id_column="id", outcome="Death in hospital"
        )
        # The number of patients follows the epidemic's waves, so its fall is no broken feed.
        history = fedgauge.monitor(
            release, rows[~is_early], date_column="date", accept="volume", report=sys.argv[1]
        )
    for period in history.periods:
        measured = {r["metric"]: r["estimate"] for r in period["estimates"] if r["truth"]}
        alerts = [f"{alert['code']} since {alert['since']}" for alert in period["alerts"]]
        ratio = measured.get("oe_ratio") or float("nan")
        print(f"{period['period']} {period['n']:5} patients, O/E {ratio:4.2f}", *alerts, sep="; ")


if __name__ == "__main__":
    main()
