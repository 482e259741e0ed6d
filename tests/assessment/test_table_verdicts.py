"""Tables on which a confident verdict would be wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import fedgauge
from fedgauge import InputError
from fedgauge.estimators.measured import measured_estimate
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.auto import reaching_the_ends
from fedgauge.metrics.registry import AUC, SENSITIVITY
from fedgauge.metrics.sample import Sample
from fedgauge.scores import Decisions
from tests import making


def related(n, seed=1):
    """Simulated patients whose age, pulse, urea and frailty all rise with one unseen illness."""
    rng = np.random.default_rng(seed)
    unseen = rng.normal(size=(n, 1)) + rng.normal(size=(n, 4))
    rows = pd.DataFrame(unseen[:, :3] * [8, 10, 1] + [70, 85, 7], columns=["age", "pulse", "urea"])
    rows["frail"] = np.where(unseen[:, 3] > 0.8, "yes", "no")
    risk = special.expit(unseen @ [0.4, 0.4, 0.6, 0] + (rows.frail == "yes") - 1.2)
    return rows.round(1).assign(label=(rng.random(n) < risk).astype(int))


LABELLED = related(1200)
ROWS = LABELLED.drop(columns="label")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    rows = related(6000, seed=0).assign(center=np.resize(list("ABCDEFGH"), 6000))
    return making.release_of(making.run_table(tmp_path_factory.mktemp("related"), rows))


def problems(found):
    return [
        (c["kind"], c["columns"][0], c["group"]) for c in found.checks if c["severity"] == "problem"
    ]


def test_a_broken_month_is_found_and_named(release, tmp_path):
    rows = ROWS.assign(month=np.repeat([f"2024-{m:02d}-01" for m in range(1, 13)], 100))
    assert fedgauge.assess(release, rows, group_by="month").verdict == "suitable"
    rows.loc[1100:, "urea"] *= 6
    found = fedgauge.assess(release, rows, group_by="month", report=tmp_path / "r.html")
    assert [g for g, v in found.groups.items() if v == "check_data"] == ["month=2024-12"]
    assert found.verdict == "check_data" and "2024-12" in found.reasons[0]


@pytest.mark.parametrize("column", ["urea", "frail"])
def test_rows_out_of_step(release, column):
    found = fedgauge.assess(release, ROWS.assign(**{column: np.roll(ROWS[column], 1)})[:300])
    assert problems(found) == [("relations", column, "")]


def test_exchanged_codes_are_a_fault_and_a_sicker_population_is_not(release):
    exchanged = ROWS.assign(frail=ROWS.frail.map({"yes": "no", "no": "yes"}))
    assert [column for _, column, _ in problems(fedgauge.assess(release, exchanged))] == ["frail"]
    for rule in ("age > 80", "age < 58", "frail == 'yes'", "urea > 8.5 and pulse > 90"):
        found = fedgauge.assess(release, ROWS.query(rule))
        assert not problems(found), rule
        assert "selected" in [check["kind"] for check in found.checks]


def test_a_childrens_hospital_is_no_unit_error_if_one_trained_the_model(real_data, tmp_path):
    rows = pd.read_csv(real_data / "tables/severe_malaria.csv.gz").drop(columns="date")
    made = making.release_of(making.run_table(tmp_path, rows, federation_size=5))
    assert not problems(fedgauge.assess(made, rows.query("center == 'Kenya'")))


def test_accept_overrules_one_check_and_the_report_says_so(release, tmp_path):
    rows, report = ROWS.assign(pulse=np.nan), tmp_path / "r.html"
    for other in ("unit", "emptied:age"):
        assert fedgauge.assess(release, rows, accept=other).verdict == "check_data"
    found = fedgauge.assess(release, rows, accept="emptied:pulse", report=report)
    assert found.verdict != "check_data" and "accepted" in found.reason_codes
    assert "Overruled by the analyst" in report.read_text()
    with pytest.raises(InputError, match='Did you mean "emptied"'):
        fedgauge.assess(release, rows, accept="emptid")


@pytest.mark.parametrize(("threshold", "suitable"), [(0.005, False), (0.3, True), (0.99, False)])
def test_a_stated_threshold_needs_a_net_benefit(release, threshold, suitable):
    found = fedgauge.assess(release, LABELLED, threshold=threshold)
    assert (found.verdict == "suitable") == suitable
    treated = making.pick(found.estimates, metric="flagged").estimate
    right = treated and treated * making.pick(found.estimates, "measured", "ppv").estimate
    benefit = round(1000 * (right - (treated - right) * threshold / (1 - threshold)))
    assert f"finding {benefit} cases" in found.reasons[found.reason_codes.index("net_benefit")]


def test_no_minimum_is_low_enough_for_a_useless_model(release):
    rows = LABELLED.assign(label=np.roll(LABELLED.label, 1))
    found = fedgauge.assess(release, rows, minimum="auc=0.3")
    assert found.verdict != "suitable" and "no_better_than_constant" in found.reason_codes


@pytest.mark.parametrize(("prevalence", "warned"), [(0.03, True), (0.35, False), (0.9, True)])
def test_a_prevalence_that_the_risks_contradict(release, prevalence, warned):
    found = fedgauge.assess(release, ROWS, prevalence=prevalence)
    assert ("prior_contradicted" in found.reason_codes) == warned


@pytest.mark.parametrize("rows", [LABELLED[:100], ROWS[:60]], ids=["labelled", "few"])
def test_labels_that_cannot_be_had_are_not_asked_for(release, rows):
    found = fedgauge.assess(release, rows, minimum="auc=0.83")
    assert (found.verdict, "cases_needed" in found.reason_codes) == ("collect_cases", True)


@pytest.mark.parametrize("n_labelled", [25, 50])
def test_a_sample_with_no_event_needs_more_labels_and_not_more_patients(n_labelled):
    rows = making.scored(1000).drop(columns="label")
    sheet = fedgauge.sample(rows, n=n_labelled).assign(label=0)
    found = fedgauge.validate(rows, labels=sheet)
    assert (found.verdict, found.reason_codes[0]) == ("collect_labels", "one_outcome")
    assert "more labels are needed" in found.reasons[0]
    with pytest.raises(fedgauge.InputError, match="has no outcome that is known"):
        fedgauge.validate(rows, labels=sheet.assign(label="?"))


def test_a_site_with_no_event_is_told_so(release):
    found = fedgauge.assess(release, LABELLED.query("label == 0")[:300])
    assert (found.verdict, found.reason_codes[0]) == ("collect_cases", "one_outcome")


def test_every_grouping_counts(release):
    rows = ROWS.assign(sex=np.resize(["f", "m"], 1200), ward=np.repeat(["east", "west"], 600))
    found = fedgauge.assess(release, rows, group_by=["sex", "ward"])
    assert list(found.groups) == ["sex=f", "sex=m", "ward=east", "ward=west"]


def test_measured_intervals_hold_for_a_degraded_model():
    rng, truth, rows = np.random.default_rng(0), special.ndtr(0.55 / 2**0.5), []
    for _ in range(400):
        labels = (rng.random(52) < 0.3).astype(int)
        scores = rng.normal(0.55 * labels)
        statistic = AUC.statistic(Sample(Decisions(scores > 0, scores), labels))
        rows.append(measured_estimate(AUC, statistic, unlabelled=0))
    assert 0.87 <= np.mean([row.future_low <= truth <= row.future_high for row in rows]) <= 0.95
    assert np.mean([row.future_low >= truth + 0.04 for row in rows]) <= 0.05


@pytest.mark.parametrize(("events", "reaches"), [(20, True), (40, False)])
def test_an_interval_reaches_one_where_no_miss_is_likely(events, reaches):
    """At a sensitivity of 0.9, none of 20 is missed 12% of the time, and of 40, 1.5%."""
    row = Estimate.with_intervals("auto", SENSITIVITY, 0.9, events, events)
    assert (reaching_the_ends(row, events, 0).high == 1) == reaches
