"""What the rest of fedgauge needs to know about a type of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np

from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns, StayLayout
from fedgauge.patients import Patients
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.records import BoolArray, FloatArray, IntArray, Json, Rows
from fedgauge.scores import Decisions, Scores

Noise: TypeAlias = Callable[[int], FloatArray]
"""Draws so many values, each of which is enough to hide one patient in a count."""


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
    missing : ndarray of bool, or None
        The cases whose outcome was sought and not found. Any other case without a label was left
        out at random.
    competing : ndarray of bool, or None
        Where there are competing risks, the cases whose time is that of a competing event.
    """

    classes: IntArray
    times: FloatArray | None = None
    inclusion: FloatArray | None = None
    missing: BoolArray | None = None
    competing: BoolArray | None = None

    @classmethod
    def unknown(cls, n: int) -> "Labels":
        """The labels of `n` cases that have none."""
        return cls(np.full(n, -1))

    @cached_property
    def known(self) -> BoolArray:
        """Whether each case has a label."""
        return self.classes >= 0

    @cached_property
    def are_for_all(self) -> bool:
        """Whether an outcome was sought for every case, and found for some."""
        sought = self.known if self.missing is None else self.known | self.missing
        return bool(self.known.any() and sought.all())

    @property
    def n_missing(self) -> int:
        """The number of cases whose outcome was sought and not found, if any was found."""
        return int(self.missing.sum()) if self.missing is not None and self.known.any() else 0

    def followed_by(self, other: "Labels") -> "Labels":
        """The labels of these cases and then of others, for all of which one was sought."""
        joined = {
            name: np.concatenate([values, other.arrays[name]])
            for name, values in self.arrays.items()
            if name in other.arrays and name != "inclusion"
        }
        return replace(Labels(**joined), missing=joined["classes"] < 0)

    def cases(self, rows: Rows) -> "Labels":
        """The labels of some of the cases."""
        return Labels(**{name: values[rows] for name, values in self.arrays.items()})

    def given_to(self, places: IntArray) -> "Labels":
        """The labels of other cases, each of which takes the one at its place, or none for -1."""
        labels = self.cases(places)
        return replace(labels, classes=np.where(places < 0, -1, labels.classes))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Each attribute that is not None, by its name."""
        arrays = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {name: values for name, values in arrays.items() if values is not None}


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
    is_subgroup : bool
        Whether the cases were chosen by a column, so that they may all be at low or high risk.
    unit : str
        What the cases are: patients, rows or images.
    has_stated_distribution : bool
        Whether the user stated the `class_distribution`.
    """

    decisions: Decisions
    patients: Patients
    labels: Labels
    labelled: Sample
    class_distribution: FloatArray
    values: Mapping[str, float]
    is_subgroup: bool = False
    unit: str = "patients"
    has_stated_distribution: bool = False

    @property
    def is_measured(self) -> bool:
        """Whether the figures are measured on all the outcomes that are known."""
        return self.labels.are_for_all

    @property
    def what_to_add(self) -> str:
        """What a user needs more of, if the labels are too few."""
        return "cases" if self.is_measured else "labels"

    @cached_property
    def n_labelled(self) -> int:
        """The number of patients who have a label."""
        return self.patients.count_with(self.labels.known)

    @cached_property
    def labelled_classes(self) -> IntArray:
        """The numbers of the classes that occur among the labels."""
        return np.flatnonzero(np.bincount(self.labels.classes[self.labels.known]))


