"""Opening a site's data as tasks: for a release, for its own scores, or as a predictions file.

There is a task for each model or finding, and usually just one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fedgauge.assessment.criteria import threshold_of, written_threshold
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError, listing
from fedgauge.estimators.labels_only import NoSource
from fedgauge.inputs import limits
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.reading import Data, read_cases, require_data
from fedgauge.inputs.predictions import read_predictions
from fedgauge.inputs.tables.score_layout import ScoreLayout, suffixes
from fedgauge.messages import Message
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.plans.defaults import LABEL, SCORE, with_prefix
from fedgauge.plans.options import Plan
from fedgauge.plans.reading import with_defaults
from fedgauge.release.class_scores import ClassScorePredictor, ClassScoreSchema
from fedgauge.release.findings import FindingsSchema
from fedgauge.release.folder import SCHEMA, Release
from fedgauge.release.loading import open_predictor
from fedgauge.release.model_card import ModelCard, ModelKind
from fedgauge.release.predictor import Predictor
from fedgauge.release.unreleased import PredictionsFile, ScoreColumn
from fedgauge.suggestions.questions import ask_about_percentages, ask_about_score_columns


def open_release(path: str | PathLike[str], data: Data, plan: Plan) -> list[Task]:
    """Verify the release in the folder `path`, and read `data` as its model needs them."""
    if not isinstance(path, str | PathLike):
        require_data(path)
        raise InputError("The release must be a folder. Without one, use fedgauge.validate.")
    release = Release.open(Path(path))
    require_data(data)
    if len(plan.score_column) > 1:
        raise InputError("A release is of one model, so give one --score-column.")
    plan = replace(plan, per_patient=plan.per_patient or release.card.per_patient)
    if release.card.score_scale == "percent":  # which decides how the threshold is read too
        plan = replace(plan, score_scale=plan.score_scale or "percent")
    plan = with_defaults(plan, release.card.options)
    if (window := release.card.options.get("window", plan.window)) != plan.window:
        raise InputError(
            f"--window is {plan.window:g}, but this release is for a window of {window:g} hours. "
            "Leave --window out, or use fedgauge validate."
        )
    outcome = release.card.outcome_with_settings()
    if outcome is not None and outcome.needs_outcomes:  # its release holds only those options
        (task,) = open_scores(data, plan)
        return [replace(task, release=release, card=release.card, model=None)]
    if not release.card.findings:
        threshold = threshold_of(plan)
        predictor = open_predictor(release, threshold, plan)
        cases = predictor.read(data, plan)
        outputs = _outputs(predictor, cases, plan, release.card)
        return [Task.of(plan, predictor, cases, outputs, release.card, release=release)]

    schema = release.read(FindingsSchema, SCHEMA)
    (prefix,) = plan.score_column or (schema.score,)
    names = release.card.findings
    columns = [with_prefix(prefix, name) for name in names]
    shared = read_cases(data, plan, columns, schema.id_column, schema.with_images)
    tasks = []
    for (name, of_finding), column in zip(release.findings().items(), columns, strict=True):
        threshold = threshold_of(plan, name, names)
        predictor = open_predictor(of_finding, threshold, plan)
        cases = predictor.read(shared, replace(plan, score_column=(column,)))
        outputs = _outputs(predictor, cases, plan, release.card, name, names)
        outputs = replace(outputs, finding=name, findings=names, label_column=schema.label)
        card = of_finding.card
        tasks.append(Task.of(plan, predictor, cases, outputs, card, release=release, names=names))
    return tasks


def _outputs(
    predictor: Predictor,
    cases: Cases,
    plan: Plan,
    card: ModelCard,
    name: str | None = None,
    names: Sequence[str] = (),
) -> ModelOutputs:
    threshold = written_threshold(plan, name, names)
    _refuse_percent_of_points(cases, plan, threshold or "")
    return replace(
        predictor.outputs(cases, plan),
        threshold_is_stated=threshold is not None,
        label_column=predictor.coding.column,
        outcome_type=card.outcome_type,
        outcome_settings=card.outcome_settings,
    )


def _refuse_percent_of_points(cases: Cases, plan: Plan, threshold: str) -> None:
    """A sign of percent divides a number by 100, which has no meaning for a score in points."""
    given = cases.scores
    if given is None or given.are_probabilities:
        return
    where = f'{cases.table.source}: the score "{given.columns[0]}"'
    if plan.score_scale == "points" and any(note.code == "percentages" for note in cases.account):
        raise InputError(
            f"{where} is written in percent, so it is no points. Correct --score-scale."
        )
    if threshold.endswith("%") and len(given.columns) == 1 and given.is_scored.any():
        raise InputError(
            f"{where} is read as points, so the threshold cannot be {threshold}. If the score is a "
            "risk in percent, give --score-scale percent. Otherwise give the threshold in points, "
            "without the sign."
        )


def open_scores(data: Data, plan: Plan, is_for_release: bool = False) -> list[Task]:
    """Read a table with one model's scores, or with a column or a prefix for each of several.

    If it `is_for_release`, the release will give the score a risk and a threshold.
    """
    if plan.network:
        raise InputError("--network is for a release, so it has no effect here. Leave it out.")
    models = list(plan.score_column) or [SCORE]
    outcomes = [plan.label_column or LABEL, plan.time_column, plan.event_column]
    outcomes += [plan.score_time_column, plan.event_time_column]
    expected = [*models, *filter(None, outcomes)]
    cases = read_cases(data, plan, expected, with_images=True, numeric=models)
    first, *others = (_layout(cases, model, plan) for model in models)
    is_same = all((o.kind, set(o.names)) == (first.kind, set(first.names)) for o in others)
    if others and (first.kind == "findings" or not is_same):
        raise InputError(
            f"{cases.table.source}: only models of the same outcome or classes can be compared. "
            "For findings, compare one at a time: name its columns with --score-column and "
            "--label-column."
        )
    are_findings = first.kind == "findings"
    names = first.names if are_findings else models
    tasks = []
    for name in names:
        model = models[0] if are_findings else name
        column = with_prefix(model, name) if are_findings else model
        threshold = threshold_of(plan, name, names)
        predictor: Predictor = ScoreColumn(threshold)
        card = stand_in_card("score", f'the column "{column}"')
        if first.kind == "classes":
            schema = ClassScoreSchema(class_names=first.names, score=model)
            predictor = ClassScorePredictor(schema, NoSource(), threshold)
            card = stand_in_card("class_scores", f'the columns "{with_prefix(model, "…")}"')
        scored = predictor.read(cases, replace(plan, score_column=(column,)))
        outputs = _outputs(predictor, scored, plan, card, name, names)
        if are_findings:
            outputs = replace(outputs, finding=name, findings=names)
        if is_for_release:
            outputs = replace(outputs, gives_risk=True, has_threshold=True)
        tasks.append(Task.of(plan, predictor, scored, outputs, card, model=model, names=names))
    return _noting_unscored(tasks) if others else tasks


def _layout(cases: Cases, prefix: str, plan: Plan) -> ScoreLayout:
    table = cases.table
    label = plan.label_column or LABEL
    names = [] if table.find(prefix) else suffixes(table, prefix)
    if len(names) > 1 and not plan.classes:
        limits.SCORED_CLASSES.check(len(names), table.source)
        ask_about_score_columns(table, prefix, names, label, plan.score_scale)
    layout = ScoreLayout.of(table, prefix, label, plan.classes)
    if layout.kind == "classes" and plan.score_scale is None:
        ask_about_percentages(table, [with_prefix(prefix, name) for name in layout.names])
    return layout


def _noting_unscored(tasks: Sequence[Task]) -> list[Task]:
    """Say which model left rows unscored, since models are compared on those that both scored."""
    scored = {task.name: task.cases.scores.is_scored for task in tasks if task.cases.scores}
    if not np.all(list(scored.values()), axis=0).any():
        raise InputError(
            f"{tasks[0].cases.table.source}: no row has a score from each of {listing(scored)}, so "
            "they cannot be compared. Validate one at a time, with one --score-column."
        )
    account = tuple(
        Message(
            "not_scored_by_all",
            f'"{model}" did not score {(~rows).sum():,} of {len(rows):,} rows. At a threshold they '
            "count as not flagged. Other differences are on the rows that both models scored.",
            "caution",
            (model,),
        )
        for model, rows in scored.items()
        if not rows.all()
    )
    noted = []
    for task in tasks:
        cases = task.cases
        table = replace(cases.table, account=cases.table.account + account)
        noted.append(
            replace(task, cases=replace(cases, table=table, account=cases.account + account))
        )
    return noted


def open_predictions(predictions: str | PathLike[str] | Mapping[str, Any], plan: Plan) -> Task:
    """Read a predictions file, or its arrays."""
    threshold = threshold_of(plan)
    predictor = PredictionsFile(read_predictions(predictions), threshold)
    cases = predictor.read(predictions, plan)
    card = stand_in_card("class_scores", "the checkpoints in a predictions file")
    return Task.of(plan, predictor, cases, predictor.outputs(cases, plan), card)


def open_any(release: Data | None, data: Data | None, plan: Plan) -> list[Task]:
    """Open a release with its data or, if only one of the two is given, that one as the data."""
    if data is None:
        release, data = None, release
    if data is None:
        raise InputError("Give the data, after the release if there is one.")
    if release is not None:
        return open_release(release, data, plan)
    if isinstance(data, str | PathLike) and str(data).lower().endswith(".npz"):
        return [open_predictions(data, plan)]
    return open_scores(data, plan)


def stand_in_card(kind: ModelKind, model: str) -> ModelCard:
    """The card of a `model` that has no release. It knows no site, and has no minimum."""
    return ModelCard(
        model_kind=kind,
        outcome_type=None,
        task="",
        model=model,
        seed=0,
        simulated=False,
        min_cell=1,
        minimum={},
        sites=[],
    )
