"""federated_training for tables: the model, then calibration, the threshold and the truth."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.tally import mean_over_sites
from fedgauge.estimators.risk.validation_sums import MarginBins, OutcomeSums, pooled_margins
from fedgauge.federation.ehr.learners import History, Learner, learner_for
from fedgauge.federation.ehr.left_out import LeftOutRequest, judge_left_out
from fedgauge.federation.ehr.site_scores import (
    CACHE_ENTRY,
    ScoresRequest,
    Truth,
    schema_of,
    truth_tables,
)
from fedgauge.federation.ehr.validation import (
    TooFewEventsError,
    federation_threshold,
    validation_sums,
)
from fedgauge.federation.messages import WithModel
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters.groups import Ofa
from fedgauge.records import Arrays, FloatArray, Json, Number, Record
from fedgauge.release.builder import ValidationData
from fedgauge.store.checkpoints import Checkpoint, CheckpointFolder

KNOWN_ROWS = ("outside", "left_out")
"""The `rows` of the tallies that show a model at a site which took no part in its training."""


class Trained(Record):
    """The global model: its checkpoints, and what turns its margin into a decision.

    Attributes
    ----------
    checkpoints : list of Checkpoint
        The global one of each round.
    source : dict
        The metrics on the validation rows of all the sites together.
    patients, events : int
        The number of validation patients, and of those who had the outcome.
    centre, spread : float
        The mean and the standard deviation of their log odds.
    federation_auc : float
        The AUC that OFA's score is compared with.
    auc_noise : float
        The variance that disclosure control added to the validation AUC.
    """

    checkpoints: list[Checkpoint]
    digest: str
    base_score: float
    calibration: Calibration
    threshold: float
    source: dict[str, Number]
    patients: int
    events: int
    centre: float
    federation_auc: Number
    auc_noise: float = 0.0
    spread: Number = math.nan

    @property
    def validation(self) -> ValidationData:
        """What the validation rows showed of the model."""
        return ValidationData(
            n=self.patients,
            events=self.events,
            auc=self.source["auc"],
            flagged=self.source["flagged"] if self.threshold else 1.0,
            calibration=self.calibration,
            centre=self.centre,
            auc_noise=self.auc_noise,
            spread=self.spread,
        )

    def model(self, learner: Learner, folder: CheckpointFolder) -> Arrays:
        """Read the model from the `folder` of its checkpoints."""
        return learner.assemble(folder.global_model(self.checkpoints), self.base_score)

    @property
    def request(self) -> ScoresRequest:
        return ScoresRequest(**{n: v for n, v in self if n in ScoresRequest.model_fields})


def learner_of(task: Task) -> Learner:
    """Return the learner for a task's settings and schema."""
    return learner_for(task.study.ehr, TableSchema(**task.given["data_prep"]["schema"]))


def federated_training(task: Task) -> Json:
    """Train, calibrate and measure the global model, after any models that leave a site out."""
    # These come first, because a site's cache holds the predictions of one model.
    left_out = _leave_each_site_out(task) if task.study.leave_one_site_out else {}
    roster, base_score = task.roster, task.given["data_prep"]["base_score"]
    fit = _fit(task, roster.federation, roster.outside, task.layout.checkpoints, base_score)
    replies = task.sites.ask(truth, roster.everyone, fit.request, least=task.least)
    tables = truth_tables(replies, GLOBAL)
    validation = mean_over_sites([row for row in tables["tallies"] if row["rows"] == "validation"])
    validation["auc"] = fit.sums.auc()
    trained = Trained(
        checkpoints=fit.history.checkpoints,
        **fit.request.model_dump(),
        base_score=base_score,
        source={metric.name: validation[metric.name] for metric in Binary().compared_metrics},
        patients=fit.sums.patients,
        events=fit.sums.patients_with_event,
        centre=float(fit.log_odds.mean()),
        spread=float(fit.log_odds.std()),
        federation_auc=fit.sums.auc(),
        auc_noise=fit.sums.auc_noise(),
    )
    for name, rows in left_out.items():
        tables[name] = tables.get(name, []) + rows
    if fit.history.warnings:
        tables["warnings"] = [*tables.get("warnings", []), *fit.history.warnings]
    tables["importance"] = learner_of(task).importance(fit.model)
    history = {"curves": fit.history.curves, "absences": fit.history.absences}
    return {"trained": trained, **tables, **history}


