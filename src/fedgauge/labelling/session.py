"""The questions of an audit sheet, and their answers, each of which is saved at once."""

import math
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.records import Json

CANNOT_TELL = "?"  # which every reader takes for a missing value

_MOST_LOOKS = 8  # the verdict's boundary for repeated looks allows for so many
_SMALLEST_BATCH = 25
_KEYS = "1234567890" + string.ascii_lowercase


@dataclass(frozen=True)
class Question:
    """What the clinician is asked about one case, or about all of one patient's cases.

    Attributes
    ----------
    lines, rows : list of int
        The sheet's lines that the answer fills in, and the export's cases that are shown.
    column : int
        The position of the sheet's column for the answer.
    text : str
    choices : dict
        The text of each answer, by the value that the sheet gets.
    """

    lines: list[int]
    rows: list[int]
    column: int
    text: str
    choices: dict[str, str]

    def keys(self) -> list[str]:
        """A key for each choice: its own value if every value is one character."""
        if all(len(value) == 1 for value in self.choices):
            return [value.lower() for value in self.choices]
        return [_KEYS[place : place + 1] for place in range(len(self.choices))]


class Session:
    """A sheet that is being filled in.

    Parameters
    ----------
    path : Path
        Where `sheet` is saved, now and after every answer.
    describe : callable
        From some cases' rows to what the page shows of them.
    judge : callable
        From the sheet as it stands to the verdict and its reasons, in words.
    models_answers : callable
        From the finished sheet to the value that the model would choose for each question.
    """

    def __init__(
        self,
        sheet: SheetFile,
        path: Path,
        questions: Sequence[Question],
        describe: Callable[[list[int]], Json],
        judge: Callable[[SheetFile], Json],
        models_answers: Callable[[SheetFile], list[str]],
    ) -> None:
        self.sheet = SheetFile(sheet.lines.astype(object), sheet.titles)
        self.path = path
        self.questions = questions
        self.describe = describe
        self.judge = judge
        self.models_answers = models_answers
        self.batch = max(_SMALLEST_BATCH, math.ceil(len(questions) / _MOST_LOOKS))
        self._evidence: Json | None = None
        self._judged_at = 0
        self._save()
        self._look()

    def answer_to(self, question: Question) -> str:
        """What the sheet holds for a question, or "" if it is still open."""
        return str(self.sheet.lines.iat[question.lines[0], question.column]).strip()

    @property
    def n_answered(self) -> int:
        """The number of questions before the first open one."""
        open_ones = (
            place for place, asked in enumerate(self.questions) if not self.answer_to(asked)
        )
        return next(open_ones, len(self.questions))

    def record(self, place: int, value: str) -> None:
        """Save an answer. Questions are answered in order, so that the labelled stay a draw."""
        if not 0 <= place <= min(self.n_answered, len(self.questions) - 1):
            raise InputError("That case is not the next one. Reload the page.")
        question = self.questions[place]
        if value not in (*question.choices, CANNOT_TELL):
            raise InputError("That is not one of the answers. Reload the page.")
        if not self.path.is_file() or self.path.read_bytes() != self._saved:
            raise InputError(
                f"{self.path} was changed by another program, so this answer was not saved. Stop "
                "fedgauge label and start it again."
            )
        before = self.sheet.lines.iloc[question.lines, question.column].copy()
        self.sheet.lines.iloc[question.lines, question.column] = value
        try:
            self._save()
        except InputError:
            self.sheet.lines.iloc[question.lines, question.column] = before
            raise
        self._look()

    def _save(self) -> None:
        self.sheet.write(self.path)
        self._saved = self.path.read_bytes()

    def _look(self) -> None:
        """Judge the model at the end of each batch, and whenever a finished sheet changes."""
        answered = self.n_answered
        is_finished = answered == len(self.questions)
        due = answered if is_finished else answered - answered % self.batch
        if due and (is_finished or due > self._judged_at):
            so_far = self.sheet.lines.copy()
            for question in self.questions[due:]:
                so_far.iloc[question.lines, question.column] = ""
            self._evidence = self.judge(SheetFile(so_far)) | {"after": due}
            self._judged_at = due

    def state(self, place: int | None = None) -> Json:
        """What the page shows at a question, by default the first open one, or else at the end."""
        answered = self.n_answered
        place = answered if place is None else min(max(place, 0), answered)
        state: Json = {"place": place, "total": len(self.questions), "answered": answered}
        state |= {"evidence": self._evidence, "batch": self.batch}
        if place == len(self.questions):
            return state | {"mistakes": self._mistakes()}
        question = self.questions[place]
        choices = [
            {"value": value, "text": text, "key": key}
            for (value, text), key in zip(question.choices.items(), question.keys(), strict=True)
        ]
        choices.append({"value": CANNOT_TELL, "text": "Cannot tell", "key": CANNOT_TELL})
        asked = {"question": question.text, "choices": choices, "answer": self.answer_to(question)}
        return state | asked | {"case": self.describe(question.rows)}

    def _mistakes(self) -> list[Json]:
        mistakes = []
        for question, answer in zip(self.questions, self.models_answers(self.sheet), strict=True):
            texts = {cell_key(value): text for value, text in question.choices.items()}
            given = cell_key(self.answer_to(question))
            by_model = cell_key(answer)
            if given in texts and given != by_model:
                answers = {"label": texts[given], "model": texts[by_model]}
                mistakes.append(
                    answers | {"question": question.text, "case": self.describe(question.rows)}
                )
        return mistakes
