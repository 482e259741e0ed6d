"""Using a release's model on a site's cases."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.api.keywords import command
from fedgauge.api.opening import open_release
from fedgauge.api.prediction_rows import one_row_each
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.part import usable
from fedgauge.assessment.task import Task
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.messages import Message
from fedgauge.plans.options import Plan
from fedgauge.store.overwriting import is_predicted, require_replaceable, write_output
from fedgauge.store.spreadsheets import to_csv

logger = logging.getLogger(__name__)


@command("predict")
def predict(
    release: str | PathLike[str],
    data: Data,
    *,
    output: str | PathLike[str] | None = None,
    plan: Plan,
) -> pd.DataFrame:
    """Give each case's risk and decision, or its class. A data problem is logged.

    Parameters
    ----------
    release, data
        As for `assess`.
    output : path, optional
        A CSV file to write the predictions to.

    Returns
    -------
    pandas.DataFrame
        One row for each input row or image, in order. It has the id; then ``risk`` and
        ``flagged``, or ``predicted`` and each ``probability_CLASS``. If some input could not be
        read, its results are missing values, and a last column ``reason`` says why. Images also
        get ``disagreement`` and ``novelty``. Findings get ``risk_NAME`` and ``flagged_NAME``.

    Examples
    --------
    >>> list(fedgauge.predict("release", "patients.csv", id_column="id"))
    ['id', 'risk', 'flagged']
    """
    if output is not None:
        require_replaceable(Path(output), is_predicted, plan.force, [release, data])
    tasks = open_release(release, data, plan)
    log_account(tasks[0].cases.name, tasks[0].cases.account)
    if (disease := tasks[0].outcome.disease) not in (None, "1"):
        logger.warning('The positive class is "%s".', disease)
    for text in dict.fromkeys(problem.text for task in tasks for problem in _problems(task)):
        logger.warning("Do not rely on these predictions. %s", text)
    # With `site`, a list of images holds other sites' rows, which must not come back.
    frame = data if isinstance(data, pd.DataFrame) and plan.site is None else None
    predictions = one_row_each(tasks[0].cases, _predictions(tasks), frame)
    if output is not None:
        write_output(Path(output), to_csv(predictions), is_predicted, plan.force)
    return predictions


def _predictions(tasks: Sequence[Task]) -> pd.DataFrame:
    """The columns of the model or of each finding, for the cases that have any, by position."""
    tables = []
    for task in tasks:
        table = task.predictor.predictions(task.cases, task.outputs)
        if finding := task.outcome.finding:
            table = (
                table[["risk", "flagged"]].astype({"flagged": "Int64"}).add_suffix(f"_{finding}")
            )
        tables.append(table)
    return pd.concat(tables, axis="columns").sort_index()


def _problems(task: Task) -> list[Message]:
    rows, data, checks = usable(task.checks, np.arange(len(task.cases)), len(task.cases))
    if len(rows):
        checks = [*checks, *data.run(np.full(len(rows), UNLABELLED))]
    checks = [*task.about_file(), *overruled(checks, task.plan.accept)]
    return [check for check in checks if check.is_problem]
