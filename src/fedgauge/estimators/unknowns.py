"""How far missing outcomes, and missing scores, could move a metric.

Strict best and worst cases are too wide to decide anything, so a verdict rests on fillings-in that
are pessimistic or optimistic, but plausible. In each, the odds of the outcome among the missing
are three times, or a third of, the others'. In a pessimistic one the model is no better than chance
on those patients, and in an optimistic one it separates them well. The strict cases are kept too,
so that a reader can be told when they would overturn the verdict.

The cases are counted in bins of the score, so the result does not depend on their order.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from scipy import special

from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import Decisions

# These are judgements, and were not fitted.
_ODDS_FACTOR = 3.0
_STRONG_SLOPE = 2.0  # log odds for a standard deviation of the score, which is an AUC near 0.88

_EDGES = np.sin(np.linspace(0, np.pi / 2, 101)[1:-1]) ** 2  # quantiles, finer in both tails
_CUTS = 20  # the places at which a strict case may divide the missing into events and others


@dataclass(frozen=True)
class Allowance:
    """How far a metric could be lower or higher than it seems: plausibly, and at the extreme."""

    down: float = 0.0
    up: float = 0.0
    worst_down: float = 0.0
    worst_up: float = 0.0

    @classmethod
    def of_ranking(cls, share: float, auc: float) -> "Allowance":
        """For an AUC that leaves out this `share` of the pairs, which may be ranked at random."""
        if math.isnan(auc):
            return cls()
        change = share * (0.5 - auc)
        return cls(max(-change, 0), max(change, 0), share * auc, share * (1 - auc))

    def plausible(self, low: float, high: float) -> tuple[float, float]:
        """Widen an interval by the plausible changes."""
        return low - self.down, high + self.up

    def extreme(self, low: float, high: float) -> tuple[float, float]:
        """Widen an interval by the extreme changes."""
        return low - self.worst_down, high + self.worst_up


@dataclass(frozen=True)
class Unknowns:
    """What is known of some cases, and what is missing.

    Attributes
    ----------
    known : Sample
        The scored cases that have a label or, if none has, all with their expected outcomes.
    n_known : float
        The number of cases that `known` stands for.
    missing, missing_weights : Decisions and ndarray
        The scored cases whose outcome was sought and not found, and how many each stands for.
    unscored : ndarray of int
        The class of each case that has no score, or -1.
    """

    known: Sample
    n_known: float
    missing: Decisions
    missing_weights: FloatArray
    unscored: IntArray

    def allowance(self, metric: Metric) -> Allowance:
        """How far filling in what is missing could move a metric."""
        if metric.about == "workload" or not (len(self.missing_weights) or len(self.unscored)):
            return Allowance()
        if metric.needs == "class":
            return self._of_classes(metric)
        metric = AUC if metric.needs == "follow_up" else metric
        usual = self._value(metric, *self._as_known(metric))
        plausible, extreme = (
            [0.0, *np.nan_to_num([self._value(metric, *filled) - usual for filled in fillings])]
            for fillings in (self._plausible(metric), self._extreme(metric))
        )
        extreme += plausible
        return Allowance(-min(plausible), max(plausible), -min(extreme), max(extreme))

    def shift_for_unscored(self, metric: Metric) -> float:
        """How a metric of the scored cases changes once the others count as missed."""
        if not (metric.counts_unscored and len(self.unscored)):
            return 0.0
        if metric.needs == "class":
            n_cases = self.n_known + self.missing_weights.sum() + len(self.unscored)
            return float(-np.nan_to_num(metric.value(self.known)) * len(self.unscored) / n_cases)
        counted = self._value(metric, *self._as_known(metric))
        shift = counted - self._value(metric, self._events, self._others)
        return 0.0 if math.isnan(shift) else shift

    def _of_classes(self, metric: Metric) -> Allowance:
        """A share of right answers, among cases of which some are missing."""
        known = self.known
        statistic = metric.compute(known)
        if math.isnan(statistic.value):
            return Allowance()
        n_missing = self.missing_weights.sum() + (self.unscored < 0).sum()
        odds = n_missing / self.n_known
        behind_it = min(statistic.size / known.n, 1)  # such as the share of one class
        if behind_it < 1:
            odds *= min(_ODDS_FACTOR, 1 / behind_it)
        share = odds / (1 + odds)
        at_most = n_missing / (n_missing + behind_it * self.n_known)
        value = statistic.value
        above_chance = max(value - 1 / known.decisions.classes, 0)
        return Allowance(
            share * above_chance, share * (1 - value), at_most * value, at_most * (1 - value)
        )

    # Each array below counts cases in bins of increasing score. The first bin is for no score.

    def _heights(self, decisions: Decisions) -> FloatArray:
        if decisions.ranking is None:
            return decisions.flagged.astype(float)
        return decisions.ranking if decisions.positive else -decisions.ranking

    @cached_property
    def _bins(self) -> IntArray:
        """The bin of each known case, and then of each missing one. No bin spans the threshold."""
        parts = (self.known.decisions, self.missing)
        heights = np.concatenate([self._heights(part) for part in parts])
        flagged = np.concatenate([part.flagged for part in parts])
        codes = 2 * np.searchsorted(np.unique(np.quantile(heights, _EDGES)), heights) + flagged
        return np.asarray(np.cumsum(np.bincount(codes) > 0)[codes])

    def _totals(self, known: np.ndarray | float, missing: np.ndarray | float) -> FloatArray:
        sizes = self.known.n, len(self.missing_weights)
        values = map(np.broadcast_to, (known, missing), sizes)
        return np.asarray(np.bincount(self._bins, np.concatenate(list(values))), dtype=float)

    @cached_property
    def _weights(self) -> FloatArray:
        return np.ones(self.known.n) * self.known.each_weight * self.n_known / self.known.n

    @cached_property
    def _events(self) -> FloatArray:
        return self._totals(self._weights * self.known.events, 0)

    @cached_property
    def _others(self) -> FloatArray:
        return self._totals(self._weights * (1 - self.known.events), 0)

    @cached_property
    def _missing(self) -> FloatArray:
        return self._totals(0, self.missing_weights)

    @cached_property
    def _shares(self) -> FloatArray:
        scored = self._events + self._others + self._missing
        return np.asarray(scored / scored.sum())

    @cached_property
    def _decisions(self) -> Decisions:
        """Each bin as two cases: first with the outcome, and then without."""
        known = self.known.decisions
        sizes = np.maximum(self._totals(1, 1), 1)
        flagged = np.tile(self._totals(known.flagged, self.missing.flagged) > 0, 2)
        risk = None
        if known.risk is not None and self.missing.risk is not None:
            risk = np.tile(self._totals(known.risk, self.missing.risk) / sizes, 2)
        ranking = np.tile(np.arange(len(sizes), dtype=float), 2)
        return replace(Decisions(flagged, ranking, risk=risk), threshold=known.threshold)

    def _value(self, metric: Metric, events: FloatArray, others: FloatArray) -> float:
        outcomes = np.repeat([1, 0], len(events))
        weights = with_mean_one(np.concatenate([events, others]))
        return metric.compute(Sample(self._decisions, outcomes, weights=weights)).value

    @cached_property
    def _prevalence(self) -> float:
        """Half a case of each kind is added, so that the odds are finite."""
        return float(
            (self._events.sum() + 0.5 * self.n_known / self.known.n)
            / (self.n_known * (1 + 1 / self.known.n))
        )

    def _unscored(self, chance: float) -> tuple[float, float]:
        """The events and the others without a score, if an unknown outcome has this `chance`."""
        is_unknown = self.unscored < 0
        events = (self.unscored == self.known.decisions.positive).sum() + chance * is_unknown.sum()
        return float(events), float(len(self.unscored) - events)

    def _with_unscored(
        self, metric: Metric, filled: tuple[FloatArray, FloatArray], chance: float, where: str
    ) -> tuple[FloatArray, FloatArray]:
        """Add the cases without a score. For a ranking, `where` says what their scores would be."""
        events, others = self._unscored(chance)
        nowhere, bottom, top = np.zeros((3, len(self._shares)))
        bottom[0] = top[-1] = 1
        places = {
            "unknown": (nowhere, nowhere),
            "random": (self._shares, self._shares),
            "worst": (bottom, top),
            "best": (top, bottom),
        }[where if metric.needs == "ranking" else "unknown"]
        if metric.counts_unscored:
            places = bottom, bottom
        return filled[0] + events * places[0], filled[1] + others * places[1]

    def _filled(self, chances: FloatArray | BoolArray | float) -> tuple[FloatArray, FloatArray]:
        events = self._missing * chances
        return self._events + events, self._others + self._missing - events

    def _as_known(self, metric: Metric) -> tuple[FloatArray, FloatArray]:
        """The counts behind the estimate. Unscored cases have the outcome as often as is seen."""
        labelled = self.unscored[self.unscored >= 0]
        events = (labelled == self.known.decisions.positive).sum()
        chance = (events + self._prevalence) / (len(labelled) + 1)
        return self._with_unscored(metric, (self._events, self._others), chance, "unknown")

    def _plausible(self, metric: Metric) -> Iterator[tuple[FloatArray, FloatArray]]:
        normal_scores = special.ndtri(
            (np.cumsum(self._shares) - self._shares / 2).clip(1e-4, 1 - 1e-4)
        )
        strong = _STRONG_SLOPE * normal_scores
        for factor in (_ODDS_FACTOR, 1 / _ODDS_FACTOR):
            chance = float(special.expit(special.logit(self._prevalence) + math.log(factor)))
            level = scipy.optimize.brentq(
                lambda a, wanted: special.expit(a + strong) @ self._shares - wanted,
                -60,
                60,
                args=(chance,),
            )
            yield self._with_unscored(metric, self._filled(chance), chance, "random")
            yield self._with_unscored(
                metric, self._filled(special.expit(level + strong)), chance, "unknown"
            )

    def _extreme(self, metric: Metric) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Every missing case on one side of a cut had the outcome, and none on the other side."""
        bins = np.arange(len(self._shares))
        cuts = np.searchsorted(np.cumsum(self._shares), np.linspace(0, 1, _CUTS + 1)[1:-1])
        threshold = np.count_nonzero(~self._decisions.flagged) // 2
        cuts = np.unique([0, *cuts, threshold, len(bins)]) if self._missing.any() else bins[:1]
        for cut in cuts:
            for chance in (0, 1) if len(self.unscored) else (0,):
                yield self._with_unscored(metric, self._filled(bins < cut), chance, "worst")
                yield self._with_unscored(metric, self._filled(bins >= cut), chance, "best")
