"""Assessing a release on a site's own data."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedgauge.api.opening import open_release
from fedgauge.api.results import check_as_dict, table_of, thresholds_of
from fedgauge.assessment.comparison import Comparison, compare
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.options import LabelValues, Options, Threshold
from fedgauge.assessment.request import Request
from fedgauge.assessment.several import Assessed, named, overall
from fedgauge.errors import needing_full_install
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.priors import Prior
from fedgauge.metrics.minimums import Minimum
from fedgauge.records import plain
from fedgauge.release.folder import Release
from fedgauge.store.files import write_bytes
from fedgauge.store.overwriting import is_report, require_replaceable


class Assessment:
    """What `assess` or `validate` found. In a notebook, it shows itself as the report.

    Attributes
    ----------
    verdict : str
        One of check_data, collect_cases, unsuitable, suitable and collect_labels.
    verdicts : dict
        With several models or findings, each one's own verdict, by its name.
    reasons, reason_codes : list of str
        Sentences for people, whose wording may change; and a lasting code for each.
    checks : list of dict
        The data checks' findings, with the keys kind, severity, message, columns, weight, files,
        count, unit, group and accepted.
    groups : dict
        The verdict of each group, by COLUMN=VALUE.
    gaps : list of dict
        Between groups, with the keys group, reference, metric, gap, low, high and flagged.
    positive_class : str or None
        Of two classes of images, the one that was taken for the disease.
    estimates : pandas.DataFrame
        The results table of docs/results.md.
    thresholds : list of dict
        With the keys model, threshold, flagged, sensitivity, specificity, ppv, npv and net_benefit.
    differences : list of dict
        Between models, with the keys model, reference, metric, difference, low and high.

    Examples
    --------
    >>> found = fedgauge.assess("release", "patients.csv", minimum={"auc": 0.95})
    >>> found.verdict, found.reason_codes[0]
    ('unsuitable', 'below_minimum')
    >>> found.to_html("report.html")
    """

    def __init__(self, parts: Sequence[Assessed], release: Release | None) -> None:
        wholes = [(part.request, part.findings.whole) for part in parts]
        are_findings = parts[0].request.options.finding is not None
        are_several = are_findings or len(parts) > 1
        comparison = Comparison([], []) if are_findings else compare(wholes)
        verdict, reasons = overall(wholes)
        self._shown = parts, verdict, reasons, comparison, release
        reasons = [*reasons, *comparison.conclusions]

        self.verdict: str = verdict
        self.verdicts: dict[str, str] = {request.name: own.verdict for request, own in wholes}
        self.reasons: list[str] = [reason.text for reason in reasons]
        self.reason_codes: list[str] = [reason.code for reason in reasons]
        self.checks: list[dict[str, Any]] = []
        self.gaps: list[dict[str, Any]] = []
        self.thresholds: list[dict[str, Any]] = []
        by_group: dict[str, list[tuple[Request, Evaluation]]] = {}
        for part in parts:
            request, findings = part.request, part.findings
            owner = {"finding" if are_findings else "model": request.name} if are_several else {}
            for check in findings.whole.checks:
                is_own = are_several and check not in request.cases.table.account
                entry = check_as_dict(named(check, request) if is_own else check)
                if entry not in self.checks:
                    self.checks.append(entry)
            for group in findings.groups:
                by_group.setdefault(group.name, []).append((request, group))
            self.gaps += [gap | owner for gap in plain(findings.gaps)]
            self.thresholds += thresholds_of(findings.whole, request)
        self.groups: dict[str, str] = {name: overall(own)[0] for name, own in by_group.items()}
        self.differences: list[dict[str, Any]] = plain(comparison.differences)
        self.positive_class: str | None = parts[0].request.outcome.disease
        tables = [table_of(part.findings, part.request) for part in parts]
        self.estimates: pd.DataFrame = pd.concat(tables, ignore_index=True)

    def to_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the report, a self-contained page. Only `force` replaces another kind of file."""
        require_replaceable(Path(path), is_report, force)
        write_bytes(Path(path), self._page().encode())

    def _page(self) -> str:
        from fedgauge.report.page import render

        return render(*self._shown)

    def _repr_html_(self) -> str:
        from fedgauge.report.templates import framed

        return framed(self._page())

    def __repr__(self) -> str:
        return f"<Assessment {self.verdict}: {self.reasons[0]}>"


