"""Input past a stated limit is refused from its header, with exit status 2."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

import fedgauge
from fedgauge import InputError
from fedgauge.inputs import limits
from tests import making
from tests.inputs.exports import refusal, write_dicom

TABLES, IMAGES = (["assess", making.STORED / f"{track}_release"] for track in ("ehr", "images"))
SMALL = np.zeros((8, 8), np.uint8)


def declared(key, shape, dtype="<f4"):
    """An .npz with an array's header and none of its data."""

    def write(path):
        with zipfile.ZipFile(path, "w") as archive, archive.open(f"{key}.npy", "w") as file:
            header = {"descr": dtype, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)

    return write


def predictions(models=3, label=1, predicted=1):
    preds = np.tile([0, 1, 0, predicted], (models, 1))
    return lambda path: np.savez(path, id_preds=preds, ood_preds=preds, id_labels=[0, 1, 0, label])


def png(side):
    def write(path):
        Image.fromarray(SMALL).save(content := io.BytesIO(), "PNG")
        header = b"IHDR" + struct.pack(">II", side, side) + content.getvalue()[24:29]
        checked = header + struct.pack(">I", zlib.crc32(header))
        path.write_bytes(content.getvalue()[:12] + checked + content.getvalue()[33:])

    return write


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "age", 1
    book.save(path)


def edited(part, old, new):
    """A workbook with one long text, in one of whose XML parts `old` is replaced."""

    def write(path):
        pd.DataFrame({"age": ["x" * 32_000]}).to_excel(str(path), index=False)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        assert old in parts[part]
        parts[part] = parts[part].replace(old, new)
        if path.suffix == ".xlsx":
            parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'x' * 32_000}</t></si></sst>"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in parts.items():
                archive.writestr(name, text)

    return write


def repeated_rows(count):
    row = "<table:table-row"
    return edited("content.xml", row, f'{row} table:number-rows-repeated="{count}"')


def sparse(path):
    with path.open("wb") as file:
        file.truncate(limits.BYTES.most + 1)


def packed(line, millions):
    return lambda path: path.write_bytes(gzip.compress(line * 10**6) * millions)


def scored(prefixes, count):
    names = [f"{prefix}_{number}" for prefix in prefixes for number in range(count)]
    rows = pd.DataFrame(np.tile([[0], [1]], len(names)), columns=names)
    return lambda path: rows.to_csv(path, index=False)


CASES = {
    "rows": (TABLES, "a.csv.gz", packed(b"1\n", 21), limits.ROWS),
    "parquet rows": (
        TABLES,
        "a.parquet",
        lambda p: parquet.write_table(pa.table({"a": pa.nulls(21_000_000)}), p),
        limits.ROWS,
    ),
    "columns": (
        TABLES,
        "a.csv",
        lambda p: p.write_text(("a," * 30_000 + "a\n") * 2),
        limits.COLUMNS,
    ),
    "cells": (
        TABLES,
        "a.csv",
        lambda p: p.write_text("a," * 9_999 + "a\n" + "\n" * 300_000),
        limits.CELLS,
    ),
    "sheet": (TABLES, "a.xlsx", far_cell, limits.SHEET_CELLS),
    "shared strings": (
        TABLES,
        "a.xlsx",
        edited(
            "xl/worksheets/sheet1.xml",
            "</sheetData>",
            '<row><c t="s"><v>0</v></c></row>' * 200_000 + "</sheetData>",
        ),
        limits.SHEET_TEXT,
    ),
    "repeated text": (TABLES, "a.ods", repeated_rows(200_000), limits.SHEET_TEXT),
    "repeated rows": (TABLES, "a.ods", repeated_rows(10**8), limits.SHEET_CELLS),
    "file": (TABLES, "a.csv", sparse, limits.BYTES),
    "scored classes": (["validate"], "a.csv", scored(["score"], 2001), limits.SCORED_CLASSES),
    "findings": (["validate"], "a.csv", scored(["score", "label"], 501), limits.FINDINGS),
    "compared models": (
        ["validate", *(f"--score-column=score_{number}" for number in range(101))],
        "a.csv",
        scored(["score"], 101),
        limits.COMPARED_MODELS,
    ),
    "label": (["estimate"], "a.npz", predictions(label=99_999), limits.CLASSES),
    "predicted class": (["estimate"], "a.npz", predictions(predicted=99_999), limits.CLASSES),
    "classes": (["estimate"], "a.npz", declared("id_logits", (2, 9, 5000)), limits.CLASSES),
    "checkpoints": (["estimate"], "a.npz", predictions(4000), limits.CHECKPOINTS),
    "models": (["estimate"], "a.npz", predictions(600), limits.MODELS),
    "array": (["estimate"], "a.npz", declared("id_logits", (100, 10**6, 100)), limits.BYTES),
    "image label": (
        IMAGES,
        "a.npz",
        lambda p: np.savez(p, images=[SMALL], labels=[10**12]),
        limits.CLASSES,
    ),
    "array pixels": (
        IMAGES,
        "a.npz",
        declared("images", (1, 20_000, 20_000), "|u1"),
        limits.PIXELS,
    ),
    "pixels": (IMAGES, "a.png", png(12_000), limits.PIXELS),
    "more pixels": (IMAGES, "a.png", png(100_000), limits.PIXELS),
    "dicom pixels": (
        IMAGES,
        "a.dcm",
        lambda p: write_dicom(p, SMALL, Rows=60_000, Columns=60_000),
        limits.PIXELS,
    ),
    "frames": (
        IMAGES,
        "a.dcm",
        lambda p: write_dicom(p, SMALL, NumberOfFrames=10**6),
        limits.FRAMES,
    ),
}
LONG = {
    "unpacked": (TABLES, "a.csv.gz", packed(b"1,", 2000), limits.PACKED_TEXT),
}


