"""The cumulative incidence by risk group, for a time-to-event outcome."""

from dataclasses import dataclass

import numpy as np

from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_PATIENTS

_NAMES = ("Low scores", "Middle scores", "High scores")  # ties can make them far from thirds
_CURVE_POINTS = 201
_AT_RISK_POINTS = 6


@dataclass(frozen=True)
class RiskGroup:
    """Patients with similar scores.

    Attributes
    ----------
    name : str
    horizon : float
    incidence, competing : list of float
        The shares who have had the event, and a competing event, at evenly spaced times from 0 to
        the horizon. They end when no patient is left at risk.
    at_risk : dict
        The number of labelled cases still followed, at a few evenly spaced times.
    """

    name: str
    horizon: float
    incidence: list[float]
    competing: list[float]
    at_risk: dict[float, int]

    @property
    def times(self) -> list[float]:
        """The time of each value in `incidence`."""
        return np.linspace(0, self.horizon, _CURVE_POINTS)[: len(self.incidence)].tolist()


def risk_groups(labelled: Sample) -> list[RiskGroup]:
    """Cut the labelled cases at the tertiles of the score. Tied scores stay in one group."""
    follow_up = labelled.follow_up
    scores = labelled.decisions.ranking
    if follow_up is None or scores is None or labelled.n < MIN_PATIENTS:
        return []
    tertiles = np.quantile(
        scores, [1 / 3, 2 / 3], weights=follow_up.drawn_weights, method="inverted_cdf"
    )
    group_of_case = np.searchsorted(tertiles, scores, side="left")
    times = np.linspace(0, follow_up.horizon, _CURVE_POINTS)
    groups = []
    for number in np.flatnonzero(np.bincount(group_of_case)):
        of_group = follow_up.cases(group_of_case == number)
        seen = times[times <= of_group.times.max()]
        events, competing = (of_group.incidence(seen, each).tolist() for each in (False, True))
        at_risk = {
            time: int(np.count_nonzero(of_group.times >= time))
            for time in np.linspace(0, follow_up.horizon, _AT_RISK_POINTS).tolist()
        }
        groups.append(RiskGroup(_NAMES[number], follow_up.horizon, events, competing, at_risk))
    return groups
