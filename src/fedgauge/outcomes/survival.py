"""An event by a horizon, such as death within five years, of patients who may be censored."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from fedgauge.messages import Message
from fedgauge.metrics.follow_up import FollowUp
from fedgauge.metrics.metric import Output
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.outcomes.base import Labels, Observations
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Decisions

MIN_SHARE_FOLLOWED = 0.05
"""The share of patients, of those without the event, who must be followed up to the horizon."""

TIMING_STEPS = (0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1)
"""The shares of the horizon at which a release records how early the events come."""

_INTERIM_SHARE_FOLLOWED = 0.25  # an interim result is at the time that so many have reached


def reaches_horizon(times: FloatArray, labels: IntArray, horizon: float) -> bool:
    """Whether enough of the cases with these `times` and `labels` were followed to the horizon."""
    without_event = times[labels == 0]
    return not len(without_event) or bool(np.mean(without_event >= horizon) >= MIN_SHARE_FOLLOWED)


@dataclass(frozen=True)
class Survival(Binary):
    """A model that gives the risk of an event by a horizon.

    A label of 1 is an event by the horizon. A label of 0 with an earlier time is a censored
    patient. Each binary metric is weighted by the inverse probability of not being censored, which
    assumes that censoring is unrelated to the risk.

    Attributes
    ----------
    horizon : float
    timing : list of float
        The share of the horizon's cumulative hazard that is reached at each of `TIMING_STEPS`.
        With it, a cohort that has not reached the horizon is judged on its follow-up so far.
    """

    horizon: float = 1.0
    timing: list[float] = field(default_factory=list)

    @property
    def outputs(self) -> list[Output]:
        return [*super().outputs, "follow_up"]

    def sample(self, decisions: Decisions, labels: Labels, patients: Patients) -> Sample:
        sample = super().sample(decisions, labels, patients)
        if not sample.n:
            return sample
        follow_up = self.follow_up(labels.cases(labels.known))
        decisions = sample.decisions
        if not reaches_horizon(follow_up.times, follow_up.events.astype(int), self.horizon):
            so_far = np.quantile(follow_up.times[~follow_up.events], 1 - _INTERIM_SHARE_FOLLOWED)
            follow_up = follow_up.until(float(so_far))
            decisions = replace(decisions, risk=self._risk_by(follow_up.horizon, decisions.risk))
        is_plain = sample.weights is None and not follow_up.censored.any()
        return replace(
            sample,
            decisions=decisions,
            outcomes=follow_up.events.astype(int),
            weights=None if is_plain else with_mean_one(follow_up.weights()),
            follow_up=follow_up,
        )

    def follow_up(self, labels: Labels) -> FollowUp:
        """The follow-up of cases that all have a label."""
        assert labels.times is not None
        drawn = np.ones(len(labels.times)) if labels.inclusion is None else 1 / labels.inclusion
        return FollowUp(labels.times, labels.classes == 1, self.horizon, drawn)

    def _risk_by(self, time: float, risk: FloatArray | None) -> FloatArray | None:
        """Under proportional hazards, the risk by an earlier time. Without `timing` it is NaN."""
        if risk is None:
            return None
        if not self.timing:
            return np.full(len(risk), np.nan)
        return np.asarray(
            1 - (1 - risk) ** np.interp(time / self.horizon, TIMING_STEPS, self.timing)
        )

    def timing_of(self, labels: Labels) -> list[float]:
        """Measure `timing` on cases that all have a label."""
        survival = self.follow_up(labels).curve().at(self.horizon * np.array(TIMING_STEPS))
        hazard = -np.log(np.maximum(survival, 1e-3))
        return [0.0, *(hazard[1:] / hazard[-1]).tolist()]

    def completed(self, decisions: Decisions, labels: Labels, patients: Patients) -> IntArray:
        """Give each censored patient an outcome, so that a binary model can be fitted.

        A censored patient's chance of the event follows from their score and from how much of the
        hazard was still to come. Outcomes are dealt out in order of score, in those proportions.
        """
        sample = self.sample(decisions, labels, patients)
        follow_up = sample.follow_up
        if follow_up is None or not (follow_up.censored.any() and follow_up.events.any()):
            return labels.classes
        curve = follow_up.curve()
        hazard = -np.log(np.maximum(curve.at(np.append(follow_up.times, self.horizon)), 1e-3))
        to_come = 1 - hazard[:-1] / hazard[-1]
        chance = -np.expm1(special.xlog1py(to_come, -sample.smoothed.events)) * follow_up.censored
        order = sample.decisions.order
        dealt = np.diff(np.floor(np.cumsum(chance[order]) + 0.5), prepend=0)
        completed = labels.classes.copy()
        completed[np.flatnonzero(labels.known)[order[dealt > 0]]] = 1
        return completed

    def remarks(self, seen: Observations) -> Iterator[Message]:
        yield from super().remarks(seen)
        follow_up = seen.labelled.follow_up
        if follow_up is not None and follow_up.is_interim:
            yield Message(
                "interim",
                f"Few patients have been followed to the horizon of {self.horizon:g}, so the "
                f"measured figures are at {follow_up.horizon:.2g}. They hold at the horizon only "
                "if the model ranks late events as well as early ones, and if events are timed as "
                "in the validation data.",
            )
        elif follow_up is not None and follow_up.censored.any():
            yield Message(
                "censored",
                f"{follow_up.censored.mean():.0%} of patients were censored before the horizon of "
                f"{self.horizon:g}. The figures assume that this was unrelated to their risk.",
            )
