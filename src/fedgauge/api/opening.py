"""Opening a site's data for a release, for its own columns of scores, or as a predictions file.

Each function returns a `SiteData` for each model or finding. There is usually just one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fedgauge.api.site import SiteData
from fedgauge.assessment.options import Options
from fedgauge.errors import InputError
from fedgauge.estimators.labels_only import NoSource
from fedgauge.inputs.cases.base import Data, require_data
from fedgauge.inputs.cases.class_scores import ClassScoreSchema
from fedgauge.inputs.cases.rows import Export
from fedgauge.inputs.predictions import read_predictions
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.score_layout import LABEL, SCORE, ScoreLayout, with_prefix
from fedgauge.messages import Message
from fedgauge.parameters import Study, Track
from fedgauge.release.class_scores import ClassScorePredictor
from fedgauge.release.findings import FindingsSchema
from fedgauge.release.folder import SCHEMA, Release
from fedgauge.release.model_card import ModelCard
from fedgauge.release.own_scores import OwnScore, PredictionsFile
from fedgauge.release.predictor import Predictor, open_predictor


def open_release(path: str | PathLike[str], data: Data, options: Options) -> list[SiteData]:
    """Verify the release in the folder `path`, and read `data` against its schema."""
    if not isinstance(path, str | PathLike):
        require_data(path)
        raise InputError("The release must be a folder. Without one, use fedgauge.validate.")
    release = Release.open(Path(path))
    require_data(data)
    options = replace(options, per_patient=options.per_patient or release.card.per_patient)
    if not release.card.findings:
        return [_with_release(release, release, data, options.for_part())]

    schema = release.read(FindingsSchema, SCHEMA)
    score = options.score_column or schema.score
    label = options.label_column or schema.label
    names = release.card.findings
    roles = replace(options, id_column=options.id_column or schema.id_column)
    columns = [with_prefix(score, name) for name in names]
    export = Export.read(data, columns, roles, schema.with_images)
    return [
        _with_release(own, release, export, for_finding(options, name, names, score, label))
        for name, own in release.findings().items()
    ]


def _with_release(own: Release, whole: Release, data: Data | Export, options: Options) -> SiteData:
    predictor = open_predictor(own, options.threshold, options.network)
    return SiteData(own.card, predictor, predictor.read(data, options), options, whole)


def for_finding(options: Options, name: str, names: list[str], score: str, label: str) -> Options:
    """The options of one finding, whose columns have the prefixes `score` and `label`."""
    if options.prevalence is not None or options.class_prior is not None:
        raise InputError(
            "Findings differ in prevalence, so leave --prevalence and --class-prior out."
        )
    options.refuse_follow_up()
    return replace(
        options.for_part(name, names),
        finding=name,
        n_findings=len(names),
        score_column=with_prefix(score, name),
        label_column=with_prefix(label, name),
    )


def read_score_table(data: Data, options: Options, scores: Sequence[str]) -> Export:
    """Read a table of scores that no release describes. `scores` are its columns, or prefixes."""
    require_data(data)
    outcomes = [options.label_column or LABEL, options.time_column, options.event_column]
    return Export.read(data, [*scores, *filter(None, outcomes)], options, with_images=True)


def open_scores(data: Data, options: Options, score_columns: Sequence[str]) -> list[SiteData]:
    """Read a table with one model's scores, or with a column or a prefix for each of several."""
    names = list(score_columns) or [SCORE]
    label = options.label_column or LABEL
    export = read_score_table(data, options, names)
    layouts = [ScoreLayout.of(export.table, name, label) for name in names]
    first = layouts[0]
    if len(names) > 1 and (first.kind == "findings" or any(own != first for own in layouts)):
        raise InputError(
            f"{export.table.source}: only models of the same outcome or classes can be compared. "
            "For findings, compare one at a time: name its columns with --score-column and "
            "--label-column."
        )
    if first.kind == "findings":
        parts = [for_finding(options, name, first.names, names[0], label) for name in first.names]
        return [_own(export, ScoreLayout("single", []), replace(o, model=names[0])) for o in parts]
    if len(names) > 1:
        export = _scored_by_all(export, names, first)
    return [
        _own(export, first, replace(options.for_part(name, names), model=name, score_column=name))
        for name in names
    ]


def _scored_by_all(export: Export, models: list[str], layout: ScoreLayout) -> Export:
    """Models are judged on the same patients, so a row that one did not score counts for none."""
    table = export.table
    values = {}
    is_scored = np.ones(len(table), dtype=bool)
    for model in models:
        columns = [with_prefix(model, name) for name in layout.names] or [model]
        for column in columns:
            values[column], account = read_scores(table, column, allow_text=True)
            table = table.with_column(column, values[column], account)
        own = np.all([np.isfinite(values[column]) for column in columns], axis=0)
        is_scored &= own
        if not own.all():
            text = (
                f'"{model}" did not score {(~own).sum():,} of {len(table):,} rows. Every model is '
                "judged on the rows that all of them scored."
            )
            unscored = Message("not_scored_by_all", text, "caution", (model,))
            table = replace(table, account=(*table.account, unscored))
    if not is_scored.all():
        for column, scores in values.items():
            table = table.with_column(column, np.where(is_scored, scores, np.nan))
    return replace(export, table=table)


def _own(export: Export, layout: ScoreLayout, options: Options) -> SiteData:
    predictor: Predictor = OwnScore(options.threshold)
    card = stand_in_card("ehr", f'the column "{options.score_column}"')
    if layout.kind == "classes":
        schema = ClassScoreSchema(class_names=layout.names, score=options.score_column or SCORE)
        predictor = ClassScorePredictor(schema, NoSource(), options.threshold)
        card = stand_in_card("images", f'the columns "{with_prefix(schema.score, "…")}"')
    return SiteData(card, predictor, predictor.read(export, options), options)


def open_predictions(
    predictions: str | PathLike[str] | Mapping[str, Any], options: Options
) -> list[SiteData]:
    """Read a predictions file, or its arrays."""
    options = options.for_part()
    predictor = PredictionsFile(read_predictions(predictions), options.threshold)
    card = stand_in_card("images", "the checkpoints in a predictions file")
    return [SiteData(card, predictor, predictor.read(predictions, options), options)]


def open_any(
    release: str | PathLike[str] | None, data: Data, options: Options, score_columns: Sequence[str]
) -> list[SiteData]:
    """Open `data` for a release, if there is one, and otherwise by what it holds."""
    if release is not None:
        if len(score_columns) > 1:
            raise InputError("A release is of one model, so give one --score-column.")
        return open_release(
            release, data, replace(options, score_column=next(iter(score_columns), None))
        )
    if isinstance(data, str | PathLike) and str(data).lower().endswith(".npz"):
        return open_predictions(data, options)
    return open_scores(data, options, score_columns)


def stand_in_card(track: Track, model: str) -> ModelCard:
    """The card of a `model` that has no release: it knows no site, and has the default minimum."""
    study = Study()
    return ModelCard(
        track=track,
        task="",
        model=model,
        seed=study.seed,
        simulated=False,
        min_cell=1,
        minimum=dict(study.ehr.minimum if track == "ehr" else study.images.minimum),
        sites=[],
        from_scores=True,
    )
