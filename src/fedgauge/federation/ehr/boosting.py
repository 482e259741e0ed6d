"""One round of FL-XGB at a site, for federated_training and for tuning."""

from pathlib import Path

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.ehr.bagging import rounds_of
from fedgauge.federation.rounds import RoundRequest, Update
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.inputs.splits import Split, partition
from fedgauge.models.trees import boosting
from fedgauge.parameters import Boosting
from fedgauge.records import FloatArray, IntArray, derive_seed, fingerprint
from fedgauge.store.tensors import as_array

_RUNNING_ENTRY = "training-margin"
_TRAINERS: dict[Path, tuple[tuple[str, str], boosting.TreeTrainer]] = {}


class BoostRequest(RoundRequest):
    settings: Boosting
    base_score: float
    fold: int | None = None  # to leave out, in cross-validation


@at_site("train")
def boost(site: Site, request: BoostRequest) -> Update:
    """Add this round's trees to the global model."""
    trainer = _trainer(site, request)
    labels = trainer.labels
    margin = _training_margin(site, trainer, request)
    trees = trainer.grow(margin, derive_seed(site.seed("boost"), request.round))
    margin = margin + trainer.margins(trees)
    loss = float(np.mean(np.logaddexp(0, margin) - labels * margin))
    return Update(rows=len(labels), metrics={"train_loss": loss}, arrays={"trees": as_array(trees)})


def _trainer(site: Site, request: BoostRequest) -> boosting.TreeTrainer:
    """Binning the rows costs more than a round, so a process that lives on keeps them binned."""
    settings = request.settings
    run, kept = _TRAINERS.get(site.store.path, (None, None))
    if kept is None or run != (site.key, request.run) or request.round == 1:
        rows = site.rows(Split.TRAINING) if request.fold is None else fold(site, request.fold)[0]
        if len(rows) < site.min_cell:
            raise InputError(f"It has fewer than min_cell ({site.min_cell}) training rows.")
        features, labels = site.arrays["features"][rows], site.arrays["labels"][rows]
        kept = boosting.TreeTrainer(features, labels, settings, site.min_cell)
    _TRAINERS[site.store.path] = ((site.key, request.run), kept)
    if request.round == settings.rounds:
        del _TRAINERS[site.store.path]
    return kept


def _training_margin(
    site: Site, trainer: boosting.TreeTrainer, request: BoostRequest
) -> FloatArray:
    """The global margin on the training rows: last round's, plus the trees that are new."""
    cache, new = site.store.cache, rounds_of(request.arrays)
    finished = request.round - 1

    def key(rounds: int) -> str:
        return site.cache_key(fingerprint(request.run, rounds))

    if len(new) == finished:
        margin = boosting.base_margin(request.base_score, len(trainer.labels))
    else:
        margin = cache.read(_RUNNING_ENTRY, key(finished - len(new)))
    for trees in new:
        margin = margin + trainer.margins(trees)
    cache.write(_RUNNING_ENTRY, key(finished), margin)
    return margin


def fold(site: Site, number: int) -> tuple[IntArray, IntArray]:
    """The training and validation rows outside a fold, and those in it."""
    rows = np.concatenate([site.rows(Split.TRAINING), site.rows(Split.VALIDATION)])
    labels, patients = site.arrays["labels"][rows], site.arrays["patients"][rows]
    folds = site.study.tuning.folds
    part = partition(labels, patients, [1 / folds] * folds, site.seed("folds"))
    return rows[part != number], rows[part == number]
