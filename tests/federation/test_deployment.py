"""Real SuperLinks and SuperNodes, on loopback."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fedgauge.federation.runtime.credentials import make_certificates
from fedgauge.store.checkpoints import CheckpointFolder
from tests import making
from tests.markers import planted, traces
from tools.deployment import Deployment, wait_until
from tools.deployment_demo import KEDRO

ROLES = {"A": "trainer", "B": "trainer", "C": "outside"}
SETTINGS = "id_column=id,ehr.rounds=4,ofa.rounds=1,ofa.epochs=1,federation_size=2"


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
    assert "--key" in making.command(*own).stderr
    assert 'no column "died"' in making.command(*own, "--check", "--label-column", "died").stderr


def test_keys_are_private_and_never_overwritten(tmp_path):
    assert making.command("keygen", tmp_path / "key").exit_code == 0
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
    assert "exists already" in making.command("keygen", tmp_path / "key").stderr


@pytest.mark.slow
def test_the_short_demonstration():
    done = subprocess.run(
        [sys.executable, "-m", "tools.deployment_demo", "--short"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ehr: deployed and local differ by at most" in done.stdout


@pytest.fixture
def tables(tmp_path):
    rows = planted(making.patients({"A": 400, "B": 300, "C": 200}), ["A", "C"])
    (tmp_path / "tables").mkdir()
    for site, own in rows.groupby("center"):
        own.drop(columns="center").to_csv(tmp_path / "tables" / f"{site}.csv", index=False)
    return tmp_path / "tables"


@pytest.mark.long
def test_only_registered_keys_that_trust_our_certificate_join(tmp_path, tables):
    make_certificates(tmp_path / "another", [])
    with Deployment(tmp_path) as deployment:
        own = ("trainer", "--table", tables / "A.csv")
        deployment.start_site("stranger", *own, register=False)
        deployment.start_site("misled", *own, authority=tmp_path / "another" / "ca.crt")
        deployment.start_site("member", *own)
        wait_until(lambda: deployment.status("member") == "online", "Joining")
        wait_until(
            lambda: deployment.processes["stranger"].poll() is not None, "The stranger's refusal"
        )
        wait_until(
            lambda: (
                "Connection attempt failed" in (log := (tmp_path / "misled.log").read_text())
                or "certificate" in log.lower()
            ),
            "The misled node's refusal",
        )
        assert deployment.superlink.nodes() == {
            deployment.node_ids["misled"]: "registered",
            deployment.node_ids["member"]: "online",
        }


@pytest.mark.long
def test_killed_processes_lose_nothing_and_a_marker_never_leaves(tmp_path, tables, project):
    checkpoints = CheckpointFolder(project / "data/06_models/ehr/checkpoints")
    with Deployment(tmp_path) as deployment:

        def start(site):
            deployment.start_site(site, ROLES[site], "--table", tables / f"{site}.csv")

        def coordinate(pipelines, timeout=200):
            parameters = f"{SETTINGS},{deployment.parameters},runtime.timeout={timeout}"
            return deployment.start(
                "coordinator",
                [
                    *KEDRO,
                    "--env",
                    "deployed",
                    "--pipelines",
                    pipelines,
                    "--namespaces",
                    "ehr",
                    "--params",
                    parameters,
                ],
                project,
            )

        for site in ROLES:
            start(site)
        running = coordinate("data_prep,federated_training", timeout=45)
        wait_until(lambda: "round-0001-global" in list(checkpoints), "Round 1")
        deployment.kill("B")
        assert running.wait(200) == 2
        assert 'Site "B", at step "boost"' in (tmp_path / "coordinator.log").read_text()
        first = checkpoints.file("round-0001-global").stat().st_mtime_ns

        wait_until(lambda: deployment.status("B") == "offline", "Noticing the dead node")
        start("B")
        wait_until(lambda: deployment.status("B") == "online", "Joining again")
        coordinate("federated_training")
        wait_until(lambda: "round-0002-global" in list(checkpoints), "Round 2")
        deployment.kill("coordinator")
        assert coordinate("federated_training,baselines,ofa,assessment,reporting").wait(500) == 0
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
    shutil.rmtree(project / "data/sites")
    making.kedro_run(
        project,
        "--pipelines",
        "data_prep,federated_training",
        "--namespaces",
        "ehr",
        "--params",
        f"{SETTINGS},table={tables},out=local",
    )
    local = CheckpointFolder(project / "local/06_models/ehr/checkpoints")
    assert checkpoints.about("round-0004-global").digest == local.about("round-0004-global").digest
