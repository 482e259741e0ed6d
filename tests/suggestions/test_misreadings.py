"""Files and plans that could be misread are refused or asked about. The data are simulated."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
import yaml

import fedgauge
from tests import making
from tests.suggestions.test_questions import NAMES, classes, followed, hourly

ROWS = making.scored(600)[["score", "label"]]
IN_PERCENT = ROWS.assign(score=100 * ROWS.score)


def refused(match, rows, **options):
    with pytest.raises(fedgauge.InputError, match=match):
        fedgauge.validate(rows, **options)


def drafted(rows):
    return yaml.safe_load(fedgauge.plan(rows))


@pytest.mark.parametrize("scale", [None, "points"])
def test_points_take_no_threshold_in_percent(scale):
    refused("cannot be 50%", IN_PERCENT, threshold="50%", score_scale=scale)


def test_a_threshold_in_percent_is_judged_for_its_own_model():
    rows = ROWS.assign(old=IN_PERCENT.score)
    models = ["score", "old"]
    found = fedgauge.validate(rows, score_column=models, threshold=["20%", "20"]).estimates
    wanted = (ROWS.score[ROWS.label == 1] >= 0.2).mean()
    assert found.query("metric == 'sensitivity'").estimate.tolist() == pytest.approx([wanted] * 2)
    refused('"old" is read as points', rows, score_column=models, threshold="20%")


def test_a_release_of_points_takes_no_threshold_in_percent(tmp_path):
    fedgauge.make_release(IN_PERCENT, tmp_path / "r")
    with pytest.raises(fedgauge.InputError, match="cannot be 50%"):
        fedgauge.assess(tmp_path / "r", IN_PERCENT, threshold="50%")


def test_a_draft_leaves_points_or_percent_open():
    assert "score_scale" not in drafted(IN_PERCENT)
    signed = ROWS.assign(score=IN_PERCENT.score.map("{:.1f}%".format))
    assert drafted(signed)["score_scale"] == "probability"
    refused("written in percent", signed, score_scale="points")


def test_declared_classes_in_percent_are_still_asked_about():
    rows = classes()
    scores = rows.filter(like="score")
    in_percent = rows.assign(**100 * scores)
    in_percent.iloc[0, 0] = 999
    refused("--score-scale percent", in_percent, classes=NAMES)
    assert drafted(in_percent) == {"label_column": "label"}


@pytest.mark.parametrize("options", [{}, {"id_column": "mrn", "per_patient": "max"}])
def test_an_id_on_only_the_first_row_is_asked_about(options):
    rows = hourly(80, 5).sort_values("pobyt")
    rows["mrn"] = rows.pop("pobyt").astype(str).where(lambda ids: ~ids.duplicated())
    refused("empty in 320 of 400 rows", rows, **options)
    assert "id_column" not in drafted(rows)


def test_one_row_per_patient_contradicts_a_default_id_that_repeats():
    rows = hourly(80, 5).rename(columns={"pobyt": "patient_id"})
    refused('contradicts the ids in "patient_id"', rows, one_row_per_patient=True)
    kinds = ROWS.assign(patient=np.resize(["inpatient", "outpatient"], 600))
    assert fedgauge.validate(kinds, one_row_per_patient=True).estimates.n[0] == 600
    assert "one_row_per_patient" not in drafted(ROWS)


def test_a_row_counter_with_a_default_name_hides_no_patients():
    rows = hourly(80, 5).assign(patient_id=range(400))
    refused('"pobyt".*Does it name the patient', rows)
    assert "id_column" not in drafted(rows)


@pytest.mark.parametrize("name", ["Unnamed: 0", "zeile", "patient_id"])
def test_a_row_counter_hides_no_copies(name):
    refused("600 of 1,200 rows", pd.concat([ROWS, ROWS]).assign(**{name: range(1200)}))


@pytest.mark.parametrize("options", [{}, {"id_column": "mrn"}])
@pytest.mark.parametrize("placeholder", ["UNKNOWN", "0"])
def test_a_placeholder_among_the_ids_is_asked_about(placeholder, options):
    rows = ROWS.assign(mrn=[f"{1000 + n}" if n % 3 else placeholder for n in range(600)])
    refused(f'"{placeholder}" in 200 of 600 rows', rows, **options)
    assert fedgauge.validate(rows, one_row_per_patient=True).estimates.n[0] == 600


def test_numbers_that_the_scores_contradict_are_asked_about():
    rows = classes().sort_index(axis="columns")
    numbers = rows.label.astype("category").cat.codes
    wanted = fedgauge.validate(rows).estimates
    assert fedgauge.validate(rows.assign(label=numbers)).estimates.equals(wanted)
    backwards = rows.assign(label=2 - numbers)
    refused("worse than chance.*--classes A,B,C", backwards)
    declared = fedgauge.validate(backwards, classes=sorted(NAMES)[::-1]).estimates
    assert declared.estimate[0] == wanted.estimate[0]
    from_one = rows.assign(label=numbers + 1)[numbers < 2]
    refused("subtract 1", from_one)
    refused("subtract 1", from_one, classes=sorted(NAMES))


def test_backward_events_are_judged_on_the_whole_follow_up():
    rows = followed()
    refused("run backwards", rows.assign(event=1 - rows.event), horizon=0.3)
    assert fedgauge.validate(rows, horizon=0.3).estimates.n[0] == len(rows)


def test_a_draft_takes_no_sparse_text_for_the_score():
    notes = [f"bleed {n}" if n < 20 else None for n in range(600)]
    text = fedgauge.plan(ROWS.rename(columns={"score": "p"}).assign(risk_notes=notes))
    assert "risk_notes" not in text
    assert "# score_column: p\n" in text


def test_the_outcome_cannot_be_the_score():
    refused("both the score and the outcome", ROWS, score_column="LABEL")


def test_minimums_may_be_a_list_of_mappings(tmp_path):
    (tmp_path / "plan.yml").write_text("minimum:\n- auc: 0.9\n- oe_ratio: [0.8, 1.25]\n")
    wanted = fedgauge.validate(ROWS, minimum="auc=0.9,oe_ratio=0.8..1.25")
    assert fedgauge.validate(ROWS, plan=tmp_path / "plan.yml").plan == wanted.plan


def test_a_check_cannot_be_accepted_for_an_unknown_column():
    refused('the column "nosuch"', ROWS, accept="unit:nosuch")


def test_a_locked_database_is_not_blamed_on_the_query(tmp_path):
    connection = sqlite3.connect(tmp_path / "p.db")
    ROWS.to_sql("p", connection, index=False)
    connection.execute("BEGIN EXCLUSIVE")
    refused("is busy", f"sqlite:///{tmp_path / 'p.db'}?timeout=0", query="SELECT * FROM p")
    connection.close()
