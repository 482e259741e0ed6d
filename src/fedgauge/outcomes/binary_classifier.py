"""A classifier of two classes, of which one is the disease."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric, Output
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import metrics_of
from fedgauge.outcomes.base import Labels, Observations
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.multiclass import MultiClass
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, Decisions, Scores


@dataclass(frozen=True)
class BinaryClassifier(Binary):
    """A model with the binary metrics and trivial rules, and also those of any classifier.

    Attributes
    ----------
    threshold : float
        The calibrated probability of the disease at which a case is flagged.
    has_logits : bool
        Whether more is known than the predicted classes.
    """

    name = MultiClass.name
    description = "a model of two classes"
    options = (*Binary.options, "classes", "positive_class")
    default_minimum = MultiClass.default_minimum

    threshold: float = 0.5
    has_logits: bool = True

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        if outputs.positive_class is None:
            return None
        return replace(
            cls.for_score(outputs, plan),
            class_names=outputs.class_names,
            positive=outputs.class_names.index(outputs.positive_class),
            threshold=outputs.threshold or 0.5,
            has_logits=outputs.has_logits,
        )

    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        return Labels(columns.classes(names[0], self.class_names, self.positive_class))

    def question(self, outcome_in_words: str | None) -> str | None:
        if self.class_names == ["0", "1"]:
            return super().question(outcome_in_words)
        return self._as_classes.question(outcome_in_words)

    def task_in_words(self, score_column: str) -> str:
        return self._as_classes.task_in_words(score_column)

    def require_usable_prior(self, prior: FloatArray) -> None:
        """A classifier's accuracy can be estimated on a single class."""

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
