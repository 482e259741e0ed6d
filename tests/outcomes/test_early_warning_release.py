"""An early-warning score's release, and its monitoring. The patients are simulated."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from tests.outcomes.test_early_warning import OPTIONS, hourly, with_timestamps
from tests.outcomes.test_survival import values


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    rows = hourly(600).rename(columns={"score": "news", "event_time": "arrest"})
    names = {"score_column": "news", "event_time_column": "arrest"}
    folder = tmp_path_factory.mktemp("early_warning") / "r"
    return fedgauge.make_release(rows, folder, minimum="auc=0.75", **names, **OPTIONS)


def months(effects):
    parts = []
    for month, effect in enumerate(effects):
        rows = with_timestamps(hourly(400, seed=10 + month, effect=effect), days=27)
        for name in ("score_time", "event_time"):
            rows[name] += pd.Timestamp(2023, month + 1, 1) - pd.Timestamp(2023, 1, 1)
        parts.append(rows.assign(patient=rows.patient + 1000 * month))
    return pd.concat(parts).rename(columns={"score": "news", "event_time": "arrest"})


def test_a_release_keeps_the_settings(release):
    assert "Time horizon: 12 hours" in (release / "MODEL_CARD.md").read_text()
    rows = months([2.5])
    found = fedgauge.assess(release, rows)
    assert found.plan["minimum"] == {"auc": 0.75} and "Release " in found._page()
    expected = fedgauge.validate(rows, plan=found.plan)
    pd.testing.assert_series_equal(values(found).estimate, values(expected).estimate)


@pytest.mark.parametrize(("effect", "is_worse"), [(2.5, False), (1.0, True)])
def test_the_monitor_notices_a_worse_score(release, effect, is_worse):
    rows = months([2.5] * 3 + [effect] * 2)
    history = fedgauge.monitor(release, rows, date_column="score_time", outcome_delay=5)
    assert [period["n"] for period in history.periods] == [400] * 5
    assert history.periods[0]["verdict"] == "suitable"
    assert history.periods[-1]["labels"] == "unripe"
    assert {alert["period"] for alert in history.alerts if alert["code"] == "auc"} == (
        {"2023-04", "2023-05"} if is_worse else set()
    )
    assert bool(history.alerts) == is_worse
    assert "alerts per 100 patient-days" in history._page()


def test_a_period_without_outcomes_does_not_inherit_a_pass_that_the_clock_explains(release):
    rows = months([0] * 3)
    rows["news"] = rows.groupby("patient").cumcount() / 25
    is_long = rows.groupby("patient").news.transform("max") > 2.3
    rows["arrest"] = rows.groupby("patient").score_time.transform("max").where(is_long)
    history = fedgauge.monitor(release, rows, date_column="score_time", outcome_delay=5)
    assert "suitable" not in [period["verdict"] for period in history.periods]


def test_the_monitor_notices_that_events_have_stopped_coming(release):
    rows = months([2.5] * 4)
    rows["arrest"] = rows.arrest.where(rows.patient < 3000)
    latest = fedgauge.monitor(release, rows, date_column="score_time").periods[-1]
    assert latest["alerts"] and latest["verdict"] != "suitable"


def test_nothing_is_estimated_audited_or_recalibrated(release, tmp_path):
    rows = months([2.5])
    with pytest.raises(fedgauge.InputError, match="--event-time-column"):
        fedgauge.assess(release, rows.drop(columns="arrest"))
    with pytest.raises(fedgauge.InputError, match="not for an early-warning score"):
        fedgauge.sample(release, rows)
    with pytest.raises(fedgauge.InputError, match="not for an early-warning score"):
        fedgauge.recalibrate(release, rows, tmp_path / "local")
    with pytest.raises(fedgauge.InputError):
        fedgauge.predict(release, rows)


def test_a_release_of_the_highest_noise_carries_an_objection(tmp_path):
    rng = np.random.default_rng(1)
    label = rng.random(3000) < 0.2
    sizes = np.where(label, rng.integers(30, 60, 3000), rng.integers(2, 12, 3000))
    patient = np.repeat(range(3000), sizes)
    rows = pd.DataFrame({"patient": patient, "label": label[patient], "site": patient % 6})
    rows["score"] = rng.beta(1, 9, len(rows)) + 0.002 * rows.label
    release = fedgauge.make_release(rows, tmp_path / "r", per_patient="max", site_column="site")
    assert "not clearly better than counting" in (release / "MODEL_CARD.md").read_text()


def test_a_release_of_the_highest_scores_checks_only_the_highest(tmp_path):
    rows = months([2.5] * 6).rename(columns={"news": "score", "score_time": "day"})
    rows["label"] = rows.pop("arrest").notna()
    rows["day"] = rows.groupby("patient").day.transform("min")
    first, later = rows[rows.patient < 1000].drop(columns="day"), rows[rows.patient >= 1000]
    release = fedgauge.make_release(first, tmp_path / "r", per_patient="max")
    history = fedgauge.monitor(release, later, date_column="day")
    assert not history.alerts and history.periods[-1]["verdict"] == "suitable"


@pytest.mark.parametrize("rule", [None, "mean", "last"])
def test_a_clock_of_any_shape_does_not_pass(rule):
    rng = np.random.default_rng(0)
    is_event = rng.random(1500) < 0.2
    sizes = np.where(is_event, rng.choice([6, 70], 1500), rng.integers(25, 50, 1500))
    patient = np.repeat(range(1500), sizes)
    hours = np.concatenate([np.arange(size) for size in sizes])
    rows = pd.DataFrame({"patient": patient, "score_time": hours, "score": abs(hours - 30) / 50})
    rows["event_time"] = np.where(is_event, sizes, np.nan)[patient]
    found = fedgauge.validate(rows, window=12, per_patient=rule, accept="pile_up")
    assert values(found).estimate.auc > 0.8
    assert found.verdict != "suitable" and "no_better_than_constant" in found.reason_codes


@pytest.mark.parametrize("code", ["outcomes_lost", "volume"])
def test_the_monitor_notices_that_events_or_rows_stop(release, code):
    rows = months([2.5] * 4)
    is_later = rows.patient >= 3000
    if code == "volume":
        rows = rows[~is_later | (rows.groupby("patient").cumcount() % 4 == 0)]
    else:
        rows["arrest"] = rows.arrest.where(~is_later)
    history = fedgauge.monitor(release, rows, date_column="score_time")
    assert ("2023-04", code) in [(alert["period"], alert["code"]) for alert in history.alerts]
    assert not any("treatment" in alert["message"] for alert in history.alerts)


def test_another_window_is_refused(release):
    with pytest.raises(fedgauge.InputError, match="window of 12 hours"):
        fedgauge.assess(release, months([2.5]), window=24)
