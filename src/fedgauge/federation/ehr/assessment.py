"""assessment for tables: summarise the source, run `auto` at outside sites, and release."""

import logging

import numpy as np

from fedgauge.assessment.checks.reference import Reference
from fedgauge.assessment.checks.sites import check_site
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.evaluation import evaluate
from fedgauge.disclosure.cells import is_mixed, may_give_outcomes
from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError
from fedgauge.estimators.risk import site_evidence
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import SiteEvidence
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.estimators.risk.source import RiskSource
from fedgauge.estimators.risk.tally import interval_over_sites, mean_over_sites
from fedgauge.estimators.target import Target
from fedgauge.federation.ehr.learners import learner_for
from fedgauge.federation.ehr.site_scores import ScoresRequest, safe_to_send, schema_of
from fedgauge.federation.ehr.training import KNOWN_ROWS, Trained, learner_of, scorable_sites
from fedgauge.federation.messages import Estimates
from fedgauge.federation.model_card import federation_card
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters.groups import Ehr
from fedgauge.records import Arrays, Floats, Json, Record
from fedgauge.release.builder import ValidationData
from fedgauge.release.federated import ENCODER, FederatedSummary
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import ModelCard, SiteRecord
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.tensors import tensor_bytes

logger = logging.getLogger(__name__)

_ENOUGH_TEST_EVENTS = 100  # the usual rule of thumb for validating a model


def assessment(task: Task) -> Json:
    """Return the outside sites' `auto` estimates, and the parts of the release."""
    trained = Trained(**task.given["federated_training"]["trained"])
    schema = TableSchema(**task.given["data_prep"]["schema"])
    validation = trained.validation
    summary = _summarise_source(task, trained, validation)
    card = model_card(task, schema, summary, validation)

    def source_without(site: str | None) -> RiskSource:
        return summary.source_for(site, schema.input_names).without_other_sites()

    from_all = source_without(None)
    # The data checks need none of what single outside sites sent, which is large.
    for_checks = summary.model_copy(
        update={"evidence": {}, "measured": {}, "points": {}, "fitted_on": []}
    )
    knows_enough_sites = Reference.of_release(schema, summary).can_pass_without_labels

    def request(site: str) -> AssessRequest:
        source = source_without(site) if site in summary.evidence else from_all
        return AssessRequest(
            **dict(trained.request),
            source=source,
            summary=for_checks,
            knows_enough_sites=knows_enough_sites,
        )

    release = {"card": card, "schema": schema, "summary": summary}
    return task.estimates_at_sites(assess, request) | {"release": release}


def release_contents(
    parts: Json, settings: Ehr, training: Json, checkpoints: CheckpointFolder, encoder: Arrays
) -> ReleaseContents:
    """`parts` are what `assessment` returned for the release."""
    trained = Trained(**training["trained"])
    card, schema = ModelCard(**parts["card"]), TableSchema(**parts["schema"])
    cautions = checkpoints.about(trained.checkpoints[0].name).cautions
    for caution in cautions:
        logger.warning("%s", caution)
    card = card.model_copy(update={"cautions": [*card.cautions, *cautions]})
    learner = learner_for(settings, schema)
    files = learner.files(trained.model(learner, checkpoints))
    if encoder:
        files[ENCODER] = tensor_bytes(encoder, {})
    return ReleaseContents(card, schema, FederatedSummary(**parts["summary"]), files)


def _summarise_source(task: Task, trained: Trained, validation: ValidationData) -> FederatedSummary:
    training = task.given["federated_training"]
    ofa = task.given["ofa"]
    roster = task.roster
    replies = task.sites.ask(
        summarise_predictors, roster.federation, trained.request, least=task.least
    ).values()
    labelled = [site for site in roster.outside if roster.sites[site].events is not None]
    request = ResidualsRequest(**dict(trained.request), centre=trained.centre)
    evidence = {row["site"]: row["evidence"] for row in training.get("evidence", [])}
    return FederatedSummary(
        missing=task.study.ehr.missing,
        calibration=trained.calibration,
        threshold=trained.threshold,
        gain={row["column"]: row["gain"] for row in training["importance"]},
        validation=trained.source,
        federation_auc=trained.federation_auc,
        federation=validation.with_moments(np.sum([reply.moments for reply in replies], axis=0)),
        profiles=list(ofa["profiles"].values()),
        evidence=evidence | task.sites.ask_outside(summarise_residuals, labelled, request),
        measured=scorable_sites(training, task.study.ofa, KNOWN_ROWS),
        points=ofa["points"],
        relations=Relations.pooled([reply.relations for reply in replies]),
        fitted_on=[reply.sketch for reply in replies],
    )


@declares(
    "Weighted sums of each predictor and of its square, after rare and extreme values are recoded."
)
class Moments(Record):
    """What a federation site sends about the predictors of the rows that the model learnt from."""

    moments: Floats
    relations: Relations
    sketch: Sketch


