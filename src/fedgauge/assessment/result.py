"""Assessing a site, or one period of it: the whole, each subgroup, and the gaps between them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedgauge.assessment.checks.check import Difference
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.cohorts import cohort_of
from fedgauge.assessment.evaluation import Evaluation, evaluate
from fedgauge.assessment.fairness import Gap, gaps_between
from fedgauge.assessment.part import Part, part_of
from fedgauge.assessment.remarks import gap_message, group_entries, site_remarks
from fedgauge.assessment.selection import outputs_differ, outputs_of
from fedgauge.assessment.task import Task
from fedgauge.estimators.measured import Measurement
from fedgauge.inputs.tables.cells import name_key
from fedgauge.messages import Message
from fedgauge.metrics.registry import SENSITIVITY
from fedgauge.records import IntArray

# A subgroup is another population if the model's outputs for it differ from those for the rest of
# its site by this many standard errors.
_SURELY_DISTINCT = 3.0


@dataclass(frozen=True)
class Result:
    """A task's evaluation for a site or a period, that of each subgroup, and their gaps.

    `differences` are the main traits of the data, at the source and here, if a report needs them.
    `cohorts` are what was evaluated, by the group's name. The whole part's is "".
    """

    task: Task
    whole: Evaluation
    groups: list[Evaluation]
    gaps: list[Gap]
    differences: list[Difference]
    cohorts: dict[str, Cohort]


def assess_part(
    task: Task,
    part: Part,
    cohort: Cohort,
    earlier: Mapping[str, Mapping[str, Measurement]],
    *,
    with_details: bool = False,
    as_shared: Callable[[Cohort], Cohort] = lambda cohort: cohort,
) -> Result:
    """Evaluate a part of an export, and each subgroup within it.

    Parameters
    ----------
    cohort : Cohort
        The part's own cohort, with any checks that the caller has added.
    earlier : mapping
        What earlier labels showed, by subgroup and metric. The whole part's key is "".
    with_details : bool, default False
        Whether to work out the report's curves, for the whole part.
    as_shared : callable, optional
        Gives each cohort as it is to be evaluated, for a result that will leave the site.
    """
    is_given = np.zeros(len(task.cases), dtype=bool)
    is_given[part.given_rows] = True
    members = {name: rows[is_given[rows]] for name, rows in task.groups.items()}
    members = {name: rows for name, rows in members.items() if len(rows)}
    groups = {name: _group_cohort(task, part, cohort, name, rows) for name, rows in members.items()}
    everywhere, only_in_groups = _locate_problems(task, part, cohort, groups, members)

    def evaluated(cases: Cohort, key: str, details: bool = False) -> Evaluation:
        evidence = earlier.get(key, {})
        cases = as_shared(cases)
        return evaluate(cases, task.source, task.minimums, earlier=evidence, with_details=details)

    whole = evaluated(replace(cohort, checks=[*everywhere, *only_in_groups]), "", with_details)
    by_group = []
    for name, group in groups.items():
        # A fault of the whole file may be too rare to show within one group, but it is there too.
        found = {_subject(check) for check in group.checks if check.is_problem}
        shared = [c for c in everywhere if c.is_problem and _subject(c) not in found]
        by_group.append(evaluated(replace(group, checks=[*group.checks, *shared]), name))

    sound = [group for group in by_group if group.can_be_judged and group.verdict != "check_data"]
    compared = [wanted.metric for wanted in task.minimums.values()]
    compared += [
        m for m in task.outcome.metrics if m.name == SENSITIVITY.name and m not in compared
    ]
    gaps = gaps_between(sound, compared)
    of_groups = group_entries(whole, by_group, task.outcome.n_findings)
    failing = [
        entry.group for entry in of_groups if entry.topic == "group" and entry.standing == "failed"
    ]
    remarks = [*site_remarks(task, whole, by_group, failing)]
    remarks += [gap_message(gap, task.outcome) for gap in gaps if gap.flagged]
    whole = replace(
        whole,
        verdict="partly_suitable" if whole.verdict == "suitable" and failing else whole.verdict,
        reasons=[*whole.reasons, *remarks],
        scorecard=[*whole.scorecard, *of_groups],
    )
    differences = part.data.differences() if with_details else []
    return Result(task, whole, by_group, gaps, differences, {"": cohort} | groups)


def _group_cohort(task: Task, part: Part, whole: Cohort, name: str, rows: IntArray) -> Cohort:
    """A stated class distribution is the whole site's, so a group is estimated without it."""
    of_group = part_of(task, rows, within=part)
    cohort = cohort_of(task, name, of_group, prior=None, use_labels=bool(whole.labels.known.any()))
    places = np.searchsorted(part.rows, of_group.rows)
    found = {_subject(check) for check in cohort.checks}
    odd_ones = [c for c in part.data.problems_within(places) if _subject(c) not in found]
    checks = [*cohort.checks, *overruled(odd_ones, task.plan.accept)]

    # A group is chosen by a column, so it is no fault that this column is unusual there.
    column = name_key(name.partition("=")[0])
    checks = [
        replace(check, severity="caution")
        if check.is_problem and column in map(name_key, check.columns)
        else check
        for check in checks
    ]
    inherited = [reason for reason in whole.objections if reason not in cohort.objections]
    objections = [*cohort.objections, *inherited, *_if_distinct(task, part, places)]
    return replace(cohort, checks=checks, objections=objections, is_subgroup=True)


def _if_distinct(task: Task, part: Part, places: IntArray) -> Iterator[Message]:
    """A model that is calibrated for whole sites need not be so for a group with other risks."""
    is_member = np.zeros(len(part.rows), dtype=bool)
    is_member[places] = True
    if outputs_differ(outputs_of(task, part.rows), is_member, _SURELY_DISTINCT):
        text = (
            "The model's predictions for this group differ from those for the site's other "
            "patients. It has been tested on whole sites only, so this group needs its own labels."
        )
        yield Message("distinct_group", text)


def _locate_problems(
    task: Task,
    part: Part,
    whole: Cohort,
    groups: Mapping[str, Cohort],
    members: Mapping[str, IntArray],
) -> tuple[list[Message], list[Message]]:
    """Split the checks into the whole part's own, and the problems of single groups."""
    local = [
        _naming_its_group(check, name)
        for name, group in groups.items()
        for check in group.checks
        if check.is_problem or check.accepted
    ]
    everywhere = []
    for check in whole.checks:
        affected = [
            members[problem.group] for problem in local if _subject(problem) == _subject(check)
        ]
        if not (check.is_problem and affected):
            everywhere.append(check)
            continue
        rest = np.setdiff1d(part.given_rows, np.concatenate(affected))
        if not len(rest) or _subject(check) in _problem_subjects(task, rest):
            everywhere.append(check)
    shown = {_subject(check) for check in everywhere if check.is_problem or check.accepted}
    return everywhere, [check for check in local if _subject(check) not in shown]


def _problem_subjects(task: Task, rows: IntArray) -> Sequence[tuple[str, ...]]:
    rest = cohort_of(task, "", part_of(task, rows), None, use_labels=False)
    return [_subject(check) for check in rest.checks if check.is_problem]


def _subject(check: Message) -> tuple[str, ...]:
    """What a check is about. One fault of a column can show as different kinds in two samples."""
    return check.columns or (check.code,)


def _naming_its_group(check: Message, name: str) -> Message:
    column, _, value = name.partition("=")
    return replace(check, group=name, text=f"Where {column} is {value}: {check.text}")
