"""baselines for tables: the simple estimators, and the local-only and pooled models."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from fedgauge.disclosure.gate import let_out
from fedgauge.estimators.risk import comparisons as simple
from fedgauge.estimators.risk.calibration import fit_calibration, threshold_for_sensitivity
from fedgauge.federation.ehr.site_scores import ScoresRequest, Truth, safe_to_send, truth_tables
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.messages import Empty, Estimates
from fedgauge.federation.roster import Roster
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters import Ehr, Study
from fedgauge.records import Arrays, FloatArray, IntArray, Json, derive_seed
from fedgauge.scores import Decisions
from fedgauge.store.sites import SiteStore


def baselines(task: Task) -> Json:
    training, roster, estimates = task.given["federated_training"], task.roster, []
    trained, measured = Trained(**training["trained"]), scorable_sites(training, task.study.ofa)
    local = task.sites.ask(train_local_only, roster.federation, Empty(), least=task.least)
    for site, reply in task.sites.ask_outside(concordance, roster.outside, trained.request).items():
        others = [values for name, values in measured.items() if name != site]
        rows = [*simple.source_estimates(trained.source), *simple.site_mean_estimates(others)]
        estimates += task.site_rows(site, rows + reply.estimates)
    return {"estimates": estimates} | truth_tables(local, "local")


@at_site("train")
def train_local_only(site: Site, request: Empty) -> Truth:
    """Train on this site's rows only, with the federation's settings, and score the test rows."""
    settings, features, labels = site.study.ehr, site.arrays["features"], site.arrays["labels"]
    training, validation = site.rows(Split.TRAINING), site.rows(Split.VALIDATION)
    seed = site.seed("boost")
    model = boosting.train_centrally(
        features[training], labels[training], settings, seed, site.min_cell, site.patients(training)
    )
    margins = forest.margins(model, features, settings.missing)
    cut = _least_flagged_margin(margins[validation], labels[validation], settings)
    return Truth.of(Decisions(margins >= cut, margins), site.arrays, [Split.TEST], site.min_cell)


@at_site("evaluate")
def concordance(site: Site, request: ScoresRequest) -> Estimates:
    scores = request.scores_at(site)
    return safe_to_send(simple.concordance_estimates(scores), scores, site)


def pooled_performance(stores: Mapping[str, SiteStore], roster: Roster, study: Study) -> Json:
    """Train on all training rows at once, which is possible only where sites share a machine."""
    federation = [stores[site].prepared(roster.key)[0] for site in roster.federation]

    def pooled(name: str, split: Split) -> np.ndarray:
        return np.concatenate([site[name][site["split"] == split] for site in federation])

    settings, seed = study.ehr, derive_seed(study.seed, "pooled")
    features, labels = pooled("features", Split.TRAINING), pooled("labels", Split.TRAINING)
    model = boosting.train_centrally(features, labels, settings, seed, study.min_cell)
    margins = forest.margins(model, pooled("features", Split.VALIDATION), settings.missing)
    cut = _least_flagged_margin(margins, pooled("labels", Split.VALIDATION), settings)

    def truth_at(prepared: Arrays) -> Truth:
        margins = forest.margins(model, prepared["features"], settings.missing)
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