@at_site("evaluate")
def summarise_predictors(site: Site, request: ScoresRequest) -> Moments:
    rows = np.concatenate([site.rows(Split.TRAINING), site.rows(Split.VALIDATION)])
    scores = request.scores_at(site).cases(rows)
    cell = site.cell(rows)
    return Moments(
        moments=site_evidence.moments(scores, cell),
        relations=Relations.of(scores.covariates, cell),
        sketch=Sketch.of(scores.covariates.values, rows, cell),
    )


class ResidualsRequest(ScoresRequest):
    centre: float


@at_site("evaluate")
def summarise_residuals(site: Site, request: ResidualsRequest) -> SiteEvidence:
    rows = np.flatnonzero(site.arrays["labels"] != UNLABELLED)
    labels = site.arrays["labels"][rows]
    if not may_give_outcomes(labels, site.patients(rows), site.min_cell):
        raise InputError("It has too few labelled patients, or too few of one outcome.")
    scores = request.scores_at(site).cases(rows)
    return SiteEvidence.of(scores, labels, site.patients(rows), request.centre, site.min_cell)


class AssessRequest(ScoresRequest):
    """Asks an outside site to check its data against `summary`, and to run `auto`."""

    source: RiskSource
    summary: FederatedSummary
    knows_enough_sites: bool


@at_site("evaluate")
def assess(site: Site, request: AssessRequest) -> Estimates:
    """The data checks and `auto`, by the code behind `fedgauge assess`. They are given no label."""
    scores = request.scores_at(site)
    target = Target(Binary(), scores, site.patients(), min_cell=site.min_cell)
    features = site.arrays["features"]
    checks = check_site(
        schema_of(site), features, request.summary, site.cell(), request.knows_enough_sites
    )
    messages = [check.message() for check in checks]
    cohort = Cohort(site.name, target, Labels.unknown(scores.n), messages)
    metrics = target.outcome.label_free_metrics
    found = evaluate(cohort, request.source, metrics=metrics, study_stage="assessment")
    return safe_to_send(found.estimates, scores, site).model_copy(update={"checks": checks})


def model_card(
    task: Task, schema: TableSchema, summary: FederatedSummary, validation: ValidationData
) -> ModelCard:
    """Make the card of a federation's model for a table."""
    training, learner = task.given["federated_training"], learner_of(task)
    names = [metric.name for metric in Binary().compared_metrics]
    measured = {
        row["site"]: (row["labelled"], {name: row.get(name) for name in names})
        for row in training["performance"]
        if row["rows"] == "test" or (row["rows"] == "outside" and row["site"] in summary.measured)
    }
    predictors = f"{len(schema.columns)} columns of a patient's record"
    left_out = [
        SiteRecord(
            name=row["site"],
            federated=True,
            n=task.roster.sites[row["site"]].n or 0,
            n_measured=row["labelled"],
            measured={name: row.get(name) for name in names},
        )
        for row in training["performance"]
        if row["rows"] == "left_out"
    ]
    model = Trained(**training["trained"]).model(learner, task.layout.checkpoints)
    description = learner.for_card(model)
    if task.study.is_private:
        description["model"] = "Logistic regression, federated, with differential privacy"
    if learner.kind == "logistic":
        description["model"] += (
            f". Calibrated, its log odds are {summary.calibration.intercept:.6g} + "
            f"{summary.calibration.slope:.6g} × the sum of its terms"
        )
    return federation_card(
        task,
        learner.kind,
        Binary(),
        task.study.ehr.minimum,
        measured,
        validation.objections(task.study.min_cell),
        task=f'predict "{schema.outcome.column}" from {predictors}',
        threshold=summary.threshold,
        tested=_all_test_rows(task),
        left_out=left_out,
        other_cautions=[*training.get("warnings", []), *_few_test_events(task)],
        **description,
    )


def _few_test_events(task: Task) -> list[str]:
    """Say how uncertain the card's test figures are, if they rest on few events."""
    tallies = [row for row in task.given["federated_training"]["tallies"] if row["rows"] == "test"]
    events = sum(row["events"] for row in tallies)
    others = sum(row["labelled"] for row in tallies) - events
    auc, sensitivity = (interval_over_sites(tallies, name) for name in ("auc", "sensitivity"))
    if events >= _ENOUGH_TEST_EVENTS or not is_mixed(events, others, task.study.min_cell):
        return []
    if np.isnan([auc, sensitivity]).any():
        return [f"The test figures rest on only {events} events."]
    return [
        f"The test figures rest on only {events} events. The 90% interval is {auc[0]:.2f} to "
        f"{auc[1]:.2f} for the AUC, and {sensitivity[0]:.2f} to {sensitivity[1]:.2f} for the "
        "sensitivity."
    ]


def _all_test_rows(task: Task) -> SiteRecord | None:
    tallies = [row for row in task.given["federated_training"]["tallies"] if row["rows"] == "test"]
    if not tallies:
        return None
    means = mean_over_sites(tallies)
    return SiteRecord(
        name="All together",
        federated=True,
        n=sum(task.roster.sites[row["site"]].n or 0 for row in tallies),
        n_measured=sum(row["labelled"] for row in tallies),
        measured={metric.name: means[metric.name] for metric in Binary().compared_metrics},
    )
