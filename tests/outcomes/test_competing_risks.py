"""Competing risks, and the horizon. Patients are simulated, unless a test takes `real_data`."""

import json

import numpy as np
import pandas as pd
import pytest

import fedgauge
from tests.outcomes.test_survival import followed, values

OPTIONS = {"horizon": 5, "competing_label": 2}


def competing(n, seed=0, censoring=0.1, scale=1.0):
    """`score` is the true cumulative incidence by 5 years, if `scale` is 1."""
    rng = np.random.default_rng(seed)
    rate = 0.06 * np.exp(rng.normal(size=n))
    ends = rng.exponential(1 / np.array([np.full(n, censoring), scale * rate, np.full(n, 0.15)]))
    risk = rate / (rate + 0.15) * -np.expm1(-5 * (rate + 0.15))
    return pd.DataFrame({"score": risk, "time": ends.min(axis=0), "event": ends.argmin(axis=0)})


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    rows = competing(8000, seed=1).assign(site=lambda rows: rows.index % 8)
    folder = tmp_path_factory.mktemp("competing") / "r"
    return fedgauge.make_release(rows, folder, site_column="site", time_unit="years", **OPTIONS)


@pytest.mark.parametrize("name", ["breast_competing", "breast_competing_censored"])
def test_values_and_errors_are_riskregressions(real_data, reference, name):
    found = values(fedgauge.validate(real_data / f"tables/{name}.csv.gz", **OPTIONS))
    errors = (found.future_high - found.future_low) / (2 * 1.645)
    in_r = json.loads((reference / "competing_risks.json").read_text())[name]
    in_r["oe"]["se"] = in_r["oe"]["se_log"] * in_r["oe"]["estimate"]
    in_r["aalen_johansen"]["se"] = in_r["aalen_johansen"]["se_survival"]
    names = {"prevalence": "aalen_johansen", "oe_ratio": "oe", "auc": "auc", "brier": "brier"}
    for metric, theirs in names.items():
        assert found.estimate[metric] == pytest.approx(in_r[theirs]["estimate"], abs=1e-9)
        assert errors[metric] == pytest.approx(in_r[theirs]["se"], rel=0.1)


def test_values_are_those_of_slow_versions():
    rows = competing(300).round({"score": 2, "time": 1})
    time, event, score = (rows[name].to_numpy() for name in ("time", "event", "score"))
    risk, free, followed_at, kept = 0.0, 1.0, {}, 1.0
    for t in np.unique(time):
        at_risk, now = (time >= t).sum(), event[time == t]
        risk += free * (now == 1).sum() / at_risk * (t <= 5)
        free *= 1 - (now > 0).sum() / at_risk
        followed_at[t] = kept
        kept *= 1 - (now == 0).sum() / max(at_risk - (now > 0).sum(), 1)
    weight = np.array([1 / followed_at[t] for t in time])
    is_case = (event == 1) & (time <= 5)
    is_later = (time[:, None] < time) | ((time[:, None] == time) & (event != 1))
    pairs = np.where(is_later, weight[:, None], weight * (event == 2)) * (weight * is_case)[:, None]
    wins = (score[:, None] > score) + 0.5 * (score[:, None] == score)

    found = values(fedgauge.validate(rows, **OPTIONS)).estimate
    assert found.prevalence == pytest.approx(risk)
    assert found.c_index == pytest.approx((wins * pairs).sum() / pairs.sum())


def test_a_calibrated_model_is_found_so_and_its_curves_are_drawn():
    rows = competing(20_000)
    rows["event"] = np.array(["alive", "Relapse", "died"])[rows.event]
    found = fedgauge.validate(rows, horizon=5, positive_label="relapse", competing_label="Died")
    assert values(found).estimate.oe_ratio == pytest.approx(1, abs=0.04)
    assert "competing_risks" in found.reason_codes
    assert "Cumulative incidence curves" in found._page()


@pytest.mark.parametrize(
    "labels",
    [
        {},
        {"positive_label": 1},
        {"positive_label": 1, "negative_label": 0},
        {"positive_label": 1, "negative_label": [0, 2]},
        {"competing_label": 3},
    ],
)
def test_a_third_value_is_asked_about_and_never_to_be_censored(labels):
    with pytest.raises(fedgauge.InputError, match="--competing-label") as error:
        fedgauge.validate(competing(200), horizon=5, **labels)
    assert "censor" not in str(error.value) and "--negative-label" not in str(error.value)


