"""`evaluate`: the one path from a model's scores to estimates and a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from fedgauge.assessment.audit.weights import gain
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.completeness import missing_in_words
from fedgauge.assessment.details import Details, details_of
from fedgauge.assessment.flow import Fate
from fedgauge.assessment.grounds import Grounds, Verdict
from fedgauge.assessment.reasons import UNCONFIRMED
from fedgauge.assessment.scorecard import Entry
from fedgauge.assessment.topics import all_entries
from fedgauge.assessment.verdict import decide
from fedgauge.estimators.auto import Auto
from fedgauge.estimators.combined import ModelEstimates, ModelEstimator
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.registry import Source, auto_for, estimators_for
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.estimators.unknowns import Allowance
from fedgauge.messages import Message, worst_first
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.metrics.registry import OE_RATIO
from fedgauge.outcomes.base import Observations
from fedgauge.records import FloatArray

_GUESS_WORTH = 5  # the number of labels that `auto`'s guess at the class distribution counts as
_CANNOT_BE_JUDGED = ("too_few_cases", "one_outcome", "short_follow_up")


@dataclass(frozen=True)
class Evaluation:
    """What was found about one cohort, as plain data.

    Attributes
    ----------
    name : str
    n_patients, n_cases, n_labelled : int
        The numbers of patients, of rows or images, and of patients whose labels were used.
    is_measured : bool
        Whether an outcome was sought for every case, so that the verdict rests on measured values.
    verdict : str
    reasons, checks : list of Message
        Why that is the verdict, and what the data checks found.
    scorecard : list of Entry
        What was met, what failed and what is unknown.
    flow : list of Fate
        What became of each row.
    estimates : list of Estimate
        Every estimator's rows, for every model.
    best : dict
        For the main model, the estimate of each metric that the verdict rests on.
    truth : dict
        By model and metric, the measured value. It is empty unless every label is known.
    evidence : dict
        By metric, what this site's labels show of the main model, for later periods to use.
    details : Details or None
        What only the report shows.
    allowances : dict
        By metric that has a minimum, how far the missing outcomes and scores could move it.
    estimator : ModelEstimator or None
        With `details`, the main model's cases, for a comparison with another model.
    failure_z : float
        For the verdict ``unsuitable``, the standard errors by which the clearest failure misses.
    required : sequence of Requirement
        The minimums and the trivial rules, if the cases could be judged.
    """

    name: str
    n_patients: int
    n_cases: int
    n_labelled: int
    is_measured: bool
    verdict: Verdict
    reasons: list[Message]
    checks: list[Message]
    scorecard: list[Entry]
    flow: list[Fate]
    estimates: list[Estimate]
    best: dict[str, Estimate]
    truth: dict[str, dict[str, float]]
    evidence: dict[str, Measurement]
    details: Details | None = None
    allowances: dict[str, Allowance] = field(default_factory=dict)
    estimator: ModelEstimator | None = None
    failure_z: float = 0.0
    required: Sequence[Requirement] = ()

    @property
    def can_be_judged(self) -> bool:
        """Whether there were enough cases, with enough of each outcome."""
        return self.n_cases > 0 and self.reasons[0].code not in _CANNOT_BE_JUDGED

    @property
    def is_unconfirmed(self) -> bool:
        """Whether an audit's labels would not give this verdict by themselves."""
        return any(reason.code == UNCONFIRMED for reason in self.reasons)


