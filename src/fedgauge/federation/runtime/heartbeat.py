"""Heartbeats, which tell the SuperLink that a busy process is still alive."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fedgauge.errors import InputError

_HEARTBEAT_SECONDS = 5  # the SuperLink takes a site for offline after 20 s without one


@contextmanager
def sending_heartbeats(send: Callable[[], object]) -> Iterator[None]:
    """Call `send` regularly in a background thread, until the block ends.

    A heartbeat that fails is ignored, because the main thread's next call meets the same fault.
    """
    done = threading.Event()

    def run() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            with suppress(InputError, RuntimeError):  # httpx raises RuntimeError once it is closed
                send()

    threading.Thread(target=run, daemon=True).start()
    try:
        yield
    finally:
        done.set()
