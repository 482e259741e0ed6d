"""A score that is given again and again, to warn of an event such as sepsis before it comes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedgauge.errors import InputError
from fedgauge.messages import Message
from fedgauge.metrics import alerts
from fedgauge.metrics.auc import auc_statistic
from fedgauge.metrics.clocks import best_clock, usual_scores
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import AUC
from fedgauge.metrics.sample import Sample
from fedgauge.outcomes.base import Labels, Observations
from fedgauge.outcomes.binary import Binary, rival_rule
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns, StayLayout
from fedgauge.plans.defaults import EVENT_TIME, SCORE_TIME
from fedgauge.plans.options import Plan
from fedgauge.scores import Decisions, RiskScores, Scores

_AT_RANDOM = "alerts that are raised at random at the same rate"


@dataclass(frozen=True)
class EarlyWarning(Binary):
    """A model that scores each patient repeatedly, and alerts at or above a threshold.

    A case is a patient's whole stay, and its label says whether the event came. With `per_patient`,
    the AUC is that of one score for each patient, and the alerts are judged as ever.

    Attributes
    ----------
    window, silence : float
        For how many hours before the event an alert is useful, and for how many it stops the next.
    label_column : str
        The export's column of the event's time.
    """

    name = "early_warning"
    description = "an early-warning score"
    options = ("window", "silence", "event_time_column", "time_unit")
    needs_outcomes = True

    window: float = 1.0
    silence: float = 0.0

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        if outputs.class_names or outputs.finding or not (plan.window or plan.event_time_column):
            return None
        if plan.window is None:
            raise InputError(
                "How many hours before the event is an alert useful? Give that with --window, as "
                "in --window 12."
            )
        return replace(
            cls.for_score(outputs, plan),
            score_time_column=plan.score_time_column or SCORE_TIME,
            label_column=plan.event_time_column or EVENT_TIME,
            window=plan.window,
            silence=plan.silence or 0.0,
        )

    @property
    def stay_layout(self) -> StayLayout:
        assert self.score_time_column is not None
        return StayLayout(self.score_time_column, self.label_column, self.window, self.silence)

    @property
    def time_frame(self) -> str:
        return _hours(self.window)

    def hint(self, option: str, outputs: ModelOutputs) -> str:
        return ": the event's time says who had the outcome" if "label" in option else ""

    def task_in_words(self, score_column: str) -> str:
        return (
            f'warn of "{self.label_column}" from the column "{score_column}", at most '
            f"{self.time_frame} ahead, with alerts silenced for {_hours(self.silence)}"
        )

    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        """The reader of stays leaves the hours until each patient's event in this column."""
        return Labels(np.isfinite(columns.numbers(names[0], "", "")).astype(int))

    @property
    def metrics(self) -> list[Metric]:
        of_patients = replace(AUC, label_free=False)
        return [of_patients if self.per_patient else alerts.AUC_OF_ROWS, *alerts.AT_A_THRESHOLD]

    def decisions(self, scores: Scores, index: int) -> Decisions:
        assert isinstance(scores, RiskScores) and scores.raw_threshold is not None
        stays, threshold = scores.stays, scores.raw_threshold
        assert stays is not None
        flagged = stays.count(stays.scores >= threshold) > 0
        return Decisions(
            flagged, scores.raw, threshold=threshold, n_scores=stays.n_scores, stays=stays
        )

    def forecasts(self, scores: Scores, index: int, labelled: Sample) -> None:
        return None

    def trivial_rules(
        self, seen: Observations, minimums: Mapping[str, Requirement]
    ) -> Iterator[Requirement | Message]:
        auc = self.metrics[0]
        yield Requirement(auc, 0.5, trivial_rule="giving scores at random")
        yield from self.counting_rule(seen)
        if seen.labelled.n:
            stays = alerts.stays_of(seen.labelled)
            if self.per_patient:
                by_time = replace(stays, scores=usual_scores(stays)).one_score(self.per_patient)
                clock = auc_statistic(by_time, seen.labelled.events)
            else:
                clock = alerts.auc_of_rows(stays, best_clock(stays))
            own = auc.unclustered(seen.labelled)
            yield from rival_rule(auc, own, clock, "the time since admission alone")
        if self.has_threshold and not seen.values["flagged"] and not seen.is_subgroup:
            text = "At this threshold there is no alert. To judge another, give --threshold."
            yield Message("no_better_than_constant", text, metric="flagged")
        else:
            yield from self.benefit_rules(seen)

    def benefit_rules(self, seen: Observations) -> Iterator[Requirement]:
        # Alerts at random times are true as often as any row is in a window. They catch an event as
        # often as any moment follows an alert within the window (Snyder and others, 2008).
        if not self.has_threshold:
            return
        everyone = Sample(seen.decisions, seen.labels.classes)
        stays, totals = alerts.stays_of(everyone), alerts.totals_of(everyone)
        if len(stays.hours):
            yield Requirement(alerts.EVENTS_CAUGHT, totals.share_warned, trivial_rule=_AT_RANDOM)
        if totals.alerts.any():
            in_window = float(stays.in_window.mean())
            yield Requirement(alerts.TRUE_ALERTS, in_window, trivial_rule=_AT_RANDOM)

    def remarks(self, seen: Observations) -> Iterator[Message]:
        if not seen.labelled.n:
            return
        stays, totals = alerts.stays_of(seen.labelled), alerts.totals_of(seen.labelled)
        if self.has_threshold and totals.alerts.any():
            text = (
                f"The score caught {totals.found.sum():,.0f} of {totals.events.sum():,.0f} events "
                f"within the {self.time_frame} before them"
            )
            if totals.found.any():
                text += f", with a median warning of {_hours(round(seen.values['lead_time'], 1))}"
            text += (
                f". Of its {totals.alerts.sum():,.0f} alerts, "
                f"{totals.alerts.sum() - totals.true_alerts.sum():,.0f} were false. It raised "
                f"{seen.values['alerts_per_100_days']:.1f} alerts per 100 patient-days."
            )
            by_chance = totals.events.sum() * totals.share_warned
            text += f" Such alerts at random times would catch about {by_chance:,.0f} events."
            yield Message("alerts", text)
        had_a_chance = stays.count(stays.in_window & ~np.isnan(stays.scores)) > 0
        if unseen := int(totals.events.sum() - had_a_chance.sum()):
            text = f"No score was given in the window before {unseen:,} of the events."
            yield Message("events_unscored", f"{text} Those count as missed.")


def _hours(number: float) -> str:
    return f"{number:g} hour{'' if number == 1 else 's'}"
