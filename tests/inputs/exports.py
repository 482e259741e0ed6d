"""Writing one table, or one picture, in the forms that hospitals export."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pydicom
import pyreadstat
import xlwt

from tests import making

TYPED = (".parquet", ".xlsx", ".xls", ".ods", ".dta", ".sav", ".xpt")


def write_typed(rows, path):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("patients")
        for (row, column), cell in np.ndenumerate(np.vstack([rows.columns, rows.astype(object)])):
            if pd.notna(cell):
                sheet.write(row, column, cell)
        book.save(path)
    elif path.suffix in (".xlsx", ".ods"):
        rows.to_excel(str(path), index=False)  # given a Path, pandas always writes .xlsx
    elif path.suffix == ".parquet":
        rows.to_parquet(path)
    else:
        writer = {".dta": "write_dta", ".sav": "write_sav", ".xpt": "write_xport"}[path.suffix]
        getattr(pyreadstat, writer)(rows, path)
    return path


def write_text(path, lines, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(lines)
    return path


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=None, compress=None, **fields):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    file.update(fields)
    if compress:
        file.compress(compress)
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


def predicted(release, path, *flags):
    done = making.command("predict", release, path, *flags)
    assert done.exit_code == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout), dtype={"id": "str"})


def assessed(release, path, *flags):
    """The JSON of `fedgauge assess`, with `n` and each check's count by its kind."""
    done = making.command("assess", release, path, "--format", "json", *flags)
    assert done.exit_code == 0, done.stderr
    found = json.loads(done.stdout)
    counts = {check["kind"]: check["count"] for check in found["checks"]}
    return found | {"n": found["estimates"][0]["n"], "counts": counts}


def refusal(*arguments):
    done = making.command(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    return done.stderr
