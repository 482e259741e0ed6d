import io
import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import special

import fedgauge
from fedgauge import InputError
from fedgauge.assessment.monitoring.degradation import Degradation, LabelledPeriod
from fedgauge.inputs.tables.dates import read_dates
from fedgauge.inputs.tables.table import table_from_frame
from fedgauge.metrics.registry import AUC, OE_RATIO, SENSITIVITY
from fedgauge.metrics.sample import Sample
from fedgauge.scores import Decisions
from tests import making

DAYS = [f"2024-{month:02d}-{1 + i % 28:02d}" for month in range(1, 9) for i in range(400)]
STABLE = making.scored(3200, seed=5).assign(day=DAYS, id=[f"P{i}" for i in range(3200)])
LATE = STABLE.day >= "2024-06"


@pytest.fixture
def watch(score_release):
    return lambda rows, **more: fedgauge.monitor(score_release, rows, date_column="day", **more)


def raised(history):
    return [
        (a["period"], a["kind"], a["column"] or a["metric"], a["since"]) for a in history.alerts
    ]


def test_a_stable_site_and_its_periods_as_assess_sees_them(watch, score_release):
    history = watch(STABLE)
    assert not history.alerts and not any(period["notices"] for period in history.periods)
    alone = fedgauge.assess(score_release, STABLE[400:800]).estimates.query(
        "estimator == 'measured'"
    )
    own = history.estimates.query("period == '2024-02' and estimator == 'measured'")
    np.testing.assert_allclose(own.future_low, alone.future_low)


@pytest.mark.parametrize(
    ("column", "factor"), [("urea", 2.8), ("pulse", np.nan), ("score", 100), ("score", np.nan)]
)
def test_a_broken_feed_is_named_in_its_first_period(watch, column, factor):
    history = watch(STABLE.assign(**{column: STABLE[column].mask(LATE, STABLE[column] * factor)}))
    expected = [(f"2024-0{m}", "feed", column, "2024-06") for m in (6, 7, 8)]
    if column == "score" and np.isnan(factor):  # three months without a score are not_judged
        expected.append(("2024-08", "feed", None, "2024-08"))
    assert raised(history) == expected
    assert history.periods[5]["verdict"] == "check_data"


@pytest.mark.parametrize(
    ("metric", "change"), [("auc", {"slope": 0.3}), ("oe_ratio", {"level": 0.8})]
)
def test_a_model_that_gets_worse(watch, metric, change):
    history = watch(
        STABLE.assign(label=STABLE.label.mask(LATE, making.scored(3200, 5, **change).label))
    )
    assert ("2024-07", "performance", metric, "2024-06") in raised(history)


def test_other_patients_are_a_notice_and_alert_only_by_the_share_flagged(watch):
    sicker = making.scored(9000, seed=6).query("age > 72")[:1200].assign(day=DAYS[2000:])
    history = watch(pd.concat([STABLE[~LATE], sicker]))
    assert raised(history)[0] == ("2024-06", "feed", "flagged", "2024-06")
    assert {alert["code"] for alert in history.alerts} == {"flagged"}
    assert '"age"' in history.periods[5]["notices"][0]["message"]


def test_outcomes_that_are_not_ripe_are_not_used(watch):
    history = watch(STABLE, outcome_delay=60)
    assert [p["labels"] for p in history.periods] == ["all"] * 5 + ["unripe"] * 3
    assert not history.alerts
    assert not history.estimates.query("period >= '2024-06'").n_labelled.any()


def test_periods_in_which_only_the_events_are_known_decide_nothing(watch):
    history = watch(STABLE.assign(label=STABLE.label.mask(LATE & (STABLE.label == 0))))
    late = {(period["labels"], period["verdict"]) for period in history.periods[5:]}
    assert late == {("partial", "collect_labels")}
    assert {alert["code"] for alert in history.alerts} == {"outcomes_lost", "not_judged"}


def test_a_longer_export_changes_nothing_that_was_said(watch):
    rows = STABLE.assign(urea=STABLE.urea.mask(LATE, 6 * STABLE.urea))
    assert watch(rows[:2400]).periods == watch(rows).periods[:6]


