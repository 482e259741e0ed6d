import pytest
from flwr.app import Message

from fedgauge.federation.messages import Envelope
from fedgauge.federation.runtime.local import LocalGrid


@pytest.fixture
def intercept(monkeypatch):
    """Pass each reply through `change(request, reply)`, which returns None to lose it."""
    original = LocalGrid.pull_messages

    def install(change, order=list):
        def pull_messages(grid, ids):
            requests = {name: grid._pending[name] for name in ids if name in grid._pending}
            for reply in order(list(original(grid, list(requests)))):
                changed = change(
                    Envelope.of(requests[reply.metadata.reply_to_message_id].content),
                    Envelope.of(reply.content),
                )
                if changed is not None:
                    yield Message(changed.content(), metadata=reply.metadata)

        monkeypatch.setattr(LocalGrid, "pull_messages", pull_messages)

    return install