def evaluate(
    cohort: Cohort,
    source: Source,
    minimums: Mapping[str, Requirement] = {},
    *,
    earlier: Mapping[str, Measurement] = {},
    metrics: Sequence[Metric] | None = None,
    study_stage: str | None = None,
    with_details: bool = False,
) -> Evaluation:
    """Estimate a model's performance on a cohort, and give a verdict.

    Parameters
    ----------
    cohort : Cohort
    source : Source
        What is known of the model from labelled data elsewhere.
    minimums : mapping
        What the model must reach, by metric.
    earlier : mapping
        What earlier labels from the same site showed, by metric.
    metrics : sequence of Metric, optional
        By default, all those of the outcome type.
    study_stage : str, optional
        In a study, the stage that is running. Other stages' estimators are then left to them.
    with_details : bool, default False
        Whether to work out the curves and tables that the report shows.
    """
    target = cohort.target
    metrics = target.outcome.metrics if metrics is None else metrics
    if not target.scores.n:
        return _of_no_cases(cohort, metrics)

    auto = auto_for(target, source)
    main_model = list(auto.models)[-1]  # the global model, if there is one
    estimators = {
        model: ModelEstimator(
            auto,
            model,
            target.outcome,
            target.outcome.decisions(target.scores, index),
            target.patients,
            cohort.labels,
            earlier if model == main_model else {},
            cohort.unscored,
            cohort.noise,
        )
        for model, index in auto.models.items()
    }
    by_model = {model: estimator.estimate(metrics) for model, estimator in estimators.items()}
    main = by_model[main_model]

    seen = Observations(
        decisions=estimators[main_model].decisions,
        patients=target.patients,
        labels=cohort.labels,
        labelled=estimators[main_model].labelled,
        class_distribution=_class_distribution(cohort, estimators[main_model], main),
        values={name: row.estimate for name, row in main.best.items()},
        is_subgroup=cohort.is_subgroup,
        unit=cohort.unit,
        has_stated_distribution=target.prior is not None,
    )
    checks = worst_first([*cohort.checks, *auto.checks()])
    objections = [*cohort.objections, *auto.objections()]
    size_per_label = partial(_size_per_label, estimators[main_model], minimums)
    allowance = cache(estimators[main_model].allowance)
    grounds = Grounds(seen, main, objections, size_per_label, allowance, missing_in_words(cohort))
    decision = decide(target.outcome, grounds, minimums, checks)
    reasons = list(decision.reasons)
    can_be_used = bool(decision.entries)  # or else the data are broken, or too few
    if can_be_used:
        reasons += [*_remarks(auto, seen, main, metrics[0]), *target.outcome.remarks(seen)]
    scorecard = all_entries(cohort, grounds, decision, minimums)

    details = None
    if with_details:
        details = details_of(cohort, source, estimators[main_model], main, can_be_used)
        if details.calibration and can_be_used and OE_RATIO not in metrics:
            scorecard += [Entry("calibration", "failed", m) for m in details.calibration.warnings()]
    failures = [entry.message for entry in scorecard if entry.standing == "failed"]
    reasons += [failure for failure in failures if failure not in reasons]

    rows = [
        row
        for found in by_model.values()
        for row in (*found.auto.values(), *found.measured.values())
    ]
    if cohort.reused_labels is not None:
        on_reused = replace(estimators[main_model], labels=cohort.reused_labels).measured(metrics)
        note = "on the labels that the release was fitted on, so it is no test of the release"
        rows += [row.changed(model=main_model).noting(reused=note) for row in on_reused.values()]
    for estimator in estimators_for(source, study_stage):
        rows += estimator.estimate(target, source)
    return Evaluation(
        name=cohort.name,
        n_patients=(cohort.unscored.everyone if cohort.unscored else target.patients).count,
        n_cases=target.scores.n + cohort.n_unscored,
        n_labelled=seen.n_labelled,
        is_measured=seen.is_measured,
        verdict=decision.verdict,
        reasons=reasons,
        checks=checks,
        scorecard=scorecard,
        flow=cohort.flow,
        estimates=sorted(rows, key=lambda row: row.model != GLOBAL),
        best=main.best,
        truth=_truth(by_model, estimators, metrics)
        if _all_known(seen) and not cohort.unscored
        else {},
        evidence=_allowing_for_unknowns(main, metrics, grounds),
        details=details,
        allowances={name: allowance(wanted.metric) for name, wanted in minimums.items()},
        estimator=estimators[main_model] if with_details else None,
        failure_z=max((e.clarity for e in decision.entries if e.standing == "failed"), default=0),
        required=decision.required,
    )


