"""A full disk gives one message and loses nothing, and two writers of a release do not collide."""

import errno
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.errors import WriteError
from fedgauge.release.derived import derived_release
from fedgauge.release.folder import Release
from fedgauge.release.score_column import ScorePredictor
from fedgauge.store.files import atomic_folder
from tests import making


@pytest.fixture
def folder(tmp_path):
    """Holds validation.csv, and the release made from it."""
    rng = np.random.default_rng(0)
    score = rng.uniform(0.05, 0.95, 1000)
    rows = pd.DataFrame({"score": score, "label": (rng.random(1000) < score).astype(int)})
    rows.to_csv(tmp_path / "validation.csv", index=False)
    fedgauge.make_release(tmp_path / "validation.csv", tmp_path / "release")
    return tmp_path


def run_with_little_space(folder, arguments, most_bytes=500, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, "-B", "-m", *arguments.split()],
        cwd=folder,
        env=os.environ | environment,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize("command", ["predict release validation.csv", "--help"])
def test_standard_output_that_is_cut_short_is_an_error(folder, command, unbuffered):
    with (folder / "output").open("wb") as output:
        done = run_with_little_space(
            folder, f"fedgauge {command}", stdout=output, PYTHONUNBUFFERED=unbuffered
        )
    assert done.returncode == 2
    (message,) = done.stderr.splitlines()
    assert message.startswith("Error: standard output: cannot be written (File too large).")


def test_a_reader_that_stops_early_causes_no_message(folder):
    reader, writer = os.pipe()
    os.close(reader)
    done = run_with_little_space(folder, "fedgauge predict release validation.csv", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("release validation.csv --outcome death -o", "release"),
        ("recalibrate release validation.csv -o", "local"),
        ("predict release validation.csv -o", "risks.csv"),
        ("assess release validation.csv --report", "report.html"),
        ("init", "study"),
    ],
)
def test_a_full_disk_gives_one_message_and_changes_no_file(folder, command, output):
    before = contents_of(folder)
    done = run_with_little_space(folder, f"fedgauge {command} {output}")
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"Error: {output}: cannot be written (File too")
    assert contents_of(folder) == before


@pytest.mark.long
def test_a_study_on_a_full_disk_gives_one_message(project):
    done = run_with_little_space(project, "kedro run --env smoke", most_bytes=20_000)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert "cannot be written" in done.stderr.splitlines()[-1]


def test_a_release_under_a_file_is_refused(folder):
    data = folder / "validation.csv"
    done = making.command("release", data, "-o", data / "release")
    assert done.exit_code == 2
    assert "release: cannot be written (Not a directory)" in done.stderr


def test_a_missing_input_is_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(FileNotFoundError), atomic_folder(tmp_path / "folder"):
        (tmp_path / "input").read_bytes()


def with_task(release, task):
    opened = Release.open(release)
    card = opened.card.model_copy(update={"task": task})
    return derived_release(opened, card, ScorePredictor(opened).summary)


@pytest.mark.parametrize("interrupted_rename", [1, 2])
def test_two_writers_of_one_release_lose_nothing(folder, monkeypatch, interrupted_rename):
    """The second writer runs whole, just before one of the first writer's two renames."""
    path = folder / "release"
    original_task = Release.open(path).card.task
    first, second = with_task(path, "first"), with_task(path, "second")
    rename, calls = Path.rename, []

    def interrupt(source, target):
        calls.append(source)
        if len(calls) == interrupted_rename:
            second.write(path)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupt)
    first.write(path)
    earlier = {Release.open(kept).card.task for kept in (folder / "earlier_releases").iterdir()}
    assert Release.open(path).card.task == "first"
    assert earlier == {original_task, "second"}
    assert not list(folder.glob(".*"))


def test_the_earlier_release_returns_if_the_new_one_cannot_take_its_place(folder, monkeypatch):
    before, rename = contents_of(folder), Path.rename

    def fail_for_the_new_release(source, target):
        if "partial" in source.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_for_the_new_release)
    with pytest.raises(WriteError, match="No space left"):
        with_task(folder / "release", "new").write(folder / "release")
    assert contents_of(folder) == before
