"""Pooling hospitals: from their summaries, or from one table that holds them all."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fedgauge.api.keywords import command
from fedgauge.api.pooled_releases import release_with
from fedgauge.api.releases import free_folder
from fedgauge.api.reported import Reported
from fedgauge.api.results import check_as_dict, entry_as_dict
from fedgauge.api.summaries import read_summaries
from fedgauge.assessment.network.pooling import PooledCohorts, pooled_models
from fedgauge.assessment.network.summarising import summary_of
from fedgauge.assessment.network.summary import CohortSummary, Summary
from fedgauge.assessment.network.terms import require_poolable
from fedgauge.assessment.network.verdict import NetworkVerdict
from fedgauge.assessment.part import part_of
from fedgauge.assessment.several import WORST_FIRST
from fedgauge.assessment.sites import rows_by_site
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import prepared
from fedgauge.errors import InputError
from fedgauge.estimators.results import INTERVALS, results_table
from fedgauge.inputs.tables.cells import natural_order
from fedgauge.messages import Message
from fedgauge.metrics.intervals import confidence, confidence_of
from fedgauge.outcomes.multilabel import MultiLabel
from fedgauge.plans.options import Plan, flag
from fedgauge.records import Json, plain
from fedgauge.store.overwriting import is_report, require_replaceable

_POOLED_FIGURES = ("estimate", "low", "high", "new_site_low", "new_site_high", "tau", "i2")


class Network(Reported):
    """What was found of a network of hospitals. In a notebook, it shows itself as the report.

    Attributes
    ----------
    verdict, verdicts, scorecard, reasons, reason_codes
        As in `Assessment`, for the network as a whole.
    sites : list of dict
        Each hospital, with the keys site, n, n_labelled, verdict, reason_codes and exact.
    pooled : list of dict
        With the keys metric, estimate, low, high, new_site_low, new_site_high, tau, i2, n_sites and
        model, which is the name of the model or finding.
    pooled_groups : list of dict
        The same for each group, with its ``group``.
    estimates : pandas.DataFrame
        The results table of docs/results.md, with the rows of each hospital.
    checks : list of dict
        From one table, what the data checks found, with each one's ``site``.
    plan : dict
        What all the hospitals had in common.

    Examples
    --------
    >>> import pandas as pd
    >>> points = np.arange(1200) % 20
    >>> rows = pd.DataFrame({"score": points, "label": np.arange(1200) % 23 < points})
    >>> found = fedgauge.validate(rows.assign(site=rows.index // 400), site_column="site")
    >>> found.verdict, found.pooled[0]["n_sites"]
    ('suitable', 3)
    """

    def __init__(
        self, summaries: Sequence[Summary], checks: Sequence[tuple[str, Message]] = ()
    ) -> None:
        terms = summaries[0].terms
        models = pooled_models(summaries)
        are_findings = terms["outcome_type"] == MultiLabel.name
        judged = [NetworkVerdict(model, len(models) if are_findings else 1) for model in models]
        entries = [entry for each in judged for entry in each.scorecard]
        entries.sort(
            key=lambda entry: (
                entry.standing != "failed",
                entry.standing == "failed" and entry.topic == "calibration",
            )
        )
        self.verdicts: dict[str, str] = {each.model.name: each.verdict for each in judged}
        self.verdict: str = next(each for each in WORST_FIRST if each in self.verdicts.values())
        self._shown = summaries, judged, self.verdict, entries, checks
        self.scorecard: list[dict[str, str]] = list(map(entry_as_dict, entries))
        self.reasons: list[str] = [
            f"{entry.model}: {entry.message.text}" if len(models) > 1 else entry.message.text
            for entry in entries
        ]
        self.reason_codes: list[str] = [entry.message.code for entry in entries]
        for site, check in checks:
            if check.is_problem:
                self.reasons.append(f"{site}: {check.text}" if site else check.text)
                self.reason_codes.append(check.code)
        self.sites: list[dict[str, Any]] = list(map(_site_as_dict, summaries))
        self.pooled: list[dict[str, Any]] = []
        self.pooled_groups: list[dict[str, Any]] = []
        rows: list[Json] = []
        noisy = {summary.site for summary in summaries if not summary.exact}
        for model in models:
            owner = {"model": model.name} | ({"finding": model.name} if are_findings else {})
            self.pooled += [row | owner for row in _pooled_as_dicts(model.whole)]
            for name, group in model.groups.items():
                self.pooled_groups += [
                    row | owner | {"group": name} for row in _pooled_as_dicts(group)
                ]
            for name, cohorts in {"": model.whole, **model.groups}.items():
                for site, cohort in cohorts.sites.items():
                    about = owner | {"site": site, "group": name, "simulated": "simulated" in terms}
                    rows += [row | about for row in _rows_of(cohort, site in noisy)]
        self.estimates: pd.DataFrame = results_table(rows)
        for column, is_needed in {"group": "group_by" in terms, "finding": are_findings}.items():
            if is_needed:
                self.estimates[column] = [row[column] for row in rows]
        self.checks: list[dict[str, Any]] = [check_as_dict(c) | {"site": s} for s, c in checks]
        self.plan: dict[str, Any] = terms | {"confidence": confidence()}

    def with_pooled_rows(self) -> pd.DataFrame:
        """`estimates`, and then the pooled figures. Their future range is a new hospital's."""
        names = {"new_site_low": "future_low", "new_site_high": "future_high"}
        pooled = pd.DataFrame([*self.pooled, *self.pooled_groups]).rename(columns=names)
        pooled = pooled.assign(estimator="pooled").reindex(columns=self.estimates.columns)
        return pd.concat([self.estimates.astype(object), pooled.astype(object)], ignore_index=True)

    def _page(self) -> str:
        from fedgauge.report.network import render

        with confidence_of(self.plan["confidence"]):
            return render(*self._shown)

    def __repr__(self) -> str:
        return f"<Network of {len(self.sites)} hospitals, {self.verdict}: {self.reasons[0]}>"


def _site_as_dict(summary: Summary) -> Json:
    wholes = [model.whole for model in summary.models.values()]
    return {
        "site": summary.site,
        "n": summary.n,
        "n_labelled": max(whole.n_labelled for whole in wholes),
        "verdict": summary.verdict,
        "reason_codes": list(dict.fromkeys(c for whole in wholes for c in whole.reason_codes)),
        "exact": summary.exact,
    }


def _pooled_as_dicts(cohorts: PooledCohorts) -> list[Json]:
    return [
        plain(
            {"metric": metric}
            | {name: getattr(pooled, name) for name in (*_POOLED_FIGURES, "n_sites")}
        )
        for metric, pooled in cohorts.pooled.items()
    ]


def _rows_of(cohort: CohortSummary, has_noise: bool) -> list[Json]:
    return [
        {name: getattr(figure, name) for name in ("estimator", "estimate", *INTERVALS)}
        | {"metric": metric, "n": cohort.n, "n_labelled": cohort.n_labelled}
        | {"note": "with noise" if has_noise and figure.size else ""}
        for metric, figure in cohort.figures.items()
    ]


@command("pool")
def pool(
    summaries: Iterable[str | PathLike[str]],
    *,
    release: str | PathLike[str] | None = None,
    output: str | PathLike[str] | None = None,
    plan: Plan,
) -> Network:
    """Combine the files that hospitals wrote with `summarise`.

    Parameters
    ----------
    summaries : sequence of path
        One file for each hospital.
    release, output : path, optional
        The release that the hospitals used, and the folder of a new one that knows them as sites.

    Returns
    -------
    Network

    Examples
    --------
    >>> north = fedgauge.summarise("release", "patients.csv", site="North", output="north.json")
    >>> fedgauge.pool([north]).sites[0]["site"]
    'North'
    """
    if (release is None) != (output is None):
        raise InputError(
            "To write a new release, give both --release, which is the one that the hospitals "
            "used, and -o, the new folder. For a report alone, give --report."
        )
    files = [summaries] if isinstance(summaries, str | PathLike) else list(summaries)
    if plan.report is not None:
        require_replaceable(plan.report, is_report, plan.force, [*files, release])
    by_file = read_summaries(files)
    require_poolable(by_file)
    by_site = {summary.site: summary for summary in by_file.values()}
    ordered = [by_site[site] for site in natural_order(set(by_site))]
    level = float(ordered[0].terms["confidence"])
    if plan.states("confidence") and plan.confidence != level:
        raise InputError(
            f"--confidence is {plan.confidence:g}, but the hospitals' verdicts are at {level:g}. "
            "Leave it out, or have every hospital give it to fedgauge summarise."
        )
    with confidence_of(level):
        network = Network(ordered)
    if release is not None and output is not None:
        path = free_folder(output, lambda card: not card.parent, plan.force, [release, *files])
        release_with(Path(release), ordered).write(path)
    if plan.report is not None:
        network.to_html(plan.report, force=plan.force)
    return network


def network_of(tasks: Sequence[Task]) -> Network:
    """Judge each hospital of one table by itself, exactly, and pool them."""
    plan = tasks[0].plan
    table = tasks[0].cases.table
    assert plan.site_column is not None
    for name in filter(plan.states, ("site", "prevalence", "class_prior")):
        raise InputError(
            f"{flag(name)} is for one hospital, so it contradicts --site-column. Give just one."
        )
    sites = rows_by_site(table, plan.site_column)
    if "" in sites:
        raise InputError(
            f'{table.source}: column "{plan.site_column}" names no hospital in {len(sites[""]):,} '
            f"of {len(tasks[0].cases):,} rows. Fill those in, or give them a name of their own."
        )
    wholes = [prepared(task)[1] for task in tasks]
    summaries = []
    checks: dict[Message, list[str]] = {}
    for site, rows in sites.items():
        # An audit was drawn from the whole table. Otherwise each hospital has its own outcomes.
        parts = [
            (
                replace(task, plan=replace(plan, site=site)),
                part_of(task, rows, whole if task.design else None),
            )
            for task, whole in zip(tasks, wholes, strict=True)
        ]
        summary, found = summary_of(site, parts, None, min_cell=1)
        summaries.append(summary)
        for check in found:
            checks.setdefault(check, []).append(site)
    return Network(
        summaries,
        [
            (site, check)
            for check, names in checks.items()
            for site in ([""] if len(names) == len(sites) else names)
        ],
    )
