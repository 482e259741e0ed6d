"""Table estimators, audits and data checks, at each outside site of one cached run."""

import numpy as np

from benchmarks import table_checks
from benchmarks.table_runs import RANDOM_SITES, TableRun
from fedgauge.estimators.combined import ModelEstimator
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.estimators.risk.auto import RiskAuto
from fedgauge.estimators.risk.source import RiskSource
from fedgauge.estimators.target import Target
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.metrics.auc import auc, auc_statistic
from fedgauge.metrics.intervals import Z
from fedgauge.metrics.metric import Metric, measure
from fedgauge.metrics.registry import AUC
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import derive_seed
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release
from fedgauge.report.ehr_tables import model_comparison
from fedgauge.report.estimator_errors import scored_rows
from fedgauge.scores import RiskScores
from tools.studies import layout_of

_AUDIT = 100  # labels
_AUDITED_FROM = 200  # the fewest patients at a site that is audited
_DRAWS = 5
_FAULTY_SITES = 4  # in each run


def measure_run(cached: TableRun) -> list[dict]:
    """Return rows of several kinds, which the key `kind` tells apart."""
    run = cached.load()
    layout = layout_of(cached.study, "ehr")
    predictor = FederatedPredictor(Release.open(layout.release))
    summary = predictor.summary
    stored = scored_rows(run, run.estimates())
    rows = stored[stored.estimator != "auto"].assign(kind="estimate").to_dict("records")
    rows += model_comparison(run).assign(kind="model").to_dict("records")
    rng = np.random.default_rng(derive_seed(cached.table, cached.seed))
    faulty = set(rng.permutation(list(summary.measured))[:_FAULTY_SITES])
    for site in summary.measured:
        store = layout.sites[site]
        arrays = store.prepared()[0]
        raw = store.cache["global"]
        covariates = predictor.schema.covariates(arrays["features"])
        scores = RiskScores(raw, summary.calibration.log_odds(raw), summary.threshold, covariates)
        source = summary.source_for(site, predictor.schema.input_names)
        found = _without_labels(scores, source, arrays["labels"])
        if cached.table != RANDOM_SITES:
            found += _audits(scores, source, arrays["labels"], rng)
            if site in faulty:
                cells = store.table().cells
                site_rng = np.random.default_rng(derive_seed(site))
                found += table_checks.faults(cells, predictor, site_rng)
                found += table_checks.false_alarms(cells, predictor)
        rows += [row | {"site": site} for row in found]
    return [row | {"set": cached.table, "seed": cached.seed} for row in rows]


def _auto(
    scores: RiskScores,
    source: RiskSource,
    metrics: list[Metric],
    labels: np.ndarray,
    prior: np.ndarray | None = None,
) -> dict[str, Estimate]:
    patients = Patients(scores.n)
    auto = RiskAuto(Target(Binary(), scores, patients, prior), source)
    return (
        ModelEstimator(auto, GLOBAL, Binary(), scores.decisions(), patients, Labels(labels))
        .estimate(metrics)
        .auto
    )


def _without_labels(scores: RiskScores, source: RiskSource, labels: np.ndarray) -> list[dict]:
    metrics = Binary().compared_metrics
    truth = measure(metrics, scores.decisions(), labels)
    sampling = 2 * Z * np.sqrt(auc_statistic(scores.raw, scores.risk).outcome_variance)
    priors = {"estimate": None, "at prevalence": np.bincount(labels) / len(labels)}
    unknown = np.full(scores.n, UNLABELLED)
    return [
        row.row() | {"kind": kind, "truth": truth[row.metric], "sampling": sampling}
        for kind, prior in priors.items()
        for row in _auto(scores, source, metrics, unknown, prior).values()
    ]


def _audits(
    scores: RiskScores, source: RiskSource, labels: np.ndarray, rng: np.random.Generator
) -> list[dict]:
    """Uniform audits, of the site as it is and with 60% of its outcomes shuffled."""
    if scores.n < _AUDITED_FROM:
        return []
    rows = []
    for broken in (False, True) * _DRAWS:
        truth = labels.copy()
        if broken:
            shuffled = rng.choice(scores.n, round(0.6 * scores.n), replace=False)
            truth[shuffled] = truth[rng.permutation(shuffled)]
        drawn = rng.choice(scores.n, _AUDIT, replace=False)
        audit = np.full(scores.n, UNLABELLED)
        audit[drawn] = truth[drawn]
        row = _auto(scores, source, [AUC], audit)["auc"].row()
        row |= {"truth": auc(scores.raw, truth), "alone": auc(scores.raw[drawn], truth[drawn])}
        rows.append(row | {"kind": "audit", "broken": broken})
    return rows
