"""Making a hospital's summary, by the same evaluation as its own report."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedgauge.assessment.cohort import Cohort, as_shared
from fedgauge.assessment.cohorts import cohort_of
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.network.secret_sample import needs_sample, secret_sample
from fedgauge.assessment.network.summary import (
    CohortSummary,
    Failure,
    Figure,
    ModelSummary,
    Rule,
    Summary,
)
from fedgauge.assessment.network.terms import terms_of
from fedgauge.assessment.part import Part
from fedgauge.assessment.result import Result, assess_part
from fedgauge.assessment.several import overall
from fedgauge.assessment.task import Task
from fedgauge.disclosure.budget import Budget
from fedgauge.estimators.bins import rounded
from fedgauge.estimators.measured import measured_size
from fedgauge.estimators.results import INTERVALS
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC
from fedgauge.records import fingerprint
from fedgauge.release.known_sites import MAX_FLATTERY, KnownSite
from fedgauge.scores import RiskScores

_SHARE_BESIDE_GROUPS = 0.5  # of the budget, for the whole hospital
_BEYOND_DOUBT = 99.0  # standard errors, since JSON has no infinity
_DIGITS = 4  # of a figure that carries noise


def summary_of(
    site: str, parts: Sequence[tuple[Task, Part]], budget: Budget | None, min_cell: int
) -> tuple[Summary, list[Message]]:
    """Summarise a hospital, and return its data checks too, which must stay at the hospital.

    Parameters
    ----------
    parts : sequence of (Task, Part)
        The hospital's rows, for each model or finding.
    budget : Budget or None
        What the summary may reveal of a patient. None allows exact figures.
    min_cell : int
        A group of fewer patients is not named.
    """
    shown = parts
    is_exact = budget is None
    if budget and any(needs_sample(task) for task, _ in parts):
        shown, budget = secret_sample(parts, budget), None
    models = {}
    wholes = []
    for (task, part), (_, sample) in zip(parts, shown, strict=True):
        task = _with_min_cell(task, part, min_cell)
        share = budget and budget.part(1 / len(parts))
        models[task.name], result = _of_model(site, task, part, sample, share)
        wholes.append((task, result.whole))
    target = result.cohorts[""].target
    decisions = task.outcome.decisions(target.scores, target.main_index)
    heights = decisions.predicted if decisions.ranking is None else decisions.ranking
    # Means of fifths show no patient's own score, and need no outcome.
    fifths = [rounded(each.mean()) for each in np.array_split(np.sort(heights), 5) if len(each)]
    summary = Summary(
        site=site,
        exact=is_exact,
        terms=terms_of([task for task, _ in parts]),
        scores=fingerprint(len(heights), fifths),
        verdict=overall(wholes)[0],
        models=models,
    )
    return summary, list(dict.fromkeys(check for _, whole in wholes for check in whole.checks))


def _with_min_cell(task: Task, part: Part, min_cell: int) -> Task:
    is_here = np.zeros(len(task.cases), dtype=bool)
    is_here[part.counted] = True
    groups = {name: rows[is_here[rows]] for name, rows in task.groups.items()}
    count = task.cases.patients_among
    groups = {name: rows for name, rows in groups.items() if count(rows).count >= min_cell}
    card = task.card.model_copy(update={"min_cell": max(min_cell, task.card.min_cell)})
    return replace(task, groups=groups, card=card)


def _of_model(
    site: str, task: Task, everyone: Part, part: Part, budget: Budget | None
) -> tuple[ModelSummary, Result]:
    """`part` is `everyone`, or a secret sample of them."""
    shortcoming = task.outcome.shortcoming(part.labels)
    cohort = cohort_of(task, site, part, task.prior, use_labels=not shortcoming)
    checked = cohort if part is everyone else cohort_of(task, site, everyone, task.prior)
    checks = [*task.about_file(), *checked.checks]
    if shortcoming:
        checks.append(
            Message("short_follow_up", f"No outcome was used, since {shortcoming}", "caution")
        )
    cohort = replace(cohort, checks=checks)

    # A patient is in one group of each column, or in more if their rows differ.
    patients = [np.unique(task.cases.patients[rows]) for rows in task.groups.values()]
    most_groups = (
        np.unique(np.concatenate(patients), return_counts=True)[1].max() if patients else 0
    )
    share = _SHARE_BESIDE_GROUPS if most_groups else 1
    shared: dict[str, SharedOutcomes] = {}

    def protected(cases: Cohort) -> Cohort:
        own = (1 - share) / most_groups if cases.is_subgroup else share
        cases, shared[cases.name if cases.is_subgroup else ""] = as_shared(
            cases, budget and budget.part(own)
        )
        return cases

    result = assess_part(task, part, cohort, {}, as_shared=protected)
    whole = _of_cohort(task, result.whole, shared[""])
    groups = {group.name: _of_cohort(task, group, shared[group.name]) for group in result.groups}
    if part is not everyone:
        whole = _scaled(whole, everyone.all_patients.count)
        groups = {
            name: _scaled(group, task.cases.patients_among(task.groups[name]).count)
            for name, group in groups.items()
        }
    if shortcoming:
        whole = whole.model_copy(update={"reason_codes": ["short_follow_up", *whole.reason_codes]})
    required = {*task.minimums.values(), *result.whole.required}
    summary = ModelSummary(
        rules=sorted(map(Rule.of, required), key=lambda rule: (rule.trivial_rule, rule.metric)),
        whole=whole,
        groups=groups,
        known=_for_release(task, cohort, shared[""], whole),
    )
    return summary, result


def _of_cohort(task: Task, found: Evaluation, shared: SharedOutcomes) -> CohortSummary:
    """No message's text is kept, since a data check may quote a patient's value."""
    # An example threshold would differ from hospital to hospital.
    metrics = [
        metric
        for metric in shared.outcome.metrics
        if (task.outputs.has_threshold or not metric.uses_threshold) and found.n_cases
    ]
    is_sound = found.verdict != "check_data" or found.reasons[0].code == "unknown_outcomes"
    events = None
    if found.n_labelled and shared.outcome.positive_class is not None and is_sound:
        had_event = shared.labels.classes == shared.decisions.positive
        events = shared.patients.count_with(had_event)
        if shared.noise:  # stand-ins are dealt to rows, whichever patient those are of
            events = round(found.n_labelled * had_event.sum() / shared.labels.known.sum())
    return CohortSummary(
        n=found.n_patients,
        n_labelled=found.n_labelled,
        events=events,
        n_missing=shared.labels.n_missing,
        n_unscored=len(shared.unscored.labels.classes) if shared.unscored else 0,
        verdict=found.verdict,
        reason_codes=list(dict.fromkeys(reason.code for reason in found.reasons)),
        failure_z=_finite(found.failure_z),
        failures=[
            Failure(code=e.message.code, metric=e.message.metric, clarity=_finite(e.clarity))
            for e in found.scorecard
            if e.standing == "failed" and not e.group
        ],
        figures={m.name: _figure(m, found, shared) for m in metrics if is_sound},
    )


def _scaled(sample: CohortSummary, n: int) -> CohortSummary:
    """What a sample shows of all `n` patients. Even their own values are known only roughly."""
    names = ("n", "n_labelled", "events", "n_missing", "n_unscored")
    counts = {name: getattr(sample, name) for name in names}
    changes = {name: count and round(count * n / sample.n) for name, count in counts.items()}
    figures = {
        name: figure.model_copy(update={"low": figure.future_low, "high": figure.future_high})
        for name, figure in sample.figures.items()
    }
    return sample.model_copy(update=changes | {"figures": figures})


def _finite(standard_errors: float) -> float:
    return round(min(standard_errors, _BEYOND_DOUBT), 2)


def _figure(metric: Metric, found: Evaluation, shared: SharedOutcomes) -> Figure:
    row = found.best[metric.name]
    numbers = {name: getattr(row, name) for name in ("estimate", *INTERVALS)}
    if metric.about == "workload":
        size = measured_size(metric, metric.statistic(shared.everyone))
        numbers |= {"value": row.estimate, "size": size}
    elif evidence := found.evidence.get(metric.name):
        allowance = shared.allowance(metric)
        numbers |= {"value": evidence.value, "size": evidence.size}
        numbers |= {"down": allowance.down, "up": allowance.up}
        if noisy := shared.noise.get(metric.name):
            numbers["value"] += noisy.value - noisy.inside(metric)
            numbers["size"] *= noisy.size / noisy.size_with_noise(metric)
            numbers |= {"noise": noisy.variance, "low": row.future_low, "high": row.future_high}
    if not math.isfinite(numbers.get("size", 0)):
        numbers["size"] = 0
    if shared.noise:
        numbers = {name: rounded(value, _DIGITS).item() for name, value in numbers.items()}
    return Figure(estimator=row.estimator, **numbers)


def _for_release(
    task: Task, cohort: Cohort, shared: SharedOutcomes, whole: CohortSummary
) -> KnownSite | None:
    """A release learns only from sound data, in which what is missing cannot flatter the model."""
    summary, scores = task.summary, cohort.target.scores
    if not (isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)):
        return None
    is_as_released = task.plan.per_patient == task.card.per_patient and not summary.recalibration
    auc = whole.figures.get(AUC.name)
    if not is_as_released or auc is None or auc.down > MAX_FLATTERY:
        return None
    known = KnownSite.of(scores, shared, summary.federation.centre, task.card.min_cell)
    if known and known.measured and task.stated_threshold is not None:
        return known.model_copy(update={"measured": {AUC.name: known.measured[AUC.name]}})
    return known
