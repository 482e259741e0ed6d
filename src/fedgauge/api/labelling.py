"""Filling in an audit sheet in the browser."""

import io
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from fedgauge.api.sampling import DEFAULT_SIZE, open_for_labelling, sheet_for
from fedgauge.api.site import SiteData
from fedgauge.assessment.audit_sheet import DRAW, ROW_CHECK, SheetLines, columns_to_fill, read_sheet
from fedgauge.assessment.options import Options, Threshold, as_names
from fedgauge.assessment.several import overall
from fedgauge.assessment.sheet_file import SheetFile
from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.class_scores import ClassScoreCases
from fedgauge.inputs.cases.rows import ROW
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.score_layout import LABEL, SCORE
from fedgauge.labelling.session import Question, Session
from fedgauge.metrics.minimums import Minimum
from fedgauge.records import Json
from fedgauge.report.wording import HEADLINES, without_flags
from fedgauge.store.overwriting import require_replaceable

# Columns whose names begin so may hold a model's answer, or an earlier label.
_HIDDEN_PREFIXES = (SCORE, LABEL, "risk", "prob", "pred", "flag", "alert", "logit")


@needing_full_install()
def label(
    release: Data | None = None,
    data: Data | None = None,
    *,
    output: str | PathLike[str],
    n: int | None = None,
    port: int = 0,
    browser: bool = True,
    minimum: Minimum | None = None,
    threshold: Threshold | None = None,
    uniform: bool = False,
    per_patient: str | None = None,
    score_column: str | Sequence[str] | None = None,
    id_column: str | None = None,
    site: str | None = None,
    network: str | None = None,
    positive_class: str | None = None,
    accept: str | Sequence[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    query: str | None = None,
    announce: Callable[[str], object] = print,
) -> None:
    """Serve a page on this machine for labelling the drawn cases, until it is interrupted.

    Parameters
    ----------
    output : path
        The sheet, a CSV file. If it exists, the labelling goes on where it stopped.
    n : int, optional
        The number of patients to draw. By default 100, or as many as the sheet already lists.
    port : int, default 0
        By default any free port.
    browser : bool, default True
        Whether to open the page in the default browser.
    announce : callable, default print
        Is given the page's address, which holds a secret token.

    The other arguments are those of `sample`.

    Examples
    --------
    >>> fedgauge.label("release", "patients.csv", output="sheet.csv")  # doctest: +SKIP
    """
    from fedgauge.labelling.server import serve

    options = Options.of(
        read_labels=False,
        minimum=minimum,
        threshold=threshold,
        per_patient=per_patient,
        id_column=id_column,
        site=site,
        network=network,
        positive_class=positive_class,
        accept=accept,
        encoding=encoding,
        sheet=sheet,
        query=query,
    )
    path = Path(output)
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the sheet is saved as CSV, so its name must end in .csv.")
    require_replaceable(path, lambda existing: True, False, [release, data])
    opened = open_for_labelling(release, data, options, as_names(score_column))
    session = open_session(opened, path, n, uniform)

    def show(address: str) -> None:
        announce(address)
        if browser:
            webbrowser.open(address)

    serve(session, partial(_picture, opened[0].cases), port, show)


def open_session(opened: Sequence[SiteData], path: Path, n: int | None, uniform: bool) -> Session:
    """Draw the sheet, or read the one at `path`, and turn its lines into questions."""
    cases = opened[0].cases
    encoding = opened[0].options.encoding
    if cases.sheet_columns != [LABEL]:
        raise InputError("The page cannot ask for follow-up times. Use fedgauge sample instead.")
    exists = path.is_file() and path.stat().st_size > 0
    if exists and n is None:
        sheet = SheetFile.read(path, cases.id_name, encoding)
    else:
        everyone = [np.arange(len(cases))]
        size = DEFAULT_SIZE if n is None else n
        sheet = sheet_for(opened, size, everyone, path if exists else None, uniform)
    for own in opened:
        _ = own.scores  # so that a slow model runs now, and not between two answers
    questions = list(_questions(opened, sheet, path))
    return Session(
        sheet,
        path,
        questions,
        describe=partial(_describe, opened),
        judge=partial(_judge, opened),
        models_answers=partial(_models_answers, opened, questions),
    )


def _questions(opened: Sequence[SiteData], sheet: SheetFile, path: Path) -> Iterator[Question]:
    cases = opened[0].cases
    asked = {columns_to_fill(own.cases, own.options)[0]: own for own in reversed(opened)}
    positions = {name: sheet.find(name) for name in (cases.id_name, *asked)}
    for name, position in positions.items():
        if position is None:
            raise InputError(
                f'{path}: has no column "{name}", so it is no sheet for these data. Choose another '
                "name, or give the same --id-column as when it was drawn."
            )
    table = read_sheet(sheet.lines, [cases.id_name, ROW, ROW_CHECK, DRAW], None)
    everything = np.ones(len(table), dtype=bool)
    line_of_case = SheetLines.of(table, cases, everything).line_of_case(everything)
    listed = np.flatnonzero(line_of_case >= 0)

    groups: dict[object, list[int]] = {}
    for row in listed[np.argsort(line_of_case[listed], kind="stable")].tolist():
        together = cases.patients[row] if opened[0].options.per_patient else line_of_case[row]
        groups.setdefault(together, []).append(row)
    for rows in groups.values():
        lines = (table.cells.index[np.unique(line_of_case[rows])] - 1).tolist()
        for name, own in reversed(asked.items()):
            yield Question(lines, rows, positions[name] or 0, _text(own), _choices(own.cases))


def _text(opened: SiteData) -> str:
    if opened.options.finding:
        return f"Is {opened.options.finding} present?"
    if opened.cases.class_names != ["0", "1"]:
        return "Which class is this?"
    outcome = opened.card.purpose.outcome
    return f"Did this patient have the outcome{f' ({outcome})' if outcome else ''}?"


def _choices(cases: Cases) -> dict[str, str]:
    """The answers in the order of the classes, spelt as in the release's outcome column."""
    if cases.class_names != ["0", "1"]:
        return {name: name for name in cases.class_names}
    no, yes = "0", "1"
    if isinstance(cases, TableCases | ClassScoreCases):
        outcome = cases.schema.outcome
        yes = (outcome.positive or [yes])[0]
        no = (outcome.negative or [no])[0]
    return {no: "No", yes: "Yes"}


def _models_answers(
    opened: Sequence[SiteData], questions: Sequence[Question], sheet: SheetFile
) -> list[str]:
    """The first model's answer to each question. A default threshold rests on the labels."""
    exports = {}
    for own in reversed(opened):
        column = sheet.find(columns_to_fill(own.cases, own.options)[0])
        try:
            exports[column] = own.prepared(sheet.lines)[0]
        except InputError:  # too many answers are "cannot tell"
            exports[column] = own.scored(own.request())
    answers = []
    for question in questions:
        export = exports[question.column]
        values = list(question.choices)
        target = export.target_of(np.array(question.rows))
        decisions = target.outcome.decisions(target.scores, target.main_index)
        chosen = int(decisions.predicted[0])
        if decisions.classes == 2:
            chosen = decisions.positive if decisions.flagged.any() else 1 - decisions.positive
        answers.append(values[chosen])
    return answers


def _describe(opened: Sequence[SiteData], rows: list[int]) -> Json:
    """The cases' cells, without any that could give a model's answer or a label away."""
    cases = opened[0].cases
    if cases.images is not None:  # a file's name or folder often names its class
        return {"images": rows, "fields": []}
    hidden = [*_HIDDEN_PREFIXES, name_key(cases.label_name)]
    for own in opened:
        hidden.append(name_key(own.options.score_column or SCORE))
        if isinstance(own.cases, TableCases) and own.cases.is_scored:
            hidden.append(name_key(own.cases.schema.columns[0].name))
        if isinstance(own.cases, ClassScoreCases):
            hidden += map(name_key, own.cases.columns)
    table = cases.table.rows(np.array(rows))
    fields = {cases.id_name: cases.ids.iloc[rows].astype("str").tolist()}
    for name in table.cells:
        if not name_key(name).startswith(tuple(hidden)) and name not in table.faults:
            fields.setdefault(name, table.column(name).astype("str").fillna("").tolist())
    return {"images": [], "fields": list(fields.items())}


def _picture(cases: Cases, row: int) -> bytes:
    from PIL import Image

    assert cases.images is not None
    pixels = cases.images.source.original(int(cases.images.rows[row]))
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, format="PNG")
    return file.getvalue()


def _judge(opened: Sequence[SiteData], sheet: SheetFile) -> Json:
    try:
        parts = [own.assessed(sheet.lines, with_details=False) for own in opened]
    except InputError as error:
        return {
            "verdict": "",
            "headline": "Cannot tell yet",
            "reasons": [without_flags(str(error))],
        }
    verdict, reasons = overall([(part.request, part.findings.whole) for part in parts])
    texts = [text for reason in reasons if (text := without_flags(reason.text))]
    return {"verdict": verdict, "headline": HEADLINES[verdict], "reasons": texts}
