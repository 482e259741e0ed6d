"""Making a hospital's summary, by the same evaluation as its own report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.cohort import Cohort, as_shared
from fedgauge.assessment.cohorts import cohort_of
from fedgauge.assessment.network.figures import cohort_summary, scaled_up
from fedgauge.assessment.network.secret_sample import needs_sample, secret_sample
from fedgauge.assessment.network.summary import (
    CohortSummary,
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
from fedgauge.disclosure.cells import pooled_cells
from fedgauge.estimators.bins import rounded
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.messages import Message
from fedgauge.metrics.registry import AUC, OE_RATIO
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.records import fingerprint
from fedgauge.release.known_sites import MAX_FLATTERY, KnownSite
from fedgauge.scores import RiskScores

_SHARE_BESIDE_GROUPS = 0.5  # of the budget, for the whole hospital
_MANY_EXPECTED = 25  # events, of which chance cannot leave under `MIN_EVENTS`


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
        task = _with_min_cell(task, part, min_cell, is_exact)
        share = budget and budget.part(1 / len(parts))
        models[task.name], result = _of_model(site, task, part, sample, share)
        wholes.append((task, result.whole))
    target = result.cohorts[""].target
    decisions = task.outcome.decisions(target.scores, target.main_index)
    heights = decisions.predicted if decisions.ranking is None else decisions.ranking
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


def _with_min_cell(task: Task, part: Part, min_cell: int, is_exact: bool) -> Task:
    is_here = np.zeros(len(task.cases), dtype=bool)
    is_here[part.counted] = True
    groups = {name: rows[is_here[rows]] for name, rows in task.groups.items()}
    sizes = {name: task.cases.patients_among(rows).count for name, rows in groups.items()}
    groups = {name: rows for name, rows in groups.items() if sizes[name] >= min_cell}
    # Without noise, the whole less the other groups would give the outcomes of a small one.
    for column in {name.partition("=")[0] for name in sizes} if is_exact else ():
        names = [name for name in sizes if name.startswith(f"{column}=") and sizes[name]]
        for place in pooled_cells(np.array([sizes[name] for name in names]), min_cell):
            groups.pop(names[place], None)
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
        return (
            cases
            if cases.is_subgroup
            else _checked_for_one_outcome(cases, shared[""], task.plan.accept)
        )

    result = assess_part(task, part, cohort, {}, as_shared=protected)
    whole = cohort_summary(task, result.whole, shared[""])
    groups = {
        group.name: cohort_summary(task, group, shared[group.name]) for group in result.groups
    }
    if part is not everyone:
        whole = scaled_up(whole, everyone.all_patients.count)
        groups = {
            name: scaled_up(group, task.cases.patients_among(task.groups[name]).count)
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


def _checked_for_one_outcome(
    cohort: Cohort, shared: SharedOutcomes, accept: Sequence[str]
) -> Cohort:
    """Outcomes that were never filled in would pass for a small hospital's, and be pooled."""
    labelled = shared.labelled
    risk = labelled.decisions.risk
    if not labelled.n or risk is None or OE_RATIO not in shared.outcome.metrics:
        return cohort
    for which, expected, seen in (
        ("had", risk, labelled.events),
        ("did not have", 1 - risk, 1 - labelled.events),
    ):
        n_expected, n_seen = (
            shared.n_labelled * np.mean(each * labelled.each_weight) for each in (expected, seen)
        )
        if n_expected >= _MANY_EXPECTED and n_seen < MIN_EVENTS:
            text = (
                f"Hardly any patient {which} the outcome, where the risks imply about "
                f"{n_expected:,.0f}. Check the outcome column."
            )
            found = overruled([Message("one_outcome", text, "problem")], accept)
            return replace(cohort, checks=[*cohort.checks, *found])
    return cohort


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
