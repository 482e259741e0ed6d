"""Table estimators, audits, data checks and verdicts, at each outside site of one cached run."""

import numpy as np

from benchmarks import table_checks
from benchmarks.table_runs import RANDOM_SITES, TableRun
from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.evaluation import Basis, Requirement
from fedgauge.assessment.risk import RiskEvaluation
from fedgauge.assessment.verdict import decide
from fedgauge.estimators.intervals import Z
from fedgauge.estimators.measured import measured_estimates
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.auto import auto_estimates
from fedgauge.metrics.auc import auc, auc_statistic
from fedgauge.metrics.definitions import AUC, RISK_METRICS, measure
from fedgauge.records import derive_seed
from fedgauge.release.folder import Release
from fedgauge.release.trees import TreePredictor
from fedgauge.report.ehr_tables import model_comparison, site_performance
from fedgauge.report.estimator_errors import scored_rows
from fedgauge.scores import ALL, Decisions, RiskScores
from tools.studies import layout_of

MINIMUMS = (0.65, 0.70, 0.75, 0.80)
_AUDIT, _AUDITED_FROM, _DRAWS = 100, 200, 5
_FAULTY_SITES = 4  # in each run


def measure_run(cached: TableRun) -> list[dict]:
    """Rows of several kinds, told apart by `kind`."""
    run, layout = cached.load(), layout_of(cached.study, "ehr")
    predictor = TreePredictor(Release.open(layout.release))
    summary, stored = predictor.summary, scored_rows(run, run.estimates())
    rows = stored[stored.estimator != "auto"].assign(kind="estimate").to_dict("records")
    rows += model_comparison(run, site_performance(run)).assign(kind="model").to_dict("records")
    oss = stored[stored.estimator == "ofa"].set_index("site").oss
    rng = np.random.default_rng(derive_seed(cached.table, cached.seed))
    faulty = set(rng.permutation(list(summary.measured))[:_FAULTY_SITES])
    for site in summary.measured:
        store = layout.sites[site]
        arrays, raw = store.prepared()[0], store.cache["global"]
        covariates, labels = predictor.schema.covariates(arrays["features"]), arrays["labels"]
        scores = RiskScores(raw, summary.calibration.log_odds(raw), summary.threshold, covariates)
        evaluation = RiskEvaluation(scores, summary, site=site)
        found = _estimates(evaluation, labels)
        if cached.table != RANDOM_SITES:
            found += _audits(evaluation, labels, rng)
            cells, own = store.table().cells, np.random.default_rng(derive_seed(site))
            checks = table_checks.problems(cells, predictor)
            found += _verdicts(evaluation, checks, auc(raw, labels), oss[site])
            found += _degraded(evaluation, labels, rng)
            if site in faulty:
                found += table_checks.faults(cells, predictor, own)
                found += table_checks.false_alarms(cells, predictor)
        rows += [row | {"site": site} for row in found]
    return [row | {"set": cached.table, "seed": cached.seed} for row in rows]


def _estimates(site: RiskEvaluation, labels: np.ndarray) -> list[dict]:
    truth = measure(RISK_METRICS, site.scores.decisions(), labels)
    sampling = 2 * Z * np.sqrt(auc_statistic(site.scores.raw, site.scores.risk).outcome_variance)
    return [
        row.row() | {"kind": kind, "truth": truth[row.metric], "sampling": sampling}
        for kind, prevalence in (("estimate", None), ("at prevalence", float(labels.mean())))
        for row in auto_estimates(site.adjusted, site.effects, prevalence)
    ]


def _audits(site: RiskEvaluation, labels: np.ndarray, rng: np.random.Generator) -> list[dict]:
    n, raw, rows = len(labels), site.scores.raw, []
    for broken in (False, True) * _DRAWS * (n >= _AUDITED_FROM):
        truth = labels.copy()
        if broken:
            shuffled = rng.choice(n, round(0.6 * n), replace=False)
            truth[shuffled] = truth[rng.permutation(shuffled)]
        sample, audit = rng.choice(n, _AUDIT, replace=False), np.full(n, -1)
        audit[sample] = truth[sample]
        aucs = {"truth": auc(raw, truth), "alone": auc(raw[sample], truth[sample])}
        rows.append(site.auto(ALL, audit)[0].row() | {"kind": "audit", "broken": broken} | aucs)
    return rows


def _degraded(site: RiskEvaluation, labels: np.ndarray, rng: np.random.Generator) -> list[dict]:
    """`measured` on 50 to 200 patients from a site where 60% of the outcomes were shuffled."""
    n, raw, truth, rows = len(labels), site.scores.raw, labels.copy(), []
    shuffled = rng.choice(n, round(0.6 * n), replace=False)
    truth[shuffled] = truth[rng.permutation(shuffled)]
    for size in (50, 100, 200) * _DRAWS * (n >= _AUDITED_FROM):
        drawn = rng.choice(n, size)
        row = measured_estimates([AUC], Decisions(raw[drawn] > 0, raw[drawn]), truth[drawn], GLOBAL)
        rows.append(row[0].row() | {"kind": "degraded", "truth": auc(raw, truth)})
    return rows


def _verdicts(site: RiskEvaluation, checks: list[Check], truth: float, oss: float) -> list[dict]:
    best = {row.metric: row for row in site.auto(ALL, None)}
    basis = Basis(ALL, best, np.full(site.scores.n, -1), False, {})
    return [
        {"kind": "verdict", "minimum": minimum, "truth": truth, "oss": oss}
        | {"verdict": decide(site, basis, [Requirement(AUC, minimum)], checks)[0]}
        | {"note": " ".join(check.message for check in checks)}
        for minimum in MINIMUMS
    ]