def test_the_audit_of_a_growing_export(watch, score_release, tmp_path):
    def sheet(rows, *flags):
        rows.drop(columns="label").to_csv(tmp_path / "export.csv", index=False)
        given = score_release, tmp_path / "export.csv", "--id-column", "id", "--date-column", "day"
        return pd.read_csv(io.StringIO(making.command("sample", *given, "-n", 30, *flags).stdout))

    first = sheet(STABLE[:1200])
    first["label"] = STABLE.set_index("id").label[first.id].to_numpy()
    first.to_csv(tmp_path / "sheet.csv", index=False)
    assert sheet(STABLE).id[:90].equals(first.id)
    later = sheet(STABLE, "--keep", tmp_path / "sheet.csv")
    assert (len(later), later.label.count()) == (240, 90)
    history = watch(STABLE.drop(columns="label"), labels=later, id_column="id")
    assert [p["labels"] for p in history.periods] == ["audit"] * 3 + ["none"] * 5


def test_the_command(score_release, tmp_path):
    rows = STABLE.assign(urea=STABLE.urea.mask(STABLE.day.str.startswith("2024-05")))
    rows.loc[:2, "day"] = ["", "2204-01-01", "1900-01-01"]
    rows[~rows.day.str.startswith("2024-03")].to_csv(file := tmp_path / "e.csv", index=False)
    given = "monitor", score_release, file, "--date-column", "day", "--fail-on-alert"
    done = making.command(*given, "--format", "json", "--report", tmp_path / "h.html")
    found = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (done.exit_code, [p["n"] for p in found["periods"][:4]]) == (1, [397, 400, 0, 400])
    assert [c["kind"] for c in found["checks"]] == ["missing_dates", "future_dates", "absurd_dates"]
    assert "The feed is broken" in (tmp_path / "h.html").read_text()
    done = making.command(*given, "--format", "csv", "--alerts-from", "2024-06")
    assert (done.exit_code, pd.read_csv(io.StringIO(done.stdout)).period.nunique()) == (0, 8)
    assert "2024-Q2" in making.command(*given, "--period", "quarter").stdout


@pytest.mark.slow
def test_images(image_run, tmp_path):
    west = (digits := making.digit_arrays())["site"] == "west"
    images, labels = digits["images"][west], digits["labels"][west]
    labels[300:400], images[500:] = np.roll(labels[300:400], 1), 0
    files = sorted(making.write_pngs(tmp_path, images).iterdir())
    days = [f"2024-0{1 + i // 100}-01" for i in range(len(files))]
    rows = pd.DataFrame({"file": map(str, files), "label": labels, "day": days})
    release, page = making.release_of(image_run), tmp_path / "h.html"
    alerts = raised(fedgauge.monitor(release, rows, date_column="day", report=page))
    assert (alerts[0][:3], alerts[-1][:2]) == (
        ("2024-04", "performance", "accuracy"),
        ("2024-06", "feed"),
    )


def test_false_alarms_do_not_pile_up():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(150):
        risks = rng.normal(-1.5, 1.2, (39, 200))
        periods = []
        for number, z in enumerate(risks):
            labels = (rng.random(200) < special.expit(z)).astype(int)
            decisions = Decisions(z > -1.5, z, risk=special.expit(z))
            periods.append(LabelledPeriod(str(number), Sample(decisions, labels), z))
        test = Degradation(periods[:3], [AUC, SENSITIVITY, OE_RATIO])
        alarms += any(list(test.changes(period)) for period in periods[3:])
    assert alarms <= 0.05 * 150


def days_of(written, form=None):
    table = table_from_frame(pd.DataFrame({"day": written, "x": 1}), "rows", ["day"])
    return read_dates(table, "day", form, date(2025, 1, 1))[0].tolist()


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y-%m-%dT23:30:00-05:00",
            "%Y%m%d",
            "%Y/%m/%d",
            "%d.%m.%Y",
            "%d/%m/%Y 08:15",
        ),
        *(
            "%m/%d/%Y",
            "%-m/%-d/%y 1:05 PM",
            "%d/%m/%y",
            "%d %b %Y",
            "%B %-d, %Y",
            "%d-%b-%y",
            "%d%b%Y",
        ),
    ],
)
def test_dates_as_people_write_them(form):
    days = pd.date_range("2023-11-03", "2024-06-20", freq="4D")
    assert days_of(days.strftime(form)) == list(days.date)


def test_ambiguous_dates_are_asked_about():
    with pytest.raises(InputError, match="--date-format"):
        days_of(["01/02/2024", "01/03/2024"])
    assert days_of(["01/02/2024"], "%d/%m/%Y") == [date(2024, 2, 1)]
