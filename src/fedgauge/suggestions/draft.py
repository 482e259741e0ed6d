"""The commented draft of a plan that ``fedgauge plan`` writes."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.cases.ids import patient_column
from fedgauge.inputs.tables.cells import categories, is_date, name_key, written_key
from fedgauge.inputs.tables.outcomes import NO, YES
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.score_layout import suffixes
from fedgauge.inputs.tables.table import Table
from fedgauge.plans.defaults import EVENT, LABEL, PATIENT_IDS, SCORE, TIME, with_prefix
from fedgauge.plans.options import Plan
from fedgauge.plans.writing import as_yaml
from fedgauge.suggestions.copies import count_copies
from fedgauge.suggestions.grouping import is_named_like_an_id, suspected_grouping
from fedgauge.suggestions.questions import ask_about_empty_ids, ask_about_ids

HEADING = "# A draft plan from fedgauge plan."

_SCORE_WORDS = ("score", "risk", "prob", "pred")
OUTCOME_WORDS = ("label", "outcome", "event", "death", "died", "dead", "mort", "target", "status")
_TIME_WORDS = ("time", "follow", "surv", "duration")
_CLOCK_WORDS = ("time", "hour", "date", "_at")
_ONSET_WORDS = ("event", "onset", "sepsis", "arrest", "death", "transfer")
_GROUP_WORDS = ("sex", "gender", "ethnic", "race")
_SITE_WORDS = ("site", "center", "centre", "hospital")
_ROWS_LOOKED_AT = 5000
_MOST_GROUPS = 12
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Entry:
    """Some `options` under a `comment`. Those that are not `is_proposed` are commented out."""

    comment: str
    options: dict[str, Any] = field(default_factory=dict)
    is_proposed: bool = True

    def text(self) -> str:
        comment = "".join(c if c.isprintable() else "?" for c in self.comment)
        lines = textwrap.wrap(comment, 98, initial_indent="# ", subsequent_indent="# ")
        for line in as_yaml(self.options).splitlines():
            lines.append(line if self.is_proposed else f"# {line}")
        return "\n".join(lines)


def draft_plan(table: Table, reading: dict[str, Any]) -> str:
    """Guess each column's role, and write the guesses as a plan for a person to check.

    The text names columns, and holds none of their values. A line that would answer one of the
    commands' questions is commented out. `reading` are the options that the table was read with.
    """
    columns = _Columns(table)
    entries = [
        _Entry(
            f"{HEADING[2:]} Its roles are guesses, so check every line before you use it with "
            "--plan. A line that begins with # has no effect until you remove the #."
        ),
        *([_Entry("How the file is read.", reading)] if reading else []),
        *columns.patients(),
        *columns.model(),
        *columns.outcome(),
        *_criteria(columns.has_classes),
        *columns.further(),
    ]
    return "\n\n".join(entry.text() for entry in entries) + "\n"


def _criteria(has_classes: bool) -> Iterator[_Entry]:
    headline = "accuracy" if has_classes else "auc"
    yield _Entry(
        "What the model must reach. Agree on this before anyone has seen the results.",
        {"minimum": {headline: 0.7}},
        is_proposed=False,
    )
    if not has_classes:
        comment = "The score at which a patient is flagged, in the score's own units."
        yield _Entry(comment, {"threshold": 0.2}, is_proposed=False)
    yield _Entry("The level of the intervals. By default 0.9.", {"confidence": 0.95}, False)


def _scale(scores: pd.Series, is_proposed: bool = False) -> Iterator[_Entry]:
    """Only probabilities can be proposed, since their values show what they are."""
    if scores.between(0, 1).all():
        comment = (
            "The scores are read as lying between 0 and 1. If they are no risks, write points."
        )
        yield _Entry(comment, {"score_scale": "probability"}, is_proposed)
    elif scores.between(0, 100).all():
        comment = "The scores lie between 0 and 100. Are they points, or risks in percent?"
        yield _Entry(f"{comment} Write points or percent.", {"score_scale": "..."}, False)


def _named(names: list[str], words: tuple[str, ...]) -> list[str]:
    """Those of `names` that hold one of the `words`. The first word's exact name comes first."""
    found = [name for name in names if any(word in name_key(name) for word in words)]
    return sorted(found, key=lambda name: name_key(name) != words[0])


