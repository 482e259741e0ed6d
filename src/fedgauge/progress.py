"""Progress for long stages, on standard error."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
_hidden = ContextVar("hidden", default=False)


def progress(items: Collection[T], description: str) -> Iterable[T]:
    """Show a bar once the work has taken a second. Into a log file, redraw it seldom."""
    if _hidden.get():
        return items
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, desc=description, delay=1, mininterval=interval, file=sys.stderr)


@contextmanager
def without_bars() -> Iterator[None]:
    """For work that logs its own progress, whose lines a bar would break up."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
