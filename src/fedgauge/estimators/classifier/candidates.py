"""The values of one model's metrics under each assumption about domain shift.

`shift.py` describes the assumptions, and `blend.py` weighs the values that are found here.
"""

import math
from collections.abc import Sequence

import numpy as np

from fedgauge.estimators.classifier.blend import Candidates, angle
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.shift import Shift
from fedgauge.metrics.auc import auc_variance
from fedgauge.metrics.metric import Metric, statistics
from fedgauge.metrics.registry import ACCURACY, AUC, recall_name
from fedgauge.metrics.sample import Sample
from fedgauge.patients import Patients
from fedgauge.records import FloatArray
from fedgauge.scores import Decisions

_RECALL_SHRINKAGE = 20  # a class with this many validation cases has half its residual believed
_CLEARLY_HARDER = 0.05  # a fall in accuracy that marks the ensemble's class mix as the harder one
_UNCHECKED_AUC = 0.05  # how far the ensemble may misjudge an AUC that no site could measure


def candidates_of(
    ensemble: Ensemble,
    shift: Shift,
    model: str,
    decisions: Decisions,
    patients: Patients,
    metrics: Sequence[Metric],
    class_names: Sequence[str],
) -> dict[str, Candidates]:
    """Compute each metric with the ensemble's probabilities standing in for the labels.

    Returns
    -------
    dict
        The `Candidates` of each of `metrics`, and always of accuracy, by name.
    """
    metrics = [ACCURACY, *(metric for metric in metrics if metric is not ACCURACY)]

    def values(probabilities: FloatArray, of: Decisions = decisions) -> FloatArray:
        sample = Sample(of, probabilities)
        return np.array([metric.value(sample) for metric in metrics])

    familiar = statistics(metrics, Sample(decisions, shift.familiar, patients))
    novel = statistics(metrics, Sample(decisions, shift.novel, patients))
    plain = values(shift.plain)
    at_mixture = values(shift.at_mixture)
    evener = np.nan_to_num(values(shift.evener) - values(shift.novel))
    chance = values(np.broadcast_to(shift.assumed, shift.novel.shape))

    below = above = np.zeros(len(metrics))
    if not shift.stated:
        # How far each metric moves as each class in turn is made rarer and commoner.
        some = decisions.cases(shift.some_cases)
        (centre,), *pairs = ([values(p, some) for p in pair] for pair in shift.at_other_mixes())
        moves = np.nan_to_num(angle(np.array(pairs)) - angle(centre))
        below = np.linalg.norm((-moves).max(axis=1).clip(0), axis=0)
        above = np.linalg.norm(moves.max(axis=1).clip(0), axis=0)

    chance_accuracy = chance[0]
    kappa = (novel["accuracy"].value - chance_accuracy) / max(1 - chance_accuracy, 1e-3)
    harder = 0 if shift.stated else novel["accuracy"].value - familiar["accuracy"].value
    counts = ensemble.class_counts
    validation_errors = counts.sum() - ensemble.scores.hits[model][0].sum()
    residuals = _residuals(ensemble, model, class_names, decisions)

    found = {}
    for place, metric in enumerate(metrics):
        same_domain = familiar[metric.name]
        new_domain = novel[metric.name]
        value = same_domain.value
        validation_size = counts.sum() * same_domain.size / len(shift.plain)
        unchecked_variance = max(value * (1 - value), 0.02) / (validation_size + 2)
        residual, residual_variance = residuals.get(metric.name, (0.0, unchecked_variance))
        found[metric.name] = Candidates(
            familiar=value,
            at_mixture=_or(at_mixture[place], value),
            plain=_or(plain[place], value),
            residual=residual,
            novel=_or(new_domain.value, value),
            chance=_or(chance[place], value),
            skill=min(max(kappa, 0), 1),
            weakness=min(validation_errors / max(counts.sum() - counts.max(), 1), 1),
            evener=evener[place],
            below=below[place],
            above=above[place],
            harder=min(max(harder / _CLEARLY_HARDER, 0), 1),
            logit_novelty=shift.logit_novelty,
            feature_novelty=math.nan if shift.feature_novelty is None else shift.feature_novelty,
            alone=float(not shift.second_opinion),
            ranks=float(metric is AUC),
            needs_mix=float(metric.family == "precision" and not shift.stated),
            source_variance=residual_variance,
            familiar_variance=same_domain.outcome_variance,
            novel_variance=float(
                np.fmax(new_domain.outcome_variance, same_domain.outcome_variance)
            ),
            future_variance=float(
                np.fmax(new_domain.case_mix_variance, same_domain.case_mix_variance)
            ),
        )
    return found


def _or(value: float, default: float) -> float:
    return default if math.isnan(value) else value


def _residuals(
    ensemble: Ensemble, model: str, class_names: Sequence[str], decisions: Decisions
) -> dict[str, tuple[float, float]]:
    """By metric: measured less expected on the validation cases, and that figure's variance."""
    measured, expected = ensemble.scores.hits[model]
    hits = measured[:-1]  # the last bin pools the rare classes
    expected_hits = expected[:-1]
    counts = np.diag(ensemble.scores.bin_classes)
    n = ensemble.class_counts.sum()
    recall = (hits + 0.5) / (counts + 1)
    gaps = hits / np.maximum(counts, 1) - expected_hits / np.maximum(ensemble.scores.expected, 1e-9)
    gaps *= counts / (counts + _RECALL_SHRINKAGE)
    variances = recall * (1 - recall) / (counts + _RECALL_SHRINKAGE)
    accuracy = (measured.sum() + 0.5) / (n + 1)
    found = {
        "accuracy": ((measured - expected).sum() / n, accuracy * (1 - accuracy) / n),
        "balanced_accuracy": (gaps.mean(), variances.mean() / len(counts)),
        "auc": _auc_residual(ensemble, model),
        **{recall_name(name): (gaps[c], variances[c]) for c, name in enumerate(class_names)},
    }
    if len(class_names) == 2 and decisions.flags is None:  # the most likely class is flagged
        positive = decisions.positive
        found["sensitivity"] = found[recall_name(class_names[positive])]
        found["specificity"] = found[recall_name(class_names[1 - positive])]
        for name, c in (("ppv", positive), ("npv", 1 - positive)):
            predicted = hits[c] + counts[1 - c] - hits[1 - c]
            if counts.all() and predicted:
                precision = (hits[c] + 0.5) / (predicted + 1)
                gap = (hits[c] - expected_hits[c]) / (predicted + _RECALL_SHRINKAGE)
                found[name] = gap, precision * (1 - precision) / (predicted + 1)
    return found


def _auc_residual(ensemble: Ensemble, model: str) -> tuple[float, float]:
    n, measured, expected = ensemble.scores.aucs.get(model, np.zeros(3))
    if not n:
        return 0.0, _UNCHECKED_AUC**2
    sizes = n * ensemble.class_counts / ensemble.class_counts.sum()
    return (measured - expected) / n, auc_variance((measured + 0.5) / (n + 1), *sizes)
