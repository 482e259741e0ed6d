"""The AUC and the calibration of all sites' validation rows, from sums that a small site can send.

Each site first describes its margins, which needs no outcome. It then adds up its events' margins,
and their ranks among all the sites' margins. These sums are over the whole site, so none has to be
merged or withheld, however few events there are.
"""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from fedgauge.disclosure.cells import may_give_outcomes
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.noise import sum_deviation
from fedgauge.estimators.bins import cell_starts
from fedgauge.estimators.risk.calibration import Calibration, fit_calibration
from fedgauge.patients import Patients
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record

_MOST_BINS = 200  # bounds the size of a reply
_MOST_QUANTILES = 2000  # and of a request
_ROW_COUNT_NOISE = 0.5  # the coefficient of variation of an event's number of rows


@declares(
    "The mean and spread of the scores in bins of min_cell validation patients or more. No outcome "
    "is used.",
    no_small_cell("counts"),
)
class MarginBins(Record):
    """A site's margins in quantile bins: each bin's size, mean and standard deviation."""

    counts: Counts
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, margins: FloatArray, cell: int) -> Self:
        """Cut `margins` into bins of `cell` cases or more."""
        starts = cell_starts(len(margins), cell, _MOST_BINS)
        bins = np.split(np.sort(margins).astype(float), starts)[1:]
        return cls(
            counts=np.array([len(in_bin) for in_bin in bins]),
            means=np.array([in_bin.mean() for in_bin in bins]),
            deviations=np.array([in_bin.std() for in_bin in bins]),
        )

    def margins(self) -> FloatArray:
        """Stand-ins for the margins, with each bin's size, mean and standard deviation.

        They are evenly spaced, except in the highest bin, where they thin out as a tail does.
        """
        parts = [np.empty(0)]
        for place, count in enumerate(self.counts):
            shape = (np.arange(count) + 0.5) / count
            if place == len(self.counts) - 1:
                shape = -np.log1p(-shape)
            standardised = (shape - shape.mean()) / (shape.std() or 1)
            parts.append(self.means[place] + self.deviations[place] * standardised)
        return np.concatenate(parts)


def pooled_margins(sites: Iterable[MarginBins]) -> FloatArray:
    """The stand-ins for all the sites' margins, in increasing order."""
    return np.sort(np.concatenate([site.margins() for site in sites]))


def quantiles_of(ordered: FloatArray) -> FloatArray:
    """Evenly spaced quantiles of sorted margins, among which a site can rank its own."""
    n = min(len(ordered), _MOST_QUANTILES)
    return ordered[((np.arange(n) + 0.5) * len(ordered) / n).astype(int)]


@declares(
    "The numbers of validation patients and of events, and the sums of their scores' ranks among "
    "all sites' scores. The sums of the events' ranks and scores have noise added.",
    no_small_cell("patients"),
)
class OutcomeSums(Record):
    """Sums over one site's validation rows, or over those of all sites.

    Attributes
    ----------
    patients, patients_with_event : int
    cases, events : float
        The number of rows, and of rows with the outcome.
    ranks, event_ranks : float
        The sum of the ranks, from 0 to 1, of all the rows and of the events.
    event_margins : float
        The sum of the events' margins.
    rank_noise, margin_noise : float
        The variances of the noise in the events' two sums.
    """

    patients: int
    patients_with_event: int
    cases: float
    events: float
    ranks: float
    event_ranks: float
    event_margins: float
    rank_noise: float
    margin_noise: float

    @classmethod
    def of(
        cls,
        margins: FloatArray,
        labels: IntArray,
        patients: Patients,
        quantiles: FloatArray,
        min_cell: int,
        rng: np.random.Generator,
    ) -> Self:
        """Add up a site's rows. `quantiles` are of all sites' margins, and `rng` is private."""
        margins = margins.astype(float)
        below = np.searchsorted(quantiles, margins, "left")
        ranks = (below + np.searchsorted(quantiles, margins, "right")) / (2 * len(quantiles))
        events = labels.astype(float)
        if patients.repeat and not may_give_outcomes(labels, patients, min_cell):
            # The exact number of rows could show which patient had the outcome.
            events *= rng.gamma(_ROW_COUNT_NOISE**-2, _ROW_COUNT_NOISE**2)
        rank_deviation, margin_deviation = (
            sum_deviation(values, patients, min_cell) if labels.any() else 0.0
            for values in (ranks, margins)
        )
        return cls(
            patients=patients.count,
            patients_with_event=patients.count_with(labels == 1),
            cases=len(labels),
            events=events.sum(),
            ranks=ranks.sum(),
            event_ranks=rng.normal(events @ ranks, rank_deviation),
            event_margins=rng.normal(events @ margins, margin_deviation),
            rank_noise=rank_deviation**2,
            margin_noise=margin_deviation**2,
        )

    @classmethod
    def total(cls, sites: Sequence[Self]) -> Self:
        """Add up the sites' sums."""
        return cls(
            **{name: sum(getattr(site, name) for site in sites) for name in cls.model_fields}
        )

    def auc(self) -> float:
        """The AUC, which is a half plus the events' mean rank less the other rows' mean rank."""
        of_others = (self.ranks - self.event_ranks) / (self.cases - self.events)
        return float(np.clip(0.5 + self.event_ranks / self.events - of_others, 0, 1))

    def auc_noise(self) -> float:
        """The variance that the noise adds to `auc`."""
        return self.rank_noise * (1 / self.events + 1 / (self.cases - self.events)) ** 2

    def calibration(self, margins: FloatArray) -> Calibration:
        """Fit Platt scaling, given the `pooled_margins`. Its covariance includes the noise.

        The likelihood depends on the outcomes only through the number of events and the sum of
        their margins. So any values with those two sums can stand in for the outcomes.
        """
        centred = margins - margins.mean()
        excess = self.event_margins - self.events * margins.mean()
        trend = excess / (centred @ centred) if np.ptp(margins) else 0
        fit = fit_calibration(margins, self.events / self.cases + trend * centred)
        from_noise = self.margin_noise * np.outer(fit.covariance[1], fit.covariance[1])
        return fit.model_copy(update={"covariance": fit.covariance + from_noise})