@dataclass(frozen=True)
class _Fit:
    """A trained and calibrated model. `sums` and `log_odds` are those of its validation rows."""

    history: History
    model: Arrays
    request: ScoresRequest
    sums: OutcomeSums
    log_odds: FloatArray


def _fit(
    task: Task, trainers: list[str], others: list[str], folder: CheckpointFolder, base_score: float
) -> _Fit:
    """Train and calibrate a model at the `trainers`. They and the `others` cache its margins."""
    learner = learner_of(task)
    history = learner.federate(task, trainers, folder, base_score)
    model = learner.assemble(folder.global_model(history.checkpoints), base_score)
    digest = history.digest
    sent = PredictRequest(digest=digest, arrays=model)
    predicted = task.sites.ask(predict, [*trainers, *others], sent, least=task.least_of(trainers))
    validating = [site for site in trainers if site in predicted]
    margins = pooled_margins(predicted[site] for site in validating)
    sums = validation_sums(task, validating, digest, margins)
    calibration = sums.calibration(margins)
    threshold = federation_threshold(task, validating, digest, calibration, margins, sums.events)
    request = ScoresRequest(digest=digest, calibration=calibration, threshold=threshold)
    return _Fit(history, model, request, sums, calibration.log_odds(margins))


def _leave_each_site_out(task: Task) -> dict[str, list[Any]]:
    """Have each federation site judge a model that the others trained, and return table rows."""
    prepared, federation = task.given["data_prep"], task.roster.federation
    n_training = {row["site"]: row["training"] for row in prepared["splits"]}
    tables: dict[str, list[Any]] = defaultdict(list)
    for client, site in enumerate(federation):
        others = [name for name in federation if name != site]
        events = sum(prepared["training_events"][name] for name in others)
        base_score = events / sum(n_training[name] for name in others)
        try:
            fit = _fit(task, others, [], task.layout.checkpoints_without(client), base_score)
        except TooFewEventsError:
            tables["warnings"].append(
                f'Without "{site}", the other sites have too few validation patients of one '
                "outcome to calibrate a model. So that site judged none, and is not a known site."
            )
            continue
        request = LeftOutRequest(
            **fit.request.model_dump(), arrays=fit.model, centre=fit.log_odds.mean()
        )
        for reply in task.sites.ask_outside(judge_left_out, [site], request).values():
            for name, rows in truth_tables({site: reply.truth}, GLOBAL).items():
                tables[name] += [row | {"rows": "left_out"} for row in rows]
            for metric, figure in reply.for_pooling.items():
                tables["left_out"].append({"site": site, "metric": metric, **dict(figure)})
            if reply.evidence:
                tables["evidence"].append({"site": site, "evidence": reply.evidence})
    return tables


class PredictRequest(WithModel):
    digest: str


@at_site("evaluate")
def predict(site: Site, request: PredictRequest) -> MarginBins:
    """Cache the global model's margins, and describe those of the validation rows."""
    cache, key = site.store.cache, site.cache_key(request.digest)
    if not cache.holds(CACHE_ENTRY, key):
        learner = learner_for(site.study.ehr, schema_of(site))
        cache.write(CACHE_ENTRY, key, learner.margins(request.arrays, site.arrays["features"]))
    rows = site.rows(Split.VALIDATION)
    return MarginBins.of(cache.read(CACHE_ENTRY, key)[rows], site.cell(rows))


@at_site("evaluate")
def truth(site: Site, request: ScoresRequest) -> Truth:
    """The scoring step: the global model against each split's labels."""
    splits = [Split.VALIDATION, Split.TEST, Split.OUTSIDE]
    return Truth.of(request.scores_at(site).decisions(), site.arrays, splits, site.min_cell)


def scorable_sites(
    training: Json, settings: Ofa, rows: Collection[str] = ("outside",)
) -> dict[str, dict[str, float]]:
    """The metrics of the tallies of these `rows`, at sites large enough to judge an estimator on.

    Their AUCs are exact. A metric at the threshold has noise if its exact value is withheld.
    """
    names = [metric.name for metric in Binary().compared_metrics]
    ranked = {
        row["site"]
        for row in training["performance"]
        if row["rows"] in rows and row["auc"] is not None
    }
    return {
        row["site"]: {name: math.nan if row.get(name) is None else row[name] for name in names}
        for row in training["tallies"]
        if row["rows"] in rows
        and row["site"] in ranked
        and row["labelled"] >= settings.min_patients
        and min(row["events"], row["labelled"] - row["events"]) >= settings.min_per_class
    }
