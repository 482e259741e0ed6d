"""Federated logistic regression gives what the pooled rows would give."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

import fedgauge
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release
from tests import making
from tests.markers import planted, traces
from tools.studies import layout_of, run_stage, run_tuning

pytestmark = pytest.mark.slow
ROWS = making.patients({"A": 400, "B": 300, "C": 200, "D": 100})


def pooled_fit(study, sites):
    """scikit-learn's coefficients for these sites' training rows, encoded as the docs say."""
    columns, labels = [], []
    for site in sites:
        arrays, about = layout_of(study, "ehr").sites[site].prepared()
        rows = ROWS[ROWS.center == site][arrays["split"] == Split.TRAINING]
        inputs = []
        for column in TableSchema(**about["schema"]).columns:
            cells = rows[column.name]
            if column.categories:
                inputs += [cells.str.lower() == category for category in column.categories]
            else:
                filled = cells.fillna(column.quartiles[1]).clip(column.low, column.high)
                inputs.append((filled - column.low) / (column.high - column.low))
        columns.append(np.column_stack(inputs))
        labels.append(rows.label)
    model = LogisticRegression(C=1 / study.ehr.penalty, solver="newton-cholesky", tol=1e-12)
    model.fit(np.concatenate(columns), np.concatenate(labels))
    return np.append(model.intercept_, model.coef_)


def coefficients(study):
    return layout_of(study, "ehr").checkpoints["round-0001-global"]["coefficients"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return making.run_table(tmp_path_factory.mktemp("logistic"), ROWS, ehr={"model": "logistic"})


def test_the_coefficients_are_those_of_the_pooled_rows(run):
    assert coefficients(run.study) == pytest.approx(pooled_fit(run.study, "ABC"), abs=1e-6)


def test_the_model_card_alone_gives_a_patients_risk(run):
    release = making.release_of(run)
    card = (release / "MODEL_CARD.md").read_text()
    terms = {
        name.split(" (")[0]: float(value)
        for name, value in re.findall(r"^\| ([^|]+) \| (-?\d[\d.e-]*) \|$", card, re.MULTILINE)
    }
    total = terms["Intercept"] + 70 * terms["age"] + 3 * terms["lab"] + 50 * terms["noise"]
    total += terms["grade = severe"] + terms["sex = f"]
    intercept, slope = map(float, re.search(r"log odds are (\S+) \+ (\S+) ×", card).groups())
    patient = pd.DataFrame([{"age": 70, "lab": 3, "noise": 50, "grade": "severe", "sex": "F"}])
    risk = fedgauge.predict(release, patient).risk.item()
    assert risk == pytest.approx(special.expit(intercept + slope * total), abs=1e-4)


def test_its_release_is_assessed_and_recalibrated_like_any_other(run, tmp_path):
    release = making.release_of(run)
    rows, labels = making.new_site()
    recalibrated = fedgauge.recalibrate(release, rows.assign(label=labels), tmp_path / "new")
    for path in (release, recalibrated):
        assert 0.7 < making.pick(fedgauge.assess(path, rows).estimates).estimate < 0.85
    gain = FederatedPredictor(Release.open(release)).summary.gain
    assert gain["age"] > 10 * gain["noise"]
    with pytest.raises(fedgauge.InputError, match="grid search is for"):
        run_tuning(run.study)


def test_a_lost_site_leaves_the_fit_of_the_others(tmp_path, intercept):
    settings = {"model": "logistic", "penalty": 0.01}
    study = making.table_study(tmp_path, ROWS, ehr=settings, runtime={"min_sites": 2})
    making.prepare(study, "ehr")
    answered = []

    def fail_in_the_third_round(request, reply):
        answered.append(reply.sender)
        fails = reply.sender == "B" and answered.count("B") > 2
        return type(reply)({"error": "it is down"}, sender="B") if fails else reply

    intercept(fail_in_the_third_round)
    training = run_stage("federated_training", "ehr", study).content
    assert [gap["site"] for gap in training["absences"]] == ["B"]
    assert coefficients(study) == pytest.approx(pooled_fit(study, "AC"), abs=1e-6)


@pytest.mark.parametrize("column", ["grade", "flag"])
def test_a_value_that_is_rare_at_a_site_has_no_sum_of_its_own(tmp_path, intercept, column):
    """The sums are the same whether those who have the rare value had the outcome or not."""
    rows = ROWS.assign(flag=(ROWS.index % 4 == 0) & (ROWS.center != "C")).astype({"flag": int})
    rows.loc[(rows.center == "C") & (rows.grade == "severe"), "grade"] = "moderate"
    rare = {"grade": "severe", "flag": 1}[column]
    sent = []
    intercept(lambda request, reply: sent.append(reply) or reply)
    firsts = []
    for label in (0, 1):
        chosen = rows.query("center == 'C' and grade == 'moderate' and label == @label").index[:5]
        changed = rows.assign(**{column: rows[column].mask(rows.index.isin(chosen), rare)})
        study = making.table_study(tmp_path / str(label), changed, ehr={"model": "logistic"})
        making.prepare(study, "ehr")
        sent.clear()
        training = run_stage("federated_training", "ehr", study).content
        firsts.append(next(reply.body for reply in sent if reply.sender == "C"))
        assert f'In "{column}", some site' in training["warnings"][0]
    assert firsts[0] == firsts[1]


def test_one_patients_extreme_value_reaches_no_reply(tmp_path, intercept):
    sent = []
    intercept(lambda request, reply: sent.append(reply.body) or reply)
    rows = planted(ROWS, ["A", "B", "C"])
    study = making.table_study(tmp_path, rows, id_column="id", ehr={"model": "logistic"})
    making.prepare(study, "ehr")
    run_stage("federated_training", "ehr", study)
    assert not traces(str(sent).encode())
    assert max(np.abs(body.get("gradient", 0)).max() for body in sent) < 400
