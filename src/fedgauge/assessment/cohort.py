"""A set of cases that is to be judged: a file, a subgroup, a period or a federation's site."""

from dataclasses import dataclass, field

from fedgauge.estimators.target import Target
from fedgauge.messages import Message
from fedgauge.outcomes.base import Labels


@dataclass(frozen=True)
class Cohort:
    """All that `evaluate` knows about some cases.

    Attributes
    ----------
    name : str
    target : Target
        The model's scores on the cases, and their patients.
    labels : Labels
        The known ones are nearly all, or a random sample.
    checks : list of Message
        What the data checks found.
    objections : list of Message
        Reasons why only labels can show the model to be suitable here, besides those of `auto`.
    reused_labels : Labels or None
        Complete labels that the release was fitted on. What they measure is listed in the results,
        but they are no test of the release, so they have no part in any estimate or verdict.
    is_subgroup : bool
    """

    name: str
    target: Target
    labels: Labels
    checks: list[Message] = field(default_factory=list)
    objections: list[Message] = field(default_factory=list)
    reused_labels: Labels | None = None
    is_subgroup: bool = False
