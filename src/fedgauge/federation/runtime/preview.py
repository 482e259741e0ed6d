"""What a site would send, shown before it joins: its steps, and its first replies in full."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from flwr.app import UserConfig

from fedgauge.federation import client_app
from fedgauge.federation.messages import Empty, Envelope, Header
from fedgauge.federation.permissions import Permissions, steps_of
from fedgauge.federation.site import HelloRequest
from fedgauge.records import Json, Record
from fedgauge.store.files import write_json
from fedgauge.store.sites import Role

PREVIEW = "preview.json"


def list_steps(tracks: Sequence[str], role: Role, allowed: Permissions) -> Iterator[str]:
    """Yield lines that list the steps which a site would answer, and the parts of each reply.

    The parts are the fields of the reply's type, so the list cannot differ from what is sent.
    """
    yield "It answers these steps, and no other. Each reply has these parts:"
    for name, step in steps_of(tracks).items():
        if not allowed.allows_step(name) or (step.kind == "train" and role != "trainer"):
            continue
        parts = [part.replace("arrays", "model arrays") for part in step.reply_type.model_fields]
        yield f"  {name:<27} {', '.join(parts)}"


def write_preview(
    store: Path, tracks: Sequence[str], role: Role, config: UserConfig, study: Json
) -> Path:
    """Write the site's replies to the steps that need no model, and return the file's path.

    The replies are made by the same code as in a study.

    Parameters
    ----------
    store : Path
        The site's working folder, which must hold its data.
    tracks, role
        The tracks for which the site has data, and its role.
    config : UserConfig
        The node configuration, from `site_setup.node_config`.
    study : dict
        The study parameters to answer under. Those left out have their defaults.
    """
    allowed = Permissions.of(config)
    study_name = allowed.studies[0] if allowed.studies else ""
    requests: dict[str, Record] = {"hello": HelloRequest(details=True)}
    if role == "trainer":
        requests["describe"] = Empty()
    replies = {}
    for track in tracks:
        for step, request in requests.items():
            if allowed.allows_step(f"{track}.{step}"):
                header = Header(track=track, step=step, key="", study=study, study_name=study_name)
                reply = client_app.reply_to(header, Envelope.around(request, header), config)
                replies[f"{track}.{step}"] = reply.body
    write_json(store / PREVIEW, {"replies": replies})
    return store / PREVIEW
