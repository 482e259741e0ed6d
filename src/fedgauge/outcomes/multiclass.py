"""An outcome with several classes, of which each case has exactly one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.messages import Message
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric, Output
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import ACCURACY, BALANCED_ACCURACY, metrics_of, recall_metric
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Labels, Observations, OutcomeType
from fedgauge.outcomes.reading import ModelOutputs, OutcomeColumns
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, Decisions, Scores


@dataclass(frozen=True)
class MultiClass(OutcomeType):
    """A classifier that gives each case its most likely class.

    It also serves for two classes when nobody has said which of them is the disease.

    Attributes
    ----------
    class_names : list of str
    has_logits : bool
        Whether more is known than the predicted classes. The AUC of two classes needs that.
    """

    name = "multiclass"
    description = "a model of several classes"
    options = ("label_column", "classes", "class_prior")
    default_minimum = {"accuracy": 0.7}

    class_names: list[str]
    has_logits: bool = True
    label_column: str = LABEL

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        names = outputs.class_names
        if not names:
            return None
        if outputs.threshold is not None and len(names) > 2:
            raise InputError(
                f"A threshold is for two classes, and there are {len(names)}. Leave it out: a "
                "case is given its most likely class."
            )
        of_disease = {
            "A threshold": outputs.threshold,
            "A prevalence": plan.prevalence,
            "A positive label": plan.positive_label or plan.negative_label,
        }
        for what, value in of_disease.items():
            if value and len(names) == 2:
                raise no_positive_class(names, what)
        return cls(names, outputs.has_logits, plan.label_column or outputs.label_column)

    def hint(self, option: str, outputs: ModelOutputs) -> str:
        return ", or give a class prior" if option == "prevalence" else ""

    def read_labels(self, columns: OutcomeColumns, names: list[str]) -> Labels:
        return Labels(columns.classes(names[0], self.class_names, None))

    @property
    def outputs(self) -> list[Output]:
        """What the model gives for each case."""
        ranks = self.has_logits and len(self.class_names) == 2
        return ["class", "ranking"] if ranks else ["class"]

    @property
    def recalls(self) -> list[Metric]:
        """The recall of each class."""
        return [recall_metric(c, name) for c, name in enumerate(self.class_names)]

    @property
    def metrics(self) -> list[Metric]:
        return [*metrics_of(self.outputs), *self.recalls]

    def decisions(self, scores: Scores, index: int) -> Decisions:
        return scores.decisions(index)

    def too_few_cases(self, seen: Observations) -> Message | None:
        if seen.patients.count < MIN_PATIENTS:
            return Message(
                "too_few_cases",
                f"There are too few patients to say anything: {seen.patients.count}. Collect at "
                f"least {MIN_PATIENTS}, and ideally several hundred.",
            )
        if seen.n_labelled < MIN_PATIENTS or len(seen.labelled_classes) > 1:
            return None
        (only,) = seen.labelled_classes
        predicted = seen.labelled.decisions.predicted
        return Message(
            "one_outcome",
            f'All {len(predicted):,} labelled cases are "{self.class_names[only]}", and the model '
            f"predicts that class for {np.mean(predicted == only):.0%} of them. Nothing shows "
            f"whether it tells the classes apart: more {seen.what_to_add} are needed, with the "
            "other classes among them.",
        )

    def trivial_rules(
        self, seen: Observations, minimums: Mapping[str, Requirement]
    ) -> Iterator[Requirement | Message]:
        predicted = np.unique(seen.decisions.predicted)
        if len(predicted) == 1 and len(seen.labelled_classes) > 1:
            name = self.class_names[predicted[0]]
            yield Message(
                "no_better_than_constant",
                f'The model predicts "{name}" for every case, so always naming {name} does as '
                "well. Its recall of any other class is 0.",
            )
        shares = seen.class_distribution
        name = self.class_names[shares.argmax()]
        rule = f"always naming class {name}" if name.isdigit() else f"always naming {name}"
        chance = 1 / max(int(np.count_nonzero(shares)), 2)
        yield Requirement(BALANCED_ACCURACY, chance, trivial_rule=rule)
        if "accuracy" in minimums and seen.values["accuracy"] <= shares.max():
            rule += ", if accuracy is what counts"
            leeway = 0.0
            if not (seen.is_measured or seen.has_stated_distribution):
                # That share is an estimate, so only its lower bound can fail the model.
                rule += " and the classes are as common as estimated"
                doubt = critical_z() / math.sqrt(4 * seen.n_labelled) if seen.n_labelled else 1
                leeway = min(doubt, shares.max() - 1 / len(shares))
            yield Requirement(ACCURACY, shares.max(), trivial_rule=rule, leeway=leeway)

    def forecasts(
        self, scores: Scores, index: int, labelled: Sample
    ) -> tuple[FloatArray, FloatArray] | None:
        """The event is that the most likely class is the right one."""
        assert isinstance(scores, ClassScores)
        if not scores.has_logits:
            return None
        return scores.probabilities(index).max(axis=1), labelled.probability_correct()

    def remarks(self, seen: Observations) -> Iterator[Message]:
        counts = np.bincount(seen.decisions.predicted, minlength=len(self.class_names))
        never = [name for name, count in zip(self.class_names, counts, strict=True) if not count]
        if never:
            yield Message(
                "never_predicted",
                f"The model never predicts {listing(never)} here, so it would miss any such case.",
            )


def no_positive_class(
    class_names: Sequence[str], what: str, flag: str = "--positive-class"
) -> InputError:
    """The error for something, `what`, that needs the disease's name, which `flag` would give."""
    return InputError(
        f'{what} needs the positive class, and nothing says whether that is "{class_names[0]}" or '
        f'"{class_names[1]}". Add {flag} with the disease\'s name.'
    )
