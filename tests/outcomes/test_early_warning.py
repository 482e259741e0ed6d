"""Early-warning scores. The patients are simulated, except where a test takes `real_data`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedgauge
from tests.outcomes.test_survival import values

OPTIONS = {"window": 12, "silence": 6, "threshold": 2}
NAMES = ["auc", "sensitivity", "ppv", "lead_time", "alerts_per_100_days"]


def hourly(n, seed=0, effect=2.5, rate=0.15):
    """A score that rises by `effect` before the event. Rows go on for two hours after it."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(8, 70, n)
    onset = np.where(rng.random(n) < rate, sizes - 3, np.nan)
    rows = pd.DataFrame({"patient": np.repeat(np.arange(n), sizes)})
    rows["score_time"] = rows.groupby("patient").cumcount()
    rows["event_time"] = onset[rows.patient]
    nearness = (1 - (rows.event_time - rows.score_time) / 20).clip(0, 1).fillna(0)
    noise = 0.6 * rng.normal(size=n)[rows.patient] + 0.8 * rng.normal(size=len(rows))
    return rows.assign(score=(noise + effect * nearness).round(2))


def with_timestamps(rows, time="score_time", event="event_time", days=300):
    patients = rows.patient.factorize()[0]
    start = pd.Timestamp("2023-01-01 00:07") + pd.to_timedelta(patients * 7919 % (24 * days), "h")
    return rows.assign(**{name: start + pd.to_timedelta(rows[name], "h") for name in (time, event)})


def slowly(rows, threshold, window, silence):
    """The definitions, one row at a time."""
    scores, is_positive, alerts, leads, gaps, spans, events = [], [], [], [], [], [], 0
    for _, stay in rows.sort_values("score_time").groupby("patient"):
        event, last, lead = stay.event_time.min(), -np.inf, None
        events += not np.isnan(event)
        stay = stay[~(stay.score_time >= event) & stay.score_time.notna()]
        gaps += np.diff(stay.score_time).tolist()
        spans += [np.ptp(stay.score_time)] if len(stay) else []
        for time, score in stay[["score_time", "score"]].dropna().to_numpy():
            scores.append(score)
            is_positive.append(event - time <= window)
            if score >= threshold and time - last >= silence:
                last = time
                alerts.append(is_positive[-1])
                lead = event - time if lead is None and is_positive[-1] else lead
        leads += [] if lead is None else [lead]
    days = (sum(spans) + len(spans) * np.median(gaps)) / 24
    auc = roc_auc_score(is_positive, scores)
    return [auc, len(leads) / events, np.mean(alerts), np.median(leads), 100 * len(alerts) / days]


@pytest.fixture(scope="module")
def rows():
    return hourly(600)


@pytest.fixture(scope="module")
def found(rows):
    return fedgauge.validate(rows, **OPTIONS)


@pytest.mark.parametrize("as_timestamps", [False, True])
def test_values_are_the_references(real_data, reference, as_timestamps):
    columns = ["patient", "hour", "onset_hour", "score"]
    rows = pd.read_csv(real_data / "tables/sepsis_hourly.csv.gz", usecols=columns)
    rows = with_timestamps(rows, "hour", "onset_hour") if as_timestamps else rows
    for _, expected in pd.read_csv(reference / "early_warning.csv").iterrows():
        found = fedgauge.validate(
            rows.sample(frac=1, random_state=0),
            score_time_column="hour",
            event_time_column="onset_hour",
            **expected[["threshold", "window", "silence"]],
        )
        assert values(found).estimate[NAMES].tolist() == pytest.approx(expected[NAMES], abs=1e-6)
        assert found.account[-1]["n_rows"] == expected.rows


