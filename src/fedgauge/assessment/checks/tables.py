"""The data checks for a table. A finding weighs as much as the model relies on its column."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.assessment.checks import columns, scores, swaps
from fedgauge.assessment.checks.check import Difference, share_lower_bound
from fedgauge.assessment.checks.columns import finding, outside_range
from fedgauge.assessment.checks.differences import column_difference
from fedgauge.assessment.checks.relations import RelationChecks
from fedgauge.errors import suggestion
from fedgauge.estimators.risk.auto import MIN_KNOWN_SITES
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.tables.schema import ABSENT, UNKNOWN, Column, Encoded, TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.inputs.tables.value_account import rows_with_predictors, values_account
from fedgauge.messages import Message, Severity, worst_first
from fedgauge.records import FloatArray, IntArray

# A fault gives check_data if its column has this share of the model's gain, or if all the faulty
# columns together have the second.
IMPORTANT = 0.02
IMPORTANT_TOGETHER = 0.05

# A site that lacks a test, or practises differently, gives these findings too.
_NEED_MANY_SITES = ("emptied", "relations")

_MAX_ROWS = 50_000  # a random sample of this size shows a column's distribution
_MIN_ROWS_TO_CORRELATE = 20
_NAME_NOT_FOUND = ("missing_column", "recoded", "unknown_category", "unknown_values", "text")


@dataclass(frozen=True)
class TableChecks:
    """Compares a table's columns with those that the release describes. See `DataChecks`.

    Attributes
    ----------
    vendor_scores : ndarray of shape (n_rows,) or None
        For a release from scores, each row's score, or NaN.
    """

    table: Table
    encoded: Encoded
    schema: TableSchema
    summary: RiskSummary
    vendor_scores: FloatArray | None = None

    def subset(self, rows: IntArray) -> "TableChecks":
        return replace(
            self,
            table=self.table.rows(rows),
            encoded=self.encoded.rows(rows),
            vendor_scores=None if self.vendor_scores is None else self.vendor_scores[rows],
        )

    def unreadable(self) -> list[Message]:
        return []

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        if self.vendor_scores is None or not len(self.table):
            rows, account = rows_with_predictors(self.table, self.encoded, self.schema)
            return rows, list(account)
        return scores.scored_rows(~np.isnan(self.vendor_scores), self.schema.columns[0].name)

    def problems_within(self, rows: IntArray) -> list[Message]:
        return []

    def run(self, labels: IntArray) -> list[Message]:
        of_score = self._check_score(labels)
        by_column = self._check_columns()
        selected = {name for name, found in by_column.items() if found.code == "selected"}
        broken = {name for name, found in by_column.items() if found.is_problem}
        are_important = sum(self.summary.gain[name] for name in broken) >= IMPORTANT_TOGETHER

        findings = []
        for pair in self._swapped_pairs(broken, selected):
            text = (
                f'Columns "{pair[0]}" and "{pair[1]}" look swapped: each holds what is usual for '
                "the other."
            )
            findings.append(Message("swapped", text, "problem", pair))
            by_column = {name: found for name, found in by_column.items() if name not in pair}
            broken.update(pair)
        broken.update(name for found in of_score if found.is_problem for name in found.columns)
        if self._relations:
            for found in self._relations.findings(broken):
                # Choosing patients by one column weakens the relations of those that vary with it.
                is_explained = self._relations.related(found.columns[0], selected)
                findings.append(replace(found, severity="caution") if is_explained else found)
            score = self.summary.score_column
            if score and not any(
                score in found.columns for found in (*of_score, *findings) if found.is_problem
            ):
                findings += filter(None, [self._relations.weakened_score(score, broken)])
        findings += [
            found
            for name, found in by_column.items()
            if found.code != "case_mix" or self.summary.gain[name] >= IMPORTANT
        ]
        weighed = [self._weighed(found, are_important) for found in findings]
        account = values_account(self.table, self.encoded, self.schema)
        return worst_first(map(self._worded, [*account, *of_score, *weighed, self._unfamiliar()]))

    def differences(self, most: int = 8) -> list[Difference]:
        """The columns that the model relies on most, at the source and here."""
        gain = self.summary.gain
        rows = []
        for column in sorted(self.schema.columns, key=lambda c: -gain[c.name])[:most]:
            filled = self._filled(column) if column.name in self._cells else np.empty(0)
            rows.append(column_difference(column, filled, self._n_sampled, gain[column.name]))
        return rows

    @property
    def _n_sampled(self) -> int:
        return min(len(self.table), _MAX_ROWS)

    @cached_property
    def _sampled(self) -> IntArray | slice:
        if len(self.table) <= _MAX_ROWS:
            return slice(None)
        return np.sort(np.random.default_rng(0).choice(len(self.table), _MAX_ROWS, replace=False))

    @cached_property
    def _cells(self) -> dict[str, np.ndarray]:
        """The sampled rows' numbers or category codes, for each column that the table has."""
        first_input = np.unique(self.schema.owner, return_index=True)[1]
        cells: dict[str, np.ndarray] = {}
        for column, place in zip(self.schema.columns, first_input, strict=True):
            if column.name in self.encoded.absent:
                continue
            if column.kind == "category":
                cells[column.name] = self.encoded.codes[column.name][self._sampled]
            else:
                cells[column.name] = self.encoded.features[:, place][self._sampled]
        return cells

    def _filled(self, column: Column) -> np.ndarray:
        cells = self._cells[column.name]
        return np.asarray(cells[cells != ABSENT if column.kind == "category" else ~np.isnan(cells)])

    @cached_property
    def _relations(self) -> RelationChecks | None:
        if self.summary.relations is None or len(self.table) < _MIN_ROWS_TO_CORRELATE:
            return None
        covariates = self.schema.covariates(self.encoded.features[self._sampled])
        names = [column.name for column in self.schema.columns]
        return RelationChecks(covariates, names, self.summary.relations)

    def _check_score(self, labels: IntArray) -> list[Message]:
        if self.vendor_scores is None or self.summary.score_profile is None:
            return []
        column = self.schema.columns[0]
        checks = scores.ScoreChecks(column.name, self.vendor_scores, labels)
        follows_columns = bool(self._relations and self._relations.are_kept(column.name))
        faults = checks.against_release(column, self.summary.score_profile, follows_columns)
        different = columns.check_case_mix(column, self.vendor_scores[self._sampled])
        return faults or ([different] if different else [])

    def _check_columns(self) -> dict[str, Message]:
        others = [c for c in self.schema.columns if c.name != self.summary.score_column]
        findings = {c.name: found for c in others if (found := self._check_column(c))}
        selected = {name for name, found in findings.items() if found.code == "selected"}
        for column in others:
            is_recoded = column.name in findings and findings[column.name].code == "recoded"
            if is_recoded and self._is_explained(column.name, selected):
                del findings[column.name]
                if found := self._check_column(column, may_be_exchanged=False):
                    findings[column.name] = found
        return findings

    def _check_column(self, column: Column, may_be_exchanged: bool = True) -> Message | None:
        if column.name in self.encoded.absent:
            return self._absent(column)
        if column.name in self.encoded.mostly_text:
            cells = self.table.column(column.name).dropna()
            example = f' such as "{cells.iloc[0]}"' if len(cells) else ""
            text = f"holds text{example}; the model expects {column.expectation()}."
            return finding("text", column.name, text, broken=True)
        filled = self._filled(column)
        place = self.schema.columns.index(column)
        ever_empty = any(profile.missing[place] >= 0.9 for profile in self.summary.profiles)
        missing = columns.check_missing(column, len(filled), self._n_sampled, ever_empty)
        if not len(filled):
            return missing
        if column.kind == "number":
            at_sites = self._upper_quartiles(column)
            content = columns.check_numbers(column, filled, at_sites, self._knows_few_sites)
        else:
            may_be_exchanged = may_be_exchanged and not self._knows_few_sites
            content = columns.check_categories(
                column, filled, self.table, may_be_exchanged=may_be_exchanged
            )
        return next(iter(worst_first(filter(None, (content, missing)))), None)

    def _absent(self, column: Column) -> Message:
        if self.summary.score_column:
            text = "is not in the file, and so was not checked."
            return finding("missing_column", column.name, text, broken=False)
        used = {self.table.find(other.name) for other in self.schema.columns}
        hint = suggestion(column.name, [name for name in self.table.cells if name not in used])
        text = f"is not in the file; it should hold {column.expectation()}.{hint}"
        return finding("missing_column", column.name, text, broken=True)

    def _upper_quartiles(self, column: Column) -> FloatArray:
        place = np.searchsorted(self.schema.owner, self.schema.columns.index(column))
        scaled = np.array([profile.upper_quartiles[place] for profile in self.summary.profiles])
        return column.low + column.span * scaled

    def _is_explained(self, name: str, selected: set[str]) -> bool:
        """Whether a column's unusual shares come from the patients, and not from its codes."""
        if name in selected:
            return True
        relations = self._relations
        return bool(relations and (relations.related(name, selected) or relations.are_kept(name)))

    def _swapped_pairs(self, broken: set[str], selected: set[str]) -> list[tuple[str, str]]:
        present = [column for column in self.schema.columns if column.name in self._cells]
        pairs = swaps.broken_pairs(self.table, [c for c in present if c.name in broken])
        pairs += [
            pair
            for pair in swaps.pairs_with_exchanged_shares(present, self._cells)
            if sum(self.summary.gain[name] for name in pair) >= IMPORTANT
            and not any(self._is_explained(name, selected) for name in pair)
        ]
        return list(dict.fromkeys(pairs))

    @property
    def _knows_few_sites(self) -> bool:
        """Whether a release from scores has seen too few sites to know how sound ones differ.

        It can pass no model without labels, so a doubtful finding may safely be only a caution.
        """
        return bool(self.summary.score_column) and len(self.summary.evidence) < MIN_KNOWN_SITES

    def _weighed(self, found: Message, all_faults_are_important: bool) -> Message:
        weight = sum(self.summary.gain[name] for name in found.columns)
        matters = weight >= IMPORTANT or (all_faults_are_important and weight > 0)
        if self._knows_few_sites and found.columns[0] != self.summary.score_column:
            matters = weight >= IMPORTANT_TOGETHER and found.code not in _NEED_MANY_SITES
        severity: Severity = "problem" if found.is_problem and matters else "caution"
        return replace(found, severity=severity, weight=weight)

    def _worded(self, found: Message) -> Message:
        """Name the right kind of source, and any guessed encoding where a name was not found."""
        text = found.text
        if self.summary.score_column:
            text = text.replace("the federation", "the validation data")
        if found.code in _NAME_NOT_FOUND:
            text += self.table.encoding_hint
        return replace(found, text=text)

    def _unfamiliar(self) -> Message:
        outside = np.zeros(self._n_sampled, dtype=bool)
        usually_inside = 1.0
        for column in self.schema.columns:
            if self.summary.gain[column.name] >= IMPORTANT and column.name in self._cells:
                cells = self._cells[column.name]
                outside |= (
                    outside_range(column, cells) if column.kind == "number" else cells == UNKNOWN
                )
                usually_inside *= sum(column.shares) or 0.98
        normal = 1 - usually_inside
        text = (
            f"{outside.mean():.0%} of patients have a value outside what the federation usually "
            f"saw, in a column that the model relies on. Up to {normal:.0%} is normal."
        )
        is_unusual = share_lower_bound(outside.sum(), self._n_sampled) > normal + 0.05
        return Message("unfamiliar", text, "caution" if is_unusual else "note")