def _allowing_for_unknowns(
    found: ModelEstimates, metrics: Sequence[Metric], grounds: Grounds
) -> dict[str, Measurement]:
    """Later periods know nothing of the outcomes that are missing here, so those cost certainty."""
    evidence = dict(found.evidence)
    for metric in metrics if grounds.seen.labels.n_missing else ():
        if metric.name in evidence:
            allowance = grounds.allowance(metric)
            doubt = max(allowance.down, allowance.up) / critical_z()
            evidence[metric.name] = evidence[metric.name].less_certain(metric, doubt**2)
    return evidence


def _size_per_label(
    estimator: ModelEstimator, minimums: Mapping[str, Requirement], metric: Metric
) -> float:
    """The effective sample size of one more label. A first draw is designed for the minimums."""
    size = estimator.size_per_label(metric)
    if estimator.n_labelled or math.isnan(size) or metric.needs == "class":
        return size
    wanted = [requirement.metric for requirement in minimums.values()]
    return size * gain(metric, estimator.expected, wanted)


def _of_no_cases(cohort: Cohort, metrics: Sequence[Metric]) -> Evaluation:
    """A cohort is empty if none of its rows could be scored, or if a period has no rows."""
    notes = {"undefined": "there are no cases"}
    best = {m.name: Estimate(estimator="auto", metric=m.name, notes=notes) for m in metrics}
    problems = [check for check in cohort.checks if check.is_problem]
    reasons = problems or [Message("too_few_cases", "There are no cases.")]
    return Evaluation(
        name=cohort.name,
        n_patients=cohort.unscored.everyone.count if cohort.unscored else 0,
        n_cases=0,
        n_labelled=0,
        is_measured=False,
        verdict="check_data" if problems else "collect_cases",
        reasons=reasons,
        scorecard=[Entry("data", "failed" if r.is_problem else "unknown", r) for r in reasons],
        flow=cohort.flow,
        checks=cohort.checks,
        estimates=list(best.values()),
        best=best,
        truth={},
        evidence={},
    )


def _class_distribution(
    cohort: Cohort, estimator: ModelEstimator, found: ModelEstimates
) -> FloatArray:
    """From labels for all; else as the user stated it; else from `auto` and any labels."""
    classes = len(cohort.target.outcome.class_names)
    labelled = estimator.labelled
    counts = np.bincount(labelled.outcomes.astype(int), labelled.weights, classes)
    if cohort.labels.are_for_all and counts.any():
        return np.asarray(counts / counts.sum())
    if cohort.target.prior is not None:
        return cohort.target.prior
    prevalence = found.best["prevalence"].estimate if "prevalence" in found.best else math.nan
    if not math.isnan(prevalence):
        return np.array([1 - prevalence, prevalence])
    guess = _GUESS_WORTH * estimator.expected.class_counts / estimator.expected.n
    return np.asarray((counts + guess) / (counts.sum() + _GUESS_WORTH))


def _remarks(
    auto: Auto, seen: Observations, found: ModelEstimates, headline: Metric
) -> Iterator[Message]:
    if any("contradicted" in row.notes for row in found.best.values()):
        text = "The labels disagree with what was expected without them, and count for more."
        yield Message("contradicted", text)
    if not found.evidence:
        yield from auto.advice(found.best[headline.name])
    elif not seen.n_labelled:
        yield Message("earlier_labels", "The estimates draw on earlier labels from this site.")


def _all_known(seen: Observations) -> bool:
    """Whether every case has a label, and none was censored."""
    labelled = seen.labelled
    return bool(seen.labels.known.all()) and labelled.weights is None and not labelled.is_interim


def _truth(
    by_model: Mapping[str, ModelEstimates],
    estimators: Mapping[str, ModelEstimator],
    metrics: Sequence[Metric],
) -> dict[str, dict[str, float]]:
    truth = {}
    for model, found in by_model.items():
        unmeasured = [metric for metric in metrics if metric.name not in found.measured]
        truth[model] = {m.name: m.value(estimators[model].labelled) for m in unmeasured}
        truth[model] |= {name: row.estimate for name, row in found.measured.items()}
    return truth
