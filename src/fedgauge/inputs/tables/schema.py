"""The predictors that the federation agreed on, and how a table becomes the model's input."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.identifiers import name_identifies
from fedgauge.errors import PrivateInputError
from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import categories, name_key, numbers
from fedgauge.inputs.tables.outcomes import NO, YES, Outcome
from fedgauge.inputs.tables.table import Table
from fedgauge.records import BoolArray, FloatArray, IntArray, Number, Record
from fedgauge.scores import Covariates

_MOST_LISTED = 10  # categories in a message

# The codes of a missing value, and of a value that is none of the model's categories.
ABSENT = -1
UNKNOWN = -2

_NORMAL_MIDDLE_HALF = 1.35  # the distance between a normal distribution's quartiles, in deviations
# On the unit scale: the least standard deviation to assume, and one for quartiles that are equal.
_LEAST_DEVIATION = 0.02
_USUAL_DEVIATION = 0.1


def _is_no_identifier(column: "Column", min_cell: int) -> str | None:
    if name_identifies(name_key(column.name)):
        return f'the column "{column.name}" identifies people'
    return None


@declares(
    "For each predictor: its name, share of missing values, rounded range and quartiles, and "
    "the categories that min_cell patients share.",
    _is_no_identifier,
)
class Column(Record):
    """One predictor, with aggregates over the federation.

    Attributes
    ----------
    missing : float
        The share of patients without a value.
    low, high : float
        A number's 1st and 99th percentiles, rounded.
    quartiles : list of float
        The means of the sites' three quartiles of a number.
    yes_share : float
        The share of ones, if every number is 0 or 1.
    categories : list of str
        The keys of the known categories, as `cells.categories` spells them.
    shares : list of float
        Each category's share of the filled cells.
    """

    name: str
    kind: Literal["number", "category"]
    missing: float
    low: Number = math.nan
    high: Number = math.nan
    quartiles: list[float] = []
    yes_share: Number = math.nan
    categories: list[str] = []
    shares: list[float] = []

    @property
    def width(self) -> int:
        """The number of the model's inputs that encode this column."""
        return len(self.categories) or 1

    @property
    def span(self) -> float:
        """The width of a number's usual range. It is never 0, so it can be divided by."""
        return self.high - self.low or max(abs(self.high), 1.0)

    def unit_moments(self) -> tuple[FloatArray, FloatArray]:
        """Roughly, the means of its inputs on the scale from 0 to 1, and their covariances."""
        if self.kind == "category" or not math.isnan(self.yes_share):
            shares = np.array(self.shares or [self.yes_share])
            return shares, np.diag(shares) - np.outer(shares, shares)
        lower, median, upper = (np.array(self.quartiles) - self.low) / self.span
        deviation = (upper - lower) / _NORMAL_MIDDLE_HALF or _USUAL_DEVIATION
        return np.array([median]), np.array([[max(deviation, _LEAST_DEVIATION) ** 2]])

    def expectation(self) -> str:
        """Describe the values that the model expects, for a message."""
        if self.kind == "category":
            rest = len(self.categories) - _MOST_LISTED
            others = f", and {rest} more" if rest > 0 else ""
            return f"one of {', '.join(self.categories[:_MOST_LISTED])}{others}"
        return f"one number, usually between {self.low:g} and {self.high:g}"


@declares("The name of the id column, but none of its values.")
class TableSchema(Record):
    """The columns that a model takes, and its outcome. A release stores this as schema.json."""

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

    def unit_moments(self) -> tuple[FloatArray, FloatArray]:
        """Each column's `unit_moments` together, with no covariance between columns."""
        means, covariances = zip(*(column.unit_moments() for column in self.columns), strict=True)
        return np.concatenate(means), scipy.linalg.block_diag(*covariances)

    def covariates(self, features: FloatArray) -> Covariates:
        """Pair encoded `features` with the federation's ranges, medians and category shares."""
        low = np.array([c.low if c.kind == "number" else 0 for c in self.columns])[self.owner]
        span = np.array([c.span if c.kind == "number" else 1 for c in self.columns])[self.owner]
        usual = np.concatenate([c.shares or c.quartiles[1:2] for c in self.columns])
        return Covariates(features, low, span, usual, self.owner)


