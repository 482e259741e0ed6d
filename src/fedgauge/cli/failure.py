"""Ending a command on bad input: one message, exit status 2, and no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fedgauge.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Kedro wraps what a dataset raises, so the causes are searched too."""
    try:
        yield
    except MemoryError:
        print("Error: the data do not fit in this machine's free memory.", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, InputError):
            cause = cause.__cause__
        if cause is None:
            raise
        message = "".join(c if c.isprintable() or c == "\n" else "?" for c in str(cause))
        sys.stdout.flush()
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
