"""The column ``drawn_for`` of an audit sheet: the minimums and thresholds that the user stated.

Every line holds them, so that they survive sorting. A sheet for the defaults has no such column.
"""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.metrics.minimums import as_pairs
from fedgauge.plans.options import Plan

DRAWN_FOR = "drawn_for"


def criteria_of(plan: Plan) -> str:
    """A plan's criteria as one cell, such as "minimum sensitivity=0.8 threshold 0.2", or ""."""
    return shlex.join(word for pair in _stated(plan) for word in pair)


def as_flags(plan: Plan) -> str:
    """The same criteria, as they are given to a command."""
    return shlex.join(word for name, value in _stated(plan) for word in (f"--{name}", value))


def with_recorded_criteria(plan: Plan, sheet: SheetFile, path: Path) -> Plan:
    """The plan with the criteria that a sheet records. It is an error if the plan has others."""
    options: dict[str, Any] = {}
    for name, value in _recorded(sheet, path):
        options[name] = (*options.get(name, ()), value)
    both = replace(plan, **options)
    for name in options:
        if plan.states(name) and _meaning(plan, name) != _meaning(both, name):
            raise InputError(
                f"{path}: was drawn for {as_flags(both)}, and the page judges by that. Leave "
                f"--{name} out. fedgauge assess and validate can judge the labels by any other."
            )
    return both


def _stated(plan: Plan) -> list[tuple[str, str]]:
    pairs = [] if plan.minimum is None else as_pairs(plan.minimum)
    minimums = [("minimum", f"{metric}={value}") for metric, value in pairs]
    return minimums + [("threshold", threshold) for threshold in plan.threshold]


def _recorded(sheet: SheetFile, path: Path) -> list[tuple[str, str]]:
    """Lines that were added later are lower down, so the last entry counts."""
    column = sheet.find(DRAWN_FOR)
    cells = [] if column is None else [cell for cell in sheet.lines.iloc[:, column] if cell]
    try:
        words = shlex.split(cells[-1]) if cells else []
        if set(words[::2]) <= {"minimum", "threshold"}:
            return list(zip(words[::2], words[1::2], strict=True))
    except ValueError:
        pass
    raise InputError(
        f'{path}: column "{DRAWN_FOR}" holds "{cells[-1]}", which fedgauge did not write. Delete '
        "the column, and give the --minimum and --threshold that the sheet was drawn for."
    )


def _meaning(plan: Plan, option: str) -> list[tuple[str, str | None]]:
    """An option's values, whatever their spelling, and the order of those that have a name."""
    parts = [value.rpartition("=") for name, value in _stated(plan) if name == option]
    keys = [(owner.strip().lower(), cell_key(number)) for owner, _, number in parts]
    return sorted(keys, key=lambda key: key[0])
