"""Filling in an audit sheet in the browser."""

import io
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from fedgauge.api.keywords import command
from fedgauge.api.sampling import open_for_labelling
from fedgauge.assessment.audit.matching import SheetLines, read_sheet
from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.assessment.cohorts import target_of
from fedgauge.assessment.new_sheet import draw_sheet
from fedgauge.assessment.several import further_reasons, overall, scorecard_of
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole, prepared
from fedgauge.errors import InputError
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.tables.cells import name_key
from fedgauge.labelling.session import Question, Session
from fedgauge.metrics.intervals import confidence_of
from fedgauge.plans.defaults import LABEL, SCORE
from fedgauge.plans.options import Plan
from fedgauge.records import Json
from fedgauge.report.wording import HEADLINES, entry_in_words, without_flags
from fedgauge.store.overwriting import is_never_earlier_output, require_replaceable, write_output

# Columns whose names begin so may hold a model's answer, or an earlier label.
_HIDDEN_PREFIXES = (SCORE, LABEL, "risk", "prob", "pred", "flag", "alert", "logit")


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

    Parameters
    ----------
    release, data
        As for `sample`.
    output : path
        The sheet, a CSV file. If it exists, the labelling goes on where it stopped, and
        only `n` adds patients to it.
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

    path = Path(output)
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the sheet is saved as CSV, so its name must end in .csv.")
    require_replaceable(path, lambda existing: True, False, [release, data])
    tasks = open_for_labelling(release, data, plan)
    session = open_session(tasks, path)

    def show(address: str) -> None:
        announce(address)
        if browser:
            webbrowser.open(address)

    serve(session, partial(_picture, tasks[0].cases), port, show)


def open_session(tasks: Sequence[Task], path: Path) -> Session:
    """Draw the sheet, or read the one at `path`, and turn its lines into questions."""
    plan = tasks[0].plan
    if tasks[0].outcome.question(None) is None:
        raise InputError(
            f"The page cannot ask for the outcome of {tasks[0].outcome.description}. Use fedgauge "
            "sample instead."
        )
    for task in tasks:
        task.run_model()  # so that a slow model runs now, and not between two answers
    exists = path.is_file() and path.stat().st_size > 0
    if exists and plan.n is None:
        sheet = SheetFile.read(path, tasks[0].cases.id_name, plan.encoding)
    else:
        sheet = draw_sheet(tasks, {}, path if exists else None)
    questions = list(_questions(tasks, sheet, path))
    if not exists:
        write_output(path, sheet.to_csv(), is_never_earlier_output, force=False)
    return Session(
        sheet,
        path,
        questions,
        describe=partial(_describe, tasks),
        judge=partial(_judge, tasks),
        models_answers=partial(_models_answers, tasks, questions),
    )


def _questions(tasks: Sequence[Task], sheet: SheetFile, path: Path) -> Iterator[Question]:
    table, cases = read_sheet(sheet.lines, tasks[0].cases, tasks[0].plan)
    asked = {task.outcome.sheet_columns[0]: task for task in reversed(tasks)}
    positions = {name: sheet.find(name) for name in (cases.id_name, *asked)}
    for name, position in positions.items():
        if position is None:
            raise InputError(
                f'{path}: has no column "{name}", so it is no sheet for these data. Choose another '
                "name, or give the same --id-column as when it was drawn."
            )
    everything = np.ones(len(table), dtype=bool)
    line_of_case = SheetLines.of(table, cases, everything).line_of_case(everything)
    listed = np.flatnonzero(line_of_case >= 0)

    groups: dict[object, list[int]] = {}
    for row in listed[np.argsort(line_of_case[listed], kind="stable")].tolist():
        together = cases.patients[row] if tasks[0].plan.per_patient else line_of_case[row]
        groups.setdefault(together, []).append(row)
    for rows in groups.values():
        lines = (table.cells.index[np.unique(line_of_case[rows])] - 1).tolist()
        for name, task in reversed(asked.items()):
            text = task.outcome.question(task.card.purpose.outcome) or ""
            yield Question(lines, rows, positions[name] or 0, text, _choices(task))


def _choices(task: Task) -> dict[str, str]:
    """The answers in the order of the classes, spelt as in the release's outcome column."""
    names = task.outcome.class_names
    if names != ["0", "1"]:
        return {name: name for name in names}
    coding = task.predictor.coding
    return {(coding.negative or ["0"])[0]: "No", (coding.positive or ["1"])[0]: "Yes"}


def _models_answers(
    tasks: Sequence[Task], questions: Sequence[Question], sheet: SheetFile
) -> list[str]:
    """The first model's answer to each question. A default threshold rests on the labels."""
    by_column = {}
    for task in reversed(tasks):
        column = sheet.find(task.outcome.sheet_columns[0])
        try:
            by_column[column] = prepared(task.with_sheet(sheet.lines))[0]
        except InputError:  # too many answers are "cannot tell"
            by_column[column] = task
    answers = []
    for question in questions:
        values = list(question.choices)
        target = target_of(by_column[question.column], np.array(question.rows))
        decisions = target.outcome.decisions(target.scores, target.main_index)
        chosen = int(decisions.predicted[0])
        if decisions.classes == 2:
            chosen = decisions.positive if decisions.flagged.any() else 1 - decisions.positive
        answers.append(values[chosen])
    return answers


def _describe(tasks: Sequence[Task], rows: list[int]) -> Json:
    """The cases' cells, without any that could give a model's answer or a label away."""
    cases = tasks[0].cases
    if cases.images is not None:  # a file's name or folder often names its class
        return {"images": rows, "fields": []}
    hidden = list(_HIDDEN_PREFIXES)
    for task in tasks:
        hidden += map(name_key, task.outcome.export_columns)
        if given := task.cases.scores:
            hidden += map(name_key, given.columns)
            hidden += [name_key(task.cases.schema.columns[0].name)] if task.cases.schema else []
    table = cases.table.rows(np.array(rows))
    fields = {cases.id_name: cases.ids.iloc[rows].astype("str").tolist()}
    for name in table.cells:
        if not name_key(name).startswith(tuple(hidden)) and name not in table.faults:
            cells = table.column(name)
            shown = cells.astype("str").fillna("")
            shown = shown.str.removesuffix(".0") if cells.dtype.kind == "f" else shown
            fields.setdefault(name, shown.tolist())
    return {"images": [], "fields": list(fields.items())}


def _picture(cases: Cases, row: int) -> bytes:
    from PIL import Image

    assert cases.images is not None
    pixels = cases.images.source.original(int(cases.images.rows[row]))
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, format="PNG")
    return file.getvalue()


def _judge(tasks: Sequence[Task], sheet: SheetFile) -> Json:
    with confidence_of(tasks[0].plan.confidence):  # the server calls this from its own thread
        try:
            results = [assess_whole(task.with_sheet(sheet.lines), False) for task in tasks]
        except InputError as error:
            why = without_flags(str(error))
            return {"verdict": "", "headline": "Cannot tell yet", "reasons": [why]}
    parts = [(result.task, result.whole) for result in results]
    verdict, reasons = overall(parts)
    scorecard = scorecard_of(parts)
    texts = [
        *(entry_in_words(entry, are_several=len(parts) > 1) for entry in scorecard),
        *(reason.text for reason in further_reasons(reasons, scorecard)),
    ]
    texts = list(filter(None, map(without_flags, texts)))
    return {"verdict": verdict, "headline": HEADLINES[verdict], "reasons": texts}
