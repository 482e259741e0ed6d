"""The audit's draw with unequal probabilities. The patients are simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, roc_auc_score

import fedgauge
from tests import making

ROWS = making.scored(3000, seed=7).assign(id=lambda rows: [f"{i:05d}" for i in rows.index])
TOP_TENTH = float(ROWS.score.quantile(0.9))
FOR_PPV = {"minimum": "ppv=0.5", "threshold": TOP_TENTH, "id_column": "id"}


def filled(sheet, rows=ROWS):
    return sheet.assign(label=sheet.id.map(rows.set_index("id").label))


def audited(rows, n=100, uniform=False, **options):
    export = rows.drop(columns="label")
    design = {"uniform": True, "id_column": "id"} if uniform else options
    sheet = filled(fedgauge.sample(export, n=n, **design), rows)
    return fedgauge.validate(export, labels=sheet, **options).estimates.set_index("metric")


def test_the_draw_is_reproducible_and_a_larger_one_extends_it():
    first = fedgauge.sample(ROWS, n=40, id_column="id")
    assert first.equals(fedgauge.sample(ROWS[::-1], n=90, id_column="id")[:40])
    extended = fedgauge.sample(ROWS, n=90, id_column="id", keep=filled(first))
    assert extended.id.tolist() == fedgauge.sample(ROWS, n=90, id_column="id").id.tolist()
    assert extended.label[:40].tolist() == filled(first).label.tolist()


def test_a_sheet_is_not_extended_under_another_design():
    first = fedgauge.sample(ROWS, n=40, id_column="id")
    with pytest.raises(fedgauge.InputError, match="same --minimum and --threshold"):
        fedgauge.sample(ROWS, n=90, keep=first, **FOR_PPV)


def test_a_uniform_sheet_stays_uniform():
    first = fedgauge.sample(ROWS, n=40, id_column="id", uniform=True)
    extended = fedgauge.sample(ROWS, n=90, keep=first, **FOR_PPV).drop(columns="drawn_for")
    assert extended.equals(fedgauge.sample(ROWS, n=90, id_column="id", uniform=True).astype(object))


@pytest.mark.long
def test_weights_remove_the_bias_of_the_draw_and_intervals_hold():
    truth = {
        "auc": roc_auc_score(ROWS.label, ROWS.score),
        "ppv": precision_score(ROWS.label, ROWS.score >= TOP_TENTH),
        "prevalence": ROWS.label.mean(),
    }
    runs = [audited(ROWS.assign(id=ROWS.id + f"-{k}"), 200, **FOR_PPV) for k in range(40)]
    for name, value in truth.items():
        rows = pd.DataFrame([run.loc[name] for run in runs])
        assert rows.estimate.mean() == pytest.approx(value, abs=0.025)
        assert ((rows.low <= value) & (value <= rows.high)).mean() >= 0.8


def test_a_draw_for_ppv_beats_a_uniform_one_twice_its_size():
    designed = audited(ROWS, 100, **FOR_PPV).loc["ppv"]
    uniform = audited(ROWS, 200, uniform=True, **FOR_PPV).loc["ppv"]
    assert designed.future_high - designed.future_low < uniform.future_high - uniform.future_low


def test_it_finds_more_events_when_they_are_rare():
    rows = making.scored(20_000, seed=8, level=-3.5).assign(id=lambda rows: rows.index.astype(str))
    rows["score"] = rows.score / (rows.score + (1 - rows.score) * np.exp(3.5))
    sheet = filled(fedgauge.sample(rows.drop(columns="label"), n=300, id_column="id"), rows)
    # The score is the true risk, so its mean is the expected share of events, without the noise.
    assert rows.set_index("id").score[sheet.id].mean() > 1.5 * rows.score.mean()


def test_the_weights_survive_another_threshold_and_respelt_ids():
    sheet = filled(fedgauge.sample(ROWS, n=200, **FOR_PPV))
    export = ROWS.drop(columns="label")
    as_drawn = fedgauge.validate(export, labels=sheet, **FOR_PPV)
    respelt = sheet.assign(id=sheet.id.astype(int))
    later = fedgauge.validate(export, labels=respelt, id_column="id", threshold=0.2)
    first, second = (making.pick(found.estimates, model="score") for found in (as_drawn, later))
    assert first.estimate == pytest.approx(second.estimate)


def test_a_sheet_without_its_codes_is_refused():
    sheet = filled(fedgauge.sample(ROWS, n=200, **FOR_PPV))
    with pytest.raises(fedgauge.InputError, match="keep all the sheet's columns"):
        fedgauge.validate(ROWS, labels=sheet[["id", "label"]], **FOR_PPV)


@pytest.mark.parametrize("uniform", [False, True])
def test_labels_cannot_be_moved_to_other_patients(uniform):
    rows = ROWS.assign(id=(ROWS.index + 1).astype(str))
    sheet = filled(fedgauge.sample(rows, n=150, id_column="id", uniform=uniform), rows)
    with pytest.raises(fedgauge.InputError, match="not the patient who was drawn"):
        fedgauge.validate(rows, labels=sheet.assign(id=range(1, 151)), id_column="id")


def test_a_sheet_does_not_stand_for_patients_who_came_after_its_draw():
    sheet = filled(fedgauge.sample(ROWS[:2000], id_column="id"))
    assert fedgauge.validate(ROWS[:2100], labels=sheet, id_column="id").estimates.n[0] == 2100
    with pytest.raises(fedgauge.InputError, match="from this export"):
        fedgauge.validate(ROWS, labels=sheet, id_column="id")
    extended = filled(fedgauge.sample(ROWS, id_column="id", keep=sheet))
    assert extended.id[:100].tolist() == sheet.id.tolist()
    found = fedgauge.validate(ROWS, labels=extended, id_column="id")
    assert found.estimates.n_labelled[0] == len(extended) > 100


@pytest.mark.parametrize("name", ["draw", "Label", "row_check"])
def test_an_id_column_may_not_take_the_name_of_a_sheets_column(name):
    rows = ROWS.drop(columns="label").rename(columns={"id": name})
    with pytest.raises(fedgauge.InputError, match="Rename it"):
        fedgauge.sample(rows, id_column=name)


def test_deleting_the_hard_cases_is_refused():
    sheet = filled(fedgauge.sample(ROWS, n=200, id_column="id"))
    score = sheet.id.map(ROWS.set_index("id").score)
    with pytest.raises(fedgauge.InputError, match="would mislead"):
        fedgauge.validate(ROWS, labels=sheet[(score > 0.3) == sheet.label], id_column="id")


def test_keep_preserves_every_cell(tmp_path):
    earlier = (
        'Audit of ward 3\nID;Label;note;;note\n00005;1;zażółć;by AB;007\n00009;NA;"a;b";;=1+1\n'
    )
    (tmp_path / "old.csv").write_text(earlier, encoding="cp1250")
    options = {"id_column": "id", "encoding": "cp1250", "n": 3, "output": tmp_path / "new.csv"}
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    fedgauge.sample(tmp_path / "rows.csv", keep=tmp_path / "old.csv", **options)
    lines = (tmp_path / "new.csv").read_text().splitlines()
    assert lines[:4] == [
        "Audit of ward 3",
        "ID,Label,note,,note,draw",
        "00005,1,zażółć,by AB,007,",
        "00009,NA,a;b,,'=1+1,",
    ]
    assert len(lines) == 7
