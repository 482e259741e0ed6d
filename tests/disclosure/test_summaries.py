"""What leaves a site says no more about one patient than the site's totals do."""

import json

import numpy as np
import pytest
from scipy import special

from fedgauge.disclosure.metrics import measured_for_sending
from fedgauge.estimators.risk.anonymity import microaggregated, without_rare_values
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import SiteEvidence, moments
from fedgauge.federation.ehr.site_scores import Performance
from fedgauge.outcomes.multiclass import MultiClass
from fedgauge.patients import Patients
from fedgauge.records import plain
from fedgauge.scores import Covariates, Decisions, RiskScores
from tests import making


def site(rng, n=120):
    """Patient 0 alone has a category, a flag, a missing cell and an extreme number."""
    values = np.zeros((n, 8))
    values[np.arange(n), np.r_[2, rng.integers(2, size=n - 1)]] = 1
    values[0, 3], values[:, 5], values[0, 4:6] = 1, 1, np.nan
    values[:, 6:] = rng.uniform(0.1, 0.3, (n, 2))
    values[0, 6] = 1
    log_odds = rng.normal(-0.5, 1, n)
    columns = np.array([0, 0, 0, 1, 2, 2, 3, 4])
    covariates = Covariates(values, np.zeros(8), np.ones(8), np.full(8, 0.3), columns)
    labels = (rng.random(n) < special.expit(log_odds)).astype(int)
    return RiskScores(log_odds, log_odds, 0.5, covariates), labels


def test_no_term_tells_a_rare_patients_outcome():
    rng, terms, outcomes = np.random.default_rng(0), [], np.arange(200) % 2
    for outcome in outcomes:
        scores, labels = site(rng)
        labels[0] = outcome
        terms.append(SiteEvidence.of(scores, labels, Patients(scores.n), 0, min_cell=10).gradient)
    terms = np.array(terms)
    assert not terms[:, 2 + np.array([2, 3, 4])].any()
    known, unknown = np.s_[:100], np.s_[100:]  # the best linear guess, learnt on other sites
    weights = np.linalg.lstsq(terms[known], outcomes[known] - 0.5)[0]
    assert ((terms[unknown] @ weights > 0) == outcomes[unknown]).mean() < 0.65


def test_no_combination_of_terms_rests_on_fewer_than_min_cell():
    """A row's leverage bounds its share of any combination of the columns."""
    rows = np.random.default_rng(0).integers(2, size=(137, 30)).astype(float)
    means = microaggregated(rows, np.ones(30), 10)
    assert np.diag(means @ np.linalg.pinv(means, rcond=1e-9)).max() <= 0.1 + 1e-9
    np.testing.assert_allclose(means.sum(axis=0), rows.sum(axis=0))


def test_a_trainers_sums_hold_nothing_of_a_rare_patient():
    scores = site(np.random.default_rng(0))[0]
    assert not moments(scores, 10)[2 + np.array([2, 3, 4])].any()
    assert moments(scores, 1)[2 + np.array([2, 3, 4])].any(axis=1).all()
    assert without_rare_values(scores.covariates, 10)[:, 6].max() < 0.3
    assert not Relations.of(scores.covariates, 10).correlations[[2, 3]].any()


def test_of_a_few_events_only_the_number_leaves():
    scores = site(np.random.default_rng(0))[0]
    sent = [
        SiteEvidence.of(scores, np.isin(np.arange(120), events).astype(int), Patients(120), 0, 10)
        for events in ([0, 1], [50, 99])
    ]
    assert plain(sent[0]) == plain(sent[1])


def test_a_rare_patients_outcome_moves_only_totals_in_the_release(tmp_path):
    rows, place, gradients = making.patients(), 2000, []
    assert rows.center[place] == "D"
    rows["ward"] = np.where((rows.index % 5 == 0) & (rows.center != "D"), "burns", "general")
    rows.loc[place, "ward"] = "burns"
    for outcome in (0, 1):
        rows.loc[place, "label"] = outcome
        release = making.release_of(making.run_table(tmp_path / str(outcome), rows))
        ward = json.loads((release / "schema.json").read_text())["columns"][-1]
        evidence = json.loads((release / "source.json").read_text())["evidence"]["D"]
        gradients.append(evidence["gradient"])
        terms = dict(zip(ward["categories"], evidence["gradient"][-2:], strict=True))
        assert terms == {"burns": 0, "general": evidence["gradient"][0]}
    assert gradients[1][0] - gradients[0][0] == pytest.approx(1, abs=0.1)


def test_a_side_of_the_threshold_with_few_patients_is_withheld_with_all_that_implies_it():
    raw, labels = np.linspace(-3, -1, 100), np.arange(100) % 2
    few, many = (
        Performance.of(Decisions(raw >= raw[-k], raw), labels, Patients(100), 10) for k in (1, 40)
    )
    for metric in ("sensitivity", "specificity", "ppv", "npv"):
        assert np.isnan(few.metrics[metric]) and not np.isnan(many.metrics[metric])


def test_a_rare_class_does_not_follow_from_the_others():
    labels = np.repeat([0, 1, 2], [80, 30, 1])
    values = measured_for_sending(
        MultiClass(list("abc")).metrics,
        Decisions(labels, None, 3),
        labels,
        Patients(111),
        "abc",
        10,
    )
    assert sum(not np.isnan(value) for value in values.values()) == 2  # accuracy, and a's recall
