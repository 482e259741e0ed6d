"""A check that each column is still correlated with the others as it was in the federation.

If one column was sorted, pasted or joined on its own, its distribution is unchanged but its
correlations vanish. If its codes were exchanged, they change sign. A more homogeneous population
also weakens correlations (restriction of range), so the expected correlations are first reduced in
proportion to the site's standard deviations.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fedgauge.assessment.checks.columns import finding
from fedgauge.errors import listing
from fedgauge.estimators.risk.relations import Relations, rank_correlations, spreads
from fedgauge.messages import Message
from fedgauge.metrics.intervals import Z
from fedgauge.records import BoolArray, FloatArray
from fedgauge.scores import Covariates

WEAKENED = "weak_relations"
"""The code of a finding that is too unsure for check_data, but rules out a pass without labels."""

# docs/accuracy.md says which data the checks were set on, and gives their measured error rates.
_WEAKEST = 0.1  # weaker correlations are ignored
_ROUNDING = 20  # over n: half the step to which `Relations.of` rounds those of two yes/no columns
_RELATIVE_SD = 0.25  # between sound sites, of the factor that scales all a column's correlations
_ABSOLUTE_SD = 0.05  # between sound sites, of each single correlation

# Limits on the retained fraction.
_INTACT_ABOVE = 0.5
_LOST_BELOW = 0.3
_REVERSED_BELOW = -0.3
_REVERSED_MEAN = -0.7  # its expected value if the column's codes were exchanged

# Limits on the log likelihood ratio of a fault.
_FAULTY_ABOVE = 4.0
_SOUND_BELOW = -2.0

# A score is computed from the other columns, so it follows them far more steadily than they follow
# each other. At sound sites of the development tables, its retained fraction was 0.94 or more.
_WEAKENED_BELOW = 0.8
_STEADY = 0.95

_MOST_PARTNERS = 3  # the correlated columns that a message names
_WEAKEST_PARTNER = 0.1  # a named column gives over this fraction of the strongest one's evidence


@dataclass(frozen=True)
class _Retention:
    """How much of a column's expected correlations the site shows.

    Attributes
    ----------
    fraction : float
        The slope of the observed on the expected correlations. It is near 1 for a sound column, 0
        for a shuffled one, and negative for a reversed one.
    sampling_variance, site_variance : float
        The slope's variance due to sampling, and between sound sites.
    partners : list of str
        The columns with which it should be most strongly correlated.
    """

    fraction: float
    sampling_variance: float
    site_variance: float
    partners: list[str]

    def log_ratio(self) -> float:
        """Return the log likelihood ratio of a shuffled or reversed column against a sound one."""

        def log_density(mean: float, variance: float) -> float:
            return float(-((self.fraction - mean) ** 2 / variance + np.log(variance)) / 2)

        total_variance = self.sampling_variance + self.site_variance
        if_shuffled = log_density(0, self.sampling_variance)
        if_reversed = log_density(_REVERSED_MEAN, total_variance)
        if_sound = log_density(1, total_variance)
        return max(if_shuffled, if_reversed) - if_sound

    def is_intact(self) -> bool:
        return self.fraction > _INTACT_ABOVE and self.log_ratio() < _SOUND_BELOW

    def is_lost(self) -> bool:
        return self.fraction < _LOST_BELOW and self.log_ratio() > _FAULTY_ABOVE

    def is_reversed(self) -> bool:
        three_standard_errors = 3 * np.sqrt(self.sampling_variance)
        return self.fraction < min(_REVERSED_BELOW, -three_standard_errors)


class RelationChecks:
    """Compares a site's rank correlations with the federation's.

    Parameters
    ----------
    covariates : Covariates
        The site's patients. A categorical column has one input for each category.
    names : list of str
        The names of the columns.
    usual : Relations
        The federation's correlations and standard deviations.
    """

    def __init__(self, covariates: Covariates, names: list[str], usual: Relations) -> None:
        self._names = names
        self._column_of_input = covariates.column
        self._federation = usual.correlations
        self._observed, self._n_complete = rank_correlations(covariates.values)
        sd_ratio = np.minimum(spreads(covariates) / np.maximum(usual.spreads, 1e-9), 1)
        self._expected = self._federation * np.outer(sd_ratio, sd_ratio)
        # A small release has measured its own correlations only roughly, and has rounded them.
        source_error = 1 / np.sqrt(max(usual.n, 1))
        self._pair_sd = float(np.hypot(_ABSOLUTE_SD, source_error))
        by_chance = 3 * source_error + _ROUNDING / max(usual.n, 1)
        self._expected[np.abs(self._expected) < max(_WEAKEST, by_chance)] = 0

    def are_kept(self, name: str) -> bool:
        """Return whether there is clear evidence that the named column keeps its correlations."""
        retention = self._retention(name, excluded=())
        return retention is not None and retention.is_intact()

    def weakened_score(self, name: str, broken: Collection[str]) -> Message | None:
        """Find out whether a score has lost a part of its correlations with the sound columns."""
        retention = self._retention(name, broken)
        if retention is None or retention.fraction >= _WEAKENED_BELOW:
            return None
        if retention.fraction + Z * np.sqrt(retention.sampling_variance) >= _STEADY:
            return None
        text = (
            f"varies with {listing(retention.partners, _MOST_PARTNERS)} less than it did in the "
            "validation data. Some rows may have another patient's score, or one from another "
            "version of the model."
        )
        return finding(WEAKENED, name, text, broken=False)

    def related(self, name: str, others: Collection[str]) -> bool:
        """Return whether, in the federation, the named column correlates with any of `others`."""
        pairs = np.ix_(self._inputs_of([name]), self._inputs_of(set(others) - {name}))
        return bool((np.abs(self._federation[pairs]) >= _WEAKEST).any())

    def findings(self, broken: Collection[str]) -> Iterator[Message]:
        """Find the columns that have lost their correlations, the clearest first.

        A faulty column makes its partners look faulty too, so the search repeats without it.

        Parameters
        ----------
        broken : collection of str
            Columns that other checks found to be faulty. They are left out.

        Yields
        ------
        Message
            Its `columns` are the column, and then any partner that could be the faulty one instead.
        """
        excluded = set(broken)
        while lost := self._lost(excluded):
            worst = max(lost, key=lambda name: lost[name].log_ratio())
            excluded.add(worst)
            suspects = [
                partner
                for partner in lost[worst].partners
                if partner in lost and not self._is_cleared(partner, excluded)
            ]
            found = finding("relations", worst, _describe(lost[worst]), broken=True)
            yield replace(found, columns=(worst, *suspects))

    def _lost(self, excluded: set[str]) -> dict[str, _Retention]:
        lost = {}
        for name in self._names:
            retention = None if name in excluded else self._retention(name, excluded)
            if retention is not None and retention.is_lost():
                lost[name] = retention
        return lost

    def _is_cleared(self, name: str, excluded: set[str]) -> bool:
        """Return whether the column's correlations with the remaining columns show it is sound."""
        retention = self._retention(name, excluded)
        return retention is not None and retention.log_ratio() <= _SOUND_BELOW

    def _inputs_of(self, names: Collection[str]) -> BoolArray:
        columns = [index for index, name in enumerate(self._names) if name in names]
        return np.isin(self._column_of_input, columns)

    def _retention(self, name: str, excluded: Collection[str]) -> _Retention | None:
        """Regress a column's observed correlations on the expected ones, through the origin.

        Each pair of inputs is weighted by its number of complete rows. The result is None if the
        column is not expected to correlate with any column outside `excluded`.
        """
        own = self._inputs_of([name])
        others = ~own & ~self._inputs_of(excluded) & self._expected[own].any(axis=0)
        pairs = np.ix_(own, others)
        expected = self._expected[pairs]
        n_complete = self._n_complete[pairs]
        weights = expected * n_complete
        information = weights * expected
        total_information = information.sum()
        if total_information == 0:
            return None

        def slope_variance(weighted_errors: FloatArray) -> float:
            """Propagate each pair's standard error, times its weight, to the slope.

            Correlated inputs give correlated errors. Independent errors are the lower limit.
            """
            among_own = self._observed[np.ix_(own, own)]
            among_others = self._observed[np.ix_(others, others)]
            correlated = (weighted_errors * (among_own @ weighted_errors @ among_others)).sum()
            independent = (weighted_errors**2).sum()
            return max(float(correlated), float(independent)) / total_information**2

        by_column = np.bincount(self._column_of_input[others], weights=information.sum(axis=0))
        strongest = np.argsort(-by_column)[:_MOST_PARTNERS]
        partners = [c for c in strongest if by_column[c] > _WEAKEST_PARTNER * by_column.max()]
        return _Retention(
            fraction=(weights * self._observed[pairs]).sum() / total_information,
            sampling_variance=slope_variance(weights / np.sqrt(n_complete)),
            site_variance=_RELATIVE_SD**2 + slope_variance(self._pair_sd * weights),
            partners=[self._names[c] for c in partners],
        )


def _describe(retention: _Retention) -> str:
    partners = listing(retention.partners, _MOST_PARTNERS)
    if retention.is_reversed():
        return (
            f"varies with {partners} in the opposite way to the federation's. Check what its "
            "codes mean."
        )
    return (
        f"no longer varies with {partners} as it did in the federation. Check that the rows are "
        "in step: was a column sorted, pasted or joined on its own?"
    )
