"""federated_training for tables: FL-XGB, then calibration, the threshold and the truth."""

import math

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.calibration import (
    Calibration,
    OutcomeBins,
    fit_calibration,
    threshold_for_sensitivity,
)
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.ehr.boosting import BoostRequest, boost
from fedgauge.federation.ehr.site_scores import (
    AT_RAW_THRESHOLD,
    CACHE_ENTRY,
    Performance,
    ScoresRequest,
)
from fedgauge.federation.messages import WithModel
from fedgauge.federation.rounds import absences, curves, run_rounds
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.trees import forest
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters import Boosting, Ehr, Ofa
from fedgauge.records import FloatArray, IntArray, Json, Number, Record, fingerprint
from fedgauge.scores import Decisions
from fedgauge.store.checkpoints import Checkpoint
from fedgauge.store.tensors import as_array


class Trained(Record):
    """The global model: its checkpoints, and what turns its margin into a decision."""

    checkpoints: list[Checkpoint]  # the global one of each round
    digest: str
    base_score: float
    calibration: Calibration
    threshold: float
    source: dict[str, Number]  # on the validation rows, weighted by the sites' sizes
    centre: float  # the validation rows' mean log odds
    federation_auc: Number  # the sites' plain mean, as OSS wants it

    @property
    def request(self) -> ScoresRequest:
        return ScoresRequest(**{n: v for n, v in self if n in ScoresRequest.model_fields})


def federated_training(task: Task) -> Json:
    settings, prepared, everyone = task.study.ehr, task.given["data_prep"], task.roster.everyone
    schema, base_score = TableSchema(**prepared["schema"]), prepared["base_score"]
    strategy = WeightedBagging(settings.trees_per_round, len(schema.owner))
    folder = task.layout.checkpoints
    used = settings.model_dump(include=set(Boosting.model_fields))
    first = BoostRequest(settings=Boosting(**used), base_score=base_score)
    history = run_rounds(task, boost, first, strategy, folder, used | {"base_score": base_score})
    kept = [checkpoint for checkpoint in history if checkpoint.client == GLOBAL_CLIENT]
    model = whole_forest(folder.global_model(kept), base_score)
    digest = fingerprint([checkpoint.digest for checkpoint in kept])

    sent = PredictRequest(digest=digest, arrays={"forest": as_array(model)})
    bins = OutcomeBins.joined(
        list(task.sites.ask(predict, everyone, sent, least=task.least).values())
    )
    calibration = fit_calibration(bins)
    threshold = choose_threshold(bins, calibration, settings)

    request = ScoresRequest(digest=digest, calibration=calibration, threshold=threshold)
    performance = [
        measured.row(site, rows, GLOBAL)
        for site, reply in task.sites.ask(truth, everyone, request, least=task.least).items()
        for rows, measured in reply.measured.items()
    ]
    validation = [row for row in performance if row["rows"] == "validation"]
    source = {m.name: _mean(validation, m.name, weighted=True) for m in Binary().compared_metrics}
    federation_auc = _mean(validation, "auc", weighted=False)
    if math.isnan(federation_auc):  # no site has enough events to send its own
        federation_auc = source["auc"] = bins.auc()
    trained = Trained(
        checkpoints=kept,
        digest=digest,
        base_score=base_score,
        calibration=calibration,
        threshold=threshold,
        source=source,
        centre=float(np.average(calibration.log_odds(bins.margins), weights=bins.counts)),
        federation_auc=federation_auc,
    )
    tables = {"performance": performance, "importance": _column_importance(model, schema)}
    return {"trained": trained, **tables, "curves": curves(history), "absences": absences(history)}


class PredictRequest(WithModel):
    digest: str


@at_site("evaluate")
def predict(site: Site, request: PredictRequest) -> OutcomeBins:
    """Cache the global model's margins, and bin the validation rows' outcomes by them."""
    cache, key = site.store.cache, site.cache_key(request.digest)
    if not cache.holds(CACHE_ENTRY, key):
        model, features = request.arrays["forest"].tobytes(), site.arrays["features"]
        cache.write(CACHE_ENTRY, key, forest.margins(model, features, site.study.ehr.missing))
    return _validation_bins(site, cache.read(CACHE_ENTRY, key))


def _validation_bins(site: Site, margins: FloatArray) -> OutcomeBins:
    rows = site.rows(Split.VALIDATION)
    labels = site.arrays["labels"][rows]
    return OutcomeBins.for_sending(margins[rows], labels, site.patients(rows), site.min_cell)


@declares("The model's performance on each split.")
class Truth(Record):
    """A model's measured performance at a site."""

    measured: dict[str, Performance]  # by split


@at_site("evaluate")
def truth(site: Site, request: ScoresRequest) -> Truth:
    """The scoring step: the global model against each split's labels."""
    scores = request.scores_at(site)

    def measured_on(rows: IntArray, decisions: Decisions) -> Performance | None:
        labels = site.arrays["labels"][rows]
        return Performance.of(decisions, labels, site.patients(rows), site.min_cell)

    # The validation rows' outcomes have been sent in bins, so the threshold must not cut a bin.
    rows = site.rows(Split.VALIDATION)
    bins = _validation_bins(site, scores.raw)
    bin_is_flagged = request.calibration.risk(bins.margins) >= request.threshold
    flagged = np.zeros(len(rows), dtype=bool)
    in_bins = np.argsort(scores.raw[rows], kind="stable")[: bins.counts.sum()]
    flagged[in_bins] = bin_is_flagged.repeat(bins.counts)

    measured = {}
    if validation := measured_on(rows, Decisions(flagged, scores.raw[rows])):
        measured["validation"] = validation.withholding(*AT_RAW_THRESHOLD)
    for split in (Split.TEST, Split.OUTSIDE):
        rows = site.rows(split)
        if found := measured_on(rows, scores.decisions().cases(rows)):
            measured[split.name.lower()] = found
    return Truth(measured=measured)


def choose_threshold(bins: OutcomeBins, calibration: Calibration, settings: Ehr) -> float:
    target = settings.target_sensitivity
    return settings.threshold or threshold_for_sensitivity(bins, calibration, target)


def _mean(rows: list[Json], metric: str, weighted: bool) -> float:
    known = [row for row in rows if not math.isnan(row[metric])]
    weights = [row["labelled"] if weighted else 1 for row in known]
    return float(np.average([row[metric] for row in known], weights=weights)) if known else math.nan


def _column_importance(model: bytes, schema: TableSchema) -> list[Json]:
    splits, gain = (
        np.bincount(schema.owner, v) for v in forest.importance(model, len(schema.owner))
    )
    return [
        {"column": column.name, "splits": splits[index], "gain": gain[index]}
        for index, column in enumerate(schema.columns)
    ]


def scorable_sites(training: Json, settings: Ofa) -> dict[str, dict[str, float]]:
    """The measured values at outside sites large enough to fit or judge an estimator on."""
    names = [metric.name for metric in Binary().compared_metrics]
    return {
        row["site"]: {name: math.nan if row.get(name) is None else row[name] for name in names}
        for row in training["performance"]
        if row["rows"] == "outside"
        and row["auc"] is not None
        and row["labelled"] >= settings.min_patients
        and min(row["events"], row["labelled"] - row["events"]) >= settings.min_per_class
    }
