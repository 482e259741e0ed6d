"""What a site would send, shown before it joins: its steps, and its first replies in full."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from flwr.app import UserConfig

from fedgauge.disclosure.gate import contents_of
from fedgauge.federation import client_app
from fedgauge.federation.messages import Empty, Envelope, Header
from fedgauge.federation.permissions import Permissions, steps_of
from fedgauge.federation.site import HelloRequest
from fedgauge.records import Json, Record
from fedgauge.store.files import write_json
from fedgauge.store.sites import Role

PREVIEW = "preview.json"


def what_leaves(
    tracks: Sequence[str], role: Role, allowed: Permissions, min_cell: int
) -> Iterator[str]:
    """Yield lines that list the steps which a site would answer, and what each reply holds.

    The sentences are the declarations that the disclosure gate checks each reply against.
    """
    yield "No row, image, id or single prediction leaves this machine."
    rule = f"No group of fewer than {min_cell} patients is described"
    if allowed.budget:
        rule = "Every reply has the noise of differential privacy"
    yield f"{rule}, whatever the coordinator asks. It answers these steps, and no other:"
    for name, step in steps_of(tracks).items():
        if allowed.allows_step(name) and (step.kind != "train" or role == "trainer"):
            yield f"  {name}"
            holds = " ".join(contents_of(step.reply_type))
            yield textwrap.fill(holds, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)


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
