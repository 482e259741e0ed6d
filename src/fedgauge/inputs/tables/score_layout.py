"""What kind of model a table of scores is from, which its columns say.

score, label                       one binary outcome
score_CLASS for each class, label  several classes, of which each case has one
score_NAME and label_NAME          several findings, each of them binary
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.inputs import limits
from fedgauge.inputs.probabilities import not_probabilities, rounding_step
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.table import Table
from fedgauge.plans.defaults import with_prefix

_ROWS_TO_RECOGNISE = 1000


def suffixes(table: Table, prefix: str) -> list[str]:
    """The NAME of each column PREFIX_NAME, as the table spells it."""
    key = name_key(with_prefix(prefix, ""))
    return [
        re.sub(r"^[ _-](?:[ _]|-(?!\d))*", "", column[len(prefix.removesuffix("_")) :])
        for column in table.cells.columns
        if name_key(column).startswith(key) and name_key(column) != key
    ]


@dataclass(frozen=True)
class ScoreLayout:
    """The `kind` of a table of scores, and the `names` of its classes or findings."""

    kind: Literal["single", "classes", "findings"]
    names: list[str]

    @classmethod
    def of(cls, table: Table, score: str, label: str, declared: Sequence[str] = ()) -> Self:
        """Recognise the layout. `score` and `label` are the columns' names, or their prefixes.

        If the user has `declared` the classes or findings, no other column is taken for one.
        """
        names = [] if table.find(score) else list(declared) or suffixes(table, score)
        limits.SCORED_CLASSES.check(len(names), table.source)
        for name in names:
            table.require(with_prefix(score, name), "named in --classes")
        if any(table.find(with_prefix(label, name)) for name in names):
            limits.FINDINGS.check(len(names), table.source)
            return cls("findings", names)
        if len(names) < 2:
            table.require(score, "the model's score; name it with --score-column")
            return cls("single", [])
        columns = [with_prefix(score, name) for name in names]
        if not _are_separate_risks(table, columns):
            return cls("classes", names)
        if not table.find(label):
            limits.FINDINGS.check(len(names), table.source)
            return cls("findings", names)
        raise InputError(
            f"{table.source}: the columns {listing(columns, 4)} do not sum to 1, so they are not "
            "the probabilities of classes. If they are different models, name each with "
            f'--score-column. If they are findings, each needs outcomes, as in "'
            f'{with_prefix(label, names[0])}".'
        )


def _are_separate_risks(table: Table, columns: list[str]) -> bool:
    some = table.rows(np.arange(min(len(table), _ROWS_TO_RECOGNISE)))
    values = np.column_stack([read_scores(some, name, allow_text=True)[0] for name in columns])
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values) or values.min() < 0 or values.max() > 1:
        return False
    return bool(not_probabilities(values, rounding_step(values[None])).mean() > 0.5)
