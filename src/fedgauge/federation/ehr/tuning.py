"""A random search of FL-XGB's hyperparameters, by cross-validation within each federation site."""

import math

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.metrics import can_rank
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

# Each of these hyperparameters has an effect under one loss only.
_LOSS_THAT_USES = {"scale_pos_weight": "bce", "alpha": "weighted_bce", "gamma": "focal_bce"}
_DRAWS_PER_CANDIDATE = 100  # the search gives up after this, since a grid may have too few points


def candidates(study: Study) -> list[Boosting]:
    """List the settings to try: the study's own, then distinct random points of `tuning.grid`.

    There are at most `tuning.budget` in all.
    """
    grid = study.tuning.grid
    budget = study.tuning.budget
    known = list(Boosting.model_fields)
    if not grid:
        raise InputError('"tuning.grid" is empty. conf/ist_hospital_grid has the paper\'s.')
    for name in grid:
        if name not in known:
            raise InputError(
                f'tuning.grid names "{name}", which is no boosting parameter.'
                f"{suggestion(name, known)}"
            )

    baseline = study.ehr.model_dump(include=set(known))
    rng = np.random.default_rng(derive_seed(study.seed, "grid"))
    chosen = [baseline]
    for _ in range(_DRAWS_PER_CANDIDATE * budget):
        drawn = {name: values[rng.integers(len(values))] for name, values in grid.items()}
        point = baseline | drawn
        for name, loss in _LOSS_THAT_USES.items():
            if point["loss"] != loss:
                point[name] = baseline[name]  # so that equivalent points compare equal
        if point not in chosen and len(chosen) < budget:
            chosen.append(point)
    return [Study.parse({"ehr": point}).ehr for point in chosen]


def tuning(task: Task) -> Json:
    """Cross-validate each of the `candidates`. The sites' test rows are not used.

    Returns
    -------
    dict
        Under "candidates", a row for each, best first. A row has the settings, and the mean (`auc`)
        and standard deviation (`auc_sd`) over folds of the sites' mean AUC.
    """
    folds = range(task.study.tuning.folds)
    rows = []
    for candidate in progress(candidates(task.study), "ehr: grid"):
        settings = candidate.model_dump(include=set(Boosting.model_fields))
        aucs = [_fold_auc(task, Boosting(**settings), held_out) for held_out in folds]
        defined = [value for value in aucs if not math.isnan(value)]
        if len(defined) < 2:
            raise InputError('The folds are too small to have an AUC. Lower "tuning.folds".')
        rows.append({"auc": np.mean(defined), "auc_sd": np.std(defined, ddof=1), **settings})
    return {"candidates": sorted(rows, key=lambda row: -row["auc"])}


def _fold_auc(task: Task, settings: Boosting, held_out: int) -> float:
    """Train a federated model without one fold, and return the sites' mean AUC on that fold."""
    prepared = task.given["data_prep"]
    clients = task.roster.federation
    n_inputs = len(TableSchema(**prepared["schema"]).owner)
    strategy = WeightedBagging(settings.trees_per_round, n_inputs)
    request = BoostRequest(
        settings=settings,
        base_score=prepared["base_score"],
        fold=held_out,
        run=fingerprint(settings, held_out, task.study.tuning.folds),
    )

    model: Arrays = {}
    for number in range(1, settings.rounds + 1):
        replies = task.sites.ask(
            boost, clients, request, check=lambda reply: strategy.problem({}, reply.arrays)
        )
        new_forest = merged(strategy, model, replies.values())
        model |= new_forest
        request = request.model_copy(update={"round": number + 1, "arrays": new_forest})

    final_model = {"forest": as_array(whole_forest(model, request.base_score))}
    scores = task.sites.ask(score_fold, clients, request.model_copy(update={"arrays": final_model}))
    defined = [score.auc for score in scores.values() if not math.isnan(score.auc)]
    return float(np.mean(defined)) if defined else math.nan


@declares("The AUC on one fold of cross-validation.")
class FoldScore(Record):
    """A site's AUC on a held-out fold. It is NaN if the fold has few patients of an outcome."""

    auc: Number = math.nan


@at_site("evaluate")
def score_fold(site: Site, request: BoostRequest) -> FoldScore:
    """Measure the AUC of the forest in the request on the site's held-out fold."""
    _, rows = fold(site, request.fold or 0)
    patients = site.patients(rows)
    events = patients.count_with(site.arrays["labels"][rows] == 1)
    if patients.count < site.min_cell or not can_rank(events, patients.count, site.min_cell):
        return FoldScore()
    model = request.arrays["forest"].tobytes()
    margins = forest.margins(model, site.arrays["features"][rows], request.settings.missing)
    return FoldScore(auc=auc(margins, site.arrays["labels"][rows]))
