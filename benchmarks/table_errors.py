"""Table estimators, audits, data checks and verdicts, at each outside site of one cached run."""

import numpy as np
import pandas as pd

from benchmarks.faults import faulty_copies
from benchmarks.table_runs import RANDOM_SITES, TableRun
from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.assessment.risk import RiskEvaluation
from fedgauge.assessment.verdict import decide
from fedgauge.estimators.intervals import Z
from fedgauge.estimators.risk.auto import auto_estimates
from fedgauge.inputs.tables.schema import encode
from fedgauge.inputs.tables.table import Table, table_from_frame
from fedgauge.metrics.auc import auc, auc_statistic
from fedgauge.metrics.definitions import AUC, RISK_METRICS, measure
from fedgauge.records import derive_seed
from fedgauge.release.folder import Release
from fedgauge.release.trees import TreePredictor
from fedgauge.report.ehr_tables import model_comparison, site_performance
from fedgauge.report.estimator_errors import scored_rows
from fedgauge.scores import ALL, RiskScores
from tools.studies import layout_of

MINIMUMS = (0.65, 0.70, 0.75, 0.80)
_AUDIT, _AUDITED_FROM, _DRAWS = 100, 200, 5
_FAULTY_SITES = 12  # in each run; over ten seeds nearly every site has its turn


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
            checks = _checks(store.table(), predictor)
            found += _verdicts(evaluation, checks, auc(raw, labels), oss[site])
            if site in faulty:
                own = np.random.default_rng(derive_seed(site))
                found += _faults(store.table().cells, predictor, own)
        rows += [row | {"site": site} for row in found]
    return [row | {"set": cached.table, "seed": cached.seed} for row in rows]


def _estimates(site: RiskEvaluation, labels: np.ndarray) -> list[dict]:
    truth = measure(RISK_METRICS, site.scores.decisions(), labels, min_cell=10)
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


def _checks(table: Table, predictor: TreePredictor) -> list[Check]:
    encoded = encode(table, predictor.schema, checked_later=True)
    return TableChecks(table, encoded, predictor.schema, predictor.summary.gain).run()


def _verdicts(site: RiskEvaluation, checks: list[Check], truth: float, oss: float) -> list[dict]:
    best, n = {row.metric: row for row in site.auto(ALL, None)}, site.scores.n
    too_few = site.too_few(n, best)
    return [
        {"kind": "verdict", "minimum": minimum, "truth": truth, "oss": oss}
        | {"verdict": decide(best, [(AUC, minimum)], checks, too_few, lambda _: 1, n)[0]}
        | {"note": " ".join(check.message for check in checks if check.severity == "problem")}
        for minimum in MINIMUMS
    ]


def _faults(cells: pd.DataFrame, predictor: TreePredictor, rng: np.random.Generator) -> list[dict]:
    rows = []
    for fault, column, broken in faulty_copies(
        cells, predictor.schema, predictor.summary.gain, rng
    ):
        checks = _checks(table_from_frame(broken, "rows"), predictor)
        caught = any(check.severity == "problem" and column in check.columns for check in checks)
        rows.append({"kind": "fault", "fault": fault, "column": column, "caught": caught})
    return rows
