"""Reading a column of labels that name a classifier's classes."""

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.positive_class import negative_then_positive
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.table import Table
from fedgauge.outcomes.base import Labels
from fedgauge.records import IntArray


def read_class_labels(
    table: Table, column: str, classes: list[str], positive: str | None, roles: Roles
) -> Labels:
    """Read a column as `class_labels` does or, if `roles` state a positive label, by that."""
    if not (roles.positive_label or roles.negative_label):
        return Labels(class_labels(table, column, classes, positive))
    if len(classes) != 2:
        raise InputError(f"A positive label is for two classes, not {len(classes)}.")
    order = negative_then_positive(classes, positive, "A positive label")
    outcome = Outcome(column=column).with_labels(roles.positive_label, roles.negative_label)
    return Labels(np.array([*order, UNLABELLED])[outcome.read(table, LABEL_FLAGS)])


def classes_by_number(classes: list[str], positive: str | None, what: str) -> list[str]:
    """The classes that the labels 0, 1 and so on stand for. Of two classes, 1 is the positive."""
    if len(classes) != 2:
        return classes
    return [classes[number] for number in negative_then_positive(classes, positive, what)]


def class_labels(table: Table, column: str, classes: list[str], positive: str | None) -> IntArray:
    """Read a column of labels as positions in `classes`, with -1 where a cell is empty.

    A label is a class's name in any letter case. It may also be the class's number from 0, unless
    some class has a number as its name. Of two classes, 1 stands for the class `positive`.
    """
    class_codes, class_keys = categories(pd.Series(classes, dtype="str"))
    known = {class_keys[code]: number for number, code in enumerate(class_codes) if code >= 0}
    codes, keys = categories(table.column(column, "the label", known), known)
    if not any(name.isdigit() for name in classes) and any(key.isdigit() for key in keys):
        names = classes_by_number(classes, positive, f'{table.source}: a 1 in column "{column}"')
        known = {str(number): classes.index(name) for number, name in enumerate(names)} | known
    for place, key in enumerate(keys):
        if key not in known:
            raise InputError(
                f'{table.source}: column "{column}" holds "{key}" '
                f"({table.where(int((codes == place).argmax()))}), which is no class. Write "
                f"one of {listing(classes, 20)}, or leave it empty.{table.encoding_hint}"
            )
    numbers = np.array([*(known[key] for key in keys), UNLABELLED])  # a code of -1 takes the last
    return np.asarray(numbers[codes])
