"""Turning a table of a model's scores and outcomes into the contents of a release."""

import logging
from dataclasses import replace

import numpy as np

from fedgauge.api.asking import with_labels
from fedgauge.api.opening import open_scores
from fedgauge.api.settings_release import release_of_settings
from fedgauge.api.sharing import budget_of
from fedgauge.assessment.checks.codes import UNUSABLE
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.checks.scores import faults
from fedgauge.assessment.cohorts import judged
from fedgauge.assessment.completeness import missing_in_words
from fedgauge.assessment.part import part_of
from fedgauge.assessment.sites import rows_by_site
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole
from fedgauge.disclosure.budget import Budget
from fedgauge.errors import InputError
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Minimum
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters.groups import Purpose
from fedgauge.parameters.study import Study
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.records import IntArray, Json, plain
from fedgauge.release.class_scores import ClassScoreSchema, release_from_class_scores
from fedgauge.release.findings import FindingsSchema, release_of_findings
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.from_scores import ScoreTable, release_from_scores
from fedgauge.release.known_sites import MAX_FLATTERY
from fedgauge.scores import ClassScores, RiskScores

logger = logging.getLogger(__name__)

_SHARE_FOR_TIMING = 0.2  # of the budget, for how early the events come


def contents_from_scores(data: Data, plan: Plan) -> ReleaseContents:
    """Make the release that the plan and the columns of `data` call for."""
    if len(plan.score_column) > 1:
        raise InputError("A release is of one model, so give one --score-column.")
    tasks = with_labels(open_scores(data, plan, is_for_release=True))
    first = tasks[0]
    table = first.cases.table
    if plan.site_column:
        table.column(plan.site_column, "the site")
    log_account(table.source, dict.fromkeys(m for task in tasks for m in task.cases.account))
    budget = budget_of(plan)
    if first.outcome.needs_outcomes:
        return release_of_settings(first, _settings(first), budget)
    if first.outputs.class_names:
        return _with_what_is_missing(_of_classes(first, budget), first)
    if not first.outputs.findings:
        contents = _with_what_is_missing(_of_one_score(first, table, budget), first)
        return _with_what_counting_shows(contents, first)

    # One finding's outcomes and scores must not be described as another's predictors.
    roles = {task.name: _role_columns(task) for task in tasks}
    findings = {}
    for task in tasks:
        others = set().union(*roles.values()) - roles[task.name]
        narrowed = replace(table, cells=table.cells.drop(columns=list(others)))
        contents = _of_one_score(task, narrowed, budget and budget.part(1 / len(tasks)))
        findings[task.name] = _with_what_is_missing(contents, task)
    schema = FindingsSchema(
        score=first.model or "",
        label=plan.label_column or LABEL,
        id_column=plan.id_column,
        with_images=first.cases.images is not None,
    )
    return release_of_findings(findings, schema)


def _with_what_is_missing(contents: ReleaseContents, task: Task) -> ReleaseContents:
    """State on the card how many of the validation rows lacked a score or an outcome.

    If those could plausibly have flattered the model, it cannot pass elsewhere without labels.
    """
    assert task.cases.scores is not None
    if (task.cases.scores.is_scored & task.labels.known & ~task.cases.lacks_id).all():
        return contents
    result = assess_whole(task, with_details=False)
    without_id = [check for check in result.whole.checks if check.code == "no_id"]
    _refuse_faults(without_id, task)
    parts = [missing_in_words(result.cohorts[""])]
    parts += [f"{check.count:,} rows without an id" for check in without_id]
    if not (missing := " and ".join(filter(None, parts))):
        return contents
    card = contents.card
    text = f"The figures of this release leave out {missing} in the validation data."
    if all(each.down <= MAX_FLATTERY for each in result.whole.allowances.values()):
        change: Json = {"cautions": [*card.cautions, text]}
    else:
        text += " They may flatter the model, so only a site's own labels can show it suitable."
        change = {"objections": [*card.objections, ("lost_patients", text)]}
    return replace(contents, card=card.model_copy(update=change))


def _with_what_counting_shows(contents: ReleaseContents, task: Task) -> ReleaseContents:
    """A maximum that only reflects the length of stay must not pass elsewhere without labels."""
    if task.plan.per_patient in (None, "first"):
        return contents
    doubts = [
        (reason.code, "The model is not clearly better than counting a patient's scores.")
        for reason in assess_whole(task, with_details=False).whole.reasons
        if (reason.code, reason.metric) == ("no_better_than_constant", "auc")
    ]
    objections = [*contents.card.objections, *doubts[:1]]
    return replace(contents, card=contents.card.model_copy(update={"objections": objections}))


def _role_columns(task: Task) -> set[str]:
    assert task.cases.scores is not None
    names = [*task.cases.scores.columns, *task.outcome.export_columns]
    return set(filter(None, map(task.cases.table.find, names)))


def _settings(task: Task) -> Study:
    """A release from scores is built by a study's code, which takes its settings in this form."""
    plan = task.plan
    coding = _coding(task)
    purpose = {name: getattr(plan, name) for name in Purpose.model_fields}
    study = Study.parse(
        {"min_cell": plan.min_cell, "simulated": plan.simulated, "purpose": purpose}
    )
    columns = {"label_column": coding.column, "id_column": task.cases.patient_column}
    labels = {"positive_labels": coding.positive, "negative_labels": coding.negative}
    return study.model_copy(update=columns | labels)


