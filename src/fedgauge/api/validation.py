"""Validating and comparing models on a site's own labels, with no release."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from fedgauge.api.assessment import Assessment
from fedgauge.api.opening import open_scores
from fedgauge.assessment.options import LabelValues, Options, Threshold, as_names
from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs.cases.base import Data, require_data
from fedgauge.metrics.minimums import Minimum
from fedgauge.store.overwriting import is_report, require_replaceable


@needing_full_install()
def validate(
    data: Data,
    *misplaced: object,
    score_column: str | Sequence[str] | None = None,
    minimum: Minimum | None = None,
    threshold: Threshold | None = None,
    per_patient: str | None = None,
    label_column: str | None = None,
    labels: Data | None = None,
    labels_are_random: bool = False,
    positive_label: LabelValues | None = None,
    negative_label: LabelValues | None = None,
    positive_class: str | None = None,
    horizon: float | None = None,
    time_column: str | None = None,
    event_column: str | None = None,
    id_column: str | None = None,
    group_by: str | Sequence[str] | None = None,
    site: str | None = None,
    accept: str | Sequence[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    query: str | None = None,
    report: str | PathLike[str] | None = None,
    force: bool = False,
) -> Assessment:
    """Judge one or more models by their scores and this site's outcomes. It needs no release.

    Parameters
    ----------
    data : path, URL or pandas.DataFrame
        The scores, with all their outcomes unless `labels` is given.
    score_column : str or sequence of str, default "score"
        Each model's column, or the prefix of its columns. Later models are compared with the
        first, on the rows that all of them scored.
    minimum : mapping, str or sequence of str, optional
        By default an AUC of 0.7, or for classes an accuracy of 0.7.
    threshold : float, sequence or mapping, optional
        The score at which a patient is flagged: one for all the models, or one for each. By default
        it is the score that finds 80% of the events here, and no minimum may depend on it.
    horizon : float, optional
        For a time-to-event outcome, the time by which the score predicts the event.

    The other arguments are those of `assess`.

    Returns
    -------
    Assessment
        With several models, its `verdict` is the least favourable of their `verdicts`.

    Examples
    --------
    >>> import pandas as pd
    >>> points = np.arange(400) % 20
    >>> rows = pd.DataFrame({"score": points, "label": np.arange(400) % 23 < points})
    >>> fedgauge.validate(rows, minimum={"auc": 0.7}).verdict
    'suitable'
    """
    require_data(data)
    if misplaced:
        raise InputError("validate takes one table of scores and outcomes, and then only keywords.")
    options = Options.of(
        minimum=minimum,
        threshold=threshold,
        per_patient=per_patient,
        label_column=label_column,
        labels_are_random=labels_are_random,
        positive_label=positive_label,
        negative_label=negative_label,
        positive_class=positive_class,
        horizon=horizon,
        time_column=time_column,
        event_column=event_column,
        id_column=id_column,
        group_by=group_by,
        site=site,
        accept=accept,
        encoding=encoding,
        sheet=sheet,
        query=query,
    )
    if report is not None:
        require_replaceable(Path(report), is_report, force, [data, labels])
    opened = open_scores(data, options, as_names(score_column))
    assessment = Assessment([own.assessed(labels) for own in opened], release=None)
    if report is not None:
        assessment.to_html(report, force=force)
    return assessment
