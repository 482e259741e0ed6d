"""Table estimators, audits, data checks and verdicts, at each outside site of one cached run."""

import numpy as np
import pandas as pd

from benchmarks.faults import faulty_copies
from benchmarks.table_runs import DEALT, TableRun
from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.assessment.risk import shortage_of
from fedgauge.assessment.verdict import decide
from fedgauge.estimators.influence import auc_reading
from fedgauge.estimators.intervals import Z
from fedgauge.estimators.ranking import auc
from fedgauge.estimators.risk.auto import Patients, auto_estimates
from fedgauge.estimators.risk.metrics import measure
from fedgauge.estimators.risk.site_evidence import SiteEffects
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table, table_from_frame
from fedgauge.pipelines.stages import layout_of
from fedgauge.records import derive_seed
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.release.trees import TableSource, patients_of
from fedgauge.report.ehr_tables import model_comparison, site_performance
from fedgauge.report.estimator_errors import scored_rows

MINIMUMS = (0.65, 0.70, 0.75, 0.80)
_AUDIT, _AUDITED_FROM, _DRAWS = 100, 200, 5
_FAULTY_SITES = 12  # in each run; over ten seeds nearly every site has its turn


def measure_run(cached: TableRun) -> list[dict]:
    """Rows of several kinds, told apart by `kind`."""
    run, layout = cached.load(), layout_of(cached.study, "ehr")
    release = Release.open(layout.release)
    schema, source = release.read(TableSchema, SCHEMA), release.read(TableSource, SOURCE)
    stored = scored_rows(run, run.estimates())
    rows = stored[stored.estimator != "auto"].assign(kind="estimate").to_dict("records")
    rows += model_comparison(run, site_performance(run)).assign(kind="model").to_dict("records")
    oss = stored[stored.estimator == "ofa"].set_index("site").oss
    rng = np.random.default_rng(derive_seed(cached.table, cached.seed))
    faulty = set(rng.permutation(list(source.measured))[:_FAULTY_SITES])
    for site in source.measured:
        store, effects = layout.sites[site], source.effects_for(site)
        arrays, log_odds = store.prepared()[0], source.calibration.log_odds(store.cache["global"])
        patients = patients_of(schema, arrays["features"], log_odds, source.threshold, effects)
        found = _estimates(patients, effects, arrays["labels"])
        if cached.table != DEALT:
            found += _audits(patients, effects, arrays["labels"], rng)
            checks = _checks(store.table(), schema, source)
            found += _verdicts(
                patients, effects, checks, auc(log_odds, arrays["labels"]), oss[site]
            )
            if site in faulty:
                found += _faults(
                    store.table().cells, schema, source, np.random.default_rng(derive_seed(site))
                )
        rows += [row | {"site": site} for row in found]
    return [row | {"set": cached.table, "seed": cached.seed} for row in rows]


def _estimates(patients: Patients, effects: SiteEffects, labels: np.ndarray) -> list[dict]:
    truth = measure(patients.log_odds, patients.flagged, labels, min_cell=10)
    risks = 1 / (1 + np.exp(-patients.log_odds))
    sampling = 2 * Z * np.sqrt(auc_reading(patients.log_odds, risks).noise)
    rows = []
    for kind, prevalence in (("estimate", None), ("at prevalence", float(labels.mean()))):
        for row in auto_estimates(patients, effects, prevalence):
            rows.append(
                dict(row) | {"kind": kind, "truth": truth[row.metric], "sampling": sampling}
            )
    return rows


def _audits(
    patients: Patients, effects: SiteEffects, labels: np.ndarray, rng: np.random.Generator
) -> list[dict]:
    n, rows = len(labels), []
    for broken in (False, True) * _DRAWS * (n >= _AUDITED_FROM):
        truth = labels.copy()
        if broken:
            shuffled = rng.choice(n, round(0.6 * n), replace=False)
            truth[shuffled] = truth[rng.permutation(shuffled)]
        sample, audit = rng.choice(n, _AUDIT, replace=False), np.full(n, -1)
        audit[sample] = truth[sample]
        alone = auc(patients.log_odds[sample], truth[sample])
        about = {
            "kind": "audit",
            "broken": broken,
            "truth": auc(patients.log_odds, truth),
            "alone": alone,
        }
        rows.append(dict(auto_estimates(patients, effects, audit=audit)[0]) | about)
    return rows


def _checks(table: Table, schema: TableSchema, source: TableSource) -> list[Check]:
    return TableChecks(table, encode(table, schema, checked_later=True), schema, source.gain).run(
        None
    )


def _verdicts(
    patients: Patients, effects: SiteEffects, checks: list[Check], truth: float, oss: float
) -> list[dict]:
    best, n = {row.metric: row for row in auto_estimates(patients, effects)}, len(patients.flagged)
    shortage = shortage_of(n, best["prevalence"].estimate)
    return [
        {"kind": "verdict", "minimum": minimum, "truth": truth, "oss": oss}
        | {"verdict": decide(best, {"auc": minimum}, checks, shortage, lambda _: 1, n)[0]}
        | {"note": " ".join(check.message for check in checks if check.severity == "problem")}
        for minimum in MINIMUMS
    ]


def _faults(
    cells: pd.DataFrame, schema: TableSchema, source: TableSource, rng: np.random.Generator
) -> list[dict]:
    rows = []
    for fault, column, broken in faulty_copies(cells, schema, source.gain, rng):
        checks = _checks(table_from_frame(broken, "rows"), schema, source)
        caught = any(check.severity == "problem" and column in check.columns for check in checks)
        rows.append({"kind": "fault", "fault": fault, "column": column, "caught": caught})
    return rows
