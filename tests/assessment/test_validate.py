"""`fedgauge validate`, against scikit-learn and a slow DeLong test. The patients are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import fedgauge
from tests import making


def two_models(n=600, seed=0):
    rows = making.scored(n, seed)
    noise = np.random.default_rng(seed + 1).normal(0, 1.2, n)
    return rows.assign(
        other=special.expit(special.logit(rows.score) + noise).round(2).clip(0.01, 0.99),
        points=(rows.age // 5).astype(int),
    )


ROWS = two_models()


def measured(found, model="score"):
    rows = found.estimates.query("model == @model and estimator in ('auto', 'measured')")
    return rows.drop_duplicates("metric", keep="last").set_index("metric").estimate


def test_measured_values_are_scikit_learns():
    found = measured(fedgauge.validate(ROWS, threshold=0.3))
    label, flagged = ROWS.label, ROWS.score >= 0.3
    slope = LogisticRegression(C=np.inf, tol=1e-12).fit(special.logit(ROWS[["score"]]), label)
    expected = {
        "auc": metrics.roc_auc_score(label, ROWS.score),
        "sensitivity": metrics.recall_score(label, flagged),
        "specificity": metrics.recall_score(1 - label, ~flagged),
        "ppv": metrics.precision_score(label, flagged),
        "npv": metrics.precision_score(1 - label, ~flagged),
        "flagged": flagged.mean(),
        "brier": metrics.brier_score_loss(label, ROWS.score),
        "oe_ratio": label.sum() / ROWS.score.sum(),
        "calibration_slope": slope.coef_[0, 0],
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)


def test_a_large_table_gives_the_same_slope():
    rows = making.scored(120_000, slope=0.8)
    fit = LogisticRegression(C=np.inf, tol=1e-12).fit(special.logit(rows[["score"]]), rows.label)
    found = measured(fedgauge.validate(rows)).calibration_slope
    assert found == pytest.approx(fit.coef_[0, 0], abs=1e-6)


@pytest.mark.parametrize("model", ["score", "other", "points"])
def test_the_table_of_thresholds(model):
    table = fedgauge.validate(ROWS, score_column=model).thresholds
    assert len(table) >= 8 and {row["model"] for row in table} == {model}
    for row in table:
        flagged = ROWS[model] >= row["threshold"]
        cleared, false, missed, found = metrics.confusion_matrix(ROWS.label, flagged).ravel()
        assert row["flagged"] == pytest.approx(flagged.mean())
        assert row["sensitivity"] == pytest.approx(found / (found + missed))
        assert row["specificity"] == pytest.approx(cleared / (cleared + false))
        assert row["ppv"] == pytest.approx(found / (found + false))
        if model == "points":
            assert row["net_benefit"] is None
        else:
            odds = row["threshold"] / (1 - row["threshold"])
            assert row["net_benefit"] == pytest.approx((found - odds * false) / len(ROWS))


def slow_delong(label, first, second):
    """The difference of two AUCs and its standard error, from every pair of patients."""
    placements = []
    for score in (first, second):
        gaps = score[label == 1][:, None] - score[label == 0][None, :]
        wins = (gaps > 0) + 0.5 * (gaps == 0)
        placements.append((wins.mean(axis=1), wins.mean(axis=0)))
    of_events, of_others = (b - a for a, b in zip(*placements, strict=True))
    variance = of_events.var(ddof=1) / len(of_events) + of_others.var(ddof=1) / len(of_others)
    return of_events.mean(), np.sqrt(variance)


def test_the_paired_difference_is_delongs():
    found = fedgauge.validate(ROWS, score_column=["score", "other"])
    (row,) = [row for row in found.differences if row["metric"] == "auc"]
    gap, error = slow_delong(*ROWS[["label", "score", "other"]].to_numpy().T)
    margin = stats.norm.ppf(0.95) * error
    assert (row["model"], row["reference"]) == ("other", "score")
    assert [row["difference"], row["low"], row["high"]] == pytest.approx(
        [gap, gap - margin, gap + margin], abs=1e-9
    )
    assert '"score" is better than "other"' in found.reasons[-2]


def test_equal_models_are_seldom_told_apart():
    better = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        label = rng.random(300) < 0.3
        scores = special.expit(label[:, None] + rng.normal(size=(300, 2)) - 1)
        rows = pd.DataFrame(scores, columns=["a", "b"]).assign(label=label)
        better += "better" in fedgauge.validate(rows, score_column=["a", "b"]).reason_codes
    assert better <= 6


def test_models_are_compared_on_the_patients_that_both_scored():
    rows = ROWS.assign(other=ROWS.other.mask(ROWS.index < 50))
    found = fedgauge.validate(rows, score_column=["score", "other"])
    assert measured(found).auc == pytest.approx(metrics.roc_auc_score(ROWS.label, ROWS.score))
    first, other = (
        metrics.roc_auc_score(ROWS.label[50:], ROWS[m][50:]) for m in ("score", "other")
    )
    assert found.differences[0]["difference"] == pytest.approx(other - first)
    assert any('"other" did not score 50 of 600' in check["message"] for check in found.checks)


def test_one_failed_model_is_not_hidden_by_a_good_one():
    rows = ROWS.assign(other=np.random.default_rng(0).random(len(ROWS)))
    found = fedgauge.validate(rows, score_column=["score", "other"])
    assert found.verdicts == {"score": "suitable", "other": "unsuitable"}
    assert found.verdict == "unsuitable"


def test_each_model_can_have_its_own_threshold():
    found = fedgauge.validate(
        ROWS, score_column=["score", "points"], threshold={"points": 15, "score": 0.3}
    )
    assert measured(found).flagged == (ROWS.score >= 0.3).mean()
    assert measured(found, "points").flagged == (ROWS.points >= 15).mean()
    assert "oe_ratio" not in measured(found, "points")


def test_json_has_the_keys_of_assess(tmp_path, score_release):
    ROWS.to_csv(data := tmp_path / "rows.csv", index=False)
    assessed = json.loads(making.command("assess", score_release, data, "--format", "json").stdout)
    flags = "--score-column", "score", "--score-column", "other", "--format", "json"
    validated = json.loads(making.command("validate", data, *flags).stdout)
    assert set(validated) == set(assessed) >= {"differences", "thresholds"}
    assert {row["model"] for row in validated["estimates"]} == {"score", "other"}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.drop(columns="label"), {}, "has no outcomes"),
        (ROWS.drop(columns="score"), {}, 'no column "score"'),
        (ROWS, {"minimum": "sensitivity=0.7"}, "--threshold"),
        (ROWS, {"threshold": 30}, "fraction between 0 and 1"),
        (ROWS, {"score_column": "points", "threshold": 0.3}, "units of the score"),
        (ROWS, {"per_patient": "max"}, "--id-column"),
        (ROWS.assign(label=ROWS.label.where(ROWS.index < 20)), {}, "would mislead"),
        (ROWS.rename(columns={"score": "score_a", "other": "score_b"}), {}, "different models"),
        (LogisticRegression(), {}, r"model.predict_proba\(X\)\[:, 1\]"),
    ],
)
def test_what_cannot_be_judged_is_refused(rows, options, message):
    with pytest.raises(fedgauge.InputError, match=message):
        fedgauge.validate(rows, **options)


def test_labels_said_to_be_random_that_follow_the_score_give_no_verdict():
    rows = ROWS.assign(label=ROWS.label.where(ROWS.score > 0.2))
    assert fedgauge.validate(rows, labels_are_random=True).verdict == "check_data"


def hourly(seed=0):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(300), rng.integers(1, 12, 300))
    ill = rng.normal(size=300)
    label = (rng.random(300) < special.expit(1.5 * ill - 1))[patient]
    score = special.expit(ill[patient] + rng.normal(0, 0.7, len(patient)) - 1)
    rows = pd.DataFrame({"id": patient, "score": score, "label": label})
    # As in an early-warning feed, only some of a patient's rows carry the outcome.
    rows["label"] &= ~rows.id.duplicated(keep="last")
    return rows.sample(frac=1, random_state=0)


@pytest.mark.parametrize("rule", ["first", "last", "max", "mean"])
def test_one_score_for_each_patient(rule, tmp_path):
    rows = hourly()
    patients = rows.groupby("id").agg({"score": rule, "label": "max"})
    options = {"id_column": "id", "per_patient": rule, "threshold": 0.4}
    found = measured(fedgauge.validate(rows, **options))
    assert found.auc == pytest.approx(metrics.roc_auc_score(patients.label, patients.score))
    assert found.flagged == pytest.approx((patients.score >= 0.4).mean())
    assert found.alerts_per_patient == pytest.approx((rows.score >= 0.4).sum() / 300)

    release = fedgauge.make_release(hourly(1), tmp_path / "r", **options)
    assert measured(fedgauge.assess(release, rows), "global").auc == pytest.approx(found.auc)


def test_a_release_does_not_vouch_for_scores_combined_in_another_way(score_release):
    rows = making.scored(1500, seed=5).drop(columns="label").assign(id=np.arange(1500) // 3)
    options = {"id_column": "id", "minimum": "auc=0.55"}
    assert fedgauge.assess(score_release, rows, **options).verdict == "suitable"
    assert fedgauge.assess(score_release, rows, **options, per_patient="max").verdict != "suitable"
