"""What a site's operator allows, and sees before joining."""

import json

import pytest
from flwr.app import Message

from fedgauge import InputError
from fedgauge.federation import client_app
from fedgauge.federation.permissions import Permissions
from fedgauge.federation.runtime.local import LocalGrid
from tests import making


@pytest.fixture
def check(tmp_path):
    making.patients({"A": 300}).to_csv(tmp_path / "A.csv", index=False)
    own = ["site", "A", "--table", tmp_path / "A.csv", "--store", tmp_path / "store", "--check"]
    return lambda *more, role="trainer": making.command(*own, "--role", role, *more)


def listed(done):
    return [line.split()[0] for line in done.stdout.splitlines() if line.startswith("  ehr.")]


def test_the_steps_that_a_site_would_answer_are_listed(check):
    every = listed(check())
    assert {"ehr.boost", "ehr.truth"} < set(every)
    assert listed(check("--step", "boost,ehr.truth")) == ["ehr.hello", "ehr.boost", "ehr.truth"]
    assert set(every) - set(listed(check("--refuse-step", "truth"))) == {"ehr.truth"}
    assert "ehr.boost" not in listed(check(role="outside"))
    assert 'Did you mean "ehr.boost"' in check("--step", "bost").stderr
    assert "every study needs" in check("--refuse-step", "hello").stderr
    assert "--study is empty" in check("--study", "").stderr


def test_the_preview_is_what_a_study_is_sent(check, tmp_path, intercept):
    assert check("--study", "stroke").exit_code == 0
    shown = json.loads((tmp_path / "store" / "preview.json").read_text())["replies"]
    assert not (tmp_path / "store" / "sent.log").exists()
    sent = {}
    intercept(
        lambda request, reply: sent.update({request.body["step"]: reply.body}) or reply,
    )
    rows = making.patients({"A": 300})
    making.prepare(making.table_study(tmp_path / "study", rows, federation=["A"]), "ehr")
    assert shown["ehr.describe"] == sent["describe"]
    assert shown["ehr.hello"]["events"] == sent["hello"]["events"] == rows.label.sum()


@pytest.fixture
def limit(monkeypatch):
    """Give site B of a local run these permissions."""
    reply_to = client_app.reply_to

    def install(**allowed):
        def limited(header, request, config):
            own = Permissions(**allowed).as_config() if "/B-" in config["ehr"] else {}
            return reply_to(header, request, config | own)

        monkeypatch.setattr(client_app, "reply_to", limited)

    return install


@pytest.mark.parametrize(("name", "joins"), [("stroke", True), ("sepsis", False), (None, False)])
def test_a_site_is_in_its_named_studies_only(tmp_path, limit, caplog, name, joins):
    limit(studies=["stroke", "heart"])
    study = making.table_study(tmp_path, making.patients(), runtime={"study": name})
    roster = making.prepare(study, "ehr").content["roster"]
    assert ("B" in roster["sites"]) == joins
    assert ("takes no part: its operator has not allowed" in caplog.text) != joins
    assert "heart" not in caplog.text


def test_a_step_that_is_not_allowed_stops_the_study_before_it_runs(tmp_path, limit):
    limit(steps=["ehr.hello", "ehr.describe"])
    with pytest.raises(InputError, match='"B", at step "prepare": its operator has not allowed'):
        making.prepare(making.table_study(tmp_path, making.patients()), "ehr")
    prepared = {file.parent.name[0] for file in tmp_path.rglob("prepared.safetensors")}
    assert "A" in prepared
    assert "B" not in prepared


def test_a_message_lives_as_long_as_a_site_may_take(tmp_path, monkeypatch):
    sent: list[Message] = []
    push = LocalGrid.push_messages
    monkeypatch.setattr(LocalGrid, "push_messages", lambda g, m: sent.extend(m) or push(g, m))
    making.prepare(
        making.table_study(tmp_path, making.patients(), runtime={"timeout": 90000}), "ehr"
    )
    assert {message.metadata.ttl for message in sent} == {90000}
