"""Adapting a release's risks to one site."""

import logging
import math
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from scipy import special

from fedgauge.api.asking import settle_patients, with_labels
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_release
from fedgauge.api.releases import free_folder
from fedgauge.api.sharing import budget_of
from fedgauge.assessment.cohort import Cohort, as_shared
from fedgauge.assessment.cohorts import cohort_of, judged, release_evidence
from fedgauge.assessment.completeness import missing_in_words
from fedgauge.assessment.evaluation import evaluate
from fedgauge.assessment.part import Part
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole, prepared, refuse_unusable_scores
from fedgauge.disclosure.budget import Budget
from fedgauge.disclosure.cells import cases_per_cell
from fedgauge.errors import InputError
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.risk import recalibration
from fedgauge.estimators.risk.recalibration import Recalibration
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.estimators.risk.source import RiskSource, RiskSummary
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.reading import Data
from fedgauge.metrics.registry import PREVALENCE
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Labels
from fedgauge.plans.options import Plan
from fedgauge.records import Json
from fedgauge.release.derived import derived_release
from fedgauge.release.folder import Release
from fedgauge.release.known_sites import with_caution
from fedgauge.release.score_column import ScoreSummary
from fedgauge.scores import RiskScores

logger = logging.getLogger(__name__)

_MAX_LEVEL_DOUBT = math.log(1.25)  # in log odds
_SHARE_FOR_FIT = 0.5  # of the budget; the rest is for what the labels show at the new threshold


@command("recalibrate")
def recalibrate(
    release: str | PathLike[str], data: Data, output: str | PathLike[str], *, plan: Plan
) -> Path:
    """Write a new release for a table, whose risks fit this site.

    The level and slope are fitted to the labels, and shrunk where those are few. With a
    `prevalence`, or `level_only`, the slope stays. The new release carries what the labels showed
    of the model, which recalibration cannot improve.

    Parameters
    ----------
    release, data
        As for `assess`.
    output : path
        The new release's folder.

    Returns
    -------
    pathlib.Path
        The new release's folder.

    Examples
    --------
    >>> local = fedgauge.recalibrate("release", "patients.csv", "local", prevalence=0.25)
    >>> round(float(fedgauge.predict(local, "patients.csv").risk.mean()), 3)
    0.25
    """
    path = free_folder(
        output, lambda card: bool(card.parent), plan.force, [release, data, plan.labels]
    )
    parent = Release.open(Path(release))
    if parent.card.is_classifier or parent.card.findings:
        raise InputError(
            f"{release}: is for images, classes or findings, and only a table's one risk can be "
            "recalibrated. Make a release from one column that fedgauge predict writes."
        )
    tasks = open_release(release, data, plan)
    tasks[0].require_outcomes_not_needed("Recalibration")
    if plan.prevalence is None:
        tasks = with_labels(tasks)
    else:
        settle_patients(tasks)
    task, part = prepared(*tasks)
    cohort = cohort_of(task, task.site_name, part, prior=None)
    log_account(task.cases.name, task.cases.account)
    refuse_unusable_scores(task, cohort.checks)
    for check in (*task.about_file(), *cohort.checks):
        if check.is_problem:
            raise InputError(
                f"{task.cases.name}: {check.text} Mend it, or add --accept {check.code}."
            )

    budget = budget_of(plan)
    fitted, basis = _fit(task, part, cohort, budget and budget.part(_SHARE_FOR_FIT))
    fitted = _with_evidence(fitted, task, part, cohort, budget and budget.part(1 - _SHARE_FOR_FIT))
    applied = _in_words(fitted, task.summary)
    text = f"Recalibrated for {task.site_name} to {basis}: {applied}. It is for that site alone."
    # The threshold is now a recalibrated risk, which no longer corresponds to the same score.
    cleared: Json = {"score_threshold": None} if parent.card.from_scores else {}
    changes = {"parent": parent.id, "recalibration": text} | cleared
    if task.plan.per_patient != parent.card.per_patient:
        raise InputError("--per-patient must be as it was for the release. Leave it out.")
    if plan.prevalence is None:
        changes["cautions"] = with_caution(parent.card, is_exact=plan.exact)
    card = parent.card.model_copy(update=changes)
    assert isinstance(task.summary, RiskSummary)
    summary = task.summary.model_copy(update={"recalibration": fitted} | cleared)
    derived_release(parent, card, summary).write(path)
    return path


