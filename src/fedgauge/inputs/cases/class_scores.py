"""A table with a classifier's score for each class: probabilities, or logits."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.class_labels import read_class_labels
from fedgauge.inputs.cases.positive_class import positive_class
from fedgauge.inputs.cases.rows import Export, RowCases
from fedgauge.inputs.probabilities import log_probabilities, not_probabilities, rounding_step
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.score_layout import LABEL, SCORE, with_prefix
from fedgauge.inputs.tables.table import Table
from fedgauge.outcomes.base import Labels
from fedgauge.records import FloatArray, Json, Record
from fedgauge.scores import ClassScores


@declares("The names of the classes and of the score columns.")
class ClassScoreSchema(Record):
    """The columns of a classifier's scores. A release stores this as schema.json.

    Attributes
    ----------
    score : str
        The prefix of the columns or, if `is_one_column`, the column's name.
    is_one_column : bool
        Whether there is only the probability of class "1". The labels are then 1 and 0.
    are_probabilities : bool or None
        False for logits. None lets the values decide.
    images : dict or None
        The validation images' `ImageSchema`, if they were read.
    """

    class_names: list[str]
    score: str = SCORE
    is_one_column: bool = False
    are_probabilities: bool | None = None
    outcome: Outcome = Outcome(column=LABEL)
    id_column: str | None = None
    images: Json | None = None

    @classmethod
    def of_one_column(cls, score: str, outcome: Outcome, id_column: str | None) -> Self:
        """The schema of a binary model's probability."""
        return cls(
            class_names=["0", "1"],
            score=score,
            is_one_column=True,
            are_probabilities=True,
            outcome=outcome,
            id_column=id_column,
        )

    def columns(self, score: str | None = None) -> list[str]:
        """The score columns of an export whose own name or prefix for them is `score`."""
        score = score or self.score
        return [score] if self.is_one_column else [with_prefix(score, c) for c in self.class_names]


class ClassScoreCases(RowCases):
    """The rows of such a table.

    Attributes
    ----------
    columns : list of str
        The columns of the scores.
    values : ndarray of shape (n_cases, n_classes)
        The scores as they were given, and NaN where missing.
    are_probabilities : bool
    """

    unit = "cases"

    def __init__(self, export: Export, schema: ClassScoreSchema, roles: Roles) -> None:
        roles.refuse_follow_up()
        table = export.table
        super().__init__(
            export, roles.id_column or (schema.id_column and table.find(schema.id_column))
        )
        self.schema = schema
        self._roles = roles
        self.class_names = schema.class_names
        self.positive = positive_class(schema.class_names, roles.positive_class)
        self.columns = schema.columns(roles.score_column)
        read = [
            read_scores(table, name, probability=schema.are_probabilities, allow_text=True)
            for name in self.columns
        ]
        self.account += tuple(entry for _, account in read for entry in account)
        self._given = self.values = np.column_stack([scores for scores, _ in read])
        if schema.is_one_column:
            self.values = np.column_stack([1 - self.values, self.values])
        self.are_probabilities = bool(schema.are_probabilities)
        if schema.are_probabilities is None:
            self.are_probabilities = self.not_probabilities().mean() < 0.5 * self.is_scored.mean()

        if roles.label_column and not roles.finding:
            table.column(roles.label_column, "the outcome")
        self.label_name = roles.label_column or schema.outcome.column
        self.labels = Labels.unknown(len(table))
        if roles.read_labels and table.find(self.label_name):
            self.labels = self.read_labels(table, self.label_name)

    @property
    def inputs(self) -> FloatArray:
        return self._given

    @property
    def is_scored(self) -> np.ndarray:
        """Whether each row has all its scores."""
        return np.asarray(np.isfinite(self.values).all(axis=1))

    @property
    def _rounding(self) -> float:
        return rounding_step(self.values[self.is_scored][None])

    def not_probabilities(self) -> np.ndarray:
        """Which rows have a negative score, or scores that do not sum to 1."""
        return not_probabilities(self.values, self._rounding)

    def read_labels(self, table: Table, column: str) -> Labels:
        roles = self._roles
        outcome = self.schema.outcome.with_labels(roles.positive_label, roles.negative_label)
        if self.schema.is_one_column:
            return Labels(outcome.model_copy(update={"column": column}).read(table, LABEL_FLAGS))
        return read_class_labels(table, column, self.class_names, self.positive, roles)

    def probabilities(self) -> FloatArray:
        """The probabilities as the model gave them, or else those of its logits."""
        return self.values if self.are_probabilities else special.softmax(self.values, axis=1)

    def scores(self) -> ClassScores:
        """A row without scores gets a stand-in, and is left out before anything is judged."""
        values = np.where(self.is_scored[:, None], self.values, 1 / len(self.class_names))
        logits = log_probabilities(values, self._rounding) if self.are_probabilities else values
        scores = ClassScores.of_logits(lambda index: logits, checkpoints=1)
        if self.are_probabilities and len(self.class_names) == 2:
            return replace(scores, delivered=values)
        return scores
