"""Patients without a score, an outcome or an id stay in the account. All are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import fedgauge
from tests import making

ROWS = making.scored(3000, seed=3)[["score", "label"]]
AUC = metrics.roc_auc_score(ROWS.label, ROWS.score)
CHANCE = np.random.default_rng(0).random(len(ROWS))


def measured(found):
    return found.estimates.drop_duplicates("metric", keep="last").set_index("metric").estimate


def without(column, is_lost):
    return ROWS.assign(**{column: ROWS[column].mask(is_lost)})


def test_a_patient_without_a_score_was_not_flagged():
    rows = without("score", (ROWS.label == 1) & (CHANCE < 0.25))
    found = fedgauge.validate(rows, threshold=0.2)
    flagged = rows.score >= 0.2
    expected = {
        "sensitivity": metrics.recall_score(rows.label, flagged),
        "specificity": metrics.recall_score(1 - rows.label, ~flagged),
        "npv": metrics.precision_score(1 - rows.label, ~flagged),
        "flagged": flagged.mean(),
    }
    assert measured(found)[list(expected)].to_dict() == pytest.approx(expected)
    share = rows.score[rows.label == 1].notna().mean()
    said = f"{share:.1%} of those with the outcome"
    assert any(said in entry["message"] for entry in found.scorecard)


@pytest.mark.parametrize("share", [0.03, 0.07, 0.12])
def test_outcomes_missing_at_random_leave_a_clear_verdict_standing(share):
    rows = without("label", share > CHANCE)
    assert fedgauge.validate(rows, minimum={"auc": AUC - 0.12}).verdict == "suitable"
    assert fedgauge.validate(rows, minimum={"auc": AUC + 0.12}).verdict == "unsuitable"
    known = rows.dropna()
    expected = metrics.roc_auc_score(known.label, known.score)
    assert measured(fedgauge.validate(rows)).auc == pytest.approx(expected)


def test_losing_the_models_mistakes_gives_no_silent_pass():
    is_missed = (ROWS.label == 1) & (ROWS.score < ROWS.score.median())
    rows = without("label", is_missed & (CHANCE < 0.9))
    known = rows.dropna()
    minimum = {"auc": AUC + 0.03}
    assert fedgauge.validate(known, minimum=minimum).verdict == "suitable"
    assert "unknown_outcomes" in fedgauge.validate(rows, minimum=minimum).reason_codes


def test_the_users_word_that_labels_are_random_is_on_the_scorecard():
    found = fedgauge.validate(without("label", CHANCE < 0.7), labels_are_random=True)
    (entry,) = (entry for entry in found.scorecard if "analyst states" in entry["message"])
    assert entry["standing"] == "unknown"


def test_an_outcome_on_an_unscored_row_is_still_the_patients():
    first = ROWS.assign(patient_id=ROWS.index, label=0)
    last = ROWS.assign(patient_id=ROWS.index, score=np.nan)
    found = fedgauge.validate(pd.concat([first, last]), per_patient="max", accept="no_score")
    assert measured(found).auc == pytest.approx(AUC)


def test_a_release_says_whom_its_figures_leave_out(tmp_path):
    for share, objects in ((0.005, False), (0.3, True)):
        release = fedgauge.make_release(without("label", share > CHANCE), tmp_path / str(share))
        card = (release / "MODEL_CARD.md").read_text()
        assert f"leave out {(share > CHANCE).sum():,} patients" in card
        assert ("may flatter" in card) == objects


def test_risks_are_not_recalibrated_to_outcomes_of_which_many_are_missing(tmp_path):
    release = fedgauge.make_release(making.scored(2000, 9)[["score", "label"]], tmp_path / "old")
    with pytest.raises(fedgauge.InputError, match="outcomes are missing"):
        fedgauge.recalibrate(release, without("label", CHANCE < 0.5), tmp_path / "new")


def test_a_model_that_scores_no_event_is_not_told_to_collect_more_cases():
    rows = ROWS.assign(label=ROWS.label * (CHANCE < 0.1))
    found = fedgauge.validate(rows.assign(score=rows.score.mask(rows.label == 1)))
    assert found.verdict == "check_data"


def test_a_group_with_too_little_follow_up_gets_no_verdict():
    rng = np.random.default_rng(0)
    hazard = np.exp(rng.normal(size=3000)) / 20
    time, ward = rng.exponential(1 / hazard), rng.choice(["new", "old"], 3000)
    end = np.where(ward == "new", 4, 30)
    rows = pd.DataFrame({"score": 1 - np.exp(-10 * hazard), "time": np.minimum(time, end)})
    rows = rows.assign(event=(time < end).astype(int), ward=ward)
    found = fedgauge.validate(rows, horizon=10, group_by="ward", positive_label="1")
    assert found.groups == {"ward=new": "collect_cases", "ward=old": "suitable"}


def test_a_case_without_a_class_counts_as_wrong():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=3000)
    logits = rng.normal(size=(3000, 3)) + 3 * np.eye(3)[label]
    is_lost = (label == 2) & (CHANCE < 0.12)
    rows = pd.DataFrame(special.softmax(logits, 1), columns=["score_a", "score_b", "score_c"])
    rows.loc[is_lost] = np.nan
    found = measured(fedgauge.validate(rows.assign(label=np.array(list("abc"))[label])))
    predicted = np.where(is_lost, -1, logits.argmax(axis=1))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(label, predicted))
    assert found.recall_c == pytest.approx((predicted[label == 2] == 2).mean())


@pytest.mark.parametrize("are_events", [True, False])
def test_rows_without_an_id_are_a_problem_if_they_are_untypical(are_events):
    lacks_id = (CHANCE < 0.1) & (ROWS.label == 1) if are_events else CHANCE < 0.03
    rows = ROWS.assign(patient_id=(ROWS.index // 2).map("P{}".format).where(~lacks_id))
    assert (fedgauge.validate(rows).verdict == "check_data") == are_events
