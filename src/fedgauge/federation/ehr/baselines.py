"""baselines for tables: the simple estimators, and the local-only and pooled models."""

from collections.abc import Callable, Mapping

import numpy as np

from fedgauge.disclosure.gate import let_out
from fedgauge.estimators.risk import comparisons as simple
from fedgauge.estimators.risk.calibration import OutcomeBins, fit_calibration
from fedgauge.federation.ehr.site_scores import Performance, ScoresRequest, safe_to_send
from fedgauge.federation.ehr.training import Trained, Truth, choose_threshold, scorable_sites
from fedgauge.federation.messages import Empty, Estimates
from fedgauge.federation.roster import Roster
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.metrics.registry import AT_THRESHOLD
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters import Ehr, Study
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, Json, derive_seed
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
    tested = {site: reply.measured.get("test") for site, reply in local.items()}
    performance = [found.row(site, "test", "local") for site, found in tested.items() if found]
    return {"estimates": estimates, "performance": performance}


@at_site("train")
def train_local_only(site: Site, request: Empty) -> Truth:
    """Train on this site's rows only, with the federation's settings, and score the test rows."""
    settings, features, labels = site.study.ehr, site.arrays["features"], site.arrays["labels"]
    training, validation, test = map(site.rows, (Split.TRAINING, Split.VALIDATION, Split.TEST))
    seed = site.seed("boost")
    model = boosting.train_centrally(
        features[training], labels[training], settings, seed, site.min_cell, site.patients(training)
    )
    margins = forest.margins(model, features, settings.missing)
    decide = _decision_rule(OutcomeBins.of(margins[validation], labels[validation], 1), settings)
    found = Performance.of(decide(margins[test]), labels[test], site.patients(test), site.min_cell)
    if found and not 0 < labels[validation].mean() < 1:
        found = found.withholding(*AT_THRESHOLD, "flagged")
    return Truth(measured={"test": found} if found else {})


@at_site("evaluate")
def concordance(site: Site, request: ScoresRequest) -> Estimates:
    scores = request.scores_at(site)
    return safe_to_send(simple.concordance_estimates(scores), scores, site)


def pooled_performance(stores: Mapping[str, SiteStore], roster: Roster, study: Study) -> list[Json]:
    """Train on all training rows at once, which is possible only where sites share a machine."""
    federation = [stores[site].prepared(roster.key)[0] for site in roster.federation]

    def pooled(name: str, split: Split) -> np.ndarray:
        return np.concatenate([site[name][site["split"] == split] for site in federation])

    settings, seed = study.ehr, derive_seed(study.seed, "pooled")
    features, labels = pooled("features", Split.TRAINING), pooled("labels", Split.TRAINING)
    model = boosting.train_centrally(features, labels, settings, seed, study.min_cell)
    margins = forest.margins(model, pooled("features", Split.VALIDATION), settings.missing)
    validation = OutcomeBins.of(margins, pooled("labels", Split.VALIDATION), study.min_cell)
    decide, table = _decision_rule(validation, settings), []
    for site in roster.everyone:
        arrays = stores[site].prepared(roster.key)[0]
        split = Split.TEST if site in roster.federation else Split.OUTSIDE
        rows = arrays["split"] == split
        margins = forest.margins(model, arrays["features"][rows], settings.missing)
        patients = Patients.of(arrays["patients"][rows])
        found = Performance.of(decide(margins), arrays["labels"][rows], patients, study.min_cell)
        if found:
            let_out(found, study.min_cell)
            table.append(found.row(site, split.name.lower(), "pooled"))
    return table


def _decision_rule(validation: OutcomeBins, settings: Ehr) -> Callable[[FloatArray], Decisions]:
    """For a comparison model, with a threshold chosen as the global model's is."""
    if not 0 < validation.events.sum() < validation.counts.sum():
        return lambda margins: Decisions(np.zeros(len(margins), dtype=bool), margins)
    calibration = fit_calibration(validation)
    threshold = choose_threshold(validation, calibration, settings)
    return lambda margins: Decisions(calibration.risk(margins) >= threshold, margins)
