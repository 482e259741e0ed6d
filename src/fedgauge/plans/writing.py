"""A plan as plain data and as YAML, which reads back as the same plan."""

from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Real
from pathlib import Path
from typing import Any

import yaml

from fedgauge.plans import kinds
from fedgauge.plans.options import OPTIONS, Plan


def stated_options(plan: Plan) -> dict[str, Any]:
    """The options that a report shows, apart from those that have their defaults."""
    shown = {}
    for name, declared in OPTIONS.items():
        value = getattr(plan, name)
        if not (declared.is_shown and plan.states(name)):
            continue
        if declared.kind is kinds.TABLE:
            value = value.name if isinstance(value, Path) else "a DataFrame"
        elif declared.kind.repeats and isinstance(value, tuple) and len(value) == 1:
            value = value[0]
        shown[name] = _plain(value)
    return shown


def as_yaml(options: Mapping[str, Any]) -> str:
    """Write options as the text of a plan file, one to a line."""
    lines = []
    for name, value in options.items():
        in_list = yaml.safe_dump(
            [value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6
        )
        lines.append(f"{name}: {in_list.strip()[1:-1]}")
    return "\n".join(lines)


def _plain(value: Any) -> Any:
    if isinstance(value, str | bool | int):
        return value
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, date | Path) or not isinstance(value, Iterable):
        return str(value)
    if hasattr(value, "items"):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value]
