"""Figures from small sites' sums, against those from the rows. All data here are simulated."""

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score

from fedgauge.disclosure.gate import let_out
from fedgauge.estimators.risk.calibration import fit_calibration, threshold_for_sensitivity
from fedgauge.estimators.risk.tally import Tally, mean_over_sites
from fedgauge.estimators.risk.validation_sums import (
    MarginBins,
    OutcomeSums,
    pooled_margins,
    quantiles_of,
)
from fedgauge.federation.ehr.site_scores import Truth
from fedgauge.inputs.splits import Split
from fedgauge.patients import Patients
from fedgauge.scores import Decisions


def sites(n_sites, size, seed, level=-3.0, decimals=6):
    """Skewed margins, as trees give, and outcomes. Each has a row for each site."""
    rng = np.random.default_rng(seed)
    margins = (rng.gamma(2, 0.7, (n_sites, size)) + rng.normal(0, 0.2, (n_sites, 1))).round(
        decimals
    )
    labels = rng.random(margins.shape) < special.expit(1.2 * (margins - 1.4) + level)
    return margins, labels.astype(int)


def summed(margins, labels, seed):
    pooled = pooled_margins(let_out(MarginBins.of(own, 10), 10) for own in margins)
    rng = np.random.default_rng(seed)
    replies = [
        let_out(OutcomeSums.of(m, y, Patients(len(y)), quantiles_of(pooled), 10, rng), 10)
        for m, y in zip(margins, labels, strict=True)
    ]
    return pooled, OutcomeSums.total(replies)


@pytest.mark.parametrize(
    ("n_sites", "level", "decimals"), [(20, -3, 6), (20, -3, 0), (125, -5.5, 6), (5, -1, 6)]
)
def test_the_auc_and_the_calibration_are_those_of_the_pooled_rows(n_sites, level, decimals):
    """At the level -5.5, most sites have no event."""
    auc_errors, slope_errors = [], []
    for seed in range(10):
        margins, labels = sites(n_sites, 40, seed, level, decimals)
        pooled, sums = summed(margins, labels, seed)
        margins, labels = margins.ravel(), labels.ravel()
        calibration = sums.calibration(pooled)
        theirs = LogisticRegression(C=1e9).fit(margins[:, None], labels)
        auc_errors.append(sums.auc() - roc_auc_score(labels, margins))
        slope_errors.append(calibration.slope - theirs.coef_[0, 0])
        assert calibration.risk(margins).mean() == pytest.approx(labels.mean(), rel=0.06)
    assert abs(np.mean(auc_errors)) < 0.005 and np.abs(auc_errors).max() < 0.02
    assert abs(np.mean(slope_errors)) < 0.08


def test_a_lone_events_sums_do_not_point_at_its_patient():
    """Someone who knows every score picks the patient whose rank is nearest to the sum."""
    margins = np.linspace(-2, 2, 40)
    guesses = []
    for seed in range(200):
        labels = (np.arange(40) == 25).astype(int)
        rng = np.random.default_rng(seed)
        sums = OutcomeSums.of(margins, labels, Patients(40), margins, 10, rng)
        guesses.append(np.abs((np.arange(40) + 0.5) / 40 - sums.event_ranks).argmin())
    assert np.mean(np.equal(guesses, 25)) < 0.35
    assert np.mean(guesses) == pytest.approx(25, abs=0.5)


@pytest.mark.parametrize("misfit", [False, True])
def test_the_threshold_meets_its_target_even_if_the_risks_are_not_logistic(misfit):
    rng = np.random.default_rng(0)
    margins = rng.normal(size=40_000)
    risks = np.where(margins > 1, 0.6, 0.04) if misfit else special.expit(1.5 * margins - 2)
    labels = (rng.random(len(risks)) < risks).astype(int)
    fitted = fit_calibration(margins, labels).risk(margins)
    threshold = threshold_for_sensitivity(
        fitted, labels.sum(), 0.9, lambda trial: (labels[fitted >= trial].sum(), 0)
    )
    assert recall_score(labels, fitted >= threshold) == pytest.approx(0.9, abs=0.02)


def truth_at(margins, labels, split=Split.TEST):
    n = len(labels)
    prepared = {"features": margins, "labels": labels, "patients": np.arange(n)}
    prepared["split"] = np.full(n, split)
    return let_out(Truth.of(Decisions(margins >= 1.4, margins), prepared, [split], 10), 10)


def test_the_mean_over_sites_is_right_where_nearly_every_exact_figure_is_withheld():
    margins, labels = sites(400, 40, seed=0)
    replies = [truth_at(m, y) for m, y in zip(margins, labels, strict=True)]
    exact = [own.metrics["sensitivity"] for reply in replies for own in reply.measured.values()]
    assert np.isfinite(exact).sum() < 20
    means = mean_over_sites([reply.tallies["test"].row("", "", "") for reply in replies])
    flagged = margins.ravel() >= 1.4
    assert means["sensitivity"] == pytest.approx(recall_score(labels.ravel(), flagged), abs=0.03)
    specificity = recall_score(labels.ravel(), flagged, pos_label=0)
    assert means["specificity"] == pytest.approx(specificity, abs=0.003)
    aucs = [(roc_auc_score(y, m), y.sum()) for m, y in zip(margins, labels, strict=True) if y.any()]
    aucs, events = np.transpose(aucs)
    assert means["auc"] == pytest.approx(np.average(aucs, weights=events), abs=0.005)


def test_asking_again_gives_the_same_noise_and_a_large_site_gives_exact_figures():
    margins, labels = np.linspace(0, 3, 40), np.isin(np.arange(40), [30, 35]).astype(int)
    first, again = (truth_at(margins, labels).tallies["test"].metrics for _ in range(2))
    assert first["sensitivity"] == again["sensitivity"] != 1
    (margins,), (labels,) = sites(1, 2000, seed=0)
    metrics = truth_at(margins, labels).tallies["test"].metrics
    assert metrics["auc"] == pytest.approx(roc_auc_score(labels, margins))
    assert metrics["sensitivity"] == pytest.approx(recall_score(labels, margins >= 1.4))


def test_an_outside_site_with_one_event_sends_no_tally():
    labels = (np.arange(40) == 30).astype(int)
    assert truth_at(np.linspace(0, 3, 40), labels, Split.OUTSIDE).tallies == {}


def test_a_min_cell_of_one_adds_no_noise():
    margins, labels = np.linspace(0, 3, 40), np.isin(np.arange(40), [5, 35]).astype(int)
    decisions = Decisions(margins >= 1.4, margins)
    tally = Tally.of(decisions, labels, Patients(40), {}, 1, np.random.default_rng(0))
    assert tally.metrics["sensitivity"] == 0.5
    assert tally.metrics["auc"] == pytest.approx(roc_auc_score(labels, margins))
