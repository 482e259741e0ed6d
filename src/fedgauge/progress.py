"""Progress for long stages, on standard error."""

import sys
from collections.abc import Collection, Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Collection[T], description: str) -> Iterable[T]:
    """Show a bar once the work has taken a second. Into a log file, redraw it seldom."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, desc=description, delay=1, mininterval=interval, file=sys.stderr)
