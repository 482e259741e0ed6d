"""Telling the SuperLink that this process lives, while it is busy with something else."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fedgauge.errors import InputError

BEAT_SECONDS = 5


@contextmanager
def beating(beat: Callable[[], object]) -> Iterator[None]:
    """A beat that fails is passed over: the process's next own call meets the same fault."""
    done = threading.Event()

    def run() -> None:
        while not done.wait(BEAT_SECONDS):
            with suppress(InputError, RuntimeError):  # the latter from a client closed meanwhile
                beat()

    threading.Thread(target=run, daemon=True).start()
    try:
        yield
    finally:
        done.set()
