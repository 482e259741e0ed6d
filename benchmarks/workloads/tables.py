"""The ehr track on simulated patients."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import Timed, timed
from fedgauge.inputs.splits import Split
from fedgauge.parameters.study import Study
from tools.studies import layout_of, run_stage, run_track

_SITES, _ROWS, _ROUNDS = 5, 125_000, 10  # four fifths of a site's rows are trained on


def _patients(n: int, sites: int = 1, columns: int = 60) -> pd.DataFrame:
    rng = np.random.default_rng(n)
    values = rng.standard_normal((n, columns), dtype=np.float32)
    label = values[:, :10].sum(axis=1) / 3 + rng.logistic(size=n) > 0
    names = [f"x{i}" for i in range(columns)]
    rows = pd.DataFrame((50 + 10 * values.astype(float)).round(2), columns=names)
    return rows.assign(center=np.arange(n) % sites, label=label.astype(int))


def write_sites(folder: str, n: int, sites: int, columns: int) -> None:
    _patients(n, sites, columns).to_parquet(Path(folder, "table.parquet"))


def write_unlabelled(path: str, n: int) -> None:
    csv.write_csv(pa.Table.from_pandas(_patients(n).drop(columns=["center", "label"])), path)


def write_scores(path: str, n: int) -> None:
    """Two models' risks of an event by a time of 3, that outcome, and a censored follow-up."""
    rng = np.random.default_rng(n)
    log_hazard = rng.normal(-2.5, 1, n)
    event_time = rng.exponential(np.exp(-log_hazard))
    last_contact = rng.uniform(0, 8, n)
    columns = {
        "score": -np.expm1(-3 * np.exp(log_hazard)),
        "other": -np.expm1(-3 * np.exp(log_hazard + rng.normal(0, 0.5, n))),
        "label": (event_time <= 3).astype(int),
        "time": np.minimum(event_time, last_contact),
        "event": (event_time <= last_contact).astype(int),
    }
    csv.write_csv(pa.Table.from_pandas(pd.DataFrame(columns).round(6)), path)


def copy_to_postgres(path: str, url: str) -> None:
    """Load a file of `write_scores` into the table "patients"."""
    import psycopg

    with psycopg.connect(url.replace("+psycopg", "")) as connection:
        columns = "score float, other float, label int, time float, event int"
        connection.execute(f"CREATE TABLE patients ({columns})")
        with connection.cursor().copy("COPY patients FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(Path(path).read_bytes())


def _study(folder: str, rounds: int, **more: object) -> Study:
    places = {"table": f"{folder}/table.parquet", "out": folder}
    return Study.parse({**places, "ehr": {"rounds": rounds}, **more})


def whole_study(folder: str, rounds: int) -> Timed:
    study = _study(folder, rounds, ofa={"rounds": 1, "epochs": 1})
    return timed(lambda: len(run_track(study, "ehr", pooled=False).stages))


def _boosting_study(folder: str) -> Study:
    return _study(folder, _ROUNDS, validation_share=0.1, test_share=0.1)


def prepare_boosting(folder: str) -> None:
    write_sites(folder, (_SITES + 1) * _ROWS, _SITES + 1, 60)
    run_stage("data_prep", "ehr", _boosting_study(folder))


def federated_boosting(folder: str) -> Timed:
    """It answers the outside AUC, and the last three rounds' time over that of rounds 2 to 4."""
    study = _boosting_study(folder)
    kept = layout_of(study, "ehr").checkpoints

    def work() -> list[float]:
        table = run_stage("federated_training", "ehr", study).table("performance")
        took = np.diff([kept.file(name).stat().st_mtime for name in kept if "global" in name])
        return [table.auc[table.rows == "outside"].item(), took[-3:].mean() / took[:3].mean()]

    return timed(work)


def pooled_boosting(folder: str) -> Timed:
    """XGBoost on the same training rows, with as many trees. It answers the outside AUC."""
    import xgboost
    from sklearn.metrics import roc_auc_score

    study = _boosting_study(folder)
    *sites, outside = (store.prepared()[0] for store in layout_of(study, "ehr").sites.values())
    x, y = (
        np.concatenate([site[name][site["split"] == Split.TRAINING] for site in sites])
        for name in ("features", "labels")
    )
    del sites
    boosting = study.ehr
    settings = {"objective": "binary:logistic", "eta": boosting.learning_rate / _SITES}
    settings |= boosting.model_dump(include={"max_depth", "subsample", "reg_lambda"})

    def work() -> float:
        trees = _SITES * boosting.rounds * boosting.trees_per_round
        booster = xgboost.train(settings, xgboost.QuantileDMatrix(x, y), trees)
        return roc_auc_score(outside["labels"], booster.inplace_predict(outside["features"]))

    return timed(work)
