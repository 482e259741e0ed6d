"""The predictors that the federation agreed on, and how a table becomes the model's input."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fedgauge.errors import PrivateInputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import categories, numbers
from fedgauge.inputs.tables.outcomes import NO, YES, Outcome
from fedgauge.inputs.tables.table import Table
from fedgauge.records import BoolArray, FloatArray, IntArray, Number, Record
from fedgauge.scores import Covariates

ABSENT, UNKNOWN = -1, -2


class Column(Record):
    """One predictor, with aggregates over the federation.

    `low` and `high` are rounded 1st and 99th percentiles, and `quartiles` the sites' mean ones.
    `shares` are of filled cells. `categories` are spelt as `cells.categories` spells them.
    """

    name: str
    kind: Literal["number", "category"]
    missing: float
    low: Number = math.nan
    high: Number = math.nan
    quartiles: list[float] = []
    categories: list[str] = []
    shares: list[float] = []

    @property
    def width(self) -> int:
        """How many of the model's inputs it takes."""
        return len(self.categories) or 1

    @property
    def span(self) -> float:
        return self.high - self.low or max(abs(self.high), 1.0)

    def expectation(self) -> str:
        if self.kind == "category":
            return "one of " + ", ".join(self.categories)
        return f"one number, usually between {self.low:g} and {self.high:g}"


class TableSchema(Record):
    columns: list[Column]
    outcome: Outcome
    id_column: str | None = None

    @property
    def owner(self) -> IntArray:
        """For each of the model's inputs, the number of the column that it comes from."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @property
    def input_names(self) -> list[str]:
        """The name of the column that each of the model's inputs comes from."""
        return [self.columns[column].name for column in self.owner]

    def covariates(self, features: FloatArray) -> Covariates:
        """Encoded features, with the federation's bounds and its medians or category shares."""
        low = np.array([c.low if c.kind == "number" else 0 for c in self.columns])[self.owner]
        span = np.array([c.span if c.kind == "number" else 1 for c in self.columns])[self.owner]
        usual = np.concatenate([c.shares or c.quartiles[1:2] for c in self.columns])
        return Covariates(features, low, span, usual, self.owner)


@dataclass(frozen=True)
class Encoded:
    """A table as the model's input, with what the data checks need to know about it."""

    features: FloatArray
    codes: dict[str, IntArray]  # for categories: the place in `Column.categories`, or below zero
    absent: list[str]
    mostly_text: list[str]  # columns of numbers that hold mostly text

    def rows(self, rows: IntArray) -> "Encoded":
        codes = {name: own[rows] for name, own in self.codes.items()}
        return replace(self, features=self.features[rows], codes=codes)


def encode(table: Table, schema: TableSchema, checked_later: bool = False) -> Encoded:
    """Numbers as they are, and an input for each category. An unknown category sets none.

    Text among numbers is an error. A column of mostly text is taken as empty if `checked_later`.
    """
    limits.CELLS.check(len(table) * len(schema.owner), table.source)
    features = np.full((len(table), len(schema.owner)), np.nan, dtype=np.float32, order="F")
    codes, absent, mostly_text, start = {}, [], [], 0
    for column in schema.columns:
        block = features[:, start : start + column.width]
        start += column.width
        if table.find(column.name) is None:
            absent.append(column.name)
        elif column.kind == "number":
            block[:, 0], text = _numbers(table, column)
            if checked_later and text.any() and text.sum() > max(np.isfinite(block).sum(), 2):
                mostly_text.append(column.name)
            elif text.any():
                raise _text_error(table, column, text)
        else:
            code = codes[column.name] = category_codes(table, column.name, column)
            for place in range(column.width):
                block[:, place] = np.where(code == ABSENT, np.nan, code == place)
    return Encoded(features, codes, absent, mostly_text)


def _numbers(table: Table, column: Column) -> tuple[FloatArray, BoolArray]:
    """A flag that is labelled yes and no is 1 and 0, whatever its codes."""
    if table.find(column.name) in table.value_labels and column.low >= 0 and column.high <= 1:
        found, keys = categories(table.column(column.name))
        if set(keys) <= YES | NO:
            return np.array([*(key in YES for key in keys), np.nan])[found], found < ABSENT
    return numbers(table.codes(column.name), measured=True)


def category_codes(table: Table, name: str, column: Column) -> IntArray:
    found, keys = categories(table.column(name, known=column.categories), column.categories)
    known = {key: place for place, key in enumerate(column.categories)}
    places = np.array([*(known.get(key, UNKNOWN) for key in keys), ABSENT], dtype=np.int16)
    return np.asarray(places[found])


def _text_error(table: Table, column: Column, text: np.ndarray) -> PrivateInputError:
    row = int(text.argmax())
    return PrivateInputError(
        f'{table.source}: column "{column.name}" has text in {text.sum()} of {len(table)} rows '
        f'({table.where(row)}: "{table.column(column.name).iloc[row]}").\n'
        f"The model expects {column.expectation()}. Correct or empty those cells. In a study, "
        f'list a column of codes in "categorical_columns".{table.encoding_hint}',
        f'its column "{column.name}" has text where numbers are expected',
    )
