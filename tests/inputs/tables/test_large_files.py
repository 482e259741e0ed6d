"""The quick ways of reading a large file give what the slow way gives."""

import numpy as np
import pytest

from fedgauge import InputError
from fedgauge.inputs.tables import delimited, delimited_rows
from fedgauge.inputs.tables.cells import numbers
from fedgauge.inputs.tables.sources import load_table


@pytest.fixture(autouse=True)
def _every_file_is_large(monkeypatch):
    monkeypatch.setattr(delimited_rows, "_LARGE_FILE_BYTES", 0)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 5)


def read(folder, content):
    (folder / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_table(folder / "a.csv", ["lab", "code"], numeric=["LAB"])


@pytest.mark.parametrize(
    ("lines", "expected", "stays_text"),
    [
        ("7.301;250.00\n;007\n", [7.301, np.nan], False),
        ('7.301;"süd,\nost"\n\n1e2;b\n', [7.301, 100], False),
        ("7.301;a\nNA;b\n", [7.301, np.nan], True),
        ("7.301;a\nNaN;b\n", [7.301, np.nan], True),
        ("7.301;a\n<0.5;b\n(2 rows)\n", [7.301, 0.5], True),
        ("7.301;4,2\n250.000;3,9\n", [7301, 250_000], True),
    ],
)
def test_numbers_are_parsed_at_once_only_if_that_loses_nothing(
    tmp_path, lines, expected, stays_text
):
    table = read(tmp_path, "lab;code\n" + lines)
    np.testing.assert_array_equal(numbers(table.column("lab"), measured=True)[0], expected)
    assert (table.column("lab").dtype == "str") == stays_text
    assert table.column("code").dtype == "str"


def test_faults_are_found_across_blocks(tmp_path):
    with pytest.raises(InputError, match="line 3 cannot be read as UTF-8"):
        read(tmp_path, "lab,code\n1,süd\n2,sü".encode()[:-1])
    with pytest.raises(InputError, match="line 2 opens a quote"):
        read(tmp_path, 'lab,code\n1,"a\n2,b\n3,c"\n')


@pytest.mark.parametrize(("ending", "last"), [("\n", "\n"), ("\r\n", ""), ("\r", "\r")])
def test_a_table_of_mostly_numbers_in_many_blocks(tmp_path, monkeypatch, ending, last):
    monkeypatch.setattr(delimited_rows, "_BLOCK_BYTES_A_COLUMN", 1)
    lines = ["a,id,b", *(f"{n / 4},{n:03},{n if n % 3 else ''}" for n in range(100))]
    (tmp_path / "a.csv").write_bytes((ending.join(lines) + last).encode())
    table = load_table(tmp_path / "a.csv", numeric=["a", "b"])
    assert list(table.cells) == ["a", "id", "b"]
    assert table.text("id").tolist() == [f"{n:03}" for n in range(100)]
    expected = [[n / 4, n if n % 3 else np.nan] for n in range(100)]
    np.testing.assert_array_equal(
        np.transpose([numbers(table.column(c))[0] for c in "ab"]), expected
    )
