"""Drawing the cases that a clinician is to label."""

import logging
from os import PathLike
from pathlib import Path

import pandas as pd

from fedgauge.api.asking import settle_patients
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_any
from fedgauge.assessment.monitoring.periods import Calendar
from fedgauge.assessment.new_sheet import draw_sheet
from fedgauge.assessment.task import Task
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.reading import Data
from fedgauge.plans.options import Plan
from fedgauge.store.overwriting import is_never_earlier_output, require_replaceable, write_output

logger = logging.getLogger(__name__)


@command("sample")
def sample(
    release: Data | None = None,
    data: Data | None = None,
    *,
    output: str | PathLike[str] | None = None,
    plan: Plan,
) -> pd.DataFrame:
    """Draw the patients to label. The same data always give the same draw.

    Give the `minimum` and the `threshold` that the model will be judged by, so that the draw can
    favour the patients who decide them.

    Parameters
    ----------
    release, data : path, and path, URL or pandas.DataFrame
        As for `assess`. Without a release, give only the table of scores, or a predictions file.
    output : path, optional
        A CSV file to write the sheet to.

    Returns
    -------
    pandas.DataFrame
        A line for each row of each drawn patient. Fill in ``label`` from the top down, keep the
        other columns, and give the sheet to `assess` or `validate` as `labels`.

    Examples
    --------
    >>> drawn = fedgauge.sample("release", "patients.csv", n=50, id_column="id")
    >>> len(drawn), list(drawn)
    (50, ['id', 'label', 'draw'])
    """
    if output is not None:
        require_replaceable(
            Path(output), is_never_earlier_output, plan.force, [release, data, plan.keep]
        )
    tasks = open_for_labelling(release, data, plan)
    cases = tasks[0].cases
    periods = {}
    if plan.date_column:
        calendar = Calendar.of(cases.table, plan.date_column, plan.date_format, plan.period, None)
        log_account(cases.name, calendar.undated)
        periods = {period.name: period.rows for period in calendar.periods}
    drawn = draw_sheet(tasks, periods, plan.keep)
    if output is not None:
        write_output(Path(output), drawn.to_csv(), is_never_earlier_output, plan.force)
    drawn.lines.attrs["titles"] = [list(row) for row in drawn.titles]
    return drawn.lines


def open_for_labelling(release: Data | None, data: Data | None, plan: Plan) -> list[Task]:
    """Open the data as `open_any` does, and say what a user should know before labelling."""
    tasks = open_any(release, data, plan)
    tasks[0].require_outcomes_not_needed("A sample of labels")
    settle_patients(tasks)
    log_account(tasks[0].cases.name, tasks[0].cases.account)
    if (disease := tasks[0].outcome.disease) not in (None, "1"):
        logger.warning('The positive class, for which a label of 1 stands, is "%s".', disease)
    return tasks
