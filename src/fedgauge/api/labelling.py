"""Filling in an audit sheet in the browser."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from fedgauge.api.keywords import command
from fedgauge.api.sampling import open_for_labelling
from fedgauge.assessment.audit.drawn_for import (
    DRAWN_FOR,
    as_flags,
    criteria_of,
    with_recorded_criteria,
)
from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.new_sheet import draw_sheet
from fedgauge.assessment.several import further_reasons, overall, scorecard_of
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole
from fedgauge.errors import InputError
from fedgauge.inputs.cases.reading import Data
from fedgauge.labelling.display import Display
from fedgauge.labelling.questions import questions_of
from fedgauge.labelling.record import Record
from fedgauge.labelling.session import Evidence, Session
from fedgauge.metrics.intervals import confidence_of
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.report.wording import HEADLINES, entry_in_words, without_flags
from fedgauge.store.overwriting import is_never_earlier_output, require_replaceable, write_output

logger = logging.getLogger(__name__)

_DECIDED = ("suitable", "partly_suitable", "unsuitable")


@command("label")
def label(
    release: Data | None = None,
    data: Data | None = None,
    *,
    output: str | PathLike[str],
    port: int = 0,
    browser: bool = True,
    announce: Callable[[str], object] = print,
    plan: Plan,
) -> None:
    """Serve a page on this machine for labelling the drawn cases, until it is interrupted.

    The page shows each case's id and images, and only the columns that `show` or `hide` chooses.

    Parameters
    ----------
    release, data
        As for `sample`.
    output : path
        The sheet, a CSV file. If it exists, the labelling goes on where it stopped, and
        only `n` adds patients to it. It is judged by the criteria that it was drawn for.
    port : int, default 0
        By default any free port.
    browser : bool, default True
        Whether to open the page in the default browser.
    announce : callable, default print
        Is given the page's address, which holds a secret token.

    Examples
    --------
    >>> fedgauge.label("release", "patients.csv", output="sheet.csv")  # doctest: +SKIP
    """
    from fedgauge.labelling.server import serve

    serve(open_session(release, data, Path(output), plan), port, announce, browser)


def open_session(release: Data | None, data: Data | None, path: Path, plan: Plan) -> Session:
    """Open the data, and draw the sheet or read the one at `path`."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the sheet is saved as CSV, so its name must end in .csv.")
    require_replaceable(path, lambda existing: True, False, [release, data])
    exists = path.is_file() and path.stat().st_size > 0
    if exists:
        sheet = SheetFile.read(path, plan.id_column or LABEL, plan.encoding)
        plan = with_recorded_criteria(plan, sheet, path)
    tasks = open_for_labelling(release, data, plan)
    if tasks[0].outcome.question(None) is None:
        raise InputError(
            f"The page cannot ask for the outcome of {tasks[0].outcome.description}. Use fedgauge "
            "sample instead."
        )
    for task in tasks:
        task.run_model()  # so that a slow model runs now, and not between two answers
    display = Display.of(tasks)
    if exists and plan.n is None:
        sheet = SheetFile.read(path, tasks[0].cases.id_name, plan.encoding)
    else:
        sheet = draw_sheet(tasks, {}, path if exists else None)
    questions = questions_of(tasks, sheet, path)

    judge = partial(_judge, tasks, path)
    if criteria := criteria_of(plan):
        sheet = sheet.with_cells(DRAWN_FOR, dict.fromkeys(range(len(sheet.lines)), criteria))
        logger.warning("The page judges by %s. Give the same when you assess.", as_flags(plan))
    knows_criteria = bool(criteria) or not exists or _is_drawn_for(tasks, path)
    if not knows_criteria:
        logger.warning(
            "%s: seems to be drawn for a --minimum or --threshold that it does not record, so the "
            "page gives no verdict. To get one, give them to this command.",
            path,
        )
    if not exists:
        write_output(path, sheet.to_csv(), is_never_earlier_output, force=False)
    return Session(
        tasks, questions, Record(sheet, path), display, judge if knows_criteria else None
    )


def _is_drawn_for(tasks: Sequence[Task], path: Path) -> bool:
    """A sheet's weights depend on its criteria, and only a draw with the same can extend it."""
    try:
        draw_sheet(tasks, {}, path)
    except InputError:
        return False
    return True


def _judge(tasks: Sequence[Task], path: Path) -> Evidence:
    """Judge the saved sheet as `assess` would, in words for a clinician."""
    with confidence_of(tasks[0].plan.confidence):  # the server does not inherit the command's
        try:
            results = [assess_whole(task.with_sheet(path), False) for task in tasks]
        except InputError as error:
            return Evidence("", "Cannot tell yet", [without_flags(str(error))])
        parts = [(result.task, result.whole) for result in results]
        verdict, reasons = overall(parts)
    scorecard = scorecard_of(parts)
    texts = [
        *(entry_in_words(entry, are_several=len(parts) > 1) for entry in scorecard),
        *(reason.text for reason in further_reasons(reasons, scorecard)),
    ]
    # One finding that fails settles its model's verdict, but one model settles nothing of another.
    verdicts = [verdict] if tasks[0].outcome.finding else [whole.verdict for _, whole in parts]
    decides = all(each in _DECIDED for each in verdicts)
    headline = HEADLINES[verdict]
    if decides and not _is_confirmed(verdict, parts):
        decides = False
        headline = f"{headline}, but your answers alone do not show that yet"
    texts = list(filter(None, map(without_flags, texts)))
    return Evidence(verdict, headline, texts, decides)


def _is_confirmed(verdict: str, parts: Sequence[tuple[Task, Evaluation]]) -> bool:
    """Whether the answers give the verdict by themselves. One finding that fails is enough."""
    confirmed = [found.verdict for _, found in parts if not found.is_unconfirmed]
    if parts[0][0].outcome.finding and verdict == "unsuitable":
        return verdict in confirmed
    return len(confirmed) == len(parts)
