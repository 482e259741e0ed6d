"""Turning a table of a model's scores and outcomes into the contents of a release."""

import logging
from dataclasses import replace

import numpy as np

from fedgauge.api.opening import for_finding, read_score_table, stand_in_card
from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.choice import faults_of_validation_scores
from fedgauge.assessment.checks.codes import UNUSABLE
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.options import Options
from fedgauge.errors import InputError
from fedgauge.estimators.labels_only import NoSource
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases import per_patient
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.class_scores import ClassScoreSchema
from fedgauge.inputs.cases.rows import Export, RowCases
from fedgauge.inputs.tables.follow_up import EVENT
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.score_layout import LABEL, SCORE, ScoreLayout, suffixes, with_prefix
from fedgauge.messages import Message
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.survival import Survival
from fedgauge.parameters import Study
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray, plain
from fedgauge.release.class_scores import ClassScorePredictor, release_from_class_scores
from fedgauge.release.findings import FindingsSchema, release_of_findings
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.from_scores import ScoreTable, default_threshold, release_from_scores
from fedgauge.release.own_scores import OwnScore, is_probability
from fedgauge.scores import ClassScores

logger = logging.getLogger(__name__)


def contents_from_scores(
    data: Data, options: Options, study: Study, site_column: str | None
) -> ReleaseContents:
    """Make the release that the columns of `data` call for. `study` holds the other settings."""
    score = options.score_column or SCORE
    label = options.label_column or LABEL
    reading = replace(options, group_by=(site_column,) if site_column else ())
    export = read_score_table(data, reading, [score])
    for name in filter(None, (site_column, options.id_column)):
        export.table.column(name)
    layout = ScoreLayout.of(export.table, score, label)
    log_account(export.table.source, export.table.account)
    export = replace(export, table=replace(export.table, account=()))

    if layout.kind == "classes":
        if site_column:
            logger.warning("A release of several classes pools its sites, and lists none of them.")
        schema = ClassScoreSchema(
            class_names=layout.names,
            score=score,
            outcome=Outcome(column=label),
            id_column=options.id_column,
        )
        task = f"tell the classes {', '.join(layout.names)} apart"
        return _of_classes(export, schema, options.for_part(), study, task)
    if layout.kind == "single":
        return _of_one_score(export, options.for_part(), study, site_column)

    # One finding's outcomes and scores must not be described as another's predictors.
    table = export.table
    columns = {
        table.require(with_prefix(prefix, name))
        for prefix in (score, label)
        for name in suffixes(table, prefix)
    }
    findings = {}
    for name in layout.names:
        own = for_finding(options, name, layout.names, score, label)
        others = columns - {table.find(with_prefix(prefix, name)) for prefix in (score, label)}
        cells = table.cells.drop(columns=list(others))
        narrowed = replace(export, table=replace(table, cells=cells))
        findings[name] = _of_one_score(narrowed, own, study, site_column)
    with_images = export.images is not None
    schema_of_all = FindingsSchema(
        score=score, label=label, id_column=options.id_column, with_images=with_images
    )
    return release_of_findings(findings, schema_of_all)


