"""How a model would do at other thresholds: the table of thresholds, and the decision curve."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.assessment.cohort import Cohort
from fedgauge.estimators.combined import ModelEstimator, Unscored
from fedgauge.estimators.registry import Source, auto_for
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.registry import FLAGGED, NET_BENEFIT, NPV, PPV, SENSITIVITY, SPECIFICITY
from fedgauge.records import FloatArray, IntArray, Number, Record
from fedgauge.scores import Decisions, RiskScores

_COLUMNS = (FLAGGED, SENSITIVITY, SPECIFICITY, PPV, NPV, NET_BENEFIT)
_MOST_THRESHOLDS = 25
_MOST_CASES = 10_000  # of a larger cohort, a sample is used where labels are not complete


class ThresholdRow(Record):
    """The metrics if patients were flagged at `threshold`, in the score's own units, or above."""

    threshold: float
    flagged: Number
    sensitivity: Number
    specificity: Number
    ppv: Number
    npv: Number
    net_benefit: Number = math.nan


@dataclass(frozen=True)
class DecisionCurve:
    """The net benefit at each risk threshold, of the model and of treating everyone.

    The model's own threshold is among `thresholds`, with the estimate of the results table.
    """

    thresholds: list[float]
    model: list[Estimate]
    treat_all: list[float]


