"""Estimates from anyone's predictions file."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.evaluation import evaluate
from fedgauge.assessment.options import as_text
from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.classifier.agreement import agreement_counts
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.lineage import MOST_CHECKPOINTS
from fedgauge.estimators.classifier.source import (
    ClassSummary,
    Reference,
    SourceCounts,
    SourceScores,
    temperatures_of,
)
from fedgauge.estimators.results import GLOBAL, results_table
from fedgauge.estimators.target import Target
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.positive_class import classifier_outcome, positive_class
from fedgauge.inputs.npz import whole_numbers
from fedgauge.inputs.predictions import Predictions, read_predictions
from fedgauge.inputs.priors import Prior, parse_prior
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.metrics.metric import measure
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import OutcomeType
from fedgauge.patients import Patients
from fedgauge.records import FloatArray


def agreement_matrix(preds: ArrayLike) -> FloatArray:
    """Count how often each pair of checkpoints predicts the same class.

    Parameters
    ----------
    preds : array-like of shape (n_checkpoints, n_cases)
        Predicted classes, as whole numbers.

    Returns
    -------
    ndarray of shape (n_checkpoints, n_checkpoints)
        The share of cases on which each pair agrees.

    References
    ----------
    Serra, Werner and Buettner, FedAgree.

    Examples
    --------
    >>> fedgauge.agreement_matrix([[0, 1, 2, 2], [0, 1, 1, 2]]).tolist()
    [[1.0, 0.75], [0.75, 1.0]]
    """
    try:
        array = np.asarray(preds)
    except ValueError:
        raise InputError("preds: every checkpoint needs the same number of cases.") from None
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"preds has shape {array.shape}, but needs (checkpoints, cases).")
    array = whole_numbers(array, "preds", "agreement_matrix", least=None)
    return agreement_counts(array) / array.shape[1]


def estimate(
    predictions: str | PathLike[str] | Mapping[str, Any],
    *,
    class_prior: Prior | None = None,
    threshold: float | None = None,
    positive_class: str | None = None,
) -> pd.DataFrame:
    """Run every classifier estimator on checkpoints' predictions.

    Parameters
    ----------
    predictions : path or mapping
        An .npz file, or its arrays. It needs ``id_logits`` and ``ood_logits``, each of shape
        (n_checkpoints, n_cases, n_classes), and ``id_labels``. docs/data.md lists the rest.
        ``ood_labels`` fill in ``truth`` and nothing else.
    class_prior : str, sequence of shape (n_classes,) or mapping, optional
        The target's class mix, in class order or by name.
    threshold : float, optional
        Of two classes, the calibrated probability at which a case is flagged. By default 0.5.
    positive_class : str, optional
        Of two classes, the disease. Without it, or names such as "yes" and "no" that say so,
        there is no sensitivity, specificity, PPV or NPV.

    Returns
    -------
    pandas.DataFrame
        The results table of docs/results.md.

    References
    ----------
    Serra, Werner and Buettner, FedAgree. docs/methods.md describes each estimator.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> labels = rng.integers(3, size=500)
    >>> logits = np.eye(3)[labels] + rng.normal(0, 0.5, (8, 500, 3))
    >>> same = {"id_logits": logits, "id_labels": labels, "ood_logits": logits}
    >>> accuracy = fedgauge.estimate(same).query("model == '0' and metric == 'accuracy'")
    >>> accuracy.set_index("estimator").estimate[["source", "atc"]].round(2).tolist()
    [0.88, 0.88]
    """
    given = read_predictions(predictions)
    log_account(given.name, given.account)
    outcome = _outcome(given, as_text(positive_class), threshold)
    summary = summary_of(given)
    scores = replace(given.ood_outputs, temperatures=temperatures_of(summary.references))
    target = Target(
        outcome, scores, Patients(scores.n), parse_prior(class_prior, given.class_names)
    )
    metrics = outcome.label_free_metrics
    found = evaluate(
        Cohort(given.name, target, np.full(scores.n, UNLABELLED)), summary, metrics=metrics
    )

    models = given.lineage.evaluated()
    truth: dict[str, dict[str, float]] = {model: {} for model in models}
    labels = given.ood_labels
    if labels is not None and (labels != UNLABELLED).all():
        for model, index in models.items():
            truth[model] = measure(metrics, outcome.decisions(scores, index), labels)

    notes = {
        entry.code: entry.text.rstrip(".") for entry in given.account if entry.severity != "note"
    }
    if scores.n < MIN_PATIENTS:
        notes["few_cases"] = f"only {scores.n} cases"
    at_threshold = {metric.name for metric in metrics if metric.needs == "flag"}
    shared = {"site": given.name, "n": scores.n, "simulated": False}
    rows = []
    for row in sorted(found.estimates, key=lambda row: (row.model == GLOBAL, models[row.model])):
        if row.metric in at_threshold:
            row = row.noting(positive_class=f"the positive class is {outcome.disease}")
        rows.append(
            row.noting(**notes).row() | shared | {"truth": truth[row.model].get(row.metric)}
        )
    return results_table(rows)


def _outcome(given: Predictions, named: str | None, threshold: float | None) -> OutcomeType:
    require_fraction("threshold", threshold)
    has_logits = given.ood_outputs.has_logits
    if threshold is not None and not has_logits:
        raise InputError(f"{given.name}: a threshold needs logits or probabilities, not classes.")
    positive = positive_class(given.class_names, named)
    return classifier_outcome(given.class_names, positive, threshold, has_logits=has_logits)


def summary_of(given: Predictions) -> ClassSummary:
    """Summarise a predictions file's validation cases, as a federation would its own."""
    members = given.lineage.ensemble(MOST_CHECKPOINTS)
    models = given.lineage.evaluated()
    return ClassSummary(
        rule="paper",
        lineage=given.lineage,
        references=_references(given),
        committee=Ensemble.from_cases(given.id_outputs, given.id_labels, members, models),
    )


def _references(given: Predictions) -> list[Reference]:
    """Each client is evaluated on its own validation cases, where the file says whose they are."""
    evaluated = given.lineage.evaluated()
    clients = [model for model in evaluated if given.id_client is not None and model != GLOBAL]
    subsets = [([model], np.flatnonzero(given.id_client == int(model))) for model in clients]
    others = [model for model in evaluated if model not in clients]
    if others:
        subsets.append((others, np.arange(given.id_outputs.n)))

    references = []
    for models, rows in subsets:
        outputs = given.id_outputs.cases(rows)
        labels = given.id_labels[rows]
        counts = SourceCounts.of(outputs, labels, {model: evaluated[model] for model in models})
        for model in models:
            scores = []
            if outputs.has_logits:
                scaled = outputs.logits(evaluated[model]) / counts.temperature(model)
                scores.append(SourceScores.of(scaled, labels, min_cell=1))
            references.append(Reference.of(model, evaluated[model], counts, scores))
    return references
