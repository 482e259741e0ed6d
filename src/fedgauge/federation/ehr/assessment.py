"""assessment for tables: summarise the source, run `auto` at outside sites, and release."""

import logging
import math

import numpy as np

from fedgauge.errors import InputError
from fedgauge.estimators.risk import site_evidence
from fedgauge.estimators.risk.auto import AdjustedScores, auto_estimates
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import FederationMoments, SiteEffects, SiteEvidence
from fedgauge.federation.ehr.bagging import whole_forest
from fedgauge.federation.ehr.site_scores import ScoresRequest, safe_to_send
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.messages import Estimates
from fedgauge.federation.model_card import common_card
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.definitions import RISK_METRICS, compared_metrics
from fedgauge.metrics.minimums import parse_minimum
from fedgauge.records import Arrays, Floats, Json, Record
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import ModelCard
from fedgauge.release.trees import ENCODER, MODEL, TreeSummary
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.tensors import tensor_bytes

logger = logging.getLogger(__name__)


def assessment(task: Task) -> Json:
    trained = Trained(**task.given["federated_training"]["trained"])
    summary = _summarise_source(task, trained)
    card, from_all = _model_card(task, summary), summary.effects_for(None)

    def request(site: str) -> AssessRequest:
        effects = summary.effects_for(site) if site in summary.evidence else from_all
        return AssessRequest(**dict(trained.request), effects=effects)

    schema = task.given["data_prep"]["schema"]
    release = {"card": card, "schema": schema, "summary": summary}
    return task.estimates_at_sites(assess, request) | {"release": release}


def release_contents(
    parts: Json, training: Json, checkpoints: CheckpointFolder, encoder: Arrays
) -> ReleaseContents:
    """`parts` are what `assessment` returned for the release."""
    trained = Trained(**training["trained"])
    model = whole_forest(checkpoints.global_model(trained.checkpoints), trained.base_score)
    card, schema = ModelCard(**parts["card"]), TableSchema(**parts["schema"])
    cautions = checkpoints.about(trained.checkpoints[0].name).cautions
    for caution in cautions:
        logger.warning("%s", caution)
    card = card.model_copy(update={"cautions": [*card.cautions, *cautions]})
    files = {MODEL: model, ENCODER: tensor_bytes(encoder, {})}
    return ReleaseContents(card, schema, TreeSummary(**parts["summary"]), files)


def _summarise_source(task: Task, trained: Trained) -> TreeSummary:
    training, ofa, roster = task.given["federated_training"], task.given["ofa"], task.roster
    replies = task.sites.ask(
        summarise_predictors, roster.federation, trained.request, least=task.least
    )
    labelled = [site for site in roster.outside if roster.sites[site].labelled > 1]
    request = ResidualsRequest(**dict(trained.request), centre=trained.centre)
    calibration, covariance = trained.calibration, trained.calibration.covariance
    at_centre = np.array([1, (trained.centre - calibration.intercept) / calibration.slope])
    return TreeSummary(
        missing=task.study.ehr.missing,
        calibration=calibration,
        threshold=trained.threshold,
        gain={row["column"]: row["gain"] for row in training["importance"]},
        validation=trained.source,
        federation_auc=trained.federation_auc,
        federation=FederationMoments(
            moments=np.sum([reply.moments for reply in replies.values()], axis=0),
            centre=trained.centre,
            auc_error=trained.auc_error,
            level_error=math.sqrt(at_centre @ covariance @ at_centre),
            slope_error=min(math.sqrt(covariance[1, 1]) / calibration.slope, 1.0),
        ),
        profiles=list(ofa["profiles"].values()),
        evidence=task.sites.ask_outside(summarise_residuals, labelled, request),
        measured=scorable_sites(training, task.study.ofa),
        points=ofa["points"],
        relations=Relations.pooled([reply.relations for reply in replies.values()]),
    )


class Moments(Record):
    moments: Floats
    relations: Relations


@at_site("evaluate")
def summarise_predictors(site: Site, request: ScoresRequest) -> Moments:
    rows = np.concatenate([site.rows(Split.TRAINING), site.rows(Split.VALIDATION)])
    scores = request.scores_at(site).cases(rows)
    return Moments(
        moments=site_evidence.moments(scores, site.min_cell),
        relations=Relations.of(scores.covariates, site.min_cell),
    )


class ResidualsRequest(ScoresRequest):
    centre: float


@at_site("evaluate")
def summarise_residuals(site: Site, request: ResidualsRequest) -> SiteEvidence:
    rows = np.flatnonzero(site.arrays["labels"] != UNLABELLED)
    if len(rows) < site.min_cell:
        raise InputError(f"It has fewer than min_cell ({site.min_cell}) labelled patients.")
    scores = request.scores_at(site).cases(rows)
    return SiteEvidence.of(scores, site.arrays["labels"][rows], request.centre, site.min_cell)


class AssessRequest(ScoresRequest):
    effects: SiteEffects


@at_site("evaluate")
def assess(site: Site, request: AssessRequest) -> Estimates:
    """`auto`, by the code behind `fedgauge assess`. It is given no label."""
    scores, effects = request.scores_at(site), request.effects
    estimates = auto_estimates(AdjustedScores.of(scores, effects), effects)
    return safe_to_send(estimates, scores, site.min_cell)


def _model_card(task: Task, summary: TreeSummary) -> ModelCard:
    settings, rows = task.study.ehr, task.given["federated_training"]["performance"]
    schema = TableSchema(**task.given["data_prep"]["schema"])
    names = [metric.name for metric in compared_metrics()]
    tested = {row["site"]: {m: row.get(m) for m in names} for row in rows if row["rows"] == "test"}
    predictors = f"{len(schema.columns)} columns of a patient's record"
    trees = f"trees of depth {settings.max_depth}, loss {settings.loss}"
    return ModelCard(
        task=f'predict "{schema.outcome.column}" from {predictors}',
        model=f"XGBoost, federated for {settings.rounds} rounds; {trees}",
        minimum=parse_minimum(settings.minimum, RISK_METRICS),
        threshold=summary.threshold,
        **common_card(task, tested | summary.measured),
    )
