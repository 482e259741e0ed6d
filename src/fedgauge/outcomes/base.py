"""What the rest of fedgauge needs to know about a type of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Decisions, Scores


@dataclass(frozen=True)
class Observations:
    """What is known of the cases being judged.

    Attributes
    ----------
    decisions : Decisions
    patients : Patients
    labels : ndarray of shape (n_cases,)
        Class numbers, and -1 where unknown.
    complete : bool
        Whether nearly every case has a label.
    class_distribution : ndarray of shape (n_classes,)
        The share of each class: measured, stated or estimated.
    values : mapping
        The best estimate of each metric, by name.
    """

    decisions: Decisions
    patients: Patients
    labels: IntArray
    complete: bool
    class_distribution: FloatArray
    values: Mapping[str, float]

    @property
    def n_labelled(self) -> int:
        """The number of patients who have a label."""
        return self.patients.count_with(self.labels >= 0)

    @property
    def labelled_classes(self) -> IntArray:
        """The numbers of the classes that occur among the labels."""
        return np.flatnonzero(np.bincount(self.labels[self.labels >= 0]))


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
        self, scores: Scores, index: int, labels: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """For a calibration curve: each case's probability of an event, and 1 if it happened."""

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
