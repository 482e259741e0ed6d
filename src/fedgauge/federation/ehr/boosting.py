"""A site's part in one round of FL-XGB, both in training and in cross-validation."""

from pathlib import Path

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.ehr.bagging import rounds_of
from fedgauge.federation.rounds import RoundRequest, Update
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.inputs.splits import Split, partition
from fedgauge.models.trees import boosting
from fedgauge.parameters.groups import Boosting
from fedgauge.records import FloatArray, IntArray, derive_seed, fingerprint
from fedgauge.store.tensors import as_array

_MARGIN_ENTRY = "training-margin"  # the name of the cached margin in a site's store

# Binning a site's rows costs more than a round of boosting, so the process keeps each site's
# trainer between rounds. A site's folder maps to its trainer, and to the run that it was made for.
_TRAINERS: dict[Path, tuple[tuple[str, str], boosting.TreeTrainer]] = {}


class BoostRequest(RoundRequest):
    """A request for one round of boosting.

    Attributes
    ----------
    settings : Boosting
        The hyperparameters.
    base_score : float
        The predicted probability before any tree. It is the same at every site.
    fold : int or None
        In cross-validation, the fold to hold out.
    """

    settings: Boosting
    base_score: float
    fold: int | None = None


@at_site("train")
def boost(site: Site, request: BoostRequest) -> Update:
    """Grow this round's trees on top of the global model. Return them with the training loss."""
    trainer = _trainer(site, request)
    global_margin = _training_margin(site, trainer, request)
    trees = trainer.grow(global_margin, derive_seed(site.seed("boost"), request.round))
    margin = global_margin + trainer.margins(trees)
    log_loss = float(np.mean(np.logaddexp(0, margin) - trainer.labels * margin))
    return Update(
        rows=len(trainer.labels),
        metrics={"train_loss": log_loss},
        arrays={"trees": as_array(trees)},
    )


def _trainer(site: Site, request: BoostRequest) -> boosting.TreeTrainer:
    """Return the site's trainer from the previous round of this run, or else a new one."""
    this_run = (site.key, request.run)
    cached_run, trainer = _TRAINERS.get(site.store.path, (None, None))
    if trainer is None or cached_run != this_run or request.round == 1:
        trainer = _new_trainer(site, request)
    if request.round == request.settings.rounds:
        _TRAINERS.pop(site.store.path, None)  # free the memory after the last round
    else:
        _TRAINERS[site.store.path] = (this_run, trainer)
    return trainer


def _new_trainer(site: Site, request: BoostRequest) -> boosting.TreeTrainer:
    if request.fold is None:
        rows = site.rows(Split.TRAINING)
    else:
        rows, _ = fold(site, request.fold)
    patients = site.patients(rows)
    if patients.count < site.min_cell:
        raise InputError(f"It has fewer than min_cell ({site.min_cell}) patients to train on.")
    features = site.arrays["features"][rows]
    labels = site.arrays["labels"][rows]
    return boosting.TreeTrainer(features, labels, request.settings, site.min_cell, patients)


def _training_margin(
    site: Site, trainer: boosting.TreeTrainer, request: BoostRequest
) -> FloatArray:
    """Return the global model's margin (log odds) on the training rows.

    A request usually holds only the newest forest, whose margin is added to the cached margin of
    the earlier ones. When training resumes, the request holds every forest.
    """

    def key_after(rounds: int) -> str:
        return site.cache_key(fingerprint(request.run, rounds))

    new_forests = rounds_of(request.arrays)
    finished_rounds = request.round - 1
    cached_rounds = finished_rounds - len(new_forests)
    if cached_rounds == 0:
        margin = boosting.base_margin(request.base_score, len(trainer.labels))
    else:
        margin = site.store.cache.read(_MARGIN_ENTRY, key_after(cached_rounds))
    for trees in new_forests:
        margin = margin + trainer.margins(trees)
    site.store.cache.write(_MARGIN_ENTRY, key_after(finished_rounds), margin)
    return margin


def fold(site: Site, number: int) -> tuple[IntArray, IntArray]:
    """Return the rows to train on, and the rows to hold out, in one fold of cross-validation.

    The folds divide the site's training and validation rows, stratified and by patient.
    """
    rows = np.concatenate([site.rows(Split.TRAINING), site.rows(Split.VALIDATION)])
    labels = site.arrays["labels"][rows]
    patients = site.arrays["patients"][rows]
    n_folds = site.study.tuning.folds
    fold_of_row = partition(labels, patients, [1 / n_folds] * n_folds, site.seed("folds"))
    return rows[fold_of_row != number], rows[fold_of_row == number]
