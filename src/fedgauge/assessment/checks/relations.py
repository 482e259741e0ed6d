"""Whether each column still correlates with the others as it did in the reference.

If one column was sorted, pasted or joined on its own, its distribution is unchanged but its
correlations vanish. If its codes were exchanged, they change sign. A more homogeneous population
also weakens correlations (restriction of range), so the expected correlations are first reduced in
proportion to the standard deviations.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import about_column
from fedgauge.assessment.checks.profile import Profile
from fedgauge.assessment.checks.reference import BETWEEN_PERIODS, Reference
from fedgauge.errors import listing
from fedgauge.messages import Message
from fedgauge.metrics.intervals import Z
from fedgauge.records import BoolArray

WEAKENED = "weak_relations"
"""The code of a doubt that is too unsure for check_data, but rules out a pass without labels."""

_WEAKEST = 0.1  # weaker correlations are ignored
_ROUNDING = 20  # over n: half the step to which `Relations.of` rounds those of two yes/no columns
_PAIR_SD = 0.05  # how much each correlation differs between sound sets of patients
_MOST_PARTNERS = 3  # the correlated columns that a message names


@dataclass(frozen=True)
class _Retention:
    """How much of a column's expected correlations some cases show.

    Attributes
    ----------
    fraction, error : float
        The slope of the observed on the expected correlations, and its standard error. The slope is
        near 1 for a sound column, 0 for a shuffled one, and negative for a reversed one.
    partners : list of str
        The columns with which it should be most strongly correlated.
    """

    fraction: float
    error: float
    partners: list[str]

    @property
    def shortfall(self) -> float:
        """The number of standard errors by which the fraction is under 1."""
        return (1 - self.fraction) / self.error


class RelationChecks:
    """Compares the rank correlations of a profile with those of a reference."""

    def __init__(self, profile: Profile, reference: Reference) -> None:
        self._reference = reference
        self._names = list(profile.columns)
        self._places = {name: place for place, name in enumerate(self._names)}
        self._column_of_input = profile.covariates.column
        self._observed, self._n_complete = profile.correlations
        self._usual = self._expected = np.zeros_like(self._observed)
        self._source_error = 0.0
        if usual := reference.relations:
            sd_ratio = np.minimum(profile.spreads / np.maximum(usual.spreads, 1e-9), 1)
            self._usual = usual.correlations
            self._expected = self._usual * np.outer(sd_ratio, sd_ratio)
            # A small release has measured its own correlations only roughly, and has rounded them.
            self._source_error = 1 / np.sqrt(max(usual.n, 1))
            by_chance = 3 * self._source_error + _ROUNDING / max(usual.n, 1)
            self._expected[np.abs(self._expected) < max(_WEAKEST, by_chance)] = 0

    def are_kept(self, name: str, excluded: Collection[str] = ()) -> bool:
        """Whether there is clear evidence that the named column keeps its correlations."""
        kept = self._retention(name, excluded)
        return kept is not None and kept.fraction > max(0.5, Z * kept.error)

    def related(self, name: str, others: Collection[str]) -> bool:
        """Whether, in the reference, the named column correlates with any of `others`."""
        pairs = np.ix_(self._inputs_of([name]), self._inputs_of(set(others) - {name}))
        return bool((np.abs(self._usual[pairs]) >= _WEAKEST).any())

    def faults(self, broken: Collection[str]) -> Iterator[Message]:
        """Find the columns, other than the `broken` ones, that have lost their correlations.

        A faulty column makes its partners look faulty too, so the search repeats without it. Each
        message names the column, and then any partner that could be the faulty one instead.
        """
        excluded = set(broken)
        while lost := self._lost(excluded):
            worst = max(lost, key=lambda name: lost[name].shortfall)
            excluded.add(worst)
            suspects = [
                name
                for name in lost[worst].partners
                if name in lost and not self.are_kept(name, excluded)
            ]
            found = about_column(
                "relations", worst, self._describe(worst, lost[worst]), broken=True
            )
            yield replace(found, columns=(worst, *suspects))

    def weakened_score(self, name: str, broken: Collection[str]) -> Iterator[Message]:
        """Yield a caution if a score has lost a part of its correlations with the sound columns.

        A score is computed from those columns, so it follows them as steadily at another site as in
        another period. At sound development sites it retained 0.94 or more.
        """
        kept = self._retention(name, broken)
        if kept and kept.fraction < min(BETWEEN_PERIODS.retained, 1 - Z * kept.error):
            text = (
                f"varies with {listing(kept.partners, _MOST_PARTNERS)} less than it did "
                f"{self._reference.columns[name].source}. Some rows may have another patient's "
                "score, or one from another version of the model."
            )
            yield about_column(WEAKENED, name, text, broken=False)

    def _lost(self, excluded: set[str]) -> dict[str, _Retention]:
        lost = {}
        for name, expected in self._reference.columns.items():
            tolerance = expected.tolerance
            kept = None if name in excluded else self._retention(name, excluded, tolerance.retained)
            sure = -special.ndtri(tolerance.doubt / len(self._names))
            if kept and kept.shortfall > sure:
                lost[name] = kept
        return lost

    def _inputs_of(self, names: Collection[str]) -> BoolArray:
        is_named = np.zeros(len(self._names), dtype=bool)
        is_named[[self._places[name] for name in names if name in self._places]] = True
        return is_named[self._column_of_input]

    def _retention(
        self, name: str, excluded: Collection[str], below: float = np.inf
    ) -> _Retention | None:
        """Regress a column's observed correlations on the expected ones, through the origin.

        Each pair of inputs is weighted by its number of complete rows. The result is None if the
        column is not expected to correlate with any column outside `excluded`. It is also None
        unless the fraction is `below` that value, which saves working out its error.
        """
        inputs = self._inputs_of([name])
        others = ~inputs & ~self._inputs_of(excluded) & self._expected[inputs].any(axis=0)
        pairs = np.ix_(inputs, others)
        expected = self._expected[pairs]
        n_patients = (
            self._n_complete[pairs] / self._reference.columns[name].tolerance.rows_per_patient
        )
        weights = expected * n_patients
        information = weights * expected
        if not information.any():
            return None
        fraction = (weights * self._observed[pairs]).sum() / information.sum()
        if not fraction < below:
            return None

        errors = weights * np.sqrt(1 / n_patients + self._source_error**2 + _PAIR_SD**2)
        # Correlated inputs give correlated errors. Independent errors are the lower limit.
        among_inputs = self._observed[np.ix_(inputs, inputs)]
        among_others = self._observed[np.ix_(others, others)]
        variance = max((errors * (among_inputs @ errors @ among_others)).sum(), (errors**2).sum())

        by_column = np.bincount(self._column_of_input[others], weights=information.sum(axis=0))
        strongest = np.argsort(-by_column)[:_MOST_PARTNERS]
        return _Retention(
            fraction=fraction,
            error=np.sqrt(variance) / information.sum(),
            partners=[self._names[c] for c in strongest if by_column[c] > by_column.max() / 10],
        )

    def _describe(self, name: str, kept: _Retention) -> str:
        partners = listing(kept.partners, _MOST_PARTNERS)
        source = self._reference.columns[name].source
        if kept.fraction < -Z * kept.error:
            return f"varies with {partners} the other way than {source}. Check what its codes mean."
        return (
            f"no longer varies with {partners} as it did {source}. Check that the rows are in "
            "step: was a column sorted, pasted or joined on its own?"
        )
