"""Time-to-event outcomes. The patients are simulated, except where a test takes `real_data`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import fedgauge
from tests import making

HORIZON = 5


def followed(n, seed=0, censoring=0.13, effect=1.0):
    """Exponential times. `score` is the true risk by the horizon if `effect` is 1."""
    rng = np.random.default_rng(seed)
    ill = rng.normal(size=n)
    event_time = rng.exponential(12 / np.exp(effect * ill))
    lost = rng.exponential(1 / censoring, n) if censoring else np.full(n, np.inf)
    end = np.minimum(lost, 9)
    columns = {"score": 1 - np.exp(-HORIZON * np.exp(ill) / 12), "age": (60 + 6 * ill).round()}
    columns["age"] += rng.normal(0, 8, n).round()
    outcome = {"time": np.minimum(event_time, end).round(3), "event": (event_time <= end) * 1}
    return pd.DataFrame(columns | outcome)


def values(found):
    rows = found.estimates.query("estimator in ('auto', 'measured')")
    return rows.drop_duplicates("metric", keep="last").set_index("metric")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    rows = followed(6000, seed=1).assign(site=lambda rows: rows.index % 8)
    folder = tmp_path_factory.mktemp("survival") / "r"
    return fedgauge.make_release(rows, folder, horizon=HORIZON, site_column="site")


def test_without_censoring_the_values_are_the_binary_outcomes():
    rows = followed(800, censoring=0)
    binary = rows.assign(label=rows.event & (rows.time <= HORIZON))
    expected = values(fedgauge.validate(binary, threshold=0.3))
    found = values(fedgauge.validate(rows, horizon=HORIZON, threshold=0.3)).drop("c_index")
    columns = ["estimate", "future_low", "future_high", "truth"]
    pd.testing.assert_frame_equal(found[columns], expected[columns])


def test_values_are_those_of_slow_versions():
    rows = followed(300).round({"score": 2})
    time, event, score = (rows[name].to_numpy() for name in ("time", "event", "score"))
    curve = stats.ecdf(stats.CensoredData.right_censored(time, event == 0)).sf
    kept = stats.ecdf(stats.CensoredData.right_censored(time, event == 1)).sf
    weights = np.where((event == 1) & (time <= HORIZON), 1 / kept.evaluate(time - 1e-9), 0)
    wins = (score[:, None] > score) + 0.5 * (score[:, None] == score)
    pairs = weights[:, None] ** 2 * (time[:, None] < time)
    at_horizon = weights[:, None] * (time > HORIZON)

    found = values(fedgauge.validate(rows, horizon=HORIZON)).estimate
    assert found.prevalence == pytest.approx(1 - curve.evaluate(HORIZON))
    assert found.oe_ratio == pytest.approx(found.prevalence / score.mean(), abs=1e-9)
    assert found.auc == pytest.approx((wins * at_horizon).sum() / at_horizon.sum(), abs=1e-4)
    assert found.c_index == pytest.approx((wins * pairs).sum() / pairs.sum(), abs=1e-4)


@pytest.mark.long
def test_with_40_percent_censored_it_is_unbiased_and_its_intervals_hold():
    everyone = followed(400_000, censoring=0)
    label = everyone.event & (everyone.time <= HORIZON)
    truth = {"auc": roc_auc_score(label, everyone.score), "oe_ratio": 1}
    truth["sensitivity"] = (everyone.score[label == 1] >= 0.3).mean()
    truth["c_index"] = values(fedgauge.validate(everyone, horizon=HORIZON)).estimate.c_index
    cohorts = [followed(500, seed, censoring=0.14) for seed in range(200)]
    assert ((cohorts[0].event == 0) & (cohorts[0].time < HORIZON)).mean() > 0.36
    runs = pd.concat(values(fedgauge.validate(c, horizon=HORIZON, threshold=0.3)) for c in cohorts)
    for metric, value in truth.items():
        rows = runs.loc[metric]
        assert rows.estimate.mean() == pytest.approx(
            value, abs=0.005 * (1 + (metric == "oe_ratio"))
        )
        assert 0.86 <= ((rows.future_low <= value) & (value <= rows.future_high)).mean() <= 0.96


def test_auto_estimates_the_figures_at_the_horizon(release):
    rows = followed(4000, seed=2)
    measured = values(fedgauge.assess(release, rows)).estimate
    found = fedgauge.assess(release, rows[["score", "age"]])
    assert found.verdict == "suitable"
    names = ["auc", "sensitivity", "ppv", "prevalence"]
    assert values(found).estimate[names].tolist() == pytest.approx(measured[names], abs=0.025)


def test_no_patients_time_enters_the_release(release):
    rows = followed(6000, seed=1)
    text = "".join(file.read_text() for file in release.iterdir())
    assert [
        column["name"] for column in json.loads((release / "schema.json").read_text())["columns"]
    ] == ["score", "age"]
    horizon = json.loads((release / "card.json").read_text())["outcome_settings"]
    assert horizon["long_time"] % 1 == 0 and len(horizon["timing"]) == 8
    assert str(rows.time[rows.event == 1].max()) not in text


def test_an_audit_and_a_recalibration(release, tmp_path):
    rows = followed(3000, seed=3).assign(id=lambda rows: rows.index)
    rows["time"] *= 0.6
    export = rows[["id", "score", "age"]]
    sheet = fedgauge.sample(release, export, n=400, id_column="id")
    assert list(sheet) == ["id", "time", "event", "draw"]
    sheet[["time", "event"]] = rows.loc[sheet.id.astype(int), ["time", "event"]].to_numpy()
    assert (
        values(fedgauge.assess(release, export, labels=sheet, id_column="id")).n_labelled.auc == 400
    )

    local = fedgauge.recalibrate(release, rows[:1500], tmp_path / "local")
    before, after = (values(fedgauge.assess(r, rows[1500:])).estimate for r in (release, local))
    assert before.oe_ratio > 1.25 and after.oe_ratio == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("effect", "alerts"), [(1.0, False), (0.1, True)])
def test_the_monitor_uses_the_follow_up_so_far(release, effect, alerts):
    rows = followed(4000, seed=4, effect=effect).assign(quarter=lambda rows: rows.index % 4)
    so_far = 1.25 - rows.quarter / 4
    rows = rows.assign(event=rows.event & (rows.time <= so_far), time=np.minimum(rows.time, so_far))
    rows["day"] = [f"2024-{3 * quarter + 3:02d}-30" for quarter in rows.pop("quarter")]
    history = fedgauge.monitor(release, rows, date_column="day", period="quarter")
    assert bool(history.alerts) == alerts
    assert "interim" in history.periods[0]["reason_codes"]
    assert (history.periods[0]["verdict"] == "unsuitable") == alerts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(time=rows.time - 1), "is negative"),
        (
            lambda rows: rows.assign(time=rows.time.mask(rows.event == 1)),
            "is empty where the event",
        ),
        (lambda rows: rows.assign(time=rows.time.clip(upper=3)), "beyond nearly all follow-up"),
        (lambda rows: rows.assign(time=rows.time * 365), "another unit"),
        (lambda rows: rows.assign(time=rows.time * 12), "another unit"),
        (lambda rows: rows.assign(time=rows.time / 12), "another unit"),
        (lambda rows: rows.assign(event=rows.event + (rows.index % 9 == 0)), "competing risk"),
        (lambda rows: rows.drop(columns="time"), "--time-column"),
    ],
)
def test_bad_follow_up_is_refused(release, change, message):
    with pytest.raises(fedgauge.InputError, match=message):
        fedgauge.assess(release, change(followed(500, seed=5)))


def test_a_horizon_must_be_the_releases(release, score_release):
    with pytest.raises(fedgauge.InputError, match="for a horizon of 5"):
        fedgauge.assess(release, followed(100), horizon=3)
    with pytest.raises(fedgauge.InputError, match="time-to-event"):
        fedgauge.assess(score_release, making.scored(100), horizon=3)
