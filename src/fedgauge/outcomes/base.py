"""What the rest of fedgauge needs to know about a type of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import Decisions, Rows, Scores

NEARLY_ALL = 0.95
"""The share of cases that must have a label for the labels to count as complete."""


@dataclass(frozen=True)
class Labels:
    """The known outcomes of some cases. Each array has the shape (n_cases,).

    Attributes
    ----------
    classes : ndarray of int
        Class numbers, and -1 where unknown.
    times : ndarray or None
        For a time-to-event outcome, the follow-up time, cut off at the horizon.
    inclusion : ndarray or None
        The probability with which an audit drew each labelled case, if these were unequal.
    """

    classes: IntArray
    times: FloatArray | None = None
    inclusion: FloatArray | None = None

    @classmethod
    def unknown(cls, n: int) -> "Labels":
        """The labels of `n` cases that have none."""
        return cls(np.full(n, -1))

    @cached_property
    def known(self) -> BoolArray:
        """Whether each case has a label."""
        return self.classes >= 0

    @cached_property
    def are_complete(self) -> bool:
        """Whether nearly all the cases have a label."""
        return len(self.classes) > 0 and bool(self.known.mean() >= NEARLY_ALL)

    def cases(self, rows: Rows) -> "Labels":
        """The labels of some of the cases."""
        return Labels(
            self.classes[rows],
            None if self.times is None else self.times[rows],
            None if self.inclusion is None else self.inclusion[rows],
        )


@dataclass(frozen=True)
class Observations:
    """What is known of the cases being judged.

    Attributes
    ----------
    decisions : Decisions
    patients : Patients
    labels : Labels
    labelled : Sample
        The cases that have a label, as the metrics take them.
    class_distribution : ndarray of shape (n_classes,)
        The share of each class: measured, stated or estimated.
    values : mapping
        The best estimate of each metric, by name.
    """

    decisions: Decisions
    patients: Patients
    labels: Labels
    labelled: Sample
    class_distribution: FloatArray
    values: Mapping[str, float]

    @property
    def complete(self) -> bool:
        """Whether nearly every case has a label."""
        return self.labels.are_complete

    @cached_property
    def n_labelled(self) -> int:
        """The number of patients who have a label."""
        return self.patients.count_with(self.labels.known)

    @cached_property
    def labelled_classes(self) -> IntArray:
        """The numbers of the classes that occur among the labels."""
        return np.flatnonzero(np.bincount(self.labels.classes[self.labels.known]))


class OutcomeType(ABC):
    """A type of outcome, with the settings that say how one model's outputs are to be read."""

    class_names: list[str]

    @property
    @abstractmethod
    def metrics(self) -> list[Metric]:
        """The metrics that apply. The first is the headline metric."""

    @abstractmethod
    def decisions(self, scores: Scores, index: int) -> Decisions:
        """Turn the scores of the checkpoint at `index` into what the metrics read."""

    @abstractmethod
    def too_few_cases(self, seen: Observations) -> Message | None:
        """Say why these cases cannot support any verdict, or return None if they can."""

    @abstractmethod
    def trivial_rules(
        self, seen: Observations, minimums: Mapping[str, Requirement]
    ) -> Iterator[Requirement | Message]:
        """Yield what the model must beat, whatever the minimums are.

        A message in place of a requirement says that the model plainly fails to beat a rule.
        """

    @abstractmethod
    def forecasts(
        self, scores: Scores, index: int, labelled: Sample
    ) -> tuple[FloatArray, FloatArray] | None:
        """For a calibration curve: each case's probability of an event, and 1 if it happened.

        `scores` are those of the `labelled` cases. It is None if the model gives no probability.
        """

    def sample(self, decisions: Decisions, labels: Labels, patients: Patients) -> Sample:
        """The cases that have a label, weighted so that they stand for all the cases."""
        everyone = Sample(decisions, labels.classes, patients)
        labelled = everyone if labels.known.all() else everyone.cases(labels.known)
        if labels.inclusion is None:
            return labelled
        return replace(labelled, weights=with_mean_one(1 / labels.inclusion[labels.known]))

    def completed(self, decisions: Decisions, labels: Labels, patients: Patients) -> IntArray:
        """The class of each labelled case, and -1 for the others, to fit a calibration to."""
        return labels.classes

    def remarks(self, seen: Observations) -> Iterator[Message]:
        """Yield anything else that a reader of the verdict should know."""
        yield from ()

    @property
    def label_free_metrics(self) -> list[Metric]:
        """The metrics that can be estimated without labels, which are those that a study gives."""
        return [metric for metric in self.metrics if metric.label_free]

    @property
    def disease(self) -> str | None:
        """The name of the positive class, where a reader could be in doubt about it."""
        return None
