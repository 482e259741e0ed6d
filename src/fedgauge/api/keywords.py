"""Giving a command's function its keywords, from the declarations of the plan's options."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs.cases.reading import require_data
from fedgauge.metrics.intervals import confidence_of
from fedgauge.plans.options import options_of
from fedgauge.plans.reading import plan_for

R = TypeVar("R")

_PLAN_HELP = "A plan: a YAML file or a mapping of these keywords. A keyword overrides it."


def command(name: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Return a decorator for the function of the command `name`, which takes a keyword `plan`.

    The public function takes each of the command's options as a keyword, and a plan file as
    `plan`. Its signature and its docstring list them.
    """
    options = options_of(name)

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        signature = inspect.signature(function)
        arguments = [p for p in signature.parameters.values() if p.name != "plan"]
        n_positional = sum(p.kind is p.POSITIONAL_OR_KEYWORD for p in arguments)

        @functools.wraps(function)
        def public(*positional: Any, plan: Any = None, **keywords: Any) -> R:
            if len(positional) > n_positional:
                require_data(positional[0])
                raise InputError(f"After its data, {function.__name__} takes only keywords.")
            passed_on = {p.name: keywords.pop(p.name) for p in arguments if p.name in keywords}
            resolved = plan_for(name, keywords, plan)
            with needing_full_install(), confidence_of(resolved.confidence):
                return function(*positional, plan=resolved, **passed_on)

        defaults = {"plan": None} | {key: option.default for key, option in options.items()}
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None if v == () else v)
            for key, v in defaults.items()
        ]
        public.__signature__ = signature.replace(parameters=[*arguments, *added])  # type: ignore[attr-defined]
        entries = {"plan : path or mapping": _PLAN_HELP}
        entries |= {f"{key} : {opt.kind.python_type}": opt.help for key, opt in options.items()}
        public.__doc__ = _with_section(inspect.getdoc(function) or "", entries)
        return public

    return decorate


def _with_section(docstring: str, entries: dict[str, str]) -> str:
    """Add NumPy's section "Other Parameters", before what the function returns."""
    lines = ["Other Parameters", "----------------"]
    for heading, text in entries.items():
        lines += [heading, textwrap.indent(textwrap.fill(text, 92), "    ")]
    section = "\n".join(lines)
    return re.sub(
        r"^(?=Returns\n|Examples\n)", lambda _: f"{section}\n\n", docstring, count=1, flags=re.M
    )