@pytest.mark.parametrize("name", CASES)
def test_each_limit_is_named(tmp_path, name):
    command, file, write, limit = CASES[name]
    write(tmp_path / file)
    assert f"{limit.unit} or more, and the limit is {limit.most:,}" in refusal(
        *command, tmp_path / file
    )


@pytest.mark.long
@pytest.mark.parametrize("name", [*CASES, *LONG])
def test_each_limit_is_refused_in_2_gb(tmp_path, name):
    command, file, write, limit = (CASES | LONG)[name]
    write(tmp_path / file)
    capped = ["prlimit", f"--data={2 * 10**9}", sys.executable, "-m", "fedgauge"]
    done = subprocess.run([*capped, *command, tmp_path / file], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert f"the limit is {limit.most:,}" in done.stderr


@pytest.mark.parametrize("start", [b"\x01\x00\xff\xff", b"\x02\x00" + struct.pack("<I", 10**9)])
def test_an_array_with_a_huge_header_is_refused_from_its_length(tmp_path, start):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("id_logits.npy", b"\x93NUMPY" + start + b" " * 70_000)
    assert '"id_logits" has a header of' in refusal("estimate", tmp_path / "a.npz")


def test_categories(tmp_path, monkeypatch):
    rows = making.patients({"A": 1600, "B": 60})
    rows["code"] = [f"c{number % 150}" for number in rows.index]
    study = making.table_study(tmp_path, rows, categorical_columns=["code"])
    assert "has over 100 categories" in making.prepare(study, "ehr").content["warnings"][0]
    monkeypatch.setattr(limits, "CATEGORIES", limits.Limit(120, "categories", "Group them"))
    with pytest.raises(InputError, match='"code": has 150 categories'):
        making.prepare(study, "ehr")


def test_the_docs_state_every_limit():
    text = (Path(__file__).parents[2] / "docs" / "data.md").read_text().partition("## Limits")[2]
    for limit in (value for value in vars(limits).values() if isinstance(value, limits.Limit)):
        assert f"{limit.most:,}" in text or f"{limit.most // 10**9} GB" in text


def test_periods():
    rows = pd.read_csv(making.STORED / "simulated_patients.csv").assign(day="2024-03-31")
    with pytest.raises(InputError, match="2,161 periods or more, and the limit is 1,000"):
        fedgauge.monitor(TABLES[1], rows, date_column="day", as_of="2204-03-31")
