"""A search of the boosting grid, by cross-validation inside each federation site."""

import math

import numpy as np

from fedgauge.errors import InputError, suggestion
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.ehr.boosting import BoostRequest, boost, fold
from fedgauge.federation.rounds import merged
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.auc import auc
from fedgauge.models.trees import forest
from fedgauge.parameters import Boosting, Study
from fedgauge.progress import progress
from fedgauge.records import Arrays, Json, Number, Record, derive_seed, fingerprint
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
        aucs = [_fold_auc(task, Boosting(**settings), k) for k in range(task.study.tuning.folds)]
        known = [value for value in aucs if not math.isnan(value)]
        if len(known) < 2:
            raise InputError('The folds are too small to have an AUC. Lower "tuning.folds".')
        rows.append({"auc": np.mean(known), "auc_sd": np.std(known, ddof=1), **settings})
    return {"candidates": sorted(rows, key=lambda row: -row["auc"])}


def _fold_auc(task: Task, settings: Boosting, k: int) -> float:
    prepared, clients = task.given["data_prep"], task.roster.federation
    strategy = WeightedBagging(
        settings.trees_per_round, len(TableSchema(**prepared["schema"]).owner)
    )
    run = fingerprint(settings, k, task.study.tuning.folds)
    request = BoostRequest(settings=settings, base_score=prepared["base_score"], fold=k, run=run)
    model: Arrays = {}
    for number in range(1, settings.rounds + 1):
        replies = task.sites.ask(
            boost, clients, request, check=lambda r: strategy.problem({}, r.arrays)
        )
        model |= (changed := merged(strategy, model, replies.values()))
        request = request.model_copy(update={"round": number + 1, "arrays": changed})
    whole = {"forest": as_array(whole_forest(model, request.base_score))}
    scored = task.sites.ask(score_fold, clients, request.model_copy(update={"arrays": whole}))
    known = [reply.auc for reply in scored.values() if not math.isnan(reply.auc)]
    return float(np.mean(known)) if known else math.nan


class FoldScore(Record):
    auc: Number = math.nan


@at_site("evaluate")
def score_fold(site: Site, request: BoostRequest) -> FoldScore:
    rows, model = fold(site, request.fold or 0)[1], request.arrays["forest"].tobytes()
    if len(rows) < site.min_cell:
        return FoldScore()
    margins = forest.margins(model, site.arrays["features"][rows], request.settings.missing)
    return FoldScore(auc=auc(margins, site.arrays["labels"][rows]))
