"""An alert stays open until evidence closes it. The patients are simulated."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from tests import making


def months(count, size=600, **changes):
    """`changes` are by month, such as m4, and are `making.scored`'s."""
    parts = [
        making.scored(size, 40 + month, **changes.get(f"m{month}", {})).assign(
            day=[f"2024-{month:02d}-{1 + i % 28:02d}" for i in range(size)]
        )
        for month in range(1, count + 1)
    ]
    return pd.concat(parts, ignore_index=True).assign(id=lambda rows: "P" + rows.index.astype(str))


@pytest.fixture
def watch(score_release):
    return lambda rows, **more: fedgauge.monitor(score_release, rows, date_column="day", **more)


def codes(period):
    return {alert["code"] for alert in period["alerts"]}


WORSE = {"slope": 0.3}


def test_a_fall_stays_open_while_outcomes_are_pending(watch):
    rows = months(7, m4=WORSE, m5=WORSE)
    rows["label"] = rows.label.mask((rows.day >= "2024-06") | (rows.index % 14 == 0))
    history = watch(rows, outcome_delay=55)
    newest = history.periods[-1]
    assert "auc" in codes(newest) and newest["verdict"] != "suitable"
    assert {alert["last_seen"] for alert in newest["alerts"] if alert["code"] == "auc"} == {
        "2024-05"
    }
    assert (history.present["state"], history.present["since"]) == ("alert", "2024-04")
    assert "2024-05" in history.present["evidence"]
    assert "treatment" not in str(history.alerts)


def test_later_outcomes_close_it(watch):
    history = watch(months(9, m4=WORSE, m5=WORSE))
    assert "auc" in codes(history.periods[4])
    assert not history.periods[-1]["alerts"] and history.present["state"] == "suitable"


def test_a_month_that_has_just_begun_does_not_clear_a_broken_feed(watch):
    rows = months(6)
    rows["urea"] = rows.urea.mask(rows.day >= "2024-05", 2.8 * rows.urea)
    rows = rows[(rows.day < "2024-06") | ((rows.day == "2024-06-01") & (rows.index % 5 == 0))]
    assert [alert["column"] for alert in watch(rows).periods[-1]["alerts"]] == ["urea"]


def test_outcomes_that_never_come_raise_an_alert(watch):
    rows = months(6).assign(label=np.nan)
    found = [codes(period) for period in watch(rows, outcome_delay=20).periods]
    assert found == [set(), set(), *[{"not_judged"}] * 4]
    assert not watch(rows).alerts  # nobody said that outcomes would come


def test_small_periods_are_judged_together(watch):
    periods = watch(months(8, size=60)).periods
    assert periods[0]["verdict"] == "collect_cases"
    assert any(p["verdict"] == "suitable" and "pooled" in p["reason_codes"] for p in periods[4:])


def test_a_change_in_one_group_names_it(watch):
    rows = months(8, size=1200).assign(ward=lambda rows: np.where(rows.index % 8, "A", "B"))
    risen = months(8, size=1200, **{f"m{month}": {"level": 1.0} for month in range(4, 9)})
    rows["label"] = rows.label.mask(rows.ward == "B", risen.label)
    alerts = watch(rows, group_by="ward").periods[-1]["alerts"]
    assert ("oe_ratio", "ward=B") in {(alert["code"], alert["group"]) for alert in alerts}


@pytest.mark.parametrize("are_only_flagged", [True, False])
def test_treatment_is_named_if_only_the_flagged_did_better(watch, are_only_flagged):
    rows = months(9, size=1000)
    is_helped = (rows.day >= "2024-04") & (np.random.default_rng(0).random(len(rows)) < 0.4)
    rows.loc[is_helped & ((rows.score >= 0.3) | (not are_only_flagged)), "label"] = 0
    alerts = watch(rows, threshold=0.3).periods[-1]["alerts"]
    (alert,) = (alert for alert in alerts if alert["code"] == "oe_ratio")
    assert ("do not recalibrate" in alert["action"]) == are_only_flagged


def test_lost_scores_are_not_blamed_on_the_outcomes(watch):
    rows = months(8, size=1000)
    is_lost = (rows.day >= "2024-05") & (rows.label == 1) & (rows.index % 4 == 0)
    history = watch(rows.assign(score=rows.score.mask(is_lost)))
    assert [codes(period) for period in history.periods] == [set()] * 4 + [{"no_score"}] * 4
