"""A set of cases that is to be judged: a file, a subgroup, a period or a federation's site."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fedgauge.assessment.flow import Fate
from fedgauge.disclosure.budget import Budget
from fedgauge.estimators.combined import Unscored
from fedgauge.estimators.measured import NoisyValue
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.estimators.target import Target
from fedgauge.messages import Message
from fedgauge.outcomes.base import Labels
from fedgauge.records import IntArray


@dataclass(frozen=True)
class Cohort:
    """All that `evaluate` knows about some cases.

    Attributes
    ----------
    name : str
    target : Target
        The model's scores on the cases, and their patients.
    labels : Labels
        They were sought for all the cases, or for a random sample.
    checks : list of Message
        What the data checks found.
    objections : list of Message
        Reasons why only labels can show the model to be suitable here, besides those of `auto`.
    reused_labels : Labels or None
        Complete labels that the release was fitted on. What they measure is listed in the results,
        but they are no test of the release, so they have no part in any estimate or verdict.
    is_subgroup : bool
    unscored : Unscored or None
        Further cases, to which the model gave no score.
    keys : ndarray of int, or None
        For each case and then each unscored one, a number that is the same for another model.
    is_said_to_be_random : bool
        Whether only the user's word makes the labels a random sample.
    unit : str
        What the cases are: patients, rows or images.
    flow : list of Fate
        What became of each row that it was made from.
    noise : dict
        If the labels are stand-ins, what was really measured of each metric.
    """

    name: str
    target: Target
    labels: Labels
    checks: list[Message] = field(default_factory=list)
    objections: list[Message] = field(default_factory=list)
    reused_labels: Labels | None = None
    is_subgroup: bool = False
    unscored: Unscored | None = None
    keys: IntArray | None = None
    is_said_to_be_random: bool = False
    unit: str = "patients"
    flow: list[Fate] = field(default_factory=list)
    noise: Mapping[str, NoisyValue] = field(default_factory=dict)

    @property
    def n_unscored(self) -> int:
        """The number of cases that have no score."""
        return 0 if self.unscored is None else len(self.unscored.labels.classes)


def as_shared(cohort: Cohort, budget: Budget | None) -> tuple[Cohort, SharedOutcomes]:
    """The cohort from which figures may leave the site. With a `budget`, it has stand-ins."""
    shared = SharedOutcomes.of(cohort.target, cohort.labels, budget, cohort.unscored)
    changed = replace(
        cohort,
        target=replace(cohort.target, outcome=shared.outcome),
        labels=shared.labels,
        unscored=shared.unscored,
        noise=shared.noise,
        reused_labels=None,
    )
    return changed, shared
