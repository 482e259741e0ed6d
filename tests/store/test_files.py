import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgauge import InputError
from fedgauge.store import files, spreadsheets, tensors
from fedgauge.store.cache import PredictionCache
from fedgauge.store.checkpoints import CheckpointFolder


def test_a_failed_write_leaves_the_old_file_and_folder(tmp_path):
    files.write_bytes(tmp_path / "folder" / "file", b"old")
    with (
        pytest.raises(KeyboardInterrupt),
        files.atomic_file(tmp_path / "folder" / "file") as partial,
    ):
        partial.write_bytes(b"ne")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), files.atomic_folder(tmp_path / "folder") as partial:
        (partial / "file").write_bytes(b"ne")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "file"]
    assert (tmp_path / "folder" / "file").read_bytes() == b"old"


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:20], lambda b: b"", lambda b: b[:-1] + b"\x7f"]
)
@pytest.mark.parametrize("victim", ["round-0002-global", "round-0002-client-001"])
def test_a_write_cut_short_never_passes_for_a_finished_round(tmp_path, damage, victim):
    folder = CheckpointFolder(tmp_path)
    for number in (1, 2, 3):
        for client in (0, 1, -1):
            folder.write({"w": np.full(50, 1.0 * number)}, round=number, client=client, run="r")
    folder.file(victim).write_bytes(damage(folder.file(victim).read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        folder[victim]
    assert {c.round for c in folder.keep_finished("r", 3, 2)} == {1}
    assert len(folder) == 3


def test_what_a_later_version_stored_is_refused_and_kept(tmp_path, monkeypatch):
    folder, cache = CheckpointFolder(tmp_path), PredictionCache(tmp_path / "cache")
    with monkeypatch.context() as later:
        later.setattr(tensors, "FORMAT", files.FORMAT + 1)
        folder.write({"w": np.ones(2)}, round=1, client=0, run="run")
        cache.write("global", "key", np.ones(2))
    with pytest.raises(InputError, match="Upgrade fedgauge"):
        folder.keep_finished("another run", rounds=1, sites=1)
    with pytest.raises(InputError, match="Upgrade fedgauge"):
        cache.holds("global", "key")
    assert len(folder) == 1


def test_the_cache_refuses_stale_entries_and_names_that_leave_it(tmp_path):
    cache = PredictionCache(tmp_path / "cache")
    cache.write("global", "key", np.ones(3))
    with pytest.raises(InputError, match="Rerun federated_training"):
        cache.read("global", "other key")
    with pytest.raises(InputError, match="not a checkpoint's name"):
        cache.write("../escape", "key", np.ones(3))


@given(st.text())
def test_any_site_name_is_a_safe_file_name(name):
    safe = files.safe_name(name)
    assert safe.replace("-", "").replace("_", "").isalnum()
    assert len(safe) < 60
    assert safe.lower() != files.safe_name(name + " ").lower()


@given(st.text("=+-@'\t 1a,\"\n", min_size=1))
def test_text_stays_text_in_a_spreadsheet_and_comes_back(text):
    escaped = spreadsheets.escape(text)
    assert spreadsheets.unescape(escaped) == text
    assert not escaped.lstrip().startswith(("=", "+", "-", "@")) or np.isfinite(float(escaped))


def test_csv_keeps_names_and_precision(tmp_path):
    table = pd.DataFrame({"site": ["=1+1", "007", "NA"], "value": [0.1 + 0.2, -1 / 3, np.nan]})
    spreadsheets.write_csv(tmp_path / "t.csv", table)
    assert "'=1+1" in (tmp_path / "t.csv").read_text()
    pd.testing.assert_frame_equal(
        spreadsheets.read_csv(tmp_path / "t.csv", ["site"]), table, check_exact=True
    )
