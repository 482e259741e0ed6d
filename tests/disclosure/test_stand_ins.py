"""The noise in summaries and score releases. The patients are simulated."""

import json
import stat

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import recall_score, roc_auc_score

import fedgauge
from benchmarks.network.attack import share_guessed
from fedgauge.disclosure import stand_ins
from fedgauge.disclosure.budget import DISTANCE, Budget
from fedgauge.disclosure.class_stand_ins import stand_in_classes
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.estimators.target import Target
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.scores import Covariates, RiskScores
from fedgauge.store.noise_key import VARIABLE, noise_key
from tests.making import scored


def target(risk, patients=None):
    scores = RiskScores(risk, special.logit(risk), 0.3, Covariates.none(len(risk)), risk)
    return Target(Binary(), scores, patients or Patients(len(risk)), min_cell=10)


def test_the_noise_is_unbiased_and_of_the_stated_size():
    rows = scored(250)
    risk, labels = rows.score.to_numpy(), rows.label.to_numpy()
    exact = {
        "auc": roc_auc_score(labels, risk),
        "sensitivity": recall_score(labels, risk >= 0.3),
        "oe_ratio": labels.sum() / risk.sum(),
    }
    draws = [
        SharedOutcomes.of(target(risk), Labels(labels), Budget(bytes([key]))).noise
        for key in range(100)
    ]
    for name, value in exact.items():
        errors = [(draw[name].value - value) / np.sqrt(draw[name].variance) for draw in draws]
        assert np.mean(errors) == pytest.approx(0, abs=0.3)
        assert np.std(errors) == pytest.approx(1, abs=0.2)


def test_a_hospital_without_events_gets_unbiased_noise_too():
    risk = scored(60).score.to_numpy() / 10
    ratios = [
        SharedOutcomes.of(target(risk), Labels(np.zeros(60, int)), Budget(bytes([key])))
        .noise["oe_ratio"]
        .value
        for key in range(60)
    ]
    assert min(ratios) < 0 and np.mean(ratios) == pytest.approx(0, abs=0.35)


@pytest.mark.parametrize("rows_each", [1, 4])
def test_no_patient_moves_the_sums_by_more_than_the_noise_hides(monkeypatch, rows_each):
    seen = []
    fit = stand_ins._fitted_risks
    monkeypatch.setattr(
        stand_ins, "_fitted_risks", lambda *given: seen.append(given) or fit(*given)
    )
    rows = scored(400)
    numbers = np.append(np.arange(340) // rows_each, np.full(60, 999 if rows_each > 1 else 0))
    patients = Patients.of(numbers) if rows_each > 1 else Patients(400)
    SharedOutcomes.of(
        target(rows.score.to_numpy(), patients), Labels(rows.label.to_numpy()), Budget(b"k")
    )
    cells, bins, _, deviations = seen[0]
    weights = np.where(numbers == 999, rows_each / 60, 1)
    moves = [patients.totals(weights * column[cells.of_case]) for column in bins.T]
    furthest = np.linalg.norm(np.array(moves).T / deviations, axis=1).max()
    assert 0.9 * DISTANCE < furthest <= DISTANCE


def test_stand_in_classes_keep_the_counts_and_the_accuracy():
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 2000, p=[0.6, 0.25, 0.149, 0.001])
    logits = 3 * (rng.normal(size=(2000, 4)) + 1.5 * np.eye(4)[labels])
    made_up = stand_in_classes(logits, labels, Patients(2000), Budget(b"k"), min_cell=10)
    assert (labels == 3).any() and not (made_up == 3).any()
    assert np.bincount(made_up) == pytest.approx(np.bincount(labels)[:3], abs=10)
    right = [np.mean(logits.argmax(axis=1) == each) for each in (labels, made_up)]
    assert right[1] == pytest.approx(right[0], abs=0.01)
    assert (made_up != labels).mean() > 0.1


def test_the_same_rows_give_the_same_file_but_only_with_the_same_key(tmp_path, monkeypatch):
    rows = scored(300)

    def figures(table, site="A"):
        path = fedgauge.summarise(table, site=site, output=tmp_path / "a.json", threshold=0.3)
        return json.loads(path.read_text())["models"]

    first = figures(rows)
    assert figures(rows.sample(frac=1, random_state=0).assign(ward="x"), site="B") == first
    monkeypatch.setenv(VARIABLE, "a guess at the secret key")
    assert figures(rows) != first
    monkeypatch.setenv(VARIABLE, "1")
    with pytest.raises(fedgauge.InputError, match="could be guessed"):
        figures(rows)


def test_the_key_is_made_once_and_only_its_owner_can_read_it(tmp_path, monkeypatch):
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert noise_key() == noise_key() and len(noise_key()) == 64
    (file,) = (tmp_path / ".config/fedgauge").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_home_that_cannot_be_written_gives_fresh_noise(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv(VARIABLE)
    (tmp_path / ".config").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    assert noise_key() != noise_key() and VARIABLE in caplog.text


def test_a_release_of_classes_counts_no_rare_class(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.append(3, rng.choice(3, 599))
    shares = special.softmax(rng.normal(size=(600, 4)) + 2.5 * np.eye(4)[labels], axis=1)
    rows = pd.DataFrame(shares, columns=[f"score_{name}" for name in "abcd"])
    release = fedgauge.make_release(
        rows.assign(label=np.array(list("abcd"))[labels]), tmp_path / "r"
    )
    source = json.loads((release / "source.json").read_text())
    assert source["references"][0]["class_shares"][3] == 0
    assert np.sum(source["committee"]["scores"]["bin_classes"], axis=0)[3] == 0


@pytest.mark.long
@pytest.mark.parametrize("command", ["summarise", "release", "recalibrate"])
def test_a_classifier_cannot_guess_one_patients_outcome(tmp_path, score_release, command):
    rows = scored(200, seed=5).sort_values("score", ignore_index=True)

    def files(outcome, **options):
        table = rows.assign(label=rows.label.where(rows.index > 0, outcome))
        if command == "summarise":
            return [fedgauge.summarise(table, site="A", output=tmp_path / "a.json", **options)]
        if command == "release":
            path = fedgauge.make_release(table, tmp_path / "r", **options)
        else:
            path = fedgauge.recalibrate(score_release, table, tmp_path / "r", **options)
        return [path / "card.json", path / "source.json"]

    assert share_guessed(files, 200) < 0.75  # 68% at best, and 200 trials leave 3 points of chance
    assert share_guessed(lambda outcome: files(outcome, exact=True), 40) == 1
