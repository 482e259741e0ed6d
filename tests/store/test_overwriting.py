"""No input is replaced, even with force, and an output is checked as it is written."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fedgauge
from fedgauge import InputError
from fedgauge.store import overwriting

SCORES = np.random.default_rng(0).random(200)
ROWS = pd.DataFrame({"score": SCORES, "label": np.random.default_rng(1).random(200) < SCORES})


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("db").mkdir()
    with closing(sqlite3.connect("db/p.db")) as connection:
        ROWS.to_sql("p", connection, index=False)
    Path("plan.yml").write_text("threshold: 0.5\n")
    Path("link.yml").symlink_to("plan.yml")
    Image.new("L", (8, 8)).save("scan.png")


@pytest.mark.parametrize("url", ["sqlite:///db/p.db", "sqlite+pysqlite:///file:db/p.db?uri=true"])
@pytest.mark.parametrize("output", ["db/p.db", "plan.yml", "link.yml", "scan.png"])
def test_force_replaces_no_input_and_no_binary_file(url, output):
    before = Path(output).read_bytes()
    options = {"query": "SELECT * FROM p", "plan": "plan.yml", "force": True}
    for command, name in [(fedgauge.validate, "report"), (fedgauge.sample, "output")]:
        with pytest.raises(InputError, match="is not text" if "png" in output else "of the inputs"):
            command(url, **{name: output}, **options)
    with pytest.raises(InputError, match="holds one of the inputs"):
        fedgauge.make_release(url, "db", **options)
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize("folder", [".", "..", "db"])
def test_a_folder_is_no_report(folder):
    with pytest.raises(InputError, match="is a folder"):
        fedgauge.validate(ROWS, report=folder, force=True)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_sheet_that_appears_at_the_last_moment_is_kept(monkeypatch, has_links):
    link = os.link

    def after_another_command(source, target):
        target.write_text("theirs")
        if not has_links:
            raise PermissionError
        link(source, target)

    monkeypatch.setattr(os, "link", after_another_command)
    sheet = Path("out/sheet.csv")
    with pytest.raises(InputError, match="exists already"):
        overwriting.write_output(sheet, "ours", overwriting.is_never_earlier_output, force=False)
    assert [file.read_text() for file in sheet.parent.iterdir()] == ["theirs"]
    overwriting.write_output(sheet, "ours", overwriting.is_never_earlier_output, force=True)
    assert [file.read_text() for file in sheet.parent.iterdir()] == ["ours"]
