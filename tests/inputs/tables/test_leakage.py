"""A predictor is dropped only on evidence that it leaks."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedgauge
from benchmarks.leakage import dropped, real_tables, simulated_site
from fedgauge import InputError
from fedgauge.inputs.tables.leakage import evidence_of_leakage, may_be_follow_up, measure_leakage
from fedgauge.patients import Patients
from tests import making

LEAKS = ["leak: copy", "leak: filled for half the events"]


@pytest.mark.parametrize(
    ("prevalence", "n_sites", "n"),
    [(0.002, 1, 40_000), (0.02, 3, 3000), (0.2, 10, 200), (0.5, 1, 1000), (0.5, 1, 40_000)],
)
def test_leaks_are_dropped_and_nothing_else(prevalence, n_sites, n):
    rng = np.random.default_rng(0)
    assert dropped([simulated_site(n, prevalence, rng) for _ in range(n_sites)]) == LEAKS


def test_small_sites_with_a_rare_outcome_lose_no_honest_predictor():
    rng = np.random.default_rng(0)
    assert set(dropped([simulated_site(200, 0.01, rng) for _ in range(30)])) <= set(LEAKS)


def test_a_site_without_the_leak_does_not_hide_it():
    rng = np.random.default_rng(0)
    sites = [simulated_site(1000, 0.4, rng)[["label", LEAKS[1]]] for _ in range(3)]
    sites[0][LEAKS[1]] = rng.permutation(sites[0][LEAKS[1]])
    assert dropped(sites) == [LEAKS[1]]


def measured(codes, labels, patients=None):
    values = np.full(len(codes), np.nan)
    return measure_leakage(values, codes, labels, patients or Patients(len(codes)), 10)


def test_the_auc_of_categories_is_scikit_learns_and_noise_earns_none():
    rng = np.random.default_rng(0)
    grades = rng.integers(3, size=3000)
    labels = (rng.random(3000) < 0.05 + 0.45 * grades).astype(int)
    assert measured(grades, labels).auc == pytest.approx(roc_auc_score(labels, grades), abs=1e-3)
    rare = (np.arange(3000) < 8).astype(int)
    assert measured(rng.integers(300, size=3000), rare).auc < 0.7


def test_the_outcomes_of_a_rare_value_do_not_show():
    has_value = (np.arange(230) < 4).astype(int)
    sent = [measured(has_value, np.roll(np.arange(230) < 13, -k).astype(int)) for k in (9, 12, 13)]
    assert sent[0] == sent[1] == sent[2]  # 4, 1 and none of the four had the outcome


def test_a_group_with_one_outcome_looks_like_one_with_an_exception():
    has_value = (np.arange(400) < 30).astype(int)
    sent = [measured(has_value, np.roll(np.arange(400) < 100, k).astype(int)) for k in (0, 1)]
    assert sent[0].expected > 0
    assert sent[0].exceptions == sent[1].exceptions


def test_a_patients_further_rows_are_no_more_evidence():
    person = np.repeat(np.arange(60), 50)
    labels, codes = (person < 30).astype(int), (person < 10).astype(int)
    assert evidence_of_leakage([measured(codes, labels)])
    assert not evidence_of_leakage([measured(codes, labels, Patients.of(person))])


def test_nothing_is_said_of_a_sites_only_event():
    assert measured(np.arange(100) % 2, (np.arange(100) == 0).astype(int)) is None


def test_a_release_keeps_its_predictors_when_the_outcome_is_rare(tmp_path):
    rows = simulated_site(30_000, 0.003, np.random.default_rng(1))
    rows["score"] = 1 / (1 + np.exp(6 - rows["honest: AUC 0.75"]))
    fedgauge.make_release(rows, tmp_path / "release")
    schema = json.loads((tmp_path / "release/schema.json").read_text())
    assert set(rows) - {column["name"] for column in schema["columns"]} == {"label", *LEAKS}


@pytest.mark.slow
def test_real_tables(real_data):
    tables = dict(real_tables(real_data / "tables"))
    leaks = ["DDEAD", "DDEADC", "FDEAD", "FRECOVER", "FDENNIS", "FPLACE", "DIED"]
    assert dropped([tables["ist_all_columns"][["label", "AGE", "RCONSC", *leaks]]]) == leaks
    rows = tables["mexico_covid, outpatients"].drop(columns="date")
    largest = rows.center.value_counts().index[:5]
    assert dropped([rows[rows.center == site].drop(columns="center") for site in largest]) == []


def test_names_of_follow_up_times():
    for name in ("time", "Follow-up days", "futime", "os_months", "time_to_event", "survival_time"):
        assert may_be_follow_up(name, "os_status")
    assert may_be_follow_up("days_to_death", "death")
    for name in ("prothrombin_time", "age_years", "days_since_onset", "year", "delay_hours"):
        assert not may_be_follow_up(name, "event")


def test_a_study_asks_before_it_trains_on_the_follow_up_time(tmp_path):
    rows = making.patients({"A": 200, "B": 200}).rename(columns={"label": "event"})
    rows["time"] = pd.Series(np.random.default_rng(0).exponential(size=len(rows))).round(2)

    def predictors(**parameters):
        study = making.table_study(tmp_path, rows, label_column="event", **parameters)
        return [c["name"] for c in making.prepare(study, "ehr").content["schema"]["columns"]]

    with pytest.raises(InputError, match='"time" may be the length of follow-up.*exclude_columns'):
        predictors()
    assert "time" not in predictors(exclude_columns=["time"])
    assert predictors(predictors=["age", "time"]) == ["age", "time"]
