"""One real SuperLink, whose certificate has a host's name alone, called from this process."""

import re
import socket
import time
from datetime import timedelta

import httpx
import numpy as np
import psutil
import pytest
from flwr.app import ArrayRecord, ConfigRecord, Message, RecordDict
from flwr.proto.control_pb2 import ListRunsRequest, StartRunRequest
from flwr.proto.fab_pb2 import Fab
from flwr.supercore.date import now
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES

from fedgauge import InputError, __version__
from fedgauge.federation import client_app
from fedgauge.federation.messages import Envelope
from fedgauge.federation.runtime import deployed, https, transfer
from fedgauge.federation.runtime.bundle import BUNDLE
from fedgauge.federation.runtime.credentials import make_certificates, read_private_key
from fedgauge.federation.runtime.fleet import Fleet
from fedgauge.federation.runtime.gateway import LARGEST_BODY
from fedgauge.federation.runtime.grid import LostMessagesError, SuperLinkGrid
from fedgauge.federation.runtime.node import SiteNode
from fedgauge.parameters.groups import Runtime
from tests import making
from tests.federation.networks import HOST, forward_proxy
from tools.deployment import Deployment, free_port, wait_until

pytestmark = pytest.mark.slow
SIGNING_CLOCK = "flwr.supernode.node_auth_http_interceptor.now"
PROTOBUF = {"content-type": "application/protobuf", https.VERSION_HEADER: __version__}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("superlink")
    make_certificates(folder / "certificates", [HOST], local_names=[])
    making.patients({"A": 50}).to_csv(folder / "own.csv", index=False)
    with Deployment(folder) as deployment:
        yield deployment


@pytest.fixture
def deployment(running, monkeypatch):
    """Behind a proxy, which sites must use and the coordinator must not. No site is registered."""
    monkeypatch.setattr("fedgauge.cli.deployment.service.run_as_service", lambda: None)
    with forward_proxy(running.port) as (variables, asked):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield running
    assert not [target for target in asked if target.startswith("127.")]
    for node in running.superlink.nodes():
        running.superlink.unregister(node)


def fleet_of(deployment, site):
    key = read_private_key(deployment.key(site))
    return Fleet(f"{HOST}:{deployment.port}", str(deployment.authority), key)


def refusal(deployment, site, *more):
    """What the site command says as it ends."""
    own = ("--table", deployment.folder / "own.csv", "--superlink", f"{HOST}:{deployment.port}")
    done = making.command(*deployment.site_arguments(site, "trainer", *own, *more))
    assert done.exit_code == 2
    return done.stderr


def control(deployment, *arguments):
    flags = ("--superlink", deployment.address, "--root-certificates", deployment.authority)
    return making.command(*arguments, *flags)


def post(deployment, port, path, body=b"", headers=PROTOBUF, method="POST"):
    tls = https.client_tls_context(str(deployment.authority))
    tls.check_hostname = False
    with httpx.Client(verify=tls, trust_env=False) as client:
        url, as_written = f"https://127.0.0.1:{port}", {"target": path.encode()}
        return client.request(method, url, content=body, headers=headers, extensions=as_written)


def test_runs_are_listed_and_submitted_on_the_control_port_alone(deployment):
    for path, request in (
        ("/v1/control/list-runs", ListRunsRequest()),
        ("/v1/control/start-run", StartRunRequest(fab=Fab(content=BUNDLE))),
    ):
        body = request.SerializeToString()
        assert post(deployment, deployment.port + 1, path, body).status_code == 200
        for spelling in (path, f"/v1/fleet/../..{path}", f"/v1/fleet/get-run/%2e%2e/../..{path}"):
            assert post(deployment, deployment.port, spelling, body).status_code == 404


def test_of_flowers_routes_a_site_gets_only_what_it_calls_and_only_with_a_key(deployment):
    routes = [*PROTOBUF_REQUEST_TYPES, ("GET", "/docs"), ("GET", "/openapi.json")]
    statuses = {
        path: post(deployment, deployment.port, path, method=method).status_code
        for method, path in routes
    }
    served = {path for path, status in statuses.items() if status != 404}
    assert {statuses[path] for path in served} == {401}
    assert {path for path in statuses if path.startswith("/v1/fleet/")} - served == {
        f"/v1/fleet/{name}" for name in ("get-fab", "register-node", "unregister-node")
    }
    assert all(path.startswith("/v1/fleet/") for path in served)


