"""federated_training for tables: FL-XGB, then calibration, the threshold and the scores."""

import math

import numpy as np

from fedgauge.estimators.classifier.outputs import GLOBAL_CLIENT
from fedgauge.estimators.influence import auc_variance
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.calibration import Calibration, OutcomeBins, fit_calibration
from fedgauge.estimators.risk.metrics import METRICS, is_scorable
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.ehr.steps import choose_threshold
from fedgauge.federation.messages import Parcel
from fedgauge.federation.rounds import absences, curves, run_rounds
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.trees import forest
from fedgauge.parameters import Boosting, Ofa
from fedgauge.records import Json, Number, Record, fingerprint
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
    auc_error: float
    federation_auc: Number  # the sites' plain mean, as OSS wants it

    def request(self, **more: object) -> Json:
        fitted = {"calibration": self.calibration, "threshold": self.threshold}
        return {"digest": self.digest, **fitted, **more}


def federated_training(task: Task) -> Json:
    settings, prepared, roster = task.study.ehr, task.given["data_prep"], task.roster
    schema, base_score = TableSchema(**prepared["schema"]), prepared["base_score"]
    strategy = WeightedBagging(settings.trees_per_round, len(schema.owner))
    used = settings.model_dump(include=set(Boosting.model_fields)) | {"base_score": base_score}
    history = run_rounds(task, "boost", strategy, task.layout.checkpoints, {}, used)
    kept = [checkpoint for checkpoint in history if checkpoint.client == GLOBAL_CLIENT]
    model = whole_forest(task.layout.checkpoints.global_model(kept), base_score)
    digest = fingerprint([checkpoint.digest for checkpoint in kept])

    request = Parcel({"digest": digest}, {"forest": as_array(model)})
    replies = task.sites.ask("evaluate", "predict", roster.everyone, request, least=task.least)
    bins = OutcomeBins.joined([OutcomeBins(**reply["bins"]) for reply in replies.values()])
    calibration = fit_calibration(bins)
    fitted = {
        "calibration": calibration,
        "threshold": choose_threshold(bins, calibration, settings),
    }

    request = Parcel(request.body | fitted)
    replies = task.sites.ask("evaluate", "truth", roster.everyone, request, least=task.least)
    performance = [
        {"site": site, "rows": rows, "model": GLOBAL, **measured}
        for site, reply in replies.items()
        for rows, measured in reply["measured"].items()
    ]
    validation = [row for row in performance if row["rows"] == "validation"]
    trained = {"checkpoints": kept, "digest": digest, "base_score": base_score, **fitted}
    trained["source"] = {metric: _mean(validation, metric, weighted=True) for metric in METRICS}
    trained["federation_auc"] = _mean(validation, "auc", weighted=False)
    trained["centre"] = np.average(calibration.log_odds(bins.margins), weights=bins.counts)
    events, n = int(bins.events.sum()), int(bins.counts.sum())
    usual = np.clip(np.nan_to_num(_mean(validation, "auc", weighted=True), nan=0.5), 0.5, 0.95)
    trained["auc_error"] = math.sqrt(auc_variance(usual, events, n - events))
    return {
        "trained": Trained.model_validate(trained),
        "performance": performance,
        "importance": column_importance(model, schema),
        "curves": curves(history),
        "absences": absences(history),
    }


def _mean(rows: list[Json], metric: str, weighted: bool) -> float:
    known = [row for row in rows if row[metric] is not None]
    weights = [row["labelled"] if weighted else 1 for row in known]
    return float(np.average([row[metric] for row in known], weights=weights)) if known else math.nan


def column_importance(model: bytes, schema: TableSchema) -> list[Json]:
    splits, gain = (
        np.bincount(schema.owner, v) for v in forest.importance(model, len(schema.owner))
    )
    return [
        {"column": column.name, "splits": splits[index], "gain": gain[index]}
        for index, column in enumerate(schema.columns)
    ]


def scorable_sites(training: Json, settings: Ofa) -> dict[str, dict[str, float]]:
    """The measured values at outside sites that are large enough to learn from."""
    return {
        row["site"]: {
            metric: math.nan if row[metric] is None else row[metric] for metric in METRICS
        }
        for row in training["performance"]
        if row["rows"] == "outside"
        and is_scorable(
            row["labelled"], row["events"], settings.min_patients, settings.min_per_class
        )
    }
