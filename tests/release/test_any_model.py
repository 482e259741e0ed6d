"""A release made from anyone's scores, the board's figures, and recalibrating."""

import io
import json
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score

import fedgauge
from fedgauge import InputError
from fedgauge.estimators import registry
from fedgauge.project.pyfunc import ReleaseModel
from tests import making
from tests.making import scored

NEW = scored(1500, seed=1)
UNLABELLED = NEW.drop(columns="label")


@pytest.fixture(scope="module")
def release(score_release):
    return score_release


def test_the_commands_work_on_an_export_with_only_the_score(tmp_path):
    scored(3000).to_csv(validation := tmp_path / "validation.csv", index=False)
    NEW[["score"]].to_csv(data := tmp_path / "new.csv", index=False)
    flags = "--intended-use", "<b>triage</b>", "--threshold", "0.3"
    making.command("release", validation, "-o", made := tmp_path / "r", *flags)
    done = making.command("assess", made, data, "--format", "json", "--report", tmp_path / "r.html")
    estimate = json.loads(done.stdout)["estimates"][0]["estimate"]
    assert estimate == pytest.approx(roc_auc_score(NEW.label, NEW.score), abs=0.03)
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;triage" in page and "not state it: outcome, time horizon, population" in page
    assert len(making.command("sample", made, data, "-n", 7).stdout.splitlines()) == 8
    risks = pd.read_csv(io.StringIO(making.command("predict", made, data).stdout))
    assert (risks.flagged == (risks.risk >= 0.3)).all()
    np.testing.assert_allclose(risks.risk, fedgauge.predict(made, NEW).risk)


@pytest.mark.parametrize(
    "change",
    [lambda p: 10 * np.sqrt(p), lambda p: 100 * p, lambda p: (8 * special.logit(p)).round()],
)
def test_any_rising_score_gives_calibrated_risks(tmp_path, change):
    made = fedgauge.make_release((r := scored(6000)).assign(score=change(r.score)), tmp_path / "r")
    risks = fedgauge.predict(made, NEW.assign(score=change(NEW.score))).risk
    assert np.abs(risks - NEW.score).mean() < 0.03


