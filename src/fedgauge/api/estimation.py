"""Estimates from anyone's predictions file."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fedgauge.api.assessment import Assessment, require_report_path
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_predictions
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole
from fedgauge.errors import InputError
from fedgauge.estimators.classifier.agreement import agreement_counts
from fedgauge.estimators.results import GLOBAL, results_table
from fedgauge.inputs.account import log_account
from fedgauge.inputs.npz import whole_numbers
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.metrics.metric import measure
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray
from fedgauge.release.unreleased import PredictionsFile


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


@command("estimate")
def estimate(predictions: str | PathLike[str] | Mapping[str, Any], *, plan: Plan) -> pd.DataFrame:
    """Run every classifier estimator on checkpoints' predictions.

    The verdict is on the global model or, if there is none, on the last one. Of two classes, the
    `threshold` is a calibrated probability, by default 0.5. Without the `positive_class`, or names
    such as "yes" and "no" that say which it is, there is no sensitivity, specificity, PPV or NPV.

    Parameters
    ----------
    predictions : path or mapping
        An .npz file, or its arrays. It needs ``id_logits`` and ``ood_logits``, each of shape
        (n_checkpoints, n_cases, n_classes), and ``id_labels``. docs/data.md lists the rest.
        ``ood_labels`` fill in ``truth`` and nothing else.

    Returns
    -------
    pandas.DataFrame
        The results table of docs/results.md. Its ``attrs`` hold the ``verdict``, ``scorecard``,
        ``reasons``, ``reason_codes``, ``checks`` and ``plan``, as an `Assessment` does.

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
    require_report_path(plan, predictions)
    task = open_predictions(predictions, plan)
    log_account(task.cases.name, [each for each in task.cases.account if each.code != "last_model"])
    if plan.labels is not None:
        task = task.with_sheet(plan.labels)
    result = assess_whole(task, with_details=plan.report is not None)
    assessment = Assessment([result])
    if plan.report is not None:
        assessment.to_html(plan.report, force=plan.force)
    table = _table(task, result.whole)
    for name in ("verdict", "scorecard", "reasons", "reason_codes", "checks", "plan"):
        table.attrs[name] = getattr(assessment, name)
    return table


def _table(task: Task, found: Evaluation) -> pd.DataFrame:
    """The rows of every model in turn, with the truth from the file's own labels."""
    assert isinstance(task.predictor, PredictionsFile)
    given = task.predictor.given
    outcome = task.outcome
    scores = task.scores
    metrics = outcome.metrics if found.n_labelled else outcome.label_free_metrics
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
    needs = {metric.name: metric.needs for metric in metrics}
    shared = {"site": found.name, "n": scores.n, "simulated": False}
    rows = []
    for row in sorted(found.estimates, key=lambda row: (row.model == GLOBAL, models[row.model])):
        if needs.get(row.metric) == "flag":
            row = row.noting(positive_class=f"the positive class is {outcome.disease}")
        if row.metric in needs or row.estimator != "auto":
            measured = {"truth": truth[row.model].get(row.metric)}
            rows.append(row.noting(**notes).row() | shared | measured)
    return results_table(rows)
