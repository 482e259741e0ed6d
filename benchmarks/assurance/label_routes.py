"""The routes that need no release: `validate` on one score, and on several findings."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedgauge
from benchmarks.assurance import trials
from benchmarks.assurance.faults import OUTCOME_FAULTS, SCORE_FAULTS
from benchmarks.assurance.trials import binary_truth, just_missed, trial, with_ids
from benchmarks.places import data_folder

_DRAWN = 300  # patients in a sample that has all its labels
_FLAGGED = 0.3  # the share of patients at or over the threshold


def audited(rows: pd.DataFrame, minimum: dict, **options: object) -> fedgauge.Assessment:
    """Draw an audit for these minimums, fill it in from `rows`, and validate with it."""
    labels = [name for name in rows if name.startswith("label")]
    export = rows.drop(columns=labels)
    options |= {"id_column": "id", "minimum": minimum}
    sheet = fedgauge.sample(export, n=trials.AUDIT, **options)
    sheet[labels] = rows.set_index("id").loc[sheet.id, labels].to_numpy()
    return fedgauge.validate(export, labels=sheet, **options)


def validate_trials(site: pd.DataFrame, rng: np.random.Generator) -> Iterator[dict]:
    """Validate a site's scores as they are, with a fault in them, and with one in the outcomes."""
    sound = with_ids(site[["score", "label"]].astype({"score": float}))
    score_fault = str(rng.choice(list(SCORE_FAULTS)))
    outcome_fault = str(rng.choice(list(OUTCOME_FAULTS)))
    for fault, rows in {
        "": sound,
        score_fault: sound.assign(score=SCORE_FAULTS[score_fault](sound.score, rng)),
        outcome_fault: sound.assign(label=OUTCOME_FAULTS[outcome_fault](sound.label, rng)),
    }.items():
        threshold = float(rows.score.quantile(1 - _FLAGGED))
        truth = binary_truth(rows.label, rows.score, rows.score >= threshold)
        if not truth:  # the fault has left too few events
            continue
        drawn = with_ids(rows.sample(_DRAWN, replace=True, random_state=rng))
        runs = {
            "audit": partial(audited, rows, threshold=threshold),
            "all": partial(fedgauge.validate, drawn, id_column="id", threshold=threshold),
        }
        for labels, run in runs.items():
            minimum = just_missed(truth, str(rng.choice(["auc", "sensitivity"])))
            for record in trial(run, minimum, {"": truth}, future=labels == "all"):
                yield record | {"labels": labels, "fault": fault}


@cache
def stroke_findings() -> pd.DataFrame:
    """Three outcomes of the stroke trial, with logistic scores. The largest country trains."""
    trial_data = pd.read_csv(data_folder() / "tables/ist_all_columns.csv.gz", low_memory=False)
    trial_data = trial_data[trial_data.OCCODE.isin([1, 2, 3, 4])]
    outcomes = {
        "death": trial_data.OCCODE == 1,
        "early_death": trial_data.ID14 == 1,
        "recovery": trial_data.OCCODE == 4,
    }
    known = ["AGE", "RSBP", "RCONSC", "STYPE", *(f"RDEF{number}" for number in range(1, 9))]
    inputs = pd.get_dummies(trial_data[known], dtype=float)
    trains = trial_data.COUNTRY.mode()[0] == trial_data.COUNTRY
    rows = pd.DataFrame({"center": trial_data.COUNTRY.astype(str)})
    for name, happened in outcomes.items():
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
        model.fit(inputs[trains], happened[trains])
        rows[f"score_{name}"] = model.predict_proba(inputs)[:, 1]
        rows[f"label_{name}"] = happened.astype(int)
    return rows[~trains]


def findings_trials(site: pd.DataFrame, rng: np.random.Generator) -> Iterator[dict]:
    """One finding just misses its minimum, and the others clear theirs easily."""
    rows = with_ids(site)
    names = [name.removeprefix("score_") for name in rows if name.startswith("score_")]
    for missed in names:
        truth = {"auc": roc_auc_score(rows[f"label_{missed}"], rows[f"score_{missed}"])}
        minimum = just_missed(truth, "auc")
        wanted = {f"{name}:auc": 0.5 for name in names} | {f"{missed}:auc": minimum["auc"]}
        drawn = with_ids(rows.sample(_DRAWN, replace=True, random_state=rng))
        for labels, found in {
            "audit": audited(rows, wanted),
            "all": fedgauge.validate(drawn, id_column="id", minimum=wanted),
        }.items():
            table = found.estimates[found.estimates.finding == missed]
            for record in trials.records(table, found.verdict, minimum, truth, labels == "all"):
                yield record | {"scope": "site", "labels": labels}