def test_a_release_does_not_grow_with_its_patients(tmp_path):
    made = [fedgauge.make_release(scored(n), tmp_path / str(n)) for n in (2000, 20_000)]
    small, large = (sum(file.stat().st_size for file in path.iterdir()) for path in made)
    assert large < 1.05 * small


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 0.3}, "0.3 for every patient"),
        ({"score": 1 - NEW.score}, "wrong way"),
        ({"score": "high"}, "A score is a number|holds no score"),
    ],
)
def test_bad_scores(release, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        fedgauge.make_release(NEW.assign(**change), tmp_path / "r")
    with pytest.raises(InputError, match=message):
        fedgauge.assess(release, NEW.assign(**change))


def test_other_bad_input(release, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for call, message in (
        (lambda: fedgauge.make_release(NEW.assign(label=0), tmp_path / "r"), "both outcomes"),
        (lambda: fedgauge.make_release(NEW, tmp_path), "--force"),
        (lambda: fedgauge.make_release(NEW, tmp_path / "r", score_column="scor"), "Did you mean"),
        (lambda: fedgauge.assess(release, NEW.assign(score=100 * NEW.score)), "another scale"),
        (lambda: fedgauge.assess(release, NEW.drop(columns="score")), 'no column "score"'),
        (lambda: fedgauge.assess(release, NEW, group_by="age:old"), "bands"),
        (lambda: fedgauge.recalibrate(release, NEW, release, force=True), "one of the inputs"),
        (lambda: fedgauge.recalibrate(release, UNLABELLED, tmp_path / "r"), "needs 30 labels"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    reversed_ = fedgauge.assess(release, UNLABELLED.assign(score=1 - NEW.score))
    assert (reversed_.verdict, reversed_.checks[0]["columns"][0]) == ("check_data", "score")


def test_rows_without_a_score_are_counted(release):
    rows = NEW.assign(score=NEW.score.mask(NEW.index < 30))
    assert [
        c["count"] for c in fedgauge.assess(release, rows).checks if c["kind"] == "no_score"
    ] == [30]
    assert fedgauge.predict(release, rows).dropna().row.iloc[0] == 31


def test_measured_values_equal_scikit_learns(release):
    rows = scored(1500, seed=2, level=0.5, slope=0.7)
    risk, found = (
        fedgauge.predict(release, rows).risk,
        fedgauge.assess(release, rows, threshold=0.2),
    )
    fit = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky")
    (_, false), (_, true) = confusion_matrix(rows.label, risk >= 0.2)
    for metric, value in {
        "auc": roc_auc_score(rows.label, risk),
        "oe_ratio": rows.label.sum() / risk.sum(),
        "calibration_slope": fit.fit(special.logit(risk).to_frame(), rows.label).coef_[0, 0],
        "brier": brier_score_loss(rows.label, risk),
        "net_benefit": (true - false * 0.2 / 0.8) / len(rows),
    }.items():
        row = making.pick(found.estimates, "measured", metric)
        assert row.estimate == pytest.approx(value, abs=1e-6)
        assert row.future_low < value < row.future_high


def test_without_labels_calibration_is_not_given(release, tmp_path):
    found = fedgauge.assess(release, UNLABELLED, report=tmp_path / "r.html").estimates
    row = making.pick(found, metric="oe_ratio")
    assert np.isnan(row.estimate) and "8 known sites" in row.note
    assert "Without labels this cannot be measured" in (tmp_path / "r.html").read_text()
    benefit = making.pick(fedgauge.assess(release, NEW).estimates, "measured", "net_benefit")
    assert making.pick(found, metric="net_benefit").estimate == pytest.approx(
        benefit.estimate, abs=0.03
    )


def test_a_group_that_fails_is_named_with_its_gap(release):
    old = NEW.age >= 75
    rows = NEW.assign(label=NEW.label.mask(old, np.roll(NEW.label, 1)))
    found = fedgauge.assess(release, rows, group_by="age:60,75")
    assert list(found.groups) == ["age=under 60", "age=60 to under 75", "age=75 or over"]
    assert "The model is unsuitable where age is 75 or over." in found.reasons
    (gap,) = (g for g in found.gaps if g["metric"] == "auc" and g["flagged"])
    aucs = [roc_auc_score(r.label, r.score) for r in (rows[old], rows.query("60 <= age < 75"))]
    assert gap["gap"] == pytest.approx(aucs[0] - aucs[1])
    dealt = fedgauge.assess(release, NEW.assign(ward=NEW.index % 25), group_by="ward")
    assert len(dealt.gaps) == 48 and "group_gap" not in dealt.reason_codes


@pytest.mark.parametrize("kind", ["scores", "trees"])
def test_recalibrating(release, ehr_run, tmp_path, kind):
    rows = scored(3000, seed=3, level=0.9)
    if kind == "trees":
        release, (rows, labels) = making.release_of(ehr_run), making.new_site(3000)
        rows["label"] = labels | (np.arange(3000) % 3 == 0)
    local = fedgauge.recalibrate(release, rows[:300], tmp_path / "local")
    before, after = (fedgauge.assess(r, rows[300:]) for r in (release, local))
    off = [
        abs(np.log(making.pick(f.estimates, "measured", "oe_ratio").estimate))
        for f in (before, after)
    ]
    assert off[1] < off[0] / 3 and "labels_reused" not in after.reason_codes
    old, new = (making.pick(f.estimates, "measured").estimate for f in (before, after))
    assert old == new
    assert "earlier labels" in making.pick(after.estimates).note
    assert len(json.loads((local / "card.json").read_text())["parent"]) > 8
    for again in (rows[:300][::-1], rows[30:330]):
        found = fedgauge.assess(local, again)
        assert "labels_reused" in found.reason_codes and not found.estimates.n_labelled.any()


def test_recalibrating_a_release_of_format_1_passes_on_no_revealing_sum(tmp_path):
    old, data = making.STORED / "ehr_release", making.STORED / "simulated_patients.csv"
    new = fedgauge.recalibrate(old, data, tmp_path / "r", prevalence=0.3)
    sites = (json.loads((r / "source.json").read_text())["evidence"].values() for r in (old, new))
    assert [any(any(site["gradient"]) for site in own) for own in sites] == [True, False]


def test_the_mlflow_model_keeps_its_rows_in_step(release):
    rows = UNLABELLED[:50].mask(UNLABELLED[:50].index.to_series() == 3, axis=0)
    risks = ReleaseModel(str(release)).predict(rows).risk
    assert risks.isna().tolist() == [row == 3 for row in range(50)]
    assert risks[4] == fedgauge.predict(release, UNLABELLED).risk[4]


def test_few_labels_move_the_level_less(release, tmp_path):
    rows = scored(1200, seed=4, level=1.5)
    moved = []
    for given in (rows[:40], pd.concat([rows[:40].assign(mrn=range(40))] * 30), rows):
        local = fedgauge.recalibrate(release, given, tmp_path / "r", level_only=True, exact=True)
        moved.append(fedgauge.predict(local, rows).risk.mean())
    assert moved[0] == pytest.approx(moved[1], abs=0.002)  # copies are no more evidence
    assert rows.score.mean() < moved[0] < moved[2] - 0.05 < rows.label.mean()


def confident(probabilities):
    return {"auc": probabilities.max(axis=1).mean()}


def test_another_packages_estimator(release, monkeypatch):
    targets = {"confident": f"{__name__}:confident", "auto": "math:sqrt"}
    entries = [metadata.EntryPoint(name, to, registry.PLUGIN_GROUP) for name, to in targets.items()]
    monkeypatch.setattr(registry.metadata, "entry_points", lambda group: entries)
    monkeypatch.setattr(registry, "plugins", registry.plugins.__wrapped__)
    found, risk = fedgauge.assess(release, NEW).estimates, fedgauge.predict(release, NEW).risk
    assert making.pick(found, "confident").estimate == pytest.approx(
        np.maximum(risk, 1 - risk).mean()
    )
    assert "it failed" in making.pick(found, "plugin_auto").note