class OutcomeType(ABC):
    """A type of outcome, with the settings that say how one model's outputs are to be read.

    Attributes
    ----------
    name : str
        What a release calls the type. It is stored, so it must not change.
    description : str
        What messages call a model of this type.
    options : tuple of str
        Of the options that only some types take, those that this one takes.
    default_minimum : dict
        What a model must reach if neither the user nor a release says.
    is_one_of_several : bool
        Whether this outcome is judged beside others of the same model. It may then be labelled for
        only some cases, and a fault in it gives it a verdict without stopping the command.
    needs_outcomes : bool
        Whether only the outcomes in a site's export can judge such a model. Nothing is then
        estimated, audited or recalibrated, and its release holds only its settings.
    finding, n_findings : str or None, and int
        The name of such an outcome, and their number.
    label_column : str
        The export's column of outcomes.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    options: ClassVar[tuple[str, ...]]
    default_minimum: ClassVar[dict[str, float | str]]
    is_one_of_several: ClassVar[bool] = False
    needs_outcomes: ClassVar[bool] = False

    class_names: list[str]
    label_column: str
    finding: str | None = None
    n_findings: int = 1

    @classmethod
    @abstractmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        """Return the outcome of a model with these `outputs`, or None if it is of another type."""

    @abstractmethod
    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        """Read the outcomes. `names` are the `export_columns`, or a sheet's names for them."""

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

    @property
    def export_columns(self) -> list[str]:
        """The columns of an export that hold the outcome."""
        return [self.label_column]

    @property
    def sheet_columns(self) -> list[str]:
        """The columns that a clinician fills in: one for each of `export_columns`."""
        return [LABEL]

    @property
    def positive_class(self) -> str | None:
        """Of two classes, the one for which a prevalence and a label of 1 stand."""
        return None

    @property
    def stay_layout(self) -> StayLayout | None:
        """If a case is not one row but a patient's whole series of scores, how to read those."""
        return None

    @property
    def time_frame(self) -> str | None:
        """By when the model predicts the outcome, with its unit, for every page and card."""
        return None

    def reversible_events(
        self, columns: OutcomeColumns, names: list[str]
    ) -> tuple[FloatArray, IntArray] | None:
        """Each case's whole follow-up time and its event, if a 1 there could mean censoring."""
        return None

    def hint(self, option: str, outputs: ModelOutputs) -> str:
        """The end of a sentence that refuses an `option` of another type, such as ", or ..."."""
        return ""

    def missing_labels_remedy(self) -> str:
        """How to say where the outcomes are, if none were found."""
        return "Name their column with --label-column"

    def question(self, outcome_in_words: str | None) -> str | None:
        """What the labelling page asks, or None if the outcome is not a choice between classes."""
        return "Which class is this?"

    def task_in_words(self, score_column: str) -> str:
        """What the model does, for its card."""
        return f"tell the classes {', '.join(self.class_names)} apart"

    def settings_to_store(self, columns: OutcomeColumns, labels: Labels, noise: Noise) -> Json:
        """What a release keeps of this outcome, from validation cases that all have `labels`.

        It comes back as `ModelOutputs.outcome_settings`, and must describe no single patient.
        Any "options" in it are the defaults of later commands' plans.
        Any count of events in it must have `noise` added.
        """
        return {}

    def shortcoming(self, labels: Labels) -> str | None:
        """Why these labels cannot measure the model as it is meant to be used, if they cannot."""
        return None

    def require_usable_prior(self, prior: FloatArray) -> None:
        """Raise `InputError` if nothing can be estimated under this stated class distribution."""
        return

    def labels_of_patients(self, labels: Labels, patients: Patients) -> Labels:
        """Give each row its patient's label, for a model that is judged once for each patient.

        A patient has the positive class if any of their rows has. If there is no positive class, a
        patient whose rows disagree has no label.
        """
        numbers = patients.numbers
        if numbers is None:
            return labels
        classes = labels.classes
        highest = np.full(patients.count, -1)
        lowest = np.full(patients.count, classes.max())
        np.maximum.at(highest, numbers[labels.known], classes[labels.known])
        np.minimum.at(lowest, numbers[labels.known], classes[labels.known])
        positive = self.positive_class
        in_conflict = -1 if positive is None else self.class_names.index(positive)
        return Labels(np.where((highest >= 0) & (highest != lowest), in_conflict, highest)[numbers])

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

    def benefit_rules(self, seen: Observations) -> Iterator[Requirement]:
        """Yield what the model must beat for acting on it to help, at its threshold."""
        yield from ()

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
