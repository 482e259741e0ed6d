"""The column ``draw`` of an audit sheet, in which each line records how it was drawn.

A code is hexadecimal, so that it tells the clinician nothing. It holds these `FIELDS`, and a
checksum that ties them to the line's id:

number, weight   The patient's, whose ratio decides the order of the draw
part             Which draw the line is from, since each period has its own
place            The patient's place in that draw, from 1
population       The number of patients that it was drawn from

Up to three *marks* follow the fields. Each is a hash of the patient's id with one of their cells,
by which the export is recognised. The id makes equal cells give different marks.
"""

import hashlib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fedgauge.inputs.tables.cells import cell_key
from fedgauge.records import BoolArray, FloatArray

FIELDS = ["number", "weight", "part", "place", "population"]
NUMBER_BITS = 48

# A weight is a whole number of these steps on the log scale, so that a code holds it exactly.
_STEPS_PER_DOUBLING = 8
_STEP_OF_ONE = 128
# The first letter keeps a spreadsheet from taking a code for a number.
_CODE = re.compile(
    r"d(([0-9a-f]{12})([0-9a-f]{2})([0-9a-f]{6})([0-9a-f]{7})([0-9a-f]{7})"
    r"(?P<marks>(?:[0-9a-f]{2})*))(\w{4})"
)


def _steps(weights: FloatArray) -> np.ndarray:
    steps = np.rint(_STEPS_PER_DOUBLING * np.log2(weights)).clip(-_STEP_OF_ONE, _STEP_OF_ONE - 1)
    return np.asarray(steps, dtype=np.int64)


def rounded_weights(weights: FloatArray) -> FloatArray:
    """The nearest weights that a code can hold."""
    return np.asarray(2.0 ** (_steps(weights) / _STEPS_PER_DOUBLING))


def number_and_weight(number_digits: str, weight_digits: str) -> tuple[float, float]:
    """Read the first two fields of a code. The weight is masked by the number's last byte."""
    bits = int(number_digits, 16)
    step = (int(weight_digits, 16) ^ bits % 256) - _STEP_OF_ONE
    return bits / 2**NUMBER_BITS, 2.0 ** (step / _STEPS_PER_DOUBLING)


def part_number(name: str) -> int:
    """The field ``part`` for the draw of this name."""
    return int(_digest(name, 3), 16)


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()


def _checksum(body: str, patient: str) -> str:
    """A spreadsheet turns 007 into 7, so the id counts only by its key."""
    return _digest(f"{body} {cell_key(patient) or patient}", 2)


def mark(cell: str, patient: str) -> str:
    """The mark of one of a patient's cells."""
    return _checksum(cell, patient)[:2]


def marks_in(code: str) -> list[str]:
    """The marks that a code holds."""
    match = _CODE.fullmatch(code.lower())
    return re.findall("..", match["marks"]) if match else []


def write_codes(lines: pd.DataFrame, ids: Iterable[str], marks: Iterable[str]) -> list[str]:
    """The code of each of `lines`, which has the `FIELDS`, for these `ids` and joined `marks`."""
    bits = (lines.number.to_numpy(dtype=float) * 2**NUMBER_BITS).astype(np.int64)
    masked = (_steps(lines.weight.to_numpy(dtype=float)) + _STEP_OF_ONE) ^ bits % 256
    fields = zip(bits, masked, lines.part, lines.place, lines.population, strict=True)
    bodies = ["{:012x}{:02x}{:06x}{:07x}{:07x}".format(*map(int, line)) for line in fields]
    bodies = [body + of_line for body, of_line in zip(bodies, marks, strict=True)]
    return [f"d{body}{_checksum(body, name)}" for body, name in zip(bodies, ids, strict=True)]


def read_codes(codes: pd.Series, ids: pd.Series) -> tuple[pd.DataFrame, BoolArray]:
    """Read the codes of some lines, which have these `ids`.

    Returns
    -------
    lines : DataFrame
        The `FIELDS` of each line that has a code in today's format, with the index of `codes`.
    is_intact : ndarray
        For each of those, whether the code is as it was written for that id.
    """
    fields = {}
    is_intact = []
    for line, code, patient in zip(codes.index, codes, ids, strict=True):
        if match := _CODE.fullmatch(code.lower()):
            body, number, weight, *counts, _, checksum = match.groups()
            fields[line] = [*number_and_weight(number, weight), *(int(n, 16) for n in counts)]
            is_intact.append(checksum == _checksum(body, patient))
    lines = pd.DataFrame(list(fields.values()), index=list(fields), columns=FIELDS, dtype=float)
    return lines, np.array(is_intact, dtype=bool)
