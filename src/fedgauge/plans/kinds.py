"""The kinds of value that an option takes. Each reads text, as from a flag, or a Python value."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

from fedgauge.errors import listing


@dataclass(frozen=True)
class Kind:
    """How an option's value is read.

    Attributes
    ----------
    python_type : str
        What the reference calls it.
    wanted : str
        What a message asks for, after "Give".
    read : callable
        Returns the value for the plan, or raises `ValueError` or `TypeError`.
    repeats : bool
        Whether the flag may be given several times.
    """

    python_type: str
    wanted: str
    read: Callable[[Any], Any]
    repeats: bool = False


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _text(value: object) -> str:
    """A site or a class may be named by a number."""
    if _is_collection(value):
        raise TypeError
    return str(value)


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise TypeError
    items = value if _is_collection(value) else [value]
    return tuple(dict.fromkeys(_text(item) for item in items if item != ""))


def _names(value: Any) -> tuple[str, ...]:
    names = [name.strip() for name in value.split(",")] if isinstance(value, str) else list(value)
    if len(_texts(names)) < len(names):
        raise ValueError
    return _texts(names)


def _thresholds(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={_text(number)}" for name, number in value.items())
    return tuple(map(_text, value if _is_collection(value) else [value]))


def _switch(value: object) -> bool:
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    if str(value).lower() not in words:
        raise ValueError
    return words[str(value).lower()]


def number(wanted: str, low: float = 0, high: float = math.inf) -> Kind:
    """A number strictly between `low` and `high`."""

    def read(value: Any) -> float:
        if isinstance(value, bool) or not low < float(value) < high:
            raise ValueError
        return float(value)

    return Kind("float", wanted, read)


def whole_number(wanted: str, least: int = 1, most: float = math.inf) -> Kind:
    """A whole number from `least` to `most`."""

    def read(value: object) -> int:
        if not least <= int(str(value)) <= most:
            raise ValueError
        return int(str(value))

    return Kind("int", wanted, read)


def choice(*words: str) -> Kind:
    """One of some words, in any letter case."""
    return Kind(
        f"{{{listing(words)}}}",
        f"one of {listing(words)}",
        lambda value: words[words.index(str(value).lower())],
    )


def _table(value: Any) -> Any:
    return Path(value) if isinstance(value, str | PathLike) else value


TEXT = Kind("str", "one name or text", _text)
TEXTS = Kind("str or sequence of str", "a name, or a list of them", _texts, repeats=True)
NAMES = Kind("sequence of str", "a list that has each name once", _names)
SWITCH = Kind("bool", "true or false", _switch)
PATH = Kind("path", "the name of a file", Path)
TABLE = Kind("path or pandas.DataFrame", "the name of a file", _table)
DAY = Kind(
    "str or datetime.date", "a day as YYYY-MM-DD", lambda day: date.fromisoformat(str(day)[:10])
)
THRESHOLDS = Kind("float, sequence or mapping", "a number, like 0.15", _thresholds, repeats=True)
# These two depend on the model's metrics and classes, and so are checked when those are known.
MINIMUMS = Kind("mapping, str or sequence of str", "", lambda value: value or None, repeats=True)
SHARES = Kind("str, sequence or mapping", "", lambda value: value)
