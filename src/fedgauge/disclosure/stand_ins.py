"""Stand-in outcomes: made-up outcomes for the real cases, which give nearly the same figures.

The real outcomes are used only for a few sums: a smooth histogram of the events by the rank of the
score. Those sums get Gaussian noise. A curve of risk is fitted to the noisy sums, and outcomes are
dealt out to the cases by that curve. Whatever is worked out from the stand-ins therefore reveals no
more of a patient's outcome than the noisy sums do.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from scipy import special

from fedgauge.disclosure.budget import Budget, capped_weights
from fedgauge.metrics.calibration import log_odds_of
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import Decisions

_CELLS = 2000  # cases of nearly the same rank are handled together, for speed
_SHARE_FOR_COUNT = 0.04  # of the budget, for the rough count that decides the number of bins
_EVENTS_PER_BIN = 25  # with so many, a bin's noise adds about a twentieth to its variance
_MOST_BINS = 30
_WEAK_PRIOR = 0.01  # it keeps the curve finite where no real outcomes could give the noisy sums
_LEAST_RISK = 1e-6
_CENSORING_JITTER = 0.2  # censoring weights depend on outcomes, so their size is blurred by this


@dataclass(frozen=True)
class _Cells:
    """The cases in order of their score, in cells that do not span a threshold.

    Attributes
    ----------
    of_case, order : ndarray of shape (n_cases,)
        Each case's cell, and the permutation that sorts the cases.
    weights, ranks, log_odds, stretches, is_scored : ndarray of shape (n_cells,)
        A cell's total weight, its mean rank from 0 to 1, its usual log odds, and its stretch. A
        stretch is all the cases without a score, or all those with the same decision.
    decisions : Decisions
        Those of the middle case of each cell.
    """

    of_case: IntArray
    order: IntArray
    weights: FloatArray
    ranks: FloatArray
    log_odds: FloatArray
    stretches: IntArray
    is_scored: BoolArray
    decisions: Decisions

    @classmethod
    def of(cls, decisions: Decisions, is_scored: BoolArray, weights: FloatArray) -> Self:
        assert decisions.ranking is not None
        tie = np.unique(decisions.ranking, return_inverse=True)[1]
        tied = np.bincount(tie, weights)
        ranks = ((np.cumsum(tied) - tied / 2) / tied.sum())[tie]
        stretches = is_scored * (1 + decisions.flagged + 2 * decisions.predicted.astype(int))
        keys = stretches * _CELLS + (ranks * _CELLS).astype(int)
        _, of_case, counts = np.unique(keys, return_inverse=True, return_counts=True)
        order = np.lexsort((weights, tie, of_case))
        middle = order[np.cumsum(counts) - counts // 2 - 1]
        totals = np.bincount(of_case, weights).astype(float)
        mean_ranks = (np.bincount(of_case, weights * ranks) / totals).round(9)
        typical = decisions.cases(middle)
        has_risk = typical.risk is not None and not np.isnan(typical.risk).any()
        log_odds = special.ndtri(mean_ranks)
        if has_risk and typical.risk is not None:
            log_odds = log_odds_of(typical.risk)
        scored = is_scored[middle]
        return cls(
            of_case,
            order,
            totals,
            mean_ranks,
            log_odds * scored,
            stretches[middle],
            scored,
            typical,
        )

    def bins(self, events: float) -> FloatArray:
        """How much each cell belongs to each bin, as an array of shape (n_cells, n_bins).

        Neighbouring bins overlap as triangles do, so the sums give the events' mean rank exactly.
        There are more bins if there are more `events`, and rare events get more at the top.
        """
        total = self.weights.sum()
        n_inner = int(np.clip(min(events, total - events) / _EVENTS_PER_BIN - 1, 0, _MOST_BINS))
        inner = 1 - np.linspace(1, 0, n_inner + 2)[1:-1] ** (2 if events < total / 4 else 1)
        columns = []
        for stretch in np.unique(self.stretches):
            is_within = self.stretches == stretch
            ranks = self.ranks[is_within]
            between = inner[(inner > ranks.min()) & (inner < ranks.max())]
            peaks = np.unique([ranks.min(), *between, ranks.max()])
            columns += [is_within * np.interp(self.ranks, peaks, one) for one in np.eye(len(peaks))]
        return np.array([column for column in columns if column.any()]).T


@dataclass(frozen=True)
class StandIns:
    """Stand-in outcomes for some cases of two classes.

    Attributes
    ----------
    classes : ndarray of shape (n_cases,)
        Each case's stand-in: 0 or 1.
    """

    classes: IntArray
    _design_effects: FloatArray  # for the events, and for the other cases
    _cells: _Cells
    _bins: FloatArray
    _risks: FloatArray  # of each cell, by the fitted curve
    _unmatched: FloatArray  # each bin's noisy sum, less the sum of its stand-ins
    _deviations: FloatArray  # of each bin's noise

    @classmethod
    def of(cls, sample: Sample, is_scored: BoolArray, budget: Budget, min_cell: int) -> Self:
        """Make them for a labelled `sample`, in which cases without a score rank lowest."""
        patients = sample.patients or Patients(sample.n)
        drawn = np.ones(sample.n) * sample.drawn_weight
        weights = capped_weights(drawn, patients, min_cell)
        cells = _Cells.of(sample.decisions, is_scored, weights)
        outcomes, uncensored = _allowing_for_censoring(sample, drawn)
        events = np.bincount(cells.of_case, weights * outcomes)

        assert sample.decisions.ranking is not None
        rng = budget.generator(
            sample.decisions.ranking, events * np.exp(cells.ranks), weights, cells.stretches
        )
        jitter = 1 + _CENSORING_JITTER * rng.random() * (np.ptp(uncensored) > 0)
        reach = uncensored.max() * jitter  # how far a case's outcome can move
        most = patients.totals(weights).max()
        count_deviation = reach * most * budget.part(_SHARE_FOR_COUNT).deviation
        bins = cells.bins(rng.normal(events.sum(), count_deviation))
        deviations = _sensitivities(bins, cells, weights, patients) * reach
        deviations *= budget.part(1 - _SHARE_FOR_COUNT).deviation
        sums = rng.normal(events @ bins, deviations)

        risks = _fitted_risks(cells, bins, sums, deviations)
        classes = np.zeros(sample.n, dtype=int)
        in_order = np.cumsum(risks[cells.of_case[cells.order]]) + rng.random()
        classes[cells.order] = np.diff(np.floor(in_order), prepend=0)
        unmatched = sums - np.bincount(cells.of_case, weights * classes) @ bins
        rows = patients.totals(np.ones(sample.n))

        # Real outcomes vary more than stand-ins if they are censored, or alike within a patient.
        of_each = np.array([sample.probability(1), sample.probability(0)]) * uncensored
        censoring = (of_each @ uncensored + 1) / (of_each.sum(axis=1) + 1)
        blurs = np.exp(rng.normal(0, _CENSORING_JITTER / 2, 2) * (np.ptp(uncensored) > 0))
        design_effects = rows @ rows / sample.n * censoring * blurs
        return cls(classes, design_effects, cells, bins, risks, unmatched, deviations)

    def noise_in(self, metric: Metric) -> tuple[float, float, float]:
        """How a metric of the stand-ins differs from that of the real outcomes.

        Returns
        -------
        correction : float
            What to add to it. Whole outcomes cannot match the noisy sums exactly, least of all
            where a sum is negative, so this keeps the noise unbiased.
        variance : float
            That of the noise.
        design_effect : float
            The factor by which to multiply its sampling variance.
        """
        cells = self._cells
        kept = np.flatnonzero(cells.is_scored | metric.counts_unscored)
        risks, weights = self._risks[kept], cells.weights[kept]
        # Each cell is two cases, one of each outcome, so that the curve itself is measured.
        both = with_mean_one(np.concatenate([weights * risks, weights * (1 - risks)]))
        outcomes = np.repeat([1, 0], len(kept))
        found = metric.compute(
            Sample(cells.decisions.cases(np.tile(kept, 2)), outcomes, weights=both)
        )
        if math.isnan(found.value):
            return 0.0, math.nan, 1.0
        as_event, as_other = np.split(found.influence / both, 2)
        per_event = (as_event - as_other) * len(both) / weights.sum()
        spread = np.sqrt(weights * np.maximum(risks * (1 - risks), _WEAK_PRIOR * risks.mean()))
        per_sum = np.linalg.lstsq(self._bins[kept] * spread[:, None], per_event * spread)[0]
        shares = (found.influence**2 / both).reshape(2, -1).sum(axis=1) + 1e-300
        return (
            float(per_sum @ self._unmatched),
            float(np.sum((per_sum * self._deviations) ** 2)),
            float(np.average(self._design_effects, weights=shares)),
        )


def _allowing_for_censoring(sample: Sample, drawn: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Values whose sums estimate those of the outcomes, and each case's weight for censoring."""
    outcomes = sample.probability(1)
    if sample.follow_up is None or sample.weights is None:
        return outcomes, np.ones(sample.n)
    uncensored = sample.weights / drawn
    usual = sample.smoothed.probability(1)
    return usual + uncensored * (outcomes - usual), uncensored


