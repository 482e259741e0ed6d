"""The labelling page's rules, without a browser. The patients are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import fedgauge
from fedgauge.api.labelling import open_session
from fedgauge.labelling.questions import keys_for
from fedgauge.plans.reading import plan_for
from tests import making

ROWS = making.scored(1000, slope=2).assign(patient=lambda rows: "P" + rows.index.astype(str))
EXPORT = ROWS.drop(columns="label")
TRUTH = ROWS.set_index("patient").label
FOR_PPV = {"minimum": "ppv=0.5", "threshold": 0.6}


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sheet.csv"


def opened(sheet, rows=EXPORT, **options):
    return open_session(None, rows, sheet, plan_for("label", options))


def answered(session, *values):
    state = session.state()
    for value in values:
        state = session.answer(state["place"], str(value), state["version"])
    return state


def filled(n_labelled, rows=EXPORT, **options):
    drawn = fedgauge.sample(rows, **options)
    return drawn.assign(label=drawn.patient.map(TRUTH).astype(str).where(drawn.index < n_labelled))


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["1", "2", "10"], ["1", "2", ""]),
        (["-1", "0", "1"], ["", "0", "1"]),
        (["grade 2", "grade 3", "grade 21"], ["2", "3", "r"]),
        (["melanoma", "melanocytic nevus", "normal"], ["e", "l", "n"]),
    ],
)
def test_no_key_suggests_another_class(names, keys):
    assert keys_for(names) == keys


def test_copies_of_a_score_or_an_outcome_are_found_in_any_form(sheet):
    rare = ROWS.label * (ROWS.index % 100 == 0)
    copies = {
        "safety": -special.logit(ROWS.score),
        "percent": (100 * ROWS.score).map("{:.0f}%".format),
        "band": pd.cut(ROWS.score, [0, 0.1, 0.5, 1], labels=["green", "amber", "red"]).astype(str),
        "paged_at": np.where(ROWS.score > 0.8, "2024-01-01 10:00", None),
        "certificate": np.where(ROWS.label, "signed", None),
        "alive": 1 - ROWS.label,
        "icd": np.where(ROWS.label, "R", "Z") + (ROWS.index % 150).astype(str),
    }
    honest = {"drug": ROWS.index % 97 == 0, "note": "seen " + ROWS.patient, "empty": np.nan}
    session = opened(sheet, ROWS.assign(**copies, **honest), hide="urea", id_column="patient")
    assert session.display.columns == ["age", "pulse", *honest]
    assert 0 < rare.sum() < 5
    session = opened(sheet, ROWS.assign(label=rare, copy=rare), hide="urea")
    assert session.display.columns == ["age", "pulse"]


def test_without_a_known_outcome_its_usual_names_are_hidden(sheet):
    named = dict.fromkeys(["Deceased", "survived", "dod", "hospital_expire_flag"], ROWS.label)
    assert opened(sheet, EXPORT.assign(**named), hide="urea").display.columns == ["age", "pulse"]


@pytest.mark.parametrize(("minimum", "verdict"), [(0.6, "suitable"), (0.9, "unsuitable")])
def test_the_estimate_without_labels_is_no_reason_to_stop(score_release, sheet, minimum, verdict):
    rows = making.scored(3000, seed=1).assign(patient=lambda rows: "P" + rows.index.astype(str))
    export, options = rows.drop(columns="label"), {"minimum": {"auc": minimum}}
    assert fedgauge.assess(score_release, export, **options).verdict == verdict
    drawn = fedgauge.sample(score_release, export, n=200, **options)
    truth = drawn.patient.map(rows.set_index("patient").label).astype(str)

    def judged(labels):
        drawn.assign(label=labels).to_csv(sheet, index=False)
        session = open_session(score_release, export, sheet, plan_for("label", options))
        found = fedgauge.assess(score_release, export, labels=sheet, **options)
        return session.state()["evidence"], found

    evidence, found = judged(np.where(drawn.index < 25, "0", ""))
    assert evidence["verdict"] == found.verdict == verdict and not evidence["decides"]
    assert "answers alone do not show that" in evidence["headline"]
    assert "unconfirmed" in found.reason_codes
    assert "The estimate without labels, together with" in found._page()

    evidence, found = judged(truth.where(drawn.index < 175))
    assert evidence["verdict"] == found.verdict == verdict and evidence["decides"]
    assert "unconfirmed" not in found.reason_codes


def test_a_classifiers_answer_is_hidden(sheet):
    scores = special.softmax(np.random.default_rng(0).normal(size=(1000, 3)), axis=1)
    rows = EXPORT.drop(columns="score").assign(
        **{f"score_{name}": of_class for name, of_class in zip("abc", scores.T, strict=True)},
        suggested=np.array(["A", "B", "C"])[scores.argmax(axis=1)],
        second=100 * scores[:, 1],
    )
    assert opened(sheet, rows, hide="urea").display.columns == ["age", "pulse"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hide": "agee"}, 'no column "agee".*"age"'),
        ({"hide": "age", "show": "AGE"}, "is in --show too"),
        ({"hide": "patient"}, "is the id"),
    ],
)
def test_a_mistaken_choice_of_columns_is_refused_before_any_sheet_is_written(
    sheet, options, message
):
    with pytest.raises(fedgauge.InputError, match=message):
        opened(sheet, **options)
    assert not sheet.exists()


def test_a_sheet_is_judged_only_by_the_criteria_that_it_was_drawn_for(sheet, caplog):
    filled(100, **FOR_PPV).to_csv(sheet, index=False)
    evidence = opened(sheet, minimum={"PPV": "0.50"}).state()["evidence"]
    assert any("PPV" in reason and "50" in reason for reason in evidence["reasons"])
    with pytest.raises(fedgauge.InputError, match="drawn for --minimum ppv=0.5 --threshold 0.6"):
        opened(sheet, minimum="ppv=0.4")

    filled(100, **FOR_PPV).drop(columns="drawn_for").to_csv(sheet, index=False)
    assert opened(sheet).state()["evidence"] is None and "gives no verdict" in caplog.text
    assert opened(sheet, **FOR_PPV).state()["evidence"] == evidence
    assert opened(sheet).state()["evidence"] == evidence


@pytest.mark.long
def test_a_plans_groups_count_in_the_verdict(sheet):
    score = ROWS.score.where(ROWS.index % 5 > 0, 1 - ROWS.score)
    rows = EXPORT.assign(score=score, ward=np.where(ROWS.index % 5, "east", "west"))
    options = {"minimum": "auc=0.6"}
    filled(900, rows, n=900, **options).to_csv(sheet, index=False)
    verdict = opened(sheet, rows, group_by="ward").state()["evidence"]["verdict"]
    assert verdict == fedgauge.validate(rows, labels=sheet, group_by="ward", **options).verdict
    assert verdict != opened(sheet, rows).state()["evidence"]["verdict"]


def test_a_correction_can_withdraw_the_leave_to_stop(sheet):
    filled(50, n=200).to_csv(sheet, index=False)
    session = opened(sheet)
    state = session.state()
    assert state["mayStop"]
    for place, label in enumerate(pd.read_csv(sheet).label[:20]):
        state = session.answer(place, str(1 - int(label)), state["version"])
        if not state["mayStop"]:
            break
    assert state["evidence"]["verdict"] == fedgauge.validate(EXPORT, labels=sheet).verdict
    with pytest.raises(fedgauge.InputError, match="stay hidden"):
        session.reveal(state["version"])


def test_an_answer_out_of_turn_or_out_of_the_choices_is_refused(sheet):
    session = opened(sheet)
    before = sheet.read_bytes()
    for place, value in ((1, "1"), (0, "2")):
        with pytest.raises(fedgauge.InputError, match="Nothing was saved"):
            session.answer(place, value, session.state()["version"])
    assert sheet.read_bytes() == before and "result" not in session.state(100)


def test_a_sheet_that_a_spreadsheet_sorted_and_saved_goes_on_in_the_order_of_the_draw(sheet):
    options = {"minimum": "auc=0.6", "threshold": 0.5}
    drawn = filled(50, **options)
    drawn.to_csv(sheet, index=False)
    session = opened(sheet)
    result = session.reveal(session.state()["version"])["result"]
    found = fedgauge.validate(EXPORT, labels=sheet, **options)

    saved = pd.read_csv(sheet).sort_values("patient").assign(comment="é")  # 1 becomes 1.0
    saved.to_csv(sheet, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    again = fedgauge.validate(EXPORT, labels=sheet, **options)
    assert (again.reasons, again.checks) == (found.reasons, found.checks)
    session = opened(sheet)
    assert session.state()["question"]["case"]["id"] == f"patient {drawn.patient[50]}"
    assert session.state(100)["result"] == result
    answered(session, 1)
    assert set(pd.read_csv(sheet).comment) == {"é"}


def test_a_sheet_that_assess_would_refuse_is_refused_before_any_work(sheet):
    fedgauge.sample(EXPORT).assign(label=["maybe", *[""] * 99]).to_csv(sheet, index=False)
    with pytest.raises(fedgauge.InputError, match='sheet.csv.*"maybe"'):
        opened(sheet)
    sheet.unlink()
    fedgauge.sample(EXPORT, output=sheet)
    other = making.scored(1000, seed=1).assign(patient=ROWS.patient)
    with pytest.raises(fedgauge.InputError, match="another export"):
        opened(sheet, other)


@pytest.mark.parametrize(("stated", "values"), [("dead", ["0", "dead"]), ("0", ["1", "0"])])
def test_answers_are_written_as_the_plan_spells_the_outcome(sheet, stated, values):
    session = opened(sheet, positive_label=stated, n=3)
    no, yes, _ = session.state()["question"]["choices"]
    assert [no["value"], yes["value"]] == values
    state = answered(session, *values, "?")
    assert session.reveal(state["version"])["result"]["compared"] == 2


def test_findings_are_weighed_only_after_whole_patients(sheet):
    rows = EXPORT.rename(columns={"score": "score_a"}).assign(score_b=ROWS.score[::-1].to_numpy())
    rows = rows.assign(label_a=np.nan, label_b=np.nan)
    drawn = fedgauge.sample(rows)
    truth = drawn.patient.map(TRUTH).astype(str).where(drawn.index < 24)
    drawn.assign(label_a=truth, label_b=truth).to_csv(sheet, index=False)
    session = opened(sheet, rows)
    assert answered(session, 1)["evidence"] is None
    state = answered(session, 0)
    assert state["evidence"]["verdict"] == fedgauge.validate(rows, labels=sheet).verdict
    assert (state["question"]["number"], state["question"]["part"]) == (26, [1, 2])
