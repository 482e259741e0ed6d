"""The data checks for a vendor's score.

A broken score usually spreads the risks, and so raises the label-free estimates. These checks look
for the usual faults: a default value where scoring failed, a code, another scale, or no ranking.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.assessment.checks.check import share_lower_bound
from fedgauge.assessment.checks.columns import SENTINELS, outside_range
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.inputs.account import left_out
from fedgauge.inputs.tables.schema import Column
from fedgauge.messages import Message, Severity
from fedgauge.metrics.auc import auc, auc_variance
from fedgauge.records import BoolArray, FloatArray, IntArray

_MAX_UNSCORED = 0.2  # the share of rows that may lack a score
_MAX_RANKED = 50_000  # so many labels show which way the scores run
_MIN_SCORES = 20  # to judge the scores as a whole
_PILE_UP = 0.04  # the share of patients with one score, beyond twice the validation data's
_STANDS_OUT = 5  # how many times as common as the next a score must be to count as a pile-up
_HUGE_PILE_UP = 0.25  # a share so far over the validation data's counts without standing out
_FEW_VALUES = 20  # a score with no more values than this is expected to have large ties
_RESCALED_SHARE = 0.03


def scored_rows(is_scored: BoolArray, column: str) -> tuple[IntArray, list[Message]]:
    """The rows that have a score in `column`, and an account of the others."""
    unscored = np.flatnonzero(~is_scored)
    severity: Severity = "problem" if len(unscored) > _MAX_UNSCORED * len(is_scored) else "caution"
    account = left_out("no_score", unscored, "rows", "they have no score", severity)
    return np.flatnonzero(is_scored), [replace(own, columns=(column,)) for own in account]


@dataclass(frozen=True)
class ScoreChecks:
    """The checks of one column of scores.

    Attributes
    ----------
    name : str
        The column's name.
    scores, labels : ndarray of shape (n_cases,)
        The scores, of which none is missing, and the labels, with -1 where unknown.
    """

    name: str
    scores: FloatArray
    labels: IntArray

    def against_release(
        self, column: Column, profile: ScoreProfile, follows_columns: bool
    ) -> list[Message]:
        """Find the first fault of an export's scores, given the validation scores' profile.

        `follows_columns` says that they vary with the other columns, and so are not random numbers.
        """
        for faults in (
            self._other_scale(column, profile),
            self._no_ranking(standard_errors=3),
            self._out_of_range(column, profile),
            self._pile_up(profile.largest_tie),
            self._uniform(column, follows_columns),
        ):
            for fault in faults:
                return [fault]
        return []

    def by_themselves(self, standard_errors: float) -> list[Message]:
        """Find the faults of scores that have nothing to be compared with.

        Scores count as reversed if their AUC is under one half by so many `standard_errors`.
        """
        return [
            *self._no_ranking(standard_errors),
            *self._isolated_code(),
            *self._pile_up(math.nan),
            *self._two_scales(),
        ]

    @cached_property
    def _ties(self) -> tuple[FloatArray, IntArray]:
        """The distinct scores, and how often each occurs."""
        return np.unique(self.scores, return_counts=True)

    def _problem(self, code: str, text: str) -> Message:
        return Message(code, f'Column "{self.name}" {text}', "problem", (self.name,), weight=1.0)

    def _no_ranking(self, standard_errors: float) -> Iterator[Message]:
        scores = self.scores
        if len(scores) < _MIN_SCORES:
            return
        if scores.min() == scores.max():
            text = f"is {scores[0]:g} for every patient, so it ranks nobody. Check the export."
            yield self._problem("constant", text)
            return
        known = np.flatnonzero(self.labels >= 0)
        if len(known) > _MAX_RANKED:
            known = np.random.default_rng(0).choice(known, _MAX_RANKED, replace=False)
        events = int((self.labels[known] == 1).sum())
        others = len(known) - events
        if not (events and others):
            return
        measured = auc(scores[known], self.labels[known])
        if measured < 0.5 - standard_errors * math.sqrt(auc_variance(0.5, events, others)):
            yield self._problem(
                "reversed",
                f"runs the wrong way: its AUC is {measured:.2f}. A higher score must mean a higher "
                "risk, and 1 must mean the outcome. Negate the score, or correct the outcome.",
            )

    def _impossible(self, column: Column, profile: ScoreProfile) -> np.ndarray:
        """Which scores the model cannot have given, as far as the validation data show."""
        if profile.is_probability:
            return (self.scores < 0) | (self.scores > 1)
        return outside_range(column, self.scores, slack=0.25)

    def _other_scale(self, column: Column, profile: ScoreProfile) -> Iterator[Message]:
        scores = self.scores
        if len(scores) < _MIN_SCORES and not profile.is_probability:
            return
        now_fractions = column.high > 5 and scores.max() <= 1 and (scores % 1).any()
        if self._impossible(column, profile).mean() > 0.5 or now_fractions:
            yield self._problem(
                "scale",
                f"runs from {scores.min():g} to {scores.max():g}, which is another scale than the "
                f"release's: it expects {column.expectation()}. Convert the column.",
            )

    def _out_of_range(self, column: Column, profile: ScoreProfile) -> Iterator[Message]:
        """A code, or some rows on a larger or a smaller scale."""
        scores = self.scores
        n = len(scores)
        expected = f"The release expects {column.expectation()}."
        negative = (scores < 0) & (column.low >= 0) & np.isin(scores, list(SENTINELS))
        outside = scores[self._impossible(column, profile) | negative]
        values, counts = np.unique(outside, return_counts=True)
        if (
            len(outside)
            and values[counts.argmax()] in SENTINELS
            and 2 * counts.max() > len(outside)
        ):
            yield self._code(values[counts.argmax()], counts.max())
        too_many = share_lower_bound(len(outside), n) > _RESCALED_SHARE
        if len(outside) and (profile.is_probability or too_many):
            yield self._problem(
                "unit",
                f"is out of range in {len(outside)} of {n} rows, from {outside.min():g} to "
                f"{outside.max():g}, as if those were on another scale. {expected} Convert them.",
            )
        shrunk = (scores > 0) & (scores < column.low / 4)
        if profile.whole_numbers:
            shrunk |= (scores < 1) & (scores % 1 != 0)
        if share_lower_bound(shrunk.sum(), n) > _RESCALED_SHARE:
            yield self._problem(
                "unit",
                f"is far too small in {shrunk.sum()} of {n} rows, as if those were on another "
                f"scale. {expected} Convert them.",
            )

    def _code(self, value: float, count: int) -> Message:
        return self._problem(
            "sentinel",
            f"is {value:g} for {count} of {len(self.scores)} patients, which looks like a code for "
            "unknown. Empty those cells.",
        )

    def _isolated_code(self) -> Iterator[Message]:
        """A usual code for unknown that lies apart from all the other scores."""
        values, counts = self._ties
        for place, rest in ((0, values[1:]), (-1, values[:-1])):
            if len(rest) < 3 or values[place] not in SENTINELS - {0}:
                continue
            gap = min(abs(values[place] - rest[0]), abs(values[place] - rest[-1]))
            is_only_negative = values[place] < 0 <= rest[0] and gap > np.median(np.diff(rest))
            if gap >= 0.9 * np.ptp(rest) or is_only_negative:
                yield self._code(values[place], counts[place])

    def _pile_up(self, usual_tie: float) -> Iterator[Message]:
        """`usual_tie` is the share of validation patients with the commonest score, or NaN."""
        n = len(self.scores)
        values, counts = self._ties
        if n < _MIN_SCORES or len(values) < 2:
            return
        second, largest = np.partition(counts, -2)[-2:]
        share = share_lower_bound(largest, n)
        stands_out = largest >= _STANDS_OUT * second
        if math.isnan(usual_tie):
            is_fault = stands_out and share > _PILE_UP and len(values) > _FEW_VALUES
        else:
            is_huge = share > usual_tie + _HUGE_PILE_UP
            is_fault = share > 2 * usual_tie + _PILE_UP and (stands_out or is_huge)
        if is_fault:
            yield self._problem(
                "pile_up",
                f"is exactly {values[counts.argmax()]:g} for {largest / n:.0%} of patients, which "
                "looks like a default for patients who were not scored. Empty those cells.",
            )

    def _uniform(self, column: Column, follows_columns: bool) -> Iterator[Message]:
        """Scores that pass a Kolmogorov-Smirnov test of being uniform, unlike the release's."""
        n = len(self.scores)
        if n < 5 * _MIN_SCORES:
            return
        quartiles = np.array([0.25, 0.5, 0.75])
        top = 1 if self.scores.max() <= 1 else 100
        distance = np.abs(np.sort(self.scores) / top - (np.arange(n) + 0.5) / n).max()
        limit = 1.8 / math.sqrt(n)  # uniform numbers exceed this three times in a thousand
        # Percentile ranks are more even than all but three in a thousand random samples.
        is_even = distance < (0.4 / math.sqrt(n) if follows_columns else limit)
        if is_even and np.abs(np.array(column.quartiles) / top - quartiles).max() > 2 * limit:
            yield self._problem(
                "random_scores",
                f"is spread evenly from 0 to {top}, as random numbers or percentile ranks would "
                "be. The validation scores were not. Check which column was exported.",
            )

    def _two_scales(self) -> Iterator[Message]:
        """Fractions mixed with percentages: the highest fractions carry more risk than the next."""
        if self.scores.min() < 0 or not 1 < self.scores.max() <= 100:
            return
        scores = self.scores[self.labels >= 0]
        labels = self.labels[self.labels >= 0]
        fractions = scores <= 1
        if not (scores[fractions] % 1).any():
            return
        if min(fractions.sum(), (~fractions).sum()) < _MIN_SCORES:
            return
        high_fractions = labels[fractions & (scores >= np.quantile(scores[fractions], 0.75))]
        low_others = labels[~fractions & (scores <= np.median(scores[~fractions]))]
        rate = np.concatenate([high_fractions, low_others]).mean()
        error = math.sqrt(rate * (1 - rate) * (1 / len(high_fractions) + 1 / len(low_others)))
        if high_fractions.mean() - low_others.mean() > 2 * error:
            yield self._problem(
                "unit",
                f"is between 0 and 1 in {fractions.sum()} of {len(scores)} rows and up to "
                f"{scores.max():g} in the others, as if it mixed fractions and percentages. Put "
                "every row on one scale.",
            )