@needing_full_install()
def assess(
    release: str | PathLike[str],
    data: Data,
    *,
    class_prior: Prior | None = None,
    prevalence: float | None = None,
    minimum: Minimum | None = None,
    threshold: Threshold | None = None,
    label_column: str | None = None,
    labels: Data | None = None,
    labels_are_random: bool = False,
    id_column: str | None = None,
    group_by: str | Sequence[str] | None = None,
    site: str | None = None,
    network: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    positive_class: str | None = None,
    accept: str | Sequence[str] | None = None,
    score_column: str | None = None,
    positive_label: LabelValues | None = None,
    negative_label: LabelValues | None = None,
    per_patient: str | None = None,
    horizon: float | None = None,
    time_column: str | None = None,
    event_column: str | None = None,
    query: str | None = None,
    report: str | PathLike[str] | None = None,
    force: bool = False,
) -> Assessment:
    """Judge whether a release's model suits a site's cases.

    Parameters
    ----------
    release : path
        The release's folder.
    data : path, URL or pandas.DataFrame
        A table of patients; or images, as a folder, an .npz or a table that lists them.
    class_prior : str, sequence of shape (n_classes,) or mapping, optional
        The site's class mix, in class order or by name.
    prevalence : float, optional
        The share of cases with the outcome.
    minimum : mapping, str or sequence of str, optional
        What the model must reach, such as ``{"auc": 0.7, "oe_ratio": (0.8, 1.25)}``. By default
        the release's.
    threshold : float or mapping, optional
        The risk, or the vendor's score, at which a patient is flagged. By default the release's.
        For a multi-label model it may be given by finding, and a minimum as ``"FINDING:auc"``.
    label_column, id_column : str, optional
        Columns of `data`: the outcome, and the patient's id, which may repeat.
    group_by : str or sequence of str, optional
        Columns whose groups are each checked and assessed too; or bands, like "age:50,65,80".
    labels : path or pandas.DataFrame, optional
        The sheet from ``fedgauge sample``, filled in.
    labels_are_random : bool, default False
        Accept labels for cases that fedgauge did not draw.
    site : str, optional
        The site's name. What the release learnt from its labels is left out.
    network : str, optional
        Permission to import the release's own network, as "module:function".
    encoding, sheet : str, optional
        The encoding of a table of text, such as "cp1250"; the sheet to read of a workbook.
    positive_class : str, optional
        Of two classes of images, the disease. By default the release's.
    accept : str or sequence of str, optional
        Data checks to overrule, each as its kind or as "kind:column". The report records them.
    score_column : str, optional
        For a release from scores, the export's name for the score, if it is not the release's.
    positive_label, negative_label : value or sequence of values, optional
        How the outcome column says that the outcome did, and did not, occur. With both, any other
        value is unknown. By default they are 1 and 0, yes and no, or true and false.
    per_patient : {"first", "last", "max", "mean"}, optional
        Judge one score for each patient. A patient has the outcome if any of their rows has.
    horizon, time_column, event_column : float, str and str, optional
        For a time-to-event outcome. By default the release's.
    query : str, optional
        The SQL that selects the patients. `data` is then an SQLAlchemy URL.
    report : path, optional
        Where to write the HTML report.
    force : bool, default False
        Let the report replace a file that is not an earlier report.

    Returns
    -------
    Assessment

    Raises
    ------
    InputError
        If a file or an argument cannot be used.

    Examples
    --------
    >>> found = fedgauge.assess("release", "patients.csv", prevalence=0.3)
    >>> auc = found.estimates.query("estimator == 'auto' and metric == 'auc'").iloc[0]
    >>> bool(auc.future_low < auc.estimate < auc.future_high)
    True
    """
    options = Options.of(
        class_prior=class_prior,
        prevalence=prevalence,
        minimum=minimum,
        threshold=threshold,
        label_column=label_column,
        labels_are_random=labels_are_random,
        id_column=id_column,
        group_by=group_by,
        site=site,
        network=network,
        encoding=encoding,
        sheet=sheet,
        positive_class=positive_class,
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
    if report is not None:
        require_replaceable(Path(report), is_report, force, [release, data, labels])
    opened = open_release(release, data, options)
    assessment = Assessment([own.assessed(labels) for own in opened], opened[0].release)
    if report is not None:
        assessment.to_html(report, force=force)
    return assessment
