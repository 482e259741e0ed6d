"""Estimators on simulated arrays."""

import time
from functools import partial

import numpy as np

from benchmarks import plain, timing
from benchmarks.timing import Timed

_CLIENTS, _ROUNDS = 10, 40
# These start no process, and looking for one would take a noticeable part of their time.
timed = partial(timing.timed, clock=time.process_time)


def _preds(
    cases: int, models: int = _CLIENTS * _ROUNDS, skill: float = 0.8
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(round(100 * skill))
    labels, preds = rng.integers(10, size=cases), np.empty((models, cases), dtype=np.int64)
    for row, accuracy in zip(preds, np.linspace(0.5, 1, models) * skill, strict=True):
        row[:] = np.where(rng.random(cases) < accuracy, labels, rng.integers(10, size=cases))
    return preds, labels


def agreement(ours: bool) -> Timed:
    from fedgauge import agreement_matrix

    preds = _preds(50_000)[0]
    return timed(
        lambda: (agreement_matrix if ours else plain.agreement_loop)(preds).sum(axis=1),
        3 if ours else 1,
    )


def strategies(ours: bool) -> Timed:
    """From predicted classes to all six strategies and ALine, for each client's last checkpoint."""
    from fedgauge.estimators.classifier import published
    from fedgauge.estimators.classifier.source import references_of
    from fedgauge.inputs.predictions import read_predictions

    (inside, labels), outside = _preds(50_000), _preds(50_000, skill=0.6)[0]
    lineage = {
        "client": np.arange(len(inside)) % _CLIENTS,
        "round": np.arange(len(inside)) // _CLIENTS,
    }

    def work() -> list[float]:
        given = read_predictions(
            {"id_preds": inside, "id_labels": labels, "ood_preds": outside, **lineage}
        )
        shares = published.site_agreement(given.ood_outputs)
        fitted = published.agreement_estimates(
            references_of(given.lineage, given.id_outputs, given.id_labels),
            given.lineage,
            shares,
            given.ood_outputs.n,
        )
        return [row.estimate for row, _ in fitted if row.estimator == "aline_d"]

    return (
        timed(work, 3)
        if ours
        else timed(lambda: plain.aline_d(inside, labels, outside)[-_CLIENTS:])
    )


def expected_auc(ours: bool) -> Timed:
    from fedgauge.metrics.auc import auc

    risks = np.random.default_rng(0).beta(2, 3, 1_000_000)
    if ours:
        return timed(lambda: auc(risks, risks), 5)
    seconds, _ = timed(lambda: np.argsort(risks)[0], 5)
    from sklearn.metrics import roc_auc_score

    both = np.repeat([1, 0], len(risks)), np.tile(risks, 2)
    return seconds, roc_auc_score(*both, sample_weight=np.concatenate([risks, 1 - risks]))
