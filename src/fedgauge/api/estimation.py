"""Estimates from anyone's predictions file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fedgauge.api.assessment import Assessment
from fedgauge.api.opening import open_predictions
from fedgauge.api.site import SiteData
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.options import Options
from fedgauge.errors import InputError
from fedgauge.estimators.classifier.agreement import agreement_counts
from fedgauge.estimators.results import GLOBAL, results_table
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.cases.predictions import PredictionCases
from fedgauge.inputs.npz import whole_numbers
from fedgauge.inputs.priors import Prior
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.metrics.metric import measure
from fedgauge.metrics.minimums import Minimum
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import OutcomeType
from fedgauge.records import FloatArray
from fedgauge.store.overwriting import is_report, require_replaceable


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
    minimum: Minimum | None = None,
    labels: Data | None = None,
    labels_are_random: bool = False,
    site: str | None = None,
    report: str | PathLike[str] | None = None,
    force: bool = False,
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
    minimum, labels, labels_are_random, site, report, force : optional
        As for `assess`. The default minimum is an accuracy of 0.7. The verdict is on the global
        model or, if there is none, on the last one.

    Returns
    -------
    pandas.DataFrame
        The results table of docs/results.md. Its ``attrs`` hold the ``verdict``, the ``reasons``,
        their ``reason_codes`` and the ``checks``, as an `Assessment` does.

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
    options = Options.of(
        class_prior=class_prior,
        threshold=threshold,
        positive_class=positive_class,
        minimum=minimum,
        labels_are_random=labels_are_random,
        site=site,
    )
    if report is not None:
        require_replaceable(Path(report), is_report, force, [predictions, labels])
    (opened,) = open_predictions(predictions, options)
    log_account(opened.cases.name, opened.cases.account)
    assessed = opened.assessed(labels, with_details=report is not None)
    assessment = Assessment([assessed], release=None)
    if report is not None:
        assessment.to_html(report, force=force)
    table = _table(opened, assessed.request.outcome, assessed.findings.whole)
    for name in ("verdict", "reasons", "reason_codes", "checks"):
        table.attrs[name] = getattr(assessment, name)
    return table


def _table(opened: SiteData, outcome: OutcomeType, found: Evaluation) -> pd.DataFrame:
    """The rows of every model in turn, with the truth from the file's own labels."""
    assert isinstance(opened.cases, PredictionCases)
    given = opened.cases.given
    scores = opened.scores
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
            own_truth = {"truth": truth[row.model].get(row.metric)}
            rows.append(row.noting(**notes).row() | shared | own_truth)
    return results_table(rows)
