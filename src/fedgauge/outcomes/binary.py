"""An outcome that a patient either has or does not have."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric, Output
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import AUC, NPV, PPV, metrics_of
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_EVENTS, MIN_PATIENTS
from fedgauge.outcomes.base import Observations, OutcomeType
from fedgauge.outcomes.multiclass import MultiClass
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, Decisions, Scores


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
    per_patient : bool
        Whether each case combines a patient's rows, whose alerts are then counted too.
    """

    threshold_is_stated: bool = False
    class_names: list[str] = field(default_factory=lambda: ["0", "1"])
    positive: int = 1
    gives_risk: bool = True
    per_patient: bool = False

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
        is_final = seen.n_labelled >= MIN_PATIENTS and not seen.labelled.is_interim
        if is_final and len(seen.labelled_classes) == 1:
            who = "Every one" if seen.labelled_classes[0] == self.positive else "None"
            return Message(
                "one_outcome",
                f"{who} of the {seen.n_labelled:,} labelled patients had the outcome, so nothing "
                "shows whether the model tells patients apart. Check the outcome column. If it is "
                "right, more cases are needed, with both outcomes among them.",
            )
        n = seen.patients.count
        if seen.complete:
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
        needed = MIN_PATIENTS
        if rarer > 0:
            rate = max(rarer / n, 1 / max(n, 1000))
            needed = max(needed, math.ceil(MIN_EVENTS / rate - 1e-9))
        had = f"{events:.0f} had" if seen.complete else f"about {events:.0f} are expected to have"
        return Message(
            "too_few_cases",
            f"There are too few patients to say anything: {n}, of whom {had} the outcome. "
            f"Collect at least {needed:,}, and ideally several hundred.",
        )

    def trivial_rules(
        self, seen: Observations, minimums: Mapping[str, Requirement]
    ) -> Iterator[Requirement | Message]:
        if seen.decisions.ranking is not None:
            yield Requirement(AUC, 0.5, trivial_rule="giving every patient the same risk")
        flagged = seen.values["flagged"]
        threshold = seen.decisions.threshold
        uses_flags = any(wanted.metric.needs == "flag" for wanted in minimums.values())
        if flagged in (0, 1) and (self.threshold_is_stated or uses_flags):
            who = "everyone" if flagged else "no one"
            text = f"At this threshold the model flags {who}, which needs no model."
            yield Message("no_better_than_constant", text)
        elif self.threshold_is_stated and self.gives_risk:
            # A model beats treating no one if its PPV is over the threshold, and beats treating
            # everyone if the risk among the patients that it does not flag is under the threshold.
            for metric, least, who in (
                (PPV, threshold, "no one"),
                (NPV, 1 - threshold, "everyone"),
            ):
                rule = f"treating {who}, in net benefit"
                yield Requirement(metric, least, trivial_rule=rule, code="no_net_benefit")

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
            yield Message(
                "net_benefit",
                f"At a threshold of {threshold:.1%}, the net benefit for 1,000 patients is "
                f"{round(1000 * benefit):,} with the model, {round(1000 * treat_all):,} from "
                "treating all, and 0 from treating none.",
            )


@dataclass(frozen=True)
class BinaryClassifier(Binary):
    """A classifier of two classes, of which one is the disease.

    It has the binary metrics and trivial rules, and also those of any classifier.

    Attributes
    ----------
    threshold : float
        The calibrated probability of the disease at which a case is flagged.
    has_logits : bool
        Whether more is known than the predicted classes.
    """

    threshold: float = 0.5
    has_logits: bool = True

    @property
    def _as_classes(self) -> MultiClass:
        return MultiClass(self.class_names, self.has_logits)

    @property
    def metrics(self) -> list[Metric]:
        outputs: list[Output] = [*self._as_classes.outputs, "flag"]
        if self.has_logits:
            outputs.append("risk")
        if self.per_patient:
            outputs.append("alerts")
        # Without labels, images do not show the prevalence, so it is not among their metrics.
        metrics = [metric for metric in metrics_of(outputs) if metric.about != "population"]
        return [*metrics, *self._as_classes.recalls]

    @property
    def disease(self) -> str:
        return self.class_names[self.positive]

    def decisions(self, scores: Scores, index: int) -> Decisions:
        decisions = replace(scores.decisions(index), positive=self.positive)
        if decisions.ranking is None:
            return decisions
        log_odds = decisions.ranking if self.positive else -decisions.ranking
        risk = np.asarray(special.expit(log_odds))
        if isinstance(scores, ClassScores) and scores.delivered is not None:
            risk = scores.delivered[:, self.positive]
        decisions = replace(decisions, risk=risk)
        # At one half the most likely class is flagged, unless a case is exactly at the threshold.
        if self.threshold == 0.5 and np.array_equal(decisions.flagged, risk >= 0.5):
            return decisions
        return decisions.at_threshold(self.threshold)

    def too_few_cases(self, seen: Observations) -> Message | None:
        return self._as_classes.too_few_cases(seen) or super().too_few_cases(seen)

    def trivial_rules(
        self, seen: Observations, minimums: Mapping[str, Requirement]
    ) -> Iterator[Requirement | Message]:
        yield from self._as_classes.trivial_rules(seen, minimums)
        yield from super().trivial_rules(seen, minimums)

    def remarks(self, seen: Observations) -> Iterator[Message]:
        yield from self._as_classes.remarks(seen)
        yield from super().remarks(seen)
