"""A search of the boosting grid, by cross-validation inside each federation site."""

import math

import numpy as np

from fedgauge.errors import InputError, suggestion
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.messages import Parcel
from fedgauge.federation.rounds import merged
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.parameters import Boosting, Study
from fedgauge.progress import progress
from fedgauge.records import Arrays, Json, derive_seed, fingerprint
from fedgauge.store.tensors import as_array

_ONLY_FOR = {"scale_pos_weight": "bce", "alpha": "weighted_bce", "gamma": "focal_bce"}


def candidates(study: Study) -> list[Boosting]:
    """The study's own settings, then different random points of the grid, up to the budget."""
    grid, fields = study.tuning.grid, list(Boosting.model_fields)
    if not grid:
        raise InputError('"tuning.grid" is empty. conf/ist_hospital_grid has the paper\'s.')
    for name in set(grid) - set(fields):
        raise InputError(
            f'tuning.grid names "{name}", which is no boosting parameter.{suggestion(name, fields)}'
        )
    own = study.ehr.model_dump(include=set(fields))
    rng = np.random.default_rng(derive_seed(study.seed, "grid"))
    chosen = [own]
    for _ in range(100 * study.tuning.budget):
        point = own | {name: values[rng.integers(len(values))] for name, values in grid.items()}
        point |= {name: own[name] for name, loss in _ONLY_FOR.items() if point["loss"] != loss}
        if point not in chosen and len(chosen) < study.tuning.budget:
            chosen.append(point)
    return [Study.parse({"ehr": point}).ehr for point in chosen]


def tuning(task: Task) -> Json:
    """Each candidate's mean AUC over sites and folds, best first. Test rows take no part."""
    rows = []
    for candidate in progress(candidates(task.study), "ehr: grid"):
        settings = candidate.model_dump(include=set(Boosting.model_fields))
        aucs = [_fold_auc(task, settings, fold) for fold in range(task.study.tuning.folds)]
        known = [value for value in aucs if not math.isnan(value)]
        if len(known) < 2:
            raise InputError('The folds are too small to have an AUC. Lower "tuning.folds".')
        rows.append({"auc": np.mean(known), "auc_sd": np.std(known, ddof=1), **settings})
    return {"candidates": sorted(rows, key=lambda row: -row["auc"])}


def _fold_auc(task: Task, settings: Json, fold: int) -> float:
    prepared, clients = task.given["data_prep"], task.roster.federation
    strategy = WeightedBagging(
        settings["trees_per_round"], len(TableSchema(**prepared["schema"]).owner)
    )
    body = settings | {"base_score": prepared["base_score"], "fold": fold}
    body["run"] = fingerprint(body, task.study.tuning.folds)
    model: Arrays = {}
    news = model
    for number in range(1, settings["rounds"] + 1):
        request = Parcel(body | {"round": number}, news)
        replies = task.sites.ask(
            "train", "boost", clients, request, check=lambda r: strategy.problem({}, r.arrays)
        )
        news = merged(strategy, model, replies.values())
        model = model | news
    request = Parcel(body, {"forest": as_array(whole_forest(model, prepared["base_score"]))})
    aucs = [
        reply["auc"]
        for reply in task.sites.ask("evaluate", "score_fold", clients, request).values()
    ]
    known = [value for value in aucs if value is not None]
    return float(np.mean(known)) if known else math.nan
