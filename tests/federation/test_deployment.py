"""Whole deployments, on loopback."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
import pytest

from fedgauge.federation.runtime.credentials import make_certificates
from fedgauge.store.checkpoints import CheckpointFolder
from tests import making
from tests.federation.networks import HOST, forward_proxy
from tests.markers import planted, traces
from tools.deployment import Deployment, wait_until
from tools.deployment_demo import KEDRO, largest_difference

ROLES = {"A": "trainer", "B": "trainer", "C": "outside"}
SETTINGS = "id_column=id,ehr.rounds=30,ofa.rounds=1,ofa.epochs=1,federation_size=2"
TRAINING = "data_prep,federated_training"


def test_a_site_is_checked_and_told_what_leaves(tmp_path):
    making.patients({"A": 50}).to_csv(tmp_path / "own.csv", index=False)
    own = [
        "site",
        "A",
        "--role",
        "trainer",
        "--table",
        tmp_path / "own.csv",
        "--store",
        tmp_path / "store",
    ]
    shown = making.command(*own, "--check", "--min-cell", 25).stdout
    assert "50 patients" in shown
    assert "fewer than 25 patients" in shown
    assert "No such option" in making.command(*own, "--check", "--port", 9094).stderr
    assert "--key" in making.command(*own).stderr
    assert 'no column "died"' in making.command(*own, "--check", "--label-column", "died").stderr


def test_keys_are_private_and_never_overwritten(tmp_path):
    assert making.command("keygen", tmp_path / "key").exit_code == 0
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
    assert "exists already" in making.command("keygen", tmp_path / "key").stderr


def demonstration(option):
    done = subprocess.run(
        [sys.executable, "-m", "tools.deployment_demo", option],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.long
def test_the_short_demonstration():
    done = demonstration("--short")
    assert "ehr: deployed and local differ by at most 0.0e+00" in done.stdout


@pytest.mark.long
def test_the_demonstration_of_ledgers_and_budgets():
    done = demonstration("--private")
    assert done.stdout.count("private: ") == 6


@pytest.fixture
def tables(tmp_path):
    rows = planted(making.patients({"A": 400, "B": 300, "C": 200}), ["A", "C"])
    (tmp_path / "tables").mkdir()
    for site, own in rows.groupby("center"):
        own.drop(columns="center").to_csv(tmp_path / "tables" / f"{site}.csv", index=False)
    return tmp_path / "tables"


@pytest.mark.parametrize("address", ["host", "https://host:8000", "host:0", ":8000", "a b:c"])
def test_an_address_is_a_host_and_a_port(address):
    assert "must be HOST:PORT" in making.command("sites", "--superlink", address).stderr


APP = {
    "pyproject.toml": """
[project]
name = "fedgauge-apps"
version = "0.1.0"
[tool.flwr.app]
publisher = "fedgauge"
components = {{serverapp = "server:app", clientapp = "client:app"}}
""",
    "client.py": """
import pathlib
from flwr.clientapp import ClientApp
pathlib.Path({marker!r}).touch()
app = ClientApp()
""",
    "server.py": """
import pathlib
from flwr.app import Message, RecordDict
from flwr.serverapp import ServerApp
app = ServerApp()
@app.main()
def main(grid, context):
    sent = [Message(RecordDict(), node, "query") for node in grid.get_node_ids()]
    reasons = [reply.error.reason for reply in grid.send_and_receive(sent, timeout=60)]
    pathlib.Path({answers!r}).write_text("\\n".join(reasons))
