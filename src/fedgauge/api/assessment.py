"""Assessing a release on a site's own data."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedgauge.api.results import check_as_dict, table_of
from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.check import Difference
from fedgauge.assessment.findings import Findings, assess_part
from fedgauge.assessment.options import Labels, Options, as_names, as_text
from fedgauge.assessment.request import Request
from fedgauge.errors import needing_full_install
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.priors import Prior
from fedgauge.metrics.minimums import Minimum
from fedgauge.records import plain
from fedgauge.release.folder import Release
from fedgauge.store.files import write_bytes
from fedgauge.store.overwriting import is_report, require_replaceable


class Assessment:
    """What `assess` found.

    Attributes
    ----------
    verdict : str
        One of check_data, collect_cases, unsuitable, suitable and collect_labels.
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

    Examples
    --------
    >>> found = fedgauge.assess("release", "patients.csv", minimum={"auc": 0.95})
    >>> found.verdict, found.reason_codes[0]
    ('unsuitable', 'below_minimum')
    >>> found.to_html("report.html")
    """

    def __init__(
        self, findings: Findings, request: Request, release: Release, differences: list[Difference]
    ) -> None:
        self._shown = findings, request, release, differences
        whole = findings.whole
        self.verdict: str = whole.verdict
        self.reasons: list[str] = [reason.text for reason in whole.reasons]
        self.reason_codes: list[str] = [reason.code for reason in whole.reasons]
        self.checks: list[dict[str, Any]] = [check_as_dict(check) for check in whole.checks]
        self.groups: dict[str, str] = {group.name: group.verdict for group in findings.groups}
        self.gaps: list[dict[str, Any]] = plain(findings.gaps)
        self.positive_class: str | None = request.outcome.disease
        self.estimates: pd.DataFrame = table_of(findings, request)

    def to_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the report, a self-contained page. Only `force` replaces another kind of file."""
        from fedgauge.report.page import render

        require_replaceable(Path(path), is_report, force)
        write_bytes(Path(path), render(*self._shown).encode())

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
    threshold: float | None = None,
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
    positive_label: Labels | None = None,
    negative_label: Labels | None = None,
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
    threshold : float, optional
        The risk, or the vendor's score, at which a patient is flagged. By default the release's.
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
    options = Options(
        class_prior=class_prior,
        prevalence=prevalence,
        minimum=minimum,
        threshold=threshold,
        label_column=label_column,
        labels_are_random=labels_are_random,
        id_column=id_column,
        group_by=as_names(group_by),
        site=as_text(site),
        network=network,
        encoding=encoding,
        sheet=sheet,
        positive_class=as_text(positive_class),
        accept=as_names(accept),
        score_column=score_column,
        positive_label=as_names(positive_label),
        negative_label=as_names(negative_label),
        query=query,
    )
    if report is not None:
        require_replaceable(Path(report), is_report, force, [release, data, labels])
    opened = SiteData.open(release, data, options)
    request = opened.request(labels)
    part = opened.whole(request)
    export = opened.scored(request)
    cohort = export.cohort(request.site_name, part, request.prior)
    opened.refuse_unusable_scores(cohort.checks)
    cohort = replace(cohort, checks=[*opened.about_file(), *cohort.checks])
    findings = assess_part(export, part, cohort, {"": export.release_evidence}, with_details=True)
    assessment = Assessment(findings, request, opened.release, part.data.differences())
    if report is not None:
        assessment.to_html(report, force=force)
    return assessment
