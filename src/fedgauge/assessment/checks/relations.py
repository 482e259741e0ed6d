"""Whether each column still varies with the others as it did in the federation.

A column whose rows are out of step keeps its distribution, and loses these relations. A narrower
population weakens them too, but only as far as its spreads are narrower.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from fedgauge.assessment.checks.columns import Finding
from fedgauge.errors import listing
from fedgauge.estimators.risk.relations import Relations, rank_correlations, spreads
from fedgauge.scores import Covariates

_WEAKEST = 0.1  # a correlation that is counted
_SITE_TO_SITE = 0.25, 0.05  # how far a relation differs by site: in proportion, and besides
_DECISIVE = 4.0  # a log likelihood ratio


@dataclass(frozen=True)
class _Kept:
    """The share of a column's expected correlations that it shows here: 1 if sound, 0 if none."""

    share: float
    noise: float  # variances: from sampling, and between sound sites
    between: float
    partners: list[str]

    def log_ratio(self) -> float:
        """How much likelier this is with the relations lost, or reversed, than with them kept."""

        def log_density(mean: float, variance: float) -> float:
            return float(-((self.share - mean) ** 2 / variance + np.log(variance)) / 2)

        usual = self.noise + self.between
        return max(log_density(0, self.noise), log_density(-0.7, usual)) - log_density(1, usual)


class RelationChecks:
    def __init__(self, covariates: Covariates, names: list[str], usual: Relations) -> None:
        self.names, self.owner, self.usual = names, covariates.column, usual.correlations
        self.here, both = rank_correlations(covariates.values)
        narrowed = np.minimum(spreads(covariates) / np.maximum(usual.spreads, 1e-9), 1)
        self.expected = self.usual * np.outer(narrowed, narrowed)
        self.expected[np.abs(self.expected) < _WEAKEST] = 0
        self.weights = self.expected * both
        self.both = both

    def _inputs(self, names: Collection[str]) -> np.ndarray:
        return np.isin(self.owner, [i for i, name in enumerate(self.names) if name in names])

    def _kept(self, name: str, without: Collection[str]) -> _Kept | None:
        own = self._inputs([name])
        others = ~own & ~self._inputs(without) & self.expected[own].any(axis=0)
        block = np.ix_(own, others)
        if not (total := (strength := self.weights[block] * self.expected[block]).sum()):
            return None

        def variance(weights: np.ndarray) -> float:
            spread = self.here[np.ix_(own, own)] @ weights @ self.here[np.ix_(others, others)]
            return max(float((weights * spread).sum()), float((weights**2).sum())) / total**2

        by_column = np.bincount(self.owner[others], strength.sum(axis=0))
        strongest = [c for c in np.argsort(-by_column)[:3] if by_column[c] > 0.1 * by_column.max()]
        return _Kept(
            share=(self.weights[block] * self.here[block]).sum() / total,
            noise=variance(self.weights[block] / np.sqrt(self.both[block])),
            between=_SITE_TO_SITE[0] ** 2 + variance(_SITE_TO_SITE[1] * self.weights[block]),
            partners=[self.names[c] for c in strongest],
        )

    def are_kept(self, name: str) -> bool:
        kept = self._kept(name, ())
        return kept is not None and kept.share > 0.5 and kept.log_ratio() < -_DECISIVE / 2

    def related(self, name: str, others: Collection[str]) -> bool:
        block = self.usual[np.ix_(self._inputs([name]), self._inputs(set(others) - {name}))]
        return bool((np.abs(block) >= _WEAKEST).any())

    def findings(self, broken: Collection[str]) -> Iterator[tuple[list[str], Finding]]:
        """The worst column first. Its partners are then judged without it."""
        without = set(broken)
        while lost := self._lost(without):
            name = max(lost, key=lambda column: lost[column].log_ratio())
            without.add(name)
            kept, partners = lost[name], listing(lost[name].partners, 3)
            alibis = {other: self._kept(other, without) for other in kept.partners if other in lost}
            suspects = [o for o, alibi in alibis.items() if not alibi or alibi.log_ratio() > -2]
            text = (
                f"varies with {partners} in the opposite way to the federation's. Check what its "
                "codes mean"
                if kept.share < -max(0.3, 3 * np.sqrt(kept.noise))
                else f"no longer varies with {partners} as it did in the federation. Check that "
                "the rows are in step: was a column sorted, pasted or joined on its own?"
            )
            yield [name, *suspects], Finding("relations", True, text)

    def _lost(self, without: set[str]) -> dict[str, _Kept]:
        each = {name: self._kept(name, without) for name in self.names if name not in without}
        return {n: k for n, k in each.items() if k and k.share < 0.3 and k.log_ratio() > _DECISIVE}
