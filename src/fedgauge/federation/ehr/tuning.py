"""A random search of FL-XGB's hyperparameters, by cross-validation within each federation site."""

import math

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.metrics import can_rank
from fedgauge.errors import InputError, suggestion
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.ehr.boosting import BoostRequest, boost, fold
from fedgauge.federation.messages import WithModel
from fedgauge.federation.rounds import merged
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.auc import auc
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.models.trees import forest
from fedgauge.parameters.groups import Boosting
from fedgauge.parameters.study import Study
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
    if study.ehr.model != "xgboost":
        raise InputError('The grid search is for "ehr.model: xgboost". Set that, or do not tune.')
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
        Under "candidates", a row for each, best first. A row has the settings, the mean AUC over
        folds and sites (`auc`), and the standard deviation of one fold's mean over sites
        (`auc_sd`). Folds and sites count by their events.
    """
    rows = []
    for candidate in progress(candidates(task.study), "ehr: grid"):
        settings = candidate.model_dump(include=set(Boosting.model_fields))
        rows.append(_cross_validated(task, Boosting(**settings)) | settings)
    return {"candidates": sorted(rows, key=lambda row: -row["auc"])}


def _cross_validated(task: Task, settings: Boosting) -> dict[str, float]:
    """Train a model without each fold in turn, and then have each site score all its folds."""
    folds = range(task.study.tuning.folds)
    forests = {str(number): as_array(_without_fold(task, settings, number)) for number in folds}
    request = FoldsRequest(settings=settings, arrays=forests)
    replies = task.sites.ask(score_fold, task.roster.federation, request).values()
    scores = [score for score in replies if score.events]
    if not scores:
        raise InputError(
            f"No site has {MIN_EVENTS} patients of each outcome among its training and validation "
            "rows, so the settings cannot be compared. Keep the defaults, or add larger sites."
        )
    events, aucs, deviations = np.array([(score.events, score.auc, score.sd) for score in scores]).T
    shares = events / events.sum()
    return {"auc": float(shares @ aucs), "auc_sd": float(np.linalg.norm(shares * deviations))}


def _without_fold(task: Task, settings: Boosting, held_out: int) -> bytes:
    """Train a federated model without one fold, and return its forest."""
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
    return whole_forest(model, request.base_score)


class FoldsRequest(WithModel):
    """`arrays` holds the forest that was trained without each fold, under the fold's number."""

    settings: Boosting


@declares(
    "The mean and spread of the AUC over all the folds of cross-validation, and their number of "
    "events. No single fold's figure is sent."
)
class FoldScore(Record):
    """A site's AUC in cross-validation. It is empty if the site has few patients of an outcome."""

    events: int = 0
    auc: Number = math.nan
    sd: Number = math.nan


@at_site("evaluate")
def score_fold(site: Site, request: FoldsRequest) -> FoldScore:
    """Measure each forest on its held-out fold. One fold has too few events to be sent alone."""
    folds = []
    for number in range(site.study.tuning.folds):
        _, rows = fold(site, number)
        labels = site.arrays["labels"][rows]
        if 0 < labels.sum() < len(labels):
            model = request.arrays[str(number)].tobytes()
            margins = forest.margins(model, site.arrays["features"][rows], request.settings.missing)
            patients = site.patients(rows)
            folds.append((auc(margins, labels), patients.count_with(labels == 1), patients.count))
    aucs, events, sizes = np.reshape(folds, (-1, 3)).T
    n = int(sizes.sum())
    if len(folds) < 2 or n < site.min_cell or not can_rank(int(events.sum()), n, site.min_cell):
        return FoldScore()
    mean = np.average(aucs, weights=events)
    return FoldScore(events=events.sum(), auc=round(mean, 3), sd=round(aucs.std(ddof=1), 3))