def _or_else(names: list[str]) -> str:
    quoted = ", ".join(f'"{name}"' for name in names[:_MOST_NAMED])
    return f" It could also be {quoted}." if names else ""


class _Columns:
    """A table's columns, sorted by what they could be."""

    def __init__(self, table: Table) -> None:
        self.table = table
        some = table.rows(np.arange(0, len(table), len(table) // _ROWS_LOOKED_AT + 1))
        names = [name for name in table.cells if name not in table.faults]
        self.keys = {name: set(categories(some.column(name))[1]) for name in names}
        self.numbers: dict[str, pd.Series] = {}
        for name in names:
            cells = some.codes(name)
            with suppress(InputError):  # as for a column of both percentages and bare numbers
                values = pd.Series(read_scores(some, name, allow_text=True)[0]).dropna()
                n_filled = (categories(cells)[0] >= 0).sum()
                if len(values) > 0.9 * n_filled and len(self.keys[name]) > 2:
                    self.numbers[name] = values
        self.dates = [
            name
            for name in names
            if self.keys[name] and all(is_date(written_key(key)) for key in self.keys[name])
        ]

        prefixed = [] if table.find(SCORE) else suffixes(table, SCORE)
        self.classes = [n for n in prefixed if table.find(with_prefix(SCORE, n)) in self.numbers]
        self.has_findings = any(table.find(with_prefix(LABEL, name)) for name in self.classes)
        self.has_classes = len(self.classes) > 1 and not self.has_findings
        risks = [name for name, values in self.numbers.items() if values.between(0, 1).all()]
        named = _named(list(self.numbers), _SCORE_WORDS)
        self.scores = list(dict.fromkeys([*named, *risks]))
        self.has_named_score = bool(named)
        two_valued = [name for name in names if len(self.keys[name]) == 2]
        self.named_outcomes = _named(
            [name for name in names if 2 <= len(self.keys[name]) <= _MOST_GROUPS], OUTCOME_WORDS
        )
        yes_or_no = [name for name in two_valued if self.keys[name] <= YES | NO]
        self.outcomes = list(dict.fromkeys([*self.named_outcomes, *yes_or_no]))

    def patients(self) -> Iterator[_Entry]:
        table = self.table
        column = patient_column(table, Plan()) or next(filter(is_named_like_an_id, self.keys), None)
        is_default = column is not None and name_key(column) in PATIENT_IDS
        if not (column and is_default and table.text(column).duplicated().any()):
            grouping = suspected_grouping(table, self.outcomes[:1], self.scores[:1], self.dates)
            if grouping:
                yield self._id_entry("Does this column name the patient?", grouping.column, False)
                return
            if count_copies(table.cells, self.scores[:1]):
                comment = "Many rows are copies. Are they different patients? If not, remove them."
                yield _Entry(comment, {"one_row_per_patient": True}, is_proposed=False)
                return
        if column is None:
            comment = (
                "No column seems to group the rows into patients. Is every row a different "
                "patient? If not, give id_column in place of this."
            )
            yield _Entry(comment, {"one_row_per_patient": True}, is_proposed=False)
            return
        try:
            ask_about_ids(table, column, is_declared=False)
            ask_about_empty_ids(table, column)
        except InputError:  # The question itself may quote an id.
            comment = "Does this column name each row's patient? fedgauge validate says more."
            yield self._id_entry(comment, column, False)
        else:
            yield self._id_entry("The column that names the patient.", column, True)

    def _id_entry(self, comment: str, column: str, is_proposed: bool) -> _Entry:
        counts = f"{self.table.text(column).nunique():,} different values"
        comment += f" It has {counts} in {len(self.table):,} rows."
        return _Entry(comment, {"id_column": column}, is_proposed)

    def model(self) -> Iterator[_Entry]:
        if self.has_classes or self.has_findings:
            comment = (
                "Are these the model's classes or findings? They are in their columns' order. "
                "If the labels are numbers, put the classes in the order of those, from 0."
            )
            yield _Entry(comment, {"classes": self.classes}, is_proposed=False)
            columns = [self.table.require(with_prefix(SCORE, name)) for name in self.classes]
            yield from _scale(pd.concat([self.numbers[name] for name in columns]))
            return
        if not self.scores:
            comment = "No column looks like a score. A release that holds its model needs none."
            yield _Entry(comment, {"score_column": SCORE}, is_proposed=False)
            return
        score, *others = self.scores
        comment = "The model's score."
        if not self.has_named_score:
            comment = "No column is named like a score. Is it this one?"
        yield _Entry(comment + _or_else(others), {"score_column": score}, self.has_named_score)
        yield from _scale(self.numbers[score], self.has_named_score)

    def outcome(self) -> Iterator[_Entry]:
        if self.has_findings:
            return
        if timed := self._early_warning():
            yield timed
            return
        if not self.outcomes:
            comment = "No column looks like the outcome. fedgauge sample draws patients to label."
            yield _Entry(comment, {"label_column": LABEL}, is_proposed=False)
            return
        outcome, *others = self.outcomes
        times = [
            name for name in _named(list(self.numbers), _TIME_WORDS) if name not in self.scores
        ]
        if times and (name_key(outcome) == EVENT or name_key(times[0]) == TIME):
            comment = (
                "This looks like a time to an event. Give the time by which the score predicts the "
                "event, in the unit of the time column. If it is not, give label_column instead."
            )
            options = {"horizon": 5, "time_column": times[0], "event_column": outcome}
            yield _Entry(comment, options | {"time_unit": "..."}, is_proposed=False)
            if len(self.keys[outcome]) > 2:
                comment = (
                    "It has over two values. List those of the predicted event, and those of any "
                    "competing event, such as death from another cause."
                )
                yield _Entry(
                    comment, {"positive_label": ["..."], "competing_label": ["..."]}, False
                )
                return
        else:
            comment = f"The outcome.{_or_else(others)}"
            if not self.named_outcomes:
                comment = (
                    f"No column is named like an outcome. This is only a guess.{_or_else(others)}"
                )
            yield _Entry(comment, {"label_column": outcome}, bool(self.named_outcomes))
        if not (self.has_classes or self.keys[outcome] <= YES | NO):
            comment = (
                "Its values are not 1 and 0. List those that mean that it did and did not occur."
            )
            yield _Entry(comment, {"positive_label": ["..."], "negative_label": ["..."]}, False)

    def _early_warning(self) -> _Entry | None:
        """Where ids repeat, two columns of times may be those of each score and of the event."""
        column = patient_column(self.table, Plan())
        times = _named(
            [n for n in (*self.numbers, *self.dates) if n not in self.scores[:1]], _CLOCK_WORDS
        )
        onsets = _named(times, _ONSET_WORDS)
        others = [name for name in times if name not in onsets]
        if not (onsets and others and column and self.table.text(column).duplicated().any()):
            return None
        comment = (
            "This looks like an early-warning score. Give the hours before the event in which an "
            "alert is useful, and those for which it silences the next. If it is not, give "
            "label_column instead."
        )
        options = {"score_time_column": others[0], "event_time_column": onsets[0]}
        return _Entry(comment, options | {"window": 12, "silence": 6}, is_proposed=False)

    def further(self) -> Iterator[_Entry]:
        few_valued = [name for name, keys in self.keys.items() if 2 <= len(keys) <= _MOST_GROUPS]
        groups = _named(few_valued, _GROUP_WORDS)
        groups += [f"{name}:50,65,80" for name in self.numbers if name_key(name) == "age"]
        if groups:
            yield _Entry("Groups to judge separately.", {"group_by": groups}, is_proposed=False)
        sites = [name for name in self.keys if name_key(name).removesuffix("_id") in _SITE_WORDS]
        if sites:
            yield _Entry(
                "For fedgauge release: each patient's site.", {"site_column": sites[0]}, False
            )
        if self.dates:
            comment = f"For fedgauge monitor: each case's date.{_or_else(self.dates[1:])}"
            yield _Entry(comment, {"date_column": self.dates[0]}, is_proposed=False)
