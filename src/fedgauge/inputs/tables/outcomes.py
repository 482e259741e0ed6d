"""Reading a table's outcome column as 1, 0 or unknown."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, PrivateInputError, listing
from fedgauge.inputs.account import Account, counted, reinterpreted
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import MOST_GRADES, PLUS, categories, cell_key, numbers
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters.study import Study
from fedgauge.records import IntArray, Record

# The keys of the usual spellings. True and false have the keys "1" and "0".
YES = {"1", "yes", "y"}
NO = {"0", "no", "n"}


class LabelOptions(NamedTuple):
    """The names under which a caller lets its user state the outcome's labels, for messages."""

    positive: str
    negative: str


LABEL_FLAGS = LabelOptions("--positive-label", "--negative-label")
LABEL_PARAMETERS = LabelOptions('"positive_labels"', '"negative_labels"')


@declares("The name of the outcome's column, and the words for its values.")
class Outcome(Record):
    """A binary outcome's column, and how its values are written.

    Attributes
    ----------
    column : str
    positive, negative : list of str, optional
        The values that mean that the outcome did, and did not, occur. With both, any other value
        is unknown. With one, the column may hold one other value, which is the other outcome.
        With neither, the column must hold 1 and 0, yes and no, or true and false.
    """

    column: str
    positive: list[str] | None = None
    negative: list[str] | None = None

    @classmethod
    def of(cls, study: Study) -> Self:
        """Return the outcome that a study's parameters describe."""
        return cls(column=study.label_column).with_labels(
            study.positive_labels, study.negative_labels, LABEL_PARAMETERS
        )

    def with_labels(
        self, positive: object, negative: object, options: LabelOptions = LABEL_FLAGS
    ) -> Self:
        """Return this outcome with the labels that a user stated, if they stated any.

        Parameters
        ----------
        positive, negative : value, iterable of values, or None
            If either is given, they replace both of this outcome's lists.
        options : LabelOptions
            The names of these two settings, for errors.
        """
        stated = {"positive": _as_texts(positive), "negative": _as_texts(negative)}
        if not any(stated.values()):
            return self
        for option, labels in zip(options, stated.values(), strict=True):
            for label in labels or []:
                if label != "-" and cell_key(label) is None:
                    raise InputError(
                        f'{option} is "{label}", but such a cell is always read as an unknown '
                        "outcome. Write a value, such as 0 or 1, in those cells."
                    )
        both = _keys(stated["positive"]) & _keys(stated["negative"])
        if both:
            raise InputError(
                f"{listing(sorted(both))} is in both {options.positive} and {options.negative}. "
                "Remove it from one."
            )
        return self.model_copy(update=stated)

    def read(self, table: Table, options: LabelOptions = LABEL_PARAMETERS) -> IntArray:
        """Return the labels of `read_with_account` alone."""
        return self.read_with_account(table, options)[0]

    def read_with_account(
        self, table: Table, options: LabelOptions = LABEL_PARAMETERS
    ) -> tuple[IntArray, Account]:
        """Read each row's label.

        Parameters
        ----------
        table : Table
        options : LabelOptions
            The settings that an error offers as its remedy: `LABEL_FLAGS` for a command.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
            1, 0 or `UNLABELLED`. All are `UNLABELLED` if the table has no such column.
        account : Account
            The filled cells that are neither outcome. It quotes them, so it stays at the site.
        """
        if table.find(self.column) is None:
            return np.full(len(table), UNLABELLED), ()
        positive = _keys(self.positive)
        negative = _keys(self.negative)
        known = (positive | negative) or (YES | NO)
        cells = table.column(self.column, known=known)
        codes, keys = categories(cells, known)
        if any(map(PLUS.fullmatch, keys)) and not (positive and negative):
            codes, keys = categories(cells, known | {"-"})

        others = set(keys) - known
        if not positive and not negative:
            if others:
                raise self._unclear_error(table, codes, keys, others, options)
            positive, negative = YES, NO
        elif not positive or not negative:
            if len(others) > 1:
                raise self._unclear_error(table, codes, keys, others, options)
            positive = positive or others
            negative = negative or others

        meanings = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
        # A missing cell has the code -1, which picks the last entry.
        labels = np.array([meanings.get(key, UNLABELLED) for key in keys] + [UNLABELLED])[codes]
        count = int(np.count_nonzero((labels == UNLABELLED) & (codes >= 0)))
        text = (
            f"Read as unknown outcomes, being neither label: {counted(count, 'values')} in "
            f'"{self.column}" ({listing(key for key in keys if key not in meanings)}).'
        )
        return labels, reinterpreted("unknown_outcomes", text, count, [self.column], "caution")

    def _unclear_error(
        self,
        table: Table,
        codes: IntArray,
        keys: list[str],
        unclear: set[str],
        options: LabelOptions,
    ) -> PrivateInputError:
        if len(keys) > MOST_GRADES and not numbers(pd.Series(keys, dtype="str"))[1].any():
            text = (
                f'outcome column "{self.column}" holds {len(keys):,} different numbers. A '
                "continuous outcome, such as a length of stay, is not supported. If a decision "
                "depends on a limit, write 1 where the outcome is beyond it and 0 elsewhere. If it "
                "is the time to an event, fedgauge validate takes it with --time-column and "
                "--horizon."
            )
            return PrivateInputError(f"{table.source}: the {text}", f"its {text}")
        row = int(np.isin(codes, [keys.index(key) for key in unclear]).argmax())
        remedy = (
            f"Say which values mean that it occurred with {options.positive}, and which that it "
            f"did not with {options.negative}. Any other value is then unknown."
        )
        return PrivateInputError(
            f'{table.source}: the outcome column "{self.column}" holds {listing(keys)} '
            f'({table.where(row)}: "{keys[codes[row]]}"), but an outcome has two values, '
            f"1 and 0. {remedy}{table.encoding_hint}",
            f'its outcome column "{self.column}" has values other than 1 and 0. {remedy}',
        )


def _as_texts(labels: object) -> list[str] | None:
    if labels is None:
        return None
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        return [str(labels)]
    return [str(label) for label in labels] or None


def _keys(labels: list[str] | None) -> set[str]:
    """The keys of stated labels. Codes such as 250.00, and a lone dash, stay as written."""
    stated = pd.Series(labels or [], dtype="str")
    keys = set(categories(stated)[1]) | (set(stated) & {"-"})
    for synonyms in (YES, NO):  # YAML turns an unquoted yes into true.
        if keys & synonyms:
            keys |= synonyms
    return keys
