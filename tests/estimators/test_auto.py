"""What `auto` is for, on simulated cases where the right answer is known."""

import numpy as np
import pytest
from scipy import special

import fedgauge
from fedgauge.estimators.audit import audited, corrected_for_case_mix
from fedgauge.estimators.classifier.ensemble import EnsembleScores
from fedgauge.estimators.classifier.ensemble_output import EnsembleOutput, Scaling
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.auto import RiskAuto
from fedgauge.estimators.risk.random_effects import predict_new_site
from fedgauge.estimators.risk.site_evidence import FederationMoments, SiteEvidence, moments
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.target import Target
from fedgauge.metrics.auc import auc
from fedgauge.metrics.metric import measure
from fedgauge.metrics.registry import ACCURACY
from fedgauge.metrics.statistic import mean_statistic
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.scores import ClassScores, Covariates, RiskScores
from tests import making


def accuracy(arrays, **options):
    return making.pick(fedgauge.estimate(arrays, **options), metric="accuracy")


def test_a_real_change_of_class_mix_is_not_taken_for_collapse():
    row = accuracy(making.predictions(n=1500, mix=[0.7, 0.1, 0.1, 0.1]))
    assert row.estimate == pytest.approx(row.truth, abs=0.03)
    assert row.high - row.low < 0.15


def test_a_confident_collapse_is_seen():
    arrays = making.predictions(n=1500)
    arrays["ood_logits"][..., 0] += 7
    row = accuracy(arrays)
    assert row.truth < 0.35
    assert row.estimate == pytest.approx(row.truth, abs=0.05)
    assert "unlike" in row.note


def test_a_prior_narrows_the_interval_and_may_hold_zeros():
    arrays = making.predictions(n=1000, blur=1, mix=[0.5, 0.5, 0, 0])
    free, stated = accuracy(arrays), accuracy(arrays, class_prior=[1, 1, 0, 0])
    assert stated.high - stated.low < free.high - free.low
    assert stated.low <= stated.truth <= stated.high
    assert np.isnan(
        making.pick(
            fedgauge.estimate(arrays, class_prior="0=0.5,1=0.5"), metric="recall_2"
        ).estimate
    )


def test_predicted_classes_alone_fall_back_on_agreement():
    arrays = making.predictions(n=1000, blur=0.5)
    arrays |= {
        f"{side}_preds": arrays.pop(f"{side}_logits").argmax(axis=2) for side in ("id", "ood")
    }
    results = fedgauge.estimate(arrays)
    row, atc = making.pick(results, metric="accuracy"), making.pick(results, "atc", "accuracy")
    assert row.low <= row.truth <= row.high
    assert "agreement alone" in row.note
    assert np.isnan(atc.estimate)
    assert "needs logits" in atc.note


def test_two_classes_have_an_auc():
    row = making.pick(fedgauge.estimate(making.predictions(classes=2, n=1000)))
    assert row.estimate == pytest.approx(row.truth, abs=0.03)


def test_auc_on_novel_cases_does_not_rule_out_chance():
    arrays = making.predictions(classes=2, n=1000)
    row = making.pick(fedgauge.estimate(arrays | {"ood_logits": 3 * arrays["ood_logits"]}))
    assert row.future_low <= 0.5 < row.estimate


def test_checkpoints_that_all_agree_cannot_pass_a_model():
    arrays = making.predictions()
    arrays |= {key: np.repeat(arrays[key][:1], 13, axis=0) for key in ("id_logits", "ood_logits")}
    results = fedgauge.estimate(arrays, minimum="accuracy=0.3")
    by_confidence = ["auto", "source", "ac", "doc", "atc", "cot", "cott"]
    silent = results[~results.estimator.isin(by_confidence)]
    assert silent.estimate.isna().all()
    assert silent.note.str.contains("agree|pairs").all()
    assert "own confidence" in making.pick(results, metric="accuracy").note
    assert results.attrs["verdict"] == "collect_labels"
    assert "one_opinion" in results.attrs["reason_codes"]


def test_no_sum_by_class_rests_on_fewer_than_min_cell_cases():
    labels = np.repeat([0, 1, 2, 3], [40, 15, 2, 3])
    outputs = ClassScores.of_logits(lambda index: np.eye(4)[labels] * (1 + index), 2)
    output, scaling = (
        EnsembleOutput.of(outputs, np.arange(2)),
        Scaling(temperature=1, bias=np.zeros(4)),
    )
    scores = EnsembleScores.of(
        output, scaling, labels, {"0": outputs.decisions(0)}, Patients(len(labels)), 10
    )
    assert (
        scores.bin_classes.sum(axis=1).tolist() == scores.hits["0"][0].tolist() == [40, 0, 0, 0, 20]
    )
    assert not scores.bin_sums[1:4].any()