def _sensitivities(
    bins: FloatArray, cells: _Cells, weights: FloatArray, patients: Patients
) -> FloatArray:
    """A unit for each bin, in which no patient's outcomes move all the sums by more than 1."""
    numbers = np.arange(patients.count) if patients.numbers is None else patients.numbers
    by_patient = scipy.sparse.csr_array(
        (weights, (numbers, cells.of_case))
    ) @ scipy.sparse.csr_array(bins)
    units = by_patient.max(axis=0).toarray().ravel()
    return np.asarray(units * np.sqrt((by_patient.power(2) @ units**-2).max()))


def _fitted_risks(
    cells: _Cells, bins: FloatArray, sums: FloatArray, deviations: FloatArray
) -> FloatArray:
    """Fit a logistic curve that has the noisy `sums`.

    The events of each stretch and their mean rank are matched fully. The finer shape is shrunk
    towards a line in the score's log odds, as far as the noise leaves it in doubt.
    """
    # The likelihood depends only on the sums, so any events that have those sums will do.
    events = cells.weights * (bins @ np.linalg.lstsq(bins.T * cells.weights @ bins, sums)[0])
    stretches = cells.stretches[:, None] == np.unique(cells.stretches)
    main_terms = np.column_stack([stretches, (cells.ranks - 0.5) * cells.is_scored])
    design = np.column_stack([main_terms, bins])
    prior = np.append(np.full(main_terms.shape[1], _WEAK_PRIOR), deviations**2)

    def fitted(offset: FloatArray) -> FloatArray:
        fit = fit_logistic(design, events, prior, offset=offset, trials=cells.weights)
        return np.clip(
            special.expit(offset + design @ fit.coefficients), _LEAST_RISK, 1 - _LEAST_RISK
        )

    line = np.column_stack([cells.is_scored, cells.log_odds])
    trials = cells.weights * cells.is_scored
    rough = fitted(np.zeros(len(events)))
    straight = fit_logistic(line, trials * rough, [_WEAK_PRIOR, _WEAK_PRIOR], trials=trials)
    return fitted(line @ straight.coefficients)
