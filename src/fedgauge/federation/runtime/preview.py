"""What a site would send, shown before it joins: its steps, and its first replies in full."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from flwr.app import UserConfig

from fedgauge.federation import client_app
from fedgauge.federation.messages import Empty, Envelope, Header
from fedgauge.federation.permissions import Permissions, steps_of
from fedgauge.federation.site import HelloRequest
from fedgauge.records import Json
from fedgauge.store.files import write_json
from fedgauge.store.sites import Role

PREVIEW = "preview.json"


def list_steps(tracks: Sequence[str], role: Role, allowed: Permissions) -> Iterator[str]:
    """The parts of each reply are read from its type, and are named as in the site's log."""
    yield "It answers these steps, and no other. Each reply has these parts:"
    for name, step in steps_of(tracks).items():
        if allowed.allows_step(name) and (role == "trainer" or step.kind != "train"):
            parts = [
                part.replace("arrays", "model arrays") for part in step.reply_type.model_fields
            ]
            yield f"  {name:<27} {', '.join(parts)}"


def write_preview(
    store: Path, tracks: Sequence[str], role: Role, config: UserConfig, study: Json
) -> Path:
    """The replies that need no model, made by the code that makes them in a study."""
    allowed, replies = Permissions.of(config), {}
    requests = {"hello": HelloRequest(details=True)} | (
        {"describe": Empty()} if role == "trainer" else {}
    )
    for track in tracks:
        for step, request in requests.items():
            name = allowed.studies[0] if allowed.studies else ""
            header = Header(track=track, step=step, key="", study=study, study_name=name)
            if allowed.allows_step(f"{track}.{step}"):
                reply = client_app.reply_to(header, Envelope.around(request, header), config)
                replies[f"{track}.{step}"] = reply.body
    write_json(store / PREVIEW, {"replies": replies})
    return store / PREVIEW