@pytest.mark.parametrize("silence", [0, 2.5, 500])
def test_values_on_ragged_stays_are_those_of_a_slow_loop(silence):
    rng = np.random.default_rng(1)
    rows = hourly(200, seed=1).sample(frac=0.7, random_state=1)
    rows["score_time"] += rng.integers(0, 4, len(rows)) / 4
    rows.loc[rng.random(len(rows)) < 0.03, "score"] = np.nan
    rows.loc[rows.patient == 5, "event_time"] = -1  # it came before every score
    rows.loc[rows.score_time.between(3, 4) & rows.event_time.notna(), "event_time"] = (
        900  # a second
    )
    never_scored = pd.DataFrame({"patient": [900, 901], "event_time": [7, np.nan]})
    rows = pd.concat([rows, never_scored])
    found = fedgauge.validate(rows, threshold=1.5, window=7.5, silence=silence)
    assert values(found).estimate[NAMES].tolist() == pytest.approx(slowly(rows, 1.5, 7.5, silence))
    assert sum(fate["n_rows"] for fate in found.account) == len(rows)
    assert sum(fate["n_patients"] for fate in found.account) == 202
    assert "events_unscored" in found.reason_codes
    other = found.thresholds[3]
    expected = slowly(rows, other["threshold"], 7.5, silence)[1:]
    assert [other[name] for name in NAMES[1:]] == pytest.approx(expected)


def test_a_good_score_is_suitable_and_the_report_shows_its_alerts(found):
    assert found.verdict == "suitable" and "alerts" in found.reason_codes
    page = found._page()
    for text in ("alerts per 100 patient-days", "data-steps", "hours before the event", "12 hours"):
        assert text in page
    assert found.plan["window"] == 12


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%S"), {}),
        (lambda times: times.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"), {}),
        (lambda times: times.astype("str").fillna("NULL"), {}),
        (lambda times: times.dt.strftime("%d/%m/%Y %H:%M"), {"date_format": "%d/%m/%Y %H:%M"}),
        (lambda times: (times - pd.Timestamp(0)) / pd.Timedelta("1D"), {"time_unit": "days"}),
    ],
)
def test_times_may_be_written_in_many_ways(rows, found, write, options, tmp_path):
    stamped = with_timestamps(rows)
    stamped[["score_time", "event_time"]] = stamped[["score_time", "event_time"]].apply(write)
    stamped.to_csv(tmp_path / "rows.csv", index=False)
    again = fedgauge.validate(tmp_path / "rows.csv", **OPTIONS, **options)
    assert values(again).estimate[NAMES].tolist() == pytest.approx(values(found).estimate[NAMES])


@pytest.mark.parametrize("rule", [None, "max", "last", "mean"])
def test_the_length_of_stay_does_not_pass_for_a_warning(rule):
    rows = hourly(1500, effect=0, rate=0)
    length = rows.groupby("patient").score_time.transform("max")
    rows["event_time"] = length.where((length > 55) & (rows.patient % 3 > 0))
    found = fedgauge.validate(rows.assign(score=rows.score_time), window=12, per_patient=rule)
    assert values(found).estimate.auc > 0.85
    assert found.verdict != "suitable" and "no_better_than_constant" in found.reason_codes


def test_a_threshold_must_beat_random_alerts(rows):
    assert fedgauge.validate(rows, window=12, silence=12, threshold=-9).verdict != "suitable"
    assert fedgauge.validate(rows, window=12, threshold=9).verdict == "unsuitable"


def test_scores_that_are_missing_before_events_keep_it_from_passing(rows):
    is_lost = (rows.event_time - rows.score_time <= 12) & (rows.score < 1.8)
    found = fedgauge.validate(rows.assign(score=rows.score.mask(is_lost)), **OPTIONS)
    assert values(found).estimate.auc > 0.95 and "unknown_outcomes" in found.reason_codes


def test_events_whose_rows_are_absent_keep_it_from_passing(rows):
    is_absent = (rows.event_time - rows.score_time <= 12) & (rows.patient % 5 < 2)
    found = fedgauge.validate(rows[~is_absent], minimum="auc=0.8", **OPTIONS)
    assert found.verdict == "check_data" and "unknown_outcomes" in found.reason_codes


def test_a_small_sample_or_one_long_stay_does_not_fail_a_good_score(rows):
    verdicts = [fedgauge.validate(hourly(60, seed), window=12).verdict for seed in range(15)]
    long = pd.DataFrame({"patient": 999, "score_time": range(50_000)})
    long["score"] = np.random.default_rng(0).normal(size=len(long))
    found = fedgauge.validate(pd.concat([rows, long]), id_column="patient", **OPTIONS)
    assert "unsuitable" not in [*verdicts, found.verdict]


