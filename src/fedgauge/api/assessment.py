"""Assessing a release on a site's own data."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedgauge.assessment.cases import Data, Options
from fedgauge.assessment.findings import Findings, Minimum, assess_site
from fedgauge.errors import InputError
from fedgauge.estimators.classifier.priors import Prior
from fedgauge.records import plain
from fedgauge.release.folder import Release
from fedgauge.store.files import write_bytes


class Assessment:
    """What `assess` found.

    `verdict` is one of check_data, collect_cases, unsuitable, suitable and collect_labels.
    `reasons` are sentences. Each of `checks` is a dict with the keys kind, severity, message,
    columns and weight. `estimates` is the results table.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.verdict: str = findings.whole.verdict
        self.reasons: list[str] = findings.whole.reasons
        self.checks: list[dict[str, Any]] = plain(findings.checks)
        self.estimates: pd.DataFrame = findings.table()

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report: one self-contained page."""
        from fedgauge.report.page import render

        write_bytes(Path(path), render(self._findings).encode())

    def __repr__(self) -> str:
        return f"<Assessment {self.verdict}: {self.reasons[0]}>"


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
    group_by: str | None = None,
    site: str | None = None,
    network: str | None = None,
    report: str | PathLike[str] | None = None,
) -> Assessment:
    """Judge whether a release's model suits these cases. docs/assess.md explains each option.

    `data` and `labels` are paths or DataFrames. Unusable input raises `fedgauge.InputError`.
    """
    options = Options(
        class_prior=class_prior,
        prevalence=prevalence,
        threshold=threshold,
        label_column=label_column,
        id_column=id_column,
        group_by=group_by,
        site=None if site is None else str(site),
        network=network,
    )
    if report is not None:
        refuse_overwriting(Path(report), Path(release), data, labels)
    findings = assess_site(
        Release.open(Path(release)), data, options, minimum, labels, labels_are_random
    )
    assessment = Assessment(findings)
    if report is not None:
        assessment.to_html(report)
    return assessment


def refuse_overwriting(output: Path, release: Path, *inputs: Data | None) -> None:
    read = [Path(given).resolve() for given in inputs if isinstance(given, str | PathLike)]
    if output.resolve() in read or (
        output.exists() and output.resolve().is_relative_to(release.resolve())
    ):
        raise InputError(
            f"{output}: this is one of the inputs, and would be lost. Choose another name."
        )
