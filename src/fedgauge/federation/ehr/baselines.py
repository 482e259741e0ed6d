"""baselines for tables: the simple estimators, and the local-only and pooled models."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.gate import let_out
from fedgauge.disclosure.metrics import can_rank
from fedgauge.estimators.risk import comparisons as simple
from fedgauge.estimators.risk.calibration import fit_calibration, threshold_for_sensitivity
from fedgauge.federation.ehr.learners import learner_for
from fedgauge.federation.ehr.site_scores import (
    ScoresRequest,
    Sized,
    Truth,
    safe_to_send,
    schema_of,
    truth_tables,
)
from fedgauge.federation.ehr.training import KNOWN_ROWS, Trained, scorable_sites
from fedgauge.federation.messages import Estimates
from fedgauge.federation.roster import Roster
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.auc import auc_statistic
from fedgauge.metrics.statistic import Statistic
from fedgauge.parameters.groups import Ehr
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients
from fedgauge.records import Arrays, FloatArray, IntArray, Json, Record, derive_seed
from fedgauge.scores import Decisions
from fedgauge.store.sites import SiteStore


def baselines(task: Task) -> Json:
    training, roster, estimates = task.given["federated_training"], task.roster, []
    trained = Trained(**training["trained"])
    measured = scorable_sites(training, task.study.ofa, KNOWN_ROWS)
    local = task.sites.ask(train_local_only, roster.federation, trained.request, least=task.least)
    for site, reply in task.sites.ask_outside(concordance, roster.outside, trained.request).items():
        others = [values for name, values in measured.items() if name != site]
        rows = [*simple.source_estimates(trained.source), *simple.site_mean_estimates(others)]
        estimates += task.site_rows(site, rows + reply.estimates)
    tables = truth_tables({site: reply.truth for site, reply in local.items()}, "local")
    gains = [{"site": site, **dict(reply.gain)} for site, reply in local.items() if reply.gain]
    return {"estimates": estimates, "gains": gains} | tables


@declares(
    "How a model that was trained here alone does on the test rows, and by how much the federated "
    "model's AUC differs from its AUC."
)
class LocalModel(Record):
    """`gain` is the federated model's AUC less the local one's, unless there are too few events."""

    truth: Truth
    gain: Sized | None


@at_site("train")
def train_local_only(site: Site, request: ScoresRequest) -> LocalModel:
    """Train on this site's rows only, with the federation's settings, and score the test rows."""
    settings, features, labels = site.study.ehr, site.arrays["features"], site.arrays["labels"]
    training, validation = site.rows(Split.TRAINING), site.rows(Split.VALIDATION)
    learner, seed = learner_for(settings, schema_of(site)), site.seed("boost")
    model = learner.train_centrally(
        features[training], labels[training], seed, site.min_cell, site.patients(training)
    )
    margins = learner.margins(model, features)
    cut = _least_flagged_margin(margins[validation], labels[validation], settings)
    truth = Truth.of(Decisions(margins >= cut, margins), site.arrays, [Split.TEST], site.min_cell)

    test = site.rows(Split.TEST)
    patients = site.patients(test)
    events = patients.count_with(labels[test] == 1)
    if not (truth.measured and can_rank(events, patients.count, max(site.min_cell, 2))):
        return LocalModel(truth=truth, gain=None)
    federated = request.scores_at(site).raw[test]
    return LocalModel(truth=truth, gain=_auc_gain(federated, margins[test], labels[test], patients))


def _auc_gain(first: FloatArray, second: FloatArray, labels: IntArray, patients: Patients) -> Sized:
    """One model's AUC less another's on the same cases, with the precision of DeLong's test."""
    one, other = (auc_statistic(scores, labels.astype(float)) for scores in (first, second))
    sizes = np.bincount(labels)
    influence = (one.influence - other.influence) * np.sqrt(sizes / (sizes - 1))[labels]
    paired = Statistic(one.value - other.value, influence, weights=one.weights).by_patient(patients)
    # Models that happen to order every pair alike could still differ by a pair.
    return Sized.of(paired.value, 1 / max(paired.case_mix_variance, sizes.prod() ** -2.0))


@at_site("evaluate")
def concordance(site: Site, request: ScoresRequest) -> Estimates:
    scores = request.scores_at(site)
    return safe_to_send(simple.concordance_estimates(scores), scores, site)


def pooled_performance(
    stores: Mapping[str, SiteStore], roster: Roster, schema: TableSchema, study: Study
) -> Json:
    """Train on all training rows at once, which is possible only where sites share a machine."""
    federation = [stores[site].prepared(roster.key)[0] for site in roster.federation]

    def pooled(name: str, split: Split) -> np.ndarray:
        return np.concatenate([site[name][site["split"] == split] for site in federation])

    settings, seed = study.ehr, derive_seed(study.seed, "pooled")
    features, labels = pooled("features", Split.TRAINING), pooled("labels", Split.TRAINING)
    learner = learner_for(settings, schema)
    model = learner.train_centrally(features, labels, seed, study.min_cell)
    margins = learner.margins(model, pooled("features", Split.VALIDATION))
    cut = _least_flagged_margin(margins, pooled("labels", Split.VALIDATION), settings)

    def truth_at(prepared: Arrays) -> Truth:
        margins = learner.margins(model, prepared["features"])
        decisions = Decisions(margins >= cut, margins)
        found = Truth.of(decisions, prepared, [Split.TEST, Split.OUTSIDE], study.min_cell)
        return let_out(found, study.min_cell)

    replies = {site: truth_at(stores[site].prepared(roster.key)[0]) for site in roster.everyone}
    return truth_tables(replies, "pooled")


def _least_flagged_margin(margins: FloatArray, labels: IntArray, settings: Ehr) -> float:
    """A comparison model's threshold, chosen on its validation rows as the global model's is."""
    calibration = fit_calibration(margins, labels)
    risks = calibration.risk(margins)

    def count_found(threshold: float) -> tuple[float, float]:
        return float(labels[risks >= threshold].sum()), 0.0

    threshold = settings.threshold or threshold_for_sensitivity(
        risks, float(labels.sum()), settings.target_sensitivity, count_found
    )
    return float((special.logit(threshold) - calibration.intercept) / calibration.slope)
