"""Assessing a release on a site's own data."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import pandas as pd

from fedgauge.api.asking import with_labels
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_release
from fedgauge.api.pooling import Network, network_of
from fedgauge.api.reported import Reported
from fedgauge.api.results import account_of, check_as_dict, entry_as_dict, table_of, thresholds_of
from fedgauge.assessment.comparison import Comparison, compare
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.followed_plan import followed_plan
from fedgauge.assessment.result import Result
from fedgauge.assessment.several import named, overall, scorecard_of
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole
from fedgauge.inputs.cases.reading import Data
from fedgauge.plans.options import Plan
from fedgauge.records import plain
from fedgauge.store.overwriting import is_report, require_replaceable


class Assessment(Reported):
    """What `assess` or `validate` found. In a notebook, it shows itself as the report.

    Attributes
    ----------
    verdict : str
        One of check_data, collect_cases, unsuitable, partly_suitable, suitable and collect_labels.
    scorecard : list of dict
        What was met, what failed and what is unknown, with the keys topic, group, model, standing
        and message.
    account : list of dict
        What became of every row, with the keys model, fate, n_rows, n_patients and reason.
    verdicts : dict
        With several models or findings, each one's own verdict, by its name.
    reasons, reason_codes : list of str
        Sentences for people, whose wording may change; and a lasting code for each.
    checks : list of dict
        What the data checks found, with the keys kind, severity, message, columns, weight, files,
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
    plan : dict
        The options that were followed, as a plan file would give them.

    Examples
    --------
    >>> found = fedgauge.assess("release", "patients.csv", minimum={"auc": 0.95})
    >>> found.verdict, found.reason_codes[0]
    ('unsuitable', 'below_minimum')
    >>> found.to_html("report.html")
    """

    def __init__(self, results: Sequence[Result]) -> None:
        wholes = [(result.task, result.whole) for result in results]
        are_findings = results[0].task.outcome.finding is not None
        are_several = are_findings or len(results) > 1
        comparison = Comparison([], []) if are_findings else compare(results)
        verdict, reasons = overall(wholes)
        self._shown = results, verdict, reasons, comparison
        reasons = [*reasons, *comparison.conclusions]

        self.verdict: str = verdict
        self.scorecard: list[dict[str, str]] = list(map(entry_as_dict, scorecard_of(wholes)))
        self.account: list[dict[str, Any]] = account_of(wholes)
        self.verdicts: dict[str, str] = {task.name: whole.verdict for task, whole in wholes}
        self.reasons: list[str] = [reason.text for reason in reasons]
        self.reason_codes: list[str] = [reason.code for reason in reasons]
        self.checks: list[dict[str, Any]] = []
        self.gaps: list[dict[str, Any]] = []
        self.thresholds: list[dict[str, Any]] = []
        by_group: dict[str, list[tuple[Task, Evaluation]]] = {}
        for result in results:
            task = result.task
            owner = {"finding" if are_findings else "model": task.name} if are_several else {}
            for check in result.whole.checks:
                is_of_one = are_several and check not in task.cases.table.account
                entry = check_as_dict(named(check, task) if is_of_one else check)
                if entry not in self.checks:
                    self.checks.append(entry)
            for group in result.groups:
                by_group.setdefault(group.name, []).append((task, group))
            self.gaps += [gap | owner for gap in plain(result.gaps)]
            self.thresholds += thresholds_of(result.whole, task)
        self.groups: dict[str, str] = {name: overall(each)[0] for name, each in by_group.items()}
        self.differences: list[dict[str, Any]] = plain(comparison.differences)
        self.positive_class: str | None = results[0].task.outcome.disease
        self.plan: dict[str, Any] = followed_plan([result.task for result in results])
        self.estimates: pd.DataFrame = pd.concat(map(table_of, results), ignore_index=True)

    def _page(self) -> str:
        from fedgauge.report.page import render

        return render(*self._shown)

    def __repr__(self) -> str:
        return f"<Assessment {self.verdict}: {self.reasons[0]}>"


def require_report_path(plan: Plan, *inputs: object) -> None:
    """Check, before any work is done, that the plan's report may be written."""
    if plan.report is not None:
        require_replaceable(plan.report, is_report, plan.force, [*inputs, plan.labels])


def assessment_of(tasks: Sequence[Task]) -> Assessment | Network:
    """Judge each task, and write the report that their plan asks for."""
    plan = tasks[0].plan
    tasks = with_labels(tasks)
    assessment = (
        network_of(tasks) if plan.site_column else Assessment(list(map(assess_whole, tasks)))
    )
    if plan.report is not None:
        assessment.to_html(plan.report, force=plan.force)
    return assessment


@command("assess")
def assess(release: str | PathLike[str], data: Data, *, plan: Plan) -> Assessment | Network:
    """Judge whether a release's model suits a site's cases.

    Parameters
    ----------
    release : path
        The release's folder.
    data : path, URL or pandas.DataFrame
        A table of patients; or images, as a folder, an .npz or a table that lists them.

    Returns
    -------
    Assessment or Network
        The latter with a `site_column`.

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
    require_report_path(plan, release, data)
    return assessment_of(open_release(release, data, plan))