def _in_words(fitted: Recalibration, summary: object) -> str:
    """The intercept and slope that turn the model's original output into the new log odds."""
    ends = np.array([0.0, 1.0])
    term = "the log odds of the original release's risk"
    if isinstance(summary, ScoreSummary):
        scale = summary.scale
        ends = summary.calibration.log_odds((ends - scale.centre) / scale.spread)
        term = scale.formula()
    intercept, at_one = fitted.apply(ends)
    slope = at_one - intercept
    return f"the new log odds are intercept {intercept:#.4g} + slope {slope:#.4g} × {term}"


def _refuse_if_too_many_are_missing(task: Task, labels: Labels) -> None:
    """The level of risk is fitted to the known outcomes, so the missing must not matter much."""
    if not labels.n_missing:
        return
    whole = assess_whole(task).whole
    assert whole.estimator is not None
    prevalence = whole.best[PREVALENCE.name].estimate
    low, high = whole.estimator.allowance(PREVALENCE).plausible(prevalence, prevalence)
    if np.abs(special.logit([low, high]) - special.logit(prevalence)).max() > _MAX_LEVEL_DOUBT:
        raise InputError(
            f"{task.cases.name}: {labels.n_missing:,} outcomes are missing, so the share with the "
            f"outcome may be anywhere from {low:.1%} to {high:.1%}, and the new risks could be "
            "far off. Find those outcomes, or give --prevalence. If the known ones really are "
            "a random sample, add --labels-are-random."
        )


def _fit(
    task: Task, part: Part, cohort: Cohort, budget: Budget | None
) -> tuple[Recalibration, str]:
    """Fit the level and slope, and say what they were fitted to."""
    scores = cohort.target.scores
    patients = cohort.target.patients
    assert isinstance(scores, RiskScores) and isinstance(task.summary, RiskSummary)
    prevalence = task.plan.prevalence
    slope = task.summary.recalibration.slope if task.summary.recalibration else 0.0
    if prevalence is not None and patients.count >= MIN_PATIENTS:
        basis = f"a stated prevalence of {prevalence:.1%}"
        return recalibration.to_prevalence(scores, prevalence, slope), basis

    # Labels that the release has seen before are no test of it, but they can still be fitted.
    observed = judged(task, part, None)[1]
    n_labelled = patients.count_with(observed.known)
    if n_labelled < MIN_PATIENTS or not {0, 1} <= set(observed.classes.tolist()):
        raise InputError(
            f"{task.cases.name}: has {patients.count} patients and {n_labelled} labels. "
            f"Recalibrating needs {MIN_PATIENTS} labels with both outcomes among them, or as many "
            "patients and --prevalence."
        )
    _refuse_if_too_many_are_missing(task, cohort.labels)
    source = task.source_from(task.summary.model_copy(update={"recalibration": None}))
    assert isinstance(source, RiskSource)
    # The threshold has no part in the fit, and would only add noise.
    unflagged = replace(cohort.target, scores=replace(scores, raw_threshold=np.inf))
    labels = SharedOutcomes.of(unflagged, observed, budget).classes
    fitted = recalibration.to_labels(
        scores, labels, patients, source.effects, slope if task.plan.level_only else None
    )
    if missing := missing_in_words(cohort):
        logger.warning("The fit leaves out %s. If they differ, the new risks are biased.", missing)
    return fitted, f"{n_labelled:,} labels" + (f", leaving out {missing}" if missing else "")


def _with_evidence(
    fitted: Recalibration, task: Task, part: Part, cohort: Cohort, budget: Budget | None
) -> Recalibration:
    """Add what the site's labels showed of the model, and a fingerprint of their patients."""
    summary = task.summary
    scores = cohort.target.scores
    assert isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)
    earlier = summary.recalibration
    _, labels, rows = judged(task, part, None)
    known = labels.known
    sketch = None
    if known.any():
        cell = cases_per_cell(cohort.target.patients.cases(known), task.card.min_cell)
        sketch = Sketch.of(scores.covariates.values[known], rows[known], cell)

    # The new risks flag other patients, so of earlier evidence only that on the ranking holds.
    ranking: dict[str, Measurement] = {
        name: evidence for name, evidence in release_evidence(task).items() if name == "auc"
    }
    new_scores = replace(scores, delivered_risk=fitted.risk(scores.log_odds), raw_threshold=None)
    new_scores = replace(new_scores, threshold=summary.threshold)
    new_cohort = replace(cohort, target=replace(cohort.target, scores=new_scores))
    found = evaluate(
        as_shared(new_cohort, budget)[0],
        task.source_from(summary.model_copy(update={"recalibration": fitted})),
        earlier=ranking,
        metrics=task.outcome.label_free_metrics,
    )
    return fitted.model_copy(
        update={
            "fitted_on": sketch,
            "earlier_fits": earlier.sketches if earlier else [],
            "evidence": found.evidence,
        }
    )
