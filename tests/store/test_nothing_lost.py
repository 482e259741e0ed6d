"""Nothing of a user's is replaced unasked, and two runs keep out of each other's way."""

import shutil
import subprocess
import sys

import pytest

import fedgauge
from fedgauge import InputError
from fedgauge.store.lock import locked
from tests import making


@pytest.mark.parametrize("command", [("predict", "-o"), ("assess", "--report")])
def test_only_a_commands_own_output_is_replaced(ehr_run, tmp_path, command):
    making.new_site()[0].to_csv(data := tmp_path / "patients.csv", index=False)
    (sheet := tmp_path / "audit.csv").write_text(filled := "id,label\nP0001,1\n")
    arguments = command[0], making.release_of(ehr_run), data, command[1], sheet
    assert "--force" in making.command(*arguments).stderr
    assert sheet.read_text() == filled
    for flags in (["--force"], []):
        assert making.command(*arguments, *flags).exit_code == 0
    assert sheet.read_text() != filled


def test_a_rerun_keeps_the_earlier_release_and_the_users_files(tmp_path):
    rows = making.patients({"A": 300, "B": 300, "C": 100})
    release = making.release_of(making.run_table(tmp_path, rows, federation_size=2))
    (release / "approval.txt").write_text("signed")
    model = (release / "model.json").read_bytes()
    making.run_table(tmp_path, rows, federation_size=2, seed=1)
    (kept,) = release.with_name("earlier_releases").iterdir()
    assert (kept / "approval.txt").read_text() == "signed"
    assert (kept / "model.json").read_bytes() == model != (release / "model.json").read_bytes()


def test_a_lock_holds_until_its_process_dies(tmp_path):
    script = (
        "import sys, pathlib; from fedgauge.store.lock import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="another fedgauge"), locked(tmp_path):
            pass
        other.kill()
    with locked(tmp_path):
        assert (tmp_path / ".lock").exists()


def test_a_release_with_revealing_sums_warns(tmp_path, ehr_run, caplog):
    fedgauge.assess(making.release_of(ehr_run), making.new_site()[0])
    assert "rebuilt" not in caplog.text
    old = shutil.copytree(making.STORED / "ehr_release", tmp_path / "old")
    fedgauge.assess(old, making.STORED / "simulated_patients.csv")
    assert "rebuilt before it is passed on" in caplog.text


@pytest.mark.slow
def test_kedro_refuses_what_would_spoil_a_run_and_keeps_to_the_studys_track(project):
    making.patients().to_csv(project / "table.csv", index=False)
    study = "--params", "table=table.csv,federation_size=3"
    for flags in (["--runner", "ThreadRunner"], ["--async"]):
        assert "one at a time" in making.kedro_run(project, *study, *flags, status=2)
    with locked(project / "data"):
        assert "another fedgauge" in making.kedro_run(project, *study, status=2)
    making.kedro_run(project, *study, "--pipeline", "data_prep")
    assert {path.name for path in project.glob("data/*/*")} >= {"ehr"}
    assert not list(project.glob("data/**/images"))
