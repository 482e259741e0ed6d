"""A clinician's work on one sheet: what they may do next, and what the page shows of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.labelling.display import Display
from fedgauge.labelling.mistakes import about_models_answers, comparisons
from fedgauge.labelling.questions import CANNOT_TELL, Question
from fedgauge.labelling.record import Record
from fedgauge.records import Json

_MOST_LOOKS = 8  # the verdict's boundary for repeated looks allows for so many
_SMALLEST_BATCH = 25  # patients


@dataclass(frozen=True)
class Evidence:
    """A `verdict`, with its `headline` and `reasons` in words, and whether it `decides`."""

    verdict: str
    headline: str
    reasons: list[str]
    decides: bool = False


class Session:
    """The rules of the page. Every change names the `version` of the sheet that the page showed.

    A *place* is the position of a question. The place after the last is that of the result.

    Parameters
    ----------
    judge : callable or None
        Judges the sheet as it is saved. It is None if the criteria are unknown.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        questions: Sequence[Question],
        record: Record,
        display: Display,
        judge: Callable[[], Evidence] | None,
    ) -> None:
        self.questions = questions
        self.display = display
        self._tasks = tasks
        self._record = record
        self._judge = judge
        self._n_patients = max(question.patient for question in questions) + 1
        self._batch = max(_SMALLEST_BATCH, math.ceil(self._n_patients / _MOST_LOOKS))
        self._last: tuple[int, SheetFile] | None = None  # its place, and the sheet before it
        self._evidence: Evidence | None = None  # which is always of the sheet as it stands
        self._look(self._patients_done() >= self._batch)

    def answer(self, place: int, value: str, version: str) -> Json:
        """Save an answer. Questions are answered in order, so that the labelled stay a draw."""
        self._record.require_version(version)
        if not 0 <= place <= min(self._first_open(), len(self.questions) - 1):
            raise InputError("Nothing was saved, since an earlier case has no answer yet.")
        question = self.questions[place]
        if value not in [choice.value for choice in (*question.choices, CANNOT_TELL)]:
            raise InputError("Nothing was saved, since that is not one of the answers.")
        before, batches = self._record.sheet, self._patients_done() // self._batch
        corrects_evidence = bool(self._evidence and self._record.answer_to(question))
        is_seen = bool(self._record.blind_answer_to(question))
        self._record.save(self._record.with_answer(question, value), version)
        self._last = place, before
        self._look(corrects_evidence or is_seen or self._patients_done() // self._batch > batches)
        return self.state(len(self.questions) if is_seen else None)

    def undo(self, version: str) -> Json:
        """Put back what the sheet held before the last answer, and show that question again."""
        self._record.require_version(version)
        if self._last is None:
            raise InputError("There is no answer to undo.")
        place, before = self._last
        self._record.save(before, version)
        self._last = None
        self._look(False)
        return self.state(place)

    def reveal(self, version: str) -> Json:
        """Show the result, once the sheet has kept a copy of the answers that were given blind."""
        self._record.require_version(version)
        if not self._may_stop():
            raise InputError("The model's answers stay hidden until the evidence decides.")
        self._record.save(self._record.with_blind_answers(self._ready_to_reveal()), version)
        self._last = None
        return self.state(len(self.questions))

    def state(self, place: int | None = None) -> Json:
        """What the page shows at a place. By default, or if that is too far on, the first open."""
        total, first_open = len(self.questions), self._first_open()
        is_result = place == total and (self._may_stop() or self._evidence is not None)
        if place is None or not (is_result or 0 <= place <= first_open):
            place = first_open
        done = self._patients_done()
        state: Json = {
            "version": self._record.version,
            "place": place,
            "firstOpen": first_open,
            "total": total,
            "answered": sum(bool(self._record.answer_to(each)) for each in self.questions),
            "cases": self.questions[-1].case + 1,
            "outcome": self.display.outcome,
            "nextLook": self._judge
            and min(self._batch - done % self._batch, self._n_patients - done),
            "evidence": self._evidence and asdict(self._evidence),
            "mayStop": self._may_stop(),
            "last": self._last and self._answer_at(self._last[0]),
        }
        if place == total:
            return state | {"result": self._result()}
        question = self.questions[place]
        of_case = [each for each in self.questions if each.case == question.case]
        asked = self._answer_at(place) | {
            "part": [of_case.index(question) + 1, len(of_case)],
            "choices": [asdict(choice) for choice in (*question.choices, CANNOT_TELL)],
        }
        return state | {"question": asked}

    def _answer_at(self, place: int) -> Json:
        question = self.questions[place]
        given, blind = self._record.answer_to(question), self._record.blind_answer_to(question)
        return {
            "place": place,
            "number": question.case + 1,
            "text": question.text,
            "case": self.display.describe(question),
            "answer": given and question.text_of(given),
            "blindAnswer": blind and question.text_of(blind),
        }

    def _result(self) -> Json:
        """The model's answers are given only to questions whose blind answer has been kept."""
        record, questions = self._record, self.questions
        seen = {place for place, each in enumerate(questions) if record.blind_answer_to(each)}
        found = comparisons(self._tasks, questions, record.path) if seen else []
        found = [each for each in found if each.place in seen]
        return {
            "compared": len(found),
            "hidden": len(self._ready_to_reveal()),
            "note": about_models_answers(self._tasks),
            "mistakes": [self._answer_at(m.place) | asdict(m) for m in found if m.label != m.model],
            "changed": [
                self._answer_at(place)
                for place in sorted(seen)
                if record.is_changed(questions[place])
            ],
        }

    def _ready_to_reveal(self) -> list[Question]:
        """The blind questions of the patients who have all their answers."""
        record = self._record
        unfinished = {each.patient for each in self.questions if not record.answer_to(each)}
        blind = (each for each in self.questions if not record.blind_answer_to(each))
        return [question for question in blind if question.patient not in unfinished]

    def _first_open(self) -> int:
        places = (n for n, each in enumerate(self.questions) if not self._record.answer_to(each))
        return next(places, len(self.questions))

    def _patients_done(self) -> int:
        place = self._first_open()
        return self.questions[place].patient if place < len(self.questions) else self._n_patients

    def _may_stop(self) -> bool:
        is_finished = self._first_open() == len(self.questions)
        return is_finished or bool(self._evidence and self._evidence.decides)

    def _look(self, is_due: bool) -> None:
        """Judge the sheet if that is due, or if the clinician may stop. Otherwise give no verdict.

        Each look is a chance to pass by luck, so most answers bring none. But once the page has
        said that the clinician can stop, it checks after every change that this is still true.
        """
        is_due = is_due or self._may_stop()
        self._evidence = self._judge() if self._judge and is_due else None
