"""Reading the outcomes in an export or an audit sheet, for any outcome type."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.times import refuse_cells
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories, natural_order, numbers
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, NO, YES, Outcome
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.outcomes.multiclass import no_positive_class
from fedgauge.records import BoolArray, FloatArray, IntArray


@dataclass
class TableOutcomes:
    """A table's columns, as an outcome type reads them. See `OutcomeColumns`.

    Attributes
    ----------
    coding : Outcome
        The values that mean that an outcome did, and did not, occur.
    numbered_classes : tuple of str
        The classes in the order in which labels number them, if the user has said.
    account : list of Message
        What has been reinterpreted so far.
    """

    table: Table
    coding: Outcome
    numbered_classes: tuple[str, ...] = ()
    account: list[Message] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def is_coded(self) -> bool:
        """Whether the user or the release has said how the outcomes are written."""
        return bool(self.coding.positive or self.coding.negative)

    def events(self, name: str, role: str) -> IntArray:
        self.table.column(name, role)
        coding = self.coding.model_copy(update={"column": name})
        labels, account = coding.read_with_account(self.table, LABEL_FLAGS)
        if self.is_coded and (labels == UNLABELLED).all():
            # A sheet or an export may hold 1 and 0 in place of the stated labels.
            labels, account = Outcome(column=name).read_with_account(self.table, LABEL_FLAGS)
        self.account += account
        return labels

    def classes(self, name: str, class_names: list[str], positive: str | None) -> IntArray:
        """A label is a class's name in any letter case or, unless names are numbers, its number."""
        if self.is_coded and positive is not None:
            number = class_names.index(positive)
            return np.array([1 - number, number, UNLABELLED])[self.events(name, "the label")]
        table = self.table
        class_codes, class_keys = categories(pd.Series(class_names, dtype="str"))
        known = {class_keys[code]: number for number, code in enumerate(class_codes) if code >= 0}
        codes, keys = categories(table.column(name, "the label", known), known)
        if not any(map(str.isdigit, class_names)) and any(map(str.isdigit, keys)):
            what = f'{table.source}: a 1 in column "{name}"'
            in_order = self.numbered_classes or classes_by_number(class_names, positive, what)
            known = {str(n): class_names.index(called) for n, called in enumerate(in_order)} | known
        for place, key in enumerate(keys):
            if key not in known:
                raise InputError(
                    f'{table.source}: column "{name}" holds "{key}" '
                    f"({table.where(int((codes == place).argmax()))}), which is no class. Write "
                    f"one of {listing(class_names, 20)}, or leave it empty.{table.encoding_hint}"
                )
        by_code = np.array([*(known[key] for key in keys), UNLABELLED])  # -1 takes the last
        return np.asarray(by_code[codes])

    def numbers(self, name: str, role: str, remedy: str) -> FloatArray:
        values, is_text = numbers(self.table.codes(name, role))
        self.refuse(name, is_text | np.isinf(values), "is not a number", remedy)
        return np.asarray(values, dtype=np.float64)

    def events_beside(self, name: str, role: str, others: Sequence[str]) -> IntArray:
        self.table.column(name, role)
        rest = np.flatnonzero(~self._holding(name, others))
        labels = np.full(len(self.table), 2)
        labels[rest] = replace(self, table=self.table.rows(rest)).events(name, role)
        return labels

    def unexplained_values(self, name: str, others: Sequence[str]) -> list[str]:
        if not self.table.find(name):
            return []
        positive, negative = _keys(self.coding.positive or []), _keys(self.coding.negative or [])
        stated = positive | negative | _keys(others)
        held = set(categories(self.table.column(name, known=stated), stated)[1]) - _keys(others)
        if held <= YES | NO or (len(held) <= 2 and not (positive and negative)):
            return []
        rest = held - positive
        # Without a competing event, a second word for censoring may well be one.
        is_explained = rest <= negative and bool(others)
        is_explained |= len(rest) <= 1 and (rest <= negative or not negative)
        return [] if is_explained else natural_order(held)

    def _holding(self, name: str, labels: Sequence[str]) -> BoolArray:
        """Whether each cell of a column is one of these labels, however it is spelt."""
        wanted = _keys(labels)
        codes, keys = categories(self.table.column(name, known=wanted), wanted)
        return np.asarray(np.array([*(key in wanted for key in keys), False])[codes])

    def note(self, message: Message) -> None:
        self.account.append(message)

    def refuse(self, name: str, wrong: BoolArray, what: str, remedy: str) -> None:
        refuse_cells(self.table, name, wrong, what, remedy)


def _keys(labels: Sequence[str]) -> set[str]:
    return set(categories(pd.Series(labels, dtype="str"))[1])


def classes_by_number(class_names: list[str], positive: str | None, what: str) -> list[str]:
    """The classes that the labels 0, 1 and so on stand for. Of two classes, 1 is the positive."""
    if len(class_names) != 2:
        return class_names
    if positive is None:
        raise no_positive_class(class_names, what)
    return sorted(class_names, key=lambda name: name == positive)
