"""An outcome that a patient either has or does not have."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from fedgauge.errors import InputError
from fedgauge.messages import Message, stated_threshold
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric, Output
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import AUC, NPV, PPV, metrics_of
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_EVENTS, MIN_PATIENTS
from fedgauge.metrics.statistic import Statistic
from fedgauge.outcomes.base import Labels, Noise, Observations, OutcomeType
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray, Json
from fedgauge.scores import Decisions, Scores

# A threshold is useless if it flags, or clears, so few patients that the sensitivity or the
# specificity must be under this. It is a judgement, and was not fitted.
_HARDLY_ANY = 0.05
_MANY_EVENTS = 20
_SEVERAL_HUNDRED = 300


@dataclass(frozen=True)
class Binary(OutcomeType):
    """A model that gives each patient a risk, and flags those at or above a threshold.

    Attributes
    ----------
    threshold_is_stated : bool
        Whether the user chose the threshold. It then expresses what a false alarm costs, so the
        model must beat treating everyone, and treating no one, in net benefit.
    class_names : list of str
    positive : int
        The number of the class that is the outcome.
    gives_risk : bool
        False for a score in points that no release turns into a risk.
    per_patient : str or None
        The rule by which each case combines a patient's rows, whose alerts are then counted too.
    score_time_column : str or None
        The column that puts those rows in order.
    has_threshold : bool
        False if neither the user nor a release has chosen one, so that fedgauge's is an example.
    """

    name = "binary"
    description = "one score for a binary outcome"
    options: ClassVar[tuple[str, ...]] = (
        "label_column",
        "positive_label",
        "negative_label",
        "prevalence",
        "class_prior",
    )
    default_minimum = {"auc": 0.7}

    threshold_is_stated: bool = False
    class_names: list[str] = field(default_factory=lambda: ["0", "1"])
    positive: int = 1
    gives_risk: bool = True
    per_patient: str | None = None
    score_time_column: str | None = None
    has_threshold: bool = True
    label_column: str = LABEL

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        return cls.for_score(outputs, plan)

    @classmethod
    def for_score(cls, outputs: ModelOutputs, plan: Plan) -> Self:
        """The settings that every type with one score shares."""
        return cls(
            threshold_is_stated=outputs.threshold_is_stated,
            gives_risk=outputs.gives_risk,
            per_patient=plan.per_patient,
            score_time_column=plan.score_time_column,
            has_threshold=outputs.has_threshold,
            label_column=plan.label_column or outputs.label_column,
        )

    def hint(self, option: str, outputs: ModelOutputs) -> str:
        can_have_horizon = type(self) is Binary and outputs.outcome_type is None
        needs_horizon = option in ("time_column", "time_unit", "event_column", "competing_label")
        if can_have_horizon and option == "silence":
            return ", or add --window"
        return ", or add --horizon" if can_have_horizon and needs_horizon else ""

    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        return Labels(columns.events(names[0], "the outcome"))

    @property
    def positive_class(self) -> str:
        return self.class_names[self.positive]

    def question(self, outcome_in_words: str | None) -> str | None:
        which = f" ({outcome_in_words})" if outcome_in_words else ""
        return f"Did this patient have the outcome{which}?"

    def task_in_words(self, score_column: str) -> str:
        return f'predict "{self.label_column}" from the column "{score_column}"'

    def settings_to_store(self, columns: OutcomeColumns, labels: Labels, noise: Noise) -> Json:
        column = self.score_time_column
        return {"options": {"score_time_column": column}} if column else {}

    def require_usable_prior(self, prior: FloatArray) -> None:
        if not prior.all():
            raise InputError(
                "The class prior leaves only one outcome, so there is nothing to tell apart."
            )

    @property
    def outputs(self) -> list[Output]:
        """What is known of each case, which decides the metrics."""
        outputs: list[Output] = ["ranking", "flag"]
        if self.gives_risk:
            outputs.append("risk")
        if self.per_patient:
            outputs.append("alerts")
        return outputs

    @property
    def metrics(self) -> list[Metric]:
        return metrics_of(self.outputs)

    @property
    def compared_metrics(self) -> list[Metric]:
        """The label-free metrics that depend on the model, and so are compared between sites."""
        return [metric for metric in self.label_free_metrics if metric.about != "population"]

    def decisions(self, scores: Scores, index: int) -> Decisions:
        return scores.decisions(index)

    def too_few_cases(self, seen: Observations) -> Message | None:
        # Patients who are all still without the event may simply not have been followed for long.
        has_one_outcome = len(seen.labelled_classes) == 1 and not seen.labelled.is_interim
        if has_one_outcome and seen.n_labelled >= MIN_PATIENTS:
            return self._one_outcome(seen)
        n = seen.patients.count
        if seen.is_measured:
            labelled = seen.labelled
            assert labelled.patients is not None
            is_event = labelled.outcomes == self.positive
            events = float(labelled.patients.count_with(is_event))
            others = float(labelled.patients.count_with(labelled.among(~is_event) > 0))
        else:
            events = n * seen.class_distribution[self.positive]
            others = n - events
        rarer = min(events, others)
        if n >= MIN_PATIENTS and rarer >= MIN_EVENTS - 1e-9:
            return None
        if has_one_outcome and n >= MIN_PATIENTS and not (rarer or seen.is_measured):
            return self._one_outcome(seen)  # only a few labels say that there are none
        needed = MIN_PATIENTS
        if rarer > 0:
            rate = max(rarer / n, 1 / max(n, 1000))
            needed = max(needed, math.ceil(MIN_EVENTS / rate - 1e-9))
        had = (
            f"{events:.0f} had" if seen.is_measured else f"about {events:.0f} are expected to have"
        )
        ideally = ", and ideally several hundred" if needed < _SEVERAL_HUNDRED else ""
        return Message(
            "too_few_cases",
            f"There are too few patients to say anything: {n}, of whom {had} the outcome. "
            f"Collect at least {needed:,}{ideally}.",
        )

    def _one_outcome(self, seen: Observations) -> Message:
        who = "Every one" if seen.labelled_classes[0] == self.positive else "None"
        return Message(
            "one_outcome",
            f"{who} of the {seen.n_labelled:,} labelled patients had the outcome, so nothing shows "
            "whether the model tells patients apart. Check the outcome column. If it is right, "
            f"more {seen.what_to_add} are needed, with both outcomes among them.",
        )

    def trivial_rules(
        self, seen: Observations, minimums: Mapping[str, Requirement]
    ) -> Iterator[Requirement | Message]:
        if seen.decisions.ranking is not None:
            yield Requirement(AUC, 0.5, trivial_rule="giving every patient the same risk")
            yield from self.counting_rule(seen)
        if useless := self._useless_threshold(seen):
            yield useless
        elif self.threshold_is_stated:
            yield from self.benefit_rules(seen)

    def counting_rule(self, seen: Observations) -> Iterator[Requirement]:
        """Whoever stays longer has a higher maximum, and a later last score, even of pure noise."""
        labelled = seen.labelled
        counts = labelled.decisions.n_scores
        if self.per_patient in (None, "first") or counts is None or not labelled.n:
            return
        counting = replace(labelled.decisions, ranking=counts if self.positive else -counts)
        own, rival = AUC.unclustered(labelled), AUC.compute(replace(labelled, decisions=counting))
        yield from rival_rule(AUC, own, rival, "counting a patient's scores")

    def benefit_rules(self, seen: Observations) -> Iterator[Requirement]:
        # A model beats treating no one if its PPV is over the threshold, and beats treating
        # everyone if the risk among the patients that it does not flag is under the threshold.
        threshold = seen.decisions.threshold
        if not (self.has_threshold and self.gives_risk) or math.isnan(threshold):
            return  # points have no risk while their release is still being made
        flagged = seen.values["flagged"]
        for metric, least, who, has_cases in (
            (PPV, threshold, "no one", flagged > 0),
            (NPV, 1 - threshold, "everyone", flagged < 1),
        ):
            if has_cases:
                rule = f"treating {who}, in net benefit"
                yield Requirement(metric, least, trivial_rule=rule, code="no_net_benefit")

    def _useless_threshold(self, seen: Observations) -> Message | None:
        if not self.has_threshold:
            return None
        flagged = seen.values["flagged"]
        prevalence = seen.class_distribution[self.positive]
        if _HARDLY_ANY * prevalence < flagged < 1 - _HARDLY_ANY * (1 - prevalence):
            return None
        if seen.is_subgroup:
            return None if flagged > 0.5 else self._all_missed(seen)
        who = "everyone" if flagged > 0.5 else "no one"
        if 0 < flagged < 1:
            who = f"nearly {who} ({flagged:.1%} of the {seen.unit})"
        text = (
            f"At this threshold the model flags {who}, which needs no model. To judge it at "
            "another, give --threshold."
        )
        return Message("no_better_than_constant", text, metric="flagged")

    def _all_missed(self, seen: Observations) -> Message | None:
        """A subgroup may rightly have no flag, unless many of its patients had the outcome."""
        labelled = seen.labelled
        assert labelled.patients is not None
        events = labelled.patients.count_with(labelled.outcomes == self.positive)
        if events < _MANY_EVENTS:
            return None
        text = (
            f"At this threshold the model misses nearly all {events:,} patients with the outcome."
        )
        return Message("no_better_than_constant", text, metric="flagged")

    def forecasts(
        self, scores: Scores, index: int, labelled: Sample
    ) -> tuple[FloatArray, FloatArray] | None:
        risk = labelled.decisions.risk
        if not self.gives_risk or risk is None or np.isnan(risk).any():
            return None
        return risk, labelled.events

    def remarks(self, seen: Observations) -> Iterator[Message]:
        benefit = seen.values.get("net_benefit", math.nan)
        if self.threshold_is_stated and not math.isnan(benefit):
            threshold = seen.decisions.threshold
            prevalence = seen.values.get("prevalence", seen.class_distribution[self.positive])
            treat_all = (prevalence - threshold) / (1 - threshold)
            crowd = next((n for n in (1000, 10_000) if n * prevalence >= 10), 100_000)
            count = round(crowd * benefit)
            cases = "1 case" if abs(count) == 1 else f"{abs(count):,} cases"
            worth = f"is worth as much as finding {cases} with no false alarms. That net benefit"
            if count < 0:
                worth = f"does as much harm as missing {cases}: its net benefit is negative. It"
            yield Message(
                "net_benefit",
                f"For every {crowd:,} {seen.unit}, using the model at a threshold of "
                f"{stated_threshold(threshold, percent=True)} {worth} is "
                f"{round(crowd * treat_all):,} for treating all, and 0 for treating none.",
            )


def rival_rule(auc: Metric, own: Statistic, rival: Statistic, name: str) -> Iterator[Requirement]:
    """Yield the requirement that a model's `own` AUC beats a `rival` that is better than chance.

    The rival's AUC is measured too. So the model passes only if the whole interval of the paired
    difference is above 0, and fails only if none of it is.
    """
    if rival.value > 0.5 and not math.isnan(own.value):
        difference = own.influence - rival.influence
        doubt = math.sqrt(difference @ difference) - math.sqrt(own.case_mix_variance)
        doubt *= critical_z()
        least = min(rival.value + max(doubt, 0), 1)
        yield Requirement(auc, least, trivial_rule=name, leeway=least - rival.value + doubt)
