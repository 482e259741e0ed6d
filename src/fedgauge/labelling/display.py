"""What the page shows of a case: its id, its images, and the columns that the user chose."""

import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.assessment.task import Task
from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.cases import ROW, Cases
from fedgauge.labelling.giveaways import giveaways
from fedgauge.labelling.questions import Question, outcome_name
from fedgauge.plans.defaults import FILE
from fedgauge.records import Json

logger = logging.getLogger(__name__)

_MOST_IMAGES_BESIDE = 3  # more of a patient's other images would make the one in question small


@dataclass(frozen=True)
class Display:
    """The `cases`, the `columns` that are shown beside their id, and the `outcome` in words."""

    cases: Cases
    columns: list[str]
    outcome: str | None

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> Self:
        """Choose the columns by the plan's `show` and `hide`, and tell the user which they are."""
        cases, plan = tasks[0].cases, tasks[0].plan
        table = cases.table
        shown = [table.require(name, "--show") for name in plan.show]
        hidden = [table.require(name, "--hide") for name in plan.hide]
        id_column = table.find(_id_column(cases) or "")
        for name in shown:
            table.codes(name)  # which refuses a column that cannot be read
        for name in set(hidden) & {*shown, id_column}:
            why = "is the id, which is always shown" if name == id_column else "is in --show too"
            raise InputError(f'--hide names "{name}", which {why}. Leave it out.')

        others = [name for name in table.cells if hidden and name not in (*hidden, *shown)]
        withheld = {name: "cannot be read" for name in others if name in table.faults}
        columns = [name for name in (*shown, *others) if name not in (*withheld, id_column)]
        columns = list(dict.fromkeys(columns))
        for name, why in (giveaways(tasks, columns) if columns else {}).items():
            if name in shown:
                logger.warning('"%s" %s. It is shown, so the labels may not be blind.', name, why)
            else:
                withheld[name] = why
        columns = [name for name in columns if name not in withheld]
        _log_choice(cases, columns, withheld)
        return cls(cases, columns, outcome_name(tasks[0]))

    def describe(self, question: Question) -> Json:
        """The case of a question, as the page draws it."""
        cases, rows = self.cases, np.array(question.rows)
        table = cases.table.rows(rows)
        fields = []
        for name in self.columns:
            cells = table.column(name)
            texts = cells.astype("str").fillna("")
            texts = texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts
            fields.append([name, texts.tolist()])
        images = [{"row": row, "asked": row in question.rows} for row in self.image_rows(question)]
        return {"id": self._id(question), "fields": fields, "images": images}

    def image_rows(self, question: Question) -> list[int]:
        """The rows whose images are shown: the case's own, and the same patient's nearest."""
        if self.cases.images is None:
            return []
        patients, first = self.cases.patients, question.rows[0]
        others = np.setdiff1d(np.flatnonzero(patients == patients[first]), question.rows)
        nearest = others[np.argsort(abs(others - first), kind="stable")[:_MOST_IMAGES_BESIDE]]
        return sorted([*question.rows, *nearest.tolist()])

    def picture(self, row: int) -> bytes:
        """A row's image at its own size, as PNG. Raises `InputError` if it cannot be read."""
        from PIL import Image

        images = self.cases.images
        assert images is not None
        pixels = images.source.original(int(images.rows[row]))
        file = io.BytesIO()
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.save(file, format="PNG", compress_level=1)
        return file.getvalue()

    def _id(self, question: Question) -> str:
        """The patient's id and, if they have other rows in the export, which row is meant."""
        cases, row = self.cases, question.rows[0]
        column = _id_column(cases)
        name = cases.table.rows(np.array([row])).text(column).iloc[0] if column else ""
        if not name and cases.images is not None:  # its row would tell which folder it is from
            return f"image {question.lines[0] + 1} of the sheet"
        if not name:
            return f"row {row + 1}"
        of_patient = np.flatnonzero(cases.patients == cases.patients[row]).tolist()
        if len(question.rows) > 1 or len(of_patient) == 1:
            return f"{column} {name}"
        unit = cases.row_unit.removesuffix("s")
        return f"{column} {name}, {unit} {of_patient.index(row) + 1} of {len(of_patient)}"


def _id_column(cases: Cases) -> str | None:
    """A file's name or folder often names its class, so it does not serve as an id by default."""
    return cases.patient_column or (None if cases.id_name in (FILE, ROW) else cases.id_name)


def _log_choice(cases: Cases, columns: list[str], withheld: dict[str, str]) -> None:
    id_column = _id_column(cases)
    parts = [f'the id "{id_column}"' if id_column else "each case's number"]
    parts += ["the images"] if cases.images is not None else []
    parts += [listing(columns, len(columns))] if columns else []
    advice = "" if columns else " Add columns with --show, or all but some with --hide."
    logger.warning("The page shows: %s.%s", ", ".join(parts), advice)
    for why in dict.fromkeys(withheld.values()):
        names = [name for name in withheld if withheld[name] == why]
        each = "it" if len(names) == 1 else "each"
        logger.warning("Not shown, since %s %s: %s.", each, why, listing(names, len(names)))