@dataclass(frozen=True)
class Thresholds:
    """Tries other thresholds for the model of `estimator`, whose own estimates are `best`."""

    cohort: Cohort
    source: Source
    estimator: ModelEstimator
    best: Mapping[str, Estimate]

    def table(self) -> list[ThresholdRow]:
        """A row for round thresholds over the range of the scores, and for the model's own."""
        if self.cohort.labels.are_for_all and not self.estimator.labelled.is_interim:
            return self._measured_table()
        return [
            ThresholdRow(threshold=threshold, **{name: row.estimate for name, row in rows.items()})
            for threshold, rows in self._estimates.items()
        ]

    def decision_curve(self) -> DecisionCurve | None:
        """The curve, or None if the net benefit is not known."""
        if "net_benefit" not in self.best or math.isnan(self.best["net_benefit"].estimate):
            return None
        everyone = self._estimate(self._sampled.decisions.at_threshold(0))["net_benefit"]
        curve = {0.0: everyone}
        curve |= {self._risk_at(t): rows["net_benefit"] for t, rows in self._estimates.items()}
        curve[self.estimator.decisions.threshold] = self.best["net_benefit"]
        risks = sorted(t for t, row in curve.items() if not math.isnan(row.estimate) and t < 0.99)
        if len(risks) < 2:
            return None
        treat_all = [(everyone.estimate - risk) / (1 - risk) for risk in risks]
        return DecisionCurve(risks, [curve[risk] for risk in risks], treat_all)

    @cached_property
    def _points_threshold(self) -> float | None:
        """The model's own threshold, if it is on a score that is not a risk."""
        scores = self.cohort.target.scores
        if isinstance(scores, RiskScores) and scores.raw_threshold != scores.threshold:
            return scores.raw_threshold
        return None

    def _scores(self, decisions: Decisions) -> FloatArray:
        """The numbers that a threshold applies to."""
        scores = decisions.risk if self._points_threshold is None else decisions.ranking
        assert scores is not None
        return scores

    @property
    def _chosen(self) -> float:
        points = self._points_threshold
        return self.estimator.decisions.threshold if points is None else points

    @cached_property
    def _grid(self) -> list[float]:
        scores = self._scores(self._sampled.decisions)
        distinct = np.unique(scores)
        if len(distinct) <= _MOST_THRESHOLDS and self._points_threshold is not None:
            return sorted({*distinct[1:].tolist(), self._chosen})
        low, high = np.quantile(scores, [0.01, 0.99])
        if self._points_threshold is None:
            low, high = 0, min(max(high, 1.2 * self._chosen, 0.01), 0.99)
        least_step = (high - low) / _MOST_THRESHOLDS or 1
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least_step)
        multiples = range(math.floor(low / step) + 1, math.floor(high / step) + 1)
        return sorted({*(float(f"{k * step:.12g}") for k in multiples), self._chosen})

    def _risk_at(self, threshold: float) -> float:
        """The risk that corresponds to a threshold, which sets the cost of a false alarm."""
        if self._points_threshold is None:
            return threshold
        decisions = self._sampled.decisions
        if threshold == self._chosen or decisions.risk is None:
            return decisions.threshold
        order = decisions.order
        return float(np.interp(threshold, self._scores(decisions)[order], decisions.risk[order]))

    @cached_property
    def _estimates(self) -> dict[float, dict[str, Estimate]]:
        decisions = self._sampled.decisions
        scores = self._scores(decisions)
        estimates = {}
        for threshold in self._grid:
            moved = replace(
                decisions, threshold=self._risk_at(threshold), flags=scores >= threshold
            )
            estimates[threshold] = self._estimate(moved)
        estimates[self._chosen] = {
            m.name: self.best[m.name] for m in _COLUMNS if m.name in self.best
        }
        return estimates

    def _estimate(self, decisions: Decisions) -> dict[str, Estimate]:
        metrics = [metric for metric in _COLUMNS if metric.name in self.best]
        if self.cohort.labels.are_for_all and not self.estimator.labelled.is_interim:
            return replace(self._sampled, decisions=decisions).measured([NET_BENEFIT])
        return replace(self._sampled, decisions=decisions).estimate(metrics).best

    def _measured_table(self) -> list[ThresholdRow]:
        """Count every labelled case once, in the interval between two thresholds."""
        labelled = self.estimator.labelled_with_unscored
        everyone = self.estimator.everyone
        grid = np.array(self._grid)

        def intervals(decisions: Decisions) -> IntArray:
            return np.searchsorted(grid, self._scores(decisions), side="right")

        def at_or_above(reached: IntArray, weights: FloatArray | None) -> FloatArray:
            return np.cumsum(np.bincount(reached, weights, len(grid) + 1)[::-1], dtype=float)[::-1]

        reached = intervals(labelled.decisions)
        events, *found = at_or_above(reached, labelled.events * labelled.each_weight)
        cases, *flagged = at_or_above(reached, labelled.weights)
        of_all = np.array([cases, *flagged])
        if labelled.weights is not None or labelled.n < everyone.n:
            of_all = at_or_above(intervals(everyone.decisions), None)
        rows = []
        for place, threshold in enumerate(self._grid):
            false_alarms = flagged[place] - found[place]
            cleared = cases - events - false_alarms
            risk = self._risk_at(threshold)
            benefit = math.nan
            if "net_benefit" in self.best and risk < 1:
                benefit = (found[place] - false_alarms * risk / (1 - risk)) / cases
            rows.append(
                ThresholdRow(
                    threshold=threshold,
                    flagged=of_all[place + 1] / of_all[0],
                    sensitivity=labelled.proportion(found[place], events),
                    specificity=labelled.proportion(cleared, cases - events),
                    ppv=labelled.proportion(found[place], flagged[place]),
                    npv=labelled.proportion(cleared, cases - flagged[place]),
                    net_benefit=benefit,
                )
            )
        return rows

    @cached_property
    def _sampled(self) -> ModelEstimator:
        """The estimator on at most `_MOST_CASES` cases, among which are all those of an audit."""
        estimator = replace(self.estimator, earlier={})
        target = self.cohort.target
        labels = self.cohort.labels
        if target.scores.n <= _MOST_CASES:
            return estimator
        rows = np.random.default_rng(0).choice(target.scores.n, _MOST_CASES, replace=False)
        if not labels.are_for_all:
            rows = np.union1d(rows, np.flatnonzero(labels.known))
        smaller = replace(
            target, scores=target.scores.cases(rows), patients=target.patients.cases(rows)
        )
        patients = smaller.patients
        unscored = estimator.unscored
        if unscored is not None:
            n = len(unscored.labels.classes)
            kept = np.linspace(0, n - 1, math.ceil(n * len(rows) / target.scores.n)).astype(int)
            everyone = unscored.everyone.cases(np.concatenate([rows, target.scores.n + kept]))
            unscored = Unscored(unscored.labels.cases(kept), everyone)
        return replace(
            estimator,
            unscored=unscored,
            auto=auto_for(smaller, self.source),
            decisions=estimator.decisions.cases(rows),
            patients=patients,
            labels=labels.cases(rows),
        )