def _coding(task: Task) -> Outcome:
    coding = task.columns_of(task.cases.table).coding
    return coding.model_copy(update={"column": task.outcome.label_column})


def _minimum(task: Task) -> Minimum:
    return {name: wanted.stored() for name, wanted in task.minimums.items()}


def _score_scale(task: Task) -> str:
    given = task.cases.scores
    assert given is not None
    return task.plan.score_scale or ("probability" if given.are_probabilities else "points")


def _of_one_score(task: Task, table: Table, budget: Budget | None) -> ReleaseContents:
    cases = task.cases
    assert cases.scores is not None
    (column,) = cases.scores.columns
    read_scores(table, column, in_percent=task.plan.score_scale == "percent")  # which refuses text
    values = cases.scores.values[:, 0]
    rows = _usable_rows(task)
    found = faults(column, values[rows], task.labels.classes[rows], standard_errors=0)
    _refuse_faults(list(found), task)

    target, labels, rows = judged(task, part_of(task, rows), None)
    outcome = task.outcome
    assert isinstance(outcome, Binary) and isinstance(target.scores, RiskScores)
    settings = {}
    if (labels.classes == 1).any():  # without any event, the release is refused below
        if shortcoming := outcome.shortcoming(labels):
            raise InputError(f"{table.source}: {shortcoming}")
        rng, deviation = np.random.default_rng(0), 0.0
        if budget and labels.times is not None:
            for_timing = budget.part(_SHARE_FOR_TIMING)
            budget = budget.part(1 - _SHARE_FOR_TIMING)
            rng = for_timing.generator(target.scores.raw, labels.times * (2 * labels.classes - 1))
            deviation = for_timing.deviation
        columns = task.columns_of(table.rows(rows))
        settings = outcome.settings_to_store(columns, labels, lambda n: rng.normal(0, deviation, n))
    site_column = task.plan.site_column
    sites = rows_by_site(table.rows(rows), site_column) if site_column else {}
    given = ScoreTable(
        table=table.with_column(column, values).rows(rows),
        study=_settings(task),
        outcome=outcome,
        score_column=column,
        score_scale=_score_scale(task),
        site_column=site_column,
        scores=target.scores.raw,
        observed=labels,
        patients=target.patients,
        rows=rows,
        sites={name: places for name, places in sites.items() if name},
        budget=budget,
        images=None if cases.images is None else plain(cases.images.usual_schema),
    )
    return release_from_scores(
        given,
        task.stated_threshold,
        _minimum(task),
        task=outcome.task_in_words(column),
        outcome_settings=settings,
        per_patient=task.plan.per_patient,
    )


def _of_classes(task: Task, budget: Budget | None) -> ReleaseContents:
    cases = task.cases
    if task.plan.site_column:
        raise InputError(
            "A release of several classes lists no sites, so --site-column has no effect. Leave it "
            "out."
        )
    if cases.images is not None:
        assert isinstance(task.scores, ClassScores)
        scores = replace(task.scores, features=cases.images.descriptors)
        task = replace(task, run_model=lambda: scores)
    part = part_of(task, _usable_rows(task))
    _refuse_faults([*task.about_file(), *part.data.run(part.labels.classes)], task)
    target, labels, _ = judged(task, part, None)
    known = labels.known  # a patient whose images disagree has no label
    assert isinstance(target.scores, ClassScores)
    schema = ClassScoreSchema(
        class_names=task.outcome.class_names,
        score=task.model or "",
        outcome=_coding(task),
        id_column=task.plan.id_column,
    )
    return release_from_class_scores(
        cases,
        schema,
        target.scores.cases(known),
        labels.classes[known],
        target.patients.cases(known),
        target.outcome,
        _settings(task),
        _minimum(task),
        budget,
        task=task.outcome.task_in_words(schema.score),
        score_scale=_score_scale(task),
        threshold=task.stated_threshold,
        per_patient=task.plan.per_patient,
    )


def _usable_rows(task: Task) -> IntArray:
    cases = task.cases
    assert cases.scores is not None
    if not cases.table.find(task.outcome.label_column):
        cases.table.require(task.outcome.label_column, task.outcome.missing_labels_remedy().lower())
    rows = np.flatnonzero(cases.scores.is_scored & task.labels.known)
    if not len(rows):
        raise InputError(f"{cases.table.source}: 0 rows have a score and an outcome.")
    if len(rows) < len(cases):
        logger.warning("Left out %d rows that lack a score or an outcome.", len(cases) - len(rows))
    return rows


def _refuse_faults(checks: list[Message], task: Task) -> None:
    source = task.cases.table.source
    for fault in overruled(checks, task.plan.accept):
        if fault.code in UNUSABLE and (fault.is_problem or fault.accepted):
            raise InputError(f"{source}: {fault.text}")
        if fault.is_problem:
            raise InputError(
                f"{source}: {fault.text} If the data are right as they are, add --accept "
                f"{fault.code}."
            )
