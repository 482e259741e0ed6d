"""Each quick path against a slow, obvious one, or against a library."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn import metrics

import fedgauge
from fedgauge.estimators.bins import ScoreBins
from fedgauge.estimators.classifier import confidence
from fedgauge.estimators.classifier.fedagree import AgreementEstimator, Agreements, aline_d
from fedgauge.estimators.classifier.lineage import Lineage
from fedgauge.estimators.classifier.transport import transport_plan
from fedgauge.estimators.regression import fit_line
from fedgauge.estimators.risk import ofa
from fedgauge.metrics.auc import auc, auc_statistic
from fedgauge.metrics.metric import measure, statistics
from fedgauge.metrics.sample import Sample
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.multiclass import MultiClass
from fedgauge.scores import ClassScores, Decisions

seeds = st.integers(0, 2**31)


@given(
    seeds,
    st.integers(1, 9),
    st.integers(1, 200),
    st.sampled_from([2, 3, 10, 256, 257, 1000]),
    st.sampled_from([0, -5]),
)
def test_agreement_matrix(seed, models, n, classes, least):
    rng = np.random.default_rng(seed)
    preds = least + np.where(
        rng.random((models, n)) < 0.5,
        rng.integers(classes, size=n),
        rng.integers(classes, size=(models, n)),
    )
    np.testing.assert_array_equal(
        fedgauge.agreement_matrix(preds), (preds[:, None] == preds).mean(axis=2)
    )


@pytest.mark.parametrize(
    ("models", "n", "classes"),
    [(71, 100_003, 10), (333, 1301, 1000), (1, 70_001, 2), (3, 4_000_001, 3)],
)
def test_agreement_matrix_in_tiles_and_threads(models, n, classes):
    preds = np.random.default_rng(0).integers(classes, size=(models, n), dtype=np.uint16)
    buffer = np.getbufsize()
    np.testing.assert_array_equal(
        fedgauge.agreement_matrix(preds), [(preds == row).mean(axis=1) for row in preds]
    )
    assert np.getbufsize() == buffer


def random_agreements(rng, models):
    both = rng.uniform(0.3, 0.9, (2, models, models))
    return Agreements(
        *(both + both.transpose(0, 2, 1)) / 2, rng.uniform(0.5, 0.9, models), 1000, 1000
    )


@given(seeds, st.integers(3, 9), st.floats(0.2, 1))
def test_aline_d_is_least_squares_where_that_has_one_answer(seed, models, density):
    rng = np.random.default_rng(seed)
    a, pairs = random_agreements(rng, models), np.triu(rng.random((models, models)) < density, 1)
    pairs[0, 1] = True
    i, j = np.nonzero(pairs)
    design = (np.eye(models)[i] + np.eye(models)[j]) / 2
    wanted = a.z_ood[i, j] + 0.8 * (design @ a.z_accuracy - a.z_id[i, j])
    determined = np.isclose(np.diag(np.linalg.pinv(design) @ design), 1)
    np.testing.assert_allclose(
        aline_d(a, pairs, 0.8),
        np.where(determined, np.linalg.lstsq(design, wanted)[0], np.nan),
        atol=1e-9,
    )


def test_any_strategy_can_use_equation_4():
    a = random_agreements(np.random.default_rng(0), 6)
    lineage = Lineage(client=[0, 1] * 3, round=[1, 1, 2, 2, 3, 3])
    row, line = AgreementEstimator(a, lineage, "eq4").estimate("peer", "0", 4)
    assert row.estimate == pytest.approx(
        stats.norm.cdf(line.slope * stats.norm.ppf(a.id_accuracy[4]) + line.bias)
    )
    assert "eq4" in row.note


@given(seeds, st.integers(2, 40), st.integers(1, 50))
def test_auc_measured_and_expected(seed, n, levels):
    rng = np.random.default_rng(seed)
    scores, risks = rng.integers(levels, size=n).astype(float), rng.random(n)
    weights = np.outer(risks, 1 - risks) * (1 - np.eye(n))
    wins = (np.sign(scores[:, None] - scores) + 1) / 2
    assert auc(scores, risks) == pytest.approx((weights * wins).sum() / weights.sum())
    assert auc_statistic(scores, risks).value == pytest.approx(auc(scores, risks))
    assert auc(risks, risks) == pytest.approx(auc(risks.copy(), risks))
    labels = np.append([0, 1], rng.integers(2, size=n - 2))
    assert auc(scores, labels) == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert np.isnan(auc(scores, np.ones(n)))


def test_auc_noise_is_the_variance_over_redrawn_outcomes():
    rng = np.random.default_rng(0)
    risks = special.expit(rng.normal(-1, 1.2, 300))
    drawn = [auc(risks, (rng.random(300) < risks).astype(int)) for _ in range(2000)]
    assert auc_statistic(risks, risks).outcome_variance == pytest.approx(np.var(drawn), rel=0.12)


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    margins = labels + rng.normal(-0.3, 1, 200)
    flagged = margins > 0
    recalls, precisions = (
        f(labels, flagged, average=None) for f in (metrics.recall_score, metrics.precision_score)
    )
    table = measure(Binary().label_free_metrics, Decisions(flagged, margins), labels)
    assert [table[m] for m in ("specificity", "sensitivity", "npv", "ppv")] == pytest.approx(
        [*recalls, *precisions]
    )
    outputs = ClassScores.of_logits(lambda _: np.column_stack([0 * margins, margins]), 1)
    expected = {
        "accuracy": metrics.accuracy_score(labels, flagged),
        "auc": metrics.roc_auc_score(labels, margins),
    }
    expected |= {
        "balanced_accuracy": recalls.mean(),
        "recall_a": recalls[0],
        "recall_b": recalls[1],
    }
    assert measure(MultiClass(["a", "b"]).metrics, outputs.decisions(0), labels) == pytest.approx(
        expected
    )


@given(seeds, st.sampled_from([2, 3, 11]), st.sampled_from(["labels", "probabilities", "risks"]))
def test_each_metrics_shortcut_is_its_statistics_value(seed, classes, kind):
    rng, classes = np.random.default_rng(seed), 2 if kind == "risks" else classes
    probs = rng.dirichlet([1] * classes, 200)
    outcomes = {"labels": probs.argmax(axis=1), "probabilities": probs, "risks": probs[:, 1]}[kind]
    sample = Sample(Decisions(rng.integers(classes, size=200), rng.random(200), classes), outcomes)
    every = MultiClass(list(map(str, range(classes)))).metrics
    if classes == 2:
        every += Binary().label_free_metrics
    values = {name: found.value for name, found in statistics(every, sample).items()}
    assert {metric.name: metric.value(sample) for metric in every} == pytest.approx(values)


def test_line_matches_scipy():
    x, y = np.random.default_rng(0).random((2, 12))
    ours, theirs = fit_line(x, y, flat_x="x", flat_y="y"), stats.linregress(x, y)
    assert (ours.slope, ours.bias, ours.r2, ours.p) == pytest.approx(
        (theirs.slope, theirs.intercept, theirs.rvalue**2, theirs.pvalue)
    )


def test_temperature_from_the_grid_is_the_optimum():
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=2000)
    logits = 4 * (np.eye(5)[labels] + rng.normal(0, 0.8, (2000, 5)))
    best = optimize.minimize_scalar(
        lambda t: metrics.log_loss(labels, special.softmax(logits / t, axis=1)), bounds=(0.5, 9)
    )
    assert confidence.best_temperature(
        confidence.temperature_losses(logits, labels)
    ) == pytest.approx(best.x, rel=0.01)


def test_transport_is_the_best_assignment():
    probs = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    cost = 1 - probs[:, np.repeat([0, 1, 2], [15, 9, 6])]
    best = cost[optimize.linear_sum_assignment(cost)].mean()
    assert confidence.transported_probability(
        probs, np.array([0.5, 0.3, 0.2])
    ).mean() == pytest.approx(1 - best)


@given(seeds, st.integers(1, 300), st.integers(2, 6), st.sampled_from([0.02, 1]), st.booleans())
def test_the_transport_plan_solves_its_linear_program(seed, n, classes, sharpness, ties):
    rng = np.random.default_rng(seed)
    gain, supply = rng.dirichlet([sharpness] * classes, n), rng.integers(1, 4, n).astype(float)
    gain, shares = (
        gain.round(1) if ties else gain,
        rng.integers(3, size=classes) + np.eye(classes)[0],
    )
    demand = shares / shares.sum() * supply.sum()
    plan = transport_plan(gain, supply, shares / shares.sum())
    sums = np.vstack([np.repeat(np.eye(n), classes, axis=1), np.tile(np.eye(classes), n)])
    best = optimize.linprog(-gain.ravel(), A_eq=sums, b_eq=np.append(supply, demand))
    np.testing.assert_allclose(sums @ plan.ravel(), np.append(supply, demand), atol=1e-8)
    assert plan.min() >= 0
    assert (plan * gain).sum() == pytest.approx(-best.fun, abs=1e-4)


@given(seeds, st.integers(1, 60), st.sampled_from([1, 2, 1000]))
def test_a_threshold_passes_exactly_its_count_despite_ties(seed, n, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=n).astype(float)
    for count in (0, rng.integers(n + 1), n):
        assert confidence.ScoreThreshold.passing(scores, count).share_above(
            scores
        ) == pytest.approx(count / n)


@given(seeds, st.integers(10, 300))
def test_bins_hold_min_cell_and_lose_nothing_at_one(seed, n):
    scores = np.random.default_rng(seed).random(n)
    assert ScoreBins.of(scores, 10).counts.min() >= 10
    np.testing.assert_allclose(ScoreBins.of(scores, 1).spread(), np.sort(scores))


def test_ofa_equation_1_by_hand():
    site = ofa.Profile(missing=[0.5, 0], upper_quartiles=[0.2, np.nan], centroid=[1, 1])
    federation = [
        ofa.Profile(missing=[m, 0.1], upper_quartiles=[0.6, 0.9], centroid=[0, 2])
        for m in (0.1, 0.3)
    ]
    factors = ofa.Factors.of(site, federation, n=100, prevalence=0.2, p_pred=0.5)
    assert factors.x(ofa.VARIANTS["ofa"]) == pytest.approx(4 / 100 * 0.4 * 0.4 * 2 * 0.5)


def test_ofa_leaves_out_a_zero_factor_and_explains_what_it_cannot_do():
    def factors(n, eta=1.0):
        return ofa.Factors(n=n, eta=eta, d_miss=0, d_feat=2, d_ae=1, p_pred=0.5)

    points = [ofa.Point(factors=factors(n), auc=0.8 - 10 / n) for n in (50, 100, 200, 400)]
    row = ofa.ofa_estimates(factors(80), points, 0.8, "labels")[0]
    assert (row.estimate, row.oss) == pytest.approx((0.675, 0.875))
    assert "d_miss is zero" in row.note
    for row, reason in (
        (ofa.ofa_estimates(factors(80), points[:3], 0.8, "")[0], "needs 4"),
        (ofa.ofa_estimates(factors(80, np.nan), points, 0.8, "")[0], "one class"),
    ):
        assert np.isnan(row.estimate)
        assert reason in row.note
