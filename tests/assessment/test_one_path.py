"""The same rows get the same answer alone, as a subgroup and as a period. All are simulated."""

import json
import re
import shutil

import click
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge.cli.main import main
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.score_scale import ScoreScale
from tests import making

FAULTS = {
    "none": lambda rows: rows,
    "no scores in part": lambda rows: rows.assign(score=rows.score.mask(rows.index % 3 == 0)),
    "zeros": lambda rows: rows.assign(score=rows.score.mask(rows.index % 3 == 0, 0)),
    "a code": lambda rows: rows.assign(score=rows.score.mask(rows.index % 9 == 0, -1)),
    "another unit": lambda rows: rows.assign(urea=rows.urea * 30),
    "useless": lambda rows: rows.assign(label=rows.label.to_numpy()[::-1]),
}
FIGURES = ["estimate", "low", "high", "future_low", "future_high"]


def figures(table):
    rows = table[table.estimator.isin(["auto", "measured"])]
    return rows.set_index(["metric", "estimator"])[FIGURES].astype(float)


@settings(max_examples=20)
@given(st.integers(0, 99), st.sampled_from(list(FAULTS)), st.booleans(), st.sampled_from([1, 3]))
def test_alone_as_a_subgroup_and_as_a_period(score_release, seed, fault, labelled, rows_each):
    rows = FAULTS[fault](making.scored(450, seed + 100))
    rows = rows.assign(id=rows.index // rows_each, ward="A", day="2024-01-31")
    others = making.scored(450, seed + 300).assign(id=rows.id + 1000, ward="B", day="2024-02-29")
    if not labelled:
        rows, others = (own.drop(columns="label") for own in (rows, others))
    both = pd.concat([rows, others])

    alone = fedgauge.assess(score_release, rows, id_column="id")
    grouped = fedgauge.assess(score_release, both, id_column="id", group_by="ward")
    period = fedgauge.monitor(score_release, both, id_column="id", date_column="day").periods[0]
    assert period["verdict"] == grouped.groups["ward=A"] == alone.verdict
    assert period["checks"] == alone.checks
    for table in (pd.DataFrame(period["estimates"]), grouped.estimates.query("group == 'ward=A'")):
        pd.testing.assert_frame_equal(figures(table), figures(alone.estimates))


def repeated(rng, n_patients):
    """1 to 30 rows for each patient, which share the outcome and most of the score."""
    patient = np.repeat(np.arange(n_patients), rng.integers(1, 31, n_patients))
    ill = rng.normal(size=n_patients)
    label = rng.random(n_patients) < special.expit(1.5 * ill - 0.5)
    score = special.expit(1.3 * ill[patient] + rng.normal(0, 0.5, len(patient)) - 0.5)
    return pd.DataFrame({"id": patient, "score": score, "label": label[patient]})


def test_intervals_hold_when_patients_have_many_rows():
    rng = np.random.default_rng(0)
    everyone = repeated(rng, 60_000)
    truth = {
        "auc": roc_auc_score(everyone.label, everyone.score),
        "sensitivity": (everyone.score[everyone.label] >= 0.4).mean(),
    }
    runs = [
        fedgauge.validate(repeated(rng, 120), id_column="id", threshold=0.4).estimates
        for _ in range(200)
    ]
    for metric, value in truth.items():
        rows = pd.concat(runs).set_index("metric").loc[metric]
        assert 0.86 <= ((rows.future_low <= value) & (value <= rows.future_high)).mean() <= 0.95


def test_exact_copies_do_not_narrow_an_interval():
    rows = making.scored(200)
    with pytest.raises(fedgauge.InputError, match="800 of 1,000 rows are exact copies"):
        fedgauge.validate(pd.concat([rows] * 5))
    once, fivefold = (
        making.pick(fedgauge.validate(given).estimates, "measured", model="score")
        for given in (rows, pd.concat([rows.assign(mrn=rows.index)] * 5))
    )
    assert fivefold.n == once.n == 200
    assert fivefold.future_high - fivefold.future_low >= once.future_high - once.future_low


@pytest.mark.parametrize(
    ("minimum", "verdict"),
    [
        ("brier=0.3", "suitable"),
        ("brier=0.05", "unsuitable"),
        ("oe_ratio=0.8..1.25", "suitable"),
        ("oe_ratio=1.5..2", "unsuitable"),
        ("calibration_slope>=0.7", "suitable"),
    ],
)
def test_a_minimum_may_be_a_greatest_value_or_a_range(minimum, verdict):
    assert fedgauge.validate(making.scored(3000), minimum=minimum).verdict == verdict


BROKEN = {
    "no label": lambda rows: rows.drop(columns="label"),
    "no score": lambda rows: rows.drop(columns="score"),
    "words": lambda rows: rows.assign(label=rows.label.map({1: "Dead", 0: "Alive"})),
    "few labels": lambda rows: rows.assign(label=rows.label.where(rows.score > 0.3)),
    "zeros": FAULTS["zeros"],
    "dates": lambda rows: rows.assign(day="03/04/2024"),
    "copies": lambda rows: pd.concat([rows] * 2),
    "classes": lambda rows: rows.assign(score_a=rows.score, score_b=1 - rows.pop("score")),
    "times": lambda rows: rows.assign(time=-1, event=rows.pop("label")),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_every_remedy_names_an_option_that_its_command_has(fault, score_release, tmp_path):
    data, out = tmp_path / "rows.csv", tmp_path / "out"
    BROKEN[fault](making.scored(300).assign(day="2024-01-31")).to_csv(data, index=False)
    calls = {
        "assess": [score_release, data],
        "validate": [data],
        "predict": [score_release, data],
        "sample": [data, "--date-column", "day"],
        "monitor": [score_release, data, "--date-column", "day"],
        "release": [data, "-o", out],
        "recalibrate": [score_release, data, "-o", tmp_path / "local"],
    }
    for name, arguments in calls.items():
        command = main.get_command(click.Context(main), name)
        offered = {flag for parameter in command.params for flag in parameter.opts}
        done = making.command(name, *arguments)
        assert done.exit_code in (0, 2)
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", done.output)) <= offered, done.output


def test_a_migrated_release_flags_the_same_patients(tmp_path):
    shutil.unpack_archive(making.STORED.with_name("format_2_study.zip"), tmp_path)
    release = tmp_path / "releases/scores"
    stored = json.loads((release / "source.json").read_text())
    scores = np.linspace(0.0005, 0.9995, 5000)
    margins = ScoreScale(**stored["scale"]).margins(scores)
    was_flagged = Calibration(**stored["calibration"]).risk(margins) >= stored["threshold"]
    predicted = fedgauge.predict(release, pd.DataFrame({"score": scores}))
    assert predicted.flagged.tolist() == was_flagged.tolist()
    assert predicted.risk.tolist() == scores.tolist()
