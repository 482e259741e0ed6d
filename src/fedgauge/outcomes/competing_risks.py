"""An event by a horizon that another event can rule out, as death rules out a recurrence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.messages import Message, Severity
from fedgauge.outcomes.base import Labels, Noise, Observations
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns
from fedgauge.outcomes.survival import Survival
from fedgauge.plans.options import Plan
from fedgauge.records import IntArray, Json

_MANY_PATIENTS = 300  # among whom even a competing event of 1% would hardly ever be absent


@dataclass(frozen=True)
class CompetingRisks(Survival):
    """A model that gives the cumulative incidence of an event by a horizon.

    A patient who has a competing event is known not to have the event, and so is not censored.

    Attributes
    ----------
    competing : tuple of str
        The values of the event column that stand for a competing event.

    References
    ----------
    van Geloven and others (2022), validation of prediction models in the presence of competing
    risks, BMJ 377:e069249.
    """

    name = "competing_risks"
    description = "a score for a time-to-event outcome with competing risks"
    options = (*Survival.options, "competing_label")

    competing: tuple[str, ...] = ()

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        competing = plan.competing_label or tuple(outputs.outcome_settings.get("competing", ()))
        outcome = super().of(outputs, plan)
        if not competing or outcome is None:
            return None
        if both := set(competing) & {*plan.positive_label, *plan.negative_label}:
            raise InputError(
                f"{listing(sorted(both))} is in --competing-label, and in --positive-label or "
                "--negative-label too. Remove it from one."
            )
        return replace(outcome, competing=competing)

    @property
    def competing_values(self) -> tuple[str, ...]:
        return self.competing

    def read_events(self, columns: OutcomeColumns, name: str) -> IntArray:
        events = super().read_events(columns, name)
        if (events >= 0).any() and not (events == 2).any():
            text = (
                f'No cell of "{name}" holds {listing(self.competing)}, so no patient counts as '
                "having had a competing event. Check how that event is written."
            )
            severity: Severity = "problem" if (events >= 0).sum() >= _MANY_PATIENTS else "caution"
            columns.note(Message("no_competing_event", text, severity, (name,)))
        return events

    def task_in_words(self, score_column: str) -> str:
        return f"{super().task_in_words(score_column)}, with competing risks"

    def settings_to_store(self, columns: OutcomeColumns, labels: Labels, noise: Noise) -> Json:
        return super().settings_to_store(columns, labels, noise) | {
            "competing": list(self.competing)
        }

    def remarks(self, seen: Observations) -> Iterator[Message]:
        yield from super().remarks(seen)
        follow_up = seen.labelled.follow_up
        if follow_up is not None:
            (share,) = follow_up.incidence(np.array([follow_up.horizon]), competing=True)
            by = "so far" if follow_up.is_interim else "by the horizon"
            yield Message(
                "competing_risks",
                f"The estimated risk of a competing event {by} is {share:.0%}. Those patients "
                "count as not having the outcome, so the figures describe its cumulative "
                "incidence.",
            )
