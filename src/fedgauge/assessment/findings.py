"""Assessing a site: the data checks, the estimates, and the verdict that follows from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedgauge.assessment import audit_sample as draw
from fedgauge.assessment.calibration import Reliability
from fedgauge.assessment.cases import Cases, Data, Options, open_cases
from fedgauge.assessment.checks.check import Check, Difference, worst_first
from fedgauge.assessment.groups import groups_of
from fedgauge.assessment.verdict import Verdict, decide
from fedgauge.errors import suggestion
from fedgauge.estimators.audit import CONTRADICTED
from fedgauge.estimators.results import GLOBAL, Estimate, results_table
from fedgauge.estimators.risk.auto import NO_OUTSIDE_SITES
from fedgauge.records import IntArray, Json
from fedgauge.release.folder import Release
from fedgauge.release.model_card import ModelCard, parse_minimum

Minimum = str | Sequence[str] | Mapping[str, float]
_UNTRUSTED = "untrustworthy: the data checks found a problem"
_STATE_PREVALENCE = (
    "Stating how common the outcome is here (--prevalence) would narrow the intervals of PPV and "
    "NPV."
)
_STATE_CLASS_MIX = (
    "Stating how common each class is here (--class-prior), even roughly, would narrow the "
    "interval."
)
_NARROW = 0.12  # an interval of accuracy that is not worth that advice


@dataclass(frozen=True)
class Part:
    """The whole site or one subgroup. `best` are the rows that the verdict rests on."""

    name: str
    n: int
    verdict: Verdict
    reasons: list[str]
    best: dict[str, Estimate]
    rows: list[Json]


@dataclass(frozen=True)
class Findings:
    """Everything that the report shows."""

    release: Release
    card: ModelCard
    cases: Cases
    options: Options
    minimum: dict[str, float]
    whole: Part
    groups: list[Part]
    checks: list[Check]
    differences: list[Difference]
    reliability: Reliability | None

    def table(self) -> pd.DataFrame:
        parts = [self.whole, *self.groups]
        shared = {"site": self.whole.name, "seed": self.card.seed, "simulated": self.card.simulated}
        table = results_table(row | shared | {"n": part.n} for part in parts for row in part.rows)
        if self.options.group_by:
            names = ["", *(f"{self.options.group_by}={part.name}" for part in self.groups)]
            table["group"] = np.repeat(names, [len(part.rows) for part in parts])
        return table


def assess_site(
    release: Release,
    data: Data,
    options: Options,
    minimum: Minimum | None,
    sheet: Data | None,
    labels_are_random: bool,
) -> Findings:
    card, cases = release.card, open_cases(release, data, options)
    minimum = parse_minimum(card.minimum if minimum is None else minimum, cases.metrics)
    groups = groups_of(cases.table, options.group_by) if options.group_by else {}
    checks, differences = cases.checks()
    labels, label_checks = _labels(cases, sheet, options, labels_are_random)
    checks = worst_first([*checks, *label_checks, *_about_site(card, options.site)])
    judge = _Judge(cases, minimum, checks, labels)
    whole = judge.part(options.site or cases.name.partition(".")[0], None)
    parts = [judge.part(name, rows) for name, rows in groups.items()]
    whole.reasons.extend(_remarks(card, cases, whole, parts, options))
    reliability = None if labels is None else Reliability.of(*cases.forecasts(labels))
    if reliability is not None and whole.verdict != "check_data":
        whole.reasons.extend(reliability.warnings())
    return Findings(
        release, card, cases, options, minimum, whole, parts, checks, differences, reliability
    )


def _labels(
    cases: Cases, sheet: Data | None, options: Options, random: bool
) -> tuple[IntArray | None, list[Check]]:
    labels = (
        cases.labels
        if sheet is None
        else draw.labels_from_sheet(cases, sheet, options.label_column)
    )
    known = int((labels >= 0).sum())
    if not known:
        return None, []
    lacking = len(cases) - known
    if known < draw.NEARLY_ALL * len(cases):
        lacking = 0 if random else draw.require_draw(cases, labels)
    message = (
        f"{lacking} cases that should have a label have none. If they differ from the rest, the "
        "result is biased."
    )
    return labels, [Check(kind="labels", severity="caution", message=message)] if lacking else []


def _about_site(card: ModelCard, site: str | None) -> list[Check]:
    known = {record.name: record for record in card.sites}
    if site in known and known[site].federated:
        message = (
            f'"{site}" helped to train this model. If these cases were among its data, the results '
            "flatter it."
        )
    elif site and site not in known and site.casefold() in map(str.casefold, known):
        message = (
            f'The release knows no site "{site}", so no labels were left '
            f"out.{suggestion(site, known)}"
        )
    else:
        return []
    return [Check(kind="site", severity="caution", message=message)]


@dataclass(frozen=True)
class _Judge:
    cases: Cases
    minimum: dict[str, float]
    checks: list[Check]
    labels: IntArray | None

    def part(self, name: str, rows: IntArray | None) -> Part:
        """A sample of labels joins `auto`. Complete labels leave it be, and add `measured`."""
        cases, labels = self.cases, self.labels
        n = len(cases) if rows is None else len(rows)
        known = (
            0 if labels is None else int((labels[slice(None) if rows is None else rows] >= 0).sum())
        )
        estimates = best = cases.auto(rows, labels)
        if labels is not None and known and (labels >= 0).mean() >= draw.NEARLY_ALL:
            measured = [
                row.model_copy(update={"estimator": "measured"}) for row in best if row.n_labelled
            ]
            estimates = cases.auto(rows, None) + measured
        shortage = cases.shortage(rows, best)
        by_metric = {row.metric: row for row in best if row.model == GLOBAL}
        verdict, reasons = decide(
            by_metric, self.minimum, self.checks, shortage, cases.label_worth, n - known
        )
        truth = cases.measure(rows, labels) if labels is not None and known else {}
        notes = [
            _UNTRUSTED if verdict == "check_data" else "",
            f"too small to judge: {n} cases" if shortage else "",
            f"truth is measured on {known} of {n} cases" if 0 < known < n else "",
        ]
        estimates = estimates + (cases.published() if rows is None else [])
        table = [
            dict(row.noting(*notes)) | {"truth": truth.get(row.model, {}).get(row.metric, math.nan)}
            for row in sorted(estimates, key=lambda row: row.model != GLOBAL)
        ]
        return Part(name, n, verdict, reasons, by_metric, table)


def _remarks(
    card: ModelCard, cases: Cases, whole: Part, groups: list[Part], options: Options
) -> list[str]:
    remarks = []
    if whole.verdict not in ("check_data", "collect_cases"):
        if any(CONTRADICTED in row.note for row in whole.best.values()):
            remarks.append(
                "The labels disagree with what was expected without them, and count for more."
            )
        if any(NO_OUTSIDE_SITES in row.note for row in whole.best.values()):
            remarks.append(
                "This release was never tested at an outside site, so its intervals are wide."
            )
        if not cases.has_prior and not any(row.n_labelled for row in whole.best.values()):
            remarks += _prior_advice(card, whole)
    if failing := [group.name for group in groups if group.verdict == "unsuitable"]:
        remarks.append(f"The model is unsuitable where {options.group_by} is {', '.join(failing)}.")
    if card.simulated:
        remarks.append("This release was trained on simulated data. It is not for use on patients.")
    return remarks


def _prior_advice(card: ModelCard, whole: Part) -> list[str]:
    if card.track == "ehr":
        return [_STATE_PREVALENCE]
    accuracy = whole.best["accuracy"]
    return [] if accuracy.high - accuracy.low < _NARROW else [_STATE_CLASS_MIX]
