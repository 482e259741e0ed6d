"""An event by a horizon, such as death within five years, of patients who may be censored."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from fedgauge.errors import InputError, PrivateInputError, listing
from fedgauge.messages import Message
from fedgauge.metrics.follow_up import FollowUp
from fedgauge.metrics.metric import Output
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.outcomes.base import Labels, Noise, Observations
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns
from fedgauge.patients import Patients
from fedgauge.plans.defaults import EVENT, HOURS_IN, TIME
from fedgauge.plans.options import Plan
from fedgauge.records import BoolArray, FloatArray, IntArray, Json
from fedgauge.scores import Decisions

MIN_SHARE_FOLLOWED = 0.05
"""The share of patients, of those without the event, who must be followed up to the horizon."""

TIMING_STEPS = (0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1)
"""The shares of the horizon at which a release records how early the events come."""

_INTERIM_SHARE_FOLLOWED = 0.25  # an interim result is at the time that so many have reached
_OTHER_UNIT = 5  # the usual units of time differ by a factor of 7 or more
_MOST_SHORT = 1 / 28  # of the horizon: the longest that a day is taken to be, as in four weeks
_EVENT_ROLE = "whether the event occurred; name it with --event-column"


@dataclass(frozen=True)
class Survival(Binary):
    """A model that gives the risk of an event by a horizon.

    A label of 1 is an event by the horizon. A label of 0 with an earlier time is a censored
    patient. Each binary metric is weighted by the inverse probability of not being censored, which
    assumes that censoring is unrelated to the risk.

    Attributes
    ----------
    horizon : float
    unit : str or None
        That of the horizon and the times, if it was stated.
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
    options: ClassVar[tuple[str, ...]] = (
        "horizon",
        "time_unit",
        "time_column",
        "event_column",
        "positive_label",
        "negative_label",
        "prevalence",
        "class_prior",
    )

    horizon: float = 1.0
    unit: str | None = None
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
        unit = stored.get("unit", plan.time_unit)
        if plan.time_unit not in (None, unit):
            raise InputError(
                f"--time-unit is {plan.time_unit}, but this release's times are in {unit}. Convert "
                f"the times to {unit}, and leave --time-unit out."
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
            unit=unit,
            timing=stored.get("timing", []),
            event_rate=stored.get("event_rate"),
            long_time=stored.get("long_time"),
        )

    def hint(self, option: str, outputs: ModelOutputs) -> str:
        if option == "competing_label":
            return ", or make the release again with it"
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

    @property
    def time_frame(self) -> str:
        if self.unit:
            return self._with_unit(self.horizon)
        return f'{self.horizon:g} (in the unit of the column "{self.time_column}")'

    def _with_unit(self, time: float) -> str:
        unit = self.unit or ""
        return f"{time:g} {unit.removesuffix('s') if time == 1 else unit}".strip()

    def task_in_words(self, score_column: str) -> str:
        return f"{super().task_in_words(score_column)}, by a horizon of {self.time_frame}"

    @property
    def competing_values(self) -> tuple[str, ...]:
        """The values of the event column that stand for a competing event."""
        return ()

    def read_events(self, columns: OutcomeColumns, name: str) -> IntArray:
        """How each follow-up ended: 1 in the event, 2 in a competing one, 0 in censoring, or -1."""
        if values := columns.unexplained_values(name, self.competing_values):
            named = self.competing_values
            besides = f", besides the competing {listing(named)}" if named else ""
            raise PrivateInputError(
                f'{columns.source}: the event column "{name}" holds {listing(values)}{besides}. '
                "Is one of them a competing risk: an event such as death from another cause, after "
                "which the predicted event cannot occur? Name each with --competing-label and, "
                "unless it is 1, the predicted event with --positive-label. Empty the cells that "
                "mean unknown, and write one value for all who had no event of either kind."
            )
        return columns.events_beside(name, _EVENT_ROLE, self.competing_values)

    def reversible_events(
        self, columns: OutcomeColumns, names: list[str]
    ) -> tuple[FloatArray, IntArray] | None:
        if self.competing_values:  # whoever names a third code has looked at the codes
            return None
        return _times(columns, names[0]), self.read_events(columns, names[1])

    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        time_column, event_column = names
        times = _times(columns, time_column)
        events = self.read_events(columns, event_column)
        columns.refuse(
            time_column,
            (events >= 1) & np.isnan(times),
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
        competing = (events == 2) & (times <= self.horizon)
        is_short = self._ends_a_day_short(times, events == 0)
        if count := int(is_short.sum()):
            text = (
                f"The follow-up of {count:,} patients ends at most a day before the horizon of "
                f"{self._with_unit(self.horizon)}. They count as followed up to it."
            )
            columns.note(Message("day_short", text, columns=(time_column,), count=count))
        times = np.where(is_short, self.horizon, np.minimum(times, self.horizon))
        return Labels(classes, times, competing=competing if self.competing_values else None)

    def _ends_a_day_short(self, times: FloatArray, is_censored: BoolArray) -> BoolArray:
        """Those censored on the last day, if that is where most follow-up ends.

        Five calendar years can be 1,826 days, which is 4.9993 years. Without a stated unit, the
        times may be in days, months or years.
        """
        units = [self.unit] if self.unit else ["days", "months", "years"]
        days = [HOURS_IN["days"] / HOURS_IN[unit] for unit in units]
        day = max((day for day in days if day <= _MOST_SHORT * self.horizon), default=0)
        day *= 1.5  # a time may have been rounded, and a year has a quarter of a day more
        is_short = is_censored & (times < self.horizon) & (times >= self.horizon - day)
        return is_short & (is_short.sum() > (times >= self.horizon).sum())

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
                f"the horizon is {self._with_unit(self.horizon)}."
            )

    def settings_to_store(self, columns: OutcomeColumns, labels: Labels, noise: Noise) -> Json:
        times = _times(columns, self.time_column)
        events = int((self.read_events(columns, self.label_column) == 1).sum())
        in_steps = noise(len(TIMING_STEPS) - 1)
        error = max(1 + in_steps.sum() / events, 0.5)
        return (
            super().settings_to_store(columns, labels, noise)
            | {
                "time": self.horizon,
                "column": self.time_column,
                "timing": np.round(self._timing_of(labels, in_steps), 2).tolist(),
                "event_rate": float(f"{error * events / np.nansum(times):.1g}"),
                "long_time": float(f"{error * np.nanquantile(times, 0.75):.1g}"),
            }
            | ({"unit": self.unit} if self.unit else {})
        )

    def shortcoming(self, labels: Labels) -> str | None:
        if labels.times is None:
            return None
        follow_up = self.follow_up(labels.cases(labels.known))
        if _reaches_horizon(follow_up):
            return None
        reached = np.quantile(follow_up.times[~follow_up.has_ended], 1 - MIN_SHARE_FOLLOWED)
        return (
            f"the horizon of {self._with_unit(self.horizon)} is beyond nearly all follow-up: "
            f"{1 - MIN_SHARE_FOLLOWED:.0%} of the patients without the event have a "
            f'"{self.time_column}" of at most {reached:.4g}. Check that both are in the same unit, '
            "or use a shorter horizon. To use the follow-up so far, run fedgauge monitor."
        )

    def too_few_cases(self, seen: Observations) -> Message | None:
        if seen.is_subgroup and seen.labelled.is_interim:
            text = (
                f"Too few of these patients have been followed to the horizon of "
                f"{self.time_frame} to judge the model there. Longer follow-up is needed."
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
        if not _reaches_horizon(follow_up):
            so_far = np.quantile(follow_up.times[~follow_up.has_ended], 1 - _INTERIM_SHARE_FOLLOWED)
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
        competing = np.zeros(len(drawn), bool) if labels.competing is None else labels.competing
        return FollowUp(labels.times, labels.classes == 1, competing, self.horizon, drawn)

    def _risk_by(self, time: float, risk: FloatArray | None) -> FloatArray | None:
        """Under proportional hazards, the risk by an earlier time. Without `timing` it is NaN."""
        if risk is None:
            return None
        if not self.timing:
            return np.full(len(risk), np.nan)
        return np.asarray(
            1 - (1 - risk) ** np.interp(time / self.horizon, TIMING_STEPS, self.timing)
        )

    def _timing_of(self, labels: Labels, noise: FloatArray) -> list[float]:
        """Measure `timing` on cases that all have a label, with `noise` in each step's events."""
        follow_up = self.follow_up(labels)
        steps = self.horizon * np.array(TIMING_STEPS[1:])
        at_risk = np.maximum((follow_up.times[:, None] >= steps).sum(axis=0), 1)
        hazard = _hazard(follow_up, steps) + np.cumsum(noise / at_risk)
        hazard = np.maximum.accumulate(np.maximum(hazard, 0.5 / len(follow_up.times)))
        return [0.0, *(hazard / hazard[-1]).tolist()]

    def completed(self, decisions: Decisions, labels: Labels, patients: Patients) -> IntArray:
        """Give each censored patient an outcome, so that a binary model can be fitted.

        A censored patient's chance of the event follows from their score and from how much of the
        hazard was still to come, given that they had had no competing event.
        Outcomes are dealt out in order of score, in those proportions.
        """
        sample = self.sample(decisions, labels, patients)
        follow_up = sample.follow_up
        if follow_up is None or not (follow_up.censored.any() and follow_up.events.any()):
            return labels.classes
        hazard = _hazard(follow_up, np.append(follow_up.times, self.horizon))
        to_come = 1 - hazard[:-1] / hazard[-1]
        chance = -np.expm1(special.xlog1py(to_come, -sample.smoothed.events)) * follow_up.censored
        ruled_out = follow_up.incidence(follow_up.times, competing=True) * np.exp(hazard[:-1])
        chance = np.minimum(chance / np.maximum(1 - ruled_out, 1e-3), 1)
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
                f"Few patients have been followed to the horizon of {self.time_frame}, so the "
                f"measured figures are at {self._with_unit(float(f'{follow_up.horizon:.2g}'))}. "
                "They hold at the horizon only if the model ranks late events as well as early "
                "ones, and if events are timed as in the validation data.",
            )
        elif follow_up is not None and follow_up.censored.any():
            yield Message(
                "censored",
                f"{follow_up.censored.mean():.0%} of patients were censored before the horizon of "
                f"{self.time_frame}. The figures assume that this was unrelated to their risk.",
            )


def _reaches_horizon(follow_up: FollowUp) -> bool:
    """Whether enough of the cases without any event were followed to the horizon."""
    times = follow_up.times[~follow_up.has_ended]
    return not len(times) or bool(np.mean(times >= follow_up.horizon) >= MIN_SHARE_FOLLOWED)


def _hazard(follow_up: FollowUp, times: FloatArray) -> FloatArray:
    """The cumulative hazard by these times. With competing events, it is Fine and Gray's."""
    return np.asarray(-np.log(np.maximum(1 - follow_up.incidence(times), 1e-3)))


def _times(columns: OutcomeColumns, name: str) -> FloatArray:
    remedy = "Give the time from the prediction to the event or to the last contact."
    times = columns.numbers(name, "the follow-up time; name it with --time-column", remedy)
    columns.refuse(name, times < 0, "is negative", remedy)
    return times