def test_the_superlink_is_one_process_with_two_ports(deployment):
    process = psutil.Process(deployment.processes["superlink"].pid)
    listening = {tuple(c.laddr) for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {("127.0.0.1", deployment.port), ("127.0.0.1", deployment.port + 1)}
    assert not process.children()
    assert https.Address("0.0.0.0", 443).control(None) == https.Address("127.0.0.1", 444)


@pytest.mark.parametrize(("seconds", "words"), [(8, "s ahead of"), (-400, "s behind")])
def test_a_wrong_clock_is_named(deployment, monkeypatch, seconds, words):
    monkeypatch.setattr(SIGNING_CLOCK, lambda: now() + timedelta(seconds=seconds))
    assert re.search(rf"clock is \d+ {words}", refusal(deployment, f"clock{seconds}"))


def test_a_clock_that_is_less_wrong_is_no_obstacle(deployment, monkeypatch):
    monkeypatch.setattr(SIGNING_CLOCK, lambda: now() + timedelta(seconds=5))
    fleet_of(deployment, "early").join(None)
    assert deployment.status("early") == "online"


def test_a_clock_that_jumps_after_joining_is_named_too(deployment, monkeypatch):
    ahead = iter([0])
    monkeypatch.setattr(SIGNING_CLOCK, lambda: now() + timedelta(seconds=next(ahead, 60)))
    assert "s ahead of" in refusal(deployment, "jumps")


def test_each_fault_of_a_key_is_named(deployment, monkeypatch):
    deployment.key("stranger", register=False)
    assert "is not registered" in refusal(deployment, "stranger")
    fleet_of(deployment, "twin").join(None)
    assert "in use by a node that is online" in refusal(deployment, "twin")
    assert "not a private" in refusal(deployment, "twin", "--key", f"{deployment.key('twin')}.pub")
    poll = Fleet.poll
    monkeypatch.setattr(
        Fleet,
        "poll",
        lambda fleet: deployment.superlink.unregister(fleet.node.node_id) or poll(fleet),
    )
    assert "no longer registered" in refusal(deployment, "removed")


def test_each_fault_of_a_certificate_is_named(deployment, tmp_path):
    make_certificates(tmp_path, [HOST])
    said = refusal(deployment, "misled", "--root-certificates", tmp_path / "ca.crt")
    assert "certificate of the SuperLink" in said
    assert "not valid for '127.0.0.1'" in refusal(
        deployment, "misled", "--superlink", deployment.address
    )
    assert "no certificate can be read" in refusal(
        deployment, "misled", "--root-certificates", tmp_path / "server.key"
    )
    assert deployment.status("misled") == "registered"
    flags = ("--superlink", deployment.address, "--root-certificates", tmp_path / "ca.crt")
    assert "certificate of the SuperLink" in making.command("sites", *flags).stderr


def test_another_version_is_refused(deployment, monkeypatch):
    unversioned = post(deployment, deployment.port, "/v1/fleet/activate-node", headers={})
    assert (unversioned.status_code, unversioned.json()["code"]) == (412, 1001)
    deployment.key("old")
    with monkeypatch.context() as patch:
        patch.setattr(https, "__version__", "0.0.9")
        said = refusal(deployment, "old")
        assert f"runs fedgauge '{__version__}', and this is version 0.0.9" in said
        assert "this is version 0.0.9" in control(deployment, "sites").stderr
    assert deployment.status("old") == "registered"


def test_a_superlink_that_is_not_there_is_waited_for_and_given_up(deployment, caplog):
    said = refusal(deployment, "lonely", "--superlink", f"127.0.0.1:{free_port()}", "--wait", 1)
    assert re.search("does not answer .* Gave up after 1 s", said)
    assert "Waiting for it, for up to 1 s" in caplog.text
    said = refusal(deployment, "lonely", "--superlink", f"{HOST}:1", "--wait", 0)
    assert re.search(r"proxy in https_proxy did not connect .*403", said)


def test_a_server_that_says_nothing_is_given_up(deployment, monkeypatch):
    monkeypatch.setattr(https, "_CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "timed out" in refusal(deployment, "ignored", "--superlink", address, "--wait", 0)


def test_a_site_that_is_gone_is_named_listed_and_removed(deployment, tmp_path):
    public = {site: f"{deployment.key(site, register=False)}.pub" for site in ("gone", "here")}
    assert control(deployment, "register", *public.values()).exit_code == 0
    assert control(deployment, "register", public["here"]).exit_code == 0
    fleet_of(deployment, "here").join(None)
    rows = [line.split() for line in control(deployment, "sites").stdout.splitlines()[1:]]
    assert [(row[0], row[2]) for row in rows] == [("gone", "registered"), ("here", "online")]
    settings = Runtime(
        superlink=deployment.address, root_certificates=str(deployment.authority), timeout=0.1
    )
    with pytest.raises(InputError, match=r'"gone \(node \d+\)" are not online.* unregister'):
        deployed.DeployedRuntime(settings).run("ehr.data_prep", {"given": {}}, tmp_path)

    assert 'Did you mean "gone"' in control(deployment, "unregister", "here", "gonne").stderr
    assert len(deployment.superlink.nodes()) == 2
    assert control(deployment, "unregister", "gone").exit_code == 0
    assert [node.name for node in deployment.superlink.nodes().values()] == ["here"]
    assert "new one" in control(deployment, "register", public["gone"]).stderr
    assert control(deployment, "unregister", public["here"]).exit_code == 0
    assert not deployment.superlink.nodes()


class Exchange:
    """A coordinator's grid and one site's node, which the test drives by turns."""

    def __init__(self, deployment, site, client):
        self.fleet, self.log = fleet_of(deployment, site), deployment.store(site).with_name("log")
        self.node = self.fleet.join(None)
        self.site = SiteNode(self.fleet, deployment.store(site), {"log": str(self.log)})
        self.grid = SuperLinkGrid(deployment.superlink, client, rejoin_seconds=0.5)

    def ask(self, content=None, ttl=60):
        header = {"track": "ehr", "step": "hello", "key": "", "study": {}}
        content = Envelope(header).content() if content is None else content
        self.ids = self.grid.push_messages([Message(content, self.node, "query", ttl=ttl)])

    def answer(self):
        self.site._handle(self.fleet.poll())

    def reply(self):
        replies = []
        wait_until(
            lambda: replies.extend(self.grid.pull_messages(self.ids)) or replies, "A reply", 30
        )
        return replies[0]


@pytest.fixture
def exchange(deployment, request):
    with deployment.superlink.claim_run() as client:
        made = Exchange(deployment, request.node.name, client)
        yield made
        deployment.superlink.stop_run(made.grid.run.run_id)


def echo(monkeypatch, before=lambda: None):
    monkeypatch.setattr(
        client_app, "app", lambda message, _: before() or Message(message.content, reply_to=message)
    )


def test_a_model_larger_than_any_call_arrives_whole(exchange, monkeypatch):
    echo(monkeypatch)
    weights = np.random.default_rng(0).bytes(LARGEST_BODY + 1)
    exchange.ask(RecordDict({"arrays": ArrayRecord([np.frombuffer(weights, np.uint8)])}))
    exchange.answer()
    assert exchange.reply().content["arrays"].to_numpy_ndarrays()[0].tobytes() == weights


def test_a_reply_refused_for_its_size_is_noticed_at_both_ends(exchange, monkeypatch, caplog):
    echo(monkeypatch, lambda: monkeypatch.setattr(transfer, "PIECE_BYTES", 2 * LARGEST_BODY))
    exchange.ask(RecordDict({"body": ConfigRecord({"bytes": bytes(LARGEST_BODY)})}))
    exchange.answer()
    assert re.search("did not take a reply .*HTTP 413", caplog.text)
    assert "its reply was refused" in exchange.reply().error.reason


def test_a_reply_refused_as_late_is_noticed_at_both_ends(exchange, monkeypatch, caplog):
    echo(monkeypatch, lambda: time.sleep(3))
    exchange.ask(ttl=3)
    exchange.answer()
    assert re.search("did not take a reply .*runtime.timeout", caplog.text)
    assert "its reply was refused" in exchange.reply().error.reason


def test_a_site_refuses_what_is_no_request_and_answers_the_next(exchange):
    exchange.ask(RecordDict({"other": ConfigRecord({"a": 1})}))
    exchange.answer()
    assert "not one of fedgauge's" in exchange.reply().error.reason
    assert "refused a message" in exchange.log.read_text()
    exchange.ask()
    exchange.answer()
    assert Envelope.of(exchange.reply().content).body == {"absent": True}


def test_a_site_can_send_no_request_and_no_reply_of_another(deployment, exchange):
    other = fleet_of(deployment, "other")
    other.join(None)
    exchange.ask()
    request = exchange.fleet.poll()
    for message in (
        Message(RecordDict(), exchange.node, "query"),
        Message(RecordDict(), reply_to=request),
    ):
        with pytest.raises(https.RefusedError, match="HTTP 403"):
            other.send(message)
    exchange.site._handle(request)
    assert Envelope.of(exchange.reply().content).body == {"absent": True}


def test_a_site_that_took_a_message_and_started_again_is_noticed(deployment, exchange, request):
    exchange.ask()
    assert exchange.fleet.poll()
    fleet_of(deployment, request.node.name).join(previous_node=exchange.node)
    with pytest.raises(LostMessagesError, match="has joined again"):
        exchange.reply()


def test_a_site_that_stays_away_is_given_up(exchange, caplog):
    exchange.ask()
    exchange.fleet.leave()
    assert "not back within runtime.rejoin_timeout (0.5 s)" in exchange.reply().error.reason
    assert "is offline. Waiting for it" in caplog.text


def test_a_request_for_a_removed_site_is_an_error(deployment, exchange):
    deployment.superlink.unregister(exchange.node)
    exchange.ask()
    assert "refused the request" in exchange.reply().error.reason


def test_a_stage_that_keeps_breaking_off_ends(deployment, monkeypatch, tmp_path):
    def break_off(grid, context):
        raise LostMessagesError("It broke")

    monkeypatch.setattr(deployed.server_app, "app", break_off)
    settings = Runtime(superlink=deployment.address, root_certificates=str(deployment.authority))
    with pytest.raises(InputError, match="It broke. This stage has now been interrupted 6 times"):
        deployed.DeployedRuntime(settings).run("ehr.data_prep", {"given": {}}, tmp_path)


def test_a_second_superlink_leaves_the_first_alone(deployment):
    own = ["superlink", "--certificates", deployment.authority.parent]
    own += ["--state", deployment.folder / "superlink"]
    assert "Cannot listen on" in making.command(*own, "--port", deployment.port).stderr
    assert "another fedgauge is running" in making.command(*own, "--port", free_port()).stderr
    assert "not the sites' port" in making.command(*own, "--control-port", 8000).stderr