def _of_one_score(
    export: Export, options: Options, study: Study, site_column: str | None
) -> ReleaseContents:
    score = options.score_column or SCORE
    read_scores(export.table, score)  # which refuses text
    if options.horizon is not None:
        options = replace(options, label_column=None)
        column = options.event_column or EVENT
        export.table.column(column, "whether the event occurred; name it with --event-column")
    else:
        column = options.label_column or LABEL
        export.table.column(column, "name it with --label-column")
    predictor = OwnScore(threshold=None)
    cases = predictor.read(export, options)
    log_account(cases.table.source, cases.account)
    values = cases.given_scores
    rows = _usable_rows(cases, np.isfinite(values))
    if len(rows):
        faults = faults_of_validation_scores(score, values[rows], cases.labels.classes[rows])
        _refuse_faults(faults, cases, options)

    coding = Outcome(column=column).with_labels(options.positive_label, options.negative_label)
    task = f'predict "{column}" from the column "{score}"'
    if options.finding:
        task = f"detect {options.finding}"
    is_image_model = export.images is not None and options.horizon is None and not site_column
    if is_image_model and is_probability(values[rows]):
        # The images then give a second opinion, as they do for a classifier.
        if options.threshold is None:
            found = default_threshold(values[rows], cases.labels.classes[rows], study)
            options = replace(options, threshold=found)
        schema = ClassScoreSchema.of_one_column(score, coding, options.id_column)
        return _of_classes(export, schema, options, study, task)

    outcome = predictor.outcome(cases, options)
    outcome = replace(outcome, gives_risk=True)
    patients = cases.patients_among(rows)
    scores, labels = values[rows], cases.labels.cases(rows)
    if options.per_patient:
        _require_ids(cases)
        if labels.times is None:
            labels = Labels(per_patient.patient_labels(labels.classes, patients, positive=1))
        places = per_patient.representatives(options.per_patient, patients, scores)
        is_mean = options.per_patient == "mean"
        scores = per_patient.means(scores, patients) if is_mean else scores[places]
        rows, labels, patients = rows[places], labels.cases(places), Patients(len(places))
    horizon = cases.horizon
    if horizon and isinstance(outcome, Survival) and (labels.classes == 1).any():
        horizon.require_reached(labels, cases.table.source)
        horizon = horizon.described(cases.table.rows(rows), coding, outcome.timing_of(labels))
        task += f", by a time of {horizon.time:g}"
    settings = {
        "label_column": column,
        "positive_labels": coding.positive,
        "negative_labels": coding.negative,
        "id_column": cases.id_name if cases.has_ids else None,
    }
    given = ScoreTable(
        table=cases.table.rows(rows),
        study=study.model_copy(update=settings),
        outcome=outcome,
        score_column=cases.table.require(score),
        site_column=site_column,
        scores=scores,
        observed=labels,
        patients=patients,
        rows=rows,
        horizon=horizon,
        images=None if cases.images is None else plain(cases.images.own_schema),
    )
    return release_from_scores(
        given, options.threshold, options.minimum, task=task, per_patient=options.per_patient
    )


def _of_classes(
    export: Export, schema: ClassScoreSchema, options: Options, study: Study, task: str
) -> ReleaseContents:
    export.table.column(schema.outcome.column, "name it with --label-column")
    predictor = ClassScorePredictor(schema, NoSource(), options.threshold)
    cases = predictor.read(export, options)
    log_account(cases.table.source, cases.account)
    rows = _usable_rows(cases, cases.is_scored)
    opened = SiteData(stand_in_card("images", ""), predictor, cases, replace(options, minimum=None))
    scored = opened.scored(opened.request())
    if cases.images is not None:
        scored = replace(scored, scores=replace(cases.scores(), features=cases.images.descriptors))
    part = scored.part(rows)
    if len(rows):
        _refuse_faults([*opened.about_file(), *part.data.run(part.labels.classes)], cases, options)
    target, labels, _ = scored.judged(part, None)
    known = labels.known  # a patient whose images disagree has no label
    assert isinstance(target.scores, ClassScores)
    return release_from_class_scores(
        cases,
        target.scores.cases(known),
        labels.classes[known],
        target.patients.cases(known),
        target.outcome,
        study,
        options.minimum,
        task=task,
        threshold=options.threshold,
        per_patient=options.per_patient,
    )


def _usable_rows(cases: Cases, is_scored: BoolArray) -> IntArray:
    rows = np.flatnonzero(is_scored & cases.labels.known)
    if len(rows) < len(cases):
        logger.warning("Left out %d rows that lack a score or an outcome.", len(cases) - len(rows))
    return rows


def _require_ids(cases: RowCases) -> None:
    if not cases.has_ids:
        raise InputError(f"{cases.name}: --per-patient needs the patients' ids. Add --id-column.")


def _refuse_faults(checks: list[Message], cases: Cases, options: Options) -> None:
    source = cases.table.source
    for fault in overruled(checks, options.accept):
        if fault.code in UNUSABLE and (fault.is_problem or fault.accepted):
            raise InputError(f"{source}: {fault.text}")
        if fault.is_problem:
            raise InputError(
                f"{source}: {fault.text} If the data are right as they are, add --accept "
                f"{fault.code}."
            )
