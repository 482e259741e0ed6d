"""A table's outcome column as 1, 0 or unknown."""

from typing import Self

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, PrivateInputError, listing
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import PLUS, categories
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters import Study
from fedgauge.records import IntArray, Record

YES, NO = {"1", "yes", "y"}, {"0", "no", "n"}


class Outcome(Record):
    """The outcome's column and its coding. Without codes: 1/0, yes/no, true/false."""

    column: str
    positive: list[str] | None = None
    negative: list[str] | None = None

    @classmethod
    def of(cls, study: Study) -> Self:
        outcome = cls(
            column=study.label_column,
            positive=study.positive_labels,
            negative=study.negative_labels,
        )
        both = _keys(outcome.positive) & _keys(outcome.negative)
        if both:
            raise InputError(f"{listing(both)} is in both positive_labels and negative_labels.")
        return outcome

    def read(self, table: Table) -> IntArray:
        """Each row's label. All are unknown if the table has no such column."""
        if table.find(self.column) is None:
            return np.full(len(table), UNLABELLED)
        positive, negative = _keys(self.positive), _keys(self.negative)
        known = positive | negative or YES | NO
        cells = table.column(self.column, known=known)
        codes, keys = categories(cells, known)
        if any(map(PLUS.fullmatch, keys)) and not (positive and negative):
            codes, keys = categories(cells, known | {"-"})
        if not positive and not negative:
            positive, negative = YES, NO
            unclear = set(keys) - YES - NO
        elif not positive or not negative:  # the other outcome must then have a single spelling
            rest = set(keys) - positive - negative
            unclear = rest if len(rest) > 1 else set()
            positive, negative = positive or rest, negative or rest
        else:
            unclear = set()
        if unclear:
            row = int(np.isin(codes, [keys.index(key) for key in unclear]).argmax())
            remedy = 'Say which are which with "positive_labels" and "negative_labels".'
            raise PrivateInputError(
                f'{table.source}: the outcome column "{self.column}" holds {listing(keys)} '
                f'({table.where(row)}: "{keys[codes[row]]}"), but an outcome has two values, '
                f"1 and 0. {remedy}{table.encoding_hint}",
                f'its outcome column "{self.column}" has values other than 1 and 0. {remedy}',
            )
        labels = [1 if key in positive else 0 if key in negative else UNLABELLED for key in keys]
        return np.asarray(np.array([*labels, UNLABELLED])[codes])


def _keys(labels: list[str] | None) -> set[str]:
    """Codes such as 250.00 and a lone dash stay as they are written."""
    given = pd.Series(labels or [], dtype="str")
    keys = set(categories(given)[1]) | (set(given) & {"-"})
    for synonyms in (YES, NO):  # YAML turns an unquoted yes into true
        keys |= synonyms if keys & synonyms else set()
    return keys
