"""Combining each patient's rows into one case, for a model that scores a patient repeatedly."""

from dataclasses import replace

import numpy as np
from scipy import special

from fedgauge.estimators.bins import rounded
from fedgauge.metrics.calibration import log_odds_of
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import ClassScores, RiskScores, Scores

WORDING: dict[str, str] = {
    "first": "first score",
    "last": "last score",
    "max": "highest score",
    "mean": "mean score",
}


def representatives(
    rule: str, patients: Patients, heights: FloatArray, times: FloatArray | None = None
) -> IntArray:
    """One row for each patient, in the order of their numbers. For "mean" it is the first.

    `heights` are the scores that "max" compares. Without their `times`, rows are in order of time.
    Of two scores at one time, the higher counts.
    """
    rows = np.arange(patients.n_cases)
    if patients.numbers is None:
        return rows
    when = rows if times is None else times
    preference = {"last": -when, "max": -heights}.get(rule, when)
    ties = () if times is None else (-heights,)
    order = np.lexsort((*ties, preference, patients.numbers))
    return order[np.diff(patients.numbers[order], prepend=-1) != 0]


def means(values: FloatArray, patients: Patients) -> FloatArray:
    """Each patient's mean of `values`, whose first axis is over the cases."""
    if values.ndim > 1:
        return np.column_stack([means(column, patients) for column in values.T])
    return patients.totals(values) / patients.totals(np.ones(len(values)))


def _tied_means(values: FloatArray, patients: Patients) -> FloatArray:
    """Means that are equal stay so, whatever rounding the order of their rows brings."""
    return rounded(means(values, patients), digits=12)


def combined_scores(
    rule: str, scores: Scores, patients: Patients, rows: IntArray, flagged: BoolArray
) -> Scores:
    """The scores of each patient, whose `representatives` are `rows`, with their alerts counted."""
    n_scores = patients.totals(np.ones(len(flagged)))
    chosen = replace(scores.cases(rows), alerts=patients.totals(flagged), n_scores=n_scores)
    if rule != "mean" or not patients.repeat:
        return chosen
    if isinstance(scores, RiskScores) and isinstance(chosen, RiskScores):
        delivered = scores.delivered_risk
        log_odds = log_odds_of(_tied_means(scores.calibrated_risk, patients))
        return replace(
            chosen,
            # A model's raw output must keep the order of the risks, unless it is the score itself.
            raw=log_odds if scores.raw_threshold is None else _tied_means(scores.raw, patients),
            log_odds=log_odds,
            delivered_risk=None if delivered is None else _tied_means(delivered, patients),
        )
    assert isinstance(scores, ClassScores)

    def mean_logits(logits: FloatArray, temperature: float = 1) -> FloatArray:
        probabilities = means(special.softmax(logits / temperature, axis=1), patients)
        return temperature * np.log(np.maximum(probabilities, 1e-300))

    averaged = ClassScores.of_logits(
        lambda index: mean_logits(scores.logits(index), scores.temperatures.get(index, 1)),
        len(scores.preds),
    )
    return replace(
        averaged,
        auxiliary=tuple(map(mean_logits, scores.auxiliary)),
        features=None if scores.features is None else means(scores.features, patients),
        temperatures=scores.temperatures,
        alerts=chosen.alerts,
        n_scores=n_scores,
    )
