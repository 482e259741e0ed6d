"""The data checks of a table: what its cells show, and the comparison of its profile."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedgauge.assessment.checks.check import DataChecks, Difference, about_column
from fedgauge.assessment.checks.comparison import Comparison, weighed
from fedgauge.assessment.checks.differences import column_difference
from fedgauge.assessment.checks.profile import Profile
from fedgauge.assessment.checks.reference import Reference
from fedgauge.assessment.checks.scores import piled_scores, scored_rows
from fedgauge.errors import listing, suggestion
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.schema import UNKNOWN, Encoded, TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.inputs.tables.value_account import rows_with_predictors, values_account
from fedgauge.messages import Message, worst_first
from fedgauge.records import FloatArray, IntArray

_COLUMNS_SHOWN = 8  # in the report
_NAME_NOT_FOUND = ("missing_column", "recoded", "unknown_category", "unknown_values", "text")


@dataclass(frozen=True)
class TableChecks(DataChecks):
    """Compares a table with its release, and perhaps with earlier periods. See `DataChecks`.

    Attributes
    ----------
    vendor_scores : ndarray of shape (n_rows,) or None
        For a release from scores, each row's score, or NaN.
    earlier : Reference or None
        The site's own earlier periods.
    bounds : tuple of float
        The floor and the cap of the scores, if those periods had any.
    """

    table: Table
    encoded: Encoded
    schema: TableSchema
    summary: RiskSummary
    vendor_scores: FloatArray | None = None
    earlier: Reference | None = None
    bounds: tuple[float, ...] = ()

    def subset(self, rows: IntArray) -> Self:
        return replace(
            self,
            table=self.table.rows(rows),
            encoded=self.encoded.rows(rows),
            vendor_scores=None if self.vendor_scores is None else self.vendor_scores[rows],
        )

    def since(self, earlier: Self, rows_per_patient: float) -> Self:
        reference = self._release.of_earlier(earlier._profile, self._profile, rows_per_patient)
        bounds = () if earlier.vendor_scores is None else piled_scores(earlier.vendor_scores)
        return replace(self, earlier=reference, bounds=bounds)

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        if self.vendor_scores is None or not len(self.table):
            rows, account = rows_with_predictors(self.table, self.encoded, self.schema)
            return rows, list(account)
        return scored_rows(~np.isnan(self.vendor_scores), self.schema.columns[0].name)

    def run(self, labels: IntArray) -> list[Message]:
        unread = {message.columns[0]: message for message in self._unread_columns()}
        comparison = Comparison(self._profile, self._release, labels, self.vendor_scores, unread)
        found = replace(comparison, bounds=self.bounds).messages()
        found = list(weighed(found, self._release, bool((labels >= 0).any())))
        if self.earlier:
            found = _merged(found, replace(comparison, reference=self.earlier).messages())
        account = values_account(self.table, self.encoded, self.schema)
        return worst_first(map(self._with_examples, [*account, *found]))

    def differences(self) -> list[Difference]:
        """The columns that the model relies on most, at the source and here."""
        gain = self.summary.gain
        shown = sorted(self.schema.columns, key=lambda column: -gain[column.name])[:_COLUMNS_SHOWN]
        return [column_difference(c, self._profile.columns[c.name], gain[c.name]) for c in shown]

    @cached_property
    def _profile(self) -> Profile:
        return Profile.of(self.schema, self.encoded.features)

    @cached_property
    def _release(self) -> Reference:
        return Reference.of_release(self.schema, self.summary)

    def _unread_columns(self) -> Iterator[Message]:
        for column in self.schema.columns:
            if column.name in self.encoded.mostly_text:
                cells = self.table.column(column.name).dropna()
                example = f' such as "{cells.iloc[0]}"' if len(cells) else ""
                text = f"holds text{example}; the model expects {column.expectation()}."
                yield about_column("text", column.name, text, broken=True)
            elif column.name in self.encoded.absent and self.summary.score_column:
                text = "is not in the file, and so was not checked."
                yield about_column("missing_column", column.name, text, broken=False)
            elif column.name in self.encoded.absent:
                used = {self.table.find(other.name) for other in self.schema.columns}
                hint = suggestion(column.name, [c for c in self.table.cells if c not in used])
                text = f"is not in the file; it should hold {column.expectation()}.{hint}"
                yield about_column("missing_column", column.name, text, broken=True)

    def _with_examples(self, found: Message) -> Message:
        """Name the unknown categories, and any guessed encoding where a name was not found."""
        text = found.text
        if found.code in ("recoded", "unknown_category"):
            name = found.columns[0]
            codes, keys = categories(self.table.column(name))
            unknown = codes[self.encoded.codes[name] == UNKNOWN]
            counts = np.bincount(unknown[unknown >= 0])
            if names := [keys[i] for i in np.argsort(-counts, kind="stable") if counts[i]]:
                text += f" It holds {listing(names, 4)}."
        if found.code in _NAME_NOT_FOUND:
            text += self.table.encoding_hint
        return replace(found, text=text)


def _merged(found: list[Message], by_earlier: list[Message]) -> list[Message]:
    """Add the faults that only earlier periods show. A change in the feed matters in any column."""
    changed = {message.columns[0]: message for message in by_earlier if message.is_problem}
    broken = {name for message in found if message.is_problem for name in message.columns}
    kept = [message for message in found if message.is_problem or message.columns[0] not in changed]
    return [*kept, *(message for name, message in changed.items() if name not in broken)]