@dataclass(frozen=True)
class Encoded:
    """A table as the model's input, with what the data checks need to know about it.

    Attributes
    ----------
    features : ndarray of shape (n_rows, n_inputs)
        NaN where a value is missing.
    codes : dict of str to ndarray
        The result of `category_codes` for each categorical column.
    absent : list of str
        The model's columns that the table lacks.
    mostly_text : list of str
        The numeric columns in which the table has more text than numbers.
    """

    features: FloatArray
    codes: dict[str, IntArray]
    absent: list[str]
    mostly_text: list[str]

    def rows(self, rows: IntArray) -> "Encoded":
        """Return the rows at these positions."""
        codes = {name: column[rows] for name, column in self.codes.items()}
        return replace(self, features=self.features[rows], codes=codes)


def encode(table: Table, schema: TableSchema, checked_later: bool = False) -> Encoded:
    """Turn a table into the model's inputs.

    A number is one input. A categorical column is one-hot encoded, and an unknown category sets
    all its inputs to 0. Text among numbers is an error, unless the column is mostly text and
    `checked_later` says that the data checks will report it. The text is then read as missing.
    """
    limits.CELLS.check(len(table) * len(schema.owner), table.source)
    features = np.full((len(table), len(schema.owner)), np.nan, dtype=np.float32, order="F")
    codes = {}
    absent = []
    mostly_text = []
    start = 0
    for column in schema.columns:
        inputs = features[:, start : start + column.width]
        start += column.width
        if table.find(column.name) is None:
            absent.append(column.name)
        elif column.kind == "number":
            inputs[:, 0], is_text = _numbers(table, column)
            if not is_text.any():
                continue
            if not checked_later or is_text.sum() <= max(np.isfinite(inputs).sum(), 2):
                raise _text_error(table, column, is_text)
            mostly_text.append(column.name)
        else:
            found = category_codes(table, column.name, column)
            codes[column.name] = found
            for position in range(column.width):
                inputs[:, position] = np.where(found == ABSENT, np.nan, found == position)
    return Encoded(features, codes, absent, mostly_text)


def _numbers(table: Table, column: Column) -> tuple[FloatArray, BoolArray]:
    """As `cells.numbers`, but a flag with the value labels yes and no is 1 and 0."""
    if table.find(column.name) in table.value_labels and column.low >= 0 and column.high <= 1:
        codes, keys = categories(table.column(column.name))
        if set(keys) <= YES | NO:
            values = np.array([*(key in YES for key in keys), np.nan])  # -1 picks the last
            return values[codes], np.zeros(len(codes), dtype=bool)
    return numbers(table.codes(column.name), measured=True)


def category_codes(table: Table, name: str, column: Column) -> IntArray:
    """Read the table's column `name` as positions in `column.categories`, `ABSENT` or `UNKNOWN`."""
    codes, keys = categories(table.column(name, known=column.categories), column.categories)
    known = {key: position for position, key in enumerate(column.categories)}
    positions = np.array([*(known.get(key, UNKNOWN) for key in keys), ABSENT], dtype=np.int16)
    return np.asarray(positions[codes])


def _text_error(table: Table, column: Column, is_text: BoolArray) -> PrivateInputError:
    row = int(is_text.argmax())
    return PrivateInputError(
        f'{table.source}: column "{column.name}" has text in {is_text.sum()} of {len(table)} rows '
        f'({table.where(row)}: "{table.column(column.name).iloc[row]}").\n'
        f"The model expects {column.expectation()}. Correct or empty those cells. In a study, "
        f'list a column of codes in "categorical_columns".{table.encoding_hint}',
        f'its column "{column.name}" has text where numbers are expected',
    )
