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
    """Iterate over `items`, and show a bar labelled `description` once that has taken a second.

    If standard error is not a terminal, the bar is redrawn only every ten seconds.
    """
    if _hidden.get():
        return items
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, desc=description, delay=1, mininterval=interval, file=sys.stderr)


@contextmanager
def without_bars() -> Iterator[None]:
    """Hide progress bars within the block, for work whose log lines a bar would break up."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
