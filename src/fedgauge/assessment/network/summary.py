"""A hospital's summary: the file that `summarise` writes and `pool` reads."""

import math
from typing import Self

from fedgauge.assessment.grounds import Verdict
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.records import Number, Record
from fedgauge.release.known_sites import KnownSite


@declares(
    "For each measure of performance, such as the AUC: its value, its interval, and how far any "
    "missing outcomes could move it."
)
class Figure(Record):
    """One metric at one hospital.

    Attributes
    ----------
    estimator, estimate, low, high, future_low, future_high
        As in the results table.
    value, size, noise : float
        What is pooled: the value that the hospital's labels alone give, its effective sample size,
        and the variance of its noise. The size is 0 if there is nothing to pool.
    down, up : float
        How far the missing outcomes and scores could plausibly move it.
    """

    estimator: str
    estimate: Number
    low: Number
    high: Number
    future_low: Number
    future_high: Number
    value: Number = math.nan
    size: float = 0.0
    noise: float = 0.0
    down: float = 0.0
    up: float = 0.0


@declares("What the model clearly failed, if anything.")
class Failure(Record):
    """A failed entry of a scorecard. `clarity` is the standard errors by which it fails."""

    code: str
    metric: str | None
    clarity: float


@declares(
    "For the whole hospital and each named group: the numbers of patients in all, with a known "
    "outcome, with the outcome and without a score, and the verdict.",
    no_small_cell("n"),
)
class CohortSummary(Record):
    """What was found of a hospital, or of one group in it. Broken data give no `figures`.

    Attributes
    ----------
    n, n_labelled, events : int
        Patients. `events` is None if no outcome is known, or if there are several classes.
    n_missing, n_unscored : int
        The rows whose outcome was sought and not found, and those without a score.
    failure_z : float
        For the verdict ``unsuitable``, the standard errors by which the clearest failure misses.
    """

    n: int
    n_labelled: int
    events: int | None
    n_missing: int
    n_unscored: int
    verdict: Verdict
    reason_codes: list[str]
    failure_z: float
    failures: list[Failure]
    figures: dict[str, Figure]


@declares("The minimums and the simple rules that the model had to beat.")
class Rule(Record):
    """A `Requirement`, in a form that JSON can hold. An end that is not restricted is NaN."""

    metric: str
    low: Number
    high: Number
    trivial_rule: str
    code: str

    @classmethod
    def of(cls, wanted: Requirement) -> Self:
        """Describe a requirement."""
        low, high = (end if math.isfinite(end) else math.nan for end in (wanted.low, wanted.high))
        name = wanted.metric.name
        return cls(
            metric=name, low=low, high=high, trivial_rule=wanted.trivial_rule, code=wanted.code
        )

    def requirement(self, metric: Metric) -> Requirement:
        """The requirement again. `metric` is the one that the rule names."""
        low = -math.inf if math.isnan(self.low) else self.low
        high = math.inf if math.isnan(self.high) else self.high
        return Requirement(metric, low, high, self.trivial_rule, self.code)


@declares("The names of the model or its findings, and of the groups.")
class ModelSummary(Record):
    """One model, or one finding of a model, at a hospital.

    Attributes
    ----------
    known : KnownSite or None
        What `pool` can add to the release, if one was used and the labels are fit for that.
    """

    rules: list[Rule]
    whole: CohortSummary
    groups: dict[str, CohortSummary]
    known: KnownSite | None


@declares(
    "The hospital's name, and the plan: the names of the score and of the outcome, the threshold "
    "and the columns that define the groups. A fingerprint of the mean score in each fifth of the "
    "patients, which shows if a hospital is given twice."
)
class Summary(Record):
    """All that one hospital contributes.

    Attributes
    ----------
    exact : bool
        Whether its figures carry no noise.
    terms : dict
        What must be the same at every hospital. See `terms.py`.
    scores : str
        A fingerprint of the number of cases and their mean scores, by which a hospital that
        is given under two names is recognised.
    verdict : str
        For the model as a whole, with all its findings.
    models : dict
        By the name of the model, or of each finding.
    """

    site: str
    exact: bool
    terms: dict[str, str]
    scores: str
    verdict: Verdict
    models: dict[str, ModelSummary]

    @property
    def n(self) -> int:
        """The number of patients."""
        return max(model.whole.n for model in self.models.values())