def test_several_models_and_groups(rows):
    rng = np.random.default_rng(2)
    ward = np.where(rows.patient % 2, "a", "b")
    worse = rows.score.where(ward == "a", rng.normal(size=len(rows)))
    rows = rows.assign(worse=worse, ward=ward)
    found = fedgauge.validate(rows, score_column=["score", "worse"], group_by="ward", **OPTIONS)
    assert found.verdicts["score"] == "suitable" and found.groups["ward=b"] == "unsuitable"
    differences = {row["metric"]: row for row in found.differences}
    assert differences["auc"]["high"] < 0 and set(NAMES) <= set(differences)
    in_group = found.estimates.query("model == 'score' and group == 'ward=a'").set_index("metric")
    expected = slowly(rows[ward == "a"], **OPTIONS)
    assert in_group.estimate[NAMES].tolist() == pytest.approx(expected)
    assert "Each model in each group" in found._page()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r.drop(columns="patient"), {}, "--id-column"),
        (lambda r: r.assign(patient=r.patient.mask(r.index == 9)), {}, "its patient"),
        (lambda r: r.drop(columns="score_time"), {}, "--score-time-column"),
        (lambda r: r.drop(columns="event_time"), {}, "--event-time-column"),
        (lambda r: r.assign(score_time=r.score_time.mask(r.index == 9)), {}, "its time"),
        (lambda r: r.assign(event_time=r.event_time.astype(object).fillna("no")), {}, "not a time"),
        (lambda r: r.assign(event_time=with_timestamps(r).event_time), {}, "holds timestamps"),
        (lambda r: r.assign(event_time=r.event_time.notna() * 1), {}, "before their event"),
        (
            lambda r: r.eval("score_time = score_time * 60\nevent_time = event_time * 60"),
            {},
            "unit",
        ),
        (
            lambda r: r.eval("score_time = score_time / 24\nevent_time = event_time / 24"),
            {},
            "unit",
        ),
        (lambda r: r, {"window": None, "event_time_column": "event_time"}, "--window"),
        (lambda r: r, {"label_column": "event_time"}, "no effect"),
        (lambda r: r, {"horizon": 5}, "contradicts"),
    ],
)
def test_bad_tables_are_refused(rows, change, options, message):
    with pytest.raises(fedgauge.InputError, match=message):
        fedgauge.validate(change(rows), **OPTIONS | options)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: pd.concat([rows, rows]),
        lambda rows: rows.assign(event_time=rows.event_time.fillna(9999)),
        lambda rows: rows.assign(score=rows.score.mask(rows.index % 50 == 0, -999)),
        lambda rows: rows.assign(score=-rows.score),
        lambda rows: with_timestamps(rows).assign(patient=rows.patient // 2),
    ],
)
def test_broken_tables_get_no_verdict(rows, change):
    assert fedgauge.validate(change(rows), **OPTIONS).verdict == "check_data"


def test_first_and_last_follow_the_scores_time(rows, tmp_path):
    rows = rows.assign(label=rows.event_time.notna()).drop(columns="event_time")
    shuffled = rows.sample(frac=1, random_state=0)
    for rule in ("first", "last"):
        one = getattr(rows.groupby("patient"), rule)()
        expected = pytest.approx(roc_auc_score(one.label, one.score))
        options = {"per_patient": rule, "score_time_column": "score_time"}
        assert values(fedgauge.validate(shuffled, **options)).estimate.auc == expected
    release = fedgauge.make_release(rows, tmp_path / "r", **options)
    later = hourly(300, seed=5).eval("label = event_time > 0")
    one = later.groupby("patient").last()
    found = fedgauge.assess(release, later.sample(frac=1, random_state=0))
    assert values(found).estimate.auc == pytest.approx(roc_auc_score(one.label, one.score))


def test_the_highest_score_must_beat_the_number_of_scores():
    rng = np.random.default_rng(1)
    label = rng.random(800) < 0.15
    sizes = np.where(label, rng.integers(48, 120, 800), rng.integers(4, 28, 800))
    rows = pd.DataFrame({"patient": np.repeat(range(800), sizes), "label": np.repeat(label, sizes)})
    found = fedgauge.validate(rows.assign(score=rng.normal(size=len(rows))), per_patient="max")
    assert values(found).estimate.auc > 0.8 and found.verdict == "unsuitable"
