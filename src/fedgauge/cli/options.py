"""Turning the declarations of the plan's options into a command's flags."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fedgauge.errors import InputError
from fedgauge.plans.kinds import SWITCH
from fedgauge.plans.options import Option, flag, options_of

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    """Several flags as one."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def of_plan(command: str) -> Decorator:
    """The flags of a command's options, and ``--plan``. One that is not given is None."""
    explanation = "Read the options from this YAML file. A flag overrides it."
    plan = click.option("--plan", metavar="FILE", help=explanation, multiple=True, callback=_once)
    return together(plan, *(_flag(*declared) for declared in options_of(command).items()))


def _flag(name: str, option: Option) -> Decorator:
    if option.kind is SWITCH:
        return click.option(flag(name), is_flag=True, default=None, help=option.help)
    explanation = option.help
    if option.kind.repeats:
        explanation += " May be repeated."
    elif option.default:
        explanation += f" By default {option.default}."
    callback = _all if option.kind.repeats else _once
    return click.option(
        flag(name), metavar=option.metavar, help=explanation, multiple=True, callback=callback
    )


def _all(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    return values or None


def _once(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    """Left to itself, click would take the last of several values in silence."""
    if len(set(values)) > 1:
        raise InputError(f"{option.opts[0]} is given {len(values)} times. Give it once.")
    return values[0] if values else None


# DATA stays text, since it may be a database's URL.
release_and_data = together(click.argument("release", type=PATH), click.argument("data"))
style = click.option(
    "--format",
    "style",
    type=click.Choice(["summary", "table", "csv", "json"]),
    default="summary",
    help="Print the scorecard (the default), the table of every figure too, or CSV or JSON.",
)
output = click.option(
    "-o", "--output", type=PATH, help="Write to this file, not to standard output."
)
