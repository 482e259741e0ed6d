"""A site's steps that grow trees."""

import math
from pathlib import Path

import numpy as np

from fedgauge.errors import InputError
from fedgauge.estimators.ranking import auc
from fedgauge.federation.ehr.bagging import rounds_of
from fedgauge.federation.messages import Parcel
from fedgauge.federation.site import Node
from fedgauge.inputs.splits import Split, partition
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters import Boosting
from fedgauge.records import FloatArray, IntArray, derive_seed, fingerprint
from fedgauge.store.tensors import as_array

_RUNNING_ENTRY = "training-margin"
_TRAINERS: dict[Path, tuple[tuple[str, str], boosting.TreeTrainer]] = {}


def boost(node: Node, request: Parcel) -> Parcel:
    """Add this round's trees to the global model."""
    node.require_trainer()
    settings = Boosting(**{name: request[name] for name in Boosting.model_fields})
    trainer = _trainer(node, request, settings)
    labels = trainer.labels
    margin = _training_margin(node, trainer, request)
    trees = trainer.grow(margin, derive_seed(node.seed("boost"), request["round"]))
    margin = margin + trainer.margins(trees)
    loss = float(np.mean(np.logaddexp(0, margin) - labels * margin))
    return Parcel(
        {"rows": len(labels), "metrics": {"train_loss": loss}}, {"trees": as_array(trees)}
    )


def _trainer(node: Node, request: Parcel, settings: Boosting) -> boosting.TreeTrainer:
    """Binning the rows costs more than a round, so a process that lives on keeps them binned."""
    run, kept = _TRAINERS.get(node.store.path, (None, None))
    if kept is None or run != (node.key, request["run"]) or request["round"] == 1:
        rows = _fold(node, request)[0] if "fold" in request.body else node.rows(Split.TRAINING)
        if len(rows) < node.min_cell:
            raise InputError(f"It has fewer than min_cell ({node.min_cell}) training rows.")
        kept = boosting.TreeTrainer(
            node.arrays["features"][rows], node.arrays["labels"][rows], settings
        )
    _TRAINERS[node.store.path] = ((node.key, request["run"]), kept)
    if request["round"] == settings.rounds:
        del _TRAINERS[node.store.path]
    return kept


def _training_margin(node: Node, trainer: boosting.TreeTrainer, request: Parcel) -> FloatArray:
    """The global margin on the training rows: last round's, plus the trees that are new."""
    cache, new = node.store.cache, rounds_of(request.arrays)
    finished = request["round"] - 1

    def key(rounds: int) -> str:
        return node.cache_key(fingerprint(request["run"], rounds))

    if len(new) == finished:
        margin = boosting.base_margin(request["base_score"], len(trainer.labels))
    else:
        margin = cache.read(_RUNNING_ENTRY, key(finished - len(new)))
    for trees in new:
        margin = margin + trainer.margins(trees)
    cache.write(_RUNNING_ENTRY, key(finished), margin)
    return margin


def _fold(node: Node, request: Parcel) -> tuple[IntArray, IntArray]:
    """The training and validation rows outside a fold, and those in it."""
    rows = np.concatenate([node.rows(Split.TRAINING), node.rows(Split.VALIDATION)])
    labels, patients = node.arrays["labels"][rows], node.arrays["patients"][rows]
    folds = node.study.tuning.folds
    part = partition(labels, patients, [1 / folds] * folds, node.seed("folds"))
    return rows[part != request["fold"]], rows[part == request["fold"]]


def score_fold(node: Node, request: Parcel) -> Parcel:
    rows = _fold(node, request)[1]
    if len(rows) < node.min_cell:
        return Parcel({"auc": math.nan})
    margins = forest.margins(
        request.arrays["forest"].tobytes(), node.arrays["features"][rows], request["missing"]
    )
    return Parcel({"auc": auc(margins, node.arrays["labels"][rows])})