""",
}


@pytest.mark.slow
def test_no_site_runs_an_app_that_the_coordinator_submits(tmp_path, tables):
    """With Flower's own command and executor, and under the name of fedgauge's app."""
    marker, answers = tmp_path / "marker", tmp_path / "answers"
    (tmp_path / "app").mkdir()
    for name, text in APP.items():
        (tmp_path / "app" / name).write_text(text.format(marker=str(marker), answers=str(answers)))
    with Deployment(tmp_path) as deployment:
        for site in "AC":
            deployment.start_site(site, ROLES[site], "--table", tables / f"{site}.csv")
        control, authority = deployment.superlink.control, deployment.authority
        (tmp_path / "config.toml").write_text(
            f'[superlink.own]\naddress = "{control}"\nroot-certificates = "{authority}"\n'
        )
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        flower = {"PATH": path, "FLWR_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        deployment.wait_for("A", "C")
        submit = ["flwr", "run", tmp_path / "app", "own"]
        assert deployment.start("flwr", submit, environment=flower).wait(60) == 0
        executor = ["--runtime-api-address", control, "--root-certificates", authority]
        deployment.start("executor", ["flower-superexec", *executor], environment=flower)
        wait_until(lambda: answers.exists() and answers.read_text(), "The app's end", 120)
        assert answers.read_text().count("runs only its own installed fedgauge") == 2
        assert not marker.exists()
        for site in "AC":
            assert "Refused the app 'fedgauge/fedgauge-apps 0.1.0'" in deployment.log(site)
            assert "refused the app" in (deployment.store(site) / "sent.log").read_text()
            process = psutil.Process(deployment.processes[site].pid)
            assert not process.children()
            assert not [c for c in process.net_connections() if c.status == "LISTEN"]
            process.terminate()
            time.sleep(0.005)
            process.terminate()  # as a service manager may, to the process and then to its group
            assert deployment.processes[site].wait(30) == 0
            assert deployment.status(site) == "offline"


def coordinate(deployment, project, pipelines, settings, environment=None):
    chosen = ["--env", "deployed", "--pipelines", pipelines, "--namespaces", "ehr"]
    command = [*KEDRO, *chosen, "--params", f"{deployment.parameters},{settings}"]
    return deployment.start("coordinator", command, project, environment)


def run_locally(project, tables, pipelines, settings, out):
    chosen = ["--pipelines", pipelines, "--namespaces", "ehr"]
    making.kedro_run(project, *chosen, "--params", f"{settings},table={tables},out={out}")
    return project / out


@pytest.mark.long
def test_warm_sites_behind_a_proxy_carry_nothing_from_one_study_to_the_next(
    tmp_path, tables, project
):
    """The certificate has the host's name alone. The first study stops in mid-training."""
    make_certificates(tmp_path / "certificates", [HOST], local_names=[])
    with Deployment(tmp_path) as deployment, forward_proxy(deployment.port) as (proxy, asked):
        address = f"{HOST}:{deployment.port}"
        for site, role in ROLES.items():
            own = ["--table", tables / f"{site}.csv", "--superlink", address]
            deployment.start_site(
                site, role, *own, "--study", "x", "--study", "y", environment=proxy
            )
        deployment.wait_for(*ROLES)
        shared = f"id_column=id,federation_size=2,runtime.superlink={address}"
        first = f"{shared},runtime.study=x,out=first,ehr.rounds=200,ehr.max_depth=5"
        coordinate(deployment, project, TRAINING, first, proxy)
        checkpoints = CheckpointFolder(project / "first/06_models/ehr/checkpoints")
        wait_until(lambda: "round-0002-global" in list(checkpoints), "Round 2")
        deployment.kill("coordinator")
        second = f"{shared},runtime.study=y,ehr.rounds=3"
        assert coordinate(deployment, project, TRAINING, second, proxy).wait(120) == 0
        assert set(asked) == {address}
    local = run_locally(project, tables, TRAINING, second, "local")
    assert largest_difference(project / "data", local, "ehr", estimates=False) == 0


@pytest.mark.long
def test_killed_processes_lose_nothing_and_a_marker_never_leaves(tmp_path, tables, project):
    checkpoints = CheckpointFolder(project / "data/06_models/ehr/checkpoints")
    rest = "federated_training,baselines,ofa,assessment,reporting"

    def finished():
        return sum(name.endswith("global") for name in checkpoints)

    with Deployment(tmp_path) as deployment:

        def start(site):
            deployment.start_site(site, ROLES[site], "--table", tables / f"{site}.csv")

        def hold_up_a_later_round():
            """B is frozen, so the round under way cannot end."""
            before = finished()
            wait_until(lambda: finished() > before + 1, "Two more rounds", pause=0.02)
            deployment.processes["B"].send_signal(signal.SIGSTOP)

        for site in ROLES:
            start(site)
        deployment.wait_for(*ROLES)
        running = coordinate(deployment, project, TRAINING, SETTINGS)
        hold_up_a_later_round()
        first = checkpoints.file("round-0001-global").stat().st_mtime_ns
        deployment.kill("B")
        start("B")

        hold_up_a_later_round()
        deployment.kill("superlink")
        deployment.processes["B"].send_signal(signal.SIGCONT)
        deployment.start_superlink()

        hold_up_a_later_round()
        deployment.kill("B")
        assert running.poll() is None
        for loss in ("The site B (node", "The SuperLink stopped answering. Resuming"):
            assert loss in deployment.log("coordinator")
        deployment.kill("coordinator")
        hasty = f"{SETTINGS},runtime.rejoin_timeout=1"
        assert coordinate(deployment, project, rest, hasty).wait(120) == 2
        assert 'Site "B", at step "boost"' in deployment.log("coordinator")
        assert finished() < 30

        start("B")
        deployment.wait_for("B")
        assert coordinate(deployment, project, rest, SETTINGS).wait(200) == 0
        assert checkpoints.file("round-0001-global").stat().st_mtime_ns == first

    searched = [
        path
        for folder in (project, tmp_path / "superlink")
        for path in folder.rglob("*")
        if path.is_file()
    ]
    assert {"mlflow.db", "state.db", "estimates.csv"} <= {path.name for path in searched}
    assert not [path for path in searched if traces(path.read_bytes())]
    assert "ehr.boost" in (deployment.store("A") / "sent.log").read_text()
    local = run_locally(project, tables, f"data_prep,{rest}", SETTINGS, "local")
    assert largest_difference(project / "data", local, "ehr", estimates=True) == 0
