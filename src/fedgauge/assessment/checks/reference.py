"""What a profile is compared with, and how far sound data may differ from it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedgauge.assessment.checks.check import DOUBT, share_lower_bound
from fedgauge.assessment.checks.profile import ColumnProfile, Profile
from fedgauge.estimators.risk.auto import MIN_KNOWN_SITES
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.source import RiskSummary, ScoreProfile
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.metrics.sample_sizes import MIN_PATIENTS

TAIL = 0.01
"""The share of a reference's values that lie beyond each end of a column's range."""

_MAIN = 0.25  # the share of the predictors' weight that makes one of them a main predictor


@dataclass(frozen=True)
class Tolerance:
    """How far sound data may differ from a reference. Beyond that, a column is broken.

    Attributes
    ----------
    emptied, foreign : float
        The further share of the cells that may be empty, or hold a value foreign to the reference.
    reach : float
        How far outside the reference's range a number is foreign, in widths of that range.
    factor : float
        The factor by which all three of a number's quartiles may move.
    moved : float
        The further share of the patients that one category, or the unknown ones, may have.
    retained : float
        The fraction of its correlations that a column must retain.
    doubt : float
        The chance that sampling alone takes a sound column over one of these limits.
    rows_per_patient : float
        A patient's rows are alike, so together they are one observation.
    fewest : int
        The fewest rows that a message may rest on.
    """

    emptied: float
    foreign: float
    reach: float
    factor: float
    moved: float
    retained: float
    doubt: float
    rows_per_patient: float = 1.0
    fewest: int = 1

    def exceeds(self, count: float, n: int, usual: float, margin: float) -> bool:
        """Whether `count` of `n` rows is surely over the `usual` share and `margin` of the rest."""
        weight = 1 / self.rows_per_patient
        at_least = share_lower_bound(count * weight, n * weight, self.doubt)
        return bool(count >= self.fewest and at_least > usual + margin * (1 - usual))


# These were chosen on the development tables that docs/accuracy.md names.
BETWEEN_SITES = Tolerance(
    emptied=0.8, foreign=0.04, reach=0.25, factor=2.5, moved=0.4, retained=0.3, doubt=DOUBT
)
# A few sites' patients span a narrower range than those of sound sites may.
BEYOND_FEW_SITES = replace(BETWEEN_SITES, reach=1.0, factor=5, moved=0.8, retained=-math.inf)
# A site differs little from itself, but each of its columns is tested in every period.
BETWEEN_PERIODS = Tolerance(
    emptied=0.05, foreign=0.04, reach=0.1, factor=1.5, moved=0.25, retained=0.8, doubt=1e-4
)


@dataclass(frozen=True)
class Expected:
    """What a reference knows of one column.

    Attributes
    ----------
    column : Column
        Its share of empty cells, and its range and quartiles or the shares of its categories.
    source : str
        Where that was seen, as the end of a sentence.
    tolerance : Tolerance
    largest_tie : float
        The share of the patients with the commonest number, or NaN if that is not known.
    may_be_empty : bool
        Whether a sound site may not record it at all.
    upper_quartiles : tuple of float
        Those of the single sites.
    score : ScoreProfile or None
        The kind of score, if the column holds a model's scores.
    """

    column: Column
    source: str
    tolerance: Tolerance
    largest_tie: float = math.nan
    may_be_empty: bool = False
    upper_quartiles: tuple[float, ...] = ()
    score: ScoreProfile | None = None


@dataclass(frozen=True)
class Reference:
    """A release's source, or a site's own earlier periods.

    Attributes
    ----------
    columns : dict of str to Expected
    relations : Relations or None
        How the columns correlate. The oldest releases do not say.
    weights : dict of str to float
        How much the model relies on each column. The weights sum to one.
    can_pass_without_labels : bool
        Whether the release holds evidence enough to find its model suitable for unlabelled cases.
    """

    columns: dict[str, Expected]
    relations: Relations | None
    weights: dict[str, float]
    can_pass_without_labels: bool

    @classmethod
    def of_release(cls, schema: TableSchema, summary: RiskSummary, fewest: int = 1) -> Self:
        """Read the reference from what a release stores. `fewest` is as in `Tolerance`."""
        source = "in the validation data" if summary.score_column else "in the federation"
        can_pass = len(summary.evidence) >= MIN_KNOWN_SITES or summary.recalibration is not None
        # Such a release can pass no model by itself, so a doubtful fault may safely be a caution.
        is_lenient = bool(summary.score_column) and not can_pass
        first_inputs = np.unique(schema.owner, return_index=True)[1]
        columns = {}
        for place, column in enumerate(schema.columns):
            score = summary.score_profile if column.name == summary.score_column else None
            tolerance = BEYOND_FEW_SITES if is_lenient and not score else BETWEEN_SITES
            missing = [column.missing, *(site.missing[place] for site in summary.profiles)]
            scaled = [site.upper_quartiles[first_inputs[place]] for site in summary.profiles]
            columns[column.name] = Expected(
                column,
                source,
                replace(tolerance, fewest=fewest),
                largest_tie=score.largest_tie if score else math.nan,
                may_be_empty=is_lenient or max(missing) > tolerance.emptied or column.missing > 0.5,
                upper_quartiles=tuple(column.low + column.span * value for value in scaled),
                score=score,
            )
        return cls(columns, summary.relations, summary.gain, can_pass)

    def of_earlier(self, profile: Profile, now: Profile, rows_per_patient: float) -> Self:
        """The same model's reference, with the `profile` of earlier periods as its source.

        `now` is the period that is to be compared with it.
        """
        tolerance = replace(BETWEEN_PERIODS, rows_per_patient=rows_per_patient)
        columns = {
            name: Expected(
                _summarised(self.columns[name].column, seen),
                "at first",
                tolerance,
                largest_tie=seen.ties[1].max() / len(seen.values),
                score=self.columns[name].score,
            )
            for name, seen in profile.columns.items()
            if len(seen.values)
        }
        n = round(profile.n_rows / rows_per_patient)
        # The correlations of a rare flag rest on a few patients, and so swing between periods.
        is_common = np.minimum(profile.n_varying, now.n_varying) >= MIN_PATIENTS * rows_per_patient
        correlations = profile.correlations[0] * np.outer(is_common, is_common)
        relations = Relations(n=n, correlations=correlations, spreads=profile.spreads)
        return replace(self, columns=columns, relations=relations)

    def is_main_predictor(self, name: str) -> bool:
        """Whether a column has the most weight of the predictors, or `_MAIN` of all of theirs."""
        weights = [self.weights[other] for other, known in self.columns.items() if not known.score]
        return self.weights[name] >= min(max(weights, default=0), _MAIN * sum(weights)) > 0


def _summarised(column: Column, seen: ColumnProfile) -> Column:
    """The same column, with the aggregates of the cases `seen` in place of the release's."""
    aggregates: dict[str, object] = {"missing": seen.n_empty / seen.n_rows}
    if column.kind == "category":
        aggregates["shares"] = (seen.category_counts(column.width) / len(seen.values)).tolist()
    else:
        low, high = np.quantile(seen.values, [TAIL, 1 - TAIL]).tolist()
        aggregates |= {"low": low, "high": high, "quartiles": seen.quartiles.tolist()}
    return column.model_copy(update=aggregates)
