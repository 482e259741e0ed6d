"""Making a command's plan from its keywords and from a plan file."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.plans.options import OPTIONS, Plan, flag, options_of

logger = logging.getLogger(__name__)

PlanSource: TypeAlias = str | PathLike[str] | Mapping[str, Any]

_LARGEST_FILE = 200_000  # bytes

# Within these commands, the first option leaves the others without effect.
_MAKES_IDLE = {
    "sample": ("uniform", ("minimum", "threshold")),
    "recalibrate": ("prevalence", ("labels", "labels_are_random", "label_column")),
}


def plan_for(command: str, keywords: Mapping[str, Any], source: PlanSource | None = None) -> Plan:
    """Check the options of a command, and return them as a plan.

    Parameters
    ----------
    keywords : mapping
        What the user gave this command. None stands for an option that was not given.
    source : path or mapping, optional
        A plan file, whose options `keywords` override. One file serves every command, so an option
        in it that is for other commands is checked and then passed over.

    Raises
    ------
    InputError
        If an option is unknown, has an unusable value, contradicts another or has no effect.
    """
    taken = options_of(command)
    for name in keywords:
        if name not in taken:
            raise InputError(f'{command} has no option "{name}".{suggestion(name, taken)}')
    given = _values(keywords, where="")
    _refuse_idle(command, Plan(**given))
    shared = {} if source is None else _shared_options(source)
    _refuse_conflicts(Plan(**shared | given))
    if unused := [name for name in shared if name not in taken]:
        logger.warning("%s does not use the plan's %s.", command, listing(unused))
    return Plan(**{name: shared[name] for name in shared if name in taken} | given)


def with_defaults(plan: Plan, stored: Mapping[str, Any]) -> Plan:
    """The plan, with a release's `stored` options wherever it has none of its own."""
    values = _shared_options(stored)
    return replace(plan, **{name: value for name, value in values.items() if not plan.states(name)})


def _values(given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Read each value by its kind. `where` names the plan file, or is empty for keywords."""
    values = {}
    for name, value in given.items():
        kind = OPTIONS[name].kind
        try:
            if value is not None:
                values[name] = kind.read(value)
        except (ValueError, TypeError):
            called = f"{where}: {name}" if where else flag(name)
            # A setting that was put in the wrong place may be a password.
            shown = "a list or a mapping" if isinstance(value, Mapping | list) else f'"{value}"'
            raise InputError(f"{called} is {shown}. Give {kind.wanted}.") from None
    return values


def _refuse_idle(command: str, plan: Plan) -> None:
    cause, others = _MAKES_IDLE.get(command, ("", ()))
    for name in others:
        if plan.states(cause) and plan.states(name):
            raise InputError(
                f"With {flag(cause)}, {flag(name)} has no effect on {command}. Leave one out."
            )


def _refuse_conflicts(plan: Plan) -> None:
    for name in filter(plan.states, OPTIONS):
        declared = OPTIONS[name]
        if declared.needs and not any(map(plan.states, declared.needs)):
            needed = " or ".join(map(flag, declared.needs))
            raise InputError(
                f"{flag(name)} has no effect without {needed}. Add that, or leave {flag(name)} out."
            )
        for other in filter(plan.states, declared.excludes):
            raise InputError(f"{flag(name)} contradicts {flag(other)}. Give one, not both.")


def _shared_options(source: PlanSource) -> dict[str, Any]:
    if not isinstance(source, Mapping | str | PathLike):
        raise InputError("The plan must be the name of a YAML file, or a mapping.")
    where = "the plan" if isinstance(source, Mapping) else str(source)
    written = source if isinstance(source, Mapping) else _read_file(Path(source))
    for name in written:
        if name not in OPTIONS:
            hint = suggestion(str(name), OPTIONS) or " fedgauge plan writes a draft to start from."
            shown = f'"{name}"' if re.fullmatch(r"[\w -]+", str(name)) else "one of its keys"
            raise InputError(f"{where}: {shown} is no option.{hint}")
        if OPTIONS[name].is_permission:
            raise InputError(
                f'{where}: a plan cannot give "{name}", since it may come from someone else. '
                f"Remove that line, and add {flag(name)} to the command if you mean it."
            )
    return _values(written, where)


def _read_file(path: Path) -> dict[str, Any]:
    """Every value is kept as text, as a flag's is, so that YAML turns no 007 into 7."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path of --plan.")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path}: is too large to be a plan. Check the path of --plan.")
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"line {mark.line + 1} is not valid YAML" if mark else "is not YAML in UTF-8"
        raise InputError(f"{path}: {problem}. Write lines such as id_column: patient") from None
    if root is None and not path.read_bytes().strip():
        raise InputError(f"{path}: is empty, so its criteria may have been lost. Check the file.")
    if root is None:  # a draft may hold only comments
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: is no plan. Write lines such as id_column: patient")
    return dict(_plain(root, path, set()))


def _plain(node: yaml.Node, path: Path, seen: set[int]) -> Any:
    """Unlike YAML's own loaders, this refuses a key that is there twice."""
    where = f"{path}: line {node.start_mark.line + 1}"
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if id(node) in seen:
        raise InputError(f"{where} is referred to again with *. Write the value out each time.")
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path, seen) for item in node.value]
    mapping = {}
    for key, value in node.value:
        name = str(key.value)
        if name in mapping:
            raise InputError(
                f'{path}: line {key.start_mark.line + 1} gives "{name}" again. Keep one.'
            )
        mapping[name] = _plain(value, path, seen)
    return mapping
