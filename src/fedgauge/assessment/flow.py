"""The account from rows to patients. Every row that was given ends in exactly one entry."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from fedgauge.messages import Message
from fedgauge.records import IntArray, Record


class Fate(Record):
    """What became of some of the rows or images.

    Attributes
    ----------
    fate : str
    n_rows : int
    n_patients : int
        A patient counts once, under the best fate of any of their rows. Rows that were excluded,
        or that have no id, belong to no patient.
    reason : str
        Why, in words that follow the count.
    """

    fate: Literal["excluded", "no_id", "unscored", "no_outcome", "judged"]
    n_rows: int
    n_patients: int = 0
    reason: str = ""


def excluded(account: Iterable[Message]) -> list[Fate]:
    """An entry for each of a reader's messages that counts rows or files as left out."""
    return [
        Fate(
            fate="excluded", n_rows=entry.count, reason=entry.text.partition(": ")[2] or entry.text
        )
        for entry in account
        if entry.count and entry.unit in ("rows", "files")
    ]


def fates_of(
    patients: IntArray, is_scored: np.ndarray, is_judged: np.ndarray, why_no_outcome: str
) -> list[Fate]:
    """The entries of rows that belong to these `patients`. The last is always "judged"."""
    stage = is_scored.astype(np.int8) + (is_scored & is_judged)
    best = np.zeros(patients.max(initial=-1) + 1, dtype=np.int8)
    np.maximum.at(best, patients, stage)
    rows, people = np.bincount(stage, minlength=3), np.bincount(best, minlength=3)
    entries = [
        Fate(fate="unscored", n_rows=rows[0], n_patients=people[0], reason="they have no score"),
        Fate(fate="no_outcome", n_rows=rows[1], n_patients=people[1], reason=why_no_outcome),
    ]
    judged = Fate(fate="judged", n_rows=rows[2], n_patients=people[2])
    return [*(entry for entry in entries if entry.n_rows), judged]
