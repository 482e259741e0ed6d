"""A model's scores as a table gives them: one for each row, or one for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedgauge.errors import InputError
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.inputs.account import Account
from fedgauge.inputs.probabilities import not_probabilities, rounding_step
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.records import BoolArray, FloatArray

# If nearly all scores lie between 0 and 1, the others are faults, for the data checks to report.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class GivenScores:
    """The `values`, of shape (n_cases, n_columns), in some `columns`. They are NaN where missing.

    If they are not probabilities, one score is in points, and the scores of classes are logits.
    """

    columns: list[str]
    values: FloatArray
    are_probabilities: bool

    @cached_property
    def is_scored(self) -> BoolArray:
        """Whether each row has all its scores."""
        return np.asarray(np.isfinite(self.values).all(axis=1))

    @cached_property
    def rounding(self) -> float:
        """The step to which the scores were rounded, or 0."""
        return rounding_step(self.values[self.is_scored][None])

    def not_probabilities(self) -> BoolArray:
        """Of the scores of classes, the rows that have a negative one, or do not sum to 1."""
        return not_probabilities(self.values, self.rounding)


def read_given_scores(
    table: Table, columns: Sequence[str], scale: str | None
) -> tuple[GivenScores, Account]:
    """Read a model's score `columns`, as probabilities wherever they are on that scale.

    Parameters
    ----------
    scale : {"probability", "percent", "points"} or None
        What the user or the release says that they are. Without it, they are probabilities if
        their values allow that, and the account says so if they are taken for points.
    """
    declared = None if scale is None else scale != "points"
    read = [
        read_scores(
            table, name, probability=declared, in_percent=scale == "percent", allow_text=True
        )
        for name in columns
    ]
    account = tuple(entry for _, entries in read for entry in entries)
    values = np.column_stack([scores for scores, _ in read])
    names = [table.require(name) for name in columns]
    if declared is not None:
        return GivenScores(names, values, declared), account

    unknown = GivenScores(names, values, False)
    if len(columns) > 1:
        mostly = unknown.not_probabilities().mean() < 0.5 * unknown.is_scored.mean()
        return GivenScores(names, values, bool(mostly)), account
    known = values[unknown.is_scored, 0]
    inside = known[(known >= 0) & (known <= 1)]
    if len(inside) > _NEARLY_ALL * len(known) and ScoreProfile.of(inside).is_probability:
        return GivenScores(names, values, True), account
    if len(known):
        text = (
            f'The score "{names[0]}" runs from {known.min():g} to {known.max():g}, so it is '
            "treated as points, and is not judged as a risk. If it is a risk in percent, add "
            "--score-scale percent."
        )
        account += (Message("points", text, columns=(names[0],)),)
    return unknown, account


def require_on_scale(given: GivenScores, scale: str | None, source: str) -> None:
    """Refuse a declared `scale` that most of the scores contradict."""
    known = given.values[given.is_scored]
    if scale in (None, "points") or not known.size:
        return
    where = f'{source}: --score-scale is {scale}, but "{given.columns[0]}"'
    factor = 100 if scale == "percent" else 1
    runs = f"runs from {factor * known.min():g} to {factor * known.max():g}"
    if ((known < 0) | (known > 1)).mean() > 1 - _NEARLY_ALL:
        raise InputError(f"{where} {runs}. Correct --score-scale.")
    if scale == "percent" and factor * known.max() <= 1:
        raise InputError(
            f"{where} {runs}, as a probability would. Correct --score-scale or, if every risk is "
            "really under 1%, divide the column by 100."
        )