def test_several_values_may_make_up_the_event_or_compete():
    rows = competing(600)
    rows.loc[(rows.event == 2) & (rows.index % 2 == 0), "event"] = 3
    plain = values(fedgauge.validate(competing(600), **OPTIONS)).estimate
    found = values(fedgauge.validate(rows, horizon=5, competing_label=[2, 3])).estimate
    assert found.auc == plain.auc
    assert fedgauge.validate(rows, horizon=5, positive_label=[1, 2, 3]).verdict


def test_a_release_estimates_audits_recalibrates_and_monitors(release, tmp_path):
    rows = competing(4000, seed=2).assign(id=lambda rows: rows.index)
    measured = values(fedgauge.assess(release, rows)).estimate
    estimated = values(fedgauge.assess(release, rows[["score"]])).estimate
    names = ["auc", "prevalence", "ppv"]
    assert estimated[names].tolist() == pytest.approx(measured[names], abs=0.035)

    sheet = fedgauge.sample(release, rows[["id", "score"]], n=1500, id_column="id")
    sheet[["time", "event"]] = rows.loc[sheet.id.astype(int), ["time", "event"]].to_numpy()
    audited = fedgauge.assess(release, rows[["id", "score"]], labels=sheet, id_column="id")
    assert values(audited).estimate.oe_ratio == pytest.approx(measured.oe_ratio, abs=0.1)

    sicker = competing(12_000, seed=3, scale=1.8)
    local = fedgauge.recalibrate(release, sicker[:6000], tmp_path / "local")
    before, after = (values(fedgauge.assess(r, sicker[6000:])).estimate for r in (release, local))
    assert before.oe_ratio > 1.3 and after.oe_ratio == pytest.approx(1, abs=0.07)

    young = rows.assign(event=rows.event * (rows.time < 1), time=rows.time.clip(upper=1))
    history = fedgauge.monitor(release, young.assign(day="2024-03-30"), date_column="day")
    assert not history.alerts and "interim" in history.periods[0]["reason_codes"]
    assert "<strong>5 years</strong>" in history._page()


def test_a_continuous_outcome_is_said_not_to_be_supported():
    with pytest.raises(fedgauge.InputError, match=r"continuous outcome.*not supported"):
        fedgauge.validate(competing(200).rename(columns={"time": "label"}))


def test_pages_and_cards_state_the_horizon(release, tmp_path):
    assert "Time horizon: 5 years" in (release / "MODEL_CARD.md").read_text()
    page = fedgauge.assess(release, competing(300))._page()
    assert "<th>Time horizon<td>5 years" in page and "time horizon" not in page
    without_unit = fedgauge.make_release(followed(500), tmp_path / "r", horizon=5)
    card = (without_unit / "MODEL_CARD.md").read_text()
    assert 'Time horizon: 5 (in the unit of the column "time")' in card
    with pytest.raises(fedgauge.InputError, match="times are in years"):
        fedgauge.assess(release, competing(300), time_unit="days")


@pytest.mark.parametrize(("horizon", "end"), [(5, 1826 / 365.25), (30, 29), (12, 364 / 30.4375)])
def test_follow_up_that_ends_a_day_short_is_usable(horizon, end):
    rows = followed(600, censoring=0)
    time = rows.time * horizon / 5
    rows = rows.assign(event=rows.event * (time <= end), time=time.clip(upper=end))
    found = fedgauge.validate(rows, horizon=horizon)
    assert values(found).estimate.prevalence == pytest.approx(rows.event.mean())
    assert "day_short" in [check["kind"] for check in found.checks]
    with pytest.raises(fedgauge.InputError, match="beyond nearly all follow-up"):
        fedgauge.validate(rows, horizon=1.1 * horizon)


def test_competing_events_that_vanish_are_noticed(release, tmp_path):
    rows = competing(2400, seed=5).assign(
        day=lambda t: [f"2020-0{1 + i // 600}-28" for i in t.index]
    )
    lost = rows.assign(event=rows.event.where((rows.event < 2) | (rows.index < 1800), 0))
    with pytest.raises(fedgauge.InputError, match="no_competing_event"):
        fedgauge.recalibrate(release, lost[1800:], tmp_path / "local")
    (alert,) = fedgauge.monitor(release, lost, date_column="day").alerts
    assert (alert["period"], alert["code"]) == ("2020-04", "outcomes_lost")
