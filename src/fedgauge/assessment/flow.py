"""The account from rows to patients. Every row that was given ends in exactly one entry."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from fedgauge.messages import Message
from fedgauge.outcomes.base import Labels
from fedgauge.records import BoolArray, IntArray, Record
from fedgauge.stays import Stays

Name: TypeAlias = Literal["excluded", "no_id", "unscored", "no_outcome", "judged"]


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

    fate: Name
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


def fates_of_stays(stays: Stays, use_labels: bool) -> list[Fate]:
    """The entries of an early-warning score's rows before the event. The last is "judged"."""
    n_scores, n_scored = int(stays.n_scores.sum()), int(np.count_nonzero(stays.n_scores))
    unscored = Fate(
        fate="unscored",
        n_rows=len(stays.scores) - n_scores,
        n_patients=len(stays.sizes) - n_scored,
        reason="they have no score before any event, and so raise no alert",
    )
    flow = [unscored] if unscored.n_rows or unscored.n_patients else []
    if use_labels:
        return [*flow, Fate(fate="judged", n_rows=n_scores, n_patients=n_scored)]
    why = "their outcomes were not used"
    unused = Fate(fate="no_outcome", n_rows=n_scores, n_patients=n_scored, reason=why)
    return [*flow, unused, Fate(fate="judged", n_rows=0)]


def fates_of(
    patients: IntArray, is_scored: BoolArray, labels: Labels, why_no_label: str
) -> list[Fate]:
    """The entries of rows that belong to these `patients`. The last is always "judged"."""
    is_missing = labels.missing if labels.missing is not None and labels.n_missing else False
    stage = np.select([~is_scored, labels.known, is_missing], [0, 3, 2], default=1)
    best = np.zeros(patients.max(initial=-1) + 1, dtype=int)
    np.maximum.at(best, patients, stage)
    stages: list[tuple[Name, str]] = [
        ("unscored", "they have no score"),
        ("no_outcome", why_no_label),
        ("no_outcome", "their outcome was sought, and is unknown"),
        ("judged", ""),
    ]
    rows, people = (np.bincount(each, minlength=len(stages)) for each in (stage, best))
    return [
        Fate(fate=fate, n_rows=rows[number], n_patients=people[number], reason=reason)
        for number, (fate, reason) in enumerate(stages)
        if rows[number] or fate == "judged"
    ]
