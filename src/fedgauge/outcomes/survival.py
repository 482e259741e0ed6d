"""An event by a horizon, such as death within five years, of patients who may be censored."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from fedgauge.errors import InputError
from fedgauge.messages import Message
from fedgauge.metrics.follow_up import FollowUp
from fedgauge.metrics.metric import Output
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.outcomes.base import Labels, Observations
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns
from fedgauge.patients import Patients
from fedgauge.plans.defaults import EVENT, TIME
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray, IntArray, Json
from fedgauge.scores import Decisions

MIN_SHARE_FOLLOWED = 0.05
"""The share of patients, of those without the event, who must be followed up to the horizon."""

TIMING_STEPS = (0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1)
"""The shares of the horizon at which a release records how early the events come."""

_INTERIM_SHARE_FOLLOWED = 0.25  # an interim result is at the time that so many have reached
_OTHER_UNIT = 5  # the usual units of time differ by a factor of 7 or more
_EVENT_ROLE = "whether the event occurred; name it with --event-column"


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
    time_column, label_column : str
        The export's columns of the follow-up time, and of whether it ended in the event.
    event_rate, long_time : float or None
        In a release's validation data, the events for each unit of time, and the upper quartile of
        the times. Both are rounded to one digit, and serve only to recognise another unit.
    """

    name = "survival"
    description = "a score for a time-to-event outcome"
    options = (
        "horizon",
        "time_column",
        "event_column",
        "positive_label",
        "negative_label",
        "prevalence",
        "class_prior",
    )

    horizon: float = 1.0
    timing: list[float] = field(default_factory=list)
    time_column: str = TIME
    event_rate: float | None = None
    long_time: float | None = None

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        stored = outputs.outcome_settings
        horizon = stored.get("time", plan.horizon)
        if horizon is None:
            return None
        if plan.horizon not in (None, horizon):
            raise InputError(
                f"--horizon is {plan.horizon:g}, but this release is for a horizon of {horizon:g}. "
                "Leave --horizon out, or make a release for the other horizon."
            )
        if plan.per_patient in ("max", "mean"):
            raise InputError(
                "A follow-up time runs from one score, so with a horizon --per-patient must be "
                "first or last."
            )
        return replace(
            cls.for_score(outputs, plan),
            label_column=plan.event_column or (outputs.label_column if stored else EVENT),
            time_column=plan.time_column or stored.get("column", TIME),
            horizon=horizon,
            timing=stored.get("timing", []),
            event_rate=stored.get("event_rate"),
            long_time=stored.get("long_time"),
        )

    def hint(self, option: str, outputs: ModelOutputs) -> str:
        return ", and use --time-column and --event-column" if option == "label_column" else ""

    def missing_labels_remedy(self) -> str:
        return "Name their columns with --time-column and --event-column"

    @property
    def export_columns(self) -> list[str]:
        return [self.time_column, self.label_column]

    @property
    def sheet_columns(self) -> list[str]:
        return [TIME, EVENT]

    def question(self, outcome_in_words: str | None) -> None:
        return None

    def task_in_words(self, score_column: str) -> str:
        return f"{super().task_in_words(score_column)}, by a time of {self.horizon:g}"

    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        time_column, event_column = names
        times = _times(columns, time_column)
        columns.refuse(
            event_column,
            columns.other_codes(event_column),
            "is neither 0 nor 1",
            "A third code stands for a competing risk, which is not supported. If the codes mean "
            "just the event and censoring, name them with --positive-label and --negative-label.",
        )
        events = columns.events(event_column, _EVENT_ROLE)
        columns.refuse(
            time_column,
            (events == 1) & np.isnan(times),
            "is empty where the event occurred",
            "Fill in the time of each event.",
        )
        lacks_time = (events == 0) & np.isnan(times)
        columns.refuse(
            time_column,
            lacks_time & (2 * lacks_time.sum() > (events == 0).sum()),
            "is empty for most patients without the event",
            "Give each of them the time of their last contact.",
        )
        known = (events >= 0) & ~np.isnan(times)
        where = f'{columns.source}: column "{time_column}"'
        self._require_same_unit(where, times[known], int((events == 1).sum()))
        classes = np.where(known, (events == 1) & (times <= self.horizon), -1)
        return Labels(classes, np.minimum(times, self.horizon))

    def _require_same_unit(self, where: str, times: FloatArray, events: int) -> None:
        """Another unit multiplies the times by some factor, and divides the event rate by it."""
        if not (self.long_time and self.event_rate and times.any()):
            return
        longer = float(np.quantile(times, 0.75)) / self.long_time
        rarer = self.event_rate * times.sum() / max(events, 0.5)
        are_larger = min(longer, rarer) > _OTHER_UNIT
        are_smaller = max(longer, rarer) < 1 / _OTHER_UNIT and events >= MIN_EVENTS
        if are_larger or are_smaller:
            raise InputError(
                f"{where} seems to be in another unit than the release's. Its times are about "
                f"{longer:.2g} times those of the validation data. Convert it to the unit in which "
                f"the horizon is {self.horizon:g}."
            )

    def settings_to_store(self, columns: OutcomeColumns, labels: Labels) -> Json:
        times = _times(columns, self.time_column)
        events = int((columns.events(self.label_column, _EVENT_ROLE) == 1).sum())
        return {
            "time": self.horizon,
            "column": self.time_column,
            "timing": np.round(self._timing_of(labels), 2).tolist(),
            "event_rate": float(f"{events / np.nansum(times):.1g}"),
            "long_time": float(f"{np.nanquantile(times, 0.75):.1g}"),
        }

    def shortcoming(self, labels: Labels) -> str | None:
        if labels.times is None or reaches_horizon(labels.times, labels.classes, self.horizon):
            return None
        reached = np.quantile(labels.times[labels.classes == 0], 1 - MIN_SHARE_FOLLOWED)
        return (
            f"the horizon of {self.horizon:g} is beyond nearly all follow-up: "
            f"{1 - MIN_SHARE_FOLLOWED:.0%} of the patients without the event have a "
            f'"{self.time_column}" of at most {reached:.2g}. Check that both are in the same unit, '
            "or use a shorter horizon. To use the follow-up so far, run fedgauge monitor."
        )

    def too_few_cases(self, seen: Observations) -> Message | None:
        if seen.is_subgroup and seen.labelled.is_interim:
            text = (
                f"Too few of these patients have been followed to the horizon of {self.horizon:g} "
                "to judge the model there. Longer follow-up is needed."
            )
            return Message("short_follow_up", text)
        return super().too_few_cases(seen)

    def labels_of_patients(self, labels: Labels, patients: Patients) -> Labels:
        """A follow-up time runs from one row's score, so each row keeps its label."""
        return labels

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

    def _timing_of(self, labels: Labels) -> list[float]:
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


def _times(columns: OutcomeColumns, name: str) -> FloatArray:
    remedy = "Give the time from the prediction to the event or to the last contact."
    times = columns.numbers(name, "the follow-up time; name it with --time-column", remedy)
    columns.refuse(name, times < 0, "is negative", remedy)
    return times
