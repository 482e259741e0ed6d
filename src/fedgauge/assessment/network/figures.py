"""What a summary keeps of one evaluation."""

import math

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.network.summary import (
    CohortSummary,
    Failure,
    Figure,
)
from fedgauge.assessment.task import Task
from fedgauge.estimators.bins import rounded
from fedgauge.estimators.measured import measured_size
from fedgauge.estimators.results import INTERVALS
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import CALIBRATION_SLOPE
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.metrics.small_sites import FEW_EVENTS, SLOPE_IN_ONE_STEP, usual_size

_BEYOND_DOUBT = 99.0  # standard errors, since JSON has no infinity
_DIGITS = 4  # of a figure that carries noise


def cohort_summary(task: Task, found: Evaluation, shared: SharedOutcomes) -> CohortSummary:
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
    rarer = math.inf if events is None else min(events, found.n_labelled - events)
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
        figures={m.name: _figure(m, found, shared, rarer) for m in metrics if is_sound},
    )


def scaled_up(sample: CohortSummary, n: int) -> CohortSummary:
    """What a sample shows of all `n` patients. Even their own values are known only roughly."""
    names = ("n", "n_labelled", "events", "n_missing", "n_unscored")
    counts = {name: getattr(sample, name) for name in names}
    changes = {name: count and round(count * n / sample.n) for name, count in counts.items()}
    figures = {
        name: figure.model_copy(update={"low": figure.future_low, "high": figure.future_high})
        for name, figure in sample.figures.items()
    }
    return sample.model_copy(
        update=changes | {"figures": figures, "reason_codes": [*sample.reason_codes, "sampled"]}
    )


def _finite(standard_errors: float) -> float:
    return round(min(standard_errors, _BEYOND_DOUBT), 2)


def _figure(metric: Metric, found: Evaluation, shared: SharedOutcomes, rarer: float) -> Figure:
    """`rarer` is the number of patients who had the rarer outcome."""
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
    if metric.needs == "risk" and rarer < FEW_EVENTS:
        numbers |= _of_small_site(metric, shared)
    if shared.noise and rarer < MIN_EVENTS and metric.about != "workload":
        numbers |= dict.fromkeys(["estimate", *INTERVALS], math.nan)  # it would be all noise
    if not math.isfinite(numbers.get("size", 0)):
        numbers["size"] = 0
    if shared.noise:
        numbers = {name: rounded(value, _DIGITS).item() for name, value in numbers.items()}
    return Figure(estimator=row.estimator, **numbers)


def _of_small_site(metric: Metric, shared: SharedOutcomes) -> dict[str, float]:
    metric = SLOPE_IN_ONE_STEP if metric is CALIBRATION_SLOPE else metric
    sample = shared.labelled_with_unscored if metric.counts_unscored else shared.labelled
    size = usual_size(metric, sample)
    if noisy := shared.noise.get(metric.name):
        if math.isnan(noisy.value):
            return {"size": 0}
        return {"value": noisy.value, "size": size / noisy.design_effect, "noise": noisy.variance}
    return {"value": metric.statistic(sample).value, "size": size}
