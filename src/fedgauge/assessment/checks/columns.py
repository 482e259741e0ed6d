"""Comparing one column with a reference: is it broken, or only different?

Each rule measures one difference, whatever the column and the reference. A difference beyond the
reference's tolerance is a problem, and a lesser one is a caution.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fedgauge.assessment.checks.check import FEWEST_VALUES, about_column
from fedgauge.assessment.checks.defaults import code_for_unknown, pile_up, piles
from fedgauge.assessment.checks.profile import ColumnProfile
from fedgauge.assessment.checks.reference import TAIL, Expected
from fedgauge.inputs.tables.schema import UNKNOWN
from fedgauge.messages import Message
from fedgauge.records import BoolArray

_NOTICEABLE = 0.15  # a further share of the patients that is worth a caution
_ONE_CODE = 0.8  # foreign numbers are a code for unknown if this share of them are one number
_LONGEST_SCALE = 10  # of grades, or of categories that a sound site is sure to have
_TOO_SMALL = 4  # a score is foreign if the lower end of its range is this many times it
_SCORE_FACTOR = 30  # a score's `Tolerance.factor`: sicker patients can have many times the risk


class ColumnCheck:
    """Compares what is `seen` of a column with what is `expected` of it."""

    def __init__(self, seen: ColumnProfile, expected: Expected) -> None:
        self._seen = seen
        self._expected = expected
        self._column = expected.column
        self._tolerance = expected.tolerance
        self._n = len(seen.values)
        self._has_enough = self._n >= max(FEWEST_VALUES, expected.tolerance.fewest)
        self._usually = f"{expected.source} it held {expected.column.expectation()}"

    def messages(self, keeps_its_meaning: bool = False) -> Iterator[Message]:
        """Yield each difference, the most telling first.

        `keeps_its_meaning` says that other columns show its categories not to be exchanged.
        """
        if self.is_selected:
            text = "varies little, as if the patients were chosen by it. If not, check the export."
            yield self._found("selected", text, broken=False)
        yield from self._empty_cells()
        if self._n and self._column.kind == "category":
            yield from self._foreign_categories()
            yield from self._moved_shares(keeps_its_meaning)
        elif self._n:
            yield from self._foreign_numbers()
            if self._has_enough:
                yield from self._moved_quartiles()
                yield from self._piles()

    @cached_property
    def is_selected(self) -> bool:
        """Whether the patients seem chosen by it: they have one category, or one end of a range."""
        if self._expected.score or not self._has_enough:
            return False
        if self._column.kind == "category":
            only, *others = self._seen.ties[0]
            return not others and only != UNKNOWN and self._column.shares[only] < 1 - _NOTICEABLE
        low, high = np.quantile(self._seen.values, [TAIL, 1 - TAIL])
        q1, q2, q3 = self._column.quartiles
        is_one_end = low > q2 or high < q2 or (low == high and self._is_graded and q1 < q3)
        return bool(is_one_end and self._outside(0).mean() < 0.5)

    @property
    def is_shifted(self) -> bool:
        """Whether a predictor, other than a flag, has its median outside the usual middle half."""
        column = self._column
        if self._expected.score or column.kind == "category" or column.high == 1:
            return False
        return not column.quartiles[0] <= self._seen.quartiles[1] <= column.quartiles[2]

    @property
    def _is_graded(self) -> bool:
        """Whether it holds a flag or a few grades, which act as categories."""
        return self._column.span <= _LONGEST_SCALE and not (self._seen.ties[0] % 1).any()

    def _found(self, code: str, text: str, *, broken: bool) -> Message:
        return about_column(code, self._column.name, text, broken=broken)

    def _exceeds(self, count: int, usual: float, margin: float = 0.0) -> bool:
        return self._tolerance.exceeds(count, self._n, usual, margin)

    def _outside(self, reach: float) -> BoolArray:
        """Which numbers lie outside the range by `reach` times its width. A rare flag has none."""
        column, values = self._column, self._seen.values
        slack = (TAIL + (reach if column.high > column.low else 1)) * column.span
        # Grades start at 1 or under, even if the reference had only the higher ones.
        low = (
            min(column.low, 1) if column.high <= _LONGEST_SCALE and self._is_graded else column.low
        )
        return np.asarray((values < low - slack) | (values > column.high + slack))

    def _empty_cells(self) -> Iterator[Message]:
        seen, usual, tolerance = self._seen, self._column.missing, self._tolerance
        text = (
            f"is empty for {seen.n_empty / seen.n_rows:.0%} of patients, against {usual:.0%} "
            f"{self._expected.source}. Check that it was exported."
        )
        # A wholly empty column needs fewer rows to be sure.
        margin = tolerance.emptied if self._n else min(tolerance.emptied, 0.5)
        if tolerance.exceeds(seen.n_empty, seen.n_rows, usual, margin):
            yield self._found("emptied", text, broken=not self._expected.may_be_empty)
        elif tolerance.exceeds(seen.n_empty, seen.n_rows, usual, _NOTICEABLE):
            yield self._found("missing_values", text, broken=False)

    def _foreign_numbers(self) -> Iterator[Message]:
        """Numbers that the reference did not hold: a code, or another unit in some or all rows."""
        values, score = self._seen.values, self._expected.score
        if score and score.is_probability:
            is_outside = is_foreign = (values < 0) | (values > 1)
            is_broken = bool(is_outside.any())
        else:
            is_outside = self._outside(0)
            is_broken = not score and self._exceeds(is_outside.sum(), 0.5)
            is_foreign = is_outside if is_broken else self._outside(self._tolerance.reach)
        if score and self._column.low >= 0:  # scores crowd near 0, so only a ratio shows this
            smallest = max(self._column.low / _TOO_SMALL, score.whole_numbers)
            is_foreign = is_foreign | ((values != 0) & (values < smallest))
        foreign = values[is_foreign]
        if is_broken or self._exceeds(len(foreign), 0, self._tolerance.foreign):
            distinct, counts = np.unique(foreign, return_counts=True)
            if counts.max() > _ONE_CODE * len(foreign):
                yield code_for_unknown(self._column.name, distinct[counts.argmax()], counts.max())
            else:
                text = f"is out of range in {len(foreign)} of {self._n} rows"
                impossible = is_outside if score and score.is_probability else is_foreign
                yield self._other_unit(text, in_most_rows=impossible.mean() > 0.5)
        elif self._exceeds(len(foreign), TAIL) or self._exceeds(is_outside.sum(), 5 * TAIL):
            text = f"is out of range for {is_outside.mean():.0%} of patients; {self._usually}."
            yield self._found("range", text, broken=False)

    def _moved_quartiles(self) -> Iterator[Message]:
        """Another unit multiplies low, middling and high values alike. Other patients seldom do."""
        values, quartiles, expected = self._seen.values, self._seen.quartiles, self._expected
        q1, q2, q3 = self._column.quartiles
        text = f"has a median of {quartiles[1]:.4g}, against about {q2:.4g}"
        if not math.isnan(self._column.yes_share) and np.isin(values, (0, 1)).all():
            text = f"is 1 for {values.mean():.0%} of patients, against {self._column.yes_share:.0%}"
        if q1 > 0 and quartiles[2] > 0 and not self._is_graded:
            log_factor = math.log(_SCORE_FACTOR if expected.score else self._tolerance.factor)
            with np.errstate(divide="ignore", invalid="ignore"):
                moves = np.log(quartiles / [q1, q2, q3])
                from_sites = np.abs(np.log(quartiles[2] / np.array(expected.upper_quartiles)))
            has_moved = moves.max() < -log_factor or (
                moves.min() > log_factor and not self.is_selected
            )
            is_sure = self._exceeds(max((values > q2).sum(), (values < q2).sum()), 0.5)
            if has_moved and is_sure and not (from_sites < log_factor).any():
                yield self._other_unit(text, in_most_rows=True)
        if self._exceeds(max((values > q3).sum(), (values < q1).sum()), 0.5):
            yield self._found("case_mix", f"{text} {expected.source}.", broken=False)

    def _other_unit(self, text: str, in_most_rows: bool) -> Message:
        if self._expected.score and in_most_rows:
            text += f", as if on another scale; {self._usually}. Convert the column."
            return self._found("scale", text, broken=True)
        return self._found("unit", f"{text}; {self._usually}. Check its unit.", broken=True)

    def _piles(self) -> Iterator[Message]:
        """If the reference's ties are not known, only a constant in mid-range is surely wrong."""
        if self._expected.score or self._is_graded:  # a score's are judged with its outcomes
            return
        values, counts = self._seen.ties
        q1, _, q3 = self._column.quartiles
        usual_tie = 0 if len(values) == 1 and q1 < values[0] < q3 else self._expected.largest_tie
        for place in piles(counts, self._n, usual_tie):
            yield pile_up(self._column.name, values[place], counts[place] / self._n)

    def _foreign_categories(self) -> Iterator[Message]:
        """Unknown categories are a fault if they are common, or have replaced a known one."""
        shares, tolerance = np.array(self._column.shares), self._tolerance
        unknown = (self._seen.values == UNKNOWN).sum()
        unlisted = max(1 - shares.sum(), 0)  # categories too rare for the reference to name
        is_due = shares > max(tolerance.foreign, 4 / self._n)  # so it is seldom absent by chance
        has_vanished = (is_due & (self._seen.category_counts(len(shares)) == 0)).any()
        # Of many categories, such as reasons for admission, a sound site may lack some.
        is_renamed = has_vanished and len(shares) <= _LONGEST_SCALE and unlisted < tolerance.foreign
        text = f"holds an unknown category for {unknown} of {self._n} patients; {self._usually}."
        if self._exceeds(unknown, unlisted, tolerance.foreign if is_renamed else tolerance.moved):
            yield self._found("recoded", f"{text} Recode it.", broken=True)
        elif self._exceeds(unknown, unlisted, TAIL):
            yield self._found("unknown_category", text, broken=False)

    def _moved_shares(self, keeps_its_meaning: bool) -> Iterator[Message]:
        column = self._column
        counts = self._seen.category_counts(column.width)
        most = int((counts / self._n - column.shares).argmax())
        count, usual = counts[most], column.shares[most]
        text = (
            f'is "{column.categories[most]}" for {count / self._n:.0%} of patients, against '
            f"{usual:.0%} {self._expected.source}."
        )
        if self._exceeds(count, usual + self._tolerance.moved) and not keeps_its_meaning:
            yield self._found("recoded", f"{text} Check what each code means.", broken=True)
        elif self._exceeds(count, usual + _NOTICEABLE):
            yield self._found("case_mix", text, broken=False)
