"""How far a site's patients are from those of the labelled sites that a release knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.records import FloatArray, Floats, Record

# Both in standard deviations within a site. With few known sites their spread is barely measured,
# so at least this much is always allowed.
_MIN_BETWEEN_SITES = 0.1
_UNMEASURED_BETWEEN_SITES = 0.25

_USUAL_RANGE = 2.0  # standard deviations between sites
_MIN_PREDICTOR_SD = 0.1  # on the unit scale, so that a rare category cannot dominate


@declares("The rounded mean and spread of the risks and of each predictor.", no_small_cell("n"))
class CaseMix(Record):
    """One site's patients: the mean and standard deviation of the log odds, then of each input."""

    n: int
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, columns: FloatArray, n_patients: int) -> Self:
        """Summarise an array of shape (n_cases, 1 + n_inputs), rounded for disclosure control."""
        means = columns.mean(axis=0).round(2)
        return cls(n=n_patients, means=means, deviations=columns.std(axis=0).round(2))


@dataclass(frozen=True)
class Distance:
    """How a target differs from the known sites, in standard deviations within a site.

    Attributes
    ----------
    total : float
        The distance from the average known site, less what chance and a typical known site give.
    unusual : float
        The part that lies outside the range of the known sites.
    largest : int
        The term that adds most to `unusual`: 0 for the log odds, and 1 + i for input i.
    """

    total: float
    unusual: float
    largest: int


class KnownCaseMix(Record):
    """The case mix of the known sites. Each array has the terms of a `CaseMix`, or only the first.

    Attributes
    ----------
    means, deviations : ndarray
        Those of the average site.
    between_means, between_deviations : ndarray
        How much sites differ in the mean, and in the standard deviation, in units of `deviations`.
    """

    means: Floats
    deviations: Floats
    between_means: Floats
    between_deviations: Floats

    @classmethod
    def of(cls, sites: Sequence[CaseMix]) -> Self:
        """Summarise one or more sites. Their own sampling error is taken out of their spread."""
        terms = min(len(site.means) for site in sites)
        means = np.array([site.means[:terms] for site in sites])
        deviations = np.array([site.deviations[:terms] for site in sites])
        within = np.maximum(np.sqrt((deviations**2).mean(axis=0)), _MIN_PREDICTOR_SD)
        sampling = np.mean([1 / site.n for site in sites])
        correction = len(sites) / max(len(sites) - 1, 1)

        def between(values: FloatArray) -> FloatArray:
            variance = correction * (values / within).var(axis=0) - sampling
            return np.asarray(np.sqrt(np.maximum(variance, _MIN_BETWEEN_SITES**2)))

        return cls(
            means=means.mean(axis=0),
            deviations=within,
            between_means=between(means),
            between_deviations=between(np.maximum(deviations, _MIN_PREDICTOR_SD)),
        )

    @classmethod
    def of_log_odds(cls, mean: float, deviation: float) -> Self:
        """For a release that knows no site's case mix, only the log odds of its validation data."""
        spread = np.array([_UNMEASURED_BETWEEN_SITES])
        return cls(
            means=np.array([mean]),
            deviations=np.array([max(deviation, _MIN_PREDICTOR_SD)]),
            between_means=spread,
            between_deviations=spread,
        )

    def distance(self, target: CaseMix, weights: FloatArray) -> Distance:
        """Compare a target with the known sites.

        Parameters
        ----------
        weights : ndarray of shape (1 + n_inputs,)
            How much each term counts.
        """
        terms = len(self.means)
        deviations = np.maximum(target.deviations[:terms], _MIN_PREDICTOR_SD)
        gaps = np.abs([target.means[:terms] - self.means, deviations - self.deviations])
        gaps /= self.deviations
        usual = np.array([self.between_means, self.between_deviations]) ** 2 + 1 / target.n
        outside = np.maximum(gaps - _USUAL_RANGE * np.sqrt(usual), 0)
        by_term = weights[:terms] * (outside**2).sum(axis=0)
        excess = weights[:terms] @ (gaps**2 - usual).sum(axis=0)
        return Distance(
            total=float(np.sqrt(max(excess, by_term.sum()))),
            unusual=float(np.sqrt(by_term.sum())),
            largest=int(by_term.argmax()),
        )
