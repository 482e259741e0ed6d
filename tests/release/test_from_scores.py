"""What a release from scores states of its model, and which columns it describes."""

import json

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.release.folder import Release
from tests import making

ROWS = making.scored(1500).round({"score": 3})
LOCAL = making.scored(300, seed=1).round({"score": 3})


def in_percent(rows):
    return rows.assign(score=(100 * rows.score).round(1))


def described(release):
    return [own["name"] for own in json.loads((release / "schema.json").read_text())["columns"]]


def test_a_release_from_percentages_reads_percentages(tmp_path):
    plain = fedgauge.make_release(ROWS, tmp_path / "plain", threshold=0.25)
    percent = fedgauge.make_release(
        in_percent(ROWS), tmp_path / "percent", threshold=25, score_scale="percent"
    )
    assert "a score of 25% or more" in (percent / "MODEL_CARD.md").read_text()
    expected = fedgauge.predict(plain, LOCAL)
    assert expected.risk.equals(LOCAL.score)
    pd.testing.assert_frame_equal(fedgauge.predict(percent, in_percent(LOCAL)), expected)
    stated = fedgauge.predict(percent, LOCAL, score_scale="probability")
    pd.testing.assert_frame_equal(stated, expected)
    moved = fedgauge.predict(percent, in_percent(LOCAL), threshold=40)
    assert moved.flagged.tolist() == (LOCAL.score >= 0.4).tolist()
    with pytest.raises(fedgauge.InputError, match="as a probability would"):
        fedgauge.assess(percent, LOCAL)


def test_points_between_0_and_1_are_not_taken_for_risks(tmp_path):
    rows, local = (table.assign(score=table.score / 10) for table in (ROWS, LOCAL))
    release = fedgauge.make_release(rows, tmp_path / "r", score_scale="points")
    assert Release.open(release).card.score_scale == "points"
    assert fedgauge.predict(release, local).risk.mean() == pytest.approx(
        LOCAL.score.mean(), abs=0.03
    )
    above_one = local.assign(score=local.score.mask(local.index == 0, 1.2))
    assert fedgauge.predict(release, above_one).risk.notna().all()


def test_risks_above_1_raise_a_question(tmp_path):
    rows = ROWS.assign(score=1.25 * ROWS.score)
    with pytest.raises(fedgauge.InputError, match=r"outside 0 to 1.*--score-scale points"):
        fedgauge.make_release(rows, tmp_path / "r")


def test_the_card_states_the_model_and_the_outcome(tmp_path, ehr_run):
    findings = ROWS.rename(columns={"score": "score_a", "label": "label_a"})
    findings = findings.assign(score_b=ROWS.score, label_b=ROWS.label)
    several = Release.open(fedgauge.make_release(findings, tmp_path / "r"))
    releases = [Release.open(making.release_of(ehr_run)), several, several.findings()["a"]]
    assert [(r.card.model_kind, r.card.outcome_type, r.card.score_scale) for r in releases] == [
        ("trees", "binary", None),
        ("score", "multilabel", "probability"),
        ("score", "binary", "probability"),
    ]


def test_surnames_are_told_from_shared_codes_by_the_other_columns(tmp_path, caplog):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(30)]
    person = rng.integers(30, size=len(ROWS))
    rows = ROWS.assign(
        nazwisko=np.array(names)[person],
        height=150 + person,
        procedure=[f"P{code:03d}" for code in rng.integers(30, size=len(ROWS))],
    )
    release = fedgauge.make_release(rows, tmp_path / "r", one_row_per_patient=True)
    assert "procedure" in described(release) and "nazwisko" not in described(release)
    assert not any(name in file.read_text() for file in release.iterdir() for name in names)
    assert '"nazwisko" looks like' in caplog.text and "exclude_columns" not in caplog.text
