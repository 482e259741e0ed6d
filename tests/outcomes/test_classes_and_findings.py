"""Anyone's multi-class and multi-label scores. The scores are simulated, and the digits real."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import fedgauge
from tests import making

CLASSES = ["Basophil", "Eosinophil", "Monocyte"]
FINDINGS = ["Effusion", "Nodule", "Oedema"]


def classified(n, seed=0, skill=2.0):
    rng = np.random.default_rng(seed)
    label = rng.choice(3, n, p=[0.2, 0.3, 0.5])
    probabilities = special.softmax(skill * np.eye(3)[label] + rng.normal(size=(n, 3)), axis=1)
    rows = pd.DataFrame(probabilities, columns=[f"score_{name}" for name in CLASSES])
    return rows.assign(label=np.array(CLASSES)[label])


def with_findings(n, seed=0, skills=(1.5, 1.5, 1.5)):
    rng = np.random.default_rng(seed)
    columns = {"id": np.arange(n)}
    for name, skill in zip(FINDINGS, skills, strict=True):
        ill = rng.normal(size=n)
        columns[f"score_{name}"] = special.expit(1.5 * ill - 1)
        columns[f"label_{name}"] = (rng.random(n) < special.expit(skill * ill - 1)).astype(float)
    return pd.DataFrame(columns)


def best(found, keys="metric"):
    rows = found.estimates.query("estimator in ('auto', 'measured')")
    return rows.drop_duplicates(keys, keep="last").set_index(keys)


@pytest.mark.parametrize("as_logits", [False, True])
def test_classes_are_measured_as_by_scikit_learn(as_logits):
    rows = classified(500)
    scores = rows.filter(like="score")
    predicted = np.array(CLASSES)[scores.to_numpy().argmax(axis=1)]
    if as_logits:
        rows[scores.columns] = np.log(scores) + 3
    found = best(fedgauge.validate(rows)).estimate
    assert found.accuracy == pytest.approx(metrics.accuracy_score(rows.label, predicted))
    assert found.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(rows.label, predicted)
    )
    assert found.filter(like="recall").tolist() == pytest.approx(
        metrics.recall_score(rows.label, predicted, average=None)
    )


def test_scores_alone_give_an_estimate_but_never_a_pass(tmp_path):
    release = fedgauge.make_release(classified(2000), tmp_path / "r")
    rows = classified(1000, seed=1)
    truth = best(fedgauge.assess(release, rows)).estimate.accuracy
    found = fedgauge.assess(release, rows.drop(columns="label"), minimum="accuracy=0.6")
    assert best(found).estimate.accuracy == pytest.approx(truth, abs=0.03)
    assert found.verdict == "collect_labels"

    sheet = fedgauge.sample(release, rows, n=150)
    sheet["label"] = rows.label.to_numpy()[sheet.row - 1]
    assert (
        fedgauge.assess(release, rows, labels=sheet, minimum="accuracy=0.6").verdict == "suitable"
    )
    predicted = fedgauge.predict(release, rows)
    assert predicted.probability_Basophil.equals(rows.score_Basophil)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda scores: scores.mask(scores.index.to_series() % 5 == 0, 1 / 3, axis=0), "pile_up"),
        (lambda scores: scores.mask(scores.index.to_series() % 9 == 0, -1, axis=0), "scale"),
        (lambda scores: scores.mask(scores.index.to_series() % 3 == 0, axis=0), "no_score"),
    ],
)
def test_broken_class_scores_are_a_data_problem(change, code):
    rows = classified(400)
    rows[list(rows.filter(like="score"))] = change(rows.filter(like="score"))
    found = fedgauge.validate(rows)
    assert (found.verdict, found.reason_codes[0]) == ("check_data", code)


def test_a_class_that_is_never_predicted_is_named():
    rows = classified(400).assign(score_Basophil=0.0)
    scores = rows.filter(like="score")
    rows[scores.columns] = scores.div(scores.sum(axis=1), axis=0)
    assert any('never predicts "Basophil"' in text for text in fedgauge.validate(rows).reasons)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """A model that fedgauge did not train, with its scores on two sets of real digits."""
    folder = tmp_path_factory.mktemp("digits")
    arrays = making.digit_arrays()
    images, labels = arrays["images"], arrays["labels"]
    model = LogisticRegression(max_iter=300).fit(images[::6].reshape(300, -1) / 255, labels[::6])
    sets = {
        "validation": images[1::3],
        "same": images[2::3],
        "shifted": np.roll(images[2::3], 3, 2),
    }
    for name, pixels in sets.items():
        making.write_pngs(folder / name, pixels)
        probabilities = model.predict_proba(pixels.reshape(len(pixels), -1) / 255)
        table = pd.DataFrame(probabilities).add_prefix("score_")
        table["path"] = [f"{name}/{number:04d}.png" for number in table.index]
        table["truth"] = labels[1::3] if name == "validation" else labels[2::3]
        table.to_csv(folder / f"{name}.csv", index=False)
    validation = pd.read_csv(folder / "validation.csv").rename(columns={"truth": "label"})
    validation.to_csv(folder / "validation.csv", index=False)
    fedgauge.make_release(folder / "validation.csv", folder / "release")
    return folder


def test_with_the_images_one_model_gets_a_second_opinion(digits):
    found = {}
    for name in ("same", "shifted"):
        given = digits / "release", digits / f"{name}.csv"
        found[name] = fedgauge.assess(*given, minimum="accuracy=0.5")
        truth = best(fedgauge.assess(*given, label_column="truth")).estimate.accuracy
        row = best(found[name]).loc["accuracy"]
        assert row.future_low <= truth <= row.future_high
    assert found["same"].verdict == "suitable"
    assert found["shifted"].verdict != "suitable"


def test_predict_shows_where_the_model_is_weak(digits):
    same, shifted = (
        fedgauge.predict(digits / "release", digits / f"{name}.csv") for name in ("same", "shifted")
    )
    is_wrong = same.predicted.astype(int) != pd.read_csv(digits / "same.csv").truth
    assert metrics.roc_auc_score(is_wrong, same.disagreement) > 0.85
    assert same.novelty.median() == pytest.approx(1, abs=0.25)
    assert shifted.novelty.median() > 1.4 * same.novelty.median()


def test_an_export_without_its_images_is_not_passed(digits):
    rows = pd.read_csv(digits / "same.csv")  # its paths are not relative to this folder
    found = fedgauge.assess(digits / "release", rows, minimum="accuracy=0.5")
    assert found.verdict == "collect_labels"
    assert "images_not_read" in [check["kind"] for check in found.checks]


def test_estimate_takes_one_models_logits_and_features(tmp_path):
    arrays = making.predictions(n=600)
    rng = np.random.default_rng(0)
    single = {key: arrays[key] for key in ("id_labels", "ood_labels")}
    for side in ("id", "ood"):
        single[f"{side}_logits"] = arrays[f"{side}_logits"][-1:]
        single[f"{side}_features"] = np.eye(4, 9)[arrays[f"{side}_labels"]] + rng.normal(
            0, 0.4, (600, 9)
        )
    np.savez(file := tmp_path / "one.npz", **single)
    results = fedgauge.estimate(file, minimum="accuracy=0.6", report=tmp_path / "r.html")
    row = making.pick(results, metric="accuracy", model="0")
    assert row.low <= row.truth <= row.high and results.attrs["verdict"] == "suitable"

    sheet = fedgauge.sample(file, n=80)
    sheet["label"] = arrays["ood_labels"][sheet.row - 1]
    audited = fedgauge.estimate(file, labels=sheet, minimum="accuracy=0.99")
    assert making.pick(audited, metric="accuracy", model="0").n_labelled == 80
    assert audited.attrs["verdict"] == "unsuitable"


def test_findings_are_measured_as_by_scikit_learn_on_their_labelled_cases():
    rows = with_findings(900)
    rows["label_Nodule"] = rows.label_Nodule.mask(rows.id % 4 == 0)
    thresholds = {"Effusion": 0.2, "Nodule": 0.3, "Oedema": 0.4}
    found = best(fedgauge.validate(rows, threshold=thresholds), ["finding", "metric"]).estimate
    for name, threshold in thresholds.items():
        own = rows.dropna(subset=f"label_{name}")
        label, score = own[f"label_{name}"], own[f"score_{name}"]
        assert found[name, "auc"] == pytest.approx(metrics.roc_auc_score(label, score))
        assert found[name, "ppv"] == pytest.approx(
            metrics.precision_score(label, score >= threshold)
        )


def test_each_finding_has_its_own_minimum_and_verdict():
    rows = with_findings(900, skills=(1.5, 0.1, 1.5))
    found = fedgauge.validate(rows, minimum=["auc=0.7", "Oedema:auc=0.95"])
    assert found.verdicts == {
        "Effusion": "suitable",
        "Nodule": "unsuitable",
        "Oedema": "unsuitable",
    }
    assert found.verdict == "unsuitable"


def test_a_narrow_failure_among_several_findings_may_be_chance():
    rows = with_findings(900)
    row = best(fedgauge.validate(rows), ["finding", "metric"]).loc["Nodule", "auc"]
    found = fedgauge.validate(rows, minimum={"Nodule:auc": row.future_high + 0.001})
    assert found.verdicts["Nodule"] == "unsuitable"
    assert found.verdict == "collect_cases" and "may_be_chance" in found.reason_codes


def test_a_finding_that_is_labelled_only_when_flagged_needs_more_labels():
    rows = with_findings(900)
    rows["label_Nodule"] = rows.label_Nodule.where(rows.score_Nodule > 0.3)
    assert fedgauge.validate(rows).verdicts["Nodule"] == "collect_labels"


def test_one_release_and_one_audit_serve_all_findings(tmp_path):
    release = fedgauge.make_release(with_findings(1500), tmp_path / "r", id_column="id")
    rows = with_findings(1200, seed=1, skills=(1.5, 0, 1.5))
    export = rows.filter(regex="id|score")
    assert fedgauge.assess(release, export).verdict == "collect_labels"
    assert list(fedgauge.predict(release, export))[1:3] == ["risk_Effusion", "flagged_Effusion"]

    sheet = fedgauge.sample(release, export, n=250)
    columns = [f"label_{name}" for name in FINDINGS]
    assert list(sheet) == ["id", *columns, "draw"]
    sheet[columns] = rows.loc[sheet.id.astype(int), columns].to_numpy()
    found = fedgauge.assess(release, export, labels=sheet, report=tmp_path / "r.html")
    assert (found.verdict, found.verdicts["Nodule"]) == ("unsuitable", "unsuitable")

    rows["day"] = ["2024-01-31", "2024-02-29"] * 600
    history = fedgauge.monitor(release, rows, date_column="day", report=tmp_path / "h.html")
    assert {alert["finding"] for alert in history.alerts} == {"Nodule"}
