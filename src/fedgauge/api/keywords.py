"""Giving a command's function its keywords, from the declarations of the plan's options."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs import limits
from fedgauge.inputs.cases.reading import require_data
from fedgauge.inputs.connection_strings import is_database_url, refuse_connection_string
from fedgauge.metrics.intervals import confidence_of
from fedgauge.plans.options import OPTIONS, Plan, flag, options_of
from fedgauge.plans.reading import plan_for
from fedgauge.store.overwriting import require_no_input

R = TypeVar("R")

_PLAN_HELP = "A plan: a YAML file or a mapping of these keywords. A keyword overrides it."
_DATA_ARGUMENTS = ("data", "validation")  # These may be a database.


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
            given = dict(zip((p.name for p in arguments), positional, strict=False)) | passed_on
            # Where the release is optional, a lone argument is the data.
            is_lone = "data" in signature.parameters and given.get("data") is None
            data = ("release",) if is_lone else _DATA_ARGUMENTS
            _refuse_misplaced_databases(given | {"plan": plan} | keywords, data)
            resolved = plan_for(name, keywords, plan)
            _refuse_misplaced_databases(vars(resolved))
            _protect_inputs(given | {"plan": plan}, resolved)
            limits.COMPARED_MODELS.check(len(resolved.score_column), flag("score_column"))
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


def _refuse_misplaced_databases(arguments: Mapping[str, Any], data: Collection[str] = ()) -> None:
    """Only the reader of databases can tell which parts of a connection string may be shown."""
    for name, value in arguments.items():
        if name == "query" or (name in data and is_database_url(value)):
            continue
        called = flag(name) if name in OPTIONS else f"The argument {name.upper()}"
        for item in _items(value):
            refuse_connection_string(item, called)


def _protect_inputs(arguments: Mapping[str, Any], plan: Plan) -> None:
    """Refuse an output that is any of the files that the arguments or the options name."""
    inputs = [item for name in arguments if name != "output" for item in _items(arguments[name])]
    options = [value for name, value in vars(plan).items() if name != "report"]
    inputs += [plan.class_prior, *(value for value in options if isinstance(value, Path))]
    for output in (arguments.get("output"), plan.report):
        if isinstance(output, str | PathLike):
            require_no_input(Path(output), inputs)


def _items(value: object) -> Iterator[object]:
    if isinstance(value, Mapping):
        yield from (item for name, item in value.items() if name != "query")
    elif isinstance(value, list | tuple):
        yield from value
    else:
        yield value


def _with_section(docstring: str, entries: dict[str, str]) -> str:
    """Add NumPy's section "Other Parameters", before what the function returns."""
    lines = ["Other Parameters", "----------------"]
    for heading, text in entries.items():
        lines += [heading, textwrap.indent(textwrap.fill(text, 92), "    ")]
    section = "\n".join(lines)
    return re.sub(
        r"^(?=Returns\n|Examples\n)", lambda _: f"{section}\n\n", docstring, count=1, flags=re.M
    )
