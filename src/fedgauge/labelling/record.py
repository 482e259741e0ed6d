"""The one record of the answers, which is the sheet itself. Every change is saved at once."""

from collections.abc import Iterable
from pathlib import Path

from fedgauge.assessment.audit.blind_labels import blind_column, is_changed
from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.errors import InputError
from fedgauge.labelling.questions import Question
from fedgauge.store.files import checksum


class Record:
    """A sheet that is being filled in.

    Attributes
    ----------
    sheet : SheetFile
    path : Path
        Where it is saved.
    version : str
        A checksum of the saved file. A change must name the version that it was meant for.
    """

    def __init__(self, sheet: SheetFile, path: Path) -> None:
        self.path = path
        self._write(sheet)

    def answer_to(self, question: Question) -> str:
        """What the sheet holds for a question, or "" if it is still open."""
        return self._cell(question, question.column)

    def blind_answer_to(self, question: Question) -> str:
        """What it held when the model's answer was first shown, or "" if that has not been."""
        return self._cell(question, blind_column(question.column))

    def is_changed(self, question: Question) -> bool:
        """Whether an answer was changed after the model's had been shown."""
        return is_changed(self.blind_answer_to(question), self.answer_to(question))

    def with_answer(self, question: Question, value: str) -> SheetFile:
        """The sheet as it would be with this answer."""
        return self.sheet.with_cells(question.column, dict.fromkeys(question.lines, value))

    def with_blind_answers(self, questions: Iterable[Question]) -> SheetFile:
        """The sheet as it must be before the model's answers to these questions are shown."""
        cells: dict[str, dict[int, str]] = {}
        for question in questions:
            labels = self._column(question.column)
            of_column = cells.setdefault(question.column, {})
            of_column |= {line: labels[line] for line in question.lines}
        sheet = self.sheet
        for column, of_column in cells.items():
            sheet = sheet.with_cells(blind_column(column), of_column)
        return sheet

    def require_version(self, version: str) -> None:
        """Raise `InputError` unless the page, this record and the file all hold the same sheet."""
        if not self.path.is_file() or checksum(self.path) != self.version:
            raise InputError(
                f"Nothing was saved, since another program has changed {self.path.name}. Stop "
                "fedgauge label and start it again."
            )
        if version != self.version:
            raise InputError(
                "Nothing was saved, since this page was out of date. Is it open in another tab? "
                "It is up to date now."
            )

    def save(self, sheet: SheetFile, version: str) -> None:
        """Replace this `version` of the sheet. If that fails, the record stays as it was."""
        self.require_version(version)
        self._write(sheet)

    def _write(self, sheet: SheetFile) -> None:
        sheet.write(self.path)
        self.sheet = sheet
        self.version = checksum(self.path)
        self._columns: dict[str, list[str]] = {}

    def _cell(self, question: Question, column: str) -> str:
        cells = self._column(column)
        return next((cells[line] for line in question.lines if cells[line]), "")

    def _column(self, name: str) -> list[str]:
        if name not in self._columns:
            lines, position = self.sheet.lines, self.sheet.find(name)
            cells = [""] * len(lines) if position is None else lines.iloc[:, position]
            self._columns[name] = [str(cell).strip() for cell in cells]
        return self._columns[name]