def simulated_site(rng, n, missed=0.0):
    scaled = rng.random((n, 2))
    log_odds = 5 * (scaled[:, 0] - 0.5)
    true = rng.normal(0, 0.4) + rng.normal(1, 0.15) * log_odds + missed * (scaled[:, 1] - 0.5)
    covariates = Covariates(scaled, np.zeros(2), np.ones(2), np.zeros(2), np.arange(2))
    return RiskScores(log_odds, log_odds, 0.5, covariates), (
        rng.random(n) < special.expit(true)
    ).astype(int)


def source_from(rng, sites, missed=0.0):
    source_moments = moments(simulated_site(rng, 2000)[0], 10)
    federation = FederationMoments(
        moments=source_moments, centre=0, auc_error=0.02, level_error=0.1, slope_error=0.1
    )
    evidence = {
        str(site): SiteEvidence.of(*simulated_site(rng, 400, missed), Patients(400), 0, 10)
        for site in range(sites)
    }
    unused = {"validation": {}, "federation_auc": 0.8, "profiles": [], "measured": {}, "points": {}}
    summary = RiskSummary(
        threshold=0.5, gain={"a": 1, "b": 0}, federation=federation, evidence=evidence, **unused
    )
    return summary.source_for(None, ["a", "b"])


ESTIMATED = [metric for metric in Binary().label_free_metrics if metric.name != "flagged"]


def auto_estimates(scores, source):
    auto = RiskAuto(Target(Binary(), scores, Patients(scores.n)), source)
    return auto.estimates("global", scores.decisions(), ESTIMATED)


def test_table_intervals_cover_nine_sites_in_ten():
    rng, held = np.random.default_rng(0), []
    for _ in range(10):
        source = source_from(rng, 30)
        for _ in range(30):
            scores, labels = simulated_site(rng, 300)
            truth = measure(ESTIMATED, scores.decisions(), labels)
            held.append(
                [r.low <= truth[r.metric] <= r.high for r in auto_estimates(scores, source)]
            )
    # Sensitivity and specificity have a margin for a misfit that these simulated sites lack.
    assert np.mean(held, axis=0) == pytest.approx([0.9, 0.93, 0.93, 0.9, 0.9, 0.9], abs=0.06)


def test_outside_sites_show_a_missed_predictor_and_narrow_the_interval():
    rng = np.random.default_rng(0)
    aided, unaided = source_from(rng, 40, missed=2), source_from(rng, 0)
    assert 1 < aided.effects.weights[3] < 2
    scores, labels = simulated_site(rng, 5000, missed=2)
    rows = [auto_estimates(scores, source)[0] for source in (aided, unaided)]
    assert rows[0].high - rows[0].low < rows[1].high - rows[1].low
    assert rows[0].low < auc(scores.raw, labels) < rows[0].high
    assert "no_outside_sites" in rows[1].notes


def test_outside_sites_that_all_do_far_worse_are_believed():
    offsets = np.random.default_rng(0).normal(-0.17, 0.03, 15)
    assert predict_new_site(offsets, np.full(15, 0.02**2), 0.01, 0.05).mean == pytest.approx(
        offsets.mean(), abs=0.005
    )


@pytest.mark.parametrize("claimed", [0.7, 0.95, 0.35])
def test_an_audit_covers_even_where_the_free_estimate_is_badly_wrong(claimed):
    rng, held = np.random.default_rng(0), []
    bounds = {"low": claimed - 0.04, "high": claimed + 0.04}
    free = Estimate(
        estimator="auto",
        metric="accuracy",
        estimate=claimed,
        **bounds,
        **{f"future_{k}": v for k, v in bounds.items()},
    )
    for _ in range(200):
        chance = rng.beta(3.5, 1.5, 1000)
        right = (rng.random(1000) < chance).astype(float)
        value, gain = corrected_for_case_mix(
            mean_statistic(right[:100]), mean_statistic(chance[:100]), mean_statistic(chance)
        )
        row = audited(ACCURACY, free, value, 100 * gain / 0.9, 100)
        held.append(row.low <= right.mean() <= row.high)
    assert np.mean(held) >= 0.86
