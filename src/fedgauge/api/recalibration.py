"""Adapting a release's risks to one site."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from fedgauge.api.opening import open_release
from fedgauge.api.releases import free_folder
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.evaluation import evaluate
from fedgauge.assessment.export import ScoredExport
from fedgauge.assessment.options import LabelValues, Options
from fedgauge.assessment.part import Part
from fedgauge.disclosure.cells import cases_per_cell
from fedgauge.disclosure.metrics import withheld
from fedgauge.errors import InputError
from fedgauge.estimators.measured import Measurement
from fedgauge.estimators.risk import recalibration
from fedgauge.estimators.risk.recalibration import Recalibration
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.estimators.risk.source import RiskSource, RiskSummary
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.records import Json
from fedgauge.release.derived import derived_release
from fedgauge.release.folder import Release
from fedgauge.scores import RiskScores


def recalibrate(
    release: str | PathLike[str],
    data: Data,
    output: str | PathLike[str],
    *,
    labels: Data | None = None,
    prevalence: float | None = None,
    level_only: bool = False,
    label_column: str | None = None,
    labels_are_random: bool = False,
    id_column: str | None = None,
    site: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    accept: str | Sequence[str] | None = None,
    score_column: str | None = None,
    positive_label: LabelValues | None = None,
    negative_label: LabelValues | None = None,
    per_patient: str | None = None,
    horizon: float | None = None,
    time_column: str | None = None,
    event_column: str | None = None,
    query: str | None = None,
    force: bool = False,
) -> Path:
    """Write a new release for a table, whose risks fit this site.

    The level and slope are fitted to the labels, and shrunk where those are few. With a
    `prevalence`, or `level_only`, the slope stays. The new release carries what the labels showed
    of the model, which recalibration cannot improve. The other arguments are those of `assess`.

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
    options = Options.of(
        prevalence=prevalence,
        read_labels=prevalence is None,
        label_column=label_column,
        labels_are_random=labels_are_random,
        id_column=id_column,
        site=site,
        encoding=encoding,
        sheet=sheet,
        accept=accept,
        score_column=score_column,
        positive_label=positive_label,
        negative_label=negative_label,
        per_patient=per_patient,
        horizon=horizon,
        time_column=time_column,
        event_column=event_column,
        query=query,
    )
    if labels is not None and prevalence is not None:
        raise InputError("Give either labels or a prevalence, not both.")
    path = free_folder(output, lambda card: bool(card.parent), force, [release, data, labels])
    parent = Release.open(Path(release))
    if parent.card.track != "ehr" or parent.card.findings:
        raise InputError(
            f"{release}: is for images, classes or findings, and only a table's one risk can be "
            "recalibrated. Make a release from one column that fedgauge predict writes."
        )
    (opened,) = open_release(release, data, options)
    export, part = opened.prepared(labels)
    request = export.request
    cohort = export.cohort(request.site_name, part, prior=None)
    log_account(opened.cases.name, opened.cases.account)
    opened.refuse_unusable_scores(cohort.checks)
    for check in (*opened.about_file(), *cohort.checks):
        if check.is_problem:
            raise InputError(
                f"{opened.cases.name}: {check.text} Mend it, or add --accept {check.code}."
            )

    fitted, basis = _fit(export, part, cohort, prevalence, with_slope=not level_only)
    fitted = _with_evidence(fitted, export, part, cohort)
    moved = f"level {fitted.level:+.2f}, slope {1 + fitted.slope:.2f}"
    text = f"Recalibrated for {request.site_name} to {basis} ({moved}). It is for that site alone."
    # The threshold is now a recalibrated risk, which no longer corresponds to the same score.
    cleared: Json = {"score_threshold": None} if parent.card.from_scores else {}
    changes = {"parent": parent.id, "recalibration": text} | cleared
    if opened.options.per_patient != parent.card.per_patient:
        raise InputError("--per-patient must be as it was for the release. Leave it out.")
    card = parent.card.model_copy(update=changes)
    assert isinstance(export.summary, RiskSummary)
    summary = export.summary.model_copy(update={"recalibration": fitted} | cleared)
    derived_release(parent, card, summary).write(path)
    return path


def _fit(
    export: ScoredExport, part: Part, cohort: Cohort, prevalence: float | None, with_slope: bool
) -> tuple[Recalibration, str]:
    """Fit the level and slope, and say what they were fitted to."""
    scores = cohort.target.scores
    patients = cohort.target.patients
    assert isinstance(scores, RiskScores) and isinstance(export.summary, RiskSummary)
    if prevalence is not None and patients.count >= MIN_PATIENTS:
        basis = f"a stated prevalence of {prevalence:.1%}"
        return recalibration.to_prevalence(scores, prevalence), basis

    # Labels that the release has seen before are no test of it, but they can still be fitted.
    observed = export.judged(part, None)[1]
    labels = cohort.target.outcome.completed(scores.decisions(), observed, patients)
    n_labelled = patients.count_with(labels >= 0)
    if n_labelled < MIN_PATIENTS or not {0, 1} <= set(labels.tolist()):
        raise InputError(
            f"{export.request.cases.name}: has {patients.count} patients and {n_labelled} labels. "
            f"Recalibrating needs {MIN_PATIENTS} labels with both outcomes among them, or as many "
            "patients and --prevalence."
        )
    source = replace(
        export, summary=export.summary.model_copy(update={"recalibration": None})
    ).source
    assert isinstance(source, RiskSource)
    fitted = recalibration.to_labels(scores, labels, patients, source.effects, with_slope)
    return fitted, f"{n_labelled:,} labels"


def _with_evidence(
    fitted: Recalibration, export: ScoredExport, part: Part, cohort: Cohort
) -> Recalibration:
    """Add what the site's labels showed of the model, and a fingerprint of their patients."""
    summary = export.summary
    scores = cohort.target.scores
    assert isinstance(summary, RiskSummary) and isinstance(scores, RiskScores)
    earlier = summary.recalibration
    _, labels, rows = export.judged(part, None)
    known = labels.known
    sketch = None
    if known.any():
        cell = cases_per_cell(cohort.target.patients.cases(known), export.request.card.min_cell)
        sketch = Sketch.of(scores.covariates.values[known], rows[known], cell)

    # The new risks flag other patients, so of earlier evidence only that on the ranking holds.
    ranking: dict[str, Measurement] = {
        name: evidence for name, evidence in export.release_evidence.items() if name == "auc"
    }
    new_scores = replace(scores, delivered_risk=fitted.risk(scores.log_odds), raw_threshold=None)
    new_scores = replace(new_scores, threshold=summary.threshold)
    new_export = replace(export, summary=summary.model_copy(update={"recalibration": fitted}))
    new_cohort = replace(cohort, target=replace(cohort.target, scores=new_scores))
    metrics = export.request.outcome.label_free_metrics
    found = evaluate(new_cohort, new_export.source, earlier=ranking, metrics=metrics)
    sample = cohort.target.outcome.sample(new_scores.decisions(), labels, cohort.target.patients)
    hidden = set()
    if known.any():
        hidden = withheld(metrics, sample, ("0", "1"), export.request.card.min_cell)
    return fitted.model_copy(
        update={
            "fitted_on": sketch,
            "earlier_fits": earlier.sketches if earlier else [],
            "evidence": {
                name: own.coarse() if name in hidden else own
                for name, own in found.evidence.items()
            },
        }
    )
